"""Fixed-interval sampling: a frame at least every `step_s`, whatever was recognized."""

from __future__ import annotations

from typing import Iterator

from signscout.pipeline.effort import Effort
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.reader import VideoReader
from signscout.pipeline.video.scheduler import DeadlineScheduler


def sample_at_interval(
    reader: VideoReader, effort: Effort, scheduler: DeadlineScheduler, end_s: float
) -> Iterator[Frame]:
    """Yield frames from `scheduler.start_s` to `end_s`, at most `effort.step_s` apart unless `scheduler` skips."""
    frame = reader.read_frame(scheduler.start_s)
    while frame and frame.time_s <= end_s:
        yield frame
        if target_s := scheduler.compute_skip_target_s(frame.time_s):
            frame = scheduler.skip_ahead(frame.time_s, target_s)
        else:
            frame = reader.read_next_sample(frame.time_s, effort.step_s, end_s, include_end=effort.exhaustive)
