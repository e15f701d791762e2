"""A trained model of one camera: an ensemble of three estimators, whose scores for each candidate light are summed."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from signscout.sensors.arrays import Shapes, read_model, write_model
from signscout.sensors.illuminant.colour import Estimate, compute_errors_deg, convert_to_rgb
from signscout.sensors.illuminant.features import BINS, CHANNELS, DESCRIPTOR_LENGTH, Features, Grid, extract_features
from signscout.sensors.illuminant.preprocessing import PixelSample

CUBE_MODEL = Path(__file__).with_name("cube.model")
_FORMAT = 1
_SHAPES: Shapes = {
    "grid": (3,),
    "filters": (CHANNELS + 1, BINS, BINS),
    "axes": (DESCRIPTOR_LENGTH, "axes"),
    "examples": ("examples", "axes"),
    "guesses_uv": ("examples", 2),
    "lights_uv": ("examples", 2),
    "duals": ("examples", 2),
    "reach": (),
}

# The three estimators' errors are correlated, so with weights of 1 they would count the same evidence three times.
_FILTER_WEIGHT, _NEIGHBOUR_WEIGHT, _REGRESSION_WEIGHT = 0.5, 0.6, 0.5
_NEIGHBOURS = 24
_NEIGHBOUR_SHARPNESS = 7  # a higher value favours the nearest example: lower median error, higher mean
_NEIGHBOUR_WIDTH_UV, _REGRESSION_WIDTH_UV = 0.025, 0.08
_LINEAR_KERNEL_WEIGHT = 0.3  # lets the regression extrapolate to lights outside the training set
_MEDIAN_SMOOTHING_UV = 0.03


class Model(NamedTuple):
    """The arrays of `_SHAPES`. The field names are the array names in model files, so they must not change."""

    grid: np.ndarray  # the corner and the step of the Grid
    filters: np.ndarray  # one for each histogram, then the prior
    axes: np.ndarray  # the principal axes of the descriptors
    examples: np.ndarray  # the training images' descriptors, projected on `axes`
    guesses_uv: np.ndarray  # the `any` model's estimates for the training images
    lights_uv: np.ndarray  # the training images' true lights
    duals: np.ndarray  # the kernel regression's dual coefficients
    reach: np.ndarray  # the kernel's bandwidth: the median squared distance between two examples

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_model(path, "illuminant", {_FORMAT: _SHAPES})
        return cls(**{name: array.astype(np.float32) for name, array in arrays.items()})

    def save(self, path: Path) -> None:
        float16_arrays = {name: getattr(self, name).astype(np.float16) for name in ("filters", "axes", "examples")}
        write_model(path, "illuminant", _FORMAT, self._asdict() | float16_arrays)

    @property
    def candidates(self) -> Grid:
        return Grid(self.grid[:2], float(self.grid[2]))

    def estimate(self, samples: list[PixelSample]) -> Estimate:
        return self.predict(extract_features(samples, self.candidates))

    def predict(self, features: Features) -> Estimate:
        lights = self.candidates.lights_uv.astype(np.float32)
        distances = ((self.examples - features.descriptor @ self.axes) ** 2).sum(axis=1) + 1e-6
        regressed = self.lights_uv.mean(axis=0) + self.compute_kernel(distances, features.initial_uv) @ self.duals
        scores = (
            _FILTER_WEIGHT * (self.compute_filter_scores(features.histograms) + self.filters[-1].ravel())
            + _NEIGHBOUR_WEIGHT * np.log(self._compute_neighbour_density(distances, lights))
            + _REGRESSION_WEIGHT * np.log(_compute_cauchy_density(lights, regressed, _REGRESSION_WIDTH_UV))
        )
        posterior = np.exp(scores - scores.max())
        light = convert_to_rgb(_compute_geometric_median(lights, posterior))
        return Estimate(light, float(np.average(compute_errors_deg(convert_to_rgb(lights), light), weights=posterior)))

    def compute_kernel(self, distances: np.ndarray, initial_uv: np.ndarray) -> np.ndarray:
        centre = self.guesses_uv.mean(axis=0)
        return (
            np.exp(-distances / self.reach)
            + _LINEAR_KERNEL_WEIGHT * (initial_uv - centre) @ (self.guesses_uv - centre).T
        )

    def compute_filter_scores(self, histograms: np.ndarray) -> np.ndarray:
        """Return each candidate's FFCC score (Barron and Tsai, CVPR 2017) for `histograms`, without the prior."""
        spectrum = (np.fft.rfft2(histograms) * np.fft.rfft2(self.filters[:-1])).sum(axis=0)
        return np.fft.irfft2(spectrum).ravel()

    def _compute_neighbour_density(self, distances: np.ndarray, lights: np.ndarray) -> np.ndarray:
        nearest = np.argsort(distances)[:_NEIGHBOURS]
        weights = (distances[nearest[0]] / distances[nearest]).astype(float) ** _NEIGHBOUR_SHARPNESS
        return weights @ _compute_cauchy_density(lights, self.lights_uv[nearest, None], _NEIGHBOUR_WIDTH_UV)


@cache
def load_cube_model() -> Model:
    return Model.load(CUBE_MODEL)


def _compute_cauchy_density(points: np.ndarray, centre: np.ndarray, width: float) -> np.ndarray:
    """Return an unnormalized density at `points`. Its heavy tails keep one estimator from overriding the others."""
    delta_u, delta_v = (points[:, axis] - centre[..., axis] for axis in (0, 1))
    return 1 / (1 + (delta_u * delta_u + delta_v * delta_v) / width**2) ** 2


def _compute_geometric_median(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the point with the least weighted distance to `points`, by Weiszfeld's iteration."""
    is_significant = weights > 1e-4
    points, step_weights = points[is_significant].astype(float), (weights := weights[is_significant])
    for _ in range(10):
        centre = step_weights @ points / step_weights.sum()
        step_weights = weights / np.sqrt(((points - centre) ** 2).sum(axis=1) + _MEDIAN_SMOOTHING_UV**2)
    return centre
