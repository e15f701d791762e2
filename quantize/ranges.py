"""Calibrates the PyTorch runtime by measuring the range of each layer's input and output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from signscout.model.torch_runtime import iterate_layers

PERCENTILE = 99.999  # outliers are clipped, which gives a finer quantization step


@torch.no_grad()
def measure_layer_ranges(network: nn.Module, calibration: Sequence[np.ndarray]) -> dict[str, list[float]]:
    ranges_by_layer = defaultdict(list)

    def record_range(name: str, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        percentiles = 100 - PERCENTILE, PERCENTILE
        ranges_by_layer[name].append([np.percentile(tensor.numpy(), percentiles) for tensor in (inputs[0], output)])

    hooks = [module.register_forward_hook(partial(record_range, name)) for name, module in iterate_layers(network, "")]
    for pixels in calibration:
        network(torch.from_numpy(pixels).permute(0, 3, 1, 2))
    for hook in hooks:
        hook.remove()
    return {name: np.mean(ranges, 0, np.float64).ravel().round(4).tolist() for name, ranges in ranges_by_layer.items()}
