"""Scans one file into signs with positions and dates. The CLI, the API and the index all call `scan_file`.

A sign's id is its index in `FileScan.signs`, and an index of flights stores the sign under that id.
Modules that import numpy are imported on first use, because imports are metered.
"""

from __future__ import annotations

import math
import os
from contextlib import closing, contextmanager
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Collection, Iterable, Iterator, NamedTuple, Sequence

from signscout.formats.files import check_writable
from signscout.formats.sign import GeotaggedSign
from signscout.model.weights import load_networks
from signscout.model.weights.sources import apply_weights
from signscout.pipeline.deadline import Deadline
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings, build_settings
from signscout.pipeline.stats import Stats

if TYPE_CHECKING:
    from signscout.formats.geotag_history import GeotagHistory
    from signscout.formats.telemetry import Route
    from signscout.formats.vocabulary import Vocabulary
    from signscout.pipeline.barcodes import Barcode
    from signscout.pipeline.scan import FinishedTracks
    from signscout.pipeline.tracking.signs import TrackedSign
    from signscout.pipeline.video_scan import Coverage, FrameCallback, VideoScanner
    from signscout.pipeline.vision.interface import Networks
    from signscout.query.aggregator import Answer

    GeotagSource = Route | GeotagHistory

ProgressCallback = Callable[[float], object]  # receives the completed fraction


def create_settings(
    vocabulary: Vocabulary | None = None,
    column: str | None = None,
    pattern: str | None = None,
    only: bool = False,
    weights: str | os.PathLike[str] | None = None,
    telemetry: str | os.PathLike[str] | None = None,
    telemetry_offset: float | None = None,
    **keywords: Any,
) -> Settings:
    """Return validated settings from the API's keywords, which are also the CLI's flags."""
    settings = apply_weights(build_settings(**keywords), weights)
    if telemetry is not None or telemetry_offset is not None:
        settings = _add_telemetry(settings, telemetry, telemetry_offset)
    if vocabulary is None and column is None and pattern is None and not only:
        return settings
    from signscout.query.vocabulary import build_expected_words

    known = build_expected_words(vocabulary, pattern, column, only)
    return settings._replace(expected=known.expected, only=known.select_matching if only else None)


def _add_telemetry(settings: Settings, path: object, offset_s: object) -> Settings:
    """Return `settings` with the position log at `path`, which is read now so that a bad one raises before a scan."""
    from signscout.formats.position_log import read_position_log

    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"telemetry must be the path of a .gpx, .tlog or .csv file, got {path!r}")
    if offset_s is not None and not (isinstance(offset_s, Real) and math.isfinite(offset_s)):
        raise InputError(f"telemetry_offset must be a finite number of seconds, got {offset_s!r}")
    read_position_log(Path(path))
    return settings._replace(telemetry=Path(path), telemetry_offset_s=None if offset_s is None else float(offset_s))


class FileScan(NamedTuple):
    video: Path
    signs: list[GeotaggedSign]  # text and barcodes in order of appearance, with duplicates and false positives
    sample_times_s: list[float]
    coverage: Coverage
    route: Route | None

    @property
    def text_signs(self) -> list[TrackedSign]:
        return [entry.sign for entry in self.signs if not entry.symbology]


