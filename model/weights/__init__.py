"""Loads the shipped weights, fine-tuned weights or PaddleOCR's into an inference runtime."""

from __future__ import annotations

import json
import os
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signscout.model.weights.signature import (
    CURRENT_FORMATS,
    LARGE_RECOGNIZER,
    SIGNATURES,
    compute_checksum,
    find_signature_mismatch,
)
from signscout.pipeline.errors import InputError

if TYPE_CHECKING:
    from signscout.pipeline.effort import Effort
    from signscout.pipeline.vision.interface import Networks
    from signscout.pipeline.vision.runtime import Network

_LARGE_STAGE_WEIGHT = 3.0


def load_networks(runtime: str, threads: int = 1, directory: Path | None = None) -> Networks:
    """Return the networks in `directory` (signscout's or PaddleOCR's), completed by the shipped ones."""
    from signscout.pipeline.vision.crnn import CrnnModel
    from signscout.pipeline.vision.detector import PyramidDetector
    from signscout.pipeline.vision.interface import Networks
    from signscout.pipeline.vision.stage import RETRY_STYLES, CropStyle, Stage

    if directory and not is_native_weights_directory(directory) and not has_large_recognizer(directory):
        from signscout.model.weights.paddle import add_paddle_networks

        return add_paddle_networks(load_networks(runtime, threads), directory, threads)
    small_directory = directory if directory and is_native_weights_directory(directory) else None
    detector, recognizer = (load_network(name, runtime, threads, small_directory) for name in SIGNATURES)
    small_stage = Stage(CrnnModel(recognizer), CropStyle(), *_read_calibrations("recognizer", small_directory))
    use_large_recognizer = uses_large_recognizer(runtime, directory)

    @lru_cache(maxsize=None)  # on first use, so that `low` never pays for it
    def load_large_stage() -> Stage:
        source = directory if has_large_recognizer(directory) else None
        model = CrnnModel(
            load_network(LARGE_RECOGNIZER, runtime, threads, source), "lines read by the large recognizer"
        )
        stage = Stage(model, CropStyle(), *_read_calibrations(LARGE_RECOGNIZER, source))
        # The shipped network does not know the typeface of a fine-tuned small one, so it may not overrule it.
        is_trusted = source or not small_directory
        return stage._replace(weight=_LARGE_STAGE_WEIGHT, verify_codes_below=1.0) if is_trusted else stage

    def build_stages(effort: Effort) -> list[Stage]:
        stages = [small_stage._replace(style=CropStyle(effort.stretch))]
        if effort.recognizer_count > 1 and use_large_recognizer:
            return [*stages, load_large_stage()]
        return stages + [small_stage._replace(style=style) for style in RETRY_STYLES[: 2 * effort.recognizer_count - 2]]

    return Networks(partial(PyramidDetector, detector), build_stages, read_weights_file("english.bin"))


def is_native_weights_directory(directory: Path) -> bool:
    return any(any(directory.glob(f"{name}.*")) for name in SIGNATURES)


def has_large_recognizer(directory: Path | None) -> bool:
    """Return whether `directory`, or the package if it is None, holds a large recognizer."""
    if directory:
        return any(directory.glob(f"{LARGE_RECOGNIZER}.*"))
    try:
        return bool(read_weights_file(f"{LARGE_RECOGNIZER}.json"))
    except InputError:
        return False


def uses_large_recognizer(runtime: str, directory: Path | None) -> bool:
    """Return whether the presets above `low` run a large recognizer. The PyTorch runtime has none."""
    is_enabled = load_model_card("recognizer", directory).get("use_large_recognizer", True)
    return runtime == "onnx" and is_enabled and (has_large_recognizer(directory) or has_large_recognizer(None))


def _read_calibrations(name: str, directory: Path | None) -> tuple[list[float], list[float]]:
    model_card = load_model_card(name, directory)
    return model_card["calibration"], model_card.get("fused_calibration", model_card["calibration"])


def load_network(name: str, runtime: str, threads: int = 1, directory: Path | None = None) -> Network:
    network: Network
    try:
        if runtime == "onnx":
            from signscout.pipeline.vision.runtime import OnnxNetwork, get_onnx_filename

            network = OnnxNetwork(read_verified_file(name, get_onnx_filename(name), directory), threads)
        else:
            os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # QNNPACK warns about an option that it ignores
            from signscout.model.torch_runtime import TorchNetwork

            model_card = json.loads(read_weights_file(f"{name}.json", directory))
            network = TorchNetwork(name, read_verified_file(name, f"{name}.pt", directory), model_card, threads)
    except (InputError, ImportError):
        raise
    except Exception as error:  # the runtimes' exceptions have no narrower common base class
        raise InputError(f"the weights of the {name} in {_describe_source(directory)} are damaged") from error
    if mismatch := find_signature_mismatch(name, network.contract):
        raise InputError(f"the {name} in {_describe_source(directory)} is incompatible with this release: {mismatch}")
    if (version := network.contract.get("format", "1")) != "1" and "checksums" not in load_model_card(name, directory):
        raise InputError(f"{_describe_source(directory)} lacks the model card {name}.json for its {name}")
    if version in CURRENT_FORMATS:
        return network
    from signscout.model.weights.legacy_formats import LegacyNetworkAdapter

    return LegacyNetworkAdapter(name, network)


def load_model_card(name: str, directory: Path | None = None) -> dict[str, Any]:
    """Return the model card `name`.json in `directory`, with defaults added for format 1."""
    try:
        model_card = dict(json.loads(read_weights_file(f"{name}.json", directory)))
    except InputError:
        model_card = {}
    except (ValueError, TypeError) as error:
        raise InputError(f"the model card {name}.json in {_describe_source(directory)} is damaged") from error
    if "checksums" in model_card:
        return model_card
    from signscout.model.weights.legacy_formats import FORMAT_1_MODEL_CARD

    return {**FORMAT_1_MODEL_CARD, **model_card}


def read_verified_file(name: str, file_name: str, directory: Path | None = None) -> bytes:
    data, checksums = read_weights_file(file_name, directory), load_model_card(name, directory).get("checksums")
    if checksums is not None and checksums.get(file_name) != compute_checksum(data):
        raise InputError(
            f"the weights {file_name} in {_describe_source(directory)} are damaged: checksum differs from {name}.json"
        )
    return data


def read_weights_file(name: str, directory: Path | None = None) -> bytes:
    """Return the file `name` in `directory`, or the shipped file, from a checkout, a wheel or the zipped bundle."""
    try:
        if directory:
            return (directory / name).read_bytes()
        return __spec__.loader.get_data(os.path.join(os.path.dirname(__file__), name))  # type: ignore[union-attr]
    except OSError as error:
        raise InputError(f"{_describe_source(directory)} lacks the weights {name}") from error


def _describe_source(directory: Path | None) -> str:
    return str(directory or "this copy of signscout")
