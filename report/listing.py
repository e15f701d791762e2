"""`list_signs`: scans files, several at once if allowed, into a sign list with its crops, labels and drafts."""

from __future__ import annotations

import logging
import os
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Callable, NamedTuple, Sequence

from signscout.formats import sign_list
from signscout.formats.files import append_text, is_stream, write_atomically
from signscout.formats.sign import GeotaggedSign, Sign
from signscout.formats.sign_list import Listing, SignRow, VideoSigns
from signscout.model.weights.sources import describe_networks
from signscout.pipeline.errors import InputError, OutputError
from signscout.pipeline.video.source import is_pipe
from signscout.scanning import FileScan, ProgressCallback, ScanSession, scan_file, select_reported_signs

if TYPE_CHECKING:
    from signscout.pipeline.video_scan import Coverage
    from signscout.report.thumbnails import FrameRequests

VIDEO_SUFFIX = ".mp4"  # this output is the annotated video
OUTPUT_SUFFIXES = (*sign_list.FORMATTER_BY_SUFFIX, VIDEO_SUFFIX)
SINGLE_VIDEO_SUFFIXES = (".srt", ".vtt", VIDEO_SUFFIX)
_SCAN_FRACTION = 0.25  # of the progress bar, when the annotated video is encoded afterwards
log = logging.getLogger("signscout")


class ListRequest(NamedTuple):
    videos: Sequence[Path]
    is_batch: bool  # several files or a directory were requested, so an unreadable file is skipped
    output: Path | None = None
    crops: Path | None = None
    labels: Path | None = None
    jobs: int | None = None  # None scans in this process
    is_streamed: bool = False  # write JSON Lines, to `output` or stdout, as each sign ends, and retain no signs
    on_scan: Callable[[FileScan, FrameRequests], object] | None = None  # may request more frames, as a page does
    draft_truth: Path | None = None  # the directory of a case to draft
    force: bool = False  # replace the files in `draft_truth`

    @property
    def is_annotating(self) -> bool:
        return self.output is not None and self.output.suffix.lower() == VIDEO_SUFFIX


class ListResult(NamedTuple):
    listing: Listing
    sign_count: int
    failure_count: int


class _FileResult(NamedTuple):
    signs: dict[int, GeotaggedSign]  # reported, by id
    crops: dict[int, bytes]  # JPEGs, by sign id
    coverage: Coverage
    pending_signs: Sequence[GeotaggedSign] = ()  # streamed by a worker, and still to be written
    frame_count: int = 0  # decoded by a worker


def list_signs(request: ListRequest, session: ScanSession, on_progress: ProgressCallback) -> ListResult:
    """Scan `request.videos` and write the outputs that `request` names."""
    flags = {"--crops": request.crops, "--labels": request.labels, "--draft-truth": request.draft_truth}
    flag = VIDEO_SUFFIX if request.is_annotating else next(filter(flags.get, flags), None)
    if flag and any(map(is_pipe, request.videos)):
        raise InputError(f"{flag} decodes the video a second time, which a pipe does not allow; save it to a file")
    lister, failure_count = _SignLister(request, session), 0
    if request.is_batch:
        failure_count = lister.scan_batch(on_progress)
    else:
        video = request.videos[0]
        lister.add_result(video, lister.scan_video(video, on_progress))
    listing = Listing(lister.files, request.is_batch, describe_networks(session.settings))
    if request.is_streamed:
        lister.write_lines("")
    elif request.output and not request.is_annotating:
        write_atomically(request.output, sign_list.FORMATTER_BY_SUFFIX[request.output.suffix.lower()](listing))
    for write_output in lister.deferred_outputs:
        write_output()
    return ListResult(listing, lister.sign_count, failure_count)


def _scale_progress(on_progress: ProgressCallback, start: float, end: float) -> ProgressCallback:
    """Return a callback that maps the progress of one step to the range from `start` to `end` of `on_progress`."""
    return lambda fraction: on_progress(start + fraction * (end - start))


