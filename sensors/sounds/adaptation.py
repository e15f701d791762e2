"""Corrects for an unknown microphone, without labels. Scenes with similar backgrounds are assumed to share one."""

from typing import NamedTuple

import numpy as np

from signscout.sensors.sounds.templates import Templates, centre_scenes, compute_noise_covariances

_MAX_GROUP_SCENES = 1000  # every pair in a group is compared
_NEIGHBOURS = 8  # the distance to the eighth nearest scene is the unit of the affinity's bandwidth
_BANDWIDTHS = (0.15, 0.5, 2.0)
_RIDGES = (1.0, 4.0, 16.0, 1e4)  # in frames, for each dimension; the last leaves the scenes as they are
_GAIN_RIDGE_DIVISOR = 8  # a dimension's gain varies more than its crosstalk, so its ridge is this much weaker
_NOISE_PRIOR_SCENES = 10
_MAX_DISTORTION = 0.7


class AdaptedScenes(NamedTuple):
    scenes: np.ndarray  # corrected to the training microphones, without their backgrounds
    offsets: np.ndarray  # (scenes, dimensions): each background minus the mean of similar scenes'
    noise: np.ndarray  # (2, scenes or 1, dimensions, dimensions)
    offset_covariance: np.ndarray  # (dimensions, dimensions): the covariance of the offsets


def split_into_groups(scene_indices: np.ndarray) -> list[np.ndarray]:
    """Return `scene_indices` split into the groups that are adapted together."""
    return np.array_split(scene_indices, -(-len(scene_indices) // _MAX_GROUP_SCENES))


def subtract_backgrounds(scenes: np.ndarray, posteriors: np.ndarray, templates: Templates) -> AdaptedScenes:
    """Return `scenes` minus their backgrounds, unpooled: real scenes may share sounds, not a microphone."""
    backgrounds = (scenes - posteriors @ templates.means).mean(axis=1)
    offsets, offset_covariance = backgrounds - templates.backgrounds[-1], templates.backgrounds[:-1]
    return AdaptedScenes(scenes - backgrounds[:, None], offsets, templates.noise[:, None], offset_covariance)


def adapt_scenes(scenes: np.ndarray, posteriors: np.ndarray, templates: Templates) -> AdaptedScenes:
    """Return `scenes` corrected for their microphones, given the current class probabilities `posteriors`.

    Each scene's correction is fitted to the other scenes only, so its errors are not reinforced, and choosing the
    bandwidth and the ridge by prediction error is leave-one-out cross-validation.
    """
    expected = posteriors @ templates.means
    backgrounds = (scenes - expected).mean(axis=1)
    sounds, residuals = centre_scenes(expected), centre_scenes(scenes - expected)
    covariances, cross_covariances = sounds.mT @ sounds, sounds.mT @ residuals
    precision = np.linalg.inv(templates.noise[0])

    def compute_prediction_error(distortions: np.ndarray) -> float:
        errors = residuals - sounds @ distortions
        return float((errors @ precision * errors).sum())

    def fit_distortions(affinity: np.ndarray, ridge: float) -> np.ndarray:
        pooled = _pool_matrices(affinity, covariances), _pool_matrices(affinity, cross_covariances)
        return _regress_distortions(*pooled, ridge * scenes.shape[2])

    distances = _compute_distances(backgrounds)
    affinities = (_compute_affinity(distances, bandwidth) for bandwidth in _BANDWIDTHS)
    affinity = min(affinities, key=lambda candidate: compute_prediction_error(fit_distortions(candidate, _RIDGES[1])))
    distortions = min((fit_distortions(affinity, ridge) for ridge in _RIDGES), key=compute_prediction_error)
    inverse = np.linalg.inv(np.eye(scenes.shape[2], dtype=np.float32) + distortions)
    restored = centre_scenes(scenes) @ inverse
    support = affinity.sum(axis=1)
    noise = [
        (_pool_matrices(affinity, scene_noise) + _NOISE_PRIOR_SCENES * prior_noise)
        / (support[:, None, None] + _NOISE_PRIOR_SCENES)
        for scene_noise, prior_noise in zip(compute_noise_covariances(restored - sounds), templates.noise)
    ]
    offsets = backgrounds - (affinity @ backgrounds + 0.1 * templates.backgrounds[-1]) / (support[:, None] + 0.1)
    scatter = offsets.T @ offsets + _NOISE_PRIOR_SCENES * templates.backgrounds[:-1]
    offset_covariance = scatter / (len(scenes) + _NOISE_PRIOR_SCENES)
    return AdaptedScenes(restored + expected.mean(axis=1, keepdims=True), offsets, np.array(noise), offset_covariance)


def _compute_distances(points: np.ndarray) -> np.ndarray:
    """Return the squared distances between `points`, each row divided by that to its `_NEIGHBOURS`th neighbour."""
    squares = (points**2).sum(axis=1)
    distances = np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0)
    return distances / (np.sort(distances, axis=1)[:, min(_NEIGHBOURS, len(points) - 1), None] + 1e-6)


def _compute_affinity(distances: np.ndarray, bandwidth: float) -> np.ndarray:
    affinity = np.exp(-((distances - 1) / bandwidth).clip(0, 30))
    np.fill_diagonal(affinity, 0)
    return affinity


def _pool_matrices(affinity: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return (affinity @ matrices.reshape(len(matrices), -1)).reshape(matrices.shape)


def _regress_distortions(covariances: np.ndarray, cross_covariances: np.ndarray, ridge: float) -> np.ndarray:
    """Return the ridge regression of the residuals on the expected sounds: the gains first, then the crosstalk."""
    identity = np.eye(covariances.shape[1], dtype=np.float32)
    gains = cross_covariances.diagonal(0, 1, 2) / (covariances.diagonal(0, 1, 2) + ridge / _GAIN_RIDGE_DIVISOR)
    gains = gains.clip(-_MAX_DISTORTION, None)[:, None]
    return identity * gains + np.linalg.solve(covariances + ridge * identity, cross_covariances - covariances * gains)
