"""Generates the training batches of the stackers and the base models."""

from collections.abc import Iterator

import numpy as np

from signscout.sensors.sounds.network import Batch

STACKER_ROWS, BASE_MODEL_ROWS = 1152, 384  # frames in a batch
_EASY_TRACK_WEIGHT = 0.1  # the probability of sampling a clearly silent track, relative to a hard one
_JITTER = 0.15  # noise on each feature, without which the stacker would memorise the rare events
_MIX_PROBABILITY = 0.9
_GAIN, _CROSSTALK, _OFFSET, _NOISE = 0.07, 0.1, 0.1, 0.3  # mild, since adaptation removes most microphone effects
_NOISE_TRACKS = 256  # noise is reused: generating it for each batch would cost more than the training step


def generate_stacker_batches(
    rng: np.random.Generator, features: np.ndarray, labels: np.ndarray, posteriors: np.ndarray, usable: np.ndarray
) -> Iterator[Batch]:
    """Yield batches of tracks (a class in a scene). Hard ones are oversampled and downweighted, to keep calibration."""
    frames, size = len(features), max(2, STACKER_ROWS // len(features))
    difficulty = np.maximum(labels, 3 * posteriors).max(axis=1).clip(_EASY_TRACK_WEIGHT, 1)
    rarity = (labels.any(axis=1).sum(axis=0) + 10) ** -0.5  # every class counts the same in the score
    cumulative_weights = (difficulty * rarity * usable).cumsum()
    noise = _JITTER * _sample_normal(rng, frames, _NOISE_TRACKS, features.shape[3])
    while True:
        scenes, classes = np.unravel_index(_sample_indices(rng, cumulative_weights, size), usable.shape)
        inputs = features[:, scenes, classes] + noise[:, rng.integers(_NOISE_TRACKS, size=size)]
        inputs += _JITTER * _sample_normal(rng, size, features.shape[3])
        yield Batch(inputs, labels[scenes, :, classes].T[..., None], 1 / difficulty[scenes, classes, None])


def generate_base_model_batches(rng: np.random.Generator, scenes: np.ndarray, labels: np.ndarray) -> Iterator[Batch]:
    """Yield mixed pairs of `scenes` through a random microphone. Scenes with rare classes are oversampled."""
    count, frames, dimensions = scenes.shape
    size, present = max(2, BASE_MODEL_ROWS // frames), labels.any(axis=1)
    cumulative_weights = (present @ (1 / np.maximum(present.sum(axis=0), 1))).cumsum()
    noise = _NOISE * _sample_normal(rng, frames, _NOISE_TRACKS, dimensions)
    while True:
        base_scenes, overlays = rng.integers(count, size=size), _sample_indices(rng, cumulative_weights, size)
        times = (np.arange(frames)[:, None] + rng.integers(frames, size=size)) % frames
        added = labels[overlays, times] & (rng.random((size, 1)) < _MIX_PROBABILITY)
        inputs = scenes[base_scenes].swapaxes(0, 1) + scenes[overlays, times] * added.any(axis=2, keepdims=True)
        inputs += noise[:, rng.integers(_NOISE_TRACKS, size=size)] * _sample_normal(rng, size, 1)
        inputs += inputs @ (_CROSSTALK / dimensions**0.5 * _sample_normal(rng, dimensions, dimensions))
        inputs *= np.exp(_GAIN * (_sample_normal(rng, size, dimensions) + _sample_normal(rng, size, 1)))
        offsets = _OFFSET * _sample_normal(rng, size, dimensions)
        yield Batch(inputs + offsets, labels[base_scenes].swapaxes(0, 1) | added, 1.0)


def _sample_indices(rng: np.random.Generator, cumulative: np.ndarray, size: int) -> np.ndarray:
    return cumulative.searchsorted(rng.uniform(0, cumulative[-1], size))


def _sample_normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)
