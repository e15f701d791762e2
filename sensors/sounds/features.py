"""The features of each class in each frame. They have the same meaning for all classes, which share one stacker.

A stored stacker expects this order and these scales, so changing them requires a new model format.
"""

import numpy as np
from scipy.special import expit, logit

from signscout.sensors.sounds.adaptation import AdaptedScenes
from signscout.sensors.sounds.templates import PHASES, VARIATIONS, Templates, compute_phases, smooth_scenes

FEATURE_COUNT = 25
_LOUDNESS_VARIANCE = 0.1
Features = list[np.ndarray]  # each broadcasts to (scenes, frames, classes), and is scaled to about 1


def extract_features(
    adapted: AdaptedScenes, logits: np.ndarray, base_logits: np.ndarray, templates: Templates
) -> np.ndarray:
    """Return (frames, scenes, classes, FEATURE_COUNT), from the last round's `logits` and the `base_logits`."""
    posteriors = expit(logits)
    features = [
        *_extract_residual_features(adapted, posteriors, templates),
        *_extract_context_features(posteriors, templates),
        logit(templates.priors[0]) / 2 + 2,
        2 * np.log(templates.durations) - 3,
        2 / np.sqrt(templates.event_counts + 1),
        3 * posteriors.mean(axis=1, keepdims=True),
        np.arcsinh(logits / 3),
        np.arcsinh(base_logits / 3),
        2 * expit(base_logits) - 1,
    ]
    return np.ascontiguousarray(np.array(np.broadcast_arrays(*features), np.float32).transpose(2, 1, 3, 0))


def _extract_residual_features(adapted: AdaptedScenes, posteriors: np.ndarray, templates: Templates) -> Features:
    """Return features of `adapted` minus the expected sounds, with the labels' uncertainty added to the noise."""
    means, variations = templates.means, templates.variations.reshape(-1, templates.means.shape[1])
    residuals, phases = adapted.scenes - posteriors @ means, compute_phases(posteriors)
    remainder = residuals - templates.compute_contour(posteriors, phases)
    label_variance = (posteriors * (1 - posteriors)).mean(axis=1)
    frame_precision = np.linalg.inv(adapted.noise[0] + _compute_covariances(means, label_variance))
    # A second, robust filter also discounts the directions in which the sounds could differ from their templates.
    robust_variance = label_variance + _LOUDNESS_VARIANCE * posteriors.max(axis=1)
    varied = _compute_covariances(variations, posteriors.mean(axis=1).repeat(VARIATIONS, axis=1))
    robust_precision = np.linalg.inv(adapted.noise[1] + _compute_covariances(means, robust_variance) + varied)

    features = []
    for residual, precision, class_variance in (
        (remainder, frame_precision, label_variance),
        (residuals, robust_precision, robust_variance),
    ):
        response, strength = _apply_matched_filters(residual, precision, means)
        loudness, variance = posteriors + response / strength, np.maximum(1 / strength - class_variance[:, None], 1e-3)
        features += [
            np.arcsinh(2 * loudness - 0.5),
            np.arcsinh((loudness - 0.5) / variance / 4),
            np.log(variance) / 2 + 1,
        ]
    response, strength = _apply_matched_filters(remainder, frame_precision, templates.phases)
    features += np.split(np.arcsinh(response + (phases - 0.5) * strength), PHASES, axis=2)
    response, strength = _apply_matched_filters(smooth_scenes(remainder), frame_precision, variations)
    variation_energy = (response**2 / (1 + strength)).reshape(*posteriors.shape, -1)
    features.append(np.log1p(variation_energy @ np.ones(VARIATIONS, np.float32)))
    # A sound that lasts the whole scene shows only in its background.
    offset_precision = np.linalg.inv(adapted.offset_covariance)
    response, strength = _apply_matched_filters(adapted.offsets[:, None], offset_precision, means)
    unexplained = (remainder @ frame_precision * remainder).mean(axis=2, keepdims=True)
    return [*features, np.arcsinh(4 * response / strength), 2 * np.log(np.maximum(unexplained, 0) + 0.1)]


def _extract_context_features(posteriors: np.ndarray, templates: Templates) -> Features:
    overlaps = templates.means @ np.linalg.solve(templates.noise[0], templates.means.T)
    lengths = np.sqrt(overlaps.diagonal() + 1e-6)
    similarity = np.maximum(overlaps / lengths / lengths[:, None], 0) ** 2
    np.fill_diagonal(similarity, 0)
    return [
        3 * posteriors @ similarity,
        np.log1p(posteriors.sum(axis=2, keepdims=True) - posteriors),
        3 * (posteriors - templates.priors[0]) @ templates.cooccurrence[0],
        3 * (posteriors.max(axis=1, keepdims=True) - templates.priors[1]) @ templates.cooccurrence[1],
    ]


def _apply_matched_filters(
    scenes: np.ndarray, precision: np.ndarray, patterns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the response of each pattern's matched filter to each frame of `scenes`, and to the pattern itself."""
    filters = precision @ patterns.T
    return scenes @ filters, np.maximum((filters * patterns.T).sum(axis=-2, keepdims=True), 1e-6)


def _compute_covariances(directions: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return directions.T * variances[:, None] @ directions
