"""Finds the stage that lost each missed word: sampling, detection, recognition, or the steps after them.

A truth file has no times, so a word is sought where its question was read, and where several of the missed words
were nearly read together. If the scan does not explain it, OCR runs on skipped frames nearby, and at high effort.
"""

from __future__ import annotations

import math
from typing import Iterable, NamedTuple, Sequence

from signscout.formats.sign_list import format_time
from signscout.pipeline.settings import Settings
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD
from signscout.query.aggregator import Span, has_overlap, merge_spans
from signscout.query.normalization import parse_question, split_words
from signscout.report.recognition_log import Recognition, RecognitionLog, Source
from signscout.scanning import FileScan

NOT_SAMPLED, NOT_DETECTED, MISREAD, DROPPED, UNKNOWN = "not sampled", "not detected", "misread", "dropped", "unknown"
_MAX_NEAREST = 3
_MIN_ANCHOR_LENGTH = 3  # a shorter word also occurs by chance, so it does not locate a question
_MIN_ANCHOR_FRACTION = 1 / 3  # of the characters of a question and its missed words, to infer where they are
_MIN_NEAREST_SIMILARITY = 0.7  # for a recognition in any frame to suggest a word
_MIN_MISREAD_SIMILARITY = 0.6  # for a recognition in the question's frames to count as the missed word
_MIN_RETRY_SIMILARITY = 0.8  # for a word that high effort recognizes to count as the missed one
_MARGIN_S, _MIN_GAP_S = 1.0, 0.2  # skipped frames are tried this far around a question, in gaps of this length or more
# The numbers of extra frames: around a question, in the whole video, and at high effort. More explain more, slowly.
_LOCAL_FRAME_COUNT, _GLOBAL_FRAME_COUNT, _RETRY_FRAME_COUNT = 4, 40, 2


class Miss(NamedTuple):
    words: list[str]  # several only if they have the same reason and no `nearest`
    stage: str
    reason: str
    nearest: list[Recognition]  # the evidence first, then other similar words


class _Context(NamedTuple):
    """What is known of one question."""

    question: str
    terms: set[str]  # of the question and its expected answer
    missed_terms: set[str]  # the question's, and those missing from its answer
    appearances: list[Span]  # where the question was read
    inferred_s: list[Span]  # where else `missed_terms` seem to be

    @property
    def spans_s(self) -> list[Span]:
        return merge_spans([*self.appearances, *self.inferred_s])


