"""Compares an answer's words with the truth, for the flight and benchmark pages."""

from __future__ import annotations

from typing import NamedTuple

from signscout.formats.answers import NEVER_SEEN
from signscout.query.score import QuestionScore

MIN_CREDIT = 0.5  # a word with less credit is graded as missed or extra


class GradedWord(NamedTuple):
    text: str
    grade: str = ""  # right, near, missed or extra


def get_score_sort_key(score: QuestionScore | None) -> tuple[float, float]:
    """Return a key that sorts the lowest `score` first, and questions without a truth last."""
    if not score:
        return 2.0, 2.0
    return 1.0 if score.correctness is None else score.correctness, 1.0 if score.precision is None else score.precision


def grade_words(score: QuestionScore) -> list[GradedWord]:
    words = []
    for word, earned, partner in score.reported:
        grade = "right" if earned == 1 else "near" if earned >= MIN_CREDIT else "extra"
        words.append(GradedWord(f"{word} for {partner}" if grade == "near" else word, grade))
    matched = {credit.matched_word for credit in score.reported if credit.similarity >= MIN_CREDIT}
    missed = (word for word, earned, _ in score.true_words if earned < 1 and word not in matched and word != NEVER_SEEN)
    return words + [GradedWord(word, "missed") for word in missed]
