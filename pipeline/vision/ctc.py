"""Decodes a recognizer's CTC output, by best path and by prefix beam search."""

from __future__ import annotations

import itertools
from typing import Callable, List, NamedTuple, Tuple

import numpy as np

# A wider search retains more hypotheses for a question or a vocabulary word to match, and is slower.
_BEAM_WIDTH, _MAX_CLASSES, _MIN_PROBABILITY = 10, 4, 0.01
_Beam = List[Tuple[float, str, int]]


class Character(NamedTuple):
    text: str
    start: int  # the column range
    end: int


class Columns(NamedTuple):
    """The recognizer's output for each column (time step) of a line, from left to right."""

    probabilities: np.ndarray  # (columns, classes); class 0 is the blank, and includes the probability of a space
    space_probabilities: list[float]  # per column
    get_symbol: Callable[[int, int], str]  # (column, label) -> character
    occlusion_probabilities: list[float]  # per column: that the text continues there, occluded


def build_columns(
    probabilities: np.ndarray, space_labels: list[int], get_symbol: Callable[[int, int], str], occlusion: list[float]
) -> Columns:
    """Return `probabilities` as Columns, after merging the word separators `space_labels` into the blank in place."""
    space_probabilities = probabilities[:, space_labels].sum(1)
    probabilities[:, 0] += space_probabilities
    probabilities[:, space_labels] = 0
    return Columns(probabilities, space_probabilities.tolist(), get_symbol, occlusion)


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    probabilities = np.exp(logits - logits.max(1, keepdims=True))
    return probabilities / probabilities.sum(1, keepdims=True)


def decode_best_path(columns: Columns) -> list[Character]:
    """Return the characters of the greedy decoding of `columns`, with repeats collapsed and blanks removed."""
    characters, start = [], 0
    for label, run in itertools.groupby(columns.probabilities.argmax(1).tolist()):
        end = start + len(list(run))
        if label:
            characters.append(Character(columns.get_symbol(start, label), start, end))
        start = end
    return characters


def decode_beam_search(columns: Columns, left: int, right: int) -> dict[str, float]:
    """Return the probability of each hypothesis for the columns from `left` to `right`, by prefix beam search.

    So few classes are probable in a column that plain Python beats numpy. An unambiguous column needs no search.
    """
    probabilities = columns.probabilities[left:right]
    classes_by_column: list[list[tuple[float, int]]] = [[] for _ in range(left, right)]
    rows, labels = np.nonzero(probabilities > _MIN_PROBABILITY)
    for row, label, probability in zip(rows.tolist(), labels.tolist(), probabilities[rows, labels].tolist()):
        classes_by_column[row].append((probability, label))
    beam, last_unambiguous = [(1.0, "", 0)], 0  # (probability, prefix, last label), most probable first
    for column, classes in enumerate(classes_by_column, left):
        if len(classes) > 1:
            top_classes = sorted(classes, reverse=True)[:_MAX_CLASSES]
            beam = _extend_beam(beam, [(*option, columns.get_symbol(column, option[1])) for option in top_classes])
            last_unambiguous = -1
        elif classes and (label := classes[0][1]) != last_unambiguous:
            symbol, last_unambiguous = columns.get_symbol(column, label), label
            beam = [(total, prefix if last == label else prefix + symbol, label) for total, prefix, last in beam]
    strings: dict[str, float] = {}
    for probability, prefix, _ in beam:
        strings[prefix] = strings.get(prefix, 0.0) + probability
    return strings


def _extend_beam(beam: _Beam, classes: list[tuple[float, int, str]]) -> _Beam:
    """Return the best prefixes after extending `beam` by one column's `classes`, both sorted by probability."""
    min_probability = _MIN_PROBABILITY / 2 * beam[0][0] * classes[0][0]
    totals: dict[tuple[str, int], float] = {}
    for total, prefix, last_label in beam:
        for probability, label, symbol in classes:
            if total * probability < min_probability:
                break
            state = prefix if label == last_label else prefix + symbol, label  # a repeat needs a blank between
            totals[state] = totals.get(state, 0.0) + total * probability
    return sorted([(total, *state) for state, total in totals.items()], reverse=True)[:_BEAM_WIDTH]
