"""The public API that docs/api.md describes. Expensive imports are deferred until a scan starts."""

from __future__ import annotations

import math
import os
import warnings
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Collection, Generator, Iterable, Mapping, NamedTuple, Sequence, Union

from signscout.formats.geotag_history import GeotagHistory
from signscout.formats.position import validate_position
from signscout.formats.sign import Sign
from signscout.pipeline.errors import InputError, PartialResultWarning
from signscout.pipeline.settings import Crop, validate_strings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.source import parse_source_path
from signscout.scanning import (
    ProgressCallback,
    ScanSession,
    check_output_paths,
    compute_answers,
    create_settings,
    scan_file,
    select_finished_signs,
)

if TYPE_CHECKING:
    from typing import TypedDict, Unpack

    import numpy as np
    from PIL.Image import Image

    from signscout.formats.vocabulary import Vocabulary
    from signscout.pipeline.scan import FinishedTracks, FrameScanner
    from signscout.query.aggregator import Answer

    class Keywords(TypedDict, total=False):
        effort: str | None
        start: float
        end: float | None
        crop: Crop | None
        time_limit: float | None
        threads: int
        runtime: str | None
        weights: PathLike | None
        min_confidence: float
        vocabulary: Vocabulary | None
        column: str | None
        pattern: str | None
        only: bool
        fps: float | None
        barcodes: bool
        telemetry: PathLike | None
        telemetry_offset: float | None


PathLike = Union[str, "os.PathLike[str]"]


class SignList(NamedTuple):
    signs: list[Sign]
    complete: bool
    shortfall: str  # why signs may be missing, or empty
    duration_s: float
    read_to_s: float


def read(
    video: PathLike, *, progress: ProgressCallback | None = None, **keywords: Unpack[Keywords]
) -> Generator[Sign, None, None]:
    """Return a generator of the signs of `video`, each as soon as it is no longer visible."""
    from signscout.formats.telemetry import Route

    session, path = ScanSession(create_settings(**keywords)), parse_path(video, "video")

    def generate_signs() -> Generator[Any, None, None]:
        with session.open_video(path, progress) as scan:
            route = Route(path, session.settings)
            session.deadline.pause()  # the caller's time between two signs does not count towards the limit
            yield None
            session.deadline.resume()
            for finished in scan:
                session.deadline.pause()
                yield from map(Sign.from_geotagged_sign, select_finished_signs(finished, session.settings, route))
                session.deadline.resume()
        warn_if_partial({video: scan.coverage.shortfall})
        if progress:
            progress(1.0)

    # Starting the generator raises for bad input now, and lets close() release the video before the first sign.
    next(signs := generate_signs())
    return signs


def read_all(video: PathLike, *, report: PathLike | None = None, **keywords: Any) -> SignList:
    """Return the list that `signscout read` gives for `video`. The other keywords are those of `read_files`."""
    (sign_list,) = _list_signs([parse_path(video, "video")], False, report, **keywords).values()
    warn_if_partial({video: sign_list.shortfall})
    return sign_list


def read_files(*sources: PathLike, **keywords: Any) -> dict[str, SignList]:
    """Return the sign list of each file in the files and directories `sources`, by its path."""
    if not sources:
        raise InputError("sources must name at least one file or directory")
    sign_lists = _list_signs([parse_path(source, "source") for source in sources], True, None, **keywords)
    warn_if_partial({video: sign_list.shortfall for video, sign_list in sign_lists.items()})
    return sign_lists


def read_picture(picture: np.ndarray | Image | PathLike, *, yuv420: bool = False, **keywords: Any) -> list[Sign]:
    """Return the signs of `picture`: a file, or what `Scanner.add` takes. The keywords are those of `Scanner`."""
    if isinstance(picture, (str, os.PathLike)):
        (sign_list,) = _list_signs([parse_source_path(picture)], False, None, time_limit=math.inf, **keywords).values()
        warn_if_partial({picture: sign_list.shortfall})
        return sign_list.signs
    scanner = _ImageScanner(**keywords)
    return scanner.add(picture, 0.0, yuv420=yuv420) + scanner.finish()


