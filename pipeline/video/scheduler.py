"""Keeps a scan on schedule for its deadline: first by using more cores, then by skipping ahead."""

from __future__ import annotations

from signscout.pipeline.deadline import GRACE_FRACTION, Deadline
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.reader import VideoReader


class DeadlineScheduler:
    can_read_ahead = True

    def __init__(
        self, reader: VideoReader, deadline: Deadline, span_s: tuple[float, float], step_s: float, stats: Stats
    ) -> None:
        self._reader, self._deadline, self._step_s, self._stats = reader, deadline, step_s, stats
        self.start_s, self.end_s = span_s
        self.check_deadline = deadline.check
        self.has_skipped = False

    def compute_skip_target_s(self, position_s: float) -> float | None:
        """Return the time to skip to, or None unless `position_s` is more than a step behind schedule."""
        progress, duration_s = self._deadline.compute_scheduled_progress(), self.end_s - self.start_s
        if self.start_s + (progress + GRACE_FRACTION / 2) * duration_s > position_s + self._step_s:
            self._stats.counts["calls for more cores"] += self._reader.enable_all_cores()
        target_s = min(self.start_s + progress * duration_s, self.end_s - self._step_s)
        return target_s if target_s > position_s + self._step_s else None

    def skip_ahead(self, position_s: float, target_s: float) -> Frame | None:
        """Return a frame at or after `target_s`: a keyframe if there is one, else by decoding on from `position_s`."""
        self.has_skipped = True
        self._stats.counts["jumps to keep pace"] += 1
        if frame := self._decode_entry_point(target_s):
            return frame
        while (frame := self._reader.read_next_sample(position_s, 1.0)) and frame.time_s < target_s:
            self.check_deadline()
            position_s = frame.time_s
        return frame

    def _decode_entry_point(self, time_s: float) -> Frame | None:
        return self._reader.read_next_keyframe(time_s)
