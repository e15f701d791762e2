"""Decomposes a label's characters into the recognizer's targets: base character, case and accent."""

from __future__ import annotations

import unicodedata
from typing import NamedTuple

from signscout.model.alphabet import ALPHABET
from signscout.pipeline.vision.accents import ACCENTS, compose_character

# Maps each homoglyph to its equivalent in the alphabet.
_HOMOGLYPHS = str.maketrans({"Ĳ": "IJ", "ĳ": "ij", **dict(zip("Ðμẞ’‘“”–—", "Đµß''\"\"--"))})


class CharacterComponents(NamedTuple):
    base: int  # CTC class index
    lower: bool | None  # None for a character without case
    accent: int


COMPONENTS_BY_CHARACTER = {
    compose_character(base, lower, accent): CharacterComponents(index, lower if base.lower() != base else None, accent)
    for index, base in enumerate(ALPHABET, 1)
    for lower in (True, False)
    for accent in reversed(range(len(ACCENTS)))  # reversed, so that the unaccented entry wins for a duplicate key
}


def normalize_label(text: str) -> str:
    """Return `text` in NFC, with homoglyphs replaced by alphabet characters and whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_HOMOGLYPHS).split())
