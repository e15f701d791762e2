"""Calibrates a camera from unlabelled images, assuming that its lights lie near a line in log chroma and recur.

Each estimate blends three with different errors: the image's bright pixels near that line (the locus); the `cube`
model's filters, which work under any channel gains; and the full `cube` model, after gains that map this camera to
Cube+'s. `cameras.py` evaluates the constants.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from signscout.pipeline.errors import InputError
from signscout.sensors.arrays import Shapes, read_model, write_model
from signscout.sensors.illuminant.colour import Estimate, convert_to_rgb, convert_to_uv
from signscout.sensors.illuminant.features import compute_descriptor, compute_distributions
from signscout.sensors.illuminant.locus import WIDTH_UV, Locus
from signscout.sensors.illuminant.model import load_cube_model
from signscout.sensors.illuminant.preprocessing import PixelSample
from signscout.sensors.illuminant.white_pixels import compute_texture_weights, estimate_from_white_pixels

MIN_IMAGES = 20
MAX_IMAGES_USED = 300  # more images would use more memory and barely change the result
TOOL, _FORMAT = "illuminant --save-model", 1
_SHAPES: Shapes = {
    "camera": ("bytes",),
    "locus": (2, 2),
    "trust": (),
    "lights_uv": ("images", 2),
    "to_cube_uv": ("offsets", 2),
}

# Thresholds on the estimates' median distance from the locus. Scattered lights, as on a stage, are not pooled.
_FULL_WEIGHT_UV, _ZERO_WEIGHT_UV = 0.045, 0.08
_SHRINKAGE_TO_LOCUS = 0.4
_FILTER_SHARPNESS, _FILTER_PRIOR_WIDTH_UV, _FILTER_LOCUS_WIDTH_UV = 1.5, 0.15, 0.1
_MEAN_SHIFT_BANDWIDTH_UV = 0.05  # a higher value helps where lights recur, and hurts where every light differs
_CUBE_WEIGHT = 0.35  # a higher value helps in daylight, and hurts under lights that Cube+ lacks
# Candidate offsets along the locus, from the centre of the images' lights to the centre of Cube+'s.
_LOCUS_OFFSETS_UV = np.array([-0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1])
_OFFSET_COUNT, _MAX_COMPARED_IMAGES = 2, 100


class Calibration(NamedTuple):
    """The distribution of one camera's lights. Only `save` and `load` are public."""

    camera: str  # make and model from EXIF, or empty
    locus: Locus
    locus_weight: float  # confidence in the locus, from 0 to 1; stored as `trust`
    lights_uv: np.ndarray  # the unpooled estimate for each calibration image
    to_cube_uv: np.ndarray  # the most likely gains from this camera to Cube+'s, as log-chroma offsets

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        camera, locus, locus_weight, lights, offsets = read_model(Path(path), TOOL, {_FORMAT: _SHAPES}).values()
        if not (len(lights) and len(offsets) and 0 <= locus_weight <= 1):
            raise InputError(f"the model {path} is damaged: lights_uv or to_cube_uv is empty, or trust is not 0 to 1")
        return cls(camera.tobytes().decode(errors="replace"), Locus(*locus), float(locus_weight), lights, offsets)

    def save(self, path: str | PathLike[str]) -> None:
        arrays = np.frombuffer(self.camera.encode(), np.uint8), *map(np.array, self[1:])
        write_model(Path(path), TOOL, _FORMAT, dict(zip(_SHAPES, arrays)))

    def estimate(self, samples: list[PixelSample]) -> Estimate:
        initial = estimate_from_white_pixels(samples)
        unpooled = _estimate_near_locus(samples, convert_to_uv(initial.rgb), self.locus, self.locus_weight)
        cube_uv = np.mean([_estimate_with_cube(samples, offset) for offset in self.to_cube_uv], axis=0)
        pooled = (1 - _CUBE_WEIGHT) * _apply_mean_shift(unpooled, self.lights_uv) + _CUBE_WEIGHT * cube_uv
        return initial._replace(rgb=convert_to_rgb(unpooled + self.locus_weight * (pooled - unpooled)))


def calibrate(images: Sequence[list[PixelSample]], camera: str = "") -> Calibration:
    if len(images) < MIN_IMAGES:
        raise InputError(f"calibration needs {MIN_IMAGES} images or more from one camera, got {len(images)}")
    initial_estimates = np.array([convert_to_uv(estimate_from_white_pixels(samples).rgb) for samples in images])
    locus = Locus.fit(initial_estimates)
    median_distance = np.median(np.abs(locus.compute_distances(initial_estimates)))
    weight = float(np.interp(median_distance, [_FULL_WEIGHT_UV, _ZERO_WEIGHT_UV], [1, 0]))
    lights = [_estimate_near_locus(samples, uv, locus, weight) for samples, uv in zip(images, initial_estimates)]
    return Calibration(camera, locus, weight, np.array(lights), _find_offsets_to_cube(images, locus))


