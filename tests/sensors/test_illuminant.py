"""Tests of the illuminant estimators and their preprocessing."""

from pathlib import Path

import numpy as np
import pytest

from signscout import InputError
from signscout.sensors.arrays import read_archive, write_model
from signscout.sensors.illuminant import estimate
from signscout.sensors.illuminant.colour import compute_errors_deg, summarize_errors
from signscout.sensors.illuminant.compare import evaluate_estimators
from signscout.sensors.illuminant.preprocessing import PreprocessingOptions, sample_pixels
from signscout.sensors.illuminant.simulate import simulate_image
from signscout.sensors.illuminant.training import train_model
from signscout.tests.support import ROOT, SHARED, needs_shared

STORED_MODEL = ROOT / "tests/stored/illuminant-1.model"
IMAGE, LIGHT = simulate_image(1, (260, 173))


def test_error_is_the_reproduction_angle():
    # Corrected for (1, 1, 1), a light of (2, 1, 1) stays (2, 1, 1); the other way round, white becomes (1, 2, 2).
    assert compute_errors_deg(np.array([[2, 1, 1], [1, 1, 1]]), np.array([[1, 1, 1], [2, 1, 1]])) == pytest.approx(
        [19.471, 15.793], abs=1e-3
    )
    assert summarize_errors(np.array([0, 1, 2, 7, 10])) == {"median": 2, "mean": 4, "trimean": 3}


def test_any_model_beats_grey_world_and_scales_with_channel_gains():
    images, lights = map(np.array, zip(*map(simulate_image, range(30))))
    estimates = np.array([estimate(image, model="any").rgb for image in images])
    assert (
        compute_errors_deg(lights, estimates).mean() < 0.8 * compute_errors_deg(lights, images.mean(axis=(1, 2))).mean()
    )
    gains = np.array([0.5, 1, 0.8])
    assert compute_errors_deg(estimates[0] * gains, estimate(images[0] * gains, model="any").rgb) < 0.3


def test_every_estimator_in_the_comparison_beats_assuming_white_light():
    images, lights = map(np.array, zip(*map(simulate_image, range(6))))
    uncorrected = compute_errors_deg(lights, np.ones(3)).mean()
    assert all(statistics["mean"] < 0.6 * uncorrected for statistics in evaluate_estimators(images, lights).values())


def test_model_trained_on_36_images_beats_any_and_cross_validation_predicts_its_error():
    gains = np.array([2.5, 1, 0.4])  # far from any light of the shipped model's camera
    images, lights = (np.array(part) * gains for part in zip(*map(simulate_image, range(60))))
    model, errors = train_model(
        (sample_pixels(image, PreprocessingOptions(), "") for image in images[:36]), lights[:36], lambda fraction: None
    )
    model.save(Path("camera.model"))
    fitted, general = (
        np.median(compute_errors_deg(lights[36:], np.array([estimate(image, model=name).rgb for image in images[36:]])))
        for name in ("camera.model", "any")
    )
    assert fitted < 0.6 * general
    assert fitted / 2 < np.median(errors) < fitted * 2


@needs_shared
def test_cube_model_beats_the_baseline_on_held_out_thumbnails():
    data = read_archive(SHARED.parent / "sensors/illuminant/test.npz", "set")
    estimates = np.array([estimate(image).rgb for image in data["images"]])
    assert np.median(compute_errors_deg(data["truth"], estimates)) < 1.14  # boosting on colour statistics


@pytest.mark.parametrize("scale", [1, 4])
def test_cube_option_subtracts_black_level_and_masks_saturated_pixels_and_the_cube(scale):
    clean = (IMAGE // 5).repeat(scale, 0).repeat(scale, 1)
    raw = clean + 2048
    raw[105 * scale :, 205 * scale :], clean[105 * scale :, 205 * scale :] = (14000, 2500, 2500), 0
    raw[: 40 * scale], clean[: 40 * scale] = (9000, 15000, 14998), 0
    assert compute_errors_deg(estimate(clean, model="any").rgb, estimate(raw, model="any", cube=True).rgb) < 0.2
    mask = np.ones((173, 260), bool)
    mask[105:, 205:] = False
    explicit = estimate(raw, model="any", black_level=2048, saturation=14998, mask=mask)
    assert explicit.rgb == pytest.approx(estimate(raw, model="any", cube=True).rgb, abs=1e-4)


@pytest.mark.parametrize("options", [{"cube": True}, {"black_level": 2048}])
def test_image_with_black_level_already_subtracted_is_rejected(options):
    with pytest.raises(InputError, match="far below the black level of 2048"):
        estimate(IMAGE // 20, **options)


def test_noise_around_the_black_level_and_a_masked_half_are_accepted():
    noisy = IMAGE / 20 + 2048 + np.random.default_rng(0).normal(0, 20, IMAGE.shape)
    noisy[:90], noisy[90:130] = 0, np.random.default_rng(1).normal(2048, 400, noisy[90:130].shape)
    assert estimate(noisy, black_level=2048).rgb.sum() == pytest.approx(1)


def test_estimate_ignores_exposure_dtype_and_nan_pixels():
    floats, zeroed = IMAGE / 7e5, IMAGE.copy()
    floats[:30], zeroed[:30] = np.nan, 0
    assert estimate(floats).rgb == pytest.approx(estimate(zeroed).rgb, abs=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (64, 64)])
def test_uniform_image_of_any_size_has_an_estimate(size):
    uniform = np.full((*size, 3), (2000, 5000, 3000), np.uint16)
    assert estimate(uniform, model="any").rgb == pytest.approx([0.2, 0.5, 0.3])
    assert estimate(uniform).rgb.sum() == pytest.approx(1)


def test_stored_model_of_format_1_gives_its_original_estimate():
    assert estimate(IMAGE, model=STORED_MODEL).rgb == pytest.approx([0.32293, 0.46356, 0.21351], abs=1e-4)


@pytest.mark.parametrize(
    ("tool", "version", "change", "message"),
    [
        ("sounds", 1, {}, "not a model of `signscout illuminant`"),
        ("illuminant", 2, {}, "format 2"),
        ("illuminant", 1, {"duals": np.zeros((2, 2))}, "damaged"),
        ("illuminant", 1, {"reach": np.array(np.nan)}, "damaged"),
    ],
)
def test_invalid_model_file_is_rejected(tool, version, change, message):
    arrays = {name: array for name, array in read_archive(STORED_MODEL, "").items() if name not in ("tool", "format")}
    write_model(Path("wrong.model"), tool, version, arrays | change)
    with pytest.raises(InputError, match=message):
        estimate(IMAGE, model="wrong.model")


def test_a_pickle_is_never_loaded():
    np.savez("pickled.npz", tool=np.array([{}]))
    with pytest.raises(InputError, match="cannot read the model"):
        estimate(IMAGE, model="pickled.npz")
