"""Turns one connection into sampled frames with their arrival times, and detects a stall, a lag and corruption."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from signscout.live.connection import Connection, ReceivedPacket
from signscout.live.sampling import Gap, LiveSampler
from signscout.live.source import Source, SourceStalledError
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.decoder import Decoder
from signscout.pipeline.video.frame import Frame

_MAX_LAG_S = 1.5  # a higher value drops fewer frames after a load spike, but reports signs later
_POLL_INTERVAL_S = 0.1
# Gaps that follow a reported one within this time are merged, so that an overload does not flood the sinks.
_MIN_REPORT_INTERVAL_S = 10.0


class CapturedFrame(NamedTuple):
    frame: Frame
    unix_s: float  # when it arrived


def capture_frames(source: Source, settings: Settings, stop: threading.Event) -> Generator[CapturedFrame | Gap]:
    """Yield the samples of one connection to `source` and the gaps between them, until it ends or `stop` is set.

    Raise SourceError if it cannot be opened, and SourceStalledError if it stalls.
    """
    with closing(Connection(source)) as connection:
        capture, alive_s = None, time.monotonic()
        while not stop.is_set():
            was_idle = connection.is_empty
            try:
                received = connection.pop_packet(_POLL_INTERVAL_S)
            except EOFError:
                break
            if received:
                capture = capture or _Capture(connection, source, settings, received)
                yield from capture.add_packet(received, was_idle)
                if capture.sampler.is_decoding:
                    alive_s = time.monotonic()
            if source.is_live and time.monotonic() - alive_s > source.timeout_s:
                yield from capture.flush_frames() if capture else ()
                raise SourceStalledError(source.stall_message)
        yield from capture.flush_frames() if capture else ()


class _Capture:
    def __init__(self, connection: Connection, source: Source, settings: Settings, first: ReceivedPacket) -> None:
        container, self._source, self._connection = connection.container, source, connection
        decoder = Decoder(container, settings.threads, True, Stats())
        self.sampler = LiveSampler(decoder, settings.effort.step_s)
        self._first = self._latest = first
        self._origin_s = first.monotonic_s - first.packet.time_s  # the monotonic time at which the stream's time was 0
        self._uses_arrival_times = source.is_live and not container.has_timestamps and not source.fps
        self._offset_s = self._sampled_s = 0.0
        self._corruption_count, self._reported_s = 0, -math.inf
        self._unreported_gaps: dict[str, Gap] = {}  # by reason

    def add_packet(self, received: ReceivedPacket, was_idle: bool) -> Iterator[CapturedFrame | Gap]:
        """Yield what `received` completes. `was_idle` says that the queue was empty before it."""
        self._latest, packet = received, received.packet
        if self._uses_arrival_times:  # FFmpeg assumes 25 fps, so a slower camera would be sampled too rarely
            elapsed_s = received.monotonic_s - self._first.monotonic_s
            self._offset_s = max(self._offset_s, elapsed_s - packet.time_s)
            packet = packet._replace(time_s=packet.time_s + self._offset_s)
        # The source is assumed to run in real time since the queue was last empty, so a faster one loses no frames.
        if was_idle:
            self._origin_s = received.monotonic_s - packet.time_s
        is_lagging = self._source.is_live and time.monotonic() - self._origin_s - packet.time_s > _MAX_LAG_S
        yield from self._convert_samples(self.sampler.add_packet(packet, is_lagging, self._offset_s), received.unix_s)

    def flush_frames(self) -> Iterator[CapturedFrame | Gap]:
        yield from self._convert_samples(self.sampler.flush_frames(), self._latest.unix_s)
        if not self._source.can_reconnect:  # a lost connection ends in a demuxer error, and is reported as offline
            self._detect_corruption(self._sampled_s, self._connection.final_corruption_count)
        yield from self._unreported_gaps.values()

    def _convert_samples(self, samples: Iterable[Frame | Gap], unix_s: float) -> Iterator[CapturedFrame | Gap]:
        for sample in samples:
            if isinstance(sample, Gap):
                self._add_gap(sample)
                continue
            self._detect_corruption(sample.time_s, self._latest.corruption_count)
            if self._unreported_gaps and sample.time_s >= self._reported_s + _MIN_REPORT_INTERVAL_S:
                gaps, self._unreported_gaps, self._reported_s = self._unreported_gaps, {}, sample.time_s
                yield from gaps.values()
            self._sampled_s = sample.time_s
            yield CapturedFrame(sample, unix_s)

    def _detect_corruption(self, time_s: float, demuxer_count: int) -> None:
        if (count := demuxer_count + self._connection.corruption.count) > self._corruption_count:
            self._corruption_count = count
            self._add_gap(Gap(self._sampled_s, time_s, "some frames are corrupt"))

    def _add_gap(self, gap: Gap) -> None:
        self._unreported_gaps[gap.reason] = self._unreported_gaps.get(gap.reason, gap)._replace(end_s=gap.end_s)
