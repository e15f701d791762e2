"""The probability that two recognitions are the same text."""

import pytest

from signscout.pipeline.tracking.similarity import (
    MATCH_THRESHOLD,
    compute_match_probability,
    is_mismatch,
    locate_fragment,
)
from signscout.tests.scripted import make_word


def make_fragment(text, end):
    return make_word(text, truncated=True)._replace(occlusion_probabilities=(not end, end))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (make_word("V-204"), make_word("v204")),
        (make_word("EXIT,"), make_word("Exit", confidence=0.2)),
        (make_word("ELEVATOR"), make_fragment("ELEX", end=True)),
        (make_word("ELEVATOR"), make_fragment("XATOR", end=False)),
        (make_word("LIBRARY"), make_word("LIBPARY", confidence=0.4, alternative="LIBRARY")),
        (make_word("3112"), make_word("3113", confidence=0.5, alternative="3112")),
    ],
)
def test_recognitions_of_the_same_text_match_symmetrically(first, second):
    assert compute_match_probability(first, second) == compute_match_probability(second, first) > MATCH_THRESHOLD


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (make_word("10.5"), make_word("105")),
        (make_word("3112", alternative="3113"), make_word("3113", alternative="3112")),
        (make_word("3112"), make_word("311")),
        (make_word("14:26:39", confidence=0.75), make_word("14:26:40")),
        (make_word("MEN"), make_word("WOMEN")),
        (make_word("LOBBY"), make_word("3113", confidence=0.6)),
    ],
)
def test_recognitions_of_different_texts_mismatch_symmetrically(first, second):
    assert is_mismatch(first, second) and is_mismatch(second, first)


def test_a_fragment_is_located_at_its_unoccluded_end():
    assert locate_fragment(make_word("ELEVATOR"), make_fragment("ELEV", end=True)) == (0, 0.5)
    assert locate_fragment(make_fragment("ATOR", end=False), make_word("ELEVATOR")) == (0.5, 1)
    assert locate_fragment(make_word("ELEVATOR"), make_fragment("ATOR", end=True)) is None
