"""Tests of the calibration formats that `signscout rotation` reads."""

from pathlib import Path

import pytest

from signscout import InputError
from signscout.sensors.rotation import Camera, read_camera
from signscout.sensors.rotation.simulate import CAMERA, simulate_events, write_recording
from signscout.tests.sensors.rotation_support import DISTORTION, MATRIX, OMEGAS, read_velocities
from signscout.tests.support import run_command

RECTIFIED = "[[180, 0, 120], [0, 180, 90], [0, 0, 1]]"


@pytest.mark.parametrize("model", ["distortion_model: equidistant", "fisheye_model: 1"])
def test_fisheye_calibration_is_recognized_and_gives_correct_velocities(model):
    camera = Camera(240, 180, [[110, 0, 122], [0, 111, 88], [0, 0, 1]], [-0.04, 0.02, -0.015, 0.003], fisheye=True)
    write_recording(Path("in"), simulate_events(OMEGAS * 2, camera), camera)
    calibration = Path("in/calibration.yaml")
    calibration.write_text(calibration.read_text().replace("distortion_model: equidistant", model))
    assert run_command("rotation", "in", "out") == 0
    assert read_velocities()[:, 3:6] == pytest.approx(OMEGAS * 2, abs=0.15)


def test_one_of_several_cameras_is_selected_by_name():
    cameras = (
        f"  {name}: {{camera_matrix: [{fx}, 201, 122, 88], resolution: [640, 480], distortion_coeffs: [0, 0, 0, 0], "
        f"distortion_model: {model}}}\n"
        for name, fx, model in (("cam0", 200, "radtan"), ("camRect0", 190, "none"), ("cam3", 210, "equidistant"))
    )
    Path("cam_to_cam.yaml").write_text("intrinsics:\n" + "".join(cameras))
    left, right = (read_camera("cam_to_cam.yaml", name=name) for name in ("cam0", "cam3"))
    assert [(camera.matrix[0, 0], camera.fisheye) for camera in (left, right)] == [(200, False), (210, True)]
    with pytest.raises(InputError, match="no camera called cam1"):
        read_camera("cam_to_cam.yaml", name="cam1")


CALIBRATIONS = {
    "ros": f"""image_width: 240\nimage_height: 180\ncamera_name: davis\ndistortion_model: plumb_bob
camera_matrix: {{rows: 3, cols: 3, data: [{MATRIX}]}}
distortion_coefficients: {{rows: 1, cols: 5, data: [{DISTORTION}]}}
rectification_matrix: {{rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}}
projection_matrix: {{rows: 3, cols: 4, data: [180, 0, 120, 0, 0, 180, 90, 0, 0, 0, 1, 0]}}""",
    "camera_info": f"""height: 180\nwidth: 240\nD: [{DISTORTION}]\nK: [{MATRIX}]\nR: [1, 0, 0, 0, 1, 0, 0, 0, 1]
P: [180, 0, 120, 0, 0, 180, 90, 0, 0, 0, 1, 0]\nroi: {{x_offset: 0, height: 0, width: 0}}""",
    "opencv": f"""%YAML:1.0\n---\nimageSize: [240, 180]\nboard_width: 9\nboard_height: 6
cameraMatrix: !!opencv-matrix\n  rows: 3\n  cols: 3\n  dt: d\n  data: [{MATRIX}]
distCoeffs: !!opencv-matrix\n  rows: 5\n  cols: 1\n  dt: d\n  data: [{DISTORTION}]\nnewCameraMatrix: {RECTIFIED}""",
    "kalibr": f"""cam0:\n  camera_model: pinhole\n  intrinsics: [200, 201, 122, 88]\n  resolution: [240, 180]
  distortion_model: radtan\n  distortion_coeffs: [-0.3, 0.12, 0.001, -0.0005]\nK_rect: {RECTIFIED}""",
    "rostopic": f"""header:\n  seq: 7\n  frame_id: ''\nheight: 180\nwidth: 240\nD: [{DISTORTION}]\nK: [{MATRIX}]
P: [180, 0, 120, 0, 0, 180, 90, 0, 0, 0, 1, 0]\n---\n"""
    * 2,
    "opencv interactive": f"""%YAML 1.2\n---\ncameraResolution: [240, 180]\ncameraMatrix: [{MATRIX}]\nfisheye_model: 0
cameraMatrix_std_dev: [1, 1, 1, 1]\ndist_coeffs: [{DISTORTION}]\ndist_coeffs_std_dev: [1, 1, 0, 0]
K_new: {RECTIFIED}""",
    "xml": f"""<?xml version="1.0"?><opencv_storage><DAVIS240C_1><image_width>240</image_width>
<image_height>180</image_height><camera_matrix type_id="opencv-matrix"><data>{MATRIX}</data></camera_matrix>
<distortion_coefficients><rows>5</rows><data>{DISTORTION}</data></distortion_coefficients></DAVIS240C_1>
<K_rect>180 0 120 0 180 90 0 0 1</K_rect><use_fisheye_model>0</use_fisheye_model></opencv_storage>""".replace(",", ""),
    "scalars": """sensor: {width: 240, height: 180}\nintrinsics: {fx: 200, fy: 201, cx: 122, cy: 88}
distortion: {k1: -0.3, k2: 0.12, p1: 0.001, p2: -0.0005}\nrectified: {fx: 180, fy: 180, cx: 120, cy: 90}""",
    "long names": f"""image_size: {{width: 240, height: 180}}\ndistorted_camera_matrix: [{MATRIX}]
distortion_coefficients_k1_k2_p1_p2_k3: [{DISTORTION}]\nrectification: {{camera_matrix: {RECTIFIED}}}""",
}


@pytest.mark.parametrize("style", CALIBRATIONS)
def test_each_calibration_format_gives_the_same_camera(style):
    Path("camera.yaml").write_text(CALIBRATIONS[style])
    camera = read_camera("camera.yaml")
    assert (camera.width, camera.height, camera.matrix.tolist()) == (240, 180, CAMERA.matrix.tolist())
    assert camera.distortion.tolist() == CAMERA.distortion.tolist()
    assert camera.rectified.tolist() == [[180, 0, 120], [0, 180, 90], [0, 0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CALIBRATIONS["kalibr"].replace("radtan", "fov"), "lens model is fov"),
        (CALIBRATIONS["ros"].replace("plumb_bob", "equidistant").replace("4, 0]", "4, 1]"), "the 4 coefficients"),
        ("a: &a [*a]", "recursive"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level},' * 9}]\n" for level in range(12)),
            "aliases expand",
        ),
        ("<opencv_storage>", "not valid XML"),
        (CALIBRATIONS["kalibr"] + "\ncam1: {intrinsics: [1, 1, 1, 1]}", "'cam0 intrinsics' and 'cam1 intrinsics'"),
        (f"width: 240\nheight: 180\nK: [{MATRIX}]", "no distortion_coefficients"),
        (f"K: [{MATRIX}]\nD: []", "no image size"),
        ("width: 240\nheight: 180\nK: [200, 0, 0, 0, 201, 0, 122, 88, 1]\nD: []", "must be"),
        ("K: [1, 2", "not valid YAML"),
        ("", "no camera matrix"),
    ],
)
def test_invalid_or_ambiguous_calibration_is_rejected(text, message):
    Path("camera.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_camera("camera.yaml")
