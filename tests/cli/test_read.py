"""The `read` command's sign list, in each format."""

import csv
import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies

from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.formats.sign import Sign
from signscout.formats.sign_list import (
    Listing,
    SignRow,
    VideoSigns,
    format_csv,
    format_geojson,
    format_incomplete_line,
    format_json_line,
)
from signscout.model.photos.labels import read_photos
from signscout.pipeline.box import Region
from signscout.pipeline.settings import resolve_crop
from signscout.pipeline.video_scan import Coverage
from signscout.tests.support import STORED, contains_fields, encode_video, make_background, render_sign, run_command

TEXTS = ["204 LIBRARY QUIET", "318 KITCHEN", "527 WORKSHOP DANGER"]
PRINTED = ["204 LIBRARY Quiet", "318 KITCHEN", "527 WORKSHOP Danger"]


def test_the_table_has_a_row_for_each_sign_and_no_file_is_written(inputs, capsys):
    assert run_command("read", inputs[0]) == 0
    rows = [row.split(maxsplit=4) for row in capsys.readouterr().out.splitlines()[1:]]
    assert [(row[0], row[1], row[4]) for row in rows] == [
        (f"0:0{first}.0", f"0:0{first + 1}.5", printed) for first, printed in zip((0, 3, 6), PRINTED)
    ]
    assert not list(Path().iterdir())


def test_json_csv_and_srt_outputs_list_the_same_signs(inputs):
    for suffix in ("json", "csv", "SRT"):
        assert run_command("read", inputs[0], "-o", f"signs.{suffix}") == 0
    document = json.loads(Path("signs.json").read_text())
    assert (document["format"], [sign["text"] for sign in document["signs"]]) == (1, TEXTS)
    assert [row["text"] for row in csv.DictReader(Path("signs.csv").read_text().splitlines())] == TEXTS
    assert "\n\n2\n00:00:03,000 --> 00:00:04,500\n318 KITCHEN\n\n" in Path("signs.SRT").read_text()


def test_an_unknown_suffix_is_refused(inputs, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_command("read", inputs[0], "-o", "signs.xlsx")
    assert "must end in" in capsys.readouterr().err


@pytest.mark.parametrize("crop", [[], ["--crop", "200,100,400,200"], ["--crop", "30%,25.5%,70%,200"]])
def test_a_box_is_in_pixels_of_the_uncropped_image(crop):
    cv2.imwrite("sign.png", render_sign("KITCHEN", shift=60))
    run_command("read", "sign.png", "-o", "signs.json", *crop)
    box = json.loads(Path("signs.json").read_text())["signs"][0]["box"]
    assert (box["left"] + box["width"] / 2, box["top"] + box["height"] / 2) == pytest.approx((380, 178), abs=8)


def test_a_sign_never_becomes_a_spreadsheet_formula():
    sign = Sign("@SUM(1)", 0, 0, 1, 0, Region(0, 0, 1, 1))
    listing = Listing([VideoSigns("=A1.mp4", [SignRow(sign)], Coverage(1, 1, ""))], is_batch=True)
    assert format_csv(listing).splitlines()[1].startswith("'=A1.mp4,'@SUM(1),")


def test_json_and_json_lines_on_stdout_hold_the_same_signs(inputs, capsys):
    run_command("read", inputs[0], "--json")
    signs = json.loads(capsys.readouterr().out)["signs"]
    run_command("read", "--jsonl", inputs[0])
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert lines == [{"format": 1, "video": "video.mp4", **sign} for sign in signs]
    assert len(lines) == 3


@pytest.fixture
def card():
    for name, text in (("card/1/a.png", "KITCHEN"), ("card/2/a.PNG", "KITCHEN"), ("card/.trash/b.png", "LIBRARY")):
        Path(name).parent.mkdir(parents=True)
        cv2.imwrite(name, render_sign(text, "318", degrees=20))
    Path("card/1/a.txt").write_text("notes")


def test_a_directory_is_searched_recursively_and_each_file_is_listed_once(card, capsys):
    for _ in range(2):  # the second run must not scan the first run's crops
        assert run_command("read", "card", "card/2/a.PNG", "-o", "signs.csv", "--crops", "card/crops") == 0
    rows = [(row["video"], row["text"]) for row in csv.DictReader(Path("signs.csv").read_text().splitlines())]
    assert rows == [("card/1/a.png", "KITCHEN 318"), ("card/2/a.PNG", "KITCHEN 318")]
    assert sorted(os.listdir("card/crops")) == ["a_00000.00s_KITCHEN-318.jpg", "a_00000.00s_KITCHEN-318_2.jpg"]
    run_command("read", "card/1")
    assert capsys.readouterr().out.splitlines()[1].startswith("card/1/a.png ")


def test_a_crop_is_rectified(card):
    run_command("read", "card/1/a.png", "--crops", "crops")
    (text_mask,) = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) < 100 for path in Path("crops").iterdir())
    assert (
        np.count_nonzero(np.diff(text_mask.any(axis=1))) == 4
    )  # two level lines, clear of each other and of the edges


