"""Decodes ECF, the compression in Prophesee's HDF5 files, because Prophesee's HDF5 plugin has no wheel.

A chunk has a header, run-length encoded times, and coordinates in one of three layouts, all little-endian.
ecf_codec.cpp in Prophesee's hdf5_ecf defines the format.
"""

import io

import numpy as np

from signscout.sensors.rotation.events import Events

HDF5_FILTER = 0x8ECF
_XP_PACKED, _YXP_PACKED = 1, 2  # flags in the header


def decode_chunk(chunk: bytes, expected_count: int) -> Events:
    """Return the first `expected_count` events of `chunk`. The last chunk of a file may be padded."""
    data = io.BytesIO(chunk)
    header = _read_integer(data, 4)
    count = header >> 2
    if not expected_count <= count < 2**16:
        raise ValueError(f"a compressed chunk has {count} events, where {expected_count} were expected")
    t_us = _decode_times(data, count)
    if header & _YXP_PACKED:
        packed = _unpack_values(data, count, bits=24)
        x, y, p = packed >> 1 & 0x7FF, packed >> 12 & 0x7FF, packed & 1
    elif header & _XP_PACKED:
        y, packed = _decode_runs(data, count, size=2, length_bits=5), _unpack_values(data, count, bits=12)
        x, p = packed >> 1, packed & 1
    else:
        y, x = _decode_runs(data, count, size=2, length_bits=5), _decode_masked_columns(data, count)
        p = _decode_runs(data, count, size=1, length_bits=7)
    return Events(x[:expected_count], y[:expected_count], t_us[:expected_count], p[:expected_count])


def _read_bytes(data: io.BytesIO, size: int) -> bytes:
    if len(content := data.read(size)) < size:
        raise ValueError("a compressed chunk is truncated")
    return content


def _read_integer(data: io.BytesIO, size: int) -> int:
    return int.from_bytes(_read_bytes(data, size), "little")


def _decode_times(data: io.BytesIO, count: int) -> np.ndarray:
    """Return `count` times. A byte is a delta and a run length; a delta of 15 marks a hex digit of a longer delta."""
    time_us, digit, times, lengths = _read_integer(data, 8), 0, [], []
    while count > 0:
        step, length = divmod(_read_integer(data, 1), 16)
        if step == 15:
            time_us, digit = time_us + (length << 4 * digit), digit + 1
            continue
        time_us, digit = time_us + step, 0
        times.append(time_us)
        lengths.append(_read_integer(data, 2) if length == 15 else length)
        count -= lengths[-1]
    return np.repeat(np.array(times, np.int64), lengths)


def _decode_runs(data: io.BytesIO, count: int, size: int, length_bits: int) -> np.ndarray:
    """Return `count` values. A word is a value and its run length; the maximum means that a 16-bit length follows."""
    values, lengths = [], []
    while count > 0:
        value, length = divmod(_read_integer(data, size), 1 << length_bits)
        values.append(value)
        lengths.append(_read_integer(data, 2) if length == (1 << length_bits) - 1 else length)
        count -= lengths[-1]
    return np.repeat(values, lengths)


def _decode_masked_columns(data: io.BytesIO, count: int) -> np.ndarray:
    """Return `count` x coordinates. A word is a column, and a bit for each of the five columns after it."""
    columns: list[int] = []
    while len(columns) < count:
        column, mask = divmod(_read_integer(data, 2), 32)
        columns += [column + step for step in range(6) if (32 | mask) & 32 >> step]
    return np.array(columns)


def _unpack_values(data: io.BytesIO, count: int, bits: int) -> np.ndarray:
    """Return `count` values, packed four to three words. A value that spans words has its low bits in the first."""
    quarter = bits // 3  # of a word
    words = np.frombuffer(_read_bytes(data, -(-count // 4) * bits // 2), f"<u{quarter // 2}")
    a, b, c = words.astype(np.int64).reshape(-1, 3).T
    second = a % (1 << quarter) | b >> 2 * quarter << quarter
    third = b % (1 << 2 * quarter) | c >> bits << 2 * quarter
    return np.stack([a >> quarter, second, third, c % (1 << bits)], axis=1).ravel()
