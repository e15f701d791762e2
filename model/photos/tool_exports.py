"""Reads the annotation files that name their images: labels.jsonl, and the exports of LabelMe, PPOCRLabel and CVAT."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from signscout.formats.labelme import NO_TEXT_FLAG
from signscout.model.photos.annotation import (
    IMAGE_SUFFIXES,
    Annotation,
    FilePath,
    Label,
    build_rectangle,
    parse_label,
    parse_unordered_label,
    read_lines,
    read_utf8_text,
)
from signscout.pipeline.errors import InputError

# PPOCRLabel's text for a new or unrecognized box. PaddleOCR's training also skips "*".
_PPOCR_PLACEHOLDERS = ("TEMPORARY", "NULL", "待识别", "无法识别", "*")


def read_jsonl(directory: FilePath, file: FilePath) -> Iterator[Annotation]:
    """Yield an annotation for each line of the labels.jsonl `file`."""
    for location, line in read_lines(file):
        with _report_parse_errors('{"file": ..., "words": [{"polygon": ..., "text": ...}]}', location):
            entry = json.loads(line)
            labels = [parse_label(word["polygon"], word["text"], location) for word in entry["words"]]
            yield Annotation(_find_image(directory, [entry["file"]], location), labels)


def read_ppocrlabel(directory: FilePath, file: FilePath) -> Iterator[Annotation]:
    """Yield the annotations of Label.txt, which is beside the images but prefixes each name with the directory's."""
    for location, line in read_lines(file):
        with _report_parse_errors('an image name, a tab, and [{"transcription": ..., "points": ...}]', location):
            name, boxes = line.split("\t", 1)
            labels = [parse_unordered_label(box["points"], _get_ppocr_text(box), location) for box in json.loads(boxes)]
            yield Annotation(_find_image(directory, [name, PureWindowsPath(name).name], location), labels)


def read_labelme(directory: FilePath, file: FilePath) -> Iterator[Annotation]:
    """Yield the annotation in one image's JSON `file`, in which each shape's label is its text."""
    with _report_parse_errors("LabelMe's JSON", str(file)):
        document = json.loads(read_utf8_text(file))
        labels = [_parse_labelme_shape(shape, f"{file}, shape {n}") for n, shape in enumerate(document["shapes"], 1)]
        if not labels and (document.get("flags") or {}).get(NO_TEXT_FLAG) is False:
            return  # an uncorrected draft, whose text must not be trained on as background
        width, height = document.get("imageWidth"), document.get("imageHeight")
        size = (int(width), int(height)) if width and height else None
        if document.get("imageData"):  # LabelMe also prefers the embedded image to the file
            yield Annotation(file, labels, size, base64.b64decode(document["imageData"]))
        else:
            path = PureWindowsPath(document["imagePath"])
            yield Annotation(_find_image(directory, [path.as_posix(), path.name], str(file)), labels, size)


def read_cvat(directory: FilePath, file: FilePath) -> Iterator[Annotation]:
    """Yield the annotations of a "CVAT for images" annotations.xml, skipping the unlabelled images that it lists."""
    with _report_parse_errors("CVAT's XML", str(file)):
        root = ElementTree.fromstring(file.read_bytes())
        if root.find("track") is not None:
            raise InputError(f'{file} holds tracks; export it as "CVAT for images"')
        for element in root.iterfind("image"):
            name, shapes = element.attrib["name"], [shape for shape in element if shape.tag != "tag"]
            location = f"{file}, {name}"
            labels = [_parse_cvat_shape(shape, f"{location}, shape {n}") for n, shape in enumerate(shapes, 1)]
            # A project export has a directory per subset, and video frames are named without their suffix.
            prefixes = ("images/", f"images/{element.get('subset')}/", "")
            names = [prefix + name + suffix for suffix in ("", ".PNG", *IMAGE_SUFFIXES) for prefix in prefixes]
            if labels:
                size = int(element.attrib["width"]), int(element.attrib["height"])
                yield Annotation(_find_image(directory, names, location), labels, size)


@contextmanager
def _report_parse_errors(expected_format: str, location: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ElementTree.ParseError) as error:
        raise InputError(f"{location}: not {expected_format}") from error


def _find_image(directory: FilePath, names: list[str], location: str) -> FilePath:
    for name in names:
        if (directory / name).exists() and (directory / name).is_file():
            # zipfile.Path.is_file is true for missing names too.
            return directory / name
    raise InputError(f"{location}: there is no image {names[0]}")


def _get_ppocr_text(box: dict[str, Any]) -> object:
    return None if box.get("difficult") or box["transcription"] in _PPOCR_PLACEHOLDERS else box["transcription"]


def _parse_labelme_shape(shape: dict[str, Any], location: str) -> tuple[str, Label]:
    shape_type, points = shape.get("shape_type") or "polygon", shape["points"]
    if shape_type not in ("polygon", "rectangle", "oriented_rectangle"):
        raise InputError(f"{location}: a {shape_type} cannot outline a word; draw a polygon or a rectangle")
    if shape_type == "rectangle":
        points = build_rectangle(*np.min(points, axis=0), *np.max(points, axis=0))
    return parse_unordered_label(points, shape["label"], location)


def _parse_cvat_shape(shape: ElementTree.Element, location: str) -> tuple[str, Label]:
    if shape.tag == "box":
        corners = build_rectangle(*(float(shape.attrib[side]) for side in ("xtl", "ytl", "xbr", "ybr")))
        angle, centre = np.radians(float(shape.get("rotation", 0))), corners.mean(axis=0)  # clockwise
        points = centre + (corners - centre) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    elif shape.tag == "polygon":
        points = np.array([point.split(",") for point in shape.attrib["points"].split(";")], float)
    else:
        raise InputError(f"{location}: a {shape.tag} cannot outline a word; draw a polygon or a rectangle")
    texts = {attribute.attrib["name"].lower(): attribute.text for attribute in shape.iterfind("attribute")}
    if "text" not in texts:
        raise InputError(f"{location}: the outline has no text; in CVAT, give the label an attribute called text")
    return parse_unordered_label(points, texts["text"], location)
