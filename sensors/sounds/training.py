"""Fits a model. Each stage is trained on the out-of-fold predictions of the stage before it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.cluster.vq import vq
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.special import expit, logit

from signscout.pipeline.errors import InputError
from signscout.sensors.sounds import batches
from signscout.sensors.sounds.adaptation import adapt_scenes, split_into_groups, subtract_backgrounds
from signscout.sensors.sounds.data import validate_examples
from signscout.sensors.sounds.features import FEATURE_COUNT, extract_features
from signscout.sensors.sounds.model import (
    BASE_MODEL_ROUND,
    Model,
    blend_logits,
    compute_base_model_logits,
    compute_prior_logits,
    compute_stacker_logits,
    standardise_scenes,
)
from signscout.sensors.sounds.network import Network
from signscout.sensors.sounds.scoring import compute_f1, compute_score
from signscout.sensors.sounds.templates import centre_scenes, compute_phases, fit_templates

FOLDS = 4
_MAX_DIMENSIONS = 128  # the time for a scene grows with the cube of this
_MAX_CLUSTERED_SCENES = 1500
_PHASE_RIDGES = (5.0, 15.0, 60.0, 1000.0)  # in events; the last effectively disables the phase templates
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.1
_MAX_STACKER_EPOCHS, _MAX_BASE_MODEL_EPOCHS = 8, 150  # more would overfit a small data set
_BLEND_PENALTY = 1e-4


class NetworkSize(NamedTuple):
    width: int
    depth: int
    steps: int


class TrainingPlan(NamedTuple):
    rounds: int
    stacker: NetworkSize  # the steps are for each round
    base_model: NetworkSize  # zero steps means no base models


FULL = TrainingPlan(6, NetworkSize(24, 4, 300), NetworkSize(96, 2, 1500))
QUICK = TrainingPlan(4, NetworkSize(16, 4, 150), NetworkSize(1, 1, 0))


def fit(
    embeddings: ArrayLike,
    labels: ArrayLike,
    *,
    quick: bool = False,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Model:
    """Return a model of `embeddings` (scenes, frames, dimensions) and binary `labels` (scenes, frames, classes)."""
    return train_model(*validate_examples(embeddings, labels), QUICK if quick else FULL, seed, progress)[0]


def train_model(
    embeddings: np.ndarray, labels: np.ndarray, plan: TrainingPlan, seed: int, progress: Callable[[float], None]
) -> tuple[Model, np.ndarray]:
    """Return the model trained by `plan`, and the out-of-fold probabilities of the training scenes.

    Pooling scenes helps on some data and hurts on other, so a quick model of each kind is cross-validated first.
    """
    if len(labels) < FOLDS:
        raise InputError(f"training needs {FOLDS} scenes or more, got {len(labels)}; split long recordings into scenes")
    trial = min(plan, QUICK)
    cost = 1 / 2 if plan == trial else 1 / 5  # of a trial, as a fraction of the total
    train = partial(_train_folds, embeddings, labels, seed)
    unpooled = train(trial, False, lambda fraction: progress(cost * fraction))
    pooled = train(trial, True, lambda fraction: progress(cost * (1 + fraction)))
    best = max(unpooled, pooled, key=lambda result: compute_score(labels, result[1], 0).total)
    if plan == trial:
        return best
    return train(plan, best[0].pooling, lambda fraction: progress(1 - 3 * cost * (1 - fraction)))


def _train_folds(
    embeddings: np.ndarray,
    labels: np.ndarray,
    seed: int,
    plan: TrainingPlan,
    pooling: bool,
    progress: Callable[[float], None],
) -> tuple[Model, np.ndarray]:
    rng, (centre, projection) = np.random.default_rng(seed), _fit_projection(embeddings)
    scenes = standardise_scenes(embeddings, centre, projection)
    folds = split_folds_by_background(scenes, labels)
    ridge = min(
        _PHASE_RIDGES, key=lambda ridge: sum(_compute_fold_error(scenes, labels, mask, ridge) for mask in folds)
    )
    templates = [fit_templates(scenes[~in_fold], labels[~in_fold], ridge) for in_fold in folds]
    # Exclude a fold's classes that have no training examples: their errors are not representative.
    has_examples = np.any([mask[:, None] & (fitted.event_counts > 0) for mask, fitted in zip(folds, templates)], axis=0)

    logits, base_logits = np.zeros((2, *labels.shape), np.float32)
    restored = scenes.copy()
    for in_fold, fold_templates in zip(folds, templates):
        logits[in_fold] = compute_prior_logits(scenes[in_fold], fold_templates)
    features = np.empty((labels.shape[1], len(labels), labels.shape[2], FEATURE_COUNT), np.float32)
    stackers = [Network.create_random(rng, FEATURE_COUNT, *plan.stacker[:2], np.array([-3.0])) for _ in folds]
    base_models = [
        Network.create_random(rng, scenes.shape[2], *plan.base_model[:2], logit(fold_templates.priors[0]))
        for fold_templates in templates
    ]
    stacker_steps = min(plan.stacker.steps, 20 + _MAX_STACKER_EPOCHS * labels.size // batches.STACKER_ROWS)
    base_steps = min(plan.base_model.steps, _MAX_BASE_MODEL_EPOCHS * labels[..., 0].size // batches.BASE_MODEL_ROWS)
    adapt = adapt_scenes if pooling else subtract_backgrounds
    stages, round_logits = [], []
    progress_steps = iter(np.linspace(0, 1, FOLDS * (plan.rounds + 4 * bool(base_steps)) + 1)[1:])

    for round_index in range(plan.rounds):
        posteriors = expit(logits)
        for in_fold, fold_templates in zip(folds, templates):
            for group in split_into_groups(np.flatnonzero(in_fold)):
                adapted = adapt(scenes[group], posteriors[group], fold_templates)
                restored[group] = adapted.scenes
                features[:, group] = extract_features(adapted, logits[group], base_logits[group], fold_templates)
        for fold, in_fold in enumerate(folds):
            stream = batches.generate_stacker_batches(
                rng, features, labels, posteriors, has_examples & ~in_fold[:, None]
            )
            stackers[fold] = stackers[fold].train_on_batches(stream, stacker_steps, _LEARNING_RATE, _WEIGHT_DECAY)
            logits[in_fold] = compute_stacker_logits(stackers[fold], features[:, in_fold])
            progress(next(progress_steps))
        stages.append(Network.stack_networks(stackers))
        round_logits.append(logits.copy())
        for fold, in_fold in enumerate(folds if round_index == BASE_MODEL_ROUND and base_steps else []):
            stream = batches.generate_base_model_batches(rng, restored[~in_fold], labels[~in_fold])
            base_models[fold] = base_models[fold].train_on_batches(stream, base_steps, _LEARNING_RATE, _WEIGHT_DECAY)
            base_logits[in_fold] = compute_base_model_logits(base_models[fold], restored[in_fold])
            progress(max(next(progress_steps) for _ in range(4)))

    blend = _fit_blend([*round_logits, base_logits], labels, has_examples)
    base_stack = Network(*(array[: FOLDS * bool(base_steps)] for array in Network.stack_networks(base_models)))
    all_templates = fit_templates(scenes, labels, ridge)
    model = Model(centre, projection, all_templates, Network.stack_networks(stages), base_stack, blend, pooling)
    return model, expit(blend_logits([*round_logits, base_logits], blend))


def split_folds_by_background(scenes: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Return a scene mask for each fold. Similar backgrounds share a fold, so each fold tests unseen microphones."""
    backgrounds = scenes.mean(axis=1) - labels.mean(axis=1) @ fit_templates(scenes, labels, _PHASE_RIDGES[-1]).means
    sample = backgrounds[:: len(scenes) // _MAX_CLUSTERED_SCENES + 1]
    ranks = np.argsort(leaves_list(linkage(pdist(sample), "ward")))[vq(backgrounds, sample)[0]]
    order = np.argsort(ranks, kind="stable")
    return [np.isin(np.arange(len(scenes)), indices) for indices in np.array_split(order, FOLDS)]


def _fit_projection(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of `embeddings` and a projection to unit variance, onto principal axes if they are too wide."""
    rows = embeddings.reshape(-1, embeddings.shape[2])
    deviations = rows.std(axis=0, dtype=float)
    median_deviation = np.median(deviations[deviations > 0])
    projection = np.diag(1 / np.maximum(deviations, 0.1 * median_deviation))
    if len(deviations) > _MAX_DIMENSIONS:
        # Equalise the variances only partly: if the inputs are principal components, full scaling loses their order.
        projection = np.sqrt(projection / median_deviation)
        powers, axes = np.linalg.eigh(projection @ np.cov(rows.T) @ projection)
        projection = (projection @ axes / np.sqrt(np.maximum(powers, 0.1)))[:, -_MAX_DIMENSIONS:]
    return rows.mean(axis=0, dtype=float).astype(np.float32), projection.astype(np.float32)


def _compute_fold_error(scenes: np.ndarray, labels: np.ndarray, in_fold: np.ndarray, ridge: float) -> float:
    templates = fit_templates(scenes[~in_fold], labels[~in_fold], ridge)
    active = labels[in_fold].astype(np.float32)
    residuals = scenes[in_fold] - active @ templates.means - templates.compute_contour(active, compute_phases(active))
    return float((centre_scenes(residuals) ** 2).sum())


def _fit_blend(round_logits: list[np.ndarray], labels: np.ndarray, has_examples: np.ndarray) -> np.ndarray:
    """Return non-negative logistic regression weights for `round_logits`, and a bias that gives the best F1 at 0.5."""
    mask = np.broadcast_to(has_examples[:, None] | ~has_examples.any(), labels.shape)
    truth, start = labels[mask], np.eye(len(round_logits) + 1)[-3]
    columns = np.array([*(stage_logits[mask] for stage_logits in round_logits), np.ones(len(truth), np.float32)])

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, deviation = weights.astype(np.float32) @ columns, weights - start
        cross_entropy = np.logaddexp(0, np.where(truth, -logits, logits)).mean(dtype=float)
        value = cross_entropy + _BLEND_PENALTY * deviation @ deviation
        return value, columns @ (expit(logits) - truth) / len(truth) + 2 * _BLEND_PENALTY * deviation

    bounds = [(0, None)] * len(round_logits) + [(None, None)]
    weights = minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 40}).x
    logits, shifts = weights @ columns, np.linspace(-1.5, 2.5, 41)
    scores = gaussian_filter1d([compute_f1(truth, logits + shift >= 0) for shift in shifts], 3, mode="nearest")
    weights[-1] += shifts[np.argmax(scores - 1e-4 * shifts**2)]
    return weights.astype(np.float32)
