"""Exports a float network to ONNX, then to calibrated int8 ONNX with its signature in the metadata."""

from __future__ import annotations

import contextlib
import copy
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from signscout.quantize.ranges import PERCENTILE

OPSET, IR_VERSION = 17, 8  # onnxruntime 1.16.3 loads up to 19 and 9


def count_multiply_adds_per_pixel(network: nn.Module, example: np.ndarray) -> int:
    """Return the cost of `network` on `example`. Each weight is used once per position of its layer's output."""
    total = 0

    def count_layer(layer: nn.Module, _: object, output: Any) -> None:
        nonlocal total
        position_count = output[0, 0].numel() if isinstance(layer, nn.Conv2d) else example.shape[2] // 4
        total += position_count * sum(weight.numel() for weight in layer.parameters() if weight.ndim > 1)

    layers = [layer for layer in network.modules() if isinstance(layer, (nn.Conv2d, nn.LSTM, nn.Linear))]
    hooks = [layer.register_forward_hook(count_layer) for layer in layers]
    _ChannelsLast(network)(torch.from_numpy(example[:1]))
    for hook in hooks:
        hook.remove()
    return round(total / (example.shape[1] * example.shape[2]))


class _ChannelsLast(nn.Module):
    """Accepts NHWC input, which is the memory layout of both OpenCV and the int8 kernels."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels.permute(0, 3, 1, 2))


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[np.ndarray]) -> None:
        self._feeds = ({"pixels": pixels} for pixels in inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def export_float(network: nn.Module, example: np.ndarray, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about LSTM batch sizes, and about the tracing exporter's age
        torch.onnx.export(
            _ChannelsLast(network).eval(),
            (torch.from_numpy(example[:1]),),
            path,
            input_names=["pixels"],
            output_names=["scores"],
            dynamic_axes={"pixels": {0: "N", 1: "H", 2: "W"}},
            opset_version=OPSET,
            dynamo=False,
        )


def export_int8(float_path: Path, calibration: Sequence[np.ndarray]) -> onnx.ModelProto:
    """Return the model at `float_path` quantized to int8, with activation ranges from `calibration`.

    Convolutions get signed activations and symmetric per-channel weights, which Arm's fast kernels require. The LSTM
    and the output layer are quantized dynamically. All weights are limited to 7 bits: with 8, accumulators saturate on
    x86 without VNNI, which costs the recognizer two points of accuracy.
    """
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(None):  # the calibrator prints progress
        dynamic_path, path = Path(directory, "dynamic.onnx"), Path(directory, "int8.onnx")
        quantization.quantize_dynamic(
            float_path, dynamic_path, op_types_to_quantize=["LSTM", "MatMul"], per_channel=True, reduce_range=True
        )
        nodes = onnx.load(dynamic_path).graph.node
        first_sequence_node = next((i for i, node in enumerate(nodes) if "LSTM" in node.op_type), len(nodes))
        quantization.quantize_static(
            dynamic_path,
            path,
            _CalibrationReader(calibration),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
            nodes_to_exclude=[node.name for node in nodes[first_sequence_node:]],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QInt8,
            weight_type=quantization.QuantType.QInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={"CalibPercentile": PERCENTILE, "CalibTensorRangeSymmetric": False},
        )
        return onnx.load(path)


def convert_to_uint8(signed_model: onnx.ModelProto) -> onnx.ModelProto:
    """Return `signed_model` with uint8 activations, by adding 128 to each zero point.

    On x86, onnxruntime runs a layer in float if its output is signed and has two consumers.
    """
    model = copy.deepcopy(signed_model)
    zero_points = {node.input[2] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for tensor in model.graph.initializer:
        if tensor.name in zero_points:
            shifted = onnx.numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(shifted, np.uint8), tensor.name))
    del model.graph.value_info[:]
    return model


def export_fused(model: onnx.ModelProto, signature: dict[str, str], path: Path) -> None:
    """Save `model` to `path` with onnxruntime's graph optimizations applied, so that no metered run repeats them."""
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    options.add_session_config_entry("session.qdqisint8allowed", "1")  # the default on Arm
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    fused = onnx.load(path)
    # An older onnxruntime rejects a file that imports newer operator sets, even unused ones.
    del fused.opset_import[:]
    fused.opset_import.extend([onnx.helper.make_opsetid("", OPSET), onnx.helper.make_opsetid("com.microsoft", 1)])
    del fused.graph.value_info[:]
    fused.ir_version = IR_VERSION
    onnx.helper.set_model_props(fused, signature)
    onnx.save(fused, path)
