"""Conversions between RGB and log chroma, and the reproduction angular error."""

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    rgb: np.ndarray  # sums to 1
    uncertainty_deg: float


def convert_to_uv(rgb: np.ndarray) -> np.ndarray:
    """Return log(g / r) and log(g / b) of `rgb`. A change of light shifts every colour by the same offset."""
    logs = np.log(np.maximum(rgb, 1e-9))
    return logs[..., 1:2] - logs[..., ::2]


def convert_to_rgb(uv: np.ndarray) -> np.ndarray:
    rgb = np.exp(-np.insert(uv, 1, 0, axis=-1))
    return rgb / rgb.sum(axis=-1, keepdims=True)


def compute_errors_deg(truth: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Return the reproduction error: the angle between white and `truth` after correction by `estimates`."""
    white = truth / estimates
    cosine = white.sum(axis=-1) / (3**0.5 * np.linalg.norm(white, axis=-1))
    return np.degrees(np.arccos(cosine.clip(-1, 1)))


def summarize_errors(errors: np.ndarray) -> dict[str, float]:
    lower, median, upper = np.percentile(errors, [25, 50, 75]).tolist()
    return {"median": median, "mean": float(errors.mean()), "trimean": (lower + 2 * median + upper) / 4}
