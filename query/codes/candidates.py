"""Generates code candidates: spans of a sign's words in reading order, also across lines, and barcode fields.

Gap widths are ignored, since they vary freely between labels.
"""

from __future__ import annotations

import re
from functools import lru_cache
from operator import attrgetter
from typing import Container, Iterator, NamedTuple, Sequence

from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord
from signscout.query.codes.barcode_fields import URL, parse_barcode_fields
from signscout.query.codes.code import Code, has_check_digit, is_date_or_time
from signscout.query.question_matching import MIN_DISTINCTIVE_LENGTH, get_printed_text

MAX_CODE_LENGTH = 64  # characters, of a code in several words
ANY_LENGTH = range(2**31)
_MIN_ALTERNATIVE_ODDS = 0.1  # against the best hypothesis. Lowering it gives more missing codes the status doubtful
_MAX_UNREPORTED_CONFIDENCE = 0.45  # the cap for a word below the reporting threshold
_MAX_LINES = 3  # that an unregistered code may span
# These separate a code from its caption, as in S/N:4471, No.4471 and (00)3401, where 0 may be recognized as O.
_CAPTION_END = re.compile(r"[\s;=|#]+|[:,](?!\d)|(?<!\d)[:,]|(?<=\([\dO]{2}\))|(?=\([\dO]{2}\))|(?<=\bN[OoRr]\.)")
_LENGTH = attrgetter("length")
parse_code_cached = lru_cache(maxsize=4096)(Code.from_text)  # signs repeat their words


class MatchWord(NamedTuple):
    """The fields of a word that code matching needs. An index stores them beside the full record."""

    text: str
    confidence: float
    line: int | None  # None for a word below the reporting threshold
    is_partial: bool = False  # it may be truncated
    alternatives: Sequence[str] = ()  # other likely hypotheses, as alphanumeric text
    time_s: float | None = None  # when it was visible, if its sign's best frame lacks it


class TokenSpan(NamedTuple):
    """Consecutive tokens of a TokenSequence."""

    key: str
    length: int  # of the key
    start: int
    stop: int
    token_mask: int  # one bit per token, so that an overlap test is one `&`


class TokenSequence:
    """A sign's words as tokens. A token is the smallest possible code: a word, or its part beside a caption."""

    def __init__(self, words: Sequence[MatchWord]) -> None:
        self.words = words
        tokens = [(code, text, i, word.line) for i, word in enumerate(words) for code, text in _split_tokens(word.text)]
        # A sentinel token removes the bounds checks at both ends, since its index is also -1.
        self._codes, self._texts, self._word_indices, self._line_indices = zip(*tokens, (Code("", ""), "", -1, -1))

    def list_spans(self, lengths: Container[int] = ANY_LENGTH) -> list[TokenSpan]:
        """Return the spans whose key length is in `lengths`, the longest first."""
        spans, codes, word_indices, line_indices = [], self._codes, self._word_indices, self._line_indices
        for start in range(len(codes) - 1):
            key = ""
            for last in range(start, len(codes) - 1):
                length = len(key := key + codes[last].key)
                if word_indices[last] != word_indices[start] and (
                    length > MAX_CODE_LENGTH or line_indices[last] is None
                ):
                    break
                if length in lengths:
                    spans.append(TokenSpan(key, length, start, last + 1, (2 << last) - (1 << start)))
        spans.sort(key=_LENGTH, reverse=True)
        return spans

    def compute_confidence(self, indices: range) -> float:
        words = self.words
        return words[indices[0]].confidence if len(indices) == 1 else min([words[i].confidence for i in indices])

    def parse_code(self, span: TokenSpan) -> Code:
        return self._codes[span.start] if span.stop - span.start == 1 else parse_code_cached(self.format_text(span))

    def get_word_range(self, span: TokenSpan) -> range:
        """Return the indices of the words that `span` covers."""
        return range(self._word_indices[span.start], self._word_indices[span.stop - 1] + 1)

    def format_text(self, span: TokenSpan) -> str:
        """Return `span` as printed, without isolated symbols such as the € of `25 €`."""
        if span.stop - span.start > 1 and self._is_word_aligned(span):
            return " ".join(
                [text for index in self.get_word_range(span) if (text := _strip_symbols(self.words[index].text))]
            )
        return " ".join(self._texts[span.start : span.stop])

    def count_full_lines(self, span: TokenSpan) -> int:
        """Return the number of lines that `span` fills, or 0 if it covers only part of a line."""
        first, last = self._line_indices[span.start], self._line_indices[span.stop - 1]
        if self._line_indices[span.start - 1] == first or self._line_indices[span.stop] == last:
            return 0
        return (last or 0) - (first or 0) + 1

    def is_standalone(self, span: TokenSpan) -> bool:
        """Return whether `span` is a single word, fills its lines, or has a valid check digit."""
        return self.is_single_word(span) or 0 < self.count_full_lines(span) <= _MAX_LINES or has_check_digit(span.key)

    def has_date_or_time(self, span: TokenSpan) -> bool:
        return any(map(is_date_or_time, self._texts[span.start : span.stop]))

    def find_continuation(self, span: TokenSpan, claimed_mask: int) -> str:
        """Return the adjacent token that may make `span` part of a longer code, such as the 567 of `100 234 567`.

        That is a number or a single letter on the same line, which is not in `claimed_mask`. After a token such as
        V-204, it counts only at the end of the line, because `V-204 10 BAR` is a code and a measure.
        """
        for inner, outer in (span.stop - 1, span.stop), (span.start, span.start - 1):
            if self._line_indices[inner] != self._line_indices[outer] or self._line_indices[inner] is None:
                continue
            key, (left, right) = self._codes[outer].key, sorted((inner, outer))
            is_group = key.isdigit() or len(key) == 1
            ends_line = outer > inner and self._line_indices[outer + 1] != self._line_indices[outer]
            is_eligible = is_group and not claimed_mask >> outer & 1 and (ends_line or self._codes[inner].key.isdigit())
            if is_eligible and self._are_separated_by_space(left, right):
                return self._texts[outer]
        return ""

    def _are_separated_by_space(self, left: int, right: int) -> bool:
        """Return whether only a space or a hyphen is between the tokens `left` and `right`, and no list punctuation."""
        first, second = self._word_indices[left], self._word_indices[right]
        joint = self.words[first].text[-1] + self.words[second].text[0]
        return first != second and joint.replace("-", "0").isalnum()

    def is_single_word(self, span: TokenSpan) -> bool:
        """Return whether `span` is exactly one word or one token."""
        if self._word_indices[span.start] != self._word_indices[span.stop - 1]:
            return False
        return span.stop - span.start == 1 or self._is_word_aligned(span)

    def _is_word_aligned(self, span: TokenSpan) -> bool:
        indices = self._word_indices
        return bool(indices[span.start - 1] != indices[span.start] and indices[span.stop] != indices[span.stop - 1])


