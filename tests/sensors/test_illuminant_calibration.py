"""Tests of self-calibration from one camera's unlabelled images."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from signscout import InputError
from signscout.sensors.illuminant import Calibration, calibrate, estimate
from signscout.sensors.illuminant.cameras import LIGHTS, evaluate_calibration
from signscout.sensors.illuminant.colour import compute_errors_deg
from signscout.sensors.illuminant.exif import read_camera_name
from signscout.sensors.illuminant.simulate import simulate_image
from signscout.tests.support import ROOT, STORED, run_command

IMAGES, TRUTH = map(np.array, zip(*map(simulate_image, range(24))))
THUMBNAILS = ROOT / "../shared/sensors/illuminant/test.npz"


def write_tiffs(directory, images, make="", model=""):
    Path(directory).mkdir(exist_ok=True)
    tags = [(271, "s", 0, make), (272, "s", 0, model)] if make else []
    for index, image in enumerate(images):
        tifffile.imwrite(f"{directory}/{model}{index}.tif", image, photometric="rgb", extratags=tags)


def run_estimates(capsys, *arguments):
    assert run_command("illuminant", *arguments, "--json") == 0
    captured = capsys.readouterr()
    return json.loads(captured.out)["estimates"], captured.err


def test_twenty_images_calibrate_and_the_saved_model_reproduces_an_estimate(capsys):
    write_tiffs("a", IMAGES[:20], "Acme", "One")
    rows, stderr = run_estimates(capsys, "a", "--model", "any", "--save-model", "one.model", "--corrected", "out")
    assert "calibrated on the 20 images of Acme One" in stderr
    assert all(row["calibrated"] for row in rows) and len(list(Path("out").iterdir())) == 20
    assert run_estimates(capsys, "a/One7.tif", "--model", "one.model")[0][0]["rgb"] == rows[7]["rgb"]
    assert estimate(IMAGES[7], model=calibrate(IMAGES[:20])).rgb == pytest.approx(rows[7]["rgb"], abs=1e-6)
    uncalibrated = run_estimates(capsys, "a", "--model", "any", "--alone")[0]
    assert rows[7]["rgb"] != uncalibrated[7]["rgb"] == pytest.approx(estimate(IMAGES[7], model="any").rgb)
    write_tiffs("b", IMAGES[:1], "Acme", "Two")
    assert run_command("illuminant", "b", "--model", "one.model") == 2
    assert "is from Acme Two, but one.model is for Acme One" in capsys.readouterr().err


def test_images_from_different_cameras_are_not_pooled(capsys):
    write_tiffs("a", IMAGES[:20], "Acme", "One")
    first_camera_rows = run_estimates(capsys, "a", "--model", "any")[0]
    write_tiffs("a", IMAGES[:19, ..., ::-1], "Acme", "Two")
    rows, stderr = run_estimates(capsys, "a", "--model", "any")
    assert (rows[:20], any(row["calibrated"] for row in rows[20:])) == (first_camera_rows, False)
    assert "19 images of Acme Two are too few" in stderr
    for arguments, message in ((["a", "--model", "any"], "Acme One, Acme Two"), (["a"], "needs --model any")):
        assert run_command("illuminant", *arguments, "--save-model", "x.model") == 2
        assert message in capsys.readouterr().err


def test_camera_name_is_read_from_each_file_format_and_is_empty_for_damaged_exif():
    exif = Image.Exif()
    exif.update({271: "NIKON CORPORATION", 272: "NIKON D5200 \0"})
    block = exif.tobytes().removeprefix(b"Exif\0\0")
    Image.new("RGB", (4, 4)).save("a.png", exif=exif)
    tifffile.imwrite("big.tif", IMAGES[0], bigtiff=True, extratags=[(50708, "s", 0, "NIKON D5200")])
    Path("a.cr3").write_bytes(b"\0\0\0\x18ftypcrx " + bytes(99) + b"CMT1" + block)
    Path("a.raf").write_bytes(b"FUJIFILMCCD-RAW " + bytes(99) + exif.tobytes())
    Path("a.orf").write_bytes(b"MMOR" + block[4:])
    assert {read_camera_name(path) for path in Path().glob("[ab]*.*")} == {"NIKON D5200"}
    cv2.imwrite("plain.png", IMAGES[0])
    Path("truncated.tif").write_bytes(block[:6])
    Path("bad_offset.tif").write_bytes(block[:4] + 40 * b"\xff")
    assert {read_camera_name(Path(name)) for name in ("plain.png", "truncated.tif", "bad_offset.tif")} == {""}


def test_calibration_scales_with_gains_accepts_duplicates_and_needs_twenty_images():
    gains = np.array([0.5, 1, 1.6])
    plain, scaled = (estimate(IMAGES[3] * scale, model=calibrate(IMAGES * scale)).rgb for scale in (np.ones(3), gains))
    assert compute_errors_deg(plain * gains, scaled) < 0.5
    copied = estimate(IMAGES[0], model=calibrate([IMAGES[0]] * 20)).rgb
    assert compute_errors_deg(estimate(IMAGES[0], model="any").rgb, copied) < 3
    with pytest.raises(InputError, match="20 images or more"):
        calibrate(IMAGES[:19])


def test_stored_calibration_of_format_1_gives_its_original_estimate():
    stored = Calibration.load(STORED / "illuminant-calibration-1.model")
    assert (stored.camera, len(stored.lights_uv)) == ("Acme One", 20)
    assert estimate(IMAGES[22], model=stored).rgb == pytest.approx([0.26945, 0.45902, 0.27153], abs=1e-4)


@pytest.mark.skipif(not THUMBNAILS.exists(), reason="the thumbnails of Cube+ are not beside the checkout")
@pytest.mark.parametrize("lighting", LIGHTS)
def test_calibration_lowers_the_mean_error_on_real_scenes_under_each_lighting(lighting):
    with np.load(THUMBNAILS) as arrays:
        uncalibrated, calibrated = evaluate_calibration(arrays["images"], arrays["truth"], lighting, 20, set_count=4)
    assert calibrated["mean"] < uncalibrated["mean"]
