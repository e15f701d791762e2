"""Decodes packets sequentially, which is the only way to reach a frame that is not a keyframe."""

from __future__ import annotations

import math
from collections import deque

import av

from signscout.pipeline.video.container import Container, Packet
from signscout.pipeline.video.decoder import Decoder
from signscout.pipeline.video.lookahead import Lookahead

EPSILON_S = 1e-4  # timestamps this close belong to the same frame


class SequentialDecoder:
    def __init__(self, container: Container, lookahead: Lookahead, decoder: Decoder) -> None:
        self._container, self._lookahead, self._decoder = container, lookahead, decoder
        self._av_frames: deque[av.VideoFrame] = deque()
        self._submitted: list[Packet] = []
        self._is_started = False

    @property
    def pending_packets(self) -> list[Packet]:
        """The packets that were sent to the decoder, and whose frames have not been output yet."""
        return self._submitted if self._lookahead.is_mid_gop or self._av_frames else []

    def reset(self) -> None:
        """Discard the pending frames, and reset the decoder so that it accepts any keyframe."""
        self._drain_decoder()
        self._lookahead.is_mid_gop = False
        self._av_frames.clear()
        self._submitted.clear()

    def decode_until(self, target_s: float, next_s: float = -math.inf) -> av.VideoFrame | None:
        """Return the first frame with a presentation time at or after `target_s`, or None at the end.

        If a keyframe follows by `next_s`, the packets between the target's and that keyframe are discarded.
        """
        self._lookahead.skip_to_last_keyframe(target_s + EPSILON_S)
        if self._lookahead.packets and not self._lookahead.is_mid_gop:
            self.reset()
        next_keyframe, av_frame = self._find_next_keyframe(target_s, next_s), None
        while True:
            while self._av_frames:
                av_frame = self._pop_frame()
                if self._decoder.get_time_s(av_frame) >= target_s - EPSILON_S:
                    return av_frame
            if next_keyframe and any(abs(packet.time_s - target_s) < EPSILON_S for packet in self._submitted):
                if self._is_started:
                    self._lookahead.skip_to_last_keyframe(next_keyframe.time_s)
                    self._drain_decoder()
                    continue
                if av_frame:  # the target was no frame of its own, but the second field of this one, or corrupt
                    return av_frame
                next_keyframe = None
            if packet := self._lookahead.pop_packet():
                self._submit_packet(packet, target_s)
            elif self._is_started:
                self._drain_decoder()
            else:
                return None

    def _find_next_keyframe(self, target_s: float, next_s: float) -> Packet | None:
        """Return the next keyframe if it is due by `next_s`, and the target does not depend on it (an open GOP)."""
        next_keyframe = None
        for packet in self._lookahead.packets if self._container.has_presentation_times else ():
            if packet.time_s < target_s + EPSILON_S:
                if next_keyframe:
                    return None
            elif packet.is_keyframe and not next_keyframe and packet.time_s <= next_s:
                next_keyframe = packet
        return next_keyframe

    def _submit_packet(self, packet: Packet, target_s: float) -> None:
        """A non-reference frame before `target_s` is skipped. A later one may be the next target."""
        self._is_started = True
        self._submitted.append(packet)
        is_needed = packet.time_s >= target_s - EPSILON_S or not self._container.has_presentation_times
        self._av_frames += self._decoder.decode_packet(packet, is_needed)

    def _pop_frame(self) -> av.VideoFrame:
        av_frame = self._av_frames.popleft()
        if self._submitted and not self._container.has_presentation_times:
            av_frame.pts = self._submitted[0].av_packet.pts  # the nth frame that is output has the nth timestamp
        time_s = self._decoder.get_time_s(av_frame)
        self._submitted = [packet for packet in self._submitted if packet.time_s > time_s]
        return av_frame

    def _drain_decoder(self) -> None:
        if self._is_started:
            self._is_started = False
            self._av_frames += self._decoder.flush_frames()
