"""Tests of `signscout illuminant` and the files that it reads and writes."""

import json
import os
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from signscout.sensors.illuminant import estimate
from signscout.sensors.illuminant.colour import compute_errors_deg
from signscout.sensors.illuminant.simulate import simulate_image, write_dataset
from signscout.tests.support import run_command

IMAGE, LIGHT = simulate_image(3)
CAMERA_FROM_XYZ = np.array([[0.8, -0.2, -0.1], [-0.4, 1.2, 0.2], [-0.05, 0.15, 0.6]])
AS_SHOT = np.array([0.5, 1, 0.5])


@pytest.fixture
def directory():
    write_dataset(Path("photos"), range(11))
    return Path("photos")


def run_illuminant(capsys, *arguments):
    assert run_command("illuminant", *arguments) == 0
    return capsys.readouterr().out


def test_output_follows_natural_image_order_and_truth_prints_the_errors(directory, capsys):
    (directory / "._1.png").write_text("macOS metadata")
    (directory / "2.png").rename(directory / "2.PNG")
    line = run_illuminant(capsys, directory, "-o", "out.txt", "--truth", directory / "gt.txt", "--plot", "plot.png")
    expected = np.array([estimate(simulate_image(seed)[0]).rgb for seed in range(11)])
    assert np.loadtxt("out.txt") == pytest.approx(expected, abs=1e-7)
    errors = compute_errors_deg(np.loadtxt(directory / "gt.txt"), expected)
    assert line.startswith(f"median {np.median(errors):.3f}  mean {errors.mean():.3f}  trimean ")
    assert cv2.imread("plot.png").std() > 10
    assert run_illuminant(capsys, directory) == Path("out.txt").read_text()


def test_gap_in_numbered_file_names_logs_a_warning(directory, capsys):
    os.remove(directory / "4.png")
    assert run_command("illuminant", directory, "--model", "any") == 0
    assert "line 4 is 5.png" in capsys.readouterr().err


def test_a_trained_model_is_used_and_json_has_uncertainties(directory, capsys):
    assert "cross-validation on 11 pictures: median" in run_illuminant(capsys, "train", directory, "-o", "camera.model")
    rows = (",".join(map(str, light * 255)) for light in np.loadtxt(directory / "gt.txt"))
    Path("gt.csv").write_text("\ufeffR,G,B\r\n" + "\r\n".join(rows) + "\r\n\r\n")
    result = json.loads(run_illuminant(capsys, directory, "--model", "camera.model", "--truth", "gt.csv", "--json"))
    assert (result["format"], result["estimates"][10]["image"]) == (1, "photos/11.png")
    assert result["errors_deg"]["mean"] < 1
    assert all(0 < row["uncertainty_deg"] < 5 for row in result["estimates"])


def test_corrected_preview_renders_grey_as_grey(capsys):
    shades = np.linspace(0.1, 1, 80)[:, None, None] * np.ones((80, 100, 1))
    cv2.imwrite("wall.tif", (shades * [9000, 20000, 6000] + 500).astype(np.uint16))
    run_illuminant(capsys, "wall.tif", "--model", "any", "--black-level", 500, "--corrected", "balanced")
    balanced = cv2.imread("balanced/wall.png").astype(int)
    assert np.ptp(balanced, axis=2).max() <= 1
    assert balanced[[0, -1], 0, 0] == pytest.approx([89, 255], abs=1)  # a tenth of white, on sRGB's curve


