"""Scans a source into the outbox, one connection after another, and reports when it goes online and offline."""

from __future__ import annotations

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from signscout.formats.event_log import DROPPED, OFFLINE, ONLINE
from signscout.formats.position import Position
from signscout.live.backoff import generate_retry_delays
from signscout.live.capture import CapturedFrame, capture_frames
from signscout.live.events import build_notice, format_timestamp
from signscout.live.outbox import Outbox
from signscout.live.sampling import Gap
from signscout.live.signs import Sample, SignEvents, SignOptions
from signscout.live.source import Source, SourceError
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.stats import Stats
from signscout.pipeline.vision.interface import Networks

log = logging.getLogger("signscout")


@dataclass
class Camera:
    source: Source
    networks: Networks
    options: SignOptions
    outbox: Outbox
    find_position: Callable[[CapturedFrame], Position | None]
    online: threading.Event  # set while the source delivers frames

    def scan_source(self, stop: threading.Event) -> None:
        """Scan until `stop` is set, or until a file or a pipe ends. Raise SourceError if one of those fails."""
        retry_delays, previous_reason = generate_retry_delays(), ""
        while not stop.is_set():
            scan = _ConnectionScan(self)
            try:
                scan.scan_frames(stop)
                return
            except SourceError as error:
                if scan.has_started:
                    retry_delays = generate_retry_delays()
                elif not previous_reason:  # a source that was never online is reported once
                    notice = build_notice(OFFLINE, time.time(), connection=None, reason=str(error), expected=False)
                    self.outbox.append_events([notice])
                if not self.source.can_reconnect:
                    raise
                if scan.has_started or str(error) != previous_reason:
                    log.warning("%s; reconnecting", error)
                previous_reason = str(error)
            stop.wait(next(retry_delays))


class _ConnectionScan:
    """The scan of one connection. It has its own tracker, and its times count from its first frame."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._settings, self._outbox = camera, camera.options.settings, camera.outbox
        self._connection_id = f"{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(3)}"
        self._scanner = FrameScanner(camera.networks, self._settings, Stats(), lambda: None)
        self._signs, self._time_s = SignEvents(self._connection_id, camera.options), 0.0
        self.has_started = False

    def scan_frames(self, stop: threading.Event) -> None:
        """Scan until the connection ends. However it does, end the open signs and report `offline`."""
        try:
            reason = self._process_samples(stop)
        except Exception as error:
            self._finish_scan(str(error), is_expected=False)
            raise
        self._finish_scan(reason, is_expected=self._camera.source.is_live or not stop.is_set())

    def _process_samples(self, stop: threading.Event) -> str:
        """Return why the scan ended."""
        source = self._camera.source
        with closing(capture_frames(source, self._settings, stop)) as samples:
            for sample in samples:
                if isinstance(sample, Gap):
                    self._report_gap(sample)
                elif sample.frame.time_s > self._settings.end_s:
                    return "--end was reached"
                elif sample.frame.time_s >= self._settings.start_s:
                    self._process_frame(sample)
        if stop.is_set():
            return "it was stopped"
        if source.can_reconnect:
            raise SourceError(f"{source.label} stopped sending video")
        if not self.has_started:
            raise SourceError(f"{source.label} ended without a frame to read")
        return "the video ended"

    def _start_scan(self, unix_s: float) -> None:
        if not self.has_started:
            previous_s = self._outbox.frame_unix_s
            gap_s = previous_s and round(max(0.0, unix_s - previous_s), 3)
            notice = build_notice(ONLINE, unix_s, connection=self._connection_id, gap_s=gap_s)
            self._outbox.append_events([notice], unix_s)
            self._camera.online.set()
            self.has_started = True
            log.info("watching %s", self._camera.source.label)

    def _process_frame(self, captured: CapturedFrame) -> None:
        frame, unix_s = captured
        _, frame_result = self._scanner.process_frame(frame)
        self._start_scan(unix_s)
        events = list(self._signs.end_tracks(self._scanner.update_tracks(frame_result)))
        sample = Sample(frame, format_timestamp(unix_s), self._camera.find_position(captured))
        events += self._signs.update_visible(self._scanner.get_visible_tracks(), sample)
        self._outbox.append_events(events, unix_s)
        self._time_s = frame.time_s

    def _report_gap(self, gap: Gap) -> None:
        self._start_scan(time.time())
        log.warning("signs may be missing from %.1f s to %.1f s: %s", *gap)
        span = {"first_s": round(gap.start_s, 3), "last_s": round(gap.end_s, 3)}
        details = {"connection": self._connection_id, "reason": gap.reason, "gap_s": round(gap.end_s - gap.start_s, 3)}
        self._outbox.append_events([build_notice(DROPPED, time.time(), **details, **span)])

    def _finish_scan(self, reason: str, is_expected: bool) -> None:
        if self.has_started:
            self._camera.online.clear()
            details = {"connection": self._connection_id, "reason": reason, "expected": is_expected}
            unix_s = self._outbox.frame_unix_s or time.time()
            notice = build_notice(OFFLINE, unix_s, **details, last_s=round(self._time_s, 3))
            self._outbox.append_events([*self._signs.end_tracks(self._scanner.finish_tracks()), notice])
