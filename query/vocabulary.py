"""The expected words from a vocabulary or a pattern, and the filter that `--only` applies."""

from __future__ import annotations

from functools import cached_property
from typing import Iterable, Sequence

from signscout.formats.vocabulary import Vocabulary, load_vocabulary
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Expected, WordSelector
from signscout.pipeline.tracking.signs import TrackedSign, filter_sign_words
from signscout.query.aggregator import Answer, has_overlap
from signscout.query.codes.candidates import MatchWord
from signscout.query.codes.code_matching import REGISTERED, CodeMatcher
from signscout.query.codes.code_patterns import Pattern
from signscout.query.normalization import split_words


class ExpectedWords:
    def __init__(self, entries: Iterable[str], pattern: Pattern | None) -> None:
        self._entries, self._pattern = list(entries), pattern
        entry_parts = [parts for parts in map(split_words, self._entries) if parts]
        self.words = {"".join(parts) for parts in entry_parts}
        # Parts are included, since the V and the 204 of V-204 may be recognized as separate words.
        with_parts = frozenset(self.words.union(*entry_parts))
        matches_pattern = pattern.matches_cached if pattern else frozenset().__contains__  # a lambda cannot be pickled
        self.expected = Expected(with_parts, split_words, matches_pattern, pattern.text if pattern else "")

    def select_matching(self, printed: Sequence[str]) -> set[int]:
        """Return the indices of the `printed` words that match, alone or in sequence. NOW HERE is not NOWHERE."""
        matches = self._matcher.match_codes([MatchWord(text, 1.0, 0) for text in printed])
        accepted = (
            match for match in matches if match.match_type == REGISTERED or (self._pattern and match.is_confirmed)
        )
        return {i for match in accepted if len(match.words) == 1 or not match.code.key.isalpha() for i in match.words}

    @cached_property
    def _matcher(self) -> CodeMatcher:
        return CodeMatcher(self._entries, self._pattern)


def build_expected_words(
    vocabulary: Vocabulary | None, pattern: str | None, column: str | None = None, only: bool = False
) -> ExpectedWords:
    if vocabulary is None and column is not None:
        raise InputError(f"column={column!r} selects a vocabulary column, but no vocabulary was given")
    if vocabulary is None and pattern is None:
        raise InputError("`only` filters by expected words; give a vocabulary or a pattern")
    expression = None if pattern is None or (pattern == "" and vocabulary is not None) else Pattern(pattern)
    expected = ExpectedWords([] if vocabulary is None else load_vocabulary(vocabulary, column, only), expression)
    if vocabulary is not None and not expected.words:
        raise InputError("the vocabulary is empty: expected at least one word with a letter or digit")
    return expected


def filter_answers(answers: dict[str, Answer], signs: Sequence[TrackedSign], only: WordSelector) -> dict[str, Answer]:
    """Return `answers` with just the words that `only` selects. The question itself need not match."""
    matching = [word for sign in signs for word in filter_sign_words(sign, only).words]

    def filter_answer(answer: Answer) -> Answer:
        retained = {
            part
            for word in matching
            if has_overlap(word.spans_s, answer.appearances)
            for part in split_words(word.text)
        }
        return answer._replace(words=[word for word in answer.words if word in retained])

    return {question: filter_answer(answer) for question, answer in answers.items()}
