"""Answers each question with the words that were visible in the same frames."""

from __future__ import annotations

from bisect import bisect_left
from itertools import chain
from typing import Iterable, NamedTuple, Sequence, Tuple

from signscout.pipeline.tracking.duplicates import find_canonical_indices
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.query.normalization import parse_question, split_words
from signscout.query.question_matching import QuestionMatch, WordKey, find_matches, list_all_words

Span = Tuple[float, float]  # the times of the first and last frame


class Answer(NamedTuple):
    words: list[str]
    appearances: list[Span]  # sorted and disjoint; empty if the question has no match
    matches: list[WordKey]  # the matched words


def collect_query_terms(questions: Iterable[str]) -> set[str]:
    """Return the terms to match for `questions`: each question's words, and their concatenation."""
    return {term for words in map(parse_question, questions) for term in (*words, "".join(words)) if term}


def answer_questions(questions: Sequence[str], signs: Sequence[TrackedSign]) -> dict[str, Answer]:
    matches_by_term, sign_words = (
        find_matches(signs, collect_query_terms(questions)),
        [list_all_words(sign) for sign in signs],
    )
    # A word that matched a question is reported as that question, in other answers too.
    answer_words = {
        WordKey(sign_index, index): split_words(word.text)
        for sign_index, sign in enumerate(signs)
        for index, word in enumerate(sign.words)
    }
    answer_words.update({match.key: match.corrected_words for matches in matches_by_term.values() for match in matches})
    spans = {
        key: sign_words[key.sign][key.word].spans_s
        for key in sorted(answer_words, key=lambda key: (signs[key.sign].best_s, key))
    }

    def compute_visible_spans(matches: Iterable[QuestionMatch]) -> list[Span]:
        return merge_spans(span for match in matches for span in spans[match.key])

    def build_answer(query_terms: list[str]) -> Answer:
        joined = matches_by_term.get("".join(query_terms), [])
        parts = [matches_by_term.get(word, []) for word in query_terms] if len(query_terms) > 1 else []
        appearances = merge_spans(
            compute_visible_spans(joined) + _intersect_spans(list(map(compute_visible_spans, parts)))
        )
        matches = [match for match in chain(joined, *parts) if has_overlap(spans[match.key], appearances)]
        remainders = {match.key: [word for word in match.remainder if word not in query_terms] for match in matches}
        context_words = {**answer_words, **remainders}
        by_sign: dict[int, list[WordKey]] = {}
        for key in (key for key, word_spans in spans.items() if has_overlap(word_spans, appearances)):
            by_sign.setdefault(key.sign, []).append(key)
        groups = list(by_sign.values())
        # A re-identified sign counts once, in its most complete instance.
        pairs = find_canonical_indices(
            ([sign_words[sign][word] for sign, word in keys] for keys in groups), ignore_time_gap=True
        )
        canonical_keys = (key for index, canonical in sorted(pairs) if index == canonical for key in groups[index])
        words = (word for key in canonical_keys for word in context_words[key])
        return Answer([word for word in words if [word] != query_terms], appearances, [match.key for match in matches])

    return {question: build_answer(parse_question(question)) for question in questions}


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for first_s, last_s in sorted(spans):
        if merged and first_s <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(last_s, merged[-1][1])
        else:
            merged.append((first_s, last_s))
    return merged


def _intersect_spans(span_lists: Sequence[Sequence[Span]]) -> list[Span]:
    """Return the intersection of all `span_lists`."""
    common = list(span_lists[0]) if span_lists else []
    for spans in span_lists[1:]:
        common = [(max(a, c), min(b, d)) for a, b in common for c, d in spans if a <= d and c <= b]
    return common


def has_overlap(spans: Sequence[Span], appearances: Sequence[Span]) -> bool:
    """Return whether any of `spans` overlaps `appearances`, which must be sorted and disjoint."""
    for first_s, last_s in spans:
        after = bisect_left(appearances, (first_s,))
        if any(first_s <= end_s and start_s <= last_s for start_s, end_s in appearances[max(0, after - 1) : after + 1]):
            return True
    return False
