"""Correctness, as the referee computes it, and precision, which the referee leaves out."""

from __future__ import annotations

import heapq
import logging
from collections import Counter, defaultdict, deque
from typing import NamedTuple, Sequence

from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extractOne

from signscout.formats.answers import NEVER_SEEN, Entries
from signscout.pipeline.errors import InputError

_MAX_COMPARISONS = 200_000_000  # a few seconds of CPU time. Exact matches need no comparison
log = logging.getLogger("signscout")


class Credit(NamedTuple):
    word: str
    similarity: float  # from 0 to 1
    matched_word: str  # the word that it was compared with


class QuestionScore(NamedTuple):
    question: str
    true_words: list[Credit]  # each scored against the nearest reported word
    reported: list[Credit]  # each scored against a distinct true word

    @property
    def correctness(self) -> float | None:
        return _average_credits(self.true_words)

    @property
    def precision(self) -> float | None:
        return _average_credits(self.reported)


class Scores(NamedTuple):
    correctness: float
    precision: float
    questions: list[QuestionScore]


def score_answers(truth: Entries, answers: Entries) -> Scores:
    """Return the scores of `answers` against `truth`. Both are means over words, not over questions."""
    questions, comparisons = [], 0
    for key, (question, expected) in truth.items():
        if key not in answers:
            log.warning(
                "%s is missing from the answers: it scores 0 here, and the official scorer would crash", question
            )
        reported = answers[key].words if key in answers else []
        differences = Counter(reported)
        differences.subtract(expected)
        comparisons += sum(map(abs, differences.values())) * max(len(reported), len(expected))
        if comparisons > _MAX_COMPARISONS:
            raise InputError(f"the answer to {question} has too many wrong words to score; the limit is about 10,000")
        reported_credits = _score_reported([] if reported == [NEVER_SEEN] else reported, expected)
        questions.append(QuestionScore(question, _score_expected(expected, reported), reported_credits))
    correctness = _average_credits([credit for question in questions for credit in question.true_words])
    precision = _average_credits([credit for question in questions for credit in question.reported])
    return Scores(correctness or 0.0, precision or 0.0, questions)


def _find_best_match(word: str, candidates: Sequence[str | None]) -> tuple[float, int]:
    """Return the highest similarity of `word` to `candidates`, and the first index with it. None is skipped."""
    best = extractOne(word, candidates, scorer=Levenshtein.distance, score_cutoff=len(word) - 1)
    return (1 - best[1] / len(word), int(best[2])) if best else (0.0, -1)


def _score_expected(expected: list[str], reported: list[str]) -> list[Credit]:
    credits = {word: Credit(word, 1.0, word) for word in reported}
    candidates = list(credits)
    for word in set(expected) - credits.keys():
        similarity, match_index = _find_best_match(word, candidates)
        credits[word] = Credit(word, similarity, candidates[match_index] if similarity else "")
    return [credits[word] for word in expected]


def _score_reported(reported: list[str], expected: list[str]) -> list[Credit]:
    """Return a credit for each `reported` word by greedy one-to-one assignment, so that duplicates score 0."""
    reported, expected = reported[::-1], expected[::-1]  # ties go to the later word
    indices_by_word: dict[str, deque[int]] = defaultdict(deque)
    for match_index, word in enumerate(expected):
        indices_by_word[word].append(match_index)
    unassigned: list[str | None] = list(expected)
    credits = [Credit(word, 0.0, "") for word in reported]
    pending = []  # a heap, ordered by each word's upper bound on similarity
    for index, word in enumerate(reported):
        if indices_by_word[word]:
            credits[index], unassigned[indices_by_word[word].popleft()] = Credit(word, 1.0, word), None
        else:
            pending.append((-1.0, index))
    while pending:
        negated_bound, index = heapq.heappop(pending)
        similarity, match_index = _find_best_match(reported[index], unassigned)
        if similarity == -negated_bound:
            credits[index], unassigned[match_index] = Credit(reported[index], similarity, expected[match_index]), None
        elif similarity:
            heapq.heappush(pending, (-similarity, index))
    return credits[::-1]


def _average_credits(credits: list[Credit]) -> float | None:
    return sum(credit.similarity for credit in credits) / len(credits) if credits else None
