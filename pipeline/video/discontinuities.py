"""Rebases the timestamps of concatenated MPEG streams, and distinguishes discontinuities from corruption."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Callable, Iterator

import av

# A larger forward jump in DTS is a clock reset. A lower value also removes the gaps left by link dropouts.
_MAX_GAP_S = 60.0
# This near a discontinuity, FFmpeg flags corruption only because the continuity counter reset.
_DISCONTINUITY_MARGIN_PACKETS = 3
_SYNC_BYTE = 0x47


def rebase_timestamps(
    packets: Iterator[av.Packet], time_base_s: float, interval_s: float, on_corruption: Callable[[], None]
) -> Iterator[av.Packet]:
    """Yield `packets`, with each segment's PTS offset to continue from the end of the previous segment."""
    pts_offset, end_pts, last_dts = 0, 0, None
    # Packet indices: the last discontinuity, and the first corruption after it.
    discontinuity_index, corrupt_index = -math.inf, math.inf
    for index, packet in enumerate(packet for packet in packets if packet.size):
        if packet.pts is not None and packet.dts is not None:
            jump_s = 0.0 if last_dts is None else (packet.dts - last_dts) * time_base_s
            if not -max(0.5, 3 * interval_s) < jump_s < _MAX_GAP_S + interval_s:
                pts_offset, discontinuity_index, corrupt_index = end_pts - packet.pts, index, math.inf
            last_dts = packet.dts
        if packet.pts is not None:
            packet.pts += pts_offset
            end_pts = max(end_pts, packet.pts + (packet.duration or round(interval_s / time_base_s)))
        if packet.is_corrupt and index > discontinuity_index + _DISCONTINUITY_MARGIN_PACKETS:
            corrupt_index = min(corrupt_index, index)
        if index == corrupt_index + _DISCONTINUITY_MARGIN_PACKETS:
            on_corruption()
            corrupt_index = math.inf
        yield packet
    if corrupt_index < math.inf:
        on_corruption()


def has_partial_last_packet(path: Path) -> bool:
    """Return whether the MPEG-TS at `path` ends mid-packet.

    Packets have 188 bytes, plus a 4-byte prefix or a 16-byte suffix in some variants.
    """
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 3 * 204))
        tail = file.read()
    layouts = ((188, 188), (192, 188), (204, 204))
    return not any(set(tail[-sync_offset::-size][:3]) == {_SYNC_BYTE} for size, sync_offset in layouts)
