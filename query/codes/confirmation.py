"""Decides whether a match is confirmed, by its odds against similar codes, and explains why it is not."""

from __future__ import annotations

import math
from typing import Sequence

from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD
from signscout.query.codes.candidates import MatchWord, iter_alternatives, parse_code_cached
from signscout.query.codes.code import has_check_digit, is_container
from signscout.query.codes.code_index import CodeIndex

# A match is wrong only if a similar code was misread. If no near-duplicate is registered, that code is unregistered,
# and its prior decays with each character beyond `_SHORT_CODE_LENGTH`. The decay stops at `MIN_PRIOR`, since serial
# numbers are consecutive. A check digit rejects nine in ten of the remaining errors.
_PRIOR_DECAY_PER_CHARACTER, MIN_PRIOR, _SHORT_CODE_LENGTH, CHECK_DIGIT_PASS_RATE = 0.4, 0.1, 3, 0.1
# Among registered near-duplicates every error is plausible, unless each alternative hypothesis has a mask that no
# registered code has. This fraction of the error probability is then reserved for the hypotheses that were not stored.
_UNEXPLAINED_ERROR_FRACTION = 0.25


def explain_confidence(confidence: float, error_prior: float, detail: str = "") -> str:
    """Return an empty string if `confidence` confirms a match against `error_prior`, and else the reason."""
    posterior_scale = confidence + (1 - confidence) * error_prior
    if confidence >= HIGH_CONFIDENCE_THRESHOLD or confidence > HIGH_CONFIDENCE_THRESHOLD * posterior_scale:
        return ""
    return f"It was read with a confidence of {confidence:.2f}{f', and {detail}' if detail else ''}."


def estimate_error_prior(code_index: CodeIndex, words: Sequence[MatchWord], key: str) -> tuple[float, str]:
    """Return the prior odds that `words` are a misread of a code other than `key`, and what raises those odds."""
    error_prior = max(MIN_PRIOR, _PRIOR_DECAY_PER_CHARACTER ** max(0, len(key) - _SHORT_CODE_LENGTH))
    if code_index.has_verified_check_digit(key):
        return (1.0 if code_index.has_near_duplicate(key) else error_prior) * CHECK_DIGIT_PASS_RATE, ""
    detail = ""
    if words[0].is_partial or words[-1].is_partial:
        error_prior, detail = 1.0, "one of its ends may be hidden"
    elif is_container(key) and not has_check_digit(key):
        error_prior, detail = 1.0, "its check digit is wrong"
    if not code_index.has_near_duplicate(key):
        return error_prior, detail
    if _is_error_explained(code_index, words, key):
        return max(error_prior, _UNEXPLAINED_ERROR_FRACTION), detail
    return math.inf, detail or "the register has a code that differs by one character"


def _is_error_explained(code_index: CodeIndex, words: Sequence[MatchWord], key: str) -> bool:
    """Return whether `words` spell `key`, and the low-confidence ones have only alternatives of unregistered masks."""
    keys = [parse_code_cached(word.text).key for word in words]
    has_alternatives = all(word.alternatives or word.confidence >= HIGH_CONFIDENCE_THRESHOLD for word in words)
    variants = (
        "".join([*keys[:index], parse_code_cached(text).key, *keys[index + 1 :]])
        for index, word in enumerate(words)
        for text in iter_alternatives(word)
    )
    return "".join(keys) == key and has_alternatives and not any(map(code_index.has_mask, variants))
