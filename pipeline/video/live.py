"""Schedules a live stream against the wall clock: a scan that lags behind its source drops frames."""

from __future__ import annotations

import logging
import math
import time

from signscout.pipeline.deadline import Deadline
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.pipe import Pipe
from signscout.pipeline.video.reader import VideoReader
from signscout.pipeline.video.scheduler import DeadlineScheduler

# A higher value drops fewer frames after a load spike, but reports signs later.
_MAX_LAG_S = 1.5
_WARNING_INTERVAL_S = 60.0  # in video time
log = logging.getLogger("signscout")


class LiveScheduler(DeadlineScheduler):
    """Assumes that the source runs in real time from the last blocking read, so a faster source loses no frames."""

    can_read_ahead = False  # reading ahead would delay the output of finished signs

    def __init__(
        self,
        pipe: Pipe,
        reader: VideoReader,
        deadline: Deadline,
        span_s: tuple[float, float],
        step_s: float,
        stats: Stats,
    ) -> None:
        super().__init__(reader, deadline, span_s, step_s, stats)
        self._pipe, self._last_blocked_s, self._blocked_position_s = pipe, -math.inf, 0.0
        self._last_warning_s, self._dropped_s = -math.inf, 0.0

    def compute_skip_target_s(self, position_s: float) -> float | None:
        last_blocked_s, read_s = self._pipe.last_blocked_s, self._reader.demuxed_s
        if last_blocked_s > self._last_blocked_s:
            self._last_blocked_s, self._blocked_position_s = last_blocked_s, read_s
        target_s = self._blocked_position_s + time.monotonic() - last_blocked_s
        return target_s if target_s > read_s + _MAX_LAG_S else None

    def skip_ahead(self, position_s: float, target_s: float) -> Frame | None:
        frame = super().skip_ahead(position_s, target_s)
        next_s = frame.time_s if frame else self._reader.demuxed_s
        self._dropped_s += max(0.0, next_s - position_s - self._step_s)
        if next_s > self._last_warning_s + _WARNING_INTERVAL_S:
            self._last_warning_s = next_s
            log.warning(
                "fell behind the stream at %.0f s; dropped %.0f s of frames so far", position_s, self._dropped_s
            )
        return frame

    def _decode_entry_point(self, time_s: float) -> Frame | None:
        return self._reader.resync_stream(time_s)
