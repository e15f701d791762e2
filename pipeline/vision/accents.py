"""Composes a character from the recognizer's three outputs: base letter, case and accent."""

from __future__ import annotations

import unicodedata
from functools import lru_cache

_STROKE, _VARIANT = "/", "*"
# No accent, then Unicode's combining marks, then two classes for letters that Unicode does not decompose.
ACCENTS = " \u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328" + _STROKE + _VARIANT
_NON_DECOMPOSABLE = {
    _STROKE: dict(zip("OoLlDdHhTt", "ØøŁłĐđĦħŦŧ")),
    _VARIANT: dict(zip("idLlkns", "ıðĿŀĸŉſ")),
}


@lru_cache(maxsize=None)
def compose_character(base: str, is_lowercase: bool, accent_index: int) -> str:
    """Return `base` in the requested case, with its accent if Latin-1 or Latin Extended-A has that character."""
    character, diacritic = base.lower() if is_lowercase else base, ACCENTS[accent_index]
    if diacritic in _NON_DECOMPOSABLE:
        return _NON_DECOMPOSABLE[diacritic].get(character, character)
    accented = unicodedata.normalize("NFC", character + diacritic)
    return accented if len(accented) == 1 and accented < "\u0180" else character
