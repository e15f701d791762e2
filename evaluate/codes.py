"""Scores the codes that the whole pipeline reads in files against the expected codes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from Levenshtein import distance

from signscout.pipeline import workers
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.query.codes.candidates import TokenSequence, build_match_words
from signscout.query.codes.code import Code
from signscout.scanning import ProgressCallback, ScanSession, scan_file, select_reported_signs

EXACT, MISREAD, MISSED = "exact", "misread", "missed"
_MAX_ERROR_FRACTION = 0.5  # of a code's characters; text that differs by more is not a reading of that code


class CodeScore(NamedTuple):
    file: Path
    expected: str
    status: str  # EXACT, MISREAD or MISSED
    error_count: int  # the edit distance; for a missed code, its length
    text: str = ""  # the nearest reading. A missed code has one only if its confidence was too low to report
    confidence: float = 0.0
    sign: TrackedSign | None = None  # that has the nearest reading

    @property
    def description(self) -> str:
        if self.status == MISSED and self.text:
            return f"missed: {self.text} had too low a confidence"
        return f"misread as {self.text}" if self.status == MISREAD else self.status


class Changes(NamedTuple):
    """The pairs of scores, before and after, of the codes that became exact or stopped being exact."""

    fixed: list[tuple[CodeScore, CodeScore]]
    broken: list[tuple[CodeScore, CodeScore]]


class _Candidate(NamedTuple):
    code: Code
    text: str
    confidence: float
    is_reported: bool
    sign: TrackedSign


def score_files(
    codes_by_file: Mapping[Path, Sequence[str]],
    settings: Settings,
    jobs: int | None = None,
    on_progress: ProgressCallback = lambda fraction: None,
) -> list[CodeScore]:
    """Return the score of each code in `codes_by_file`, in order. If `jobs` is None, no worker process is started."""
    session, files, scores = ScanSession(settings), list(codes_by_file), []
    session.load_networks()
    progress = workers.create_weighted_progress([1000] * len(files), on_progress)
    score_file = partial(_score_file, session, codes_by_file)
    with closing(workers.run_tasks(score_file, files, jobs, progress, in_order=True)) as outcomes:
        for _, outcome in outcomes:
            if isinstance(outcome, InputError):  # a score without this file would not be comparable with another
                raise outcome
            scores += outcome
    return scores


def compare_scores(before: Sequence[CodeScore], after: Sequence[CodeScore]) -> Changes:
    changed = [
        pair for pair in zip(before, after, strict=True) if (pair[0].status == EXACT) != (pair[1].status == EXACT)
    ]
    return Changes(*([pair for pair in changed if pair[index].status == EXACT] for index in (1, 0)))


def count_exact(scores: Sequence[CodeScore]) -> int:
    return sum(score.status == EXACT for score in scores)


def format_counts(scores: Sequence[CodeScore]) -> str:
    counts = Counter(score.status for score in scores)
    return f"{counts[EXACT]} of {len(scores)} exact, {counts[MISREAD]} misread, {counts[MISSED]} missed"


def score_signs(
    file: Path, codes: Sequence[str], reported: Sequence[TrackedSign], unreported: Sequence[TrackedSign] = ()
) -> list[CodeScore]:
    """Return the score of each of `codes` on the signs of `file`. Only a `reported` sign can make a code exact."""
    expected_codes = [Code.from_text(text) for text in codes]
    lengths, keys = range(2 * max(len(code.key) for code in expected_codes)), {code.key for code in expected_codes}
    candidates = [*_list_candidates(reported, True, lengths), *_list_candidates(unreported, False, lengths)]

    def score_code(text: str, code: Code) -> CodeScore:
        def count_errors(candidate: _Candidate) -> int:
            return 0 if code.is_compatible_with(candidate.code) else max(1, distance(code.key, candidate.code.key))

        def rank_candidate(candidate: _Candidate) -> tuple[int, int, bool, float]:
            """Rank by insertions and deletions first, so that unrelated words do not stand in for missed characters."""
            indel_count = distance(code.key, candidate.code.key, weights=(1, 1, 2))
            return indel_count, count_errors(candidate), not candidate.is_reported, -candidate.confidence

        similar = [
            candidate
            for candidate in candidates
            if count_errors(candidate) <= _MAX_ERROR_FRACTION * len(code.key)
            and (candidate.code.key == code.key or candidate.code.key not in keys)
        ]
        if not similar:
            return CodeScore(file, text, MISSED, len(code.key))
        nearest = min(similar, key=rank_candidate)
        error_count = count_errors(nearest) if nearest.is_reported else len(code.key)
        status = MISSED if not nearest.is_reported else MISREAD if error_count else EXACT
        return CodeScore(file, text, status, error_count, nearest.text, nearest.confidence, nearest.sign)

    return list(map(score_code, codes, expected_codes))


def _score_file(
    session: ScanSession,
    codes_by_file: Mapping[Path, Sequence[str]],
    file: Path,
    on_progress: Callable[[float], object],
) -> list[CodeScore]:
    scan = scan_file(file, session, on_progress, geotag=False)
    reported = [entry.sign for entry in select_reported_signs(scan.signs, session.settings).values()]
    return score_signs(file, codes_by_file[file], reported, scan.text_signs)


def _list_candidates(signs: Sequence[TrackedSign], is_reported: bool, lengths: range) -> Iterator[_Candidate]:
    for sign in signs:
        sequence = TokenSequence(build_match_words(sign))
        for span in sequence.list_spans(lengths):
            word_range = sequence.get_word_range(span)
            has_line = sequence.words[word_range[0]].line is not None
            text, confidence = sequence.format_text(span), sequence.compute_confidence(word_range)
            yield _Candidate(sequence.parse_code(span), text, confidence, is_reported and has_line, sign)