def answer(
    video: PathLike, questions: Iterable[str], *, progress: ProgressCallback | None = None, **keywords: Unpack[Keywords]
) -> dict[str, list[str] | None]:
    """Return, for each of `questions`, the words that were visible with it, or None if it was never seen."""
    reject_keywords("answer", keywords, "min_confidence", "barcodes", "telemetry", "telemetry_offset")
    questions, session = validate_strings(questions, "questions"), ScanSession(create_settings(**keywords))
    scan = scan_file(parse_path(video, "video"), session, progress, geotag=False)
    warn_if_partial({video: scan.coverage.shortfall})
    if progress:
        progress(1.0)
    return extract_words(compute_answers(scan, questions, session.settings))


class Scanner:
    """Scans frames that the caller supplies, at the sample rate of `effort`. Skipped frames cost nothing."""

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        reject_keywords("Scanner", keywords, "start", "end", "fps", "time_limit", "telemetry", "telemetry_offset")
        self._settings = create_settings(**keywords)
        self._networks = ScanSession(self._settings).load_networks()
        self._scan, self._geotags = self._create_scan(), GeotagHistory()
        self._added_s = -math.inf

    def add(
        self,
        picture: np.ndarray | Image,
        time_s: float,
        *,
        yuv420: bool = False,
        position: Sequence[float | None] | None = None,
    ) -> list[Sign]:
        """Process `picture`, a PIL image or a grey, BGR, BGRA or `yuv420` uint8 array. Return the finished signs.

        `position` is the camera's latitude and longitude, and optionally its metres above sea level and above take-off.
        """
        from signscout.formats.arrays import build_frame, validate_frame

        validate_frame(picture, yuv420)
        if not isinstance(time_s, Real) or not math.isfinite(time_s):
            raise InputError(f"time_s must be a finite number of seconds, got {time_s!r}")
        if time_s < self._added_s:
            raise InputError(f"time_s must not decrease, got {time_s:g} after {self._added_s:g}")
        camera_position = None if position is None else validate_position(position)
        self._added_s = time_s
        if not self._scan.is_sample_due(time_s):
            return []
        _, frame_result = self._scan.process_frame(build_frame(picture, float(time_s), yuv420))
        finished = self._scan.update_tracks(frame_result)
        if camera_position:
            visible = self._scan.get_visible_tracks()
            signs = [*visible.signs, *(barcode.sign for barcode in visible.barcodes)]
            self._geotags.add_frame(float(time_s), camera_position, None, signs)
        return self._convert_signs(finished)

    @property
    def in_view(self) -> list[Sign]:
        """The signs of the last sampled frame, as recognized so far."""
        return self._convert_signs(self._scan.get_visible_tracks())

    def finish(self) -> list[Sign]:
        """Return the signs that are still tracked, and reset the scanner."""
        signs = self._convert_signs(self._scan.finish_tracks())
        self._scan, self._geotags, self._added_s = self._create_scan(), GeotagHistory(), -math.inf
        return signs

    def _create_scan(self) -> FrameScanner:
        from signscout.pipeline.scan import FrameScanner

        return FrameScanner(self._networks, self._settings, Stats(), lambda: None)

    def _convert_signs(self, finished: FinishedTracks) -> list[Sign]:
        return list(map(Sign.from_geotagged_sign, select_finished_signs(finished, self._settings, self._geotags)))


class _ImageScanner(Scanner):
    def _create_scan(self) -> FrameScanner:
        self._settings = self._settings._replace(effort=self._settings.effort.adapt_to_images())
        return super()._create_scan()


# The rest is internal.


