"""Reads and writes NumPy archives, including the sensors' model files. Pickles are never written or loaded."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.npyio import NpzFile

from signscout.formats.files import write_atomically
from signscout.pipeline.errors import InputError

_READ_ERRORS = (OSError, ValueError, LookupError, EOFError, MemoryError, RuntimeError)
_FORMAT_ERRORS = (TokenError, struct.error, zipfile.BadZipFile, zlib.error)

Arrays = dict[str, np.ndarray]
Shapes = dict[str, tuple[int | str, ...]]


@contextmanager
def convert_read_errors(description: str) -> Iterator[None]:
    """Raise InputError, naming the file by `description`, for any error from reading an array file."""
    try:
        yield
    except _READ_ERRORS + _FORMAT_ERRORS as error:
        raise InputError(f"cannot read {description}: {getattr(error, 'strerror', None) or error}") from error


def serialize_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Return `arrays` as a ZIP of .npy files. Entries have no timestamps, so equal arrays give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            entry, data = zipfile.ZipInfo(f"{name}.npy"), io.BytesIO()
            entry.external_attr = 0o100644 << 16
            np.save(data, array, allow_pickle=False)
            archive.writestr(entry, data.getvalue(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_archive(path: Path, description: str) -> Arrays:
    with convert_read_errors(f"the {description} {path}"), path.open("rb") as file, NpzFile(file) as archive:
        return {name: np.asarray(array) for name, array in archive.items()}


def write_model(path: Path, tool: str, version: int, arrays: Mapping[str, np.ndarray]) -> None:
    write_atomically(path, serialize_arrays({"tool": np.array(tool), "format": np.array(version), **arrays}))


def read_model(path: Path, tool: str, shapes_by_version: Mapping[int, Shapes]) -> Arrays:
    """Return the arrays of the model at `path`, validated against the shapes in `shapes_by_version`.

    A string in a shape names a dimension, which may have any length but must have the same length in every array.
    """
    arrays = read_archive(path, "model")
    if str(arrays.get("tool")) != tool:
        raise InputError(f"{path} is not a model of `signscout {tool}`")
    version = str(arrays.get("format"))
    shapes = {str(key): shapes for key, shapes in shapes_by_version.items()}.get(version)
    if shapes is None:
        raise InputError(f"the model {path} has format {version}, which needs a later version of signscout")
    lengths: dict[int | str, int] = {}
    for name, shape in shapes.items():
        array = arrays.get(name, np.array(""))
        axes = zip(shape, array.shape)
        expected = tuple(lengths.setdefault(axis, length) if isinstance(axis, str) else axis for axis, length in axes)
        is_valid = array.dtype.kind in "iuf" and (array.ndim, array.shape) == (len(shape), expected)
        if not (is_valid and np.isfinite(array).all()):
            raise InputError(f"the model {path} is damaged: its array {name} is missing or malformed")
    return {name: arrays[name] for name in shapes}
