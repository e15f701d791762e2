"""Reads frames with the least decoding: a single keyframe where possible, else sequentially up to the target."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

from signscout.pipeline.stats import Stats
from signscout.pipeline.video.container import Container, Packet
from signscout.pipeline.video.corruption import CorruptionLog
from signscout.pipeline.video.decoder import Decoder
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.lookahead import Lookahead
from signscout.pipeline.video.sample_planning import TOLERANCE_S, select_displayed, select_sample
from signscout.pipeline.video.sequential_decoder import EPSILON_S, SequentialDecoder

if TYPE_CHECKING:
    from signscout.pipeline.video.pipe import Pipe

# A higher value searches further for a keyframe that saves decoding, but buffers more packets.
_MAX_LOOKAHEAD_S = 20.0


class VideoReader:
    def __init__(
        self,
        path: Path,
        stats: Stats,
        threads: int = 1,
        exact: bool = False,
        pipe: Pipe | None = None,
        fps: float | None = None,
    ) -> None:
        self._path, self._stats, self._threads, self._exact = path, stats, threads, exact
        self.corruption, self._pipe, self._fps = CorruptionLog(path), pipe, fps
        self._open_container()
        self.duration_s = self._container.duration_s
        self.missed_s: float | None = None  # the first time at which `read_next_sample` could not decode its target

    def _open_container(self) -> None:
        self._container = Container(self._path, self.corruption, self._pipe, self._fps)
        self._decoder = Decoder(self._container, self._threads, self._exact, self._stats)
        self._lookahead = Lookahead(self._container)
        self._sequential = SequentialDecoder(self._container, self._lookahead, self._decoder)
        self._requested_s = -math.inf  # the last argument of `read_frame`

    def close(self) -> None:
        self._container.close()

    @property
    def is_seekable(self) -> bool:
        return self._container.is_seekable

    @property
    def has_timestamps(self) -> bool:
        return self._container.has_timestamps

    @property
    def has_sparse_keyframes(self) -> bool:
        """Whether the stream has had fewer than one keyframe per second so far."""
        return self._container.keyframe_count < self.demuxed_s - 0.5

    @property
    def demuxed_s(self) -> float:
        """The end time of the demuxed packets, which is slightly after the last frame returned."""
        return self._container.end_s

    def read_frame(self, time_s: float) -> Frame | None:
        """Return the frame displayed at `time_s`, which must be ahead of the current position unless `is_seekable`."""
        lookahead, until_s = self._lookahead, time_s + TOLERANCE_S
        upcoming = self._list_upcoming(-math.inf, math.inf)
        if time_s < self._requested_s or until_s < (upcoming[0].time_s if upcoming else lookahead.position_s):
            self._seek(until_s)
        self._requested_s = time_s
        self._buffer_packets(time_s, until_s)
        target = select_displayed(self._list_upcoming(-math.inf, math.inf), time_s)
        if not target or time_s >= self._container.end_s:
            return None
        is_independent = target.is_keyframe and lookahead.skip_to_last_keyframe(target.time_s)
        return (self.decode_keyframe(target) if is_independent else None) or self._decode_until(target.time_s)

    def read_next_sample(
        self, after_s: float, step_s: float, end_s: float = math.inf, include_end: bool = False
    ) -> Frame | None:
        """Return the cheapest frame after `after_s`, up to `end_s`, that keeps every gap within `step_s`.

        Return None at the end of the video or at `end_s`, or, unless `include_end`, once either is within `step_s`.
        """
        # A second step may contain a keyframe that saves decoding, but a pipe would block on it.
        self._buffer_packets(after_s, after_s + (1 if self._pipe else 2) * (step_s + TOLERANCE_S))
        duration_s = self.demuxed_s if self._pipe else max(self.demuxed_s, self.duration_s)
        boundary_s = min(end_s, duration_s) if self._lookahead.is_exhausted else end_s
        packets = self._list_upcoming(after_s, end_s)
        target = select_sample(packets, after_s, step_s, math.inf if include_end else boundary_s)
        if not target:
            return None
        frame = self._decode_until(target.time_s, min(end_s, target.time_s + step_s + TOLERANCE_S))
        error_s = (frame.time_s if frame else self._container.end_s) - target.time_s
        if self.missed_s is None and abs(error_s) > 1.5 * self._container.interval_s:
            self.missed_s = target.time_s
        return frame

    def find_keyframe(self, after_s: float, step_s: float) -> Packet | None:
        """Return the packet of the last keyframe within `step_s` after `after_s`, or None."""
        lookahead, until_s = self._lookahead, after_s + step_s + TOLERANCE_S
        # Mid-GOP, a seek that finds no new keyframe would discard the decoder's state.
        if not lookahead.is_mid_gop and lookahead.position_s < until_s - 2 * TOLERANCE_S:
            self._seek(until_s)
        self._advance_towards(after_s)
        with self._stats.time_stage("read"):
            lookahead.buffer_until(after_s + EPSILON_S)
            if not self._is_at_keyframe(after_s):
                lookahead.buffer_until(until_s)
        keyframe = lookahead.skip_to_last_keyframe(until_s)
        return keyframe if keyframe and keyframe.time_s > after_s + EPSILON_S else None

    def read_next_keyframe(self, time_s: float) -> Frame | None:
        """Return the first keyframe at or after `time_s`, or None if the index or `_MAX_LOOKAHEAD_S` has none."""
        lookahead = self._lookahead
        if self._container.is_seekable:
            keyframe_s = self._container.find_next_keyframe_time(time_s)
            if keyframe_s is None or not self._seek(keyframe_s):
                return None
        elif self._container.keyframe_count < 2:
            return None
        self._advance_towards(time_s)
        while not (
            keyframe := next(
                (packet for packet in lookahead.packets if packet.is_keyframe and packet.time_s >= time_s), None
            )
        ):
            if lookahead.is_exhausted or lookahead.position_s > time_s + _MAX_LOOKAHEAD_S:
                return None
            lookahead.buffer_until(lookahead.position_s)
        lookahead.skip_to_last_keyframe(keyframe.time_s)
        return self.decode_keyframe(keyframe)

    def resync_stream(self, time_s: float) -> Frame | None:
        """Discard packets before `time_s` and return the next entry point's frame, or None if there is none."""
        if self._container.entry_point_count < 2 or not (entry_point := self._lookahead.skip_to_entry_point(time_s)):
            return None
        if entry_point.is_keyframe:
            return self.decode_keyframe(entry_point)
        # With intra refresh, the first fully refreshed frame.
        return self._decode_until(entry_point.time_s)

    def decode_keyframe(self, keyframe: Packet) -> Frame | None:
        self._sequential.reset()
        av_frames = self._decoder.decode_packet(keyframe, is_target=True) + self._decoder.flush_frames()
        if not av_frames:
            return None
        return self._decoder.build_frame(av_frames[0])._replace(time_s=keyframe.time_s)

    def enable_all_cores(self) -> bool:
        """Decode on all cores, trading energy for time.

        Return False if already threaded, or if only keyframes are being decoded.
        """
        if self._threads != 1 or not self._lookahead.is_mid_gop:
            return False
        self._threads = 0
        self.close()
        self._open_container()  # FFmpeg's thread count is fixed at the first decode
        return True

    def _advance_towards(self, time_s: float) -> None:
        """Advance towards `time_s` in constant memory: skip to each keyframe or, if there is none, decode on."""
        lookahead = self._lookahead
        while not lookahead.is_exhausted and lookahead.position_s < time_s - 2:
            lookahead.buffer_until(lookahead.position_s + 1)
            lookahead.skip_to_last_keyframe(time_s)
            if lookahead.packets and lookahead.position_s - lookahead.packets[0].time_s > _MAX_LOOKAHEAD_S:
                self._sequential.decode_until(min(time_s, lookahead.position_s) - 1)

    def _seek(self, time_s: float) -> bool:
        with self._stats.time_stage("read"):
            has_moved = self._lookahead.seek(time_s)
        if has_moved:
            self._sequential.reset()
        return has_moved

    def _is_at_keyframe(self, after_s: float) -> bool:
        """Return whether a seek landed on a keyframe after `after_s`, so that no later packet need be read."""
        packets = self._lookahead.packets
        return (
            self.is_seekable
            and len(packets) == 1
            and packets[0].is_keyframe
            and packets[0].time_s > after_s + EPSILON_S
        )

    def _decode_until(self, target_s: float, next_s: float = -math.inf) -> Frame | None:
        av_frame = self._sequential.decode_until(target_s, next_s)
        return self._decoder.build_frame(av_frame) if av_frame else None

    def _buffer_packets(self, start_s: float, end_s: float) -> None:
        """Buffer the packets that are needed to decode any frame from `start_s` to `end_s`."""
        lookahead = self._lookahead
        # Mid-GOP, a seek that finds no new keyframe would discard the decoder's state.
        is_far = lookahead.position_s < start_s - _MAX_LOOKAHEAD_S and self._container.keyframe_count > 1
        if is_far or (lookahead.position_s < start_s and not lookahead.is_mid_gop):
            self._seek(start_s + TOLERANCE_S)
        self._advance_towards(start_s)
        with self._stats.time_stage("read"):
            lookahead.buffer_until(end_s)

    def _list_upcoming(self, after_s: float, end_s: float) -> list[Packet]:
        """Return the buffered frames after `after_s`, up to `end_s`, that can still be output, sorted by time."""
        start_s = max(after_s + EPSILON_S, -TOLERANCE_S)
        packets = *self._sequential.pending_packets, *self._lookahead.packets
        upcoming = (
            packet for packet in packets if start_s < packet.time_s <= end_s and not packet.av_packet.is_discard
        )
        return sorted(upcoming, key=lambda packet: packet.time_s)
