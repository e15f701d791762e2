"""Buffers demuxed packets. Demuxing is cheap, so it runs ahead of the decoder to find the cheapest frames."""

from __future__ import annotations

import heapq
import math
from collections import deque

from signscout.pipeline.video.container import Container, Packet

_SEEK_MARGIN_S, _SEEK_TOLERANCE_S = 0.25, 1e-4  # how much earlier a seek is first retried, and when


class Lookahead:
    def __init__(self, container: Container) -> None:
        self._container = container
        self.packets: deque[Packet] = deque()  # in decode order
        self.position_s = -math.inf  # every frame up to this presentation time has been read
        self._later_times_s: list[float] = []  # a heap of the times after `position_s`, as in a reorder buffer
        self.is_exhausted = False
        self.is_mid_gop = False  # whether the next packet directly follows the last one popped

    def seek(self, time_s: float) -> bool:
        """Refill the buffer from the keyframe before `time_s`. Return False if the file is not seekable."""
        seek_s, margin_s = time_s, _SEEK_MARGIN_S
        while self._container.seek(seek_s):
            self.packets.clear()
            self.position_s, self._later_times_s, self.is_exhausted, self.is_mid_gop = -math.inf, [], False, False
            self.buffer_until(self.position_s)
            # An index of decode times can select a keyframe that is presented after `time_s`.
            if seek_s <= 0 or not self.packets or self.packets[0].time_s <= time_s + _SEEK_TOLERANCE_S:
                return True
            seek_s, margin_s = max(0.0, time_s - margin_s), 4 * margin_s
        return seek_s != time_s

    def buffer_until(self, time_s: float) -> None:
        """Buffer every packet with a presentation time up to `time_s`, which B-frames put after some later ones."""
        while not self.is_exhausted and self.position_s <= time_s:
            if packet := self._container.read_packet():
                self.packets.append(packet)
                heapq.heappush(self._later_times_s, packet.time_s)
                # No frame before the first keyframe can be decoded, so a seek needs no further packet.
                is_first = self.position_s == -math.inf and packet.is_keyframe
                if is_first or len(self._later_times_s) > self._container.max_reorder_depth:
                    self.position_s = heapq.heappop(self._later_times_s)
            else:
                self.position_s, self.is_exhausted = max([self.position_s, *self._later_times_s]), True

    def skip_to_last_keyframe(self, until_s: float) -> Packet | None:
        """Return the last buffered keyframe up to `until_s`, if any, and discard the packets before it."""
        keyframe = next(
            (packet for packet in reversed(self.packets) if packet.is_keyframe and packet.time_s <= until_s), None
        )
        if keyframe:
            self.is_mid_gop = False
            while self.packets[0] is not keyframe:
                self.packets.popleft()
        return keyframe

    def skip_to_entry_point(self, from_s: float) -> Packet | None:
        """Return the first entry point at or after `from_s`, if any, and discard the packets before it."""
        while (packet := self.pop_packet()) and not (packet.av_packet.is_keyframe and packet.time_s >= from_s):
            pass
        self.packets.extendleft([packet] if packet else [])
        self.is_mid_gop = False
        return packet

    def pop_packet(self) -> Packet | None:
        if not self.packets:
            self.buffer_until(self.position_s)
        self.is_mid_gop = bool(self.packets)
        return self.packets.popleft() if self.packets else None
