"""Matches questions to recognized words: exactly, or else through likely recognition errors."""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import Collection, Iterator, NamedTuple, Sequence

from Levenshtein import distance

from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord
from signscout.pipeline.tracking.similarity import compute_match_probability
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD
from signscout.query.normalization import Substring, iter_substrings, remove_substring, split_words

MIN_DISTINCTIVE_LENGTH = 4  # characters: a false positive is unlikely to equal a word this long
MAX_FRAGMENTS = 3  # into which false spaces may split a word, as in A 03 01
# The minimum odds, against the best hypothesis, for an alternative to match a question that has an exact match
# elsewhere, and one that has none. Lower values recover more recognition errors, and add more false matches.
_MIN_ODDS_IF_SEEN, _MIN_ODDS_IF_UNSEEN = 0.2, 0.002
# An unmatched question of `_MIN_FUZZY_LENGTH` letters may be a few edits from a word with a high match probability.
# From `_MIN_TYPO_LENGTH` letters, it may be one edit from any word.
_MIN_FUZZY_LENGTH, _MIN_TYPO_LENGTH, _FUZZY_MATCH_THRESHOLD = 5, 8, 0.6


class WordKey(NamedTuple):
    """A sign's index, and a word's index in `list_all_words` of that sign."""

    sign: int
    word: int


class QuestionMatch(NamedTuple):
    term: str
    key: WordKey
    remainder: list[str]  # the parts of the word outside the match
    corrected_words: list[str]  # the complete word, corrected by the question


def list_all_words(sign: TrackedSign) -> list[TrackedWord]:
    return [*sign.words, *sign.low_confidence_words]


def get_printed_text(word: TrackedWord) -> str:
    return word.printed or word.text


def find_matches(
    signs: Sequence[TrackedSign], query_terms: Collection[str], already_matched: bool = False
) -> dict[str, list[QuestionMatch]]:
    """Return the matches in `signs` of each of `query_terms`.

    Strategies run in order of reliability, each only for terms still unmatched. `already_matched` means that other
    signs of the video match every term.
    """
    words = {
        WordKey(sign_index, index): word
        for sign_index, sign in enumerate(signs)
        for reported_count in [len(sign.words)]
        for index, word in enumerate(list_all_words(sign))
        if index < reported_count or len(word.alphanumeric_text) >= MIN_DISTINCTIVE_LENGTH
    }
    matches: dict[str, list[QuestionMatch]] = defaultdict(list)
    unseen = set(query_terms)
    inexact_words = {key: word for key, word in words.items() if word.alphanumeric_text not in query_terms}

    def add_matches(*strategies: Iterator[QuestionMatch]) -> None:
        for match in itertools.chain(*strategies):
            matches[match.term].append(match)
        unseen.difference_update(query_terms if already_matched else matches)

    add_matches(_match_exact(words, unseen), _match_alternatives(inexact_words, unseen, _MIN_ODDS_IF_SEEN))
    add_matches(_match_alternatives(inexact_words, unseen, _MIN_ODDS_IF_UNSEEN))
    add_matches(_match_split_words(signs, unseen), _match_joined_words(words, unseen))
    add_matches(_match_fuzzy(inexact_words, unseen))
    return dict(matches)


def _match_exact(words: dict[WordKey, TrackedWord], query_terms: set[str]) -> Iterator[QuestionMatch]:
    max_length = max(map(len, query_terms), default=0)
    for key, word in words.items():
        first_by_term: dict[str, Substring] = {}
        for substring in iter_substrings(word.text, max_runs=max_length):
            if substring.normalized_text in query_terms:
                first_by_term.setdefault(substring.normalized_text, substring)
        for term, substring in first_by_term.items():
            yield QuestionMatch(term, key, remove_substring(substring, word.text), split_words(word.text))


def _match_alternatives(
    words: dict[WordKey, TrackedWord], query_terms: set[str], min_odds: float
) -> Iterator[QuestionMatch]:
    for key, word in words.items():
        candidates = (
            (odds, text)
            for text, odds in word.alternatives.items()
            if text in query_terms and _is_plausible_alternative(word, text, odds)
        )
        odds, term = max(candidates, default=(0, ""))
        if odds >= min_odds:
            yield QuestionMatch(term, key, [], [term])


def _is_plausible_alternative(word: TrackedWord, term: str, odds: float) -> bool:
    """Return whether the alternative `term`, with `odds`, may replace `word`.

    Similar codes really exist, so a high-confidence digit never changes, and low odds never turn V-204 into P-204.
    """
    if word.confidence < HIGH_CONFIDENCE_THRESHOLD or word.alphanumeric_text.isalpha():
        return True
    is_a_word = term.isalpha() and not word.alphanumeric_text.isdigit()  # such as PUMPS, recognized as PUMP5
    keeps_digits = len(term) == len(word.alphanumeric_text) and all(
        recognized == queried for recognized, queried in zip(word.alphanumeric_text, term) if recognized.isdigit()
    )
    return odds >= _MIN_ODDS_IF_SEEN and (is_a_word or keeps_digits)


def _match_split_words(signs: Sequence[TrackedSign], query_terms: set[str]) -> Iterator[QuestionMatch]:
    """Yield matches of `query_terms` that false spaces split, as when a faint hyphen is missed."""
    for sign_index, sign in enumerate(signs if query_terms else ()):
        word_indices = itertools.count()
        for line in (
            [(WordKey(sign_index, next(word_indices)), word.alphanumeric_text) for word in line] for line in sign.lines
        ):
            for start, count in itertools.product(range(len(line)), range(2, MAX_FRAGMENTS + 1)):
                keys, parts = zip(*line[start : start + count])
                joined = "".join(parts)
                if len(keys) == count and joined in query_terms and len(joined) >= MIN_DISTINCTIVE_LENGTH:
                    yield from (QuestionMatch(joined, key, [], [joined] if key == keys[0] else []) for key in keys)


def _match_joined_words(words: dict[WordKey, TrackedWord], query_terms: set[str]) -> Iterator[QuestionMatch]:
    """Yield matches of `query_terms` that a missed space joined to an adjacent word."""
    for key, word in words.items():
        for parts in ([word.alphanumeric_text[:gap], word.alphanumeric_text[gap:]] for gap in word.gaps):
            for part, remainder in (parts, parts[::-1]):
                if part in query_terms and len(part) > 2:
                    yield QuestionMatch(part, key, [remainder], parts)


def compute_max_edits(term: str) -> int:
    """Return the maximum edit distance of a fuzzy match of `term`. Only its letters count, not its digits."""
    letter_count = sum(map(str.isalpha, term))
    return letter_count // 3 if letter_count >= _MIN_FUZZY_LENGTH else 0


def _match_fuzzy(words: dict[WordKey, TrackedWord], query_terms: set[str]) -> Iterator[QuestionMatch]:
    """Yield matches of blurred words or mistyped `query_terms`. WAREHOUSE-12 is not a typo of WAREHOUSE-13."""
    allowed = sorted((term, max_edits) for term in query_terms if (max_edits := compute_max_edits(term)))
    for key, word in words.items():
        for term, max_edits in allowed:
            if (edit_count := distance(term, word.alphanumeric_text, score_cutoff=max_edits)) > max_edits:
                continue
            if (
                compute_match_probability(word, word._replace(text=term, confidence=1.0, alternatives={}))
                > _FUZZY_MATCH_THRESHOLD
            ):
                yield QuestionMatch(term, key, [], [term])
            elif edit_count == 1 and term.isalpha() and len(term) >= _MIN_TYPO_LENGTH:
                yield QuestionMatch(term, key, [], split_words(word.text))