class MissExplainer:
    def __init__(self, scan: FileScan, settings: Settings, log: RecognitionLog) -> None:
        self._scan, self._settings, self._log = scan, settings, log
        self._has_searched_video = False

    def explain_misses(
        self, question: str, appearances: list[Span], expected: Sequence[str] | None, missed: Sequence[str]
    ) -> list[Miss]:
        """Return a Miss for `question` if it has no `appearances`, and for each of the words `missed`.

        `expected` is the true answer. If it is None, the question may well be absent, and no extra frame is processed.
        """
        question_terms = parse_question(question)
        words = list(dict.fromkeys([*([] if appearances else question_terms), *missed]))
        terms, missed_terms = {*question_terms, *(expected or ())}, {*question_terms, *missed}
        context = self._infer_spans(_Context(question, terms, missed_terms, appearances, []))
        if expected is not None and not all(self._find_stage(word, context) for word in words):
            context = self._process_extra_frames(context)
        misses: list[Miss] = []
        for word in words:
            miss = self._add_nearest(self._find_stage(word, context) or self._guess_stage(word, context))
            if same := next((earlier for earlier in misses if not miss.nearest and earlier[1:] == miss[1:]), None):
                same.words.append(word)
            else:
                misses.append(miss)
        return misses

    def _infer_spans(self, context: _Context) -> _Context:
        """Return `context` with the span in which most of its `missed_terms` were nearly recognized, if enough were."""
        anchors = sorted(
            (similarity, term, match.time_s)
            for term in context.missed_terms
            for similarity, match in self._log.find_similar(term, _MIN_NEAREST_SIMILARITY)
            if len(term) >= _MIN_ANCHOR_LENGTH and (similarity == 1 or match.confidence < HIGH_CONFIDENCE_THRESHOLD)
            if not has_overlap([(match.time_s, match.time_s)], context.appearances)
        )

        def count_characters(centre_s: float) -> float:
            best = {term: similarity for similarity, term, time_s in anchors if abs(time_s - centre_s) <= _MARGIN_S}
            if best.get("".join(parse_question(context.question))) == 1:
                return math.inf
            # One word alone may be on any sign.
            return sum(len(term) * similarity for term, similarity in best.items()) if len(best) > 1 else 0

        times_s = {time_s for *_, time_s in anchors}
        count, centre_s = max(((count_characters(time_s), time_s) for time_s in times_s), default=(0, 0))
        if count < max(1, _MIN_ANCHOR_FRACTION * sum(map(len, context.missed_terms))):
            return context
        return context._replace(inferred_s=_add_margin([(centre_s, centre_s)]))

    def _process_extra_frames(self, context: _Context) -> _Context:
        """Run OCR on the frames that may explain the misses of `context`, and return it with any new location."""
        log, scan = self._log, self._scan
        if not context.spans_s and not self._has_searched_video:
            self._has_searched_video = True
            times_s = self._choose_skipped_times([(0.0, scan.coverage.duration_s)], _GLOBAL_FRAME_COUNT)
            log.process_frames(scan.video, times_s, Source.SKIPPED_FRAME)
            return self._infer_spans(context)
        spans_s = merge_spans([*_add_margin(context.appearances), *context.inferred_s])
        times_s = self._choose_skipped_times(spans_s, _LOCAL_FRAME_COUNT)
        log.process_frames(scan.video, times_s, Source.SKIPPED_FRAME)
        times_s = sorted(self._list_sample_times(context), key=lambda time_s: -len(log.frames[time_s, Source.SCAN]))
        log.process_frames(scan.video, times_s[:_RETRY_FRAME_COUNT], Source.HIGH_EFFORT)
        return context

    def _choose_skipped_times(self, spans_s: Iterable[Span], count: int) -> list[float]:
        """Return up to `count` times in `spans_s`, by bisecting the longest gaps between processed frames."""
        start_s, end_s = self._settings.start_s, min(self._settings.end_s, self._scan.coverage.duration_s)
        processed_s, gaps = sorted({time_s for time_s, _ in self._log.frames}), []
        for first_s, last_s in ((max(first_s, start_s), min(last_s, end_s)) for first_s, last_s in spans_s):
            edges_s = [first_s, *(time_s for time_s in processed_s if first_s < time_s < last_s), last_s]
            gaps += [(after_s - before_s, before_s) for before_s, after_s in zip(edges_s, edges_s[1:])]
        times_s: list[float] = []
        while gaps and len(times_s) < count and max(gaps)[0] >= _MIN_GAP_S:
            length_s, before_s = gaps.pop(gaps.index(max(gaps)))
            times_s.append(before_s + length_s / 2)
            gaps += [(length_s / 2, before_s), (length_s / 2, times_s[-1])]
        return times_s

    def _find_stage(self, word: str, context: _Context) -> Miss | None:
        """Return the Miss of `word` if a recognition proves its stage, or else None."""
        candidates = [
            (similarity, match)
            for similarity, match in self._log.find_similar(word, _MIN_MISREAD_SIMILARITY)
            if (similarity == 1 or match.terms.isdisjoint(context.terms)) and self._is_with_question(match, context)
        ]

        def find_best(source: Source, min_similarity: float) -> Recognition | None:
            matches = (match for similarity, match in candidates if similarity >= min_similarity)
            return next((match for match in matches if match.source is source), None)

        if match := find_best(Source.SCAN, 1.0):
            return Miss([word], DROPPED, self._describe_drop(word, match, context), [match])
        if match := find_best(Source.SCAN, 0.0):
            return Miss([word], MISREAD, f"It was read as {match.printed}.", [match])
        if match := find_best(Source.HIGH_EFFORT, _MIN_RETRY_SIMILARITY):
            scanned = self._log.frames[match.time_s, Source.SCAN]
            if overlaps := [candidate for candidate in scanned if candidate.box.measure_overlap(match.box) > 0.5]:
                result = f"read as {overlaps[0].printed}" if overlaps[0].printed else "detected, but gave no text"
                return Miss(
                    [word], MISREAD, f"It was {result}. High effort reads {match.printed}.", [overlaps[0], match]
                )
            reason = f"The scan detected no line there. High effort reads {match.printed} in the same frame."
            return Miss([word], NOT_DETECTED, reason, [match])
        if match := find_best(Source.SKIPPED_FRAME, 1.0):
            reason = f"It can be read in the frame at {format_time(match.time_s)}, which the scan skipped."
            return Miss([word], NOT_SAMPLED, reason, [match])
        return None

    def _is_with_question(self, match: Recognition, context: _Context) -> bool:
        """Return whether the frame of `match` shows the question, as far as is known."""
        if has_overlap([(match.time_s, match.time_s)], context.spans_s):
            return True
        terms = {term for recognition in self._log.frames[match.time_s, match.source] for term in recognition.terms}
        return match.source is not Source.SCAN and terms >= set(parse_question(context.question))

    def _describe_drop(self, word: str, match: Recognition, context: _Context) -> str:
        """Return why `word`, which the scan recognized as `match`, is not in the answer."""
        for sign in (sign for sign in self._scan.text_signs if sign.first_s <= match.time_s <= sign.last_s):
            if any(word in split_words(tracked.text) for tracked in sign.words):
                if not has_overlap([(match.time_s, match.time_s)], context.appearances):
                    return f"It was read, but the question {context.question} was not found in that frame."
                step = "--only removed it" if self._settings.only else "it was merged with another word or sign"
                return f"It was read and tracked, but {step}."
            for tracked in sign.low_confidence_words:
                if word in split_words(tracked.text):
                    return f"It was read, but its confidence of {tracked.confidence:.2f} is too low to report."
        return "It was read in a frame, but the tracker chose another reading or discarded it."

    def _guess_stage(self, word: str, context: _Context) -> Miss:
        """Return the Miss of `word`, whose stage no recognition proves."""
        times_s = self._list_sample_times(context)
        elsewhere = [match for match in self._find_matches(word, 1.0) if match.source is Source.SCAN]
        if elsewhere and len(word) >= _MIN_ANCHOR_LENGTH:
            where = f"at {format_time(elsewhere[0].time_s)}, but never in a frame with {context.question}"
            return Miss([word], UNKNOWN, f"It was read {where}. That may be another sign.", elsewhere[:1])
        if not times_s:
            causes = "absent, in a part that was not read" if self._is_partial() else "absent"
            reason = f"No reading locates it. It may be {causes}, between sampled frames, undetected or misread."
            return Miss([word], UNKNOWN, reason, [])
        scanned = (recognition for time_s in times_s for recognition in self._log.frames[time_s, Source.SCAN])
        suspects = [
            recognition
            for recognition in scanned
            if recognition.confidence < HIGH_CONFIDENCE_THRESHOLD and recognition.terms.isdisjoint(context.terms)
        ]
        if suspects:
            suspects.sort(key=lambda recognition: abs(recognition.box.width / recognition.box.height - 0.8 * len(word)))
            reason = "Either it was not detected, or it is one of the lines that were read with low confidence."
            return Miss([word], UNKNOWN, reason, suspects)
        reason = f"Every line near {format_time(times_s[0])} was read as another word, so it was probably not detected."
        return Miss([word], UNKNOWN, reason, [])

    def _add_nearest(self, miss: Miss) -> Miss:
        """Return `miss` with up to `_MAX_NEAREST` distinct recognitions: its own, then similar ones from any frame."""
        by_text: dict[str, Recognition] = {}
        for match in (*miss.nearest, *self._find_matches(miss.words[0], _MIN_NEAREST_SIMILARITY)):
            by_text.setdefault(match.printed.upper(), match)
        return miss._replace(nearest=list(by_text.values())[:_MAX_NEAREST])

    def _find_matches(self, term: str, min_similarity: float) -> list[Recognition]:
        return [match for _, match in self._log.find_similar(term, min_similarity)]

    def _list_sample_times(self, context: _Context) -> list[float]:
        times_s = sorted(time_s for time_s, source in self._log.frames if source is Source.SCAN)
        return [time_s for time_s in times_s if has_overlap([(time_s, time_s)], context.spans_s)]

    def _is_partial(self) -> bool:
        settings, coverage = self._settings, self._scan.coverage
        return bool(coverage.shortfall or settings.crop or settings.start_s or settings.end_s < coverage.duration_s)


def _add_margin(spans_s: Iterable[Span]) -> list[Span]:
    return merge_spans((first_s - _MARGIN_S, last_s + _MARGIN_S) for first_s, last_s in spans_s)
