"""Selects the frames of a live stream to process. It never reads ahead, so each is the newest that has arrived.

While a keyframe is expected before the next sample, packets are only buffered, and that keyframe discards them. So a
stream with a keyframe at each sampling interval has only its keyframes decoded. Other packets are decoded as they
arrive, so that a sample does not wait for them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import av

from signscout.pipeline.video.container import Packet
from signscout.pipeline.video.decoder import Decoder
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.sample_planning import TOLERANCE_S

# After a lag, at most this much video is decoded to catch up. With more, sampling resumes at the next keyframe.
_MAX_BACKLOG_S = 4.0
_MIN_JUMP_S, _MIN_JUMP_RATIO = 1.0, 3  # a step in the timestamps above both this and the ratio to the last is a loss
_MAX_DECODER_DELAY = 8  # in packets; after more without a frame, the stream is undecodable


class Gap(NamedTuple):
    """A part of the video that was not sampled as often as the effort promises."""

    start_s: float
    end_s: float
    reason: str


class _Timeline:
    """What the packets' timestamps have shown so far."""

    def __init__(self) -> None:
        self.latest_s, self.has_b_frames = -math.inf, False
        self.interval_s = self._advance_s = math.inf  # between frames, and between increases of `latest_s`
        self._packet_count = 0  # since `latest_s` last increased
        self._keyframe_s, self.next_keyframe_s = math.inf, -math.inf  # the last one, and the predicted next one

    def add_timestamp(self, time_s: float, is_keyframe: bool) -> bool:
        """Record a packet at `time_s`, and return whether frames before it were lost."""
        self._packet_count += 1
        if is_keyframe:
            self._keyframe_s, self.next_keyframe_s = time_s, 2 * time_s - self._keyframe_s
        if (advance_s := time_s - self.latest_s) <= 0:
            self.has_b_frames |= advance_s < 0
            return False
        is_jump = advance_s > max(_MIN_JUMP_S, _MIN_JUMP_RATIO * self._advance_s)
        self.latest_s, self._advance_s, self.interval_s = time_s, advance_s, advance_s / self._packet_count
        self._packet_count = 0
        return is_jump


class LiveSampler:
    def __init__(self, decoder: Decoder, step_s: float) -> None:
        """`step_s` is the sampling interval."""
        self._decoder, self._step_s, self._timeline = decoder, step_s, _Timeline()
        self._pending: list[Packet] = []  # received since the last decode or keyframe
        self._sampled_s, self._offset_s, self._gap_reason = -math.inf, 0.0, ""
        self._is_due = self._needs_entry_point = self._was_keyframe = False
        self._undecoded_count = 0  # of packets that were sent to the decoder since it last gave a frame

    @property
    def is_decoding(self) -> bool:
        """False while the packets give no frames, which counts as a stall: the next keyframe may never come."""
        return self._undecoded_count <= _MAX_DECODER_DELAY and not self._needs_entry_point

    def add_packet(self, packet: Packet, is_lagging: bool, offset_s: float = 0.0) -> Iterator[Frame | Gap]:
        """Yield the sample that `packet` completes, if any, after the Gap before it. While `is_lagging`, yield none.

        `offset_s` is how far `packet.time_s` is ahead of the packet's own timestamp.
        """
        self._offset_s = offset_s
        if self._timeline.add_timestamp(packet.time_s, packet.is_keyframe):
            self._gap_reason = self._gap_reason or "the source lost frames"
        if is_lagging:
            self._gap_reason = "processing fell behind the source"
        self._buffer_packet(packet)
        # Sampling a keyframe early aligns the samples with the GOPs, unless every frame is a keyframe.
        starts_gop, self._was_keyframe = packet.is_keyframe and not self._was_keyframe, packet.is_keyframe
        self._is_due |= self._should_sample(packet.time_s, starts_gop)
        expects_keyframe = self._timeline.next_keyframe_s <= self._sampled_s + self._step_s + TOLERANCE_S
        if is_lagging or (expects_keyframe and not self._is_due):
            return
        if (av_frame := self._decode_pending()) and self._is_due:
            # With B-frames the decoder's output trails the packets, so it may not be due yet.
            time_s = self._decoder.get_time_s(av_frame) + offset_s
            if not self._timeline.has_b_frames or self._should_sample(time_s, av_frame.key_frame):
                yield from self._emit_sample(av_frame)

    def flush_frames(self) -> Iterator[Frame | Gap]:
        """Yield what remains at the end of the stream: the sample that is overdue, or else the Gap."""
        if self._is_due:
            av_frames = [self._decode_pending(), *self._decoder.flush_frames()]
            for av_frame in filter(None, av_frames):
                if av_frame is av_frames[-1] or self._timeline.interval_s > self._step_s / 2:
                    yield from self._emit_sample(av_frame)
        yield from self._report_gap(self._timeline.latest_s)

    def _should_sample(self, time_s: float, starts_gop: bool) -> bool:
        elapsed_s = time_s - self._sampled_s
        next_is_too_late = elapsed_s + self._timeline.interval_s > self._step_s + TOLERANCE_S
        return next_is_too_late or (starts_gop and elapsed_s >= self._step_s / 2)

    def _buffer_packet(self, packet: Packet) -> None:
        """Add `packet` to the pending ones, and discard those that need not or cannot be decoded."""
        if self._gap_reason and self._pending and packet.time_s - self._pending[0].time_s > _MAX_BACKLOG_S:
            self._needs_entry_point = True
        # In an open GOP, the B-frames that follow a keyframe refer to the packets before it.
        can_skip = packet.is_keyframe and (self._gap_reason or not self._timeline.has_b_frames)
        if self._needs_entry_point or (can_skip and self._pending):
            self._pending.clear()
            self._decoder.flush_frames()
        self._needs_entry_point &= not packet.av_packet.is_keyframe
        if not self._needs_entry_point:
            self._pending.append(packet)

    def _decode_pending(self) -> av.VideoFrame | None:
        """Return the newest frame of the pending packets, or None if the decoder gives none yet."""
        packets, self._pending, newest = self._pending, [], None
        for packet in packets:
            av_frames = self._decoder.decode_packet(packet, is_target=True)
            newest, self._undecoded_count = (av_frames[-1], 0) if av_frames else (newest, self._undecoded_count + 1)
        if not self.is_decoding:
            self._gap_reason = self._gap_reason or "the frames cannot be decoded"
        return newest

    def _emit_sample(self, av_frame: av.VideoFrame) -> Iterator[Frame | Gap]:
        frame = self._decoder.build_frame(av_frame)
        if (time_s := frame.time_s + self._offset_s) > self._sampled_s:
            yield from self._report_gap(time_s)
            self._sampled_s, self._is_due, self._gap_reason = time_s, False, ""
            yield frame._replace(time_s=time_s)

    def _report_gap(self, end_s: float) -> Iterator[Gap]:
        start_s = max(0.0, self._sampled_s)
        if self._gap_reason and end_s - start_s > self._step_s + TOLERANCE_S:
            yield Gap(start_s, end_s, self._gap_reason)
