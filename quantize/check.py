"""Measures an ONNX file's size, speed and accuracy."""

from __future__ import annotations

import time
import timeit
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from signscout.model.tasks import TASKS, Batch
from signscout.pipeline.vision.runtime import OnnxNetwork

MAX_ACCURACY_DROP = 0.01
_FRAME_SHAPE, _LINE_SHAPE = (1, 384, 640, 3), (1, 32, 160, 1)  # the inputs that are timed


class Metrics(NamedTuple):
    size_kb: float
    time_ms: float
    accuracy: float


def convert_to_nhwc(batch: Batch) -> np.ndarray:
    return batch[0].permute(0, 2, 3, 1).contiguous().numpy()


def measure_network(name: str, path: Path, validation: Sequence[Batch]) -> Metrics:
    network = OnnxNetwork(path.read_bytes())
    zeros = np.zeros(_FRAME_SHAPE if name == "detector" else _LINE_SHAPE, np.float32)
    outputs = [torch.from_numpy(network(convert_to_nhwc(batch))) for batch in validation]
    seconds = min(timeit.repeat(lambda: network(zeros), timer=time.process_time, number=10)) / 10
    return Metrics(path.stat().st_size / 1000, seconds * 1000, TASKS[name].compute_accuracy(outputs, validation))


def has_excessive_accuracy_drop(float_metrics: Metrics, int8_metrics: Metrics) -> bool:
    return float_metrics.accuracy - int8_metrics.accuracy > MAX_ACCURACY_DROP
