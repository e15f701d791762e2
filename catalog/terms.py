"""Computes the terms of the inverted index. A lookup returns candidate signs, which the matchers then verify."""

from __future__ import annotations

from functools import lru_cache

from signscout.formats.sign import GeotaggedSign
from signscout.query.codes.candidates import build_match_words, iter_token_sequences
from signscout.query.codes.code import Code, list_zero_paddings
from signscout.query.normalization import MAX_RUNS, iter_substrings, split_runs
from signscout.query.question_matching import MAX_FRAGMENTS, list_all_words

_MAX_SPAN_TOKENS = 6  # of an indexed span that is not standalone. A higher limit makes prose costly to index


def extract_terms(entry: GeotaggedSign) -> tuple[set[str], set[str]]:
    """Return the alphanumeric terms of `entry`, and its standalone phrases as printed."""
    words = list_all_words(entry.sign)
    texts = [word.alphanumeric_text for word in words]
    terms = {"".join(texts[i : i + count]) for i in range(len(words)) for count in range(1, MAX_FRAGMENTS + 1)}
    for word in words:
        terms.update(word.alternatives, _extract_substrings(word.text))
        terms.update(part for gap in word.gaps for part in (word.alphanumeric_text[:gap], word.alphanumeric_text[gap:]))
    phrases = set()
    for sequence in iter_token_sequences(build_match_words(entry.sign), entry.symbology):
        for span in sequence.list_spans():
            if is_standalone := sequence.is_standalone(span):
                phrases.add(sequence.format_text(span))
            if is_standalone or span.stop - span.start <= _MAX_SPAN_TOKENS:
                terms.add(span.key.replace(".", ""))
        terms.update(*(_extract_substrings(word.text) for word in sequence.words))
    return terms, phrases


@lru_cache(maxsize=4096)
def _extract_substrings(text: str) -> set[str]:
    """Return the substrings of `text` by the contest's rules and by code groups, which also split f("x")."""
    variants = {text} if text.replace("-", "").isalnum() else {text, "-".join(Code.from_text(text).groups)}
    return {substring.normalized_text for variant in variants for substring in iter_substrings(variant)}


def expand_query_terms(normalized_text: str) -> set[str]:
    """Return the lookup terms of `normalized_text`, including a prefix, since long substrings are not indexed."""
    runs = split_runs(normalized_text)
    return {*list_zero_paddings(normalized_text), "".join(runs[: MAX_RUNS // 2])}
