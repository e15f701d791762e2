"""Produces every shipped file of a network from its float weights."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import nn

from signscout.model.tasks import Batch
from signscout.model.weights import load_model_card
from signscout.model.weights.signature import FORMAT, LARGE_RECOGNIZER, compute_checksum, get_signature
from signscout.quantize.check import convert_to_nhwc
from signscout.quantize.export import (
    convert_to_uint8,
    count_multiply_adds_per_pixel,
    export_float,
    export_fused,
    export_int8,
)
from signscout.quantize.ranges import measure_layer_ranges


def convert_network(
    name: str, network: nn.Module, calibration: Sequence[Batch], float_path: Path, directory: Path
) -> None:
    """Write `name`.onnx, `name`.x86.onnx and the model card to `directory`, beside `name`.pt.

    The float ONNX model is written to `float_path`. The model card copies the shipped confidence calibration, until
    evaluate.calibration fits a new one.
    """
    inputs = [convert_to_nhwc(batch) for batch in calibration]
    export_float(network, inputs[0], float_path)
    multiply_adds = count_multiply_adds_per_pixel(network, inputs[0])
    signature = get_signature(name) | {"format": FORMAT, "multiply_adds_per_pixel": str(multiply_adds)}
    logging.disable(logging.WARNING)  # onnxruntime advises pre-processing, which the exporter has already done
    try:
        signed_model = export_int8(float_path, _crop_to_common_shape(inputs))
    finally:
        logging.disable(logging.NOTSET)
    export_fused(signed_model, signature, directory / f"{name}.onnx")
    export_fused(convert_to_uint8(signed_model), signature, directory / f"{name}.x86.onnx")
    is_large = name == LARGE_RECOGNIZER  # it runs only on onnxruntime, so it needs neither a checkpoint nor ranges
    files = (directory / (name + suffix) for suffix in (".onnx", ".x86.onnx", *[".pt"] * (not is_large)))
    checksums = {file.name: compute_checksum(file.read_bytes()) for file in files}
    ranges = {} if is_large else measure_layer_ranges(network, inputs)
    model_card = load_model_card("recognizer" if is_large else name) | {
        "contract": signature,
        "checksums": checksums,
        "ranges": ranges,
    }
    (directory / f"{name}.json").write_text(json.dumps(model_card, indent=1) + "\n")


def _crop_to_common_shape(inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Return `inputs` cropped to the smallest batch size and width, because the histogram calibrator stacks them."""
    count, width = min(len(pixels) for pixels in inputs), min(pixels.shape[2] for pixels in inputs)
    return [np.ascontiguousarray(pixels[:count, :, :width]) for pixels in inputs]
