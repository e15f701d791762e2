"""QR codes and barcodes are reported as signs of kind "barcode"."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import zxingcpp

import signscout
from signscout.evaluate.clips import paste_sign
from signscout.tests.support import encode_video, read_answer_file, render_sign, render_sign_frames, run_command

WHITE = 255, 255, 255
URL = "https://assets.example/Tag/V-204"


def draw_barcode(value, symbology, scale=3):
    grey = np.array(zxingcpp.create_barcode(value, getattr(zxingcpp.BarcodeFormat, symbology)).to_image(scale=scale))
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def draw_labelled_image():
    return paste_sign(render_sign("VALVE"), draw_barcode(URL, "QRCode"), 540, 180)


@pytest.mark.parametrize("flag", ["--json", "--jsonl"])
def test_barcode_is_reported_once_with_its_value_and_full_frame_coordinates(capsys, flag):
    video = encode_video("a.mp4", [draw_labelled_image()] * 20 + render_sign_frames(1))
    assert run_command("read", video, "--barcodes", "--crop", "30%,40,70%,300", flag) == 0
    output = capsys.readouterr().out
    signs = json.loads(output)["signs"] if flag == "--json" else map(json.loads, output.splitlines())
    (code,) = (sign for sign in signs if sign["kind"] == "barcode")
    assert (code["text"], code["symbology"], code["first_s"], code["last_s"]) == (URL, "QRCode", 0, 1.5)
    assert code["box"]["left"] + code["box"]["width"] / 2 == pytest.approx(540, abs=4)


def test_find_and_check_match_barcodes_and_answers_exclude_them():
    cv2.imwrite("a.png", paste_sign(draw_labelled_image(), draw_barcode("036000291452", "UPCA", 2), 130, 70))
    index = signscout.Index()
    index.add("a.png", barcodes=True)
    assert [hit.sign.text for hit in index.find("V-204")] == [URL]
    assert index.check(["V-204", "036000291452", "0036000291452"]).counts["seen"] == 3
    assert run_command("flights.db", "--ask", "VALVE; EXAMPLE") == 0
    assert read_answer_file()["EXAMPLE"] is None
    assert "HTTPS" not in read_answer_file()["VALVE"]


def test_barcode_line_breaks_are_replaced_in_the_table_and_subtitles(capsys):
    cv2.imwrite("a.png", paste_sign(render_sign(), draw_barcode("LOT 4\n\nSKU 7", "QRCode"), 320, 180))
    for output in ([], ["-o", "signs.srt"]):
        assert run_command("read", "a.png", "--barcodes", *output) == 0
    assert "LOT 4  SKU 7" in capsys.readouterr().out
    assert "LOT 4  SKU 7" in Path("signs.srt").read_text()


def test_missing_barcode_library_prints_one_install_hint(inputs, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "zxingcpp", None)
    for name in ("read", "index"):
        assert run_command(name, inputs[0], "--barcodes") == 2
        assert capsys.readouterr().err.count("pip install") == 1


def read_barcodes(image):
    signs = signscout.read_picture(image, barcodes=True)
    return [(sign.text, sign.confidence) for sign in signs if sign.kind == "barcode"]


def draw_bars(value, symbology):
    """Return the bars of `value` without their caption, at three pixels per module."""
    symbol = draw_barcode(value, symbology)
    return np.repeat(symbol[10:11], 80, axis=0)


@pytest.mark.parametrize(
    ("value", "symbology"), [("203560", "Code39"), ("WH1/A12", "Code39"), ("-12345678", "Code39"), ("01234565", "UPCE")]
)
def test_decoded_value_matches_the_printed_value(value, symbology):
    assert [text for text, _ in read_barcodes(paste_sign(render_sign(), draw_bars(value, symbology), 320, 180))] == [
        value
    ]


@pytest.mark.parametrize(("value", "symbology"), [("PL-58204", "Code128"), ("12345678", "ITF")])
def test_barcode_decodes_completely_and_once_at_any_rotation(value, symbology):
    for degrees in range(0, 360, 25):
        image = paste_sign(render_sign(size=(800, 600)), draw_bars(value, symbology), 400, 300, degrees)
        assert [text for text, _ in read_barcodes(image)] == [value], degrees


def test_linear_barcode_has_full_confidence_only_if_text_or_a_second_frame_confirms_it():
    uncaptioned, captioned = (
        paste_sign(background, draw_bars("PL-58204", "Code128"), 320, 90)
        for background in (render_sign(), render_sign("PL-58204"))
    )
    assert (read_barcodes(uncaptioned), read_barcodes(captioned)) == ([("PL-58204", 0.95)], [("PL-58204", 1.0)])
    assert [sign.confidence for sign in signscout.read(encode_video("a.mp4", [uncaptioned] * 20), barcodes=True)] == [
        1.0
    ]


def test_possible_ean_fragment_at_the_frame_edge_is_not_reported():
    symbol = draw_bars("01234565", "UPCE")
    assert read_barcodes(paste_sign(render_sign(), symbol, 640 + 6 - symbol.shape[1] // 2, 180)) == []


def test_reindexing_without_barcodes_preserves_stored_barcodes():
    cv2.imwrite("a.png", draw_labelled_image())
    index = signscout.Index()
    index.add("a.png", barcodes=True)
    assert index.add("a.png", again=True).read == 1
    assert [hit.sign.text for hit in index.find("V-204", "VALVE")] == ["VALVE", URL]


@pytest.mark.parametrize(
    ("height", "shear", "degrees"), [(30, 0, -4), (30, 0, 86), (40, 0.3, 0), (40, 0.3, 155), (300, 0, 22)]
)
def test_a_flat_sheared_or_tall_barcode_decodes_once(height, shear, degrees):
    value = "A1" if height > 100 else "340123451234567895"
    bars = cv2.copyMakeBorder(
        np.repeat(draw_bars(value, "Code128")[:1], height, 0), 8, 8, 30, 30, cv2.BORDER_CONSTANT, value=WHITE
    )
    symbol = cv2.warpAffine(bars, np.array([[1.0, 0, 0], [shear, 1, 0]]), (bars.shape[1], 340), borderValue=WHITE)
    assert [text for text, _ in read_barcodes(paste_sign(render_sign(size=(800, 800)), symbol, 400, 400, degrees))] == [
        value
    ]


@pytest.mark.parametrize(
    ("symbology", "module_px", "dot_fraction", "is_light"),
    [
        ("DataMatrix", 10, 0.8, False),
        ("DataMatrix", 6, 0.65, True),
        ("DataMatrix", 14, 0.5, False),
        ("QRCode", 8, 0.6, False),
    ],
)
def test_a_symbol_of_separate_dots_decodes(symbology, module_px, dot_fraction, is_light):
    modules = draw_barcode("GX-70412", symbology, 1)[..., 0] < 128
    symbol = np.full((*(4 * module_px * (count + 8) for count in modules.shape), 3), 255, np.uint8)
    for row, column in np.argwhere(modules).tolist():
        centre = 4 * module_px * (column + 4), 4 * module_px * (row + 4)
        cv2.circle(symbol, centre, round(2 * module_px * dot_fraction), (0, 0, 0), cv2.FILLED)
    symbol = cv2.resize(symbol, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    image = paste_sign(np.full((600, 800, 3), 255, np.uint8), symbol, 400, 300, 20)
    assert read_barcodes(255 - image if is_light else image) == [("GX-70412", 1.0)]
