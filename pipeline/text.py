"""Text normalization. `Tür 10.5°` is TUR 10.5 when folded, TUR10.5 normalized, and TUR105 alphanumeric."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import Callable, Iterable, TypeVar

T = TypeVar("T")
_TRANSLITERATIONS = {"Æ": "AE", "Œ": "OE", "Þ": "TH", "Μ": "U", **dict(zip("ØŁĐÐĦŦŊĸ", "OLDDHTNK"))}
_LAST_LATIN = "\u024f"
# Matches everything except alphanumerics, a separator between two digits, and a number's minus sign.
_IGNORED_CHARACTERS = re.compile(r"(?!(?<=\d)[-.,:/]\d|^-\d)[\W_]")


@lru_cache(maxsize=None)
def _fold_character(character: str) -> str:
    upper = unicodedata.normalize("NFKC", character).upper()
    if character <= _LAST_LATIN:
        return unicodedata.normalize("NFKD", _TRANSLITERATIONS.get(upper, upper)).encode("ascii", "ignore").decode()
    return upper if upper.isascii() or unicodedata.category(character)[0] in "LMN" else ""


def fold_text(printed: str) -> str:
    """Return `printed` in upper case, without Latin accents or non-ASCII symbols. Other scripts are preserved."""
    return printed.upper() if printed.isascii() else "".join(map(_fold_character, printed))


def normalize_text(printed: str) -> str:
    """Return the key by which words are compared: `V-204` equals `v204`, but `10.5` differs from `105`."""
    text = fold_text(printed)
    return text if text.isalnum() else _IGNORED_CHARACTERS.sub("", text)


def extract_alphanumeric(text: str) -> str:
    """Return the alphanumeric characters of `text`, which is folded or normalized."""
    return text if text.isalnum() else "".join(filter(str.isalnum, text))


def is_code(normalized_text: str) -> bool:
    """Return whether `normalized_text` has a digit, so that it is in no dictionary and every character matters."""
    return not normalized_text.isalpha()


def is_right_to_left(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(character) in ("AL", "R") for character in text)


def reorder_bidi(items: Iterable[T], get_text: Callable[[T], str]) -> list[T]:
    """Return `items`, characters or words from left to right, in logical order.

    Arabic runs from right to left, but a number or a Latin word within it from left to right.
    """
    runs = [(is_rtl, list(run)) for is_rtl, run in groupby(items, lambda item: is_right_to_left(get_text(item)))]
    direction = -1 if any(is_rtl for is_rtl, _ in runs) else 1
    return [item for is_rtl, run in runs[::direction] for item in (run[::-1] if is_rtl else run)]
