"""Measures the slant of a line's strokes, and removes shadows and flicker bands from its crop."""

from __future__ import annotations

import cv2
import numpy as np

from signscout.pipeline.box import Box

_SHEARS = np.arange(-0.7, 0.71, 0.1).tolist()  # in columns per row
_MIN_SHEAR = 0.15  # the networks tolerate less
_MIN_SHARPNESS_GAIN = 1.15  # over the unsheared crop
_BACKGROUND_KERNEL = np.ones((1, 25), np.uint8)  # wider than any horizontal stroke
_BLACK_OFFSET = np.float32(8)  # bounds the gain of noise in deep shadow
_MIN_SHADOW_RATIO = 1.35  # of the brightest background to the darkest


def estimate_slant(crop: np.ndarray, extent: Box) -> float:
    """Return the slant for `Frame.extract_box` that makes the strokes vertical, from the float32 `crop` of `extent`."""
    gradients = np.diff(crop[6:-6], axis=1)
    height, width = gradients.shape

    def measure_sharpness(shear: float) -> float:
        matrix = np.array([[1, shear, -shear * height / 2], [0, 1, 0]])
        profile = cv2.warpAffine(gradients, matrix, (width, height), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR).sum(
            0
        )
        return float(profile @ profile)

    sharpness, shear = max((measure_sharpness(shear), shear) for shear in _SHEARS)
    if abs(shear) < _MIN_SHEAR or sharpness <= _MIN_SHARPNESS_GAIN * measure_sharpness(0.0):
        return 0.0
    return shear * (extent.width / crop.shape[1]) / (extent.height / len(crop))


def has_uneven_illumination(yuv: np.ndarray) -> bool:
    """Return whether the background of the uint8 line crop `yuv` (32, W, 3) is much darker in some rows of its text."""
    levels = np.median(_estimate_background(yuv[6:-6, :, 0] + _BLACK_OFFSET), axis=1)
    return levels.max() > _MIN_SHADOW_RATIO * levels.min()


def flatten_illumination(yuv: np.ndarray) -> np.ndarray:
    """Return the uint8 line crop `yuv` (32, W, 3) as a grey one, whose luma is divided by that of its background."""
    luma = yuv[..., 0] + _BLACK_OFFSET
    flattened = cv2.normalize(luma / _estimate_background(luma), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.merge([flattened] * 3)


def _estimate_background(luma: np.ndarray) -> np.ndarray:
    """Return `luma` without its strokes. Text covers the lesser part, so the nearer envelope is the background."""
    envelopes = (cv2.morphologyEx(luma, kind, _BACKGROUND_KERNEL) for kind in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    return min(envelopes, key=lambda envelope: cv2.norm(envelope, luma, cv2.NORM_L1))
