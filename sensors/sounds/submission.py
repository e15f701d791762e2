"""Reads and writes the contest's submission: a ZIP whose only entry is predictions.npy."""

import io
import math
import stat
import zipfile
from pathlib import Path

import numpy as np

from signscout.formats.files import write_atomically
from signscout.pipeline.errors import InputError
from signscout.sensors.arrays import convert_read_errors, serialize_arrays

CONTEST_SHAPE = (360, 24, 29)
_ENTRY = "predictions.npy"
_MAX_HEADER_BYTES = 2**16


def write_submission(path: Path, probabilities: np.ndarray) -> None:
    content = serialize_arrays({"predictions": np.ascontiguousarray(probabilities, np.float32)})
    read_submission(io.BytesIO(content), probabilities.shape)
    write_atomically(path, content)


def read_submission(file: io.BufferedIOBase, shape: tuple[int, ...]) -> np.ndarray:
    """Return the array of `shape` in `file`, or raise InputError for the first rule that the submission violates."""
    with convert_read_errors("it as a ZIP of one NumPy array"), zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        _check_rule(names == [_ENTRY], f"it must contain only {_ENTRY}, at its root, but contains {names[:5]}")
        entry = archive.getinfo(_ENTRY)
        _check_rule(stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG), f"{_ENTRY} is not a regular file")
        # The limit allows float64, so that this common mistake gets the more specific dtype error.
        max_size = 8 * math.prod(shape) + _MAX_HEADER_BYTES
        _check_rule(entry.file_size <= max_size, f"it is too large for the shape {shape}")
        with archive.open(entry) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
            _check_rule(not stream.read(1), "there are bytes after the array")
    _check_rule(array.dtype == np.float32, f"its type is {array.dtype}, not float32")
    _check_rule(array.shape == shape, f"its shape is {array.shape}, not {shape}")
    _check_rule(array.flags.c_contiguous, "it is in Fortran order, not C order")
    _check_rule(bool(np.isfinite(array).all()), "it has NaN or infinite values")
    low, high = array.min(), array.max()
    _check_rule(low >= 0 and high <= 1, f"its values run from {low} to {high}, not within [0, 1]")
    return array


def _check_rule(is_satisfied: bool, message: str) -> None:
    if not is_satisfied:
        raise InputError(message)
