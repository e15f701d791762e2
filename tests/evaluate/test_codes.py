"""`signscout score` on a code table."""

from pathlib import Path

import cv2
import pytest

from signscout.evaluate.codes import score_signs
from signscout.tests.scripted import make_tracked_sign, make_tracked_word
from signscout.tests.support import STORED, render_sign, run_command


def make_line_sign(text):
    return make_tracked_sign(*map(make_tracked_word, text.split()))


@pytest.mark.parametrize(
    ("expected", "text", "status", "reading"),
    [
        ("58.78", "EUR 58.78", "exact", "58.78"),
        ("58.78", "58.781", "misread", "58.781"),
        ("58.78", "5878", "misread", "5878"),
        ("MSKU3605161", "MSKU 360516 1 22G1", "exact", "MSKU 360516 1"),
        ("a-03-01", "A0301", "exact", "A0301"),
        ("1-11", "11-1", "misread", "11-1"),
        ("A0301", "AO301", "misread", "AO301"),
        ("TCX-6695", "TAG 6695", "misread", "6695"),
        ("V-204", "DANGER", "missed", ""),
    ],
)
def test_a_match_is_exact_but_for_case_and_omitted_separators(expected, text, status, reading):
    (score,) = score_signs(Path("a.jpg"), [expected], [make_line_sign(text)])
    assert (score.status, score.text) == (status, reading)


def test_an_unreported_reading_is_missed_and_another_expected_code_is_no_misread():
    scores = score_signs(Path("a.jpg"), ["V-204", "V-205", "7781"], [make_line_sign("V-204")], [make_line_sign("7781")])
    assert [score.description for score in scores] == ["exact", "missed", "missed: 7781 had too low a confidence"]


@pytest.fixture
def table():
    Path("photos").mkdir()
    for name, lines in {"a": ["V-204"], "b": ["58.781"], "c": []}.items():
        cv2.imwrite(f"photos/{name}.png", render_sign(*lines))
    Path("codes.csv").write_text("file,code\na.png,V-204\nb.png,58.78\nc.png,<b>7</b>\n")
    return "codes.csv", "photos"


def test_failures_are_printed_and_shown_in_a_report(table, capsys):
    assert run_command("score", *table, "--report", "report.html", "-j", 1) == 0
    _, misread, missed, _, summary = capsys.readouterr().out.splitlines()
    assert (misread.split()[:4], missed.split()[0]) == (
        ["misread", str(Path("photos/b.png")), "58.78", "58.781"],
        "missed",
    )
    assert summary == "1 of 3 exact, 1 misread, 1 missed"
    page = Path("report.html").read_text()
    assert (page.count("data:image/jpeg"), "misread as 58.781" in page, "<b>7" in page) == (2, True, False)


def test_weights_are_compared_with_the_shipped_weights(table, capsys, monkeypatch):
    def score_scripted_files(codes_by_file, settings, *_):
        texts = ["V-2O4", "58.78", "X"] if settings.weights else ["V-204", "58.781", "X"]
        rows = zip(codes_by_file.items(), texts)
        return [score for (file, codes), text in rows for score in score_signs(file, codes, [make_line_sign(text)])]

    monkeypatch.setattr("signscout.cli.score_codes.score_files", score_scripted_files)
    assert run_command("score", *table, "--weights", STORED / "weights-3", "--report", "report.html") == 0
    *_, fixed, broken, _, _, summary = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert fixed == f"fixed {Path('photos/b.png')} 58.78 misread as 58.781 exact"
    assert broken == f"broken {Path('photos/a.png')} V-204 exact misread as V-2O4"
    assert summary.endswith("1 fixed, 1 broken")
    assert "Broken by these weights (1)" in Path("report.html").read_text()


def test_a_damaged_photo_or_a_missing_directory_is_an_error(table, capsys):
    Path("photos/c.png").write_bytes(b"junk")
    assert run_command("score", *table, "-j", 2) == 2
    assert "c.png" in capsys.readouterr().err
    assert run_command("score", "codes.csv", "fotos") == 2
    assert "cannot read the photos fotos" in capsys.readouterr().err
