"""Adapts weights in formats 1 and 2 as they load, so that other modules handle only the current format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from signscout.model.alphabet import ALPHABET
from signscout.pipeline.vision.accents import ACCENTS

if TYPE_CHECKING:
    import numpy as np

    from signscout.pipeline.vision.runtime import Network

_DETECTOR = {
    "output": "(N, 24, H / 8, W / 8): 4 x 4 mask logits, log2(capital height / 12), cos and sin of twice the angle",
}
_RECOGNIZER_1 = {
    "output": "(W / 4, N, classes) logits: the CTC blank, then the alphabet",
    "alphabet": ALPHABET[: ALPHABET.index("°")],
}
_RECOGNIZER_2 = {
    "output": "(W / 4, N, outputs) logits: the CTC blank, the alphabet, lower case, and the accents",
}
LEGACY_SIGNATURE_FIELDS = {  # the fields that differ from the current signature
    "1": {"detector": _DETECTOR, "recognizer": _RECOGNIZER_1},
    "2": {"detector": _DETECTOR, "recognizer": _RECOGNIZER_2},
}
_UPSIDE_DOWN_INDEX = -3  # in the recognizer's outputs
# Format 1 has no checksums, and its model card is optional.
FORMAT_1_MODEL_CARD = {"calibration": (0.69, 0.66, -4.06, 1.36, -2.02, 1.92, 0.0)}


def build_default_outputs(output_count: int, low_logit: float) -> list[float]:
    """Return constants for the outputs past `output_count`: no new class, unaccented upper case, upright, centred."""
    accents, layout = [0.0] + [low_logit] * (len(ACCENTS) - 1), [low_logit, low_logit, 0.0, 0.0]
    return ([low_logit] * (1 + len(ALPHABET) + 1) + accents + layout)[output_count:]


def upgrade_checkpoint(state: dict[str, Any]) -> dict[str, Any]:
    """Return the checkpoint `state` with its output layer padded to the current format, for fine-tuning."""
    if "classes.bias" not in state:
        return state
    import torch

    bias = torch.tensor(build_default_outputs(len(state["classes.bias"]), -3.0))
    weight = torch.nn.functional.pad(state["classes.weight"], (0, 0, 0, len(bias)))
    return {**state, "classes.weight": weight, "classes.bias": torch.cat([state["classes.bias"], bias])}


class LegacyNetworkAdapter:
    """Wraps a network of format 1 or 2 to return outputs in the current format."""

    def __init__(self, name: str, network: Network) -> None:
        self._network = network
        self._convert_output = _convert_detector_output if name == "detector" else _convert_recognizer_output
        self.contract = {**network.contract, "alphabet": ALPHABET}
        self.multiply_adds_per_pixel = network.multiply_adds_per_pixel

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return self._convert_output(self._network(pixels))


def _convert_detector_output(output: np.ndarray) -> np.ndarray:
    """Return `output` with its quality channel set to the maximum mask logit of each cell."""
    output[:, 19] = output[:, :16].max(1)
    return output


def _convert_recognizer_output(output: np.ndarray) -> np.ndarray:
    """Return `output` padded to the current format, with the upside-down logit derived from the character count.

    Legacy recognizers were trained to emit nothing for an upside-down line, so few characters suggest one.
    """
    import numpy as np  # imported lazily: a bundle's weights are validated without numpy

    missing = np.array(build_default_outputs(output.shape[2], -50.0), np.float32)
    character_counts = (output[..., : 1 + len(ALPHABET)].argmax(2) > 1).sum(0)
    output = np.concatenate([output, np.broadcast_to(missing, (*output.shape[:2], len(missing)))], 2)
    output[..., _UPSIDE_DOWN_INDEX] = len(output) / 12 - character_counts
    return output