def test_a_batch_reports_an_unreadable_file_and_scans_the_rest(card, capsys):
    Path("card/0.mp4").touch()
    assert run_command("read", "card", "--json") == 1
    out, errors = capsys.readouterr()
    document = json.loads(out)
    assert [sign["video"] for sign in document["signs"]] == ["card/1/a.png", "card/2/a.PNG"]
    assert [video["video"] for video in document["videos"] if not video["complete"]] == ["card/0.mp4"]
    assert (document["complete"], "skipping card/0.mp4" in errors) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["card", "-o", "a.srt"], "for one video"),
        (["empty"], "has no video or image"),
        (["a.mp4", "b.mp4"], "none of the"),
    ],
)
def test_an_invalid_batch_exits_2_with_the_reason(card, arguments, message, capsys):
    os.mkdir("empty")
    assert run_command("read", *arguments) == 2
    assert message in capsys.readouterr().err


@given(strategies.integers(1, 999), strategies.integers(1000, 8192))
def test_percentages_that_add_up_to_the_frame_end_at_its_edge(tenths, width):
    region = resolve_crop((f"{tenths / 10}%", 0, f"{(1000 - tenths) / 10}%", "50%"), (width, 100))
    assert (region.left + region.width, region.height) == (width, 50)


def test_json_lines_and_geojson_keep_the_fields_of_format_1():
    sign = Sign("204 LIBRARY", 3, 5, 0.98, 4, Region(412, 250, 190, 74), (), 10.5, -20.25, 30.5, "sea level")
    flight = VideoSigns("flight.mp4", [SignRow(sign)], Coverage(19.2, 8, "SIGINT came"))
    stored = [*(STORED / "signs-1.jsonl").read_text().splitlines(), (STORED / "signs-1.geojson").read_text()]
    actual = [
        format_json_line(flight.video, sign),
        format_incomplete_line(flight),
        format_geojson(Listing([flight], is_batch=False)),
    ]
    assert contains_fields(list(map(json.loads, actual)), list(map(json.loads, stored)))


def test_csv_keeps_its_column_order_and_each_row_names_a_distinct_crop():
    for card, background in (("x", (235, 235, 235)), ("y", (120, 230, 245))):
        os.mkdir(card)
        cv2.imwrite(f"{card}/DJI_0001.JPG", render_sign("FIRE EXIT", background=background))
        assert run_command("read", f"{card}/DJI_0001.JPG", "--crops", "crops", "-o", f"{card}.csv") == 0
    released = "text,first_s,last_s,best_s,confidence,left,top,width,height,latitude,longitude,altitude_m"
    assert Path("x.csv").read_text().startswith(f"{released},altitude_above,complete,read_to_s,")
    crop_paths = [row["crop"] for card in "xy" for row in csv.DictReader(Path(f"{card}.csv").read_text().splitlines())]
    assert crop_paths == sorted(map(str, Path("crops").iterdir())) != crop_paths[:1]


def test_word_corners_are_rotated_by_the_text_angle(capsys):
    cv2.imwrite("a.png", render_sign("KITCHEN", degrees=20))
    run_command("read", "a.png", "--json")
    (((word,),),) = (sign["lines"] for sign in json.loads(capsys.readouterr().out)["signs"])
    top_left, top_right, _, bottom_left = (complex(*corner) for corner in word["corners"])
    assert np.angle([top_right - top_left, bottom_left - top_left], deg=True) == pytest.approx([-20, 70], abs=4)
    assert np.mean(word["corners"], 0) == pytest.approx((320, 178), abs=6)


def test_labels_include_every_word_of_a_frame_and_a_rerun_preserves_corrections():
    plate, poster = paint_sign(["KITCHEN"], 26), paint_sign(["LIBRARY"], 26)
    first, later = (
        paste_sign(make_background(), plate, 150, 60),
        paste_sign(paste_sign(make_background(), plate, 150, 60), poster, 480, 300),
    )
    encode_video("a.mp4", [first] * 10 + [later] * 10)
    assert run_command("read", "a.mp4", "--labels", "labels") == 0
    paths = sorted(Path("labels").glob("*.json"))
    documents = [json.loads(path.read_text()) for path in paths]
    largest = max(documents, key=lambda document: len(document["shapes"]))
    centres = {shape["label"]: np.mean(shape["points"], 0).tolist() for shape in largest["shapes"]}
    assert centres == {"KITCHEN": pytest.approx([150, 58], abs=6), "LIBRARY": pytest.approx([480, 298], abs=6)}
    assert cv2.imread(f"labels/{largest['imagePath']}").shape[:2] == (largest["imageHeight"], largest["imageWidth"])
    trained_on = [label.text for photo in read_photos(Path("labels")) for label in photo.labels]
    assert sorted(trained_on) == sorted(shape["label"] for document in documents for shape in document["shapes"])
    paths[0].write_text("corrected")
    assert run_command("read", "a.mp4", "--labels", "labels") == 0
    assert (sorted(Path("labels").glob("*.json")), paths[0].read_text()) == (paths, "corrected")


def test_a_users_photo_in_the_crops_directory_is_scanned(card, capsys):
    assert run_command("read", "card", "--crops", "card/1", "--json") == 0
    assert [sign["video"] for sign in json.loads(capsys.readouterr().out)["signs"]] == ["card/1/a.png", "card/2/a.PNG"]
