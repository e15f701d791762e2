"""The language prior, which rescores the recognizer's hypotheses and never adds one."""

from __future__ import annotations

import math
import re
import zlib
from bisect import bisect_left
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from signscout.pipeline.settings import Expected
from signscout.pipeline.text import extract_alphanumeric, fold_text, is_code

# The prior weight for each frequency rank, from unknown to common. Higher ones fix more words, and corrupt more names.
_PRIOR_BY_RANK = (1.0, 5.0, 15.0, 40.0)
_SHORT_LENGTH = 3  # nearly any shorter string is a word, so its prior is attenuated
# Coding schemes avoid an O or an I beside a digit, so it is more likely a 0 or a 1.
_AMBIGUOUS_IN_CODE, _AMBIGUOUS_ODDS = re.compile(r"(?<=\d)[OI]|[OI](?=\d)"), 0.2
_UNLIKELY_L = re.compile(r"^l[b-df-hj-km-np-tv-xzA-Z]|[A-Z]l[A-Z]")  # a misread I, as in Ipswich or FIRE
# A currency sign or an ampersand in a mixed run of capitals and digits is more likely an S, an E or an 8.
_SYMBOL_IN_CODE, _SYMBOL_IN_CODE_ODDS = re.compile(r"[$£€&](?=[A-Z]*\d+[A-Z]+\d)|\d[A-Z]+[$£€&]\w"), 0.01
_LAST_LATIN, _MAX_NUMBER_LENGTH = "\u024f", 6  # in a longer code, a single ideograph is more likely a boxed digit
_LETTER_RUN = re.compile("[A-Z]+")
_WORD_LIKE = re.compile(r"\D+|(?=.{6})\D*\d\D+")  # a long word with one digit within it is a misread word
_MAX_EXPECTED_BONUS = 300.0  # the maximum weight added for a match of the user's vocabulary or pattern
_CONFUSIONS_PER_CHARACTER, _MAX_LENGTH = 10, 12  # of a name or a code; longer ones count as this length
# Short false positives match a vocabulary this much more often.
_FALSE_POSITIVE_FACTOR, _FALSE_POSITIVE_LENGTH = 10.0, 4


class _WordClass(NamedTuple):
    rank: int  # of an English word
    length: int  # of a word that is not English
    is_code: bool


def hash_word(word: str) -> int:
    """Return the upper 30 bits of the CRC-32 of `word`. The table stores its rank in the lower two."""
    return zlib.crc32(word.encode()) & ~3


def count_foreign_letters(text: str) -> int:
    return 0 if text.isascii() else sum(character > _LAST_LATIN and character.isalpha() for character in text)


class Lexicon:
    def __init__(self, english: bytes = b"", expected: Expected | None = None) -> None:
        """`english` is the table that model.word_prior builds; `expected` is the user's vocabulary and pattern."""
        self._english, self._expected = memoryview(english).cast("I"), expected
        self._boosts = _compute_class_boosts(english, expected.words) if expected and expected.words else {}

    def is_code(self, hypotheses: dict[str, float], beside_digits: bool) -> bool:
        """Return whether codes hold most of the mass of `hypotheses`, or the best is short and `beside_digits`."""
        code_mass = sum(probability for text, probability in hypotheses.items() if not _WORD_LIKE.fullmatch(text))
        is_code_part = beside_digits and len(next(iter(hypotheses))) <= _SHORT_LENGTH
        return 2 * code_mass > sum(hypotheses.values()) or is_code_part

    def compute_prior(self, text: str, printed: str, in_code: bool = False) -> float:
        """Return the prior odds of `text` against a non-word. With `in_code`, English frequency is ignored."""
        if not is_code(text):
            weight = 1.0 if in_code else _PRIOR_BY_RANK[self._find_rank(text)]
            weight *= _AMBIGUOUS_ODDS if _UNLIKELY_L.search(printed) else 1
        else:
            weight = _AMBIGUOUS_ODDS ** len(_AMBIGUOUS_IN_CODE.findall(printed.upper()))
            weight *= _SYMBOL_IN_CODE_ODDS if _SYMBOL_IN_CODE.search(printed) else 1
            weight *= _SYMBOL_IN_CODE_ODDS if count_foreign_letters(text) == 1 and len(text) > _MAX_NUMBER_LENGTH else 1
        if self._expected:
            boost = self._compute_boost(self._expected, extract_alphanumeric(text), fold_text(printed))
            weight = min(weight + _MAX_EXPECTED_BONUS, weight * boost)
        return weight ** min(1.0, (len(text) - 1) / (_SHORT_LENGTH - 1))

    def is_known_word(self, word: str) -> bool:
        """Return whether `word` is common in English, or expected by the user."""
        return bool(word) and self.compute_prior(word, word) > _PRIOR_BY_RANK[1]

    def has_ambiguous_o(self, printed: str) -> bool:
        """Return whether `printed` is a code with an O that may be a zero, unlike those of ROOM137 and A_DOCK_2."""
        text = fold_text(printed)
        runs = _LETTER_RUN.findall(text) if "O" in text and any(map(str.isdigit, text)) else []
        return any("O" in run and (len(run) < _SHORT_LENGTH or not self.is_known_word(run)) for run in runs)

    def classify_word(self, word: str) -> _WordClass:
        rank = 0 if is_code(word) else self._find_rank(word)
        return _WordClass(rank, 0 if rank else min(len(word), _MAX_LENGTH), is_code(word))

    def _compute_boost(self, expected: Expected, word: str, text: str) -> float:
        """Return the factor by which `expected` raises the prior of `text`, whose alphanumeric form is `word`."""
        if expected.matches_pattern(text):
            return math.inf
        parts = [word] if word in expected.words else expected.split_word(text)
        if not all(part in expected.words for part in parts):
            return 1.0
        boost = min((self._boosts[self.classify_word(part)] for part in parts), default=1.0)
        is_distinctive = is_code(word) or len(word) > _FALSE_POSITIVE_LENGTH
        return max(1.0, boost if is_distinctive else boost / _FALSE_POSITIVE_FACTOR)

    def _find_rank(self, word: str) -> int:
        key = hash_word(word)
        index = bisect_left(self._english, key)
        return self._english[index] & 3 if index < len(self._english) and self._english[index] & ~3 == key else 0


@lru_cache(maxsize=2)  # one vocabulary serves every video of a run
def _compute_class_boosts(english: bytes, words: frozenset[str]) -> dict[_WordClass, float]:
    """Return, for each word class, the inverse probability that a random misrecognition is in `words`.

    A vocabulary of every three-digit number therefore boosts no such number, and a dictionary no common word.
    """
    count_by_rank = Counter(key & 3 for key in memoryview(english).cast("I"))
    return {
        group: (count_by_rank[group.rank] if group.rank else _CONFUSIONS_PER_CHARACTER**group.length) / count
        for group, count in Counter(map(Lexicon(english).classify_word, words)).items()
    }
