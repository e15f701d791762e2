"""Runs the networks with onnxruntime. Another runtime only has to implement `Network`."""

from __future__ import annotations

import os
import platform
from typing import Any, Protocol

import numpy as np


class Network(Protocol):
    contract: dict[str, str]  # its input and output signature, and the recognizer's alphabet
    multiply_adds_per_pixel: int

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Return the network's output for `pixels`, float32 (N, H, W, channels)."""


def get_onnx_filename(network: str) -> str:
    """Return the file name of `network` for this CPU: fast kernels need int8 activations on Arm, uint8 on x86."""
    return f"{network}.x86.onnx" if platform.machine() in ("x86_64", "AMD64") else f"{network}.onnx"


def create_onnx_session(model: bytes, threads: int, optimised: bool) -> Any:
    """Return an inference session for `model`. `optimised` skips graph optimization, for a graph saved after it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # only effective before the import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would cache an allocation plan for every input shape
    options.log_severity_level = 3
    if optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxNetwork:
    def __init__(self, model: bytes, threads: int = 1) -> None:
        self._session = create_onnx_session(model, threads, optimised=True)
        self.contract: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.multiply_adds_per_pixel = int(self.contract.get("multiply_adds_per_pixel", 0))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"pixels": pixels})[0]