def build_match_words(sign: TrackedSign) -> list[MatchWord]:
    """Return the words of `sign` in `list_all_words` order. A short low-confidence word is an empty placeholder."""
    reported = [_build_match_word(word, index, sign) for index, line in enumerate(sign.lines) for word in line]
    low_confidence = [
        _build_match_word(word, None, sign)._replace(
            confidence=min(word.confidence, _MAX_UNREPORTED_CONFIDENCE), is_partial=True
        )
        if len(word.alphanumeric_text) >= MIN_DISTINCTIVE_LENGTH
        else MatchWord("", 0.0, None)
        for word in sign.low_confidence_words
    ]
    return reported + low_confidence


def iter_token_sequences(words: Sequence[MatchWord], symbology: str | None) -> Iterator[TokenSequence]:
    """Yield one sequence for text `words`, or for a barcode one per interpretation, with a line per field."""
    if not symbology:
        yield TokenSequence(words)
        return
    for fields in parse_barcode_fields(words[0].text, symbology):
        parts = ((part, line) for line, field in enumerate(fields) for part in field.split())
        yield TokenSequence([words[0]._replace(text=part, line=line) for part, line in parts])


def iter_alternatives(word: MatchWord) -> Iterator[str]:
    """Yield the other texts that `word` may be."""
    if word.text.isdigit() and word.text != (unpadded := word.text.lstrip("0") or "0"):
        yield unpadded  # a spreadsheet stores 00204 as 204
    key = Code.from_text(word.text).key
    for alternative in word.alternatives:
        # An alternative has no punctuation: for the text 10.5, the alternative 106 means 10.6.
        yield Code(alternative, "").format_like(key) if len(key) - key.count(".") == len(alternative) else alternative


def _build_match_word(word: TrackedWord, line: int | None, sign: TrackedSign) -> MatchWord:
    alternatives = [text for text, odds in word.alternatives.items() if odds >= _MIN_ALTERNATIVE_ODDS]
    nearest = (min(max(first_s, sign.best_s), last_s) for first_s, last_s in get_recognized_spans(word))
    time_s = min(nearest, key=lambda time_s: abs(time_s - sign.best_s))
    visible_s = None if time_s == sign.best_s else time_s
    return MatchWord(get_printed_text(word), float(word.confidence), line, word.partial, alternatives, visible_s)


def get_recognized_spans(word: TrackedWord) -> Sequence[tuple[float, float]]:
    """Return when `word` was recognized. Its `spans_s` start with its sign's, which is too early on a slide."""
    return [word.read_s] if word.read_s else word.spans_s


def _strip_symbols(text: str) -> str:
    return " ".join(part for part in text.split() if Code.from_text(part).key) if " " in text else text


@lru_cache(maxsize=4096)
def _split_tokens(text: str) -> list[tuple[Code, str]]:
    """Return the tokens of the word `text`. A URL is one token, so that the 1042 of ?id=1042 is no candidate."""
    parts = [text] if "/" in text and URL.match(text) else _CAPTION_END.split(text)
    return [(code, part) for part in parts if (code := Code.from_text(part)).key]
