"""Runs the networks in PyTorch, the framework that the 2020 rules allow, as int8 on QNNPACK."""

from __future__ import annotations

import io
import warnings
from typing import Any, Iterator, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from signscout.model.networks import NETWORKS, Recognizer


class Layer(NamedTuple):
    """A convolution, with its batch normalization and ReLU if it has them."""

    name: str
    module: nn.Module


class _QuantizedLayer(NamedTuple):
    operator: Any
    packed_weights: Any
    input_quantization: tuple[float, int]  # the scale and the zero point
    output_quantization: tuple[float, int]


def iterate_layers(module: nn.Module, name: str) -> Iterator[Layer]:
    if isinstance(module, nn.Conv2d) or (isinstance(module, nn.Sequential) and _is_conv_block(module)):
        yield Layer(name, module)
    else:
        for child_name, child in module.named_children():
            yield from iterate_layers(child, f"{name}.{child_name}".lstrip("."))


def _is_conv_block(layers: nn.Sequential) -> bool:
    return isinstance(layers[-1], nn.ReLU)


def _compute_quantization_parameters(low: float, high: float) -> tuple[float, int]:
    scale = (max(high, 1e-6) - min(low, 0.0)) / 255
    return scale, round(-min(low, 0.0) / scale)


def _fuse_layer(layer: Any) -> tuple[Any, nn.Conv2d]:
    if isinstance(layer, nn.Conv2d):
        return torch.ops.quantized.conv2d, layer
    return torch.ops.quantized.conv2d_relu, nn.utils.fuse_conv_bn_eval(layer[0], layer[1])


class _Int8Stage(nn.Module):
    """A sequence of quantized layers, with float tensors only at its input and output."""

    def __init__(self, layers: list[_QuantizedLayer]) -> None:
        super().__init__()
        self._layers = layers

    def forward(self, values: Tensor) -> Tensor:
        values = torch.quantize_per_tensor(values, *self._layers[0].input_quantization, torch.quint8)
        for layer in self._layers:
            values = layer.operator(values, layer.packed_weights, *layer.output_quantization)
        return values.dequantize()


def _quantize_layer(layer: Layer, ranges: dict[str, list[float]]) -> _QuantizedLayer:
    (operator, conv), bounds = _fuse_layer(layer.module), ranges[layer.name]
    scales = conv.weight.detach().abs().flatten(1).amax(1).clamp(min=1e-8) / 127
    weight = torch.quantize_per_channel(conv.weight.detach(), scales, (0 * scales).long(), 0, torch.qint8)
    packed_weights = torch.ops.quantized.conv2d_prepack(weight, conv.bias, conv.stride, conv.padding, (1, 1), 1)
    input_quantization, output_quantization = (_compute_quantization_parameters(*bounds[i : i + 2]) for i in (0, 2))
    return _QuantizedLayer(operator, packed_weights, input_quantization, output_quantization)


class TorchNetwork:
    def __init__(self, name: str, checkpoint: bytes, model_card: dict[str, Any], threads: int = 1) -> None:
        """`model_card` holds the signature, and the minimum and maximum of each layer's input and output."""
        warnings.filterwarnings("ignore", message="(?s).*(quantiz|qnnpack)")  # deprecation notices
        torch.set_num_threads(threads)
        torch.backends.quantized.engine = "qnnpack"
        self.contract: dict[str, str] = model_card["contract"]
        self.multiply_adds_per_pixel = int(self.contract["multiply_adds_per_pixel"])
        state = torch.load(io.BytesIO(checkpoint), weights_only=True)
        network = Recognizer(len(state["classes.bias"])) if name == "recognizer" else NETWORKS[name]()
        network.eval().load_state_dict(state)
        for child_name, child in list(network.named_children()):
            if layers := list(iterate_layers(child, child_name)):
                stage = _Int8Stage([_quantize_layer(layer, model_card["ranges"]) for layer in layers])
                setattr(network, child_name, stage)
        self._network = torch.ao.quantization.quantize_dynamic(network, {nn.LSTM, nn.Linear}, inplace=True)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self._network(torch.from_numpy(pixels).permute(0, 3, 1, 2)).contiguous().numpy()
