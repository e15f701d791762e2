"""Decoding the recognizer's output: beam search, lexicon rescoring and confidence."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

from signscout.model.weights import read_weights_file
from signscout.pipeline.vision import ctc
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.tests.scripted import decode_word

ENGLISH = Lexicon(read_weights_file("english.bin"))


@pytest.mark.parametrize("seed", range(5))
def test_beam_search_gives_each_hypothesis_the_sum_of_its_paths(seed, monkeypatch):
    monkeypatch.setattr(ctc, "_BEAM_WIDTH", 27)  # wide enough for every path
    monkeypatch.setattr(ctc, "_MIN_PROBABILITY", 0.0)
    probabilities, expected = np.random.default_rng(seed).dirichlet([4, 4, 4], 3), defaultdict(float)
    for path in itertools.product(range(3), repeat=3):
        text = "".join(" AB"[label] for label, _ in itertools.groupby(path) if label)
        expected[text] += probabilities[range(3), path].prod()
    columns = ctc.Columns(probabilities, [0.0] * 3, lambda _, label: " AB"[label].strip(), [0.0] * 3)
    assert ctc.decode_beam_search(columns, 0, 3) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("hypotheses", "beside_digits", "printed"),
    [
        ({"Wowen": 0.7, "Women": 0.3}, False, "Women"),
        ({"WOWEN": 0.995, "WOMEN": 0.005}, False, "WOWEN"),
        ({"BO91": 0.7, "B091": 0.3}, False, "B091"),
        ({"5TOP": 0.8, "STOP": 0.2}, False, "5TOP"),
        ({"OUP": 0.8, "CUP": 0.2}, False, "CUP"),
        ({"OUP": 0.8, "CUP": 0.2}, True, "OUP"),
        ({"3112": 0.6, "3113": 0.4}, False, "3112"),
    ],
)
def test_the_english_prior_decides_only_between_close_hypotheses_of_a_word(hypotheses, beside_digits, printed):
    assert decode_word(hypotheses, ENGLISH, beside_digits=beside_digits).printed == printed


def test_confidence_falls_with_a_short_word_a_low_detection_score_or_a_competing_hypothesis():
    weaker = (
        decode_word({"K": 0.98}),
        decode_word({"KQRTZ": 0.98}, score=0.5),
        decode_word({"KQRTZ": 0.6, "KQRFZ": 0.4}),
    )
    assert decode_word({"KQRTZ": 0.98}).confidence > max(word.confidence for word in weaker)


def test_an_uncertain_decimal_point_lowers_confidence_but_an_uncertain_full_stop_does_not():
    assert not decode_word({"10.5": 0.55, "105": 0.45}).is_high_confidence
    assert decode_word({"1057.": 0.55, "1057": 0.449}).is_high_confidence


def test_the_lexicon_does_not_give_noise_a_high_confidence():
    noise = decode_word({"LED": 0.05, "LE": 0.07}, ENGLISH, score=0.75)
    assert noise.alphanumeric_text == "LED" and noise.confidence < 0.3
