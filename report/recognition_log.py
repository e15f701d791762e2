"""Records what each sampled frame gave before tracking, and runs OCR on further frames, to explain missed words."""

from __future__ import annotations

from collections import defaultdict
from enum import Enum, auto
from pathlib import Path
from typing import Collection, NamedTuple

from rapidfuzz import fuzz, process

from signscout.pipeline.box import Box
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.query.normalization import split_words
from signscout.report.thumbnails import read_frames
from signscout.scanning import ScanSession

_MAX_EXTRA_FRAMES = 120  # per report. A higher limit explains more words of a poor scan, and delays its report


class Source(Enum):
    SCAN = auto()
    SKIPPED_FRAME = auto()  # a frame that the scan did not sample, at the scan's effort
    HIGH_EFFORT = auto()  # a sampled frame, processed again at high effort


class Recognition(NamedTuple):
    time_s: float
    box: Box  # relative to the region that the settings' `crop` selects
    printed: str  # empty for a detected line in which no word was recognized
    confidence: float
    source: Source = Source.SCAN

    @property
    def terms(self) -> set[str]:
        """Its words as an answer would give them, and their concatenation."""
        words = split_words(self.printed)
        return {*words, "".join(words)} if words else set()


class RecognitionLog:
    """A frame callback for a scan of `session`."""

    def __init__(self, session: ScanSession) -> None:
        self._session = session
        self.frames: dict[tuple[float, Source], list[Recognition]] = {}
        self._by_term: dict[str, list[Recognition]] = defaultdict(list)
        self._extra_frame_count = 0

    def __call__(self, frame: Frame, result: FrameResult, progress: float) -> None:
        self._add_result(result, Source.SCAN)

    def find_similar(self, term: str, min_similarity: float) -> list[tuple[float, Recognition]]:
        """Return each recognition like `term` with its similarity, from 0 to 1, the most similar first."""
        cutoff = 100 * min_similarity
        matches = process.extract(term, list(self._by_term), scorer=fuzz.ratio, score_cutoff=cutoff, limit=None)
        pairs = ((score / 100, recognition) for text, score, _ in matches for recognition in self._by_term[text])
        return sorted(pairs, key=lambda pair: (-pair[0], -pair[1].confidence))

    def process_frames(self, video: Path, times_s: Collection[float], source: Source) -> None:
        """Run OCR on the frames of `video` at `times_s`, until the run is cancelled or reaches `_MAX_EXTRA_FRAMES`."""
        session, is_retry = self._session, source is Source.HIGH_EFFORT
        settings = session.settings._replace(barcodes=False)
        if self._should_stop() or (is_retry and settings.effort == EFFORTS["high"]):
            return
        settings = settings._replace(effort=EFFORTS["high"]) if is_retry else settings
        scanner = FrameScanner(session.load_networks(), settings, Stats(), lambda: None)
        for _, frame in read_frames(video, times_s, settings.fps):
            if self._should_stop():
                break
            is_sampled = (frame.time_s, Source.SCAN) in self.frames
            if is_sampled == is_retry and (frame.time_s, source) not in self.frames:
                self._extra_frame_count += 1
                self._add_result(scanner.process_frame(frame)[1], source)

    def _should_stop(self) -> bool:
        return self._extra_frame_count >= _MAX_EXTRA_FRAMES or bool(self._session.deadline.cancel_reason)

    def _add_result(self, result: FrameResult, source: Source) -> None:
        recognitions = self.frames[result.time_s, source] = []
        for line in result.lines:
            words = [(word.box, word.printed, word.confidence) for word in line.words]
            if not words and not line.is_false_positive:
                words = [(line.box, "", 0.0)]
            recognitions += [Recognition(result.time_s, *word, source) for word in words]
        for recognition in recognitions:
            for term in recognition.terms:
                self._by_term[term].append(recognition)
