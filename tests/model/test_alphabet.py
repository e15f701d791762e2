"""The recognizer's character set, and the labels of synthetic lines."""

import random

from signscout.model.alphabet import ALPHABET
from signscout.model.characters import COMPONENTS_BY_CHARACTER, normalize_label
from signscout.model.synth.corpus import BuiltinCorpus
from signscout.model.synth.lines import render_lines
from signscout.pipeline.text import fold_text
from signscout.pipeline.vision.accents import compose_character


def test_latin_1_and_latin_extended_a_characters_round_trip_and_fold_to_ascii():
    characters = [character for character in map(chr, range(0xC0, 0x180)) if character.isalpha()]
    for character in normalize_label("".join(characters) + "°€£=;_µ²³"):
        base, lower, accent = COMPONENTS_BY_CHARACTER[character]
        assert compose_character(ALPHABET[base - 1], bool(lower), accent) == character
        assert fold_text(character).isascii()
    assert all(map(fold_text, characters))


def test_synthetic_labels_use_only_the_alphabet_and_include_codes():
    texts = [example.text for example in render_lines(random.Random(0), BuiltinCorpus(), 200, 128)]
    assert COMPONENTS_BY_CHARACTER.keys() >= set("".join(texts))
    assert sum(any(map(str.isdigit, text)) and any(map(str.isalpha, text)) for text in texts) > 30
