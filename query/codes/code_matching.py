"""Matches a sign's words to codes, for registers, vocabularies, patterns, searches and earlier indexes.

The longest registered code consumes its tokens. A remaining span with a code's format is an unregistered code.
"""

from __future__ import annotations

from functools import partial
from itertools import combinations
from typing import Iterator, NamedTuple, Sequence

from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD
from signscout.query.codes.candidates import (
    ANY_LENGTH,
    MatchWord,
    TokenSequence,
    TokenSpan,
    iter_alternatives,
    iter_token_sequences,
    parse_code_cached,
)
from signscout.query.codes.code import Code, list_zero_paddings
from signscout.query.codes.code_index import CodeIndex
from signscout.query.codes.code_patterns import DEFINITE_MATCH, CodeFormat
from signscout.query.codes.confirmation import (
    CHECK_DIGIT_PASS_RATE,
    MIN_PRIOR,
    estimate_error_prior,
    explain_confidence,
)

REGISTERED, MISREAD, UNREGISTERED = range(3)  # a registered code; a possible misread of one; any other code
_MAX_HOMOGLYPH_PROBABILITY = 0.7  # for a code that differs from the recognized text by O/0 or I/1


class CodeMatch(NamedTuple):
    code: Code  # the registered code if there is one, else the recognized code
    match_type: int
    unconfirmed_reason: str  # a sentence that says why the match is unconfirmed, or empty
    confidence: float  # the minimum over its words
    printed_text: str
    words: range  # their indices in the sign
    may_be_fragment: bool = False  # an adjacent token may continue it

    @property
    def is_confirmed(self) -> bool:
        return not self.unconfirmed_reason


