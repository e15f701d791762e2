"""The contest's word normalization: uppercase, no punctuation, and split at hyphens and slashes."""

from __future__ import annotations

import re
import unicodedata
from itertools import groupby
from typing import Iterator, NamedTuple

from signscout.pipeline.text import fold_text

MAX_RUNS = 8  # per substring, by default
_WORD_SEPARATOR = re.compile(r"[\s/\\\-]+")
_ASCII_RUNS = re.compile(r"[A-Z]+|[0-9]+")
# Chinese and Japanese put no spaces between words, so each of their characters is a run of its own.
# These patterns are compiled on first use, so that ASCII-only input does not pay for it.
_UNSPACED = r"\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff"
_ANY_RUNS = rf"\d+|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+"
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")


class Substring(NamedTuple):
    """The runs of a word from index `start` up to `end`."""

    normalized_text: str
    start: int
    end: int


def fold_input(text: str) -> str:
    """Return the user's `text` normalized like a word's `text`. Unicode dashes become hyphens."""
    return text.upper() if text.isascii() else fold_text(unicodedata.normalize("NFC", text).translate(_DASHES))


def split_runs(uppercase_text: str) -> list[str]:
    """Return the runs of letters and of digits in `uppercase_text`: B, 056 and X for B056-X."""
    return _ASCII_RUNS.findall(uppercase_text) if uppercase_text.isascii() else re.findall(_ANY_RUNS, uppercase_text)


def split_words(text: str) -> list[str]:
    """Return the uppercase words of `text`, split at spaces, hyphens and slashes, without accents or punctuation."""
    if text.isascii() and text.isalnum():  # the fast path: a search normalizes thousands of words
        return [text.upper()]
    return [word for word in ("".join(split_runs(part)) for part in _WORD_SEPARATOR.split(fold_input(text))) if word]


def parse_question(question: str) -> list[str]:
    """Return the alphanumeric terms of `question`. Only spaces separate terms, so P-204 is one."""
    return [term for word in question.split() if (term := "".join(split_words(word)))]


def iter_substrings(text: str, max_runs: int = MAX_RUNS) -> Iterator[Substring]:
    """Yield each substring of `text` with up to `max_runs` complete runs: B, B056 and 056 for B056."""
    runs = [run for word in split_words(text) for run in split_runs(word)]
    for start in range(len(runs)):
        for end in range(start + 1, min(len(runs), start + max_runs) + 1):
            yield Substring("".join(runs[start:end]), start, end)


def remove_substring(substring: Substring, text: str) -> list[str]:
    """Return the words of `text` without `substring`: B and X for B056-X without 056."""
    runs = [(index, run) for index, word in enumerate(split_words(text)) for run in split_runs(word)]

    def join_runs(indexed_runs: list[tuple[int, str]]) -> list[str]:
        return ["".join(run for _, run in group) for _, group in groupby(indexed_runs, lambda pair: pair[0])]

    return join_runs(runs[: substring.start]) + join_runs(runs[substring.end :])
