"""The Python API: loads an estimator by name or path, and runs it on arrays."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from signscout.pipeline.errors import InputError
from signscout.sensors.arrays import read_archive
from signscout.sensors.illuminant import calibration
from signscout.sensors.illuminant.calibration import Calibration
from signscout.sensors.illuminant.colour import Estimate
from signscout.sensors.illuminant.model import Model, load_cube_model
from signscout.sensors.illuminant.preprocessing import PixelSample, PreprocessingOptions, sample_pixels
from signscout.sensors.illuminant.white_pixels import estimate_from_white_pixels


class Estimator(Protocol):
    def estimate(self, samples: list[PixelSample]) -> Estimate: ...


class _WhitePixelEstimator:
    estimate = staticmethod(estimate_from_white_pixels)


def load_estimator(name: str | PathLike[str]) -> Estimator:
    if name in ("any", "cube"):
        return _WhitePixelEstimator() if name == "any" else load_cube_model()
    is_calibration = str(read_archive(Path(name), "model").get("tool")) == calibration.TOOL
    return Calibration.load(name) if is_calibration else Model.load(Path(name))


def estimate(
    image: ArrayLike,
    *,
    model: str | PathLike[str] | Calibration = "cube",
    black_level: float | None = None,
    saturation: float | None = None,
    mask: ArrayLike | None = None,
    cube: bool = False,
) -> Estimate:
    """Return the light of `image`, linear RGB (height, width, 3). `model`: "cube", "any", a path or a Calibration."""
    estimator = model if isinstance(model, Calibration) else load_estimator(model)
    preprocessing = PreprocessingOptions(black_level, saturation, _validate_mask(mask), cube)
    return estimator.estimate(sample_pixels(np.asarray(image), preprocessing, "the image"))


def calibrate(
    images: Iterable[ArrayLike],
    *,
    black_level: float | None = None,
    saturation: float | None = None,
    mask: ArrayLike | None = None,
    cube: bool = False,
) -> Calibration:
    """Return a model for `estimate`, calibrated on 20 or more unlabelled `images` from one camera."""
    preprocessing = PreprocessingOptions(black_level, saturation, _validate_mask(mask), cube)
    samples = [sample_pixels(np.asarray(image), preprocessing, f"image {n}") for n, image in enumerate(images, 1)]
    return calibration.calibrate(samples)


def _validate_mask(mask: ArrayLike | None) -> np.ndarray | None:
    usable = None if mask is None else np.asarray(mask, bool)
    if usable is not None and (usable.ndim != 2 or not usable.size):
        raise InputError(f"mask must have the shape (height, width), got {usable.shape}")
    return usable