def test_tiff_float_alpha_and_a_mask_file_agree_with_png(capsys):
    bgr, visible = IMAGE[..., ::-1], np.ones((72, 96, 1), np.uint16)
    visible[:, :48] = 0
    cv2.imwrite("zeros.png", bgr * visible)
    cv2.imwrite("zeros.tiff", bgr * visible)
    uncompressed = [cv2.IMWRITE_TIFF_COMPRESSION, 1]  # otherwise OpenCV 4.10 writes LogLuv
    cv2.imwrite("floats.tif", (bgr * visible / 65535).astype(np.float32), uncompressed)
    cv2.imwrite("alpha.png", np.dstack([bgr, visible * 65535]))
    tifffile.imwrite("planes.tif", np.moveaxis(IMAGE * visible, 2, 0), photometric="rgb", planarconfig="separate")
    cv2.imwrite("unmasked.png", bgr)
    cv2.imwrite("mask.png", np.uint8([[0, 255]]))
    lines = run_illuminant(capsys, "zeros.png", "zeros.tiff", "floats.tif", "planes.tif", "alpha.png")
    lines += run_illuminant(capsys, "unmasked.png", "--mask", "mask.png")
    assert np.ptp(np.loadtxt(lines.splitlines()), axis=0).max() < 1e-4


def write_dng(path, rgb, camera, black=256, white=4095, colour=False):
    """Write `rgb` to `path` as an uncompressed RGGB mosaic, with the tags that the DNG specification requires."""
    mosaic = np.empty((2 * rgb.shape[0], 2 * rgb.shape[1]), "<u2")
    for row, column in np.ndindex(2, 2):
        mosaic[row::2, column::2] = np.minimum(rgb[..., row + column] + black, white)
    tags = {254: [0], 256: [mosaic.shape[1]], 257: [mosaic.shape[0]], 258: [16], 259: [1], 262: [32803], 273: [8]}
    tags |= {277: [1], 278: [len(mosaic)], 279: [mosaic.nbytes], 33421: [2, 2], 50714: [black], 50717: [white]}
    fields = {tag: (3, len(values), np.array(values, "<u2").tobytes()) for tag, values in tags.items()}
    fields |= {tag: (2, len(text) + 1, text.encode() + b"\0") for tag, text in ((271, "Maker"), (272, camera))}
    fields |= {33422: (1, 4, bytes([0, 1, 1, 2])), 50706: (1, 4, bytes([1, 4, 0, 0]))}
    if colour:  # ColorMatrix1, for D65, and AsShotNeutral
        for tag, field_type, values in ((50721, 10, CAMERA_FROM_XYZ.ravel()), (50728, 5, AS_SHOT)):
            fractions = np.c_[np.rint(values * 10_000), np.full(len(values), 10_000)]
            fields[tag] = field_type, len(values), fractions.astype("<i4").tobytes()
        fields[50778] = 3, 1, struct.pack("<H", 21)
    body, entries = mosaic.tobytes(), b""
    for tag, (field_type, count, data) in sorted(fields.items()):
        if len(data) > 4:
            body, data = body + data.ljust(32, b"\0"), struct.pack("<I", 8 + len(body))
        entries += struct.pack("<HHI4s", tag, field_type, count, data)
    ifd = struct.pack("<H", len(fields)) + entries + bytes(4)
    Path(path).write_bytes(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + ifd)


def test_raw_file_metadata_sets_the_levels_and_the_default_model(capsys):
    sensor_rgb, expected = IMAGE // 20, IMAGE // 20
    sensor_rgb[:20], expected[:20] = (2000, 9000, 3500), 0  # a sky whose green is clipped
    write_dng("drone.DNG", sensor_rgb, "FC3170")
    write_dng("canon.dng", sensor_rgb, "Canon EOS 550D")
    drone, canon = json.loads(run_illuminant(capsys, "drone.DNG", "canon.dng", "--json"))["estimates"]
    assert (drone["model"], canon["model"]) == ("any", "cube")
    assert compute_errors_deg(np.array(drone["rgb"]), estimate(expected, model="any").rgb) < 0.2


