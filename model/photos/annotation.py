"""Label records, and the validation that all annotation formats share."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from signscout.pipeline.errors import InputError

FilePath = Path | zipfile.Path
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
ILLEGIBLE = "###"


class Label(NamedTuple):
    outline: np.ndarray  # (points, 2): along the top from the first character, then back along the bottom
    text: str | None  # None if illegible


class Annotation(NamedTuple):
    """The labels of one image, as read from an annotation file."""

    image: FilePath
    labels: list[tuple[str, Label]]  # each with its file and line, for error messages
    size: tuple[int, int] | None = None  # the image's width and height, if the file states them
    data: bytes | None = None  # the encoded image, if the file embeds it


def parse_label(polygon: Any, text: object, location: str) -> tuple[str, Label]:
    outline = np.array(polygon, float)
    if outline.ndim != 2 or outline.shape[1] != 2 or len(outline) < 3 or not math.isfinite(outline.sum()):
        raise InputError(f"{location}: an outline needs at least 3 points, each with a finite x and y")
    if not isinstance(text, str | None):
        raise InputError(f"{location}: a word's text must be a string, or null if it is illegible, got {text!r}")
    return location, Label(outline, text.strip() if text and text.strip() not in ("", ILLEGIBLE) else None)


def parse_unordered_label(polygon: Any, text: object, location: str) -> tuple[str, Label]:
    """Return `location` and the label for a `polygon` from a labelling tool, whose points may be in any order.

    A polygon that is not clockwise with an even point count is replaced by its upright minimum-area rectangle.
    """
    _, (outline, text) = parse_label(polygon, text, location)
    points = outline.astype(np.float32)
    if len(outline) % 2 or cv2.contourArea(points, oriented=True) <= 0:
        corners = cv2.boxPoints(cv2.minAreaRect(points)).astype(float)  # clockwise
        outline = np.roll(corners, -(np.roll(corners, -1, axis=0) - corners)[:, 0].argmax(), axis=0)
    return location, Label(outline, text)


def build_rectangle(x0: float, y0: float, x1: float, y1: float) -> np.ndarray:
    """Return the four corners, clockwise from the top left, given any two opposite corners."""
    (left, right), (top, bottom) = sorted((x0, x1)), sorted((y0, y1))
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def read_utf8_text(path: FilePath) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: FilePath) -> Iterator[tuple[str, str]]:
    """Return each non-blank line of `path`, preceded by its location for error messages."""
    lines = enumerate(read_utf8_text(path).splitlines(), 1)
    return ((f"{path}, line {line_number}", line) for line_number, line in lines if line.strip())
