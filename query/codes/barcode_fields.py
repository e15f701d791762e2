"""Splits a barcode's value into the fields that identify something: no date, quantity, price or database id."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterator
from urllib.parse import unquote

from signscout.query.codes.code import has_check_digit, list_zero_paddings

URL = re.compile(r"(?:[A-Za-z][\w+.-]{0,30}://[^\s/?#]*|^[\w.-]+\.[A-Za-z]{2,}(?=/))(\S*)")  # the group omits the host
_URL_SEPARATOR = re.compile(r"[/?&=#;]|\.(?:html?|php|aspx?|pdf)\b")
# zxing-cpp renders a control character as <GS>, or as its Unicode control symbol. U+2420 is a space.
_CONTROL = re.compile("[\0-\x1f\u2400-\u241f]|<(?:GS|RS|FS|US|EOT|HT|LF|CR)>")
_RECORD_SEPARATOR = re.compile("[\x1e\u241e]|<RS>")
_CODE_39_ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-. $/+%"

_GS1_IDENTIFIER = re.compile(r"\((\d{2,4})\)")
# The application identifiers of trade items, lots, serials, documents, shipments, locations, assets and internal use.
_GS1_IDENTIFYING = re.compile(
    r"0[0-3]|10|2[12]|235|24[013]|25[01345]|40[0-3]|41\d|700[12]|702[13]|71\d|800[2346]|801[0134789]|802[06]|9\d"
)
# Label printers often omit the FNC1 that flags GS1 data. Then only the first number's check digit identifies it.
_UNMARKED_GS1 = re.compile(r"00(\d{18})|0[12](\d{14})")
# The identifying prefixes in ISO/IEC 15434. Format 06 has ANSI MH10.8.2's containers, license plates, orders,
# locations, parts, serials and lots, less revisions, line numbers and countries. Format 12 has ATA Spec 2000's.
_DATA_IDENTIFIER = re.compile(r"(?!2P|4K|4L)\d{0,3}[BIJKLNPSTWYZ]")
_TEXT_IDENTIFIER = re.compile(r"(?:BII|LOT|LTN|PN[OR]|SE[QR]|UCN|UID|US[NT]) ")
_PREFIX_BY_FORMAT = {"06": _DATA_IDENTIFIER, "12": _TEXT_IDENTIFIER, "DD": _TEXT_IDENTIFIER}
_TRACKING_NUMBER_INDEX = 3  # in format 01, after the postal code, the country and the class of service

# Free text, JSON and query strings have no standard, so a field's name is the only evidence of its meaning.
_MEASURE = re.compile(
    r"""(?<![^\W_])(?:qty|quantity|count|amount|price|cost|weight|date|time|timestamp|exp|expiry|expires|mfg)
    (?:"?\s*[:=]\s*"?|\s+)[$€£]?\d[\d.,:/-]*""",
    re.IGNORECASE | re.VERBOSE,
)
_JSON_DATABASE_ID = re.compile(r'(?<=["_])(?:id|pk)"\s*:\s*\d+', re.IGNORECASE)
_JSON_SEPARATOR = re.compile(r'[]["{}]|(?<="):|,\s*(?=")')
_CODE_NAME = re.compile(r"(?:tag|serial|sn|sku|code|number|no|lot|batch)s?$", re.IGNORECASE)


@lru_cache(maxsize=1024)
def parse_barcode_fields(value: str, symbology: str) -> list[list[str]]:
    """Return one list of fields for each interpretation of `value` in `symbology`, the likeliest first."""
    value = value.replace("\u2420", " ")
    if symbology == "UPCE":
        return [[form] for form in _list_upc_forms(value)]
    if symbology == "EAN8":
        return [[value], [value.zfill(14)]]
    if symbology == "Codabar" and {value[0], value[-1]} <= set("ABCD"):  # start and stop characters are not printed
        return [[value[1:-1]], [value]]
    if symbology.startswith("Code39") and _has_code_39_check_character(value):  # it is optional, and not printed
        return [[value], [value[:-1]]]
    if value.startswith("[)>"):
        prefixed = list(_iter_iso_15434_fields(value[3:]))
        return [[field[start:] for field, start in prefixed], [field for field, _ in prefixed]]
    if value.lstrip("[ ").startswith("{"):
        return [_JSON_SEPARATOR.split(_JSON_DATABASE_ID.sub("", _MEASURE.sub("", value)))]
    if _GS1_IDENTIFIER.match(value):
        _, *parts = _GS1_IDENTIFIER.split(value)
        fields = [field for name, field in zip(parts[::2], parts[1::2]) if _GS1_IDENTIFYING.fullmatch(name)]
        return [["".join(parts)], fields]
    if (first := _UNMARKED_GS1.match(value)) and has_check_digit(number := first[1] or first[2]):
        return [_CONTROL.split(value), _parse_gs1_fields(_CONTROL.sub("\x1d", value)) or [number]]
    lines = _CONTROL.split(value)
    if any(map(URL.search, lines)):
        urls = [url[0] for line in lines for url in URL.finditer(line)]
        return [urls, [field for line in lines for field in _split_urls(line)]]
    return [[_MEASURE.sub("", line) for line in lines], *([form] for form in list_zero_paddings(value)[1:])]


def _has_code_39_check_character(value: str) -> bool:
    *data, check = map(_CODE_39_ALPHABET.find, value)
    return len(data) > 1 and min(data) >= 0 and sum(data) % len(_CODE_39_ALPHABET) == check


def _iter_iso_15434_fields(message: str) -> Iterator[tuple[str, int]]:
    """Yield each identifying field in the envelopes of `message`, with the length of its prefix."""
    for envelope in _RECORD_SEPARATOR.split(message):
        format_number, fields = envelope[:2], list(filter(None, _CONTROL.split(envelope[2:])))
        if prefix := _PREFIX_BY_FORMAT.get(format_number):
            yield from ((field, match.end()) for field in fields if (match := prefix.match(field)))
            continue
        if format_number == "05":
            fields = [code for field in fields for code in _parse_gs1_fields(field)]
        elif format_number == "01":
            fields = fields[_TRACKING_NUMBER_INDEX:][:1]
        yield from ((_MEASURE.sub("", field), 0) for field in fields)


def _split_urls(text: str) -> Iterator[str]:
    """Yield the parts of each URL in `text`, and the text between the URLs.

    A bare number is usually a database id, so it counts only with a check digit, or after a name such as `tag`.
    """
    yield from (_MEASURE.sub("", part) for part in URL.split(text)[::2])
    for url in URL.finditer(text):
        if fields := _parse_gs1_fields(url[0]):
            yield from fields
            continue
        parts = list(map(unquote, _URL_SEPARATOR.split(_MEASURE.sub("", url[1]))))
        for name, part in zip(["", *parts], parts):
            if not part.isdigit() or has_check_digit(part) or _CODE_NAME.search(name):
                yield part


def _list_upc_forms(value: str) -> list[str]:
    """Return the UPC-E and UPC-A forms of `value`, which may be in either form."""
    from biip import ParseError
    from biip.upc import Upc

    try:
        upc = Upc.parse(value[-12:])
        return [upc.as_upc_e(), upc.as_upc_a()]
    except ParseError:
        return [value]


def _parse_gs1_fields(text: str) -> list[str]:
    """Return the identifying fields of the GS1 message or Digital Link `text`."""
    import biip

    try:
        parsed = biip.parse(text)
    except (biip.ParseError, ValueError):  # urllib raises ValueError for a host with brackets
        return []
    # The biip release for Python 3.8 cannot parse Digital Links, which are then split as ordinary URLs.
    message = getattr(parsed, "gs1_digital_link_uri", None) or parsed.gs1_message
    fields = message.element_strings if message else []
    return [field.value for field in fields if _GS1_IDENTIFYING.fullmatch(field.ai.ai)]