def _list_signs(
    sources: Sequence[Path],
    is_batch: bool,
    report: PathLike | None,
    *,
    output: PathLike | None = None,
    crops: PathLike | None = None,
    labels: PathLike | None = None,
    draft_truth: PathLike | None = None,
    force: bool = False,
    jobs: int = 1,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> dict[str, SignList]:
    from signscout.formats.media_discovery import find_media_files
    from signscout.report.listing import OUTPUT_SUFFIXES, SINGLE_VIDEO_SUFFIXES, ListRequest, list_signs

    session, pages = ScanSession(create_settings(**keywords)), []
    suffixes = [suffix for suffix in OUTPUT_SUFFIXES if suffix not in SINGLE_VIDEO_SUFFIXES or not is_batch]
    if is_batch and draft_truth:
        raise InputError("draft_truth is for one video; use read_all")
    output, report = parse_optional_path(output, "output", suffixes), parse_optional_path(report, "report")
    crops, labels = parse_optional_path(crops, "crops"), parse_optional_path(labels, "labels")
    videos = find_media_files(sources, list(filter(None, (crops, labels)))) if is_batch else sources
    vocabulary = keywords.get("vocabulary")
    inputs = [*videos, Path(vocabulary)] if isinstance(vocabulary, (str, os.PathLike)) else videos
    check_output_paths(output, report, inputs, force)
    request = ListRequest(videos, is_batch, output, crops, labels, parse_jobs(jobs))
    request = request._replace(draft_truth=parse_optional_path(draft_truth, "draft_truth"), force=force)
    if request.jobs:  # native thread pools do not survive a fork
        session.settings = session.settings._replace(threads=1)
    if report:
        from signscout.report.flight import FlightPage

        request = request._replace(
            on_scan=lambda scan, frames: pages.append(FlightPage(scan, frames, session.settings, {}))
        )
    listing = list_signs(request, session, progress or (lambda fraction: None)).listing
    if report:
        pages[0].write(report)
    if progress:
        progress(1.0)
    return {
        video: SignList([row.sign for row in rows], not reason, reason, duration_s, read_to_s)
        for video, rows, (duration_s, read_to_s, reason) in listing.flights
    }


def warn_if_partial(reasons: Mapping[Any, str], stacklevel: int = 3) -> None:
    """Warn of each file with a non-empty entry in `reasons`, at the line that called the public function."""
    if partial := [(file, reason) for file, reason in reasons.items() if reason]:
        (file, reason), suffix = partial[0], f" (and {len(partial) - 1} more files)" if partial[1:] else ""
        message = f"signs may be missing, since {os.fspath(file)} was read only in part: {reason}{suffix}"
        warnings.warn(message, PartialResultWarning, stacklevel=stacklevel)


def extract_words(answers: dict[str, Answer]) -> dict[str, list[str] | None]:
    return {question: answer.words if answer.appearances else None for question, answer in answers.items()}


def reject_keywords(function_name: str, keywords: Mapping[str, object], *names: str) -> None:
    if rejected := [name for name in names if name in keywords]:
        raise TypeError(f"{function_name}() takes no keyword {rejected[0]!r}")


def parse_path(value: object, name: str) -> Path:
    if not isinstance(value, (str, os.PathLike)):
        hint = "; for frames, use a Scanner" if name == "video" else ""
        raise InputError(f"{name} must be a path, got {type(value).__name__}{hint}")
    return parse_source_path(value)


def parse_optional_path(value: object, name: str, suffixes: Collection[str] = ()) -> Path | None:
    path = None if value is None else parse_path(value, name)
    if path and suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{name} must end in one of {', '.join(suffixes)}, got {str(path)!r}")
    return path


def parse_jobs(jobs: int) -> int | None:
    """Return the worker count, or None to scan in this process."""
    if not isinstance(jobs, Integral) or jobs < 1:
        raise InputError(f"jobs must be a positive integer, got {jobs!r}")
    return jobs if jobs > 1 else None
