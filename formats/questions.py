"""Reads and validates question files."""

from __future__ import annotations

import re
from pathlib import Path

from signscout.formats.files import read_plain_text
from signscout.pipeline.errors import InputError

# These are compiled on first use, because most question files need neither.
_LABEL = r"(?i)\A\s*(?:[a-z]+ ){0,2}(?:questions?|quer(?:y|ies)|words?|q)(?: [a-z]+){0,2} ?:"
_LIST_MARKER = r"(?:\(?\d{1,3}[.):](?:\s+|(?=[A-Za-z]{2}))|[-*\u2022\u2013]\s+)(?=\S)"  # a number or a bullet


def read_questions(path: Path) -> list[str]:
    return parse_questions(read_plain_text(path, "question file"), f"the question file {path}")


def parse_questions(text: str, source: str) -> list[str]:
    """Return the distinct questions in `text`, verbatim and in order. `source` names the list in error messages."""
    entries = _split_entries(text, source)
    if not any(character.isalnum() for entry in entries for character in entry):
        raise InputError(f"{source} is empty: expected words separated by semicolons")
    if 2 * sum(bool(re.search(r":(\s|$)|[^\d\s]:|:\D", entry)) for entry in entries) > len(entries):
        raise InputError(f"{source} holds answers (QUESTION: WORDS), as a truth file does; give only the questions")
    if ": " in entries[0] or entries[0].endswith(":"):
        raise InputError(f"{source} begins with a label or an answer, {entries[0][:40]!r}; give only the questions")
    for entry in entries:
        if "\t" in entry:
            raise InputError(f"{source} separates its questions with tabs; use semicolons or line breaks")
        # A comma is not a delimiter in 10,000, nor in a phrase of a semicolon-separated list.
        comma_count = re.sub(r"(?<![\d,])\d{1,3}(,\d{3})+(?![\d,])", "", entry).count(",")
        if comma_count and not (len(entries) > 1 and ";" in text):
            raise InputError(f"{source} separates its questions with commas; use semicolons or line breaks")
    return list(dict.fromkeys(" ".join(entry.split()) for entry in entries))


def _split_entries(text: str, source: str) -> list[str]:
    """Return the entries of `text`, without a leading label such as `Questions:` and without list markers."""
    text = re.sub(_LABEL, "", text) if ":" in text else text
    entries = [entry.strip() for line in text.splitlines() for entry in line.split(";") if entry.strip()]
    if not entries or entries[0].isalnum() or not re.match(_LIST_MARKER, entries[0]):
        return entries
    if len(entries) == 1:
        entries = re.split(rf"\s+(?={_LIST_MARKER})", entries[0]) if entries[0][0].isdigit() else entries
    if not all(re.match(_LIST_MARKER, entry) for entry in entries):
        raise InputError(f"{source} numbers or bullets only some of its questions; remove the numbers and bullets")
    return [re.sub(_LIST_MARKER, "", entry, count=1) for entry in entries]
