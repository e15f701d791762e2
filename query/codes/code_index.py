"""Exact and approximate lookup among a register's codes, sized for a million."""

from __future__ import annotations

import string
from functools import cached_property, lru_cache, partial
from itertools import combinations, islice
from typing import Container, Iterator, Sequence

from signscout.query.codes.code import (
    CHECKED_MASKS,
    CONTAINER_MASK,
    Code,
    compute_mask,
    has_check_digit,
    is_container,
    is_date_or_time,
    list_zero_paddings,
    parse_codes,
)
from signscout.query.codes.code_patterns import ShapeFormat

_HOMOGLYPHS = dict(zip("O0I1", "0O1I"))  # many fonts render these identically
_MAX_HOMOGLYPHS = 2  # in one code
_MISSING_ENDS = (string.digits, ""), ("", string.digits), (string.digits, string.digits)  # that a fragment may lack
_SAMPLE_SIZE, _MIN_VALID_FRACTION = 20, 0.75  # a mask has check digits if this fraction of a sample is valid
_OWNER_CODE_LENGTH = CONTAINER_MASK.count("A")


class CodeIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        self.keys, shapes = parse_codes(texts)  # in the order of `texts`
        self._key_shapes = dict(zip(self.keys, shapes))
        self.has_duplicates = len(self._key_shapes) < len(self.keys)
        self.ambiguous_shapes: dict[str, set[str]] = {}  # for each key registered with several shapes
        for key, shape in zip(self.keys, shapes) if self.has_duplicates else ():
            if shape != self._key_shapes[key]:
                self.ambiguous_shapes.setdefault(key, {self._key_shapes[key]}).add(shape)
        variants = (
            (text for text, key in zip(texts, self.keys) if key in self.ambiguous_shapes)
            if self.ambiguous_shapes
            else ()
        )
        self._unseparated = {Code.from_text(text) for text in variants if text.isalnum()}
        spaced = {shape for text, shape in zip(texts, shapes) if " " in text}
        self._texts = texts
        self.code_format = ShapeFormat(self._key_shapes, set(shapes), spaced, self.accepts_date_or_time)
        masks = {shape.replace("-", "") for shape in set(shapes)}
        self._masks_by_length: dict[int, list[str]] = {}
        for mask in masks:
            self._masks_by_length.setdefault(len(mask), []).append(mask)
        self._check_digit_masks = set(filter(self._has_check_digits, masks & CHECKED_MASKS))
        self.fragment_lengths = {
            len(mask) - missing_count for mask in self._check_digit_masks for missing_count in (1, 2)
        }
        if CONTAINER_MASK in self._check_digit_masks:
            self.fragment_lengths.add(len(CONTAINER_MASK) - _OWNER_CODE_LENGTH)
        self.lengths = {len(key) for mask in masks for key in list_zero_paddings(mask.replace("9", "0"))}
        self.has_near_duplicate = lru_cache(maxsize=4096)(partial(_has_near_duplicate, self._key_shapes))

    def lookup_key(self, key: str) -> list[Code]:
        if key in self.ambiguous_shapes:
            return [Code(key, shape) for shape in sorted(self.ambiguous_shapes[key])]
        return [Code(key, self._key_shapes[key])] if key in self._key_shapes else []

    def find_compatible(self, recognized: Code) -> list[Code]:
        """Return the codes that `recognized` may denote: A-1-11 and A-11-1 for A-111, unless that is registered."""
        codes = [code for key in list_zero_paddings(recognized.key) for code in self.lookup_key(key)]
        if recognized in codes:
            return [code for code in codes if self.are_equivalent(code, recognized)]
        return [code for code in codes if code.key != recognized.key or code.is_compatible_with(recognized)]

    def is_unique_match(self, recognized: Code) -> bool:
        """Return whether `recognized` is registered with exactly this shape and no other, which is the usual case."""
        key = recognized.key
        return (
            self._key_shapes.get(key) == recognized.shape
            and key not in self.ambiguous_shapes
            and len(list_zero_paddings(key)) == 1
        )

    def are_equivalent(self, first: Code, second: Code) -> bool:
        """Return whether `first` and `second` are one registered code: a0101 is A-01-01, but A-111 is not A-1-11."""
        is_unseparated = first in self._unseparated or second in self._unseparated
        return first == second or first.key != second.key or (is_unseparated and first.is_compatible_with(second))

    def find_homoglyph_variants(self, key: str) -> list[Code]:
        """Return the codes that differ from `key` only by O/0 and I/1 substitutions."""
        if self._masks_by_length.get(len(key)) == [compute_mask(key)]:  # a variant has a different mask
            return []
        variants = filter(self._key_shapes.__contains__, _iter_homoglyph_variants(key))
        return [code for variant in variants for code in self.lookup_key(variant)]

    def complete_fragment(self, fragment: str) -> list[Code]:
        """Return the codes with a valid check digit that extend `fragment` by one digit at either or both ends."""
        mask, masks = compute_mask(fragment), self._check_digit_masks
        ends = [(first, last) for first, last in _MISSING_ENDS if "9" * bool(first) + mask + "9" * bool(last) in masks]
        keys = (start + fragment + end for first, last in ends for start in first or [""] for end in last or [""])
        return [
            code for key in keys if key in self._key_shapes and has_check_digit(key) for code in self.lookup_key(key)
        ]

    def lookup_serial(self, digits: str) -> list[Code]:
        """Return the container numbers with the serial `digits`. The owner code is often a separate sign."""
        return [code for key in self._by_serial.get(digits, ()) for code in self.lookup_key(key)]

    def has_verified_check_digit(self, key: str) -> bool:
        """Return whether `key` has a valid check digit, and is a container number or of a mask that has such digits."""
        return (is_container(key) or compute_mask(key) in self._check_digit_masks) and has_check_digit(key)

    def has_mask(self, key: str) -> bool:
        """Return whether a registered code has letters and digits in the same positions as `key`."""
        return compute_mask(key) in self._masks_by_length.get(len(key), ())

    def accepts_date_or_time(self, key: str) -> bool:
        """Return whether the register writes a code with the mask of `key` as a date or a time."""
        return compute_mask(key) in self._date_and_time_masks

    @cached_property
    def _date_and_time_masks(self) -> set[str]:
        pairs = ((text, key) for text, key in zip(self._texts, self.keys) if not text.isalnum())
        return {compute_mask(key) for text, key in pairs if any(map(is_date_or_time, text.split()))}

    def _has_check_digits(self, mask: str) -> bool:
        """Return whether most sampled codes with `mask` have a valid check digit, as 10% of random numbers do."""
        keys = (key for key in self._key_shapes if len(key) == len(mask) and compute_mask(key) == mask)
        sample = list(islice(keys, _SAMPLE_SIZE))
        return sum(map(has_check_digit, sample)) >= _MIN_VALID_FRACTION * len(sample)

    @cached_property
    def _by_serial(self) -> dict[str, list[str]]:
        containers: dict[str, list[str]] = {}
        for key in filter(is_container, self._key_shapes) if CONTAINER_MASK in self._check_digit_masks else ():
            containers.setdefault(key[_OWNER_CODE_LENGTH:], []).append(key)
        return containers


def _has_near_duplicate(keys: Container[str], key: str) -> bool:
    """Return whether `keys` contains a key at edit distance 1 from `key`."""
    splits = [(key[:index], key[index:]) for index in range(len(key) + 1)]
    characters = "", *string.digits, *string.ascii_uppercase
    variants = (start + character + end[skip:] for start, end in splits for skip in (0, 1) for character in characters)
    return any(variant in keys and variant != key for variant in variants)


def _iter_homoglyph_variants(key: str) -> Iterator[str]:
    indices = [index for index, character in enumerate(key) if character in _HOMOGLYPHS]
    for count in range(1, _MAX_HOMOGLYPHS + 1):
        for subset in combinations(indices, count):
            variant = key
            for index in subset:
                variant = variant[:index] + _HOMOGLYPHS[key[index]] + variant[index + 1 :]
            yield variant