@pytest.mark.parametrize("flags", [[], ["--black-level", 1024]])
def test_saturation_applies_to_the_stored_values_of_a_raw_file(flags, capsys):
    sensor_rgb, expected = IMAGE // 40, IMAGE // 40
    sensor_rgb[:20], expected[:20] = (2150, 2000, 700), 0  # clipped at 3100 - 1024, and not far above the rest
    sensor_rgb[-1], expected[-1] = 3000, 0
    write_dng("a.dng", sensor_rgb, "FC3170", black=1024)
    result = np.loadtxt([run_illuminant(capsys, "a.dng", "--saturation", 3100, *flags)])
    assert compute_errors_deg(result, estimate(expected, model="any").rgb) < 0.3
    assert run_command("illuminant", "a.dng", "--saturation", 1000, *flags) == 2


@pytest.mark.parametrize(
    ("xyz", "kelvin"), [((0.9505, 1, 1.0888), 6504), ((1.0985, 1, 0.3558), 2856), ((0.6, 1, 0.4), None)], ids=str
)
def test_raw_file_reports_gains_temperature_and_angle_to_as_shot_balance(xyz, kelvin, capsys):
    """The lights are the CIE's D65 and A, and a green that has no temperature."""
    light = CAMERA_FROM_XYZ @ xyz
    write_dng("a.dng", np.full((32, 32, 1), 2000) * light, "Unknown", colour=True)
    write_dng("bare.dng", np.full((32, 32, 1), 2000) * light, "Unknown")
    result, without_metadata = json.loads(run_illuminant(capsys, "a.dng", "bare.dng", "--json"))["estimates"]
    assert result["gains"] == without_metadata["gains"] == pytest.approx(light[1] / light, rel=0.005)
    assert result["temperature_k"] == (kelvin and pytest.approx(kelvin, rel=0.01))
    assert result["as_shot_deg"] == pytest.approx(compute_errors_deg(AS_SHOT, light), abs=0.1)
    assert (without_metadata["temperature_k"], without_metadata["as_shot_deg"]) == (None, None)
    assert run_command("illuminant", "a.dng") == 0
    lines = capsys.readouterr()
    assert len(lines.out.split()) == 3 and "degrees from the camera's balance" in lines.err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("5.png", (IMAGE >> 8).astype(np.uint8), "5.png has 8 bits"),
        ("5.png", IMAGE[..., 0], "5.png is grey"),
        ("5.png", IMAGE[..., [0, 0, 0]], "5.png is grey"),
        ("5.png", IMAGE * 0, "5.png has no usable pixel"),
        ("5.png", "text", "5.png: it is damaged"),
        ("gt.txt", "1 1 1\n" * 10, "10 lights, but there are 11 images"),
        ("gt.txt", "1 1 1\n\n" + "1 1 1\n" * 10, "line 2"),
        ("gt.txt", "0,3 0,5 0,2\n" * 11, "line 1"),
    ],
)
def test_invalid_input_is_reported_and_existing_output_is_preserved(directory, name, content, message, capsys):
    (directory / name).write_text(content) if isinstance(content, str) else cv2.imwrite(str(directory / name), content)
    Path("out").write_text("earlier")
    for arguments in ([directory, "--truth", directory / "gt.txt"], ["train", directory]):
        assert run_command("illuminant", *arguments, "-o", "out") == 2
        assert message in capsys.readouterr().err
    assert Path("out").read_text() == "earlier"


def test_damaged_raw_file_and_directory_of_jpegs_are_rejected(capsys):
    Path("truncated.dng").write_text("II*")
    Path("jpegs").mkdir()
    cv2.imwrite("jpegs/1.jpg", np.zeros((8, 8, 3), np.uint8))
    assert run_command("illuminant", "truncated.dng") == run_command("illuminant", "jpegs") == 2
    message = capsys.readouterr().err
    assert "cannot read the raw file truncated.dng" in message and "JPEG is unsupported" in message


def test_corrected_previews_never_overwrite_the_inputs(directory, capsys):
    assert run_command("illuminant", directory, "--corrected", directory) == 2
    assert "one of the inputs" in capsys.readouterr().err