def select_evenly_spaced(count: int, max_count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int).tolist()


def _estimate_near_locus(samples: list[PixelSample], initial_uv: np.ndarray, locus: Locus, weight: float) -> np.ndarray:
    light = (initial_uv + _average_bright_pixels(locus, samples, initial_uv)) / 2
    light -= _SHRINKAGE_TO_LOCUS * locus.compute_distances(light) * locus.normal
    light = initial_uv + weight * (light - initial_uv)
    return (light + _estimate_with_filters(samples, light, locus, weight)) / 2


def _average_bright_pixels(locus: Locus, samples: list[PixelSample], initial_uv: np.ndarray) -> np.ndarray:
    colours = np.concatenate([sample.colours for sample in samples]).astype(float)
    uv = convert_to_uv(colours)
    proximity = np.exp(-0.5 * (locus.compute_distances(uv) / WIDTH_UV) ** 2) + 1e-4  # nonzero in case no pixel is near
    brightness = (colours / convert_to_rgb(initial_uv)).mean(axis=1)
    weights = brightness**6 * compute_texture_weights(samples) ** 0.5 * proximity
    return weights @ uv / weights.sum()


def _estimate_with_filters(
    samples: list[PixelSample], initial_uv: np.ndarray, locus: Locus, weight: float
) -> np.ndarray:
    """Return the posterior mean light under the filters, with a prior from `initial_uv` and `locus`, not Cube+'s."""
    grid = load_cube_model().candidates.lights_uv
    offset = grid.mean(axis=0) - initial_uv  # the histograms wrap around, so centre them on initial_uv
    lights = grid - offset
    histograms = np.sqrt(compute_distributions(_shift_colours(samples, offset), load_cube_model().candidates))
    scores = _FILTER_SHARPNESS * load_cube_model().compute_filter_scores(histograms)
    scores -= 2 * np.log1p(((lights - initial_uv) ** 2).sum(axis=1) / _FILTER_PRIOR_WIDTH_UV**2)
    scores -= 2 * weight * np.log1p((locus.compute_distances(lights) / _FILTER_LOCUS_WIDTH_UV) ** 2)
    scores[np.abs(lights - initial_uv).max(axis=1) > 0.5] = -np.inf
    return np.average(lights, axis=0, weights=np.exp(scores - scores.max()))


def _estimate_with_cube(samples: list[PixelSample], offset_uv: np.ndarray) -> np.ndarray:
    return convert_to_uv(load_cube_model().estimate(_shift_colours(samples, offset_uv)).rgb) - offset_uv


def _apply_mean_shift(light: np.ndarray, lights_uv: np.ndarray) -> np.ndarray:
    """Return `light` after three mean-shift steps over `lights_uv` and itself, so an isolated light does not move."""
    lights_uv = np.vstack([lights_uv, light])
    for _ in range(3):
        weights = np.exp(-0.5 * ((lights_uv - light) ** 2).sum(axis=1) / _MEAN_SHIFT_BANDWIDTH_UV**2)
        light = weights @ lights_uv / weights.sum()
    return light


def _find_offsets_to_cube(images: Sequence[list[PixelSample]], locus: Locus) -> np.ndarray:
    """Return the offsets that map `locus` onto Cube+'s and make `images` most similar to its training examples."""
    model, cube_locus = load_cube_model(), Locus.fit(load_cube_model().guesses_uv)
    offsets = cube_locus.centre - locus.centre + np.outer(_LOCUS_OFFSETS_UV, cube_locus.direction)
    subset = [images[index][:1] for index in select_evenly_spaced(len(images), _MAX_COMPARED_IMAGES)]

    def compute_similarity(offset: np.ndarray) -> float:
        distributions = (compute_distributions(_shift_colours(samples, offset), model.candidates) for samples in subset)
        descriptors = np.array([*map(compute_descriptor, distributions)])
        return (descriptors @ model.axes @ model.examples.T).max(axis=1).mean()

    return np.array(sorted(offsets, key=compute_similarity)[-_OFFSET_COUNT:])


def _shift_colours(samples: list[PixelSample], offset_uv: np.ndarray) -> list[PixelSample]:
    """Return `samples` after the channel gains that shift every colour by `offset_uv`."""
    gains = convert_to_rgb(offset_uv).astype(np.float32)
    gains /= gains.max()
    return [sample._replace(colours=sample.colours * gains, edges=sample.edges * gains) for sample in samples]
