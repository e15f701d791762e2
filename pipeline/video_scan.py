"""Scans a video or stream: samples frames for a FrameScanner, and reports the coverage."""

from __future__ import annotations

import logging
import math
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Collection, Iterator, NamedTuple

from signscout.pipeline.deadline import LIMIT_PER_DURATION, MIN_LIMIT_S, Deadline
from signscout.pipeline.errors import InputError, StopRequested
from signscout.pipeline.scan import FinishedTracks, FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.tracking.signs import TrackedSign, get_sign_sort_key
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.gap_filling import GapFiller
from signscout.pipeline.video.interval_sampling import sample_at_interval
from signscout.pipeline.video.keyframe_sampling import KeyframeSampler
from signscout.pipeline.video.open_reader import open_reader
from signscout.pipeline.video.reader import VideoReader
from signscout.pipeline.video.scheduler import DeadlineScheduler
from signscout.pipeline.video.source import is_pipe
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.pipeline.vision.interface import Networks

if TYPE_CHECKING:
    from signscout.pipeline.barcodes import Barcode
    from signscout.pipeline.video.image_reader import ImageReader
    from signscout.pipeline.video.pipe import Pipe

# Warn when a stream exceeds this many decoded frames per second of video, after at least this many seconds.
_MAX_DECODES_PER_S, _MIN_WARNING_DURATION_S = 5, 5.0
_MAX_DECODER_THREADS = 6  # each thread buffers frames, and a short GOP cannot occupy more
log = logging.getLogger("signscout")
# Receives each sampled frame, its result and the progress.
FrameCallback = Callable[[Frame, FrameResult, float], object]


class Coverage(NamedTuple):
    """How much of a video was read."""

    duration_s: float  # for a pipe, the duration received
    read_to_s: float
    shortfall: str  # why signs may be missing, or empty


class VideoScanResult(NamedTuple):
    """The signs, barcodes, sample times and coverage of a complete scan."""

    signs: list[TrackedSign]  # in order of first appearance, including false positives
    barcodes: list[Barcode]
    sample_times_s: list[float]
    coverage: Coverage