class ScanSession:
    """The state that the scans of one run share. `spent_s` counts towards the first file's time limit."""

    def __init__(self, settings: Settings, spent_s: float = 0.0) -> None:
        self.settings, self.stats, self.deadline = settings, Stats(), Deadline(settings.time_limit_s, spent_s)
        self.frame_callbacks: list[FrameCallback] = []
        self.file_count = 0
        self.on_cancel: Callable[[str], object] | None = None
        self._networks: Networks | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Networks cannot be pickled, so a spawned worker loads its own."""
        return {**vars(self), "_networks": None, "on_cancel": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.load_networks()  # as in a forked worker, so that its first file starts a new deadline

    def request_stop(self, reason: str) -> None:
        """Stop the current scan at its next check, and skip later ones. It is safe in a signal handler."""
        self.deadline.request_stop(self.deadline.cancel_reason or reason)

    def load_networks(self) -> Networks:
        """Return the networks, loaded once. A missing barcode library raises here, and not for each file."""
        if not self._networks:
            if self.settings.barcodes:
                from signscout.formats.extras import require_extra

                with require_extra("barcodes", "reading barcodes"):
                    import zxingcpp  # noqa: F401
            self._networks = load_networks(self.settings.runtime, self.settings.threads, self.settings.weights)
        return self._networks

    @contextmanager
    def open_video(self, video: Path, on_progress: ProgressCallback | None) -> Iterator[VideoScanner]:
        if self._networks:  # each of several files has its own time limit
            previous, self.deadline = self.deadline, Deadline(self.settings.time_limit_s)
            if previous.cancel_reason:
                self.deadline.request_stop(previous.cancel_reason)
        from signscout.pipeline.video_scan import VideoScanner  # before the networks, so that it is timed as start-up

        networks, progress = self.load_networks(), 0.0

        def report_progress(frame: object, frame_result: object, fraction: float) -> None:
            nonlocal progress
            progress = min(1.0, max(progress, fraction))  # frames are not always sampled in order
            if on_progress:
                on_progress(progress)

        self.file_count += 1
        callbacks = [report_progress, *self.frame_callbacks]
        with closing(VideoScanner(video, networks, self.settings, self.deadline, self.stats, callbacks)) as scan:
            yield scan


def scan_file(
    video: Path,
    session: ScanSession,
    on_progress: ProgressCallback | None = None,
    on_signs: Callable[[list[GeotaggedSign]], object] | None = None,
    retain_signs: bool = True,
    geotag: bool = True,
) -> FileScan:
    """Return the signs of `video`, with positions and dates if `geotag`.

    `on_signs` receives the reported signs as their tracks terminate. Without `retain_signs` the result has no signs,
    so that memory stays constant on a stream.
    """
    with session.open_video(video, on_progress) as scan:
        from signscout.pipeline.tracking.signs import get_sign_sort_key

        route = None
        if geotag:
            from signscout.formats.telemetry import Route

            route = Route(video, session.settings)

        def emit_signs(finished: FinishedTracks) -> None:
            if on_signs:
                on_signs(select_finished_signs(finished, session.settings, route))

        if not retain_signs:
            for finished in scan:
                emit_signs(finished)
            return FileScan(video, [], [], scan.coverage, route)
        texts, barcodes, sample_times_s, coverage = scan.collect_results(emit_signs)
    signs = sorted(_combine_signs(texts, barcodes, route), key=lambda entry: get_sign_sort_key(entry.sign))
    return FileScan(video, signs, sample_times_s, coverage, route)


def select_finished_signs(
    finished: FinishedTracks, settings: Settings, route: GeotagSource | None = None
) -> list[GeotaggedSign]:
    """Return the signs of `finished` to report in a streamed list, which cannot merge a later duplicate."""
    from signscout.pipeline.scan import filter_reportable

    barcodes = (barcode for barcode in finished.barcodes if filter_reportable([barcode.sign], settings))
    return _combine_signs(finished.reported, barcodes, route)


def select_reported_signs(signs: Sequence[GeotaggedSign], settings: Settings) -> dict[int, GeotaggedSign]:
    """Return those of `signs` that reach the thresholds of `settings`, by id and in time order, duplicates merged."""
    from signscout.pipeline.scan import filter_reportable
    from signscout.pipeline.tracking.duplicates import merge_duplicates
    from signscout.pipeline.tracking.signs import get_sign_sort_key

    eligible = {
        sign_id: sign for sign_id, entry in enumerate(signs) for sign in filter_reportable([entry.sign], settings)
    }
    reported = merge_duplicates({sign_id: sign for sign_id, sign in eligible.items() if not signs[sign_id].symbology})
    reported.update({sign_id: signs[sign_id].sign for sign_id in eligible if signs[sign_id].symbology})
    sign_ids = sorted(reported, key=lambda sign_id: get_sign_sort_key(reported[sign_id]))
    return {sign_id: signs[sign_id]._replace(sign=reported[sign_id]) for sign_id in sign_ids}


def compute_answers(scan: FileScan, questions: Sequence[str], settings: Settings) -> dict[str, Answer]:
    from signscout.query import aggregator

    answers = aggregator.answer_questions(questions, scan.text_signs)
    if not settings.only:
        return answers
    from signscout.query.vocabulary import filter_answers

    return filter_answers(answers, scan.text_signs, settings.only)


def check_output_paths(output: Path | None, report: Path | None, inputs: Collection[Path], force: bool) -> None:
    """Raise InputError, before any work, if `output` or `report` cannot be written or would replace an input."""
    if report and output and os.path.realpath(report) == os.path.realpath(output):
        raise InputError(f"output and report must be different files, got {output} for both")
    for path in filter(None, (output, report)):
        check_writable(path, inputs, force)


def geotag_signs(signs: Sequence[GeotaggedSign], route: GeotagSource) -> list[GeotaggedSign]:
    """Return `signs` with the positions and dates of `route`. A sign keeps a position that `route` lacks."""
    times_s = {entry.sign.best_s for entry in signs}
    geotags = {time_s: (route.find_position(time_s), route.find_timestamp(time_s)) for time_s in times_s}
    return [
        entry._replace(position=position, seen_at=seen_at or entry.seen_at) if position or not entry.position else entry
        for entry in signs
        for position, seen_at in [geotags[entry.sign.best_s]]
    ]


def _combine_signs(
    texts: Iterable[TrackedSign], barcodes: Iterable[Barcode], route: GeotagSource | None
) -> list[GeotaggedSign]:
    signs = [*map(GeotaggedSign, texts), *(GeotaggedSign(sign, symbology=symbology) for sign, symbology in barcodes)]
    return geotag_signs(signs, route) if route else signs
