"""Renders a white-balanced preview of a photograph."""

import cv2
import numpy as np

from signscout.sensors.illuminant.photos import Photo

_WHITE_PERCENTILE = 99.5
_LINEAR = np.linspace(0, 1, 2**12)
_SRGB = np.rint(255 * np.where(_LINEAR < 0.0031308, 12.92 * _LINEAR, 1.055 * _LINEAR ** (1 / 2.4) - 0.055)).astype("u1")


def encode_corrected_png(photo: Photo, light: np.ndarray) -> bytes:
    """Return `photo` corrected for `light`, as an 8-bit sRGB PNG. Clipped highlights stay white."""
    black, _ = photo.preprocessing.resolve_levels(photo.pixels)
    balanced = np.nan_to_num(photo.pixels[..., ::-1].astype(np.float32), copy=False)
    balanced -= black
    subsampled = balanced[:: max(1, len(balanced) // 256)]
    gains = (light.max() / light[::-1]).astype(np.float32)
    white = min(np.percentile(subsampled * gains, _WHITE_PERCENTILE), subsampled.max())
    balanced *= gains * ((len(_SRGB) - 1) / (white if white > 0 else balanced.max()))
    return cv2.imencode(".png", _SRGB[balanced.clip(0, len(_SRGB) - 1, out=balanced).astype(np.uint16)])[1].tobytes()
