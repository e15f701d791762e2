"""Generates sign text: dictionary words, random strings, room numbers and prices, in any case and script."""

from __future__ import annotations

import random
import re
import string

from signscout.model.alphabet import ALPHABET
from signscout.model.characters import COMPONENTS_BY_CHARACTER
from signscout.model.synth.corpus import MAX_WORD_LENGTH, Corpus
from signscout.model.synth.fonts import CYRILLIC, GREEK, Font

# 9 stands for any digit, A for any capital, and the arrow for any pictogram.
_NUMERIC_PATTERNS = """A999 A99 999A 9999A A9 9A A-99 99% 99.9% 9% 99,999 9,999 $9 $99 $9.99 #99 9:99 9/9 99/99 999-9999
A999-A999 99AA A9A9 9.9 (999) A.A. & - + @ → → → → 9'9" 9+ AA99 999-999-9999 99.99"""
_PATTERNS_BY_LENGTH = {
    size: [form for form in _NUMERIC_PATTERNS.split() if len(form) == size] for size in range(MAX_WORD_LENGTH + 1)
}
_WORD_LENGTH_WEIGHTS = (3, 8, 11, 13, 13, 12, 11, 9, 7, 5, 3, 2, 1, 1)
_MERGING_PAIRS = re.compile("l(?=[lit])|il|tt|f[fti]|r[nirt]|cl")  # narrow pairs that blur merges into one glyph
_COMMON_ACCENTED = "éééééèèêàááâäääåãçíîññóóôöööõøúüüüûßßæ" + 2 * "čšžřěłłłłłłęąćśśńżőűğışăāēíìïý"
_LIGATURES = {"ß": "s", "æ": "a", "œ": "o", "þ": "t", "ŋ": "n"}  # each with the letter that it may replace
_ACCENTED = [
    *(
        letter
        for letter, components in COMPONENTS_BY_CHARACTER.items()
        if components.accent and (components.lower or letter == "İ")
    ),
    *_LIGATURES,
    *(3 * _COMMON_ACCENTED),
]
_ACCENTED_FORMS = {
    plain: [
        variant
        for variant in _ACCENTED
        if _LIGATURES.get(variant, ALPHABET[COMPONENTS_BY_CHARACTER[variant].base - 1].lower()) == plain
    ]
    for plain in string.ascii_lowercase
}


def _generate_numeric_token(rng: random.Random, length: int) -> str:
    patterns = _PATTERNS_BY_LENGTH[length]
    pattern = rng.choice(patterns) if patterns and rng.random() < 0.55 else "9" * length
    choices = {"9": string.digits, "A": string.ascii_uppercase}
    return "".join(rng.choice(choices.get(character, character)) for character in pattern)


def _generate_word(rng: random.Random, corpus: Corpus, length: int) -> str:
    variate = rng.random()
    if variate < (0.45 if length == 1 else 0.2 if length <= 5 else 0.04):
        return _generate_numeric_token(rng, length)
    if variate > 0.9 or length == 1:
        pool = string.ascii_lowercase + (string.digits if rng.random() < 0.15 else "")
        return "".join(rng.choices(pool, k=length))
    if variate > 0.87 and length >= 5:
        first = rng.randint(2, length - 3)
        prefix = _generate_word(rng, corpus, first) + rng.choice("--//.&")
        return prefix + _generate_word(rng, corpus, length - first - 1)
    if variate > 0.8 and length >= 3:
        template = rng.choice(
            ("{}.", "{}.", "{},", "{},", "{}:", "{};", "{}!", "{}?", "{}'s", "({})", '"{}"', "{}*", "#{}")
        )
        return template.format(rng.choice(corpus.words_by_length[max(1, length - len(template) + 2)]))
    choices = rng.choices(corpus.words_by_length[length], k=6 if rng.random() < 0.25 else 1)
    word = max(choices, key=lambda candidate: len(_MERGING_PAIRS.findall(candidate)))
    if rng.random() < 0.06:  # a misspelling, so that the network relies on pixels over its language prior
        index = rng.randrange(length)
        return word[:index] + rng.choice(string.ascii_lowercase) + word[index + 1 :]
    return word


def generate_line_text(rng: random.Random, corpus: Corpus, length: int) -> str:
    """Return random words of about `length` characters in total, including spaces."""
    words = []
    while length > 0:
        size = rng.choices(range(1, MAX_WORD_LENGTH + 1), _WORD_LENGTH_WEIGHTS)[0]
        size = length if length <= 11 and (size >= length - 1 or rng.random() < 0.3) else min(size, length)
        words.append(_generate_word(rng, corpus, size))
        length -= size + 1
    case = rng.random()
    if case < 0.4:
        return " ".join(words).upper()
    if case < 0.68:
        return " ".join(word[0].upper() + word[1:] for word in words)
    if case < 0.87:
        return " ".join(words)
    return "".join(rng.choice((character, character.upper())) for character in " ".join(words))


def add_accents(rng: random.Random, text: str, font: Font) -> str:
    """Return `text` with random accents that `font` has. Letters with more variants change more often."""

    def add_accent(letter: str) -> str:
        forms = _ACCENTED_FORMS.get(letter.lower(), [])
        if rng.random() >= len(forms) ** 0.5 / 16:
            return letter
        form = rng.choice(forms)
        form = form.upper() if letter.isupper() and len(form.upper()) == 1 else form
        return form if form in font.characters else letter

    return "".join(map(add_accent, text))


def replace_with_non_latin(rng: random.Random, text: str, font: Font) -> str:
    """Return `text` with most words replaced by random words in a non-Latin script that `font` supports."""
    alphabet = CYRILLIC if rng.random() < 0.75 and "ж" in font.characters else GREEK
    alphabet = alphabet if "a" in font.characters else font.characters

    def replace_word(word: str) -> str:
        if not word.isalpha() or rng.random() < 0.12:
            return word
        return "".join(new.upper() if old.isupper() else new for old, new in zip(word, rng.choices(alphabet, k=99)))

    return " ".join(map(replace_word, text.split()))
