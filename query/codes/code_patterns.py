"""The formats that identify an unregistered code: a registered code's shape, a user's pattern, or any digit."""

from __future__ import annotations

import re
import string
from functools import cached_property, lru_cache
from typing import Callable, Collection, Container, Protocol

from signscout.pipeline.errors import InputError
from signscout.query.codes.candidates import MAX_CODE_LENGTH, MatchWord, TokenSequence, TokenSpan
from signscout.query.codes.code import Code, are_shapes_compatible, compute_mask, has_check_digit
from signscout.query.normalization import fold_input

NO_MATCH, POSSIBLE_MATCH, DEFINITE_MATCH = range(3)  # a possible match consists of words that may be unrelated
_MIN_DISTINCTIVE_GROUPS = 3  # A 03 01 is probably a code with missed hyphens, and MAX 105 is not
_MIN_SINGLE_LINE_LENGTH, _MIN_MULTILINE_LENGTH = 7, 10  # from these lengths, an accidental shape match is unlikely
_MIN_CODE_LENGTH, _MAX_GROUP_LENGTH = 3, 4  # characters; a group is a word within a code, as in RACK 12


class CodeFormat(Protocol):
    def rate_span(self, sequence: TokenSequence, span: TokenSpan) -> int: ...

    def rank_span(self, sequence: TokenSequence, span: TokenSpan) -> float:
        """Return the priority of `span` among overlapping spans; the highest is selected."""


class ShapeFormat:
    """Matches the registered shapes that contain a digit. Any other shape would match every word of its length."""

    def __init__(
        self,
        keys: Collection[str],
        shapes: Collection[str],
        spaced: Container[str],
        accepts_date_or_time: Callable[[str], bool],
    ) -> None:
        self._keys, self._spaced, self._accepts_date_or_time = keys, spaced, accepts_date_or_time
        self._shapes: dict[str, set[str]] = {}  # by their masks
        for shape in (shape for shape in shapes if "9" in shape):
            self._shapes.setdefault(shape.replace("-", ""), set()).add(shape)

    def rate_span(self, sequence: TokenSequence, span: TokenSpan) -> int:
        if not (shapes := self._shapes.get(compute_mask(span.key))) or not sequence.is_standalone(span):
            return NO_MATCH
        if sequence.has_date_or_time(span) and not self._accepts_date_or_time(span.key):
            return NO_MATCH
        code, text = sequence.parse_code(span), sequence.format_text(span)
        if code.shape not in shapes and Code.from_text(text.replace(" ", "")).shape not in shapes:
            # A register or a barcode may omit separators, but dates and prices then match too.
            is_distinctive = span.length >= _MIN_MULTILINE_LENGTH or _extract_alpha(span.key) in self._alpha_keys
            is_candidate = is_distinctive and sequence.count_full_lines(span) < 2
            is_compatible = is_candidate and any(are_shapes_compatible(code.shape, shape) for shape in shapes)
            return DEFINITE_MATCH if is_compatible or has_check_digit(span.key) else NO_MATCH
        if " " not in text or (code.shape in self._spaced and sequence.count_full_lines(span) == 1):
            return DEFINITE_MATCH
        return (
            DEFINITE_MATCH
            if _is_informative(sequence, span) or _extract_alpha(span.key) in self._alpha_keys
            else POSSIBLE_MATCH
        )

    def rank_span(self, sequence: TokenSequence, span: TokenSpan) -> float:
        return span.length

    @cached_property
    def _alpha_keys(self) -> set[str]:
        return set(map(_extract_alpha, self._keys)) - {""}


