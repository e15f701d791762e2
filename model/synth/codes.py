"""Generates random codes: tags, serial numbers, stock numbers, quantities and dates."""

from __future__ import annotations

import random
import string
from itertools import product

from signscout.model.alphabet import PICTOGRAM

# Private-use code points for non-text symbols, which are rendered and then labelled by LABEL_BY_SYMBOL.
SEAL, GUARD_BARS, RAISED_DOT, DOOR_BAR = "\ue000", "\ue001", "\ue002", "\ue003"
BOXED_DIGITS = {chr(0xE010 + digit): str(digit) for digit in range(10)}
# Two half-height letters in one cell, as on some licence plates. The upper letter comes first in the label.
STACKED_PAIRS = {
    chr(0xE100 + index): "".join(pair) for index, pair in enumerate(product(string.ascii_uppercase, repeat=2))
}
LABEL_BY_SYMBOL = {SEAL: PICTOGRAM, GUARD_BARS: " ", RAISED_DOT: "-", DOOR_BAR: " ", **BOXED_DIGITS, **STACKED_PAIRS}

# Easily confused characters are oversampled.
_LETTER_POOL, _DIGIT_POOL = string.ascii_uppercase + "OQDISBZGMWJ", string.digits + "0158"
_MIXED_POOL = string.ascii_uppercase + 3 * string.digits
# Most manufacturers omit O and I from alphanumeric serial numbers.
_SERIAL_POOL = "ABCDEFGHJKLMNPRSTUVWXYZ" + string.digits + "000011"
_SEPARATORS = ("", "", "", "", "", "-", "-", "-", "-", " ", " ", " ", SEAL, SEAL, RAISED_DOT, ".", "/", "_", ":")
_UNITS = "kg KG g t mm cm m km m² m³ cm² µm µF ml mL L l V kV A mA W kW Hz bar psi MPa °C °C °F ° % € € £ pcs rpm h oz"
_CAPTIONS = "LOT|No.|Nr.|S/N|SN:|P/N|REF|ID|ISBN|TYPE|Model|EXP|BB|Art.|MAX|Net|Qty:|PO#|Tel.|T =|P=|SWL"
_DATE_CAPTIONS = ("", "", "", "", "EXP ", "EXP:", "BB ", "MFG ", "BEST BY ", "L", "P:", "E")
_CONFUSABLE_GROUPS = ("SSS$5", "SSS$58", "0OD", "0ODQ", "1I7T", "8B3", "2Z7", "6G0C", "UVY", "MNHW", "4A")
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"


def _sample_string(rng: random.Random, pool: str, length: int) -> str:
    return "".join(rng.choices(pool, k=length))


def _generate_grouped_code(rng: random.Random, length: int) -> str:
    """Return groups of letters and of digits. Groups without a separator between them are of different classes."""
    code = SEAL if length > 4 and rng.random() < 0.1 else ""
    pool, default_separator = rng.choice((_LETTER_POOL, _LETTER_POOL, _DIGIT_POOL)), rng.choice(_SEPARATORS)
    while len(code) < length:
        size = rng.choice((1, 2, 2, 3, 3, 3, 4) if pool == _LETTER_POOL else (1, 2, 2, 3, 3, 4, 4, 5, 6))
        code += _sample_string(rng, pool, min(length - len(code), size))
        is_last = len(code) >= length - 1
        separator = "" if is_last else default_separator if rng.random() < 0.6 else rng.choice(_SEPARATORS)
        code += separator
        opposite_pool = _DIGIT_POOL if pool == _LETTER_POOL else _LETTER_POOL
        pool = rng.choice((*[opposite_pool] * 2, *[_DIGIT_POOL] * 2, _MIXED_POOL)) if separator else opposite_pool
    return code


def _generate_quantity(rng: random.Random) -> str:
    value = str(rng.randrange(10 ** rng.randint(1, 3)))
    if rng.random() < 0.5:
        value += rng.choice("...,") + _sample_string(rng, string.digits, rng.randint(1, 2))
    if rng.random() < 0.15:
        return rng.choice("€€££$") + value
    return rng.choice(("", "", "", "", "-", "+")) + value + rng.choice(("", " ")) + rng.choice(_UNITS.split())


def _generate_date_or_time(rng: random.Random) -> str:
    year, month, day = str(rng.randint(1990, 2049)), f"{rng.randint(1, 12):02}", f"{rng.randint(1, 31):02}"
    clock = ":".join(f"{rng.randrange(limit):02}" for limit in (24, 60, 60)[: rng.randint(2, 3)])
    parts = rng.choice(((year, month, day), (day, month, year), (day, month, year[2:]), (month, year)))
    return rng.choice((rng.choice("-/./").join(parts), f"{day} {rng.choice(_MONTHS.split())} {year}", clock, clock))


