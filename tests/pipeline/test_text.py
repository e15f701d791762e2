"""Text normalization and bidirectional ordering."""

import pytest

from signscout.pipeline.text import extract_alphanumeric, fold_text, normalize_text, reorder_bidi


@pytest.mark.parametrize(
    ("printed", "folded", "normalized", "alphanumeric"),
    [
        ("schließen", "SCHLIESSEN", "SCHLIESSEN", "SCHLIESSEN"),
        ("Łódź,", "LODZ,", "LODZ", "LODZ"),
        ("Œuvre", "OEUVRE", "OEUVRE", "OEUVRE"),
        ("-18°C", "-18C", "-18C", "18C"),
        ("£10.50", "10.50", "10.50", "1050"),
        ("5µm²", "5UM2", "5UM2", "5UM2"),
        ("A-03-01", "A-03-01", "A03-01", "A0301"),
        ("Выйти", "ВЫЙТИ", "ВЫЙТИ", "ВЫЙТИ"),
        ("ガス！", "ガス!", "ガス", "ガス"),
    ],
)
def test_text_is_folded_normalized_and_reduced_to_alphanumerics(printed, folded, normalized, alphanumeric):
    assert (fold_text(printed), normalize_text(printed), extract_alphanumeric(fold_text(printed))) == (
        folded,
        normalized,
        alphanumeric,
    )


def test_arabic_is_ordered_right_to_left_and_embedded_numbers_left_to_right():
    assert "".join(reorder_bidi("12" + "مخرج"[::-1], str)) == "مخرج" + "12"
    assert reorder_bidi(["B", "12", "باب", "مخرج"], str) == ["مخرج", "باب", "B", "12"]
    assert reorder_bidi(["GATE", "12"], str) == ["GATE", "12"]
