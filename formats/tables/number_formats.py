"""Applies a spreadsheet's number format to a cell's value: 4172 in "AS-"00000 is displayed as AS-04172."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from signscout.formats.tables.cells import InvalidCell

GENERAL = "General"
_EXACT_LIMIT = 1e15  # a spreadsheet stores 15 significant digits
_MAX_DATE_SERIAL = 2_900_000  # the calendar ends in the year 9999
_EPOCH_1900, _EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
_GENERAL_NAME = re.compile(  # some writers store the name that the user's locale has for it
    r"(?i)g[eé]n[eé]rale?|geral|genel|standaa?rd(?:owy)?|estándar|normál|yleinen|allmänt|všeobecný|основной"
    r"|g/(?:標準|通用格式|표준)"
)
_TOKEN = re.compile(rf'(?is)"[^"]*"|[\\_*].|\[[^]]*\]|{_GENERAL_NAME.pattern[4:]}|e[-+]|.')
_COLOR_OR_FILL = re.compile(r"(?i)\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]|\*.")
_DATE_TOKEN = re.compile(r"(?i)[dmyhs]|\[[hms]+\]")
_PADDING_BY_PLACEHOLDER = {"0": "0", "#": "", "?": " "}


def format_error(text: str) -> InvalidCell:
    return InvalidCell(text, "it is a formula's error value")


def format_formula_result(text: str, value: float | None) -> str:
    """Return the cell of a formula whose stored result is the number `value`, or None, and is displayed as `text`."""
    if value is None:
        return InvalidCell("(formula)", "it is a formula that was never calculated")
    # Libraries store 0 as a placeholder, and a reference to an empty cell also gives 0.
    return text if value else InvalidCell(text, "it is a formula that was never calculated, or that gave 0")


def format_date(iso_text: str) -> InvalidCell:
    """Return the ISO 8601 date or time `iso_text` as a cell that is invalid as a code."""
    text = re.sub(r" 00:00:00$", "", iso_text.replace("T", " "))
    return InvalidCell(text, "a spreadsheet has converted it to a date or a time")


def format_text(text: str, number_format: str) -> str:
    """Return `text` as the text section of `number_format` displays it."""
    section = _parse_sections(number_format)[-1]
    if not text or "@" not in section:
        return text
    return "".join(text if token == "@" else _render_literal(token) for token in section).strip()


def format_number(value: float, number_format: str = GENERAL, is_1904_epoch: bool = False) -> str:
    """Return `value` as `number_format` displays it, but with dates in ISO 8601 and every digit in General.

    Thousands separators are omitted: they depend on the viewer's locale, and are not part of a code.
    """
    general_text = f"{value:.15g}"
    if not abs(value) < _EXACT_LIMIT:
        return InvalidCell(general_text, "a spreadsheet has rounded it")
    if number_format == GENERAL:
        return general_text
    if _is_date_format(number_format):
        if not 0 <= value < _MAX_DATE_SERIAL:
            return format_date(general_text)
        timestamp = (_EPOCH_1904 if is_1904_epoch else _EPOCH_1900) + timedelta(seconds=round(value * 86400))
        return format_date((timestamp.time() if value < 1 else timestamp).isoformat())
    sections = [section for section in _parse_sections(number_format) if "@" not in section] or [(GENERAL,)]
    section_index = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    is_displayed = not value or not {GENERAL, *_PADDING_BY_PLACEHOLDER}.isdisjoint(sections[section_index])
    if not (is_displayed and _is_supported(number_format)):
        return InvalidCell(general_text, f"signscout cannot apply its number format, {number_format}")
    sign = "-" if value < 0 and not section_index else ""
    return sign + _render_section(sections[section_index], Decimal(general_text.lstrip("-"))).strip()


@lru_cache(maxsize=None)
def _parse_sections(number_format: str) -> list[tuple[str, ...]]:
    """Return the tokens of each section that `number_format` has, of: positive, negative, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        elif not _COLOR_OR_FILL.fullmatch(token):
            sections[-1].append(GENERAL if _GENERAL_NAME.fullmatch(token) else token)
    return list(map(tuple, sections))


@lru_cache(maxsize=None)
def _is_date_format(number_format: str) -> bool:
    return any(map(_DATE_TOKEN.fullmatch, _parse_sections(number_format)[0]))


@lru_cache(maxsize=None)
def _is_supported(number_format: str) -> bool:
    """Return whether `number_format` has no condition, exponent, fraction, scaling or second decimal point."""
    for section in _parse_sections(number_format):
        symbols = "".join(token if len(token) == 1 else "'" for token in section)
        has_condition_or_exponent = any(re.match(r"(?i)\[[^$]|e[-+]", token) for token in section)
        if has_condition_or_exponent or re.search(r"[0#?]/|[0#?],(?![0#?])|\..*\.", symbols) or len(symbols) > 255:
            return False
    return True


def _render_section(section: tuple[str, ...], value: Decimal) -> str:
    """Return the tokens of `section` as text, with the digits of the non-negative `value` in its placeholders."""
    point_index = section.index(".") if "." in section else len(section)
    slots = [index for index, token in enumerate(section) if token in _PADDING_BY_PLACEHOLDER]
    integer_slots = [index for index in slots if index < point_index]
    fraction_slots = slots[len(integer_slots) :]
    output = [f"{value:f}" if token == GENERAL else _render_literal(token) for token in section]
    scaled_value = value * 100 if "%" in section else value
    rounded_value = scaled_value.quantize(Decimal(10) ** -len(fraction_slots), ROUND_HALF_UP, Context(prec=300))
    integer, _, fraction = f"{rounded_value:f}".partition(".")
    digits, fraction = list(integer.lstrip("0")), fraction.rstrip("0")
    for digit_index, slot in enumerate(fraction_slots):
        output[slot] = fraction[digit_index : digit_index + 1] or _PADDING_BY_PLACEHOLDER[section[slot]]
    integer_span = range(integer_slots[0], integer_slots[-1]) if integer_slots else ()
    for index in integer_span:
        if section[index] == ",":
            output[index] = ""
    for slot in reversed(integer_slots):
        output[slot] = digits.pop() if digits else _PADDING_BY_PLACEHOLDER[section[slot]]
    if slots:  # digits that have no placeholder precede the first one
        first_slot = min(slots[0], point_index)
        output[first_slot] = "".join(digits) + output[first_slot]
    return "".join(output)


def _render_literal(token: str) -> str:
    if token.startswith("[$"):  # a currency symbol and a locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    return token if len(token) == 1 else " " if token[0] == "_" else token[1:-1] if token[0] == '"' else token[1:]