def _generate_retail_barcode_text(rng: random.Random, length: int) -> str:
    """Return the digits of a retail barcode, with guard bars between the groups."""
    if length < 9:
        return GUARD_BARS + _sample_string(rng, string.digits, max(1, length - 2)) + GUARD_BARS
    size = min(7, (length - 4) // 2)
    counts = rng.choice((0, 1, 1, 1)), size, size, rng.randint(0, 1)
    groups = [_sample_string(rng, string.digits, count) for count in counts]
    return GUARD_BARS.join(groups)


def generate_marking(
    rng: random.Random, length: int, gaps: tuple[str, ...] = ("", " ", " ", "  ", "   ", DOOR_BAR)
) -> str:
    """Return letters, digits and often a boxed check digit, as on a rack's upright or a freight container."""
    letter_count, has_check_digit = min(rng.choice((0, 1, 2, 3, 4, 4, 4)), length - 1), rng.random() < 0.55
    digits = _sample_string(rng, _DIGIT_POOL, max(1, min(9, length - letter_count - has_check_digit)))
    if len(digits) > 4 and rng.random() < 0.15:
        digits = f"{digits[:3]} {digits[3:]}"
    parts = _sample_string(rng, _LETTER_POOL, letter_count), digits, rng.choice(list(BOXED_DIGITS)) * has_check_digit
    first, *rest = filter(None, parts)
    return first + "".join((rng.choice(gaps) or " " * (part in BOXED_DIGITS)) + part for part in rest)


def _generate_identifier(rng: random.Random, length: int) -> str:
    """Return names and numbers joined by underscores."""
    text = ""
    while len(text) < length - 1:
        pool = rng.choice((_DIGIT_POOL, "AEIOU" * 2 + string.ascii_uppercase))
        size = min(length - len(text), rng.randint(1, 3 if pool == _DIGIT_POOL else 5))
        text += "_" * bool(text) + _sample_string(rng, pool, size)
    return text.lower() if rng.random() < 0.35 else text


def _generate_gs1_text(rng: random.Random, length: int) -> str:
    """Return GS1 human-readable text: each value follows its application identifier in parentheses."""
    text = ""
    while len(text) < length - 2:
        field = rng.choice(("00", "00", "01", "10", "02", _sample_string(rng, _DIGIT_POOL, rng.randint(2, 3))))
        pool = rng.choice((_DIGIT_POOL, _DIGIT_POOL, _MIXED_POOL))
        value = _sample_string(rng, pool, min(rng.randint(5, 18), length - len(text) - 3))
        text += f"({field}){rng.choice(('', ' '))}{value}"
    return text.strip()


def generate_counter_text(rng: random.Random, length: int) -> str:
    """Return `length` characters as on a drum counter: digits, often with leading zeros, or sometimes a mixed code."""
    zero_count = rng.choice((0, 0, 1, 2, 3)) if length > 4 else 0
    pool = string.digits if rng.random() < 0.85 else _MIXED_POOL
    return "0" * zero_count + _sample_string(rng, pool, length - zero_count)


def generate_date_stamp(rng: random.Random, length: int) -> str:
    """Return a date, with the caption, time or lot code of an inkjet coder, of about `length` characters."""

    def generate_candidate() -> str:
        lot_code = rng.choice(("", " ", " ")) + _generate_grouped_code(rng, rng.randint(1, 4))
        suffix = rng.choice(("", "", " " + _generate_date_or_time(rng), lot_code))
        return rng.choice(_DATE_CAPTIONS) + _generate_date_or_time(rng) + suffix

    if length < 5:
        return _sample_string(rng, _MIXED_POOL, length)
    return min((generate_candidate() for _ in range(4)), key=lambda text: abs(len(text) - length))


def generate_confusable_code(rng: random.Random, length: int) -> str:
    """Return `length` characters with near-homoglyphs such as 0, O and D, which no context disambiguates."""
    group = rng.choice(_CONFUSABLE_GROUPS)
    pools = (group if index == 0 or rng.random() < 0.25 else _MIXED_POOL for index in range(length))
    return "".join(map(rng.choice, pools))


def generate_stacked_pair_code(rng: random.Random, length: int) -> str:
    """Return a code of `length` cells, one of which is a key of STACKED_PAIRS."""
    code, index = _sample_string(rng, _MIXED_POOL, length - 1), rng.choice((0, 0, length - 1, rng.randrange(length)))
    return code[:index] + rng.choice(list(STACKED_PAIRS)) + code[index:]


def generate_code(rng: random.Random, length: int) -> str:
    """Return a random code of about `length` characters."""
    variate = rng.random()
    if length > 9 and variate < 0.2:
        caption = rng.choice(_CAPTIONS.split("|"))
        return f"{caption} {generate_code(rng, length - len(caption) - 1)}"
    if length > 15 and variate < 0.7:
        first = generate_code(rng, rng.randint(5, 10))
        return first + rng.choice((" ", " ", "; ", ", ")) + generate_code(rng, max(2, length - len(first) - 1))
    if length > 3 and (variate := rng.random()) < 0.17:
        if variate < 0.08:
            return generate_marking(rng, length)
        return (_generate_identifier if variate < 0.135 else _generate_gs1_text)(rng, length)
    variate = rng.random()
    if variate < 0.22:
        candidates = (_generate_quantity(rng) if variate < 0.13 else _generate_date_or_time(rng) for _ in range(6))
        return min(candidates, key=lambda text: abs(len(text) - length))
    if variate < (0.4 if length > 9 else 0.24):
        return _generate_retail_barcode_text(rng, length)
    if variate > 0.92:
        return _sample_string(rng, string.digits, length)
    if variate > 0.76:
        pools = _MIXED_POOL, *[_SERIAL_POOL] * 3, string.hexdigits, _MIXED_POOL + string.ascii_lowercase
        return _sample_string(rng, rng.choice(pools), length)
    code = _generate_grouped_code(rng, length)
    return code.lower() if variate > 0.74 else code
