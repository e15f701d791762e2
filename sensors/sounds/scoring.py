"""The score: 0.35 x the old classes' macro AP + 0.35 x the new classes' + 0.30 x micro F1 at 0.5, out of 100."""

from typing import NamedTuple

import numpy as np

THRESHOLD = 0.5


class Score(NamedTuple):
    total: float
    old_ap: float
    new_ap: float
    f1: float
    class_ap: np.ndarray


def compute_score(labels: np.ndarray, probabilities: np.ndarray, old_classes: int) -> Score:
    """Return the score of `probabilities`. If `old_classes` leaves a group empty, its AP is the mean of all classes."""
    columns = (array.reshape(-1, array.shape[-1]).T for array in (labels, probabilities))
    precisions = np.array([_compute_average_precision(*pair) for pair in zip(*columns)])
    old, new = (float((array if array.size else precisions).mean()) for array in np.split(precisions, [old_classes]))
    f1 = compute_f1(labels, probabilities >= THRESHOLD)
    return Score(35 * old + 35 * new + 30 * f1, old, new, f1, precisions)


def compute_f1(labels: np.ndarray, active: np.ndarray) -> float:
    return float(2 * (labels & active).sum() / max(labels.sum() + active.sum(), 1))


def _compute_average_precision(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the AP of one class. Tied `probabilities` share a rank, and a class with no positives gets 0."""
    all_scores, positives = np.sort(probabilities), np.sort(probabilities[labels])
    true_positives = len(positives) - positives.searchsorted(positives)
    precisions = true_positives / (len(all_scores) - all_scores.searchsorted(positives))
    return float(precisions.sum() / max(len(positives), 1))