class Pattern:
    """A regular expression that matches a word as printed, or with its separators removed or restored."""

    def __init__(self, pattern: str) -> None:
        if not isinstance(pattern, str) or not pattern:
            raise InputError(f"pattern must be a non-empty string, got {pattern!r}")
        if posix := re.search(r"\[:[a-z]+:\]", pattern):
            raise InputError(f"pattern {pattern!r} has the POSIX class {posix[0]}; use a range such as [0-9] or [A-Z]")
        # Fold Ü to U, as in a word's `text`.
        folded_pattern = "".join(
            fold_input(char) if char.isalpha() and not char.isascii() else char for char in pattern
        )
        try:
            self._matches = re.compile(folded_pattern, re.IGNORECASE).fullmatch
        except (re.error, ValueError, OverflowError) as error:
            raise InputError(f"the pattern {pattern!r} is not a regular expression: {error}") from error
        self.text, self.has_space = pattern, bool(re.search(r" |\\s", pattern))
        self._separators = ["-", *(separator for separator in "/_" if separator in pattern), *" " * self.has_space]
        self._literals = set(re.findall(r"[A-Z]+", re.sub(r"\[.*?\]|\\.", " ", folded_pattern).upper()))
        self.matches_cached = lru_cache(maxsize=4096)(self.matches_text)

    def matches_text(self, text: str) -> bool:
        """Return whether `text` matches. For several words, `rate_span` applies further conditions."""
        matches, uppercase, code = self._matches, fold_input(text), Code.from_text(text)
        if matches(text) or matches(uppercase.strip(string.punctuation)) or matches(uppercase) or matches(code.key):
            return bool(code.key)
        if "-" not in code.shape:
            return False
        groups = code.groups
        has_points = len(groups) >= _MIN_DISTINCTIVE_GROUPS and matches(".".join(groups))  # two groups are a decimal
        return bool(has_points) or any(matches(separator.join(groups)) for separator in self._separators)

    def rate_span(self, sequence: TokenSequence, span: TokenSpan) -> int:
        if not (is_standalone := sequence.is_standalone(span)) and not self.has_space:
            return NO_MATCH
        if not self.matches_cached(text := sequence.format_text(span)):
            return NO_MATCH
        if sequence.has_date_or_time(span) and not self._matches(text):
            return NO_MATCH
        if " " not in text or (self.has_space and self._matches(fold_input(text).strip(string.punctuation))):
            return DEFINITE_MATCH
        if is_standalone and (_is_informative(sequence, span) or _extract_alpha(span.key) in self._literals):
            return DEFINITE_MATCH
        return POSSIBLE_MATCH if is_standalone and self._matches(span.key) else NO_MATCH

    def rank_span(self, sequence: TokenSequence, span: TokenSpan) -> float:
        """Return the priority of `span`. Single words rank first, or `V-.*` would consume adjacent words."""
        return span.length + (0 if self.has_space or " " in sequence.format_text(span) else MAX_CODE_LENGTH)


class GenericFormat:
    """For an index used as a register: matches a word with a digit, or a line of short groups such as A 03 01."""

    def rate_span(self, sequence: TokenSequence, span: TokenSpan) -> int:
        if span.length < _MIN_CODE_LENGTH or span.key.isalpha() or sequence.has_date_or_time(span):
            return NO_MATCH
        if sequence.is_single_word(span) or (
            sequence.count_full_lines(span) == 1 and _are_groups(sequence.format_text(span))
        ):
            return DEFINITE_MATCH
        return DEFINITE_MATCH if has_check_digit(span.key) else NO_MATCH

    def rank_span(self, sequence: TokenSequence, span: TokenSpan) -> float:
        return span.length


class FormatUnion:
    """Matches any of several formats, such as a location's and an item's."""

    def __init__(self, *formats: CodeFormat) -> None:
        self._formats = formats

    def rate_span(self, sequence: TokenSequence, span: TokenSpan) -> int:
        return max(code_format.rate_span(sequence, span) for code_format in self._formats)

    def rank_span(self, sequence: TokenSequence, span: TokenSpan) -> float:
        return max(member.rank_span(sequence, span) for member in self._formats if member.rate_span(sequence, span))


def matches_format(text: str, code_format: CodeFormat) -> bool:
    """Return whether `text`, as a line of its own, matches `code_format`."""
    sequence = TokenSequence([MatchWord(part, 1.0, 0) for part in text.split()])
    return any(code_format.rate_span(sequence, span) for span in sequence.list_spans({len(Code.from_text(text).key)}))


@lru_cache(maxsize=1024)
def _are_groups(text: str) -> bool:
    return all(word.isdigit() or (word.isalnum() and len(word) <= _MAX_GROUP_LENGTH) for word in text.split())


def _is_informative(sequence: TokenSequence, span: TokenSpan) -> bool:
    if has_check_digit(span.key) or span.length >= _MIN_MULTILINE_LENGTH:
        return True
    has_groups = len(Code.from_text(sequence.format_text(span)).groups) >= _MIN_DISTINCTIVE_GROUPS
    return sequence.count_full_lines(span) == 1 and (has_groups or span.length >= _MIN_SINGLE_LINE_LENGTH)


def _extract_alpha(key: str) -> str:
    return "".join(filter(str.isalpha, key))
