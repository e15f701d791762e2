"""The input features of a trained model: log-chroma histograms of an image."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from signscout.sensors.illuminant.colour import convert_to_uv
from signscout.sensors.illuminant.preprocessing import PixelSample
from signscout.sensors.illuminant.white_pixels import estimate_from_white_pixels

BINS = 64
CHANNELS = 4
_FINEST_STEP = 1 / 32
_MARGIN_BINS = 3
_DESCRIPTOR_WEIGHTS = np.array([0.45, 0.15, 0.2, 0.2], np.float32)  # per histogram, when comparing images
DESCRIPTOR_LENGTH = CHANNELS * (BINS // 2) ** 2


class Grid(NamedTuple):
    """The grid of candidate lights. The histograms use the same bins, and wrap around at the edges."""

    corner: np.ndarray
    step: float

    @classmethod
    def fit(cls, lights_uv: np.ndarray) -> Self:
        low, high = lights_uv.min(axis=0), lights_uv.max(axis=0)
        step = max(_FINEST_STEP, float((high - low).max()) / (BINS - 2 * _MARGIN_BINS))
        return cls((low + high - step * (BINS - 1)) / 2, step)

    @property
    def lights_uv(self) -> np.ndarray:
        return self.corner + self.step * np.indices((BINS, BINS)).reshape(2, -1).T

    def convert_to_bins(self, uv: np.ndarray) -> np.ndarray:
        return (uv - self.corner) / self.step


class Features(NamedTuple):
    histograms: np.ndarray  # (CHANNELS, BINS, BINS), each the square root of a distribution
    descriptor: np.ndarray  # the histograms, downsampled and flattened, for comparing images
    initial_uv: np.ndarray  # the estimate of the `any` model


def extract_features(samples: list[PixelSample], grid: Grid) -> Features:
    distributions, initial = compute_distributions(samples, grid), estimate_from_white_pixels(samples)
    return Features(np.sqrt(distributions), compute_descriptor(distributions), convert_to_uv(initial.rgb))


def compute_distributions(samples: list[PixelSample], grid: Grid) -> np.ndarray:
    return np.array([_compute_histograms(sample, grid) for sample in samples], np.float32).mean(axis=0)


def compute_descriptor(distributions: np.ndarray) -> np.ndarray:
    coarse = np.array([cv2.GaussianBlur(channel, (7, 7), 1)[::2, ::2] for channel in distributions])
    return np.sqrt(4 * coarse * _DESCRIPTOR_WEIGHTS[:, None, None]).ravel()


def _compute_histograms(sample: PixelSample, grid: Grid) -> np.ndarray:
    """Return four histograms of `sample`, weighted by brightness, row, edge strength and texture."""
    positions = (grid.convert_to_bins(convert_to_uv(rgb)) for rgb in (sample.colours, sample.edges))
    pixels, edges = (np.rint(position).astype(int) % BINS @ [BINS, 1] for position in positions)
    weighted = (
        (pixels, sample.colours.sum(axis=1) ** 2),
        (pixels, sample.rows**3),
        (edges, sample.edges.sum(axis=1)),
        (pixels, sample.contrast.clip(0, 1) ** 2),
    )
    counts = np.array([np.bincount(bins, weights, BINS**2) for bins, weights in weighted])
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)).reshape(CHANNELS, BINS, BINS)
