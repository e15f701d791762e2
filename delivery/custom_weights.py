"""Validates a user's weights with the standard library only, so that an error appears at build time."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

from signscout.model.weights import is_native_weights_directory, read_verified_file, read_weights_file
from signscout.model.weights.signature import SIGNATURES, find_signature_mismatch
from signscout.pipeline.errors import InputError

_SUFFIXES = {"onnx": (".onnx", ".x86.onnx"), "torch": (".pt", ".json")}
_METADATA_FIELD = 14  # the field of ONNX's ModelProto that holds the contract
_VARINT, _LENGTH_DELIMITED = 0, 2  # the protobuf wire types that a ModelProto uses


def read_custom_weights(directory: Path, runtime: str) -> dict[str, bytes]:
    """Return the contents of each file in `directory` that `runtime` needs, by file name."""
    if not is_native_weights_directory(directory):
        raise InputError(f"{directory} lacks the weights; a bundle takes only those that `signscout finetune` writes")
    files = {
        card.name: card.read_bytes() for card in (directory / f"{name}.json" for name in SIGNATURES) if card.exists()
    }
    for network, name in ((network, network + suffix) for network in SIGNATURES for suffix in _SUFFIXES[runtime]):
        files[name] = (
            read_weights_file(name, directory)
            if name.endswith(".json")
            else read_verified_file(network, name, directory)
        )
        try:
            mismatch = _validate_weights(network, name, files[name])
        except (ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"the weights {directory / name} are damaged") from error
        if mismatch:
            raise InputError(f"{directory / name} does not fit this release: {mismatch}")
    return files


def _validate_weights(network: str, name: str, data: bytes) -> str:
    """Return how the file `name` differs from the contract of `network`, or "". Raise if `data` is corrupt."""
    if name.endswith(".pt"):  # its contract is in the JSON beside it
        if member := zipfile.ZipFile(io.BytesIO(data)).testzip():
            raise zipfile.BadZipFile(member)
        return ""
    if name.endswith(".json"):
        return find_signature_mismatch(network, json.loads(data)["contract"])
    entries = (
        dict(_parse_fields(value)) for field_number, value in _parse_fields(data) if field_number == _METADATA_FIELD
    )
    return find_signature_mismatch(network, {entry[1].decode(): entry[2].decode() for entry in entries})


def _parse_fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the number and the bytes of each length-delimited field of the protobuf `message`."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        (field_number, wire_type), length = divmod(_read_varint(stream), 8), _read_varint(stream)
        if wire_type == _LENGTH_DELIMITED and stream.tell() + length <= len(message):
            yield field_number, stream.read(length)
        elif wire_type != _VARINT:
            raise ValueError(f"field {field_number} is truncated, or has the unexpected wire type {wire_type}")


def _read_varint(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        value, shift = value | (byte - 0x80) << shift, shift + 7
    return value | byte << shift
