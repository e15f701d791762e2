"""Each network's input and output signature. A network with an unknown signature is rejected."""

from __future__ import annotations

import zlib
from typing import Mapping

from signscout.model.alphabet import ALPHABET

FORMAT = "4"  # version of the weights directory format
CURRENT_FORMATS = "3", FORMAT  # format 4 only adds the optional large recognizer
LARGE_RECOGNIZER = "large_recognizer"  # it has the recognizer's signature
# These strings are stored inside the weights and compared verbatim: do not reword them.
SIGNATURES = {
    "detector": {
        "input": "float32 (N, H, W, 3), sides a multiple of 32: local_contrast of Y, U, V over 32",
        "output": "(N, 24, H / 8, W / 8): 4 x 4 mask logits, log2(capital height / 12), cos and sin of twice the angle"
        ", the logit of quality",
    },
    "recognizer": {
        "input": "float32 (N, 32, W, 1), W a multiple of 4: a standardised line, its capitals about 19 px high",
        "output": "(W / 4, N, outputs): logits of the CTC blank, the alphabet, lower case, the accents, a hidden end"
        " and being upside down; the letters' offset and log2 of their height",
        "alphabet": ALPHABET,
    },
}


def get_signature(name: str) -> dict[str, str]:
    return SIGNATURES["recognizer" if name == LARGE_RECOGNIZER else name]


def find_signature_mismatch(name: str, signature: Mapping[str, str]) -> str:
    """Return a description of the first field of `signature` that is wrong for network `name`, or "" if all match."""
    version, expected = signature.get("format", "1"), get_signature(name)
    if version not in CURRENT_FORMATS:
        from signscout.model.weights.legacy_formats import LEGACY_SIGNATURE_FIELDS

        legacy_fields = LEGACY_SIGNATURE_FIELDS.get(version, {}).get(name)
        expected = {**expected, **legacy_fields} if legacy_fields else {"format": FORMAT}
    mismatched = (key for key in expected if signature.get(key) != expected[key])
    return next((f"its {key} is {signature.get(key)!r}, expected {expected[key]!r}" for key in mismatched), "")


def compute_checksum(data: bytes) -> str:
    """Return the CRC-32 of `data`, to detect corruption, not tampering. hashlib would add a metered import."""
    return f"crc32:{zlib.crc32(data):08x}"
