"""Question files in the encodings and layouts that users save."""

from pathlib import Path

import pytest

from signscout.formats.questions import read_questions
from signscout.pipeline.errors import InputError


def parse_bytes(data):
    Path("q.txt").write_bytes(data)
    return read_questions(Path("q.txt"))


@pytest.mark.parametrize(
    "data",
    [
        b"EXIT; 137; MEN",
        b"\xef\xbb\xbfEXIT; 137; MEN\r\n",
        b"EXIT\r\n137\r\n\r\nMEN\r\n",
        b"EXIT\r137\rMEN",
        b" ;EXIT ;; 137;\t\n\n  MEN ; ",
        b"EXIT; 137; EXIT; MEN; MEN",
        b"Questions: EXIT; 137; MEN",
        b"Words to find:\n1. EXIT\n2. 137\n3.\tMEN",
        b"1) EXIT 2) 137 3) MEN",
        b"1.EXIT; 2. 137; 3.MEN",
        "- EXIT\n* 137\n\u2022 MEN".encode(),
    ],
)
def test_delimiters_newlines_labels_and_bullets_do_not_change_the_questions(data):
    assert parse_bytes(data) == ["EXIT", "137", "MEN"]


def test_questions_are_returned_verbatim_for_the_scorer():
    assert parse_bytes(b"exit\n10,000\nyou're\nROOM  137\n10:30") == ["exit", "10,000", "you're", "ROOM 137", "10:30"]
    assert parse_bytes(b"3.5; 2.5KG; -40") == ["3.5", "2.5KG", "-40"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b" ;\n; ", "empty"),
        ("EXIT; MEN".encode("utf-16"), "not UTF-8"),
        ("EXIT; MEN".encode("utf-16-le"), "not UTF-8"),
        (b"CAF\xc9", "not UTF-8"),
        (b"EXIT, 137, MEN", "commas"),
        (b"137,132,140,12", "commas"),
        (b"EXIT\t137\tMEN", "tabs"),
        (b"EXIT: 1 STAIR; MEN: -;", "truth file"),
        (rb"{\rtf1\ansi EXIT; MEN}", "rich text"),
        (b"Corridor B: EXIT; 137; MEN", "label"),
        (b"1. EXIT\n137\nMEN", "only some"),
        (b"Questions:", "empty"),
        (b"EXIT; " * 200_000, "limit of 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_or_invalid_file_raises_with_the_reason(data, message):
    with pytest.raises(InputError, match=message):
        parse_bytes(data)
