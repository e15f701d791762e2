"""Parses one cell of a register into codes, and rejects a cell that is corrupted or ambiguous."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from typing import Sequence

from signscout.formats.header import has_digit, is_code
from signscout.formats.tables.cells import InvalidCell, compute_shape

_SIMPLE_CODE = re.compile(r"(?!\d{15}0+$)[A-Z0-9][-A-Z0-9]*(?<!^DITTO)")
_EMPTY_CELL_CHARACTERS = " -\u2013\u2014"
_EMPTY_MARKER = re.compile(
    r"(?i)\W*(empty|blank|vacant|free|unused|none|nothing|nil|null|nan|n[/.]?a|no (stock|item|pallet)s?|leer|frei|vide"
    r"|libre|vac[ií]o|vazio|vuoto|leeg)\W*"
)
_PLACEHOLDER = re.compile(r"[<(\[{].*[>)\]}]")  # such as SAP's <<empty>>, in any language
_ERROR_OR_DITTO = re.compile(  # a formula's error is localized: #N/A, #NV, #¡DIV/0!, #Н/Д
    r"(?i)#[^\d\s]{2,}(/0!?)?|(err\w*|fehler|fout|ошибка)\s?:\s?5\d\d|ditto|dito|dto\.|do\.|idem|[\W_]+"
)
_ZERO_FILLED_INTEGER = re.compile(r"\d{15}0+")  # a spreadsheet stores 15 significant digits
_MIN_ZERO_FILL_EVIDENCE = 4  # zeros in the column
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}([,'\u2019.\s])((\d\d,)*|(\d{3}\1)*)\d{3}")
_FLOAT_INTEGER = re.compile(r"[1-9]\d{2,}[.,]00?")  # as pandas writes an integer column that has an empty cell
_ASCII_BY_FULLWIDTH = {code_point + 0xFEE0: code_point for code_point in range(0x21, 0x7F)}
_MONTH = (
    "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mär|mrz|mai|okt|dez|janv|févr|mars|avr|juin|juil|août|sept|déc"
    r"|ene|abr|ago|dic|gen|mag|giu|lug|set|ott|mrt|mei)\.?"
)
_CORRUPTION_PATTERNS = {  # in a CSV file that a spreadsheet saved. Its months are never uppercase, as in MAR-01
    "a spreadsheet has rounded it": re.compile(r"\d([.,]\d+)?[Ee]\+\d{2,3}"),
    "a spreadsheet has converted it to a date": re.compile(
        rf"(?i)[0-3]?\d([/.])[0-3]?\d\1(19|20)\d\d|(?-i:(?=.*[a-z]))(\d\d?(-|\. ){_MONTH}([- ]\d\d)?|{_MONTH}-\d\d)"
    ),
}
_LIST_SEPARATOR = re.compile(r"\s*[;|]\s*|,\s+|\s+(?:[&+]|and|und|et)\s+")
_SLASH = re.compile(r"\s*/\s*")
_AMBIGUOUS_SEPARATOR = re.compile(r"[\s,/&+]+")  # it also occurs within a code, as in 10,5 and AB12 CD34
_EXPLICIT_SEPARATOR = re.compile(r"[,;|&+\n]|\s(/|and|und|et)\s")
_RANGE_SEPARATOR = re.compile(r"\s*(?:\.{2,}|\u2026)\s*|\s+(?:to|bis|[-\u2013])\s+")
_MIN_LIST_ENTRY_LENGTH = 3  # 12 34 is one code


def is_simple_code(cell: str) -> bool:
    """Return whether `cell` is exactly one code and needs no parsing, as most cells are."""
    return type(cell) is str and bool(_SIMPLE_CODE.fullmatch(cell))


class CellError(ValueError):
    """The message gives the reason and the remedy. The caller adds the cell's reference."""


