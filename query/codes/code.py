"""Code equality. Case and missing separators are ignored; decimal points are significant."""

from __future__ import annotations

import re
import string
import sys
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, Sequence

from signscout.query.normalization import fold_input, split_runs

# A number has one decimal mark, though it may have the other between its thousands. In 01.02.03 and A.03.01, the
# points only separate groups, like hyphens.
_DECIMAL = re.compile(r"(?<!\d)(?<!\d[.,])(?<!\b[A-Z]\.)((?:(?:\d+,)*\d+\.|(?:\d+\.)*\d+,)\d+)(?![.,]?\d)")
_MASK = str.maketrans(string.digits + string.ascii_letters, 10 * "9" + 52 * "A")
_ASCII_MASK = bytes(_MASK.get(byte, byte) for byte in range(256))
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_PUNCTUATION_EXCEPT_NEWLINE, _BATCH_SIZE = _PUNCTUATION.replace(b"\n", b""), 2000
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:19|20)\d\d"
# A date needs a year of four digits, since 01-02-03 is as likely a rack location.
_DATE_OR_TIME = re.compile(
    rf"""\W*(?:(?:[01]?\d|2[0-4])(?::[0-5]\d){{1,2}}(?:[.,]\d+)?(?:[AP]M|H|Z)?
    |{_YEAR}([-./]){_MONTH}\1{_DAY}|(?:{_DAY}([-./]){_MONTH}\2|{_MONTH}([-./]){_DAY}\3){_YEAR})\W*""",
    re.IGNORECASE | re.VERBOSE,
)
_CONTAINER = re.compile(r"[A-Z]{3}[UJZ]\d{7}")
# One random number in ten passes a GS1 check, so only long ones count: GTINs, and a pallet's SSCC.
_GTIN_LENGTHS, _SSCC_LENGTH = (12, 13, 14), 18
_PADDED_LENGTHS = {length: kind for kind in (_GTIN_LENGTHS, (_SSCC_LENGTH, _SSCC_LENGTH + 2)) for length in kind}
CONTAINER_MASK = "AAAA9999999"
_GS1_PREFIX_BY_LENGTH = {16: "01", _SSCC_LENGTH + 2: "00"}  # a GTIN or an SSCC after its application identifier
CHECKED_MASKS = {CONTAINER_MASK, *("9" * length for length in (*_GTIN_LENGTHS, _SSCC_LENGTH, *_GS1_PREFIX_BY_LENGTH))}


class Code(NamedTuple):
    key: str  # its capitals, digits and decimal points: A0301 for a-03-01, and 10.5KG for 10,5 kg
    shape: str  # its groups of letters and of digits: A-99-99 for A-03-01, and for B12/07 too

    @classmethod
    def from_text(cls, text: str) -> Code:
        if _is_plain(text):
            data = text.encode()
            return cls(data.translate(None, _PUNCTUATION).upper().decode(), _compute_shape(data.translate(_ASCII_MASK)))
        parts = enumerate(_DECIMAL.split(fold_input(text)))
        groups = [group for i, part in parts for group in ([part.replace(",", ".")] if i % 2 else split_runs(part))]
        return cls("".join(groups), "-".join(map(compute_mask, groups)))

    @property
    def groups(self) -> list[str]:
        """The key's groups of letters and of digits: A, 03 and 01 for A-03-01."""
        ends = sorted(_find_ends(self.shape))
        return [self.key[start:end] for start, end in zip([0, *ends], ends)]

    def is_compatible_with(self, code: Code) -> bool:
        """Return whether `code` equals this one but for omitted separators: 1-11 matches 111, but not 11-1."""
        return self.key == code.key and (are_shapes_compatible(self.shape, code.shape) or has_check_digit(self.key))

    def is_within_code(self, code: Code) -> bool:
        """Return whether this code is a sequence of complete groups of `code`: 204 is part of V-204, and 20 is not."""
        if self == code or self.key not in code.key:
            return self == code
        masks = code.shape.split("-")
        index_by_offset = {end: index for index, end in enumerate(accumulate(map(len, masks), initial=0))}
        return any(
            self.is_compatible_with(Code(self.key, "-".join(masks[first : index_by_offset[start + len(self.key)]])))
            for start, first in index_by_offset.items()
            if start + len(self.key) in index_by_offset and code.key.startswith(self.key, start)
        )

    def format_like(self, example: str) -> str:
        """Return the key with the separators and case of `example`, which has as many letters and digits."""
        characters = iter(self.key.replace(".", ""))
        pairs = ((char, next(characters) if char.isalnum() else char) for char in example)
        return "".join(new.lower() if old.isalnum() and old.islower() else new for old, new in pairs)


