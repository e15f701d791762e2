"""Parsing of each labelling tool's export format."""

import base64
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from signscout import InputError
from signscout.model.photos.labels import read_photos

CORNERS = [[10, 10], [90, 10], [90, 30], [10, 30]]
BOX = "10,10,90,10,90,30,10,30"
TEXT = '3/4", V-204'
IMAGE = object()


def build_labelme_json(*shapes, **fields):
    shapes = [{"label": label, "points": points, "shape_type": kind} for label, points, kind in shapes]
    document = {"version": "5.5.0", "shapes": shapes, "imagePath": "a.png", "imageData": None}
    return json.dumps({**document, "imageHeight": 40, "imageWidth": 100, **fields})


def build_cvat_xml(*shapes, name="a.png"):
    shapes = "".join(f'<{kind} label="w" {attributes}>{text}</{kind}>' for kind, attributes, text in shapes)
    images = f'<image name="{name}" subset="Train" width="100" height="40">{shapes}</image><image name="b.png"/>'
    return f'<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version>{images}</annotations>'


CVAT_BOX = "box", 'xtl="10.00" ytl="10.00" xbr="90.00" ybr="30.00"', f'<attribute name="text">{TEXT}</attribute>'
CVAT_POLYGON = "polygon", 'points="10.00,10.00;90.00,10.00;90.00,30.00;10.00,30.00"', '<attribute name="text"/>'
PPOCR_BOXES = [{"transcription": text, "points": CORNERS, "difficult": False} for text in (TEXT, "TEMPORARY")]
EXPORTS = {
    "LabelMe": {
        "a.png": IMAGE,
        "a.json": build_labelme_json(
            (TEXT, [[90, 30], [10, 10]], "rectangle"), ("###", CORNERS, "polygon"), imagePath="C:\\a.png"
        ),
        "settings.json": "{}",
    },
    "PPOCRLabel": {
        "a.png": IMAGE,
        "Label.txt": f"renamed/a.png\t{json.dumps(PPOCR_BOXES)}\n",
        "fileState.txt": "a\t1",
    },
    "CVAT": {"images/a.png": IMAGE, "annotations.xml": build_cvat_xml(CVAT_BOX, CVAT_POLYGON)},
    "CVAT project": {"images/Train/f.PNG": IMAGE, "annotations.xml": build_cvat_xml(CVAT_BOX, CVAT_POLYGON, name="f")},
    "CVAT ICDAR": {
        "default/images/day/a.png": IMAGE,
        "default/day/gt_a.txt": f'10.0 10.0 90.0 30.0 "{TEXT}"\n10.0,10.0,90.0,10.0,90.0,30.0,10.0,30.0,"###"\n',
    },
    "ICDAR MLT": {"pictures/a.png": IMAGE, "truth/a.txt": f"{BOX},Latin,{TEXT}\r\n{BOX},None,###\r\n"},
}


def write_files(files):
    for name, content in files.items():
        (path := Path("photos", name)).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (100, 40)).save(path) if content is IMAGE else path.write_text(content)
    return Path("photos")


@pytest.mark.parametrize("tool", EXPORTS)
def test_each_export_format_gives_the_same_labels_from_a_directory_and_a_zip(tool, caplog):
    for path in (write_files(EXPORTS[tool]), Path(shutil.make_archive("photos", "zip", "photos"))):
        (photo,) = read_photos(path)
        assert [(label.outline.tolist(), label.text) for label in photo.labels] == [(CORNERS, TEXT), (CORNERS, None)]
        assert photo.pixels.shape == (40, 100, 3)
    assert not caplog.messages


def test_image_embedded_in_labelme_json_is_loaded():
    data = base64.b64encode((write_files({"a.png": IMAGE}) / "a.png").read_bytes()).decode()
    Path("photos/a.png").unlink()
    assert read_photos(write_files({"a.json": build_labelme_json(imageData=data)}))[0].pixels.shape == (40, 100, 3)


