"""Writes answer files in the official scorer's format, and parses answer and truth files leniently."""

from __future__ import annotations

import codecs
import logging
import re
import unicodedata
from pathlib import Path
from typing import Dict, Mapping, NamedTuple, Sequence

from signscout.formats.files import read_text
from signscout.pipeline.errors import InputError

NEVER_SEEN = "-"
log = logging.getLogger("signscout")


class Entry(NamedTuple):
    question: str  # as typed
    words: list[str]  # upper case


Entries = Dict[str, Entry]  # keyed by the upper-case question


def normalize_question(question: str) -> str:
    """Return `question` without `:` and `|`, which are delimiters for the official scorer."""
    return " ".join(question.replace(":", "").replace("|", "").split())


def format_answer_line(answers: Mapping[str, Sequence[str] | None]) -> str:
    """Return the answer file's line for `answers`, where None means that the question was never seen."""
    entries = {
        normalize_question(question): [NEVER_SEEN] if words is None else words for question, words in answers.items()
    }
    return " ".join(" ".join([f"{key}:", *words]) + ";" for key, words in entries.items() if key) + "\n"


def read_answers(path: Path, file_type: str = "answer file") -> Entries:
    text = read_text(path, file_type)
    entries = parse_answers(text, path)
    if path.is_file() and path.read_bytes().startswith(codecs.BOM_UTF8):
        log.warning("%s begins with a byte-order mark, which the official scorer takes as part of a question", path)
    if not entries:
        log.warning("%s is empty, and the official scorer would crash", path)
    elif any(line.strip() for line in text.splitlines()[1:]):
        log.warning("%s has several lines; all count here, but the official scorer reads only the first", path)
    if "|" in text:
        log.warning("%s has a |, which the official scorer takes as the end of an answer", path)
    return entries


def read_truth(path: Path) -> Entries:
    truth = read_answers(path, "truth file")
    if not any(entry.words for entry in truth.values()):
        raise InputError(f"the truth file {path} has no words to score against; write it as QUESTION: WORD WORD;")
    for question, words in truth.values():
        if punctuated := [word for word in words if word != "-" and not word.isalnum()]:
            log.warning(
                "%s: %s, under %s, has punctuation, which answers lack; it counts", path, punctuated[0], question
            )
    return truth


def parse_answers(text: str, path: Path) -> Entries:
    """Return the entries of `text`. A part with no colon continues the last: `A: EXIT 1; EXIT 2;` is one answer."""
    entries: Entries = {}
    words: list[str] | None = None
    for line_number, line in enumerate(unicodedata.normalize("NFC", text).splitlines(), 1):
        for part in filter(str.strip, re.split(r"[;|]", line)):
            question, colon, answer = part.rpartition(":")
            if ":" in question:
                raise InputError(f"{path}, line {line_number}: {part.strip()[:60]!r} has two colons; is a ; missing?")
            if colon:
                question, words = " ".join(question.split()), []
                if not question:
                    raise InputError(f"{path}, line {line_number}: a colon has no question before it")
                if question.upper() in entries and entries[question.upper()].words != answer.upper().split():
                    log.warning("%s answers %s twice; as with the official scorer, the last counts", path, question)
                entries[question.upper()] = Entry(question, words)
            elif words is None:
                raise InputError(
                    f"{path}, line {line_number}: {part.strip()[:60]!r} is not of the form QUESTION: WORDS;"
                )
            words += answer.upper().split()
    return entries
