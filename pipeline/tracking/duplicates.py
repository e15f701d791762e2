"""Re-identifies a sign that left the frame and reappeared, by its words alone."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Iterable, Iterator, Mapping, Sequence

from signscout.pipeline.text import is_code
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord, get_sign_sort_key
from signscout.pipeline.tracking.similarity import MATCH_THRESHOLD, compute_match_probability
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD

# Within this window, a subset of a sign's words is a duplicate. Raising it merges more distinct identical signs.
REIDENTIFICATION_WINDOW_S = 8.0
_LATE_MATCH_THRESHOLD = 0.75  # required outside the window, where a similar sign is likelier than a duplicate
_MIN_CODE_CONFIDENCE = 0.3  # above this, a different code distinguishes two signs
_MAX_UNMATCHED_WORDS = 50  # above this, two groups are not compared word by word


class DuplicateFilter:
    """Filters duplicates from streamed output, where an emitted sign cannot be retracted."""

    def __init__(self) -> None:
        self._recent: list[TrackedSign] = []

    def is_new(self, sign: TrackedSign) -> bool:
        self._recent = [recent for recent in self._recent if sign.first_s - recent.last_s <= REIDENTIFICATION_WINDOW_S]
        is_new = not any(is_duplicate(sign.words, recent.words) for recent in self._recent)
        self._recent.append(sign)
        return is_new


def find_canonical_indices(
    groups: Iterable[Sequence[TrackedWord]], ignore_time_gap: bool = False
) -> Iterator[tuple[int, int]]:
    """Yield (index, canonical index) for each of `groups`, where the canonical group is its most complete duplicate.

    With `ignore_time_gap`, groups with the same words are duplicates at any time.
    """
    indices_by_text: dict[str, list[int]] = defaultdict(list)
    groups_by_index = dict(enumerate(groups))
    for index in sorted(groups_by_index, key=lambda index: -_count_expected_characters(groups_by_index[index])):
        words = groups_by_index[index]
        # The canonical group has every high-confidence word, so the shortest posting list contains it.
        postings = [indices_by_text[word.normalized_text] for word in words if _is_high_confidence(word)]
        fallback = (i for text in _collect_hypotheses(words) for i in indices_by_text[text]) if not postings else ()
        candidates = min(postings, key=len) if postings else sorted(set(fallback))
        canonical_index = next(
            (i for i in candidates if is_duplicate(words, groups_by_index[i], ignore_time_gap)), index
        )
        for text in _collect_hypotheses(words) if canonical_index == index else ():
            indices_by_text[text].append(index)
        yield index, canonical_index


def merge_duplicates(signs: Mapping[int, TrackedSign]) -> dict[int, TrackedSign]:
    """Return the canonical `signs` by id, each with its duplicates' time spans and each word's highest confidence."""
    sign_ids = list(signs)
    merged: dict[int, TrackedSign] = {}
    for index, canonical_index in find_canonical_indices(sign.words for sign in signs.values()):
        canonical_id = sign_ids[canonical_index]
        merged.setdefault(canonical_id, signs[canonical_id])
        if index != canonical_index and not _is_label_caption(signs[sign_ids[index]].words, merged[canonical_id].words):
            merged[canonical_id] = _merge_words(merged[canonical_id], signs[sign_ids[index]].words)
    return merged


def deduplicate_signs(signs: Sequence[TrackedSign]) -> list[TrackedSign]:
    return sorted(merge_duplicates(dict(enumerate(signs))).values(), key=get_sign_sort_key)


def _is_label_caption(words: Sequence[TrackedWord], label: Sequence[TrackedWord]) -> bool:
    """Return whether `words` is one word without the code of `label`, so that it may be on any label of that kind."""
    has_code = any(is_code(word.normalized_text) and word.confidence > MATCH_THRESHOLD for word in label)
    return has_code and len(words) == 1 and not is_code(words[0].normalized_text)


def _merge_words(sign: TrackedSign, duplicates: Sequence[TrackedWord]) -> TrackedSign:
    spans, confidences = _collect_spans(duplicates), {word.normalized_text: word.confidence for word in duplicates}

    def merge_word(word: TrackedWord) -> TrackedWord:
        confidence = max(word.confidence, confidences.get(word.normalized_text, 0.0))
        return word._replace(spans_s=sorted([*word.spans_s, *spans]), confidence=confidence)

    return sign._replace(lines=[list(map(merge_word, line)) for line in sign.lines])


def is_duplicate(words: Sequence[TrackedWord], canonical: Sequence[TrackedWord], ignore_time_gap: bool = False) -> bool:
    """Return whether `words` duplicate `canonical`. They may omit words, but may add no high-confidence word."""
    gap_s = min(
        max(first - canonical_last, canonical_first - last)
        for first, last in _collect_spans(words)
        for canonical_first, canonical_last in _collect_spans(canonical)
    )
    if gap_s <= 0 or (gap_s > REIDENTIFICATION_WINDOW_S and not (ignore_time_gap and len(words) == len(canonical) > 1)):
        return False
    extra, missing = _find_unmatched(words, canonical), _find_unmatched(canonical, words)
    if len(extra) > _MAX_UNMATCHED_WORDS or any(map(_is_high_confidence, extra)):
        return False
    threshold = MATCH_THRESHOLD if gap_s <= REIDENTIFICATION_WINDOW_S else _LATE_MATCH_THRESHOLD
    for word in list(extra):
        if match := next(
            (candidate for candidate in missing if compute_match_probability(word, candidate) > threshold), None
        ):
            extra.remove(word)
            missing.remove(match)
    # A code is often the only difference between two signs, and is too short to affect the character count.
    has_different_code = all(
        any(word.confidence > _MIN_CODE_CONFIDENCE and is_code(word.normalized_text) for word in group)
        for group in (extra, missing)
    )
    return _count_expected_characters(extra) < _count_expected_characters(words) / 3 and not has_different_code


def _is_high_confidence(word: TrackedWord) -> bool:
    return word.confidence >= HIGH_CONFIDENCE_THRESHOLD


def _find_unmatched(words: Sequence[TrackedWord], candidates: Sequence[TrackedWord]) -> list[TrackedWord]:
    counts, unmatched = Counter(candidate.normalized_text for candidate in candidates), []
    for word in words:
        counts[word.normalized_text] -= 1
        unmatched += [word] if counts[word.normalized_text] < 0 else []
    return unmatched


def _collect_hypotheses(words: Sequence[TrackedWord]) -> set[str]:
    return {text for word in words for text in (word.normalized_text, *word.alternatives)}


def _collect_spans(words: Sequence[TrackedWord]) -> list[tuple[float, float]]:
    return sorted({span for word in words for span in word.spans_s})


def _count_expected_characters(words: Sequence[TrackedWord]) -> float:
    return sum(len(word.alphanumeric_text) * word.confidence for word in words)
