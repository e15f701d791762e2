"""A small residual network of dilated convolutions in time, and its training. Arrays are (frames, batch, channels)."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

_WARM_UP_FRACTION = 0.05
_CHUNK_ROWS = 4096  # fits the CPU cache


class Batch(NamedTuple):
    inputs: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | float  # of each label in the loss


class Network(NamedTuple):
    """The last row of each matrix is its bias. The field names are part of the array names in model files."""

    first: np.ndarray  # (inputs + 1, width)
    blocks: np.ndarray  # (depth, 3, width + 1, width): block n has taps at 0, -2**n and +2**n frames
    last: np.ndarray  # (width + 1, outputs)

    @classmethod
    def create_random(cls, rng: np.random.Generator, inputs: int, width: int, depth: int, bias: np.ndarray) -> Self:
        first = rng.normal(0, inputs**-0.5, (inputs + 1, width))
        blocks = rng.normal(0, 0.4 * width**-0.5, (depth, 3, width + 1, width))
        last = np.vstack([rng.normal(0, 0.1 * width**-0.5, (width, len(bias))), bias])
        return cls(*(weights.astype(np.float32) for weights in (first, blocks, last)))

    @classmethod
    def stack_networks(cls, networks: list[Self]) -> Self:
        return cls(*map(np.array, zip(*networks)))

    def unstack_networks(self) -> list[Self]:
        return [type(self)(*arrays) for arrays in zip(*self)]

    def compute_logits(self, inputs: np.ndarray) -> np.ndarray:
        step = max(1, _CHUNK_ROWS // len(inputs))
        chunks = (inputs[:, start : start + step] for start in range(0, inputs.shape[1], step))
        logits = [self._run_forward(np.ascontiguousarray(chunk, np.float32))[0] for chunk in chunks]
        return np.concatenate(logits, axis=1)

    def train_on_batches(self, batches: Iterator[Batch], steps: int, learning_rate: float, weight_decay: float) -> Self:
        """Return a copy trained on `batches` by AdamW on weighted cross-entropy, with warm-up and linear decay."""
        network = type(self)(*(weights.copy() for weights in self))
        means, squares = ([np.zeros_like(weights) for weights in self] for _ in range(2))
        for step, batch in enumerate(islice(batches, steps), 1):
            schedule = min(step / steps / _WARM_UP_FRACTION, 1 - (step - 1) / steps)
            step_size = learning_rate * schedule * (1 - 0.99**step) ** 0.5
            for weights, gradient, mean, square in zip(network, network.compute_gradients(batch), means, squares):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                weights[..., :-1, :] *= 1 - step_size * weight_decay
                weights -= step_size / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
        return network

    def compute_gradients(self, batch: Batch) -> Self:
        logits, layers = self._run_forward(batch.inputs)
        size, residuals = logits.shape[1], _flatten_rows((expit(logits) - batch.labels) * batch.weights)
        residuals = (residuals / len(residuals)).astype(np.float32)
        residuals[np.abs(residuals) < 1e-12] = 0  # subnormal numbers are a hundred times slower
        last, blocks = _compute_affine_gradient(layers[-1], residuals), np.zeros_like(self.blocks)
        upstream = residuals @ self.last[:-1].T * (layers[-1] > 0)
        for level in reversed(range(len(self.blocks))):
            inner = np.zeros_like(upstream)
            for tap, (source, target) in enumerate(_build_tap_slices(level, size)):
                blocks[level, tap] = _compute_affine_gradient(layers[level][source], upstream[target])
                inner[source] += upstream[target] @ self.blocks[level, tap, :-1].T
            upstream += inner * (layers[level] > 0)
        return type(self)(_compute_affine_gradient(_flatten_rows(batch.inputs), upstream), blocks, last)

    def _run_forward(self, inputs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        state, layers = _apply_affine(_flatten_rows(inputs), self.first), []
        for level, block in enumerate(self.blocks):
            layers.append(np.maximum(state, 0))
            for matrix, (source, target) in zip(block, _build_tap_slices(level, inputs.shape[1])):
                state[target] += _apply_affine(layers[-1][source], matrix)
        layers.append(np.maximum(state, 0))
        return _apply_affine(layers[-1], self.last).reshape(*inputs.shape[:2], -1), layers


def _build_tap_slices(level: int, batch_size: int) -> list[tuple[slice, slice]]:
    """Return each tap's (source, target) rows. Time is the outermost axis, so a time shift is a slice of rows."""
    early, late = slice(None, -(batch_size << level)), slice(batch_size << level, None)
    return [(slice(None), slice(None)), (early, late), (late, early)]


def _flatten_rows(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, array.shape[-1])


def _apply_affine(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    result = rows @ matrix[:-1]
    result += matrix[-1]
    return result


def _compute_affine_gradient(rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    return np.vstack([rows.T @ residuals, np.ones(len(residuals), np.float32) @ residuals])
