"""Enforces a run's time limit: computes the scheduled progress through the video, and when the run must stop."""

from __future__ import annotations

import time
from typing import Callable

from signscout.pipeline.errors import StopRequested

LIMIT_PER_DURATION, MIN_LIMIT_S = 5, 30.0
SCHEDULE_FRACTION = 3 / 5  # of the limit: one example in the contest rules allows only three times the video's duration
STOP_FRACTION = 0.9  # of the limit; the remainder is for writing the answers and exiting
GRACE_FRACTION = 0.1  # of the scheduled time, so that one slow section does not cause frame skipping


def compute_default_limit_s(duration_s: float) -> float:
    """Return the contest's time limit for a video of `duration_s`."""
    return max(MIN_LIMIT_S, LIMIT_PER_DURATION * duration_s)


class Deadline:
    def __init__(self, limit_s: float | None = None, spent_s: float = 0, clock: Callable[[], float] = time.monotonic):
        """`spent_s` is the time that start-up has used. Without `limit_s`, the video's duration sets the limit."""
        self._clock, self._start_s = clock, clock() - spent_s
        self._explicit_limit_s, self.limit_s = limit_s, limit_s or MIN_LIMIT_S
        self._schedule_start_s = self._last_check_s = self._max_step_s = 0.0
        self._pause_start_s = self._start_s
        self.cancel_reason: str | None = None

    def get_elapsed_s(self) -> float:
        return self._clock() - self._start_s

    def start_schedule(self, duration_s: float) -> None:
        """Start the schedule for a video of `duration_s`."""
        self.limit_s = self._explicit_limit_s or compute_default_limit_s(duration_s)
        self._schedule_start_s = self._last_check_s = self.get_elapsed_s()

    def pause(self) -> None:
        self._pause_start_s = self._clock()

    def resume(self) -> None:
        """Exclude the time since `pause` from the elapsed time."""
        self._start_s += self._clock() - self._pause_start_s

    def compute_scheduled_progress(self) -> float:
        """Return the fraction of the video that should have been processed by now."""
        elapsed_fraction = (self.get_elapsed_s() - self._schedule_start_s) / max(
            1e-3, SCHEDULE_FRACTION * self.limit_s - self._schedule_start_s
        )
        return (elapsed_fraction - GRACE_FRACTION) / (1 - GRACE_FRACTION)

    def request_stop(self, reason: str) -> None:
        """Make the next `check` raise StopRequested with `reason`. Safe in a signal handler."""
        self.cancel_reason = reason

    def is_overdue(self) -> bool:
        """Return whether the run was cancelled, or is about to exceed an explicit `limit_s`."""
        return bool(
            self.cancel_reason
            or (self._explicit_limit_s and self.get_elapsed_s() > STOP_FRACTION * self._explicit_limit_s)
        )

    def check(self) -> None:
        """Raise StopRequested if the run was cancelled, or if another step as slow as the slowest would overrun."""
        now_s = self.get_elapsed_s()
        self._max_step_s, self._last_check_s = max(self._max_step_s, now_s - self._last_check_s), now_s
        if self.cancel_reason:
            raise StopRequested(self.cancel_reason)
        if now_s + self._max_step_s > STOP_FRACTION * self.limit_s:
            raise StopRequested(f"the time limit of {self.limit_s:g} s ran out")