class _SignLister:
    def __init__(self, request: ListRequest, session: ScanSession) -> None:
        self._request, self._session, self._crops, self._labels = request, session, None, None
        self.files: list[VideoSigns] = []
        self.sign_count, self._has_written = 0, False
        self.deferred_outputs: list[Callable[[], object]] = []  # slow, so they follow the list
        self._draft_case, self._annotated_video = None, None
        if request.output and request.is_annotating:
            from signscout.report.annotated_video import AnnotatedVideo

            self._annotated_video = AnnotatedVideo(request.output, request.videos[0])
        if request.draft_truth:
            from signscout.report.draft_case import DraftCase

            self._draft_case = DraftCase(request.draft_truth, request.videos[0], request.force)
        if request.crops:
            from signscout.report.crops import CropWriter

            self._crops = CropWriter(request.crops)
        if request.labels:
            from signscout.report.labels import LabelWriter

            self._labels = LabelWriter(request.labels)
            session.frame_callbacks.append(self._labels)

    def scan_batch(self, on_progress: ProgressCallback) -> int:
        """Return the number of files that could not be read."""
        from signscout.pipeline import workers
        from signscout.pipeline.video_scan import Coverage

        session, videos, jobs = self._session, self._request.videos, self._request.jobs
        session.load_networks()
        session.on_cancel = workers.stop_workers
        reason_by_video, failure_count = {}, 0
        sizes = [os.path.getsize(video) if os.path.exists(video) else 0 for video in videos]
        progress = workers.create_weighted_progress(sizes, on_progress)
        with closing(workers.run_tasks(self._run_task, videos, jobs, progress, True, session.request_stop)) as outcomes:
            for video, outcome in outcomes:
                if isinstance(outcome, OutputError):
                    raise outcome
                if isinstance(outcome, InputError):
                    log.warning("skipping %s: %s", video, outcome)
                    failure_count += 1
                if isinstance(outcome, _FileResult):
                    self.add_result(video, outcome)
                else:
                    reason_by_video[video] = str(outcome)
        if failure_count == len(videos):
            raise InputError("none of the files could be read")
        for video, reason in reason_by_video.items():
            self.add_result(video, _FileResult({}, {}, Coverage(0.0, 0.0, reason)))
        return failure_count

    def _run_task(self, video: Path, on_progress: ProgressCallback) -> _FileResult | str:
        """Return the result of `video`, or the reason why the run was cancelled."""
        session = self._session
        if session.deadline.cancel_reason or not self._request.jobs:
            return session.deadline.cancel_reason or self.scan_video(video, on_progress)
        pending_signs: list[GeotaggedSign] = []
        session.load_networks()  # in a spawned worker, before this file's time limit starts
        session.stats.counts.clear()
        result = self.scan_video(video, on_progress, pending_signs.extend)
        return result._replace(pending_signs=pending_signs, frame_count=session.stats.counts["frames decoded"])

    def scan_video(
        self,
        video: Path,
        on_progress: ProgressCallback,
        on_signs: Callable[[list[GeotaggedSign]], object] | None = None,
    ) -> _FileResult:
        """Return the result of `video`. If set, `on_signs` receives streamed signs instead of the output."""
        request, settings = self._request, self._session.settings
        needs_frames = bool(request.on_scan or self._crops or self._labels or self._draft_case)
        on_signs = (on_signs or (lambda signs: self._stream_signs(video, signs))) if request.is_streamed else None
        on_scan_progress = _scale_progress(on_progress, 0, _SCAN_FRACTION if self._annotated_video else 1)
        scan = scan_file(video, self._session, on_scan_progress, on_signs, needs_frames or not request.is_streamed)
        if self._draft_case:
            self.deferred_outputs.append(partial(self._draft_case.write_case, scan, settings))
        if self._annotated_video:
            on_progress = _scale_progress(on_progress, _SCAN_FRACTION, 1)
            self.deferred_outputs.append(partial(self._annotated_video.write_video, scan, self._session, on_progress))
        signs, crops = select_reported_signs(scan.signs, settings), {}
        if needs_frames:
            from signscout.report.thumbnails import FrameRequests

            frames = FrameRequests(video, settings.fps)
            if request.on_scan:
                request.on_scan(scan, frames)
            if self._labels:
                self._labels.request_frames(frames, scan.text_signs, settings)
            if self._crops:
                tracked_signs = {sign_id: entry.sign for sign_id, entry in signs.items()}
                crops = frames.request_images(tracked_signs, self._crops.render_crop)
            if self._crops or self._labels:  # a page alone is decoded after the list is safely written
                frames.decode_frames()
        return _FileResult(signs, crops, scan.coverage)

    def add_result(self, video: Path, result: _FileResult) -> None:
        signs, save_crop = result.signs, self._crops and self._crops.save_crop
        paths = {key: save_crop(video, signs[key].sign, jpeg) for key, jpeg in result.crops.items() if save_crop}
        self._session.stats.counts["frames decoded"] += result.frame_count
        file = VideoSigns(self._get_name(video), [], result.coverage)
        if self._request.is_streamed:
            self._stream_signs(video, result.pending_signs)
            if self._request.output and (line := sign_list.format_incomplete_line(file)):
                self.write_lines(line)  # a reader of stdout has the warning on stderr
        else:
            rows = [
                SignRow(Sign.from_geotagged_sign(entry), str(paths.get(sign_id, "")))
                for sign_id, entry in signs.items()
            ]
            self.files.append(file._replace(signs=rows))
            self.sign_count += len(rows)

    def write_lines(self, text: str) -> None:
        if not (path := self._request.output):
            print(text, end="", flush=True)
        elif self._has_written or is_stream(path) or any(map(is_pipe, self._request.videos)):
            append_text(path, text)  # a pipe cannot be read again, so a restart must not replace its log
        else:  # only now, so that bad input leaves an earlier list unchanged
            write_atomically(path, text)
        self._has_written = True

    def _stream_signs(self, video: Path, signs: Sequence[GeotaggedSign]) -> None:
        self.sign_count += len(signs)
        for entry in signs:
            self.write_lines(sign_list.format_json_line(self._get_name(video), Sign.from_geotagged_sign(entry)))

    def _get_name(self, video: Path) -> str:
        return str(video) if self._request.is_batch else video.name
