"""Combines several attempts at one line, by different networks or on different crops, into one list of words."""

from __future__ import annotations

import math
from typing import Sequence

from signscout.pipeline.box import Box
from signscout.pipeline.vision import ctc
from signscout.pipeline.vision.attempt import Attempt
from signscout.pipeline.vision.decoding import DISAGREEMENT_THRESHOLD, MAX_AMBIGUOUS_CONFIDENCE, WordCandidates
from signscout.pipeline.vision.lexicon import count_foreign_letters
from signscout.pipeline.vision.stage import LineOutput
from signscout.pipeline.vision.word_recognition import WordRecognition

_MIN_VOTE_PROBABILITY = 0.1  # added to the probability of a vote's best hypothesis, whose square weights the vote
_BLANK_VOTE_WEIGHT = 0.1  # of an attempt that recognized nothing there, which is weak evidence
_MIN_COMPLETE_CONFIDENCE = 0.1  # above this, a word is not replaced by a fragment of it
_REPLACEMENT_MARGIN = 1.2  # the factor by which the words of another crop must score higher


def fuse_attempts(attempts: Sequence[Attempt]) -> list[WordCandidates]:
    """Return the words of the strongest of `attempts`, each with the hypotheses that all of them have for its span.

    The attempts need not agree on the word boundaries: each one's columns are decoded again over the same span.
    """
    leader = max(reversed(attempts), key=lambda attempt: attempt.stage.weight * _count_characters(attempt))
    words = leader.candidates
    if not leader.output.layout:  # PaddleOCR often omits spaces
        guide = max((attempt for attempt in attempts if attempt.output.layout), key=_count_characters)
        words = [part for word in words for part in _split_word(word, leader.output, guide.candidates)]
    return [_fuse_word(word, leader, attempts) for word in words]


def _count_characters(attempt: Attempt) -> float:
    return attempt.line.expected_character_count


def _split_word(word: WordCandidates, output: LineOutput, guides: list[WordCandidates]) -> list[WordCandidates]:
    """Return `word` of `output` split where `guides` are, if one of the parts then has the same text as its guide."""
    guides = [guide for guide in guides if guide.box.measure_overlap(word.box) > 0.5]
    if len(guides) < 2:
        return [word]
    borders = [word.span_px[0], *(guide.span_px[0] for guide in guides[1:]), word.span_px[1]]
    spans = zip(borders, borders[1:])
    parts = [guide._replace(printed=_decode_span(output, span), span_px=span) for guide, span in zip(guides, spans)]
    is_aligned = any(
        len(part.best_text) > 1 and part.best_text == guide.best_text for part, guide in zip(parts, guides)
    )
    return parts if is_aligned and "".join(part.best_text for part in parts) == word.best_text else [word]


def _fuse_word(word: WordCandidates, leader: Attempt, attempts: Sequence[Attempt]) -> WordCandidates:
    occlusion_probabilities = _average_occlusion(word, attempts)
    if 4 * count_foreign_letters(word.best_text) > len(word.best_text):
        attempts = [leader]  # the built-in networks cannot write other scripts
    votes = [word.printed if attempt is leader else _decode_span(attempt.output, word.span_px) for attempt in attempts]
    weights = [attempt.stage.weight * _weigh_vote(vote) for attempt, vote in zip(attempts, votes)]
    pooled: dict[str, float] = {}
    for vote, weight in zip(votes, weights):
        for text, probability in vote.items():
            pooled[text] = pooled.get(text, 0.0) + probability * weight / sum(weights)
    return word._replace(printed=pooled, votes=tuple(votes), occlusion_probabilities=occlusion_probabilities)


def _weigh_vote(hypotheses: dict[str, float]) -> float:
    best = max(hypotheses, key=hypotheses.__getitem__)
    return (_MIN_VOTE_PROBABILITY + hypotheses[best]) ** 2 * (1.0 if best else _BLANK_VOTE_WEIGHT)


def _decode_span(output: LineOutput, span_px: tuple[float, float]) -> dict[str, float]:
    """Return the hypotheses of `output` between two offsets from the line's centre."""
    column_count = len(output.columns.probabilities)
    left, right = (round(column_count * min(max(0.5 + offset / output.extent.width, 0), 1)) for offset in span_px)
    return ctc.decode_beam_search(output.columns, left, right)


def _average_occlusion(word: WordCandidates, attempts: Sequence[Attempt]) -> tuple[float, float]:
    """Return the mean occlusion probability of each end of `word`, over the attempts whose network predicts one."""
    starts, ends = [], []
    for attempt in attempts:
        overlaps = [match for match in attempt.candidates if match.box.measure_overlap(word.box) > 0.5]
        if overlaps and attempt.output.layout:
            starts.append(overlaps[0].occlusion_probabilities[0])
            ends.append(overlaps[-1].occlusion_probabilities[1])
    return sum(starts) / max(1, len(starts)), sum(ends) / max(1, len(ends))


def merge_words(words: list[WordRecognition], alternatives: list[WordRecognition]) -> list[WordRecognition]:
    """Return `words`, with each run of them replaced by the `alternatives` that overlap it, if those score higher.

    Both lists are in reading order, and come from overlapping crops of one line. The result is in no order.
    """
    groups: list[tuple[list[WordRecognition], list[WordRecognition]]] = [([word], []) for word in words]
    for alternative in alternatives:
        touched = [group for group in groups if any(_is_overlapping(alternative.box, word.box) for word in group[0])]
        groups = [group for group in groups if group not in touched]
        run, alternative_run = ([word for group in touched for word in group[side]] for side in (0, 1))
        groups.append((run, [*alternative_run, alternative]))
    return [word for group in groups for word in _select_run(*group)]


def _select_run(words: list[WordRecognition], alternatives: list[WordRecognition]) -> list[WordRecognition]:
    """Return the better of two recognitions of the same text, with a limited confidence if the two disagree."""
    alternative_text = "".join(word.alphanumeric_text for word in alternatives)
    longer_texts = (word.alphanumeric_text for word in words if word.confidence > _MIN_COMPLETE_CONFIDENCE)
    is_fragment = any(alternative_text in text and alternative_text != text for text in longer_texts)
    is_replaced = not is_fragment and _score_run(alternatives) > _REPLACEMENT_MARGIN * _score_run(words)
    winners, losers = (alternatives, words) if is_replaced else (words, alternatives)
    text = "".join(word.alphanumeric_text for word in winners)
    is_ambiguous = any(
        word.confidence > DISAGREEMENT_THRESHOLD and word.alphanumeric_text not in text for word in losers
    )
    limit = MAX_AMBIGUOUS_CONFIDENCE if is_ambiguous else math.inf
    return [word._replace(confidence=min(word.confidence, limit)) for word in winners]


def _score_run(words: list[WordRecognition]) -> float:
    return sum((len(word.normalized_text) - max(word.occlusion_probabilities)) * word.confidence for word in words)


def _is_overlapping(first: Box, second: Box) -> bool:
    """Return whether two words of one line share more than about a third of a character."""
    return first.measure_overlap(second) * min(first.width, second.width) > 0.25 * min(first.height, second.height)
