"""Parses H.264 NAL unit and slice headers, without a decoder."""

from __future__ import annotations

import re
from typing import Iterator

import av

_SLICE, _IDR_SLICE = 1, 5
_INTRA_SLICES = (2, 4, 7, 9)
_START_CODE = re.compile(b"\0\0\1")


def get_nal_length_size(codec: av.CodecContext) -> int:
    """Return the size in bytes of the NAL length prefix (MP4, Matroska), or 0 for Annex B start codes."""
    extradata = codec.extradata or b""
    return 1 + (extradata[4] & 3) if len(extradata) > 4 and extradata[0] == 1 else 0


def find_nal_offsets(data: memoryview, length_bytes: int) -> Iterator[int]:
    """Yield the offset of each NAL unit in `data`. `length_bytes` is from `get_nal_length_size`."""
    if not length_bytes:
        yield from (match.end() for match in _START_CODE.finditer(data) if match.end() < len(data))
        return
    offset = length_bytes
    while offset < len(data):
        yield offset
        offset += int.from_bytes(data[offset - length_bytes : offset], "big") + length_bytes


def is_inter_coded(data: memoryview, length_bytes: int) -> bool:
    """Return whether the frame in `data` references earlier frames. Intra refresh flags some as keyframes."""
    for offset in find_nal_offsets(data, length_bytes):
        nal_type = data[offset] & 31
        if nal_type in (_SLICE, _IDR_SLICE):
            # The slice header begins with two Exp-Golomb codes: first_mb_in_slice, which is 0 here, and slice_type.
            bits = f"{int.from_bytes(data[offset + 1 : offset + 2], 'big'):08b}"[1:]
            leading_zeros = len(bits) - len(bits.lstrip("0"))
            return nal_type == _SLICE and int(bits[: 2 * leading_zeros + 1], 2) - 1 not in _INTRA_SLICES
    return False
