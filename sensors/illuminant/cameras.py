"""Evaluates self-calibration on sets of thumbnails, each set rendered through a different simulated camera.

python -m signscout.sensors.illuminant.cameras THUMBNAILS.npz
"""

import sys
from pathlib import Path

import numpy as np

from signscout.sensors.arrays import read_archive
from signscout.sensors.illuminant.calibration import calibrate
from signscout.sensors.illuminant.colour import compute_errors_deg, convert_to_rgb, convert_to_uv, summarize_errors
from signscout.sensors.illuminant.preprocessing import PixelSample, PreprocessingOptions, sample_pixels
from signscout.sensors.illuminant.white_pixels import estimate_from_white_pixels

_CROSSTALK, _GAIN = 0.06, 0.25  # standard deviations
_WARM_UV, _COOL_UV = np.array([0.15, 1.2]), np.array([1.05, 0.15])  # tungsten and shade, in Cube+
# Each function returns a set's new lights, given the images' original lights.
LIGHTS = {
    "as taken": lambda rng, original: original,
    "one": lambda rng, original: np.tile(rng.choice(original), (len(original), 1)),
    "tungsten to shade": lambda rng, original: (
        _WARM_UV + rng.random((len(original), 1)) * (_COOL_UV - _WARM_UV) + rng.normal(0, 0.03, original.shape)
    ),
    "any colour": lambda rng, original: original + rng.normal(0, rng.uniform(0.05, 0.3), original.shape),
}
_IMAGES_PER_ROW = 600


def simulate_camera(
    rng: np.random.Generator, images: np.ndarray, truth: np.ndarray, lighting: str
) -> tuple[list[list[PixelSample]], np.ndarray]:
    """Return the samples and lights of `images`, relit by `LIGHTS[lighting]`, with channels mixed and scaled."""
    relit = convert_to_rgb(LIGHTS[lighting](rng, convert_to_uv(truth)))
    matrix = (np.eye(3) + rng.normal(0, _CROSSTALK, (3, 3)).clip(-_CROSSTALK)) * np.exp(rng.normal(0, _GAIN, 3))
    white = convert_to_rgb((_WARM_UV + _COOL_UV) / 2)
    balanced = matrix * white / white[:, None]  # so that no channel dominates another
    rendered = (image * gains @ balanced for image, gains in zip(images, relit / truth))
    return [sample_pixels(image, PreprocessingOptions(), "a thumbnail") for image in rendered], relit @ balanced


def evaluate_calibration(
    images: np.ndarray, truth: np.ndarray, lighting: str, set_size: int, set_count: int
) -> list[dict[str, float]]:
    """Return the error statistics without and with calibration, over `set_count` sets of `set_size` images."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(set_count):
        indices = rng.choice(len(images), set_size, replace=False)
        image_samples, true_lights = simulate_camera(rng, images[indices], truth[indices], lighting)
        estimators = estimate_from_white_pixels, calibrate(image_samples).estimate
        estimates = np.array([[estimator(samples).rgb for samples in image_samples] for estimator in estimators])
        errors.append(compute_errors_deg(true_lights, estimates))
    return [summarize_errors(method_errors) for method_errors in np.hstack(errors)]


if __name__ == "__main__":
    arrays = read_archive(Path(sys.argv[1]), "thumbnails")
    for kind in LIGHTS:
        for count in (20, 50, 150):
            statistics = evaluate_calibration(arrays["images"], arrays["truth"], kind, count, _IMAGES_PER_ROW // count)
            print(f"{kind:20}{count:4}", *("{median:.2f} / {mean:.2f}".format(**row) for row in statistics), sep="    ")