class CellParser:
    def __init__(self, examples: Sequence[str], is_encoding_guessed: bool, is_selected_by_letter: bool) -> None:
        """`examples` are the first non-empty cells of the column, which indicate the form of a single code."""
        self._is_encoding_guessed = is_encoding_guessed
        self._is_selected_by_letter = is_selected_by_letter
        self._mask_counts = Counter(map(_compute_mask, examples))
        self._shape_counts = Counter(map(compute_shape, filter(has_digit, examples)))
        self._code_count = sum(self._shape_counts.values())
        self._prefixes = set(map(_extract_alphabetic, examples))
        self._is_numeric_column = all(map(_is_formatted_integer, filter(has_digit, examples)))
        self._has_integers = any(map(str.isdigit, examples))
        excess_digits = "".join(cell[15:] for cell in examples if cell.isdigit())
        self._is_zero_filled = len(excess_digits) >= _MIN_ZERO_FILL_EVIDENCE and not excess_digits.strip("0")

    def parse_items(self, cell: str) -> list[str]:
        is_empty = _EMPTY_MARKER.fullmatch(cell) and not cell.startswith("#")  # #N/A is an error
        return [] if is_empty else self.parse_codes(cell)

    def parse_codes(self, cell: str) -> list[str]:
        """Return the codes in `cell`, or raise CellError."""
        if is_simple_code(cell):
            return [cell]
        if reason := self._detect_corruption(cell):
            raise CellError(f"{reason}; format its column as text, and enter the code again")
        if self._may_be_formatted_number(cell):
            raise CellError(
                "it may be a number with thousands separators or decimals; remove them or, if its "
                "points are part of the code, select the column by its letter"
            )
        if not cell.strip(_EMPTY_CELL_CHARACTERS):
            return []
        if self._is_encoding_guessed and not cell.isascii():
            raise CellError("the file is not Unicode; save it as UTF-8, or give `check` its --encoding, such as cp1251")
        is_placeholder = _PLACEHOLDER.fullmatch(cell) and not has_digit(cell)
        if is_placeholder and _EMPTY_MARKER.fullmatch(cell):
            return []
        if is_placeholder or _ERROR_OR_DITTO.fullmatch(cell):
            raise CellError("it is not a code; enter the code, or clear the cell")
        cell = unicodedata.normalize("NFC", cell)  # macOS may write Ö as O and a combining diaeresis
        cell = cell.translate(_ASCII_BY_FULLWIDTH)
        lines = [" ".join(line.split()).rstrip(",;") for line in cell.splitlines() if line.strip()]
        if len(lines) > 1 and not all(map(is_code, lines)):
            raise CellError("its lines may be one code or several; give each code one line")
        codes = [code for line in lines for code in self._split_line(line)]
        return lines if len(codes) > 1 and self._is_multipart_code(cell, codes) else codes

    def _detect_corruption(self, cell: str) -> str:
        """Return the reason that `cell` may differ from the code that was entered, or "" if there is none."""
        if isinstance(cell, InvalidCell):
            return cell.reason
        if self._is_zero_filled and _ZERO_FILLED_INTEGER.fullmatch(cell):
            return "a spreadsheet has rounded it"
        return next((reason for reason, pattern in _CORRUPTION_PATTERNS.items() if pattern.fullmatch(cell)), "")

    def _may_be_formatted_number(self, cell: str) -> bool:
        """Return whether `cell` may be a formatted integer. 100 234 with an ASCII space is usually typed that way."""
        if cell.isdigit() or not _is_formatted_integer(cell) or (self._is_selected_by_letter and "." in cell):
            return False
        return "," in cell or (self._is_numeric_column and (" " not in cell or self._has_integers))

    def _is_multipart_code(self, cell: str, parts: Sequence[str]) -> bool:
        """Return whether `cell` is one code, as `R-02 S-02` is, and not a list of `parts`, or raise CellError."""
        prefixes = set(map(_extract_alphabetic, parts))
        is_majority_shape = 2 * self._shape_counts[compute_shape(cell)] > self._code_count
        if _EXPLICIT_SEPARATOR.search(cell):
            if len(prefixes) == 1 or not is_majority_shape or self._code_count == 1:
                return False
        elif is_majority_shape:
            if len(prefixes) > 1:
                return True
        elif len(prefixes) == 1 or prefixes <= self._prefixes:
            return False
        raise CellError("it may be one code or several; give each code a row, or join a code's parts with hyphens")

    def _split_line(self, line: str) -> list[str]:
        """Return the codes in `line`. `V-204, P-1A` is two; `Row 1, Bay 2` is one, unless examples are like `Row 3`."""
        if len(bounds := _RANGE_SEPARATOR.split(line)) == 2 and _is_series(bounds):
            raise CellError("it may be a range; give each code a row")
        for parts in (separator.split(line) for separator in (_LIST_SEPARATOR, _SLASH, _AMBIGUOUS_SEPARATOR)):
            if len(parts) > 1 and all(len(part) >= _MIN_LIST_ENTRY_LENGTH and is_code(part) for part in parts):
                line_count, *part_counts = (self._mask_counts[_compute_mask(text)] for text in (line, *parts))
                if min(part_counts) >= max(1, line_count) or _is_series(parts):
                    return parts
        parts = _LIST_SEPARATOR.split(line)
        return parts if all(is_code(part) and " " not in part for part in parts) else [line]


def _is_formatted_integer(cell: str) -> bool:
    """Return whether `cell` may be from a column of integers with thousands separators or decimals."""
    return (cell.isdigit() and len(cell) <= 3) or any(
        form.fullmatch(cell) for form in (_GROUPED_INTEGER, _FLOAT_INTEGER)
    )


def _is_series(codes: Sequence[str]) -> bool:
    """Return whether `codes` have one shape, and either a hyphen or equal alphabetic characters."""
    prefixes = set(map(_extract_alphabetic, codes))
    has_single_shape = len(set(map(compute_shape, codes))) == 1 and all(map(is_code, codes))
    return has_single_shape and ("-" in codes[0] or (len(prefixes) == 1 and prefixes != {""}))


def _extract_alphabetic(code: str) -> str:
    return re.sub(r"[\W\d]", "", code)


def _compute_mask(cell: str) -> str:
    """Return `cell` with A for each alphabetic character and 9 for each digit."""
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]", "A", cell))
