"""The linear model: what each class adds to a frame, and the noise that remains."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter1d

VARIATIONS, PHASES = 3, 5
_CENTRING = 0.8  # below 1, so that a sound that lasts whole scenes is still learned
_VARIANCE_FLOOR = 1e-3  # added to variances; each input dimension has variance 1
_COOCCURRENCE_RIDGE = 30


class Templates(NamedTuple):
    means: np.ndarray  # (classes, dimensions)
    variations: np.ndarray  # (classes, VARIATIONS, dimensions): the main ways in which a class's sounds differ
    phases: np.ndarray  # (PHASES * classes, dimensions): what each of `compute_phases` adds to the mean
    phase_fractions: np.ndarray  # (PHASES * classes,): the fraction of each that the mean includes
    noise: np.ndarray  # (2, dimensions, dimensions): see `compute_noise_covariances`
    backgrounds: np.ndarray  # (dimensions + 1, dimensions): the covariance of scenes' backgrounds, then their mean
    cooccurrence: np.ndarray  # (2, classes, classes): how the other classes predict each, in a frame and in a scene
    priors: np.ndarray  # (2, classes): the fraction of frames, and of scenes, in which each is active
    event_counts: np.ndarray  # (classes,): in the training set
    durations: np.ndarray  # (classes,): the mean event length, in frames

    def compute_contour(self, active: np.ndarray, phases: np.ndarray) -> np.ndarray:
        """Return what the onsets and offsets in `phases` add to the means of the `active` classes."""
        return centre_scenes(phases - self.phase_fractions * np.tile(active, PHASES)) @ self.phases


def fit_templates(scenes: np.ndarray, labels: np.ndarray, phase_ridge: float) -> Templates:
    active = labels.astype(np.float32)
    frames = active.sum(axis=(0, 1))
    event_counts = (np.diff(active, axis=1, prepend=0) > 0).sum(axis=(0, 1))
    inputs, targets = (centre_scenes(array - array.mean(axis=(0, 1)), _CENTRING) for array in (active, scenes))
    means = _solve_ridge(inputs, targets, 0.1)
    residuals = scenes - active @ means
    floor = _VARIANCE_FLOOR * np.eye(scenes.shape[2])
    backgrounds, residuals = residuals.mean(axis=1), centre_scenes(residuals)
    indicators = compute_phases(active)
    phase_fractions = indicators.sum(axis=(0, 1)) / np.tile(frames + 1e-3, PHASES)
    indicators = centre_scenes(indicators - phase_fractions * np.tile(active, PHASES))
    phases = _solve_ridge(indicators, residuals, phase_ridge)
    residuals -= indicators @ phases
    noise = compute_noise_covariances(residuals).mean(axis=1) + floor
    mean_background = backgrounds.mean(axis=0)
    background_covariance = (backgrounds - mean_background).T @ (backgrounds - mean_background) / len(scenes) + floor
    presences = _flatten_rows(active), active.max(axis=1)
    arrays = (
        _shrink_means(means, noise[1], event_counts),
        [_find_variations(residuals[mask], noise[0]) for mask in labels.transpose(2, 0, 1)],
        phases,
        phase_fractions,
        noise,
        np.vstack([background_covariance, mean_background]),
        [_fit_cooccurrence(present) for present in presences],
        [(present.sum(axis=0) + 0.5) / (len(present) + 1) for present in presences],
        event_counts,
        (frames + 1) / (event_counts + 1),
    )
    return Templates(*(np.array(array, np.float32) for array in arrays))


def centre_scenes(scenes: np.ndarray, fraction: float = 1) -> np.ndarray:
    return scenes - fraction * scenes.mean(axis=1, keepdims=True)


def smooth_scenes(scenes: np.ndarray) -> np.ndarray:
    return gaussian_filter1d(scenes, 1.2, axis=1)


def compute_phases(active: np.ndarray) -> np.ndarray:
    """Return phase indicators (scenes, frames, PHASES * classes) for `active`. Scene edges are not onsets or offsets.

    The phases are an event's first frame, its last, the frame after it, its first three and its last three.
    """
    padded, frames = np.pad(active, ((0, 0), (3, 3), (0, 0)), "edge"), active.shape[1]
    early, before, after, late = (active - padded[:, start : start + frames] for start in (0, 2, 4, 6))
    return np.maximum(np.concatenate([before, after, -before, early, late], axis=2), 0)


def compute_noise_covariances(residuals: np.ndarray) -> np.ndarray:
    """Return each scene's covariance of `residuals`, raw and smoothed, since slow noise resembles an event."""
    return np.array([array.mT @ array / residuals.shape[1] for array in (residuals, smooth_scenes(residuals))])


def _flatten_rows(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, array.shape[-1])


def _solve_ridge(inputs: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    inputs = _flatten_rows(inputs)
    gram = inputs.T @ inputs + ridge * np.eye(inputs.shape[1], dtype=np.float32)
    return np.linalg.solve(gram, inputs.T @ _flatten_rows(targets))


def _shrink_means(means: np.ndarray, noise: np.ndarray, event_counts: np.ndarray) -> np.ndarray:
    """Return `means`, each shrunk towards a prior from the other classes; more so with few `event_counts`."""
    moments, result = (means.T * event_counts) @ means, []
    for mean, count in zip(means, event_counts):
        prior = (moments - count * np.outer(mean, mean)) / max(event_counts.sum() - count, 1)
        prior += (mean @ mean / len(mean) + _VARIANCE_FLOOR) * np.eye(len(mean))
        result.append(prior @ np.linalg.solve(prior + 2 * noise / max(count, 1), mean))
    return np.array(result)


def _find_variations(residuals: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the directions whose variance in `residuals` exceeds the Marchenko-Pastur bound for `noise`."""
    count, result = max(len(residuals), 1), np.zeros((VARIATIONS, len(noise)))
    powers, axes = eigh(residuals.T @ residuals / count, noise)
    excess = np.maximum(powers - (1 + (len(noise) / count) ** 0.5) ** 2, 0.05)
    result[: len(noise)] = (noise @ axes * excess**0.5).T[::-1][:VARIATIONS]
    return result


def _fit_cooccurrence(present: np.ndarray) -> np.ndarray:
    """Return the ridge regression of each class in `present` on the others, in units of its standard deviation."""
    deviations = np.sqrt(present.var(axis=0) + _VARIANCE_FLOOR)
    scores = (present - present.mean(axis=0)) / deviations
    inverse = np.linalg.inv(scores.T @ scores + _COOCCURRENCE_RIDGE * np.eye(len(deviations)))
    return (np.eye(len(deviations)) - inverse / inverse.diagonal()) / deviations[:, None]
