"""Evaluates the shipped estimators against published training-free baselines, which no command uses.

python -m signscout.sensors.illuminant.compare THUMBNAILS.npz
"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from signscout.sensors.arrays import read_archive
from signscout.sensors.illuminant.colour import compute_errors_deg, convert_to_rgb, convert_to_uv, summarize_errors
from signscout.sensors.illuminant.estimator import estimate
from signscout.sensors.illuminant.white_balance import compute_black_body_xyz

# The Canon EOS 550D's colour matrix, from XYZ to its sensor, as LibRaw gives it for that camera's raw files.
_CUBE_MATRIX = np.array([[6941, -1164, -857], [-3825, 11597, 2534], [-416, 1540, 6039]]) / 10_000
# Both were tuned on the training thumbnails. The papers use the greyest 0.1% of a full-size image.
_GREYEST_FRACTION, _PRIOR_WEIGHT = 0.01, 0.25


def _find_usable_pixels(image: np.ndarray) -> np.ndarray:
    return (image.min(axis=2) > 0) & (image.max(axis=2) < 0.98)


def _average_greyest_pixels(image: np.ndarray, colourfulness: np.ndarray, has_contrast: np.ndarray) -> np.ndarray:
    usable = (cv2.erode(_find_usable_pixels(image).view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & has_contrast
    smoothed = cv2.blur(np.where(usable, colourfulness, colourfulness[usable].max()), (3, 3))
    return image[usable][np.argsort(smoothed[usable])[: max(1, int(_GREYEST_FRACTION * usable.sum()))]].mean(axis=0)


def estimate_shades_of_grey(image: np.ndarray) -> np.ndarray:
    return (image[_find_usable_pixels(image)] ** 6).mean(axis=0) ** (1 / 6)


def estimate_from_grey_pixels(image: np.ndarray) -> np.ndarray:
    """Return the light of `image` by Yang, Gao and Li (CVPR 2015): grey has equal log contrast in all channels."""
    logs = np.log(np.maximum(image, 1e-5))
    contrast = np.sqrt(np.maximum(cv2.blur(logs * logs, (3, 3)) - cv2.blur(logs, (3, 3)) ** 2, 0))
    colourfulness = contrast.std(axis=2) / (contrast.mean(axis=2) + 1e-9) / (image.mean(axis=2) + 1e-9)
    return _average_greyest_pixels(image, colourfulness, contrast.mean(axis=2) > 1e-3)


def estimate_from_grayness_index(image: np.ndarray) -> np.ndarray:
    """Return the light of `image` by Qian et al. (CVPR 2019): shading does not change the chromaticity of grey."""
    chroma = np.log(np.maximum(image[..., ::2], 1e-5) / np.maximum(image.sum(axis=2, keepdims=True), 1e-5))
    colourfulness = np.linalg.norm(cv2.Laplacian(chroma, -1), axis=2)
    return _average_greyest_pixels(image, colourfulness, np.abs(cv2.Laplacian(image, -1)).min(axis=2) > 1e-4)


def estimate_with_matrix_prior(image: np.ndarray) -> np.ndarray:
    """Return the `any` estimate for `image`, shifted towards the nearest black-body colour on Cube+'s sensor."""
    light = convert_to_uv(estimate(image, model="any").rgb)
    locus = convert_to_uv(compute_black_body_xyz() @ _CUBE_MATRIX.T)
    return convert_to_rgb(light + _PRIOR_WEIGHT * (locus[np.linalg.norm(locus - light, axis=1).argmin()] - light))


ESTIMATORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cube": lambda image: estimate(image).rgb,
    "any": lambda image: estimate(image, model="any").rgb,
    "any, with the colour matrix as a prior": estimate_with_matrix_prior,
    "shades-of-grey": estimate_shades_of_grey,
    "grey pixels": estimate_from_grey_pixels,
    "grayness index": estimate_from_grayness_index,
}


def evaluate_estimators(images: np.ndarray, truth: np.ndarray) -> dict[str, dict[str, float]]:
    scaled = [image.astype(np.float32) / image.max() for image in images]
    estimates = {name: np.array([*map(estimator, scaled)]) for name, estimator in ESTIMATORS.items()}
    return {name: summarize_errors(compute_errors_deg(truth, lights)) for name, lights in estimates.items()}


if __name__ == "__main__":
    arrays = read_archive(Path(sys.argv[1]), "thumbnails")
    for name, statistics in evaluate_estimators(arrays["images"], arrays["truth"]).items():
        print(f"{name:40}", *(f"{statistic} {value:.2f}" for statistic, value in statistics.items()), sep="  ")