class CodeMatcher:
    def __init__(self, registered: Sequence[str] = (), code_format: CodeFormat | None = None) -> None:
        """Without `code_format`, an unregistered code must have the shape of a `registered` code."""
        self.code_index = CodeIndex(registered)
        self._code_format = code_format or self.code_index.code_format
        self._key_lengths = self.code_index.lengths | self.code_index.fragment_lengths
        self._lengths = ANY_LENGTH if code_format else self._key_lengths

    def match_codes(self, words: Sequence[MatchWord], symbology: str | None = None) -> list[CodeMatch]:
        if not symbology:
            return self._match_sequence(TokenSequence(words))
        results = [self._match_sequence(sequence) for sequence in iter_token_sequences(words, symbology)]
        best = max(results, key=lambda result: (any(match.match_type == REGISTERED for match in result), bool(result)))
        registered = [match for match in best if match.match_type == REGISTERED]  # the other fields are its attributes
        if registered and results[0] and best is not results[0] and symbology.startswith("Code39"):
            reason = "The barcode's last character is either a check character or part of a longer code."
            registered = [match._replace(unconfirmed_reason=reason) for match in registered]
        return [match._replace(words=range(1)) for match in registered or best]

    def _match_sequence(self, sequence: TokenSequence) -> list[CodeMatch]:
        matches: list[CodeMatch] = []
        match_spans, remaining, used_mask = [], [], 0
        for span in sequence.list_spans(self._lengths):
            is_candidate = span.length in self._key_lengths and not span.token_mask & used_mask
            if is_candidate and (span_matches := self._match_registered(sequence, span)):
                matches += span_matches
                match_spans += [span] * len(span_matches)
                used_mask |= span.token_mask
            else:
                remaining.append(span)
        for index, (match, span) in enumerate(zip(matches, match_spans)):
            continuation = sequence.find_continuation(span, used_mask)
            if continuation and not self.code_index.has_verified_check_digit(span.key):
                matches[index] = match._replace(
                    unconfirmed_reason=f"It is next to {continuation}, so it may be part of a longer code.",
                    may_be_fragment=True,
                )
        unmatched = []
        for span in remaining:
            if not span.token_mask & used_mask:
                unmatched.append(span)
                continue
            extends_match = span.token_mask & ~used_mask and span.length in self._key_lengths
            if extends_match and self.code_index.code_format.rate_span(sequence, span) == DEFINITE_MATCH:
                # A-03 may be only a prefix of A 03 01, if that has the shape of other registered codes.
                span_words = set(sequence.get_word_range(span))
                reason = f"It may be part of the longer code {sequence.format_text(span)}."
                matches = [
                    match._replace(unconfirmed_reason=reason, may_be_fragment=True)
                    if span_words > set(match.words)
                    else match
                    for match in matches
                ]
        if unmatched:
            matches += self._match_unregistered(sequence, unmatched)
        if self._key_lengths and (misreads := self._match_misreads(sequence, unmatched)):
            # A high-confidence match of one code is no evidence for a near-duplicate.
            confident_indices = {
                index for match in matches if match.confidence >= HIGH_CONFIDENCE_THRESHOLD for index in match.words
            }
            matches += [match for match in misreads if not confident_indices.issuperset(match.words)]
        return matches

    def _match_registered(self, sequence: TokenSequence, span: TokenSpan) -> list[CodeMatch]:
        code_index, length, build_match = self.code_index, span.length, partial(self._build_match, sequence, span)
        if sequence.has_date_or_time(span) and not code_index.accepts_date_or_time(span.key):
            return []
        if length in code_index.lengths:
            if code_index.is_unique_match(recognized := sequence.parse_code(span)):
                return [build_match(recognized)]
            if codes := code_index.find_compatible(recognized):
                is_unique = all(code_index.are_equivalent(*pair) for pair in combinations(codes, 2))
                return [build_match(code, float(is_unique or code == recognized)) for code in codes]
            if codes := code_index.find_homoglyph_variants(span.key):
                return [build_match(code, _MAX_HOMOGLYPH_PROBABILITY / len(codes) ** 2) for code in codes]
        # A check digit and a UPC's first digit are printed apart and often missed. The other digits determine them.
        is_fragment = length in code_index.fragment_lengths and sequence.count_full_lines(span)
        if is_fragment and len(codes := code_index.complete_fragment(span.key)) == 1:
            match = build_match(codes[0])
            return [match._replace(unconfirmed_reason=explain_confidence(match.confidence, MIN_PRIOR))]
        return []

    def _build_match(
        self, sequence: TokenSequence, span: TokenSpan, code: Code, max_probability: float = 1.0
    ) -> CodeMatch:
        """Return the match of `span` to `code`, confirmed by its odds against similar codes."""
        word_range = sequence.get_word_range(span)
        confidence = sequence.compute_confidence(word_range)
        text, probability, reason = sequence.format_text(span), min(confidence, max_probability), ""
        if probability < HIGH_CONFIDENCE_THRESHOLD:
            words = [sequence.words[index] for index in word_range]
            reason = explain_confidence(probability, *estimate_error_prior(self.code_index, words, code.key))
            if reason and max_probability < confidence:
                reason = f"It was read as {text}, which may be another code."
        return CodeMatch(code, REGISTERED, reason, confidence, text, word_range)

    def _match_unregistered(self, sequence: TokenSequence, spans: Sequence[TokenSpan]) -> Iterator[CodeMatch]:
        code_format, used_mask = self._code_format, 0
        rated_spans = [(rating, span) for span in spans if (rating := code_format.rate_span(sequence, span))]
        if len(rated_spans) > 1:
            rated_spans.sort(key=lambda pair: (-pair[0], -code_format.rank_span(sequence, pair[1])))
        for rating, span in rated_spans:
            if not span.token_mask & used_mask:
                used_mask, word_range = used_mask | span.token_mask, sequence.get_word_range(span)
                confidence = sequence.compute_confidence(word_range)
                is_checked = self.code_index.has_verified_check_digit(span.key)
                reason = explain_confidence(confidence, CHECK_DIGIT_PASS_RATE if is_checked else 1.0)
                if rating != DEFINITE_MATCH:
                    reason = "These words have the shape of a code, but may be unrelated."
                code, text = sequence.parse_code(span), sequence.format_text(span)
                yield CodeMatch(code, UNREGISTERED, reason, confidence, text, word_range)

    def _match_misreads(self, sequence: TokenSequence, unmatched: Sequence[TokenSpan]) -> list[CodeMatch]:
        """Return matches of registered codes that need one alternative hypothesis, or complete an `unmatched` span."""
        code_index, words = self.code_index, sequence.words
        candidates = [
            (code, word_range)
            for index, word in enumerate(words)
            if word.alternatives or word.text[:1] == "0"
            for text in iter_alternatives(word)
            for variant in [TokenSequence([*words[:index], word._replace(text=text), *words[index + 1 :]])]
            for span in variant.list_spans(code_index.lengths)
            if index in (word_range := variant.get_word_range(span))
            for code in code_index.lookup_key(span.key)
        ]
        for span in unmatched:
            if span.length in code_index.fragment_lengths:
                codes = *code_index.complete_fragment(span.key), *code_index.lookup_serial(span.key)
                candidates += [(code, sequence.get_word_range(span)) for code in codes]
        texts = [" ".join(words[index].text for index in indices) for _, indices in candidates]
        return [
            CodeMatch(
                code,
                MISREAD,
                f"It was read as {text}, which may be a misread of it.",
                sequence.compute_confidence(indices),
                text,
                indices,
            )
            for (code, indices), text in zip(candidates, texts)
        ]


def find_code_words(code: Code, words: Sequence[MatchWord], symbology: str | None = None) -> list[int]:
    """Return the indices of the `words` that equal or contain `code`, since a search also matches parts."""
    if not symbology and (
        containing := [i for i, word in enumerate(words) if code.is_within_code(parse_code_cached(word.text))]
    ):
        return containing
    keys = list_zero_paddings(code.key)
    indices: set[int] = set()
    for sequence in iter_token_sequences(words, symbology):
        if symbology and any(code.is_within_code(parse_code_cached(word.text)) for word in sequence.words):
            return [0]
        for span in sequence.list_spans(set(map(len, keys))):
            if span.key in keys and (span.key != code.key or code.is_compatible_with(sequence.parse_code(span))):
                indices.update([0] if symbology else sequence.get_word_range(span))
    return sorted(indices)
