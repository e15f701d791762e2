"""The probability that two recognitions are the same text, which tracking, deduplication and search all use."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

from Levenshtein import distance

from signscout.pipeline.text import is_code
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD

# The weights of the logistic model on `compute_match_features`; `python -m signscout.evaluate.similarity` fits them.
WEIGHTS = (3.86, 0.46, -3.55, -0.74, 3.29)
MATCH_THRESHOLD, _MISMATCH_THRESHOLD = 0.5, 0.1  # a match above the first probability, a mismatch below the second


class ComparableWord(Protocol):
    """A WordRecognition or a TrackedWord."""

    @property
    def normalized_text(self) -> str: ...
    @property
    def hypotheses(self) -> dict[str, float]: ...
    @property
    def confidence(self) -> float: ...
    @property
    def is_truncated(self) -> bool: ...
    @property
    def may_be_truncated(self) -> tuple[bool, bool]: ...


class FragmentSpan(NamedTuple):
    """The position of a fragment in the complete word, as fractions of its length."""

    start: float = 0.0
    end: float = 1.0


def compute_match_probability(first: ComparableWord, second: ComparableWord) -> float:
    """Return the probability that `first` and `second` are the same string, of which either may be a fragment."""
    both_truncated = first.may_be_truncated[0] and second.may_be_truncated[0]
    is_equal = first.normalized_text == second.normalized_text
    if is_equal or (both_truncated and get_visible_text(first) == get_visible_text(second)):
        return 1.0
    if locate_fragment(first, second):
        return 1.0
    is_truncated = first.is_truncated or second.is_truncated
    if min(first.confidence, second.confidence) >= HIGH_CONFIDENCE_THRESHOLD and not is_truncated:
        return 0.0
    logit = sum(weight * feature for weight, feature in zip(WEIGHTS, compute_match_features(first, second)))
    return 1 / (1 + math.exp(-logit))


def is_mismatch(first: ComparableWord, second: ComparableWord) -> bool:
    """Return whether `first` and `second` differ. Likely codes need less evidence, since a lost code is worse."""
    is_likely = min(first.confidence, second.confidence) > MATCH_THRESHOLD
    are_codes = is_likely and is_code(first.normalized_text + second.normalized_text)
    threshold = (
        MATCH_THRESHOLD if are_codes and not (first.is_truncated or second.is_truncated) else _MISMATCH_THRESHOLD
    )
    return compute_match_probability(first, second) < threshold


def compute_match_features(first: ComparableWord, second: ComparableWord) -> tuple[float, ...]:
    """Return the match features of `first` and `second`, chiefly the CTC probability that they are the same string.

    The beam retains few hypotheses, and blur may exclude the true one, so the edit distance and the lower confidence
    are features too. Similarity counts only for words, since consecutive codes are one edit apart.
    """
    agreement = sum(probability * second.hypotheses.get(text, 0.0) for text, probability in first.hypotheses.items())
    fragment, complete = sorted((first, second), key=lambda word: len(word.normalized_text))
    length, longer = len(fragment.normalized_text), complete.normalized_text
    parts = (longer[:length], longer[-length:]) if fragment.is_truncated else (longer,)
    edit_rate = min(distance(fragment.normalized_text, part) / len(part) for part in parts)
    min_confidence = min(first.confidence, second.confidence) / (2 if first.is_truncated or second.is_truncated else 1)
    return (
        1.0,
        math.log(agreement + 1e-4),
        edit_rate,
        math.log((min_confidence + 0.01) / (1.01 - min_confidence)),
        0.0 if is_code(first.normalized_text + second.normalized_text) else (1 - edit_rate) ** 2,
    )


def get_visible_text(word: ComparableWord) -> str:
    """Return the normalized text of `word`, without a leading hyphen that truncation made look like a minus sign."""
    return word.normalized_text.lstrip("-") if word.may_be_truncated[0] else word.normalized_text


def locate_fragment(first: ComparableWord, second: ComparableWord) -> FragmentSpan | None:
    """Return the span of the shorter of `first` and `second` in the longer, or None if it is not a fragment of it."""
    fragment, complete = sorted((first, second), key=lambda word: len(get_visible_text(word)))
    text, (start, end), longer = get_visible_text(fragment), fragment.may_be_truncated, complete.normalized_text
    if (fraction := len(text) / len(get_visible_text(complete))) < 1:
        # The character at the occluding edge may be wrong, unless the fragment has high confidence.
        ignored = int(len(text) > 1 and (fragment.is_truncated or fragment.confidence < HIGH_CONFIDENCE_THRESHOLD))
        if end and longer.startswith(text[: len(text) - ignored]):
            return FragmentSpan(0.0, fraction)
        if start and longer.endswith(text[ignored:]):
            return FragmentSpan(1 - fraction, 1.0)
        if start and end and (index := longer.find(text[1:-1], 1)) > 0 and len(text) > 3:
            return FragmentSpan((index - 1) / len(longer), (index - 1) / len(longer) + fraction)
    return None
