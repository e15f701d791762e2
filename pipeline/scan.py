"""The frame pipeline: recognizes the words of each frame and tracks them as signs."""

from __future__ import annotations

import logging
import math
from typing import TYPE_CHECKING, Callable, Iterable, NamedTuple

from signscout.pipeline.box import Region
from signscout.pipeline.settings import MIN_CONFIDENCE, Settings, resolve_crop
from signscout.pipeline.stats import Stats
from signscout.pipeline.tracking.duplicates import DuplicateFilter
from signscout.pipeline.tracking.signs import (
    TrackedSign,
    build_sign,
    filter_sign_words,
    get_sign_sort_key,
    promote_words,
)
from signscout.pipeline.tracking.tracker import Tracker
from signscout.pipeline.tracking.tracks import SignTrack
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.sample_planning import SampleClock
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.pipeline.vision.interface import Networks
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.spotter import MAX_LINES, TextSpotter
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD

if TYPE_CHECKING:
    from signscout.pipeline.barcodes import Barcode, BarcodeTracker

_FOREIGN_SCRIPT_WARNING = (
    "some text at %.0f s seems not to be in Latin letters, and is left out; see `signscout download` and --weights"
)
_MIRROR_WARNING = "the text at %.0f s is mirrored, and is left out; turn off the camera's mirroring, or flip the file"
_LINE_LIMIT_WARNING = f"the frame at %.0f s has over {MAX_LINES} lines of text; only the clearest are read"
log = logging.getLogger("signscout")


class FinishedTracks(NamedTuple):
    """The results of terminated tracks, which are final."""

    signs: list[TrackedSign]  # all, for answering questions
    reported: list[TrackedSign]  # those that are reportable and not duplicates of a recent sign
    barcodes: list[Barcode]
    track_ids: list[list[object]]  # the `SignTrack.track_ids` of each of `signs`


class FrameScanner:
    """Converts frames to tracked signs."""

    def __init__(
        self, networks: Networks, settings: Settings, stats: Stats, check: Callable[[], None], source_name: str = ""
    ) -> None:
        """`source_name` begins each warning."""
        lexicon = Lexicon(networks.english, settings.expected)
        detector = networks.detector(settings.effort, stats)
        recognizer = networks.recognizer(lexicon, settings.effort, stats)
        self._settings, self._stats = settings, stats
        self._spotter, self._tracker = TextSpotter(detector, recognizer, stats, check), Tracker(check)
        self._duplicate_filter, self._frame_count = DuplicateFilter(), 0
        self._first_s, self._latest_s = math.inf, 0.0  # of the tracked frames
        self.is_sample_due = SampleClock(settings.effort.step_s).is_sample_due  # for a caller that supplies every frame
        self._warned: set[str] = set()
        self._warning_prefix = source_name and f"{source_name}: "
        self.area = Region(0, 0, 0, 0)  # the processed region of the frame
        self._barcodes: BarcodeTracker | None = None
        if settings.barcodes:
            from signscout.pipeline import barcodes

            self._barcodes = barcodes.BarcodeTracker()

    def process_frame(self, frame: Frame) -> tuple[Frame, FrameResult]:
        """Return the cropped `frame` and its OCR result. Frames may be processed in any order."""
        crop = self._settings.crop
        self.area = resolve_crop(crop, frame.size) if crop else Region(0, 0, *frame.size)
        frame = frame.crop_region(self.area) if crop else frame
        result = self._spotter.process_frame(frame)
        conditions = {
            _FOREIGN_SCRIPT_WARNING: any(line.is_foreign_script for line in result.lines),
            _MIRROR_WARNING: result.is_mirrored,
            _LINE_LIMIT_WARNING: result.exceeds_line_limit,
        }
        for message in (message for message, applies in conditions.items() if applies and message not in self._warned):
            self._warned.add(message)
            log.warning("%s%s", self._warning_prefix, message % result.time_s)
        if self._barcodes:
            with self._stats.time_stage("barcodes"):
                self._barcodes.process_frame(frame, result, self.area)
        return frame, result

    def update_tracks(self, result: FrameResult) -> FinishedTracks:
        """Add `result` to the tracker, and return the tracks that it terminates. Results must be in time order."""
        with self._stats.time_stage("track"):
            self._frame_count += 1
            self._first_s, self._latest_s = min(self._first_s, result.time_s), result.time_s
            return self._collect_finished(self._tracker.update_tracks(result))

    def finish_tracks(self) -> FinishedTracks:
        return self._collect_finished(self._tracker.finish_tracks(), flush=True)

    def get_visible_tracks(self) -> FinishedTracks:
        """Return the current state of the signs that are visible in the latest frame."""
        signs, track_ids = self._build_signs(self._tracker.get_visible_signs())
        barcodes = self._barcodes.list_visible() if self._barcodes else []
        return FinishedTracks(signs, filter_reportable(signs, self._settings), barcodes, track_ids)

    def _build_signs(self, tracks: list[SignTrack]) -> tuple[list[TrackedSign], list[list[object]]]:
        # An image, a slide show or a slow camera has fewer frames than the effort would sample.
        measured_hz = self._frame_count / max(1.0, self._latest_s - self._first_s)
        sample_rate_hz = max(1.0, min(measured_hz, 1 / self._settings.effort.step_s))
        pairs = [(build_sign(track, self.area, sample_rate_hz), track.track_ids) for track in tracks]
        pairs.sort(key=lambda pair: get_sign_sort_key(pair[0]))
        return [sign for sign, _ in pairs], [track_ids for _, track_ids in pairs]

    def _collect_finished(self, tracks: list[SignTrack], flush: bool = False) -> FinishedTracks:
        signs, track_ids = self._build_signs(tracks)
        reported = [sign for sign in filter_reportable(signs, self._settings) if self._duplicate_filter.is_new(sign)]
        return FinishedTracks(signs, reported, self._barcodes.pop_finished(flush) if self._barcodes else [], track_ids)


def filter_reportable(signs: Iterable[TrackedSign], settings: Settings) -> list[TrackedSign]:
    if settings.min_confidence < MIN_CONFIDENCE:
        signs = [promote_words(sign, settings.min_confidence) for sign in signs]
    if settings.only:
        signs = [filter_sign_words(sign, settings.only) for sign in signs]
    return [sign for sign in signs if sign.lines and _is_reportable(sign, settings.min_confidence)]


def _is_reportable(sign: TrackedSign, min_confidence: float) -> bool:
    """Return whether the mean confidence of `sign`, or that of an informative word, reaches `min_confidence`.

    Low-confidence small text must not suppress a code beside it. Above the default threshold only the mean counts.
    """
    informative = (
        word.confidence
        for word in sign.words
        if len(word.alphanumeric_text) > 2 or word.confidence >= HIGH_CONFIDENCE_THRESHOLD
    )
    return sign.confidence >= min_confidence or max(informative, default=0.0) >= min_confidence <= MIN_CONFIDENCE
