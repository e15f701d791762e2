"""Selects the time of the next sample from timestamps alone, so that the decoder does the least work."""

from __future__ import annotations

import math
from typing import Sequence

from signscout.pipeline.video.container import Packet

TOLERANCE_S = 0.012  # lets 30 frames at 29.97 fps count as one second, and absorbs timestamp rounding


def select_sample(packets: Sequence[Packet], after_s: float, step_s: float, end_s: float = math.inf) -> Packet | None:
    """Return the packet to sample after the sample at `after_s`, or None if `end_s` is within `step_s` of that.

    `packets` are the following frames in presentation order. The result is the last keyframe within `step_s`, if any.
    Otherwise it is the earliest frame that leaves the fewest samples before the next keyframe or `end_s`, so that the
    rest of the GOP need not be decoded.
    """
    max_gap_s = step_s + TOLERANCE_S
    candidates = [packet for packet in packets if packet.time_s <= after_s + max_gap_s]
    if keyframes := [packet for packet in candidates if packet.is_keyframe]:
        return keyframes[-1]
    if not packets or end_s <= after_s + max_gap_s:
        return None
    boundary_s = min([end_s, *(packet.time_s for packet in packets if packet.is_keyframe)])
    if not candidates or boundary_s > after_s + 2 * max_gap_s:
        return (candidates or packets[:1])[-1]
    last = next((packet for packet in packets if packet.time_s >= boundary_s - max_gap_s), packets[-1])
    if last.time_s <= after_s + max_gap_s:
        return last
    # One more sample is needed, as when `step_s` is 12.5 frames. It adds the most where it is far from both others.
    middle_s = (after_s + last.time_s) / 2
    bridges = [packet for packet in candidates if packet.time_s >= last.time_s - max_gap_s] or candidates[-1:]
    return min(bridges, key=lambda packet: abs(packet.time_s - middle_s))


def select_displayed(packets: Sequence[Packet], time_s: float) -> Packet | None:
    """Return the packet of the frame that is displayed at `time_s`, or else the first. `packets` are in that order."""
    nearest = min(packets, key=lambda packet: abs(packet.time_s - time_s), default=None)
    if not nearest or nearest.time_s <= time_s + TOLERANCE_S:
        return nearest
    return next((packet for packet in reversed(packets) if packet.time_s <= time_s), nearest)


class SampleClock:
    """Selects samples among frames that arrive one at a time, where the time of the next frame is unknown."""

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._frame_s = self._sample_s = -math.inf
        self._interval_s = 0.0  # the longest recent interval between frames, as an estimate of the next

    def is_sample_due(self, time_s: float) -> bool:
        """Record a frame at `time_s`, and return whether the next may be over `step_s` after the last sample."""
        interval_s = time_s - self._frame_s if math.isfinite(self._frame_s) else 0.0
        self._frame_s, self._interval_s = time_s, max(interval_s, self._interval_s)
        if time_s + self._interval_s <= self._sample_s + self._step_s + TOLERANCE_S:
            return False
        self._sample_s, self._interval_s = time_s, interval_s
        return True
