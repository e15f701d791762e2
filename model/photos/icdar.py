"""Reads an image's labels from a text file in the format of ICDAR 2013, 2015 or MLT, or CVAT's ICDAR export."""

from __future__ import annotations

import re

import numpy as np

from signscout.model.photos.annotation import (
    FilePath,
    Label,
    build_rectangle,
    parse_label,
    parse_unordered_label,
    read_lines,
)
from signscout.pipeline.errors import InputError

_MLT_SCRIPT = re.compile(r"(?:[^,]*,){8}(Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Mixed|None|Symbols),")
# CVAT writes a box's two corners with spaces and a polygon's points with commas. It does not escape the text's quotes.
_QUOTED = re.compile(r'((?:-?\d+(?:\.\d+)?(?:e-\d+)?[ ,]+)+)"(.*)"')
_CVAT_WITHOUT_TEXT = re.compile(r"(-?\d+\.\d+[ ,]-?\d+\.\d+(?:[ ,]|$)){2,}")


def read_icdar(path: FilePath) -> list[tuple[str, Label]]:
    lines = list(read_lines(path))
    has_scripts = all(_MLT_SCRIPT.match(line) for _, line in lines)
    return [_parse_label(line.strip(), has_scripts, location) for location, line in lines]


def _parse_label(line: str, has_scripts: bool, location: str) -> tuple[str, Label]:
    if quoted := _QUOTED.fullmatch(line):
        coordinates = [float(coordinate) for coordinate in quoted[1].replace(",", " ").split()]
        if len(coordinates) % 2 == 0:
            polygon = build_rectangle(*coordinates) if len(coordinates) == 4 else np.reshape(coordinates, (-1, 2))
            return parse_unordered_label(polygon, quoted[2], location)
    if _CVAT_WITHOUT_TEXT.fullmatch(line):
        raise InputError(f"{location}: the outline has no text; in CVAT, give the label an attribute called text")
    *cells, text = line.split(",", 8)
    try:
        corners = np.array([float(cell) for cell in cells]).reshape(4, 2)
    except ValueError as error:
        raise InputError(f"{location}: not x1,y1,x2,y2,x3,y3,x4,y4,TEXT") from error
    return parse_label(corners, text.partition(",")[2] if has_scripts else text, location)