def parse_codes(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the keys and the shapes of `texts`, as `Code.from_text` does, but several times faster in bulk."""
    keys: list[str] = []
    shapes: list[str] = []
    for start in range(0, len(texts), _BATCH_SIZE):
        batch = texts[start : start + _BATCH_SIZE]
        if _is_plain(joined := "\n".join(batch)) and joined.count("\n") < len(batch):
            keys += joined.encode().translate(None, _PUNCTUATION_EXCEPT_NEWLINE).upper().decode().split("\n")
            shapes += map(_compute_shape, joined.encode().translate(_ASCII_MASK).split(b"\n"))
        else:
            for key, shape in map(Code.from_text, batch):
                keys.append(key)
                shapes.append(sys.intern(shape))
    return keys, shapes


def are_shapes_compatible(first: str, second: str) -> bool:
    """Return whether the shapes `first` and `second`, of equal mask, differ only by separators that one omits."""
    return first == second or _find_ends(first) <= _find_ends(second) or _find_ends(second) <= _find_ends(first)


def compute_mask(key: str) -> str:
    """Return `key` with A for each letter and 9 for each digit: A9999 for A0301."""
    mask = key.translate(_MASK)
    return mask if mask.isascii() else re.sub(r"[^\W9]", "A", mask)


def is_container(key: str) -> bool:
    """Return whether `key` has the format of an ISO 6346 shipping container number."""
    return bool(_CONTAINER.fullmatch(key))


def is_date_or_time(text: str) -> bool:
    """Return whether `text` is a time of day such as 12:30, or a date such as 2031-05-17 or 17/05/2031."""
    return bool(_DATE_OR_TIME.fullmatch(text))


def has_check_digit(key: str) -> bool:
    """Return whether `key` is a container number, GTIN or SSCC with a valid check digit."""
    if len(key) == len(CONTAINER_MASK) and is_container(key):
        from stdnum import iso6346

        return bool(iso6346.is_valid(key))
    if key[:2] == _GS1_PREFIX_BY_LENGTH.get(len(key)):
        key = key[2:]
    if len(key) in (*_GTIN_LENGTHS, _SSCC_LENGTH) and key.isascii() and key.isdigit():
        from stdnum import ean

        return bool(ean.calc_check_digit(key[:-1]) == key[-1])
    return False


def list_zero_paddings(key: str) -> list[str]:
    """Return `key` and its zero-padded equivalents: UPC-A, EAN-13 and GTIN-14, or an SSCC with and without (00)."""
    if not (lengths := _PADDED_LENGTHS.get(len(key))) or not key.isdigit():
        return [key]
    return list(dict.fromkeys([key, *(key.lstrip("0").zfill(length) for length in lengths)]))


def _is_plain(text: str) -> bool:
    return text.isascii() and "." not in text and "," not in text


@lru_cache(maxsize=4096)
def _compute_shape(mask: bytes) -> str:
    return "-".join(re.findall("A+|9+", mask.decode()))


@lru_cache(maxsize=4096)
def _find_ends(shape: str) -> frozenset[int]:
    return frozenset(accumulate(map(len, shape.split("-"))))