class VideoScanner:
    """Samples a video's frames for a FrameScanner. The constructor opens the video, so bad input fails early."""

    def __init__(
        self,
        video: Path,
        networks: Networks,
        settings: Settings,
        deadline: Deadline,
        stats: Stats,
        frame_callbacks: Collection[FrameCallback] = (),
    ) -> None:
        self._video, self._settings, self._stats, self._frame_callbacks = video, settings, stats, frame_callbacks
        self._deadline, self.is_piped = deadline, is_pipe(video)
        with ExitStack() as stack:
            self._pipe = self._open_pipe(stack) if self.is_piped else None
            self._core_count = 1 if self.is_piped else _count_decoding_cores(settings)
            # One more thread than cores keeps them busy while a frame waits for its reference.
            threads = min(self._core_count + 1, _MAX_DECODER_THREADS) if self._core_count > 1 else settings.threads
            self._reader = open_reader(video, stats, threads, settings.effort.fixed_interval, self._pipe, settings.fps)
            stack.callback(self._reader.close)
            self._check_start(self._reader.duration_s)
            self._span_s = settings.start_s, min(settings.end_s, self._reader.duration_s)
            if isinstance(self._reader, VideoReader):
                deadline.start_schedule(math.inf if self.is_piped else self._span_s[1] - self._span_s[0])
            else:  # each page gets the time limit of a single image
                deadline.start_schedule(len(self._reader.times_s) * MIN_LIMIT_S / LIMIT_PER_DURATION)
                settings = settings._replace(effort=settings.effort.adapt_to_images())
            self._create_frame_scanner = partial(FrameScanner, networks, settings, stats, deadline.check, str(video))
            self._frame_scanner = self._create_frame_scanner()
            self._resources = stack.pop_all()
        self.close = self._resources.close
        self._reached_s, self._decoded_any, self._has_skipped = settings.start_s, False, False
        self._gap_s: float | None = None
        self._missed_s: float | None = None
        self._sample_times_s: list[float] | None = None  # only for `collect_results`, since a stream may run for days
        self.coverage = Coverage(0.0, 0.0, "")  # set when the scan ends

    def __iter__(self) -> Iterator[FinishedTracks]:
        """Yield tracks as they finish, retaining none, so that memory use is constant."""
        reader, stop_reason = self._reader, ""
        try:
            yield from self._scan_video(reader) if isinstance(reader, VideoReader) else self._scan_pages(reader)
        except StopRequested as reason:
            stop_reason = str(reason)
        except (InputError, MemoryError) as error:
            if not self._decoded_any:
                raise
            stop_reason = str(error) or "the memory ran out"  # results from before the error are still returned
        finally:
            self.close()
        self.coverage = self._compute_coverage(stop_reason)
        yield self._frame_scanner.finish_tracks()

    def collect_results(
        self, on_finished: Callable[[FinishedTracks], object] = lambda finished: None
    ) -> VideoScanResult:
        signs, barcodes, self._sample_times_s = [], [], []
        for finished in self:
            on_finished(finished)
            signs += finished.signs
            barcodes += finished.barcodes
        return VideoScanResult(sorted(signs, key=get_sign_sort_key), barcodes, self._sample_times_s, self.coverage)

    def _scan_video(self, reader: VideoReader) -> Iterator[FinishedTracks]:
        settings, scheduler = self._settings, self._create_scheduler(reader)
        if settings.fps and reader.has_timestamps:
            log.warning("%s has timestamps of its own, so the frame rate that was given is not used", self._video)
        # A file's keyframe interval cannot be changed.
        may_warn = (self.is_piped or not reader.has_timestamps) and not settings.effort.exhaustive
        decoded_before = self._stats.counts["frames decoded"]
        for sample_count, result in enumerate(self._sample_frames(reader, scheduler), 1):
            yield self._update_tracks(result)
            decoded_count = self._stats.counts["frames decoded"] - decoded_before
            duration_s = sample_count * settings.effort.step_s
            is_costly = duration_s >= _MIN_WARNING_DURATION_S and decoded_count > _MAX_DECODES_PER_S * duration_s
            if may_warn and is_costly and reader.has_sparse_keyframes:
                may_warn = False
                self._warn_sparse_keyframes(reader)
        self._has_skipped = scheduler.has_skipped
        if self.is_piped:
            self._deadline.check()  # a stop request is otherwise indistinguishable from end of file

    def _sample_frames(self, reader: VideoReader, scheduler: DeadlineScheduler) -> Iterator[FrameResult]:
        """Yield the results of sampled frames. Above low effort, a file's gaps around unconfirmed text are filled."""
        settings, effort = self._settings, self._settings.effort
        if effort.fixed_interval:
            results = self._sample_at_interval(reader, scheduler)
        else:
            sampler = KeyframeSampler(reader, self._process_frame, effort, scheduler, self._stats)
            results = sampler.sample_frames(settings.start_s, settings.end_s)
        if effort.skip_keyframes or self.is_piped:
            yield from results
        else:
            reopen = partial(VideoReader, self._video, self._stats, settings.threads, exact=True, fps=settings.fps)
            filler = GapFiller(reopen, self._process_frame, effort)
            yield from filler.fill_gaps(results, self._span_s[1])
            self._gap_s = filler.gap_s

    def _sample_at_interval(self, reader: VideoReader, scheduler: DeadlineScheduler) -> Iterator[FrameResult]:
        frames = sample_at_interval(reader, self._settings.effort, scheduler, self._settings.end_s)
        if self._core_count > 1:
            from signscout.pipeline.video.prefetch import prefetch_frames

            self._resources.enter_context(self._stats.time_other_threads("decode"))
            frames = self._resources.enter_context(prefetch_frames(frames))
        for frame in frames:
            yield self._process_frame(frame)
            self._deadline.check()
        self._missed_s = reader.missed_s

    def _scan_pages(self, reader: ImageReader) -> Iterator[FinishedTracks]:
        """Yield the finished tracks of each page of `reader`. Pages are tracked independently."""
        for time_s in (time_s for time_s in reader.times_s if self._settings.start_s <= time_s <= self._settings.end_s):
            if self._decoded_any:
                self._deadline.check()
                yield self._frame_scanner.finish_tracks()
                self._frame_scanner = self._create_frame_scanner()
            if frame := reader.read_frame(time_s):
                yield self._update_tracks(self._process_frame(frame))

    def _update_tracks(self, result: FrameResult) -> FinishedTracks:
        self._reached_s = result.time_s
        if self._sample_times_s is not None:
            self._sample_times_s.append(result.time_s)
        return self._frame_scanner.update_tracks(result)

    def _open_pipe(self, stack: ExitStack) -> Pipe:
        from signscout.pipeline.video.pipe import Pipe

        self._deadline.start_schedule(math.inf)
        pipe = Pipe(self._video, self._deadline.check)
        stack.callback(pipe.close)
        return pipe

    def _create_scheduler(self, reader: VideoReader) -> DeadlineScheduler:
        arguments = reader, self._deadline, self._span_s, self._settings.effort.step_s, self._stats
        if not self._pipe:
            return DeadlineScheduler(*arguments)
        from signscout.pipeline.video.live import LiveScheduler

        return LiveScheduler(self._pipe, *arguments)

    def _warn_sparse_keyframes(self, reader: VideoReader) -> None:
        hint = f"ask the camera for a keyframe every {self._settings.effort.step_s:g} s"
        if not reader.has_timestamps and not self._settings.fps:
            hint += ", and give its frame rate with --fps"
        log.warning("%s has its keyframes so far apart that most frames must be decoded; %s", self._video, hint)

    def _check_start(self, duration_s: float) -> None:
        if duration_s <= self._settings.start_s > 0:
            raise InputError(f"{self._video} ends at {duration_s:.1f} s, before start={self._settings.start_s:g} s")

    def _compute_coverage(self, stop_reason: str) -> Coverage:
        """Return the scan's coverage, and log a warning for `stop_reason` or any other incomplete result."""
        reader = self._reader
        duration_s = reader.demuxed_s if self.is_piped and isinstance(reader, VideoReader) else reader.duration_s
        if stop_reason:
            log.warning(
                "%s: stopped at %.0f s of %.0f s, with what was found so far", stop_reason, self._reached_s, duration_s
            )
            return Coverage(duration_s, self._reached_s, stop_reason)
        if not self._decoded_any:
            self._check_start(duration_s)
            raise InputError(f"cannot read the video {self._video}: none of its frames can be decoded")
        reasons = []
        if self._has_skipped:
            reasons.append("time was short, so fewer frames were looked at")
            log.warning("%s; brief signs may be missing", reasons[0])
        if self._gap_s is not None:
            reasons.append(f"at {self._gap_s:.0f} s text passes so quickly that the sampled frames do not overlap")
            log.warning("%s; signs may be missing", reasons[-1])
        if reader.corruption.incomplete_reason:
            reasons.append(reader.corruption.incomplete_reason)
        elif self._missed_s is not None:
            reasons.append(f"the frame at {self._missed_s:.1f} s could not be decoded")
            log.warning("%s; brief signs may be missing", reasons[-1])
        read_to_s = self._reached_s if reasons else min(duration_s, self._settings.end_s)
        return Coverage(duration_s, read_to_s, "; ".join(reasons))

    def _process_frame(self, frame: Frame) -> FrameResult:
        frame, result = self._frame_scanner.process_frame(frame)
        self._decoded_any = True
        start_s, end_s = self._span_s
        for on_frame in self._frame_callbacks:
            on_frame(frame, result, (frame.time_s - start_s) / (end_s - start_s) if end_s > start_s else math.inf)
        return result


def _count_decoding_cores(settings: Settings) -> int:
    """Return the number of cores to decode a file on. Keyframe sampling decodes too little to gain from several."""
    if not (settings.use_idle_cores and settings.effort.fixed_interval):
        return 1
    from signscout.pipeline.workers import count_idle_cores

    return count_idle_cores()