@pytest.mark.parametrize(
    ("points", "outline"),
    [(CORNERS[::-1], CORNERS), ([*CORNERS, [10, 20]], CORNERS), (CORNERS[2:] + CORNERS[:2],) * 2],
    ids=["anticlockwise", "five points", "upside down"],
)
def test_outline_points_in_any_order_become_a_clockwise_outline(points, outline):
    (photo,) = read_photos(write_files({"a.png": IMAGE, "a.json": build_labelme_json(("EXIT", points, "polygon"))}))
    assert photo.labels[0].outline == pytest.approx(np.array(outline), abs=1e-3)


def test_cvat_box_rotation_is_clockwise():
    rotated_box = "box", f'{CVAT_BOX[1]} rotation="90.00"', CVAT_BOX[2]
    (photo,) = read_photos(write_files({"images/a.png": IMAGE, "annotations.xml": build_cvat_xml(rotated_box)}))
    assert photo.labels[0].outline == pytest.approx(np.array([[60, -20], [60, 60], [40, 60], [40, -20]]))


def test_mlt_script_column_is_parsed_only_if_every_line_has_it():
    (photo,) = read_photos(write_files({"a.png": IMAGE, "a.txt": f"{BOX},Latin,Greek\n{BOX},EXIT"}))
    assert [label.text for label in photo.labels] == ["Latin,Greek", "EXIT"]


def test_label_files_with_equal_names_are_matched_by_directory_and_orphans_are_logged(caplog):
    files = {f"{subset}/gt_a.txt": f"{BOX},{subset}" for subset in ("test", "train")} | {"test/gt_b.txt": ""}
    photos = read_photos(write_files(files | {"test/images/a.png": IMAGE, "train/images/a.png": IMAGE}))
    assert [photo.labels[0].text for photo in photos] == ["test", "train"]
    assert "gt_b.txt has no image" in caplog.text


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_label_coordinates_apply_after_exif_rotation(name):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (40, 100)).save(write_files({"a.txt": "80,5,95,5,95,9,80,9,EXIT"}) / name, exif=exif)
    assert read_photos(Path("photos"))[0].pixels.shape == (40, 100, 3)


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.txt", f"{BOX},IN\n300,10,390,10,390,30,300,30,OUT", "a.txt, line 2: the outline lies outside a.png"),
        ("gt_a.txt", "10.0 10.0 90.0 30.0", "line 1: the outline has no text"),
        ("a.json", build_labelme_json(("A", CORNERS, "polygon"), imageWidth=200), "shape 1: .* of another size"),
        ("a.json", build_labelme_json(("A", CORNERS[:2], "circle")), "shape 1: a circle cannot"),
        ("a.json", build_labelme_json(("A", CORNERS, "polygon"))[:-9], "not LabelMe's JSON"),
        ("a.json", build_labelme_json(imagePath="b.png"), "no image b.png"),
        ("Label.txt", "a.png\t[{}]", "line 1: not an image name, a tab"),
        ("annotations.xml", build_cvat_xml((*CVAT_BOX[:2], "")), "a.png, shape 1: the outline has no text"),
        ("annotations.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("annotations.xml", "<annotations>", "not CVAT's XML"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_label_is_rejected_with_its_location(name, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_photos(write_files({"a.png": IMAGE, name: content}))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_corrupting_any_byte_of_a_zip_is_harmless_or_raises_input_error(compression):
    with zipfile.ZipFile("a.zip", "w", compression) as archive:
        for path in sorted(write_files({"a.png": IMAGE, "a.txt": f"{BOX},EXIT"}).iterdir()):
            archive.write(path, path.name)
    original, rejected_count = Path("a.zip").read_bytes(), 0
    for index in range(len(original)):
        Path("a.zip").write_bytes(original[:index] + bytes([original[index] ^ 255]) + original[index + 1 :])
        try:
            assert read_photos(Path("a.zip"))[0].labels[0].text == "EXIT"
        except InputError:
            rejected_count += 1
    assert rejected_count > len(original) / 3
