"""Reads photos with word outlines and transcriptions from directories and zips."""

from __future__ import annotations

import io
import logging
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from signscout.model.photos import tool_exports
from signscout.model.photos.annotation import IMAGE_SUFFIXES, Annotation, FilePath, Label
from signscout.model.photos.icdar import read_icdar
from signscout.pipeline.errors import InputError

__all__ = ["IMAGE_SUFFIXES", "Label", "Photo", "read_photos", "split_photos"]

_VALIDATION_DIVISOR = 7  # the last 1/7 of the labelled photos are held out for validation
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)  # the EXIF orientations that swap the width and the height
# An encrypted member raises RuntimeError.
_READ_ERRORS = (OSError, EOFError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
log = logging.getLogger("signscout")


class Photo:
    def __init__(self, path: FilePath, labels: list[Label], source: str, data: bytes | None = None) -> None:
        self.path, self.labels, self.source = path, labels, source
        self.data = path.read_bytes() if data is None else data
        self._cached_pixels: np.ndarray | None = None

    @property
    def pixels(self) -> np.ndarray:
        """The decoded image, as uint8 BGR."""
        return _decode_with_cache(self) if self._cached_pixels is None else self._cached_pixels

    def cache_pixels(self) -> None:
        self._cached_pixels = self.decode_pixels()

    def decode_pixels(self) -> np.ndarray:
        pixels = cv2.imdecode(np.frombuffer(self.data, np.uint8), cv2.IMREAD_COLOR) if self.data else None
        if pixels is None:
            raise InputError(f"cannot read the image {self.path}")
        return pixels


# A user's photos may take 36 MB each once decoded, so a thousand of them must not all stay in memory.
_decode_with_cache = lru_cache(maxsize=48)(Photo.decode_pixels)


def read_photos(path: Path) -> list[Photo]:
    """Return the labelled photos in the zip or directory `path`, searched recursively."""
    if not path.exists():
        raise InputError(f"cannot read the photos {path}: No such file or directory")
    try:
        photos = list(_load_photos(list(_walk_directories(path, path.stem))))
    except _READ_ERRORS as error:
        raise InputError(f"cannot read the photos {path}: {error}") from error
    if not photos:
        raise InputError(
            f"{path} has no labelled photos: it needs the images, and labels from LabelMe, PPOCRLabel or CVAT, "
            "ICDAR's text files, or a labels.jsonl"
        )
    return photos


def split_photos(photos: list[Photo]) -> tuple[list[Photo], list[Photo]]:
    """Return the training and the validation `photos`. Validation takes the last of those with labels."""
    labelled = [photo for photo in photos if photo.labels]
    validation = labelled[len(labelled) - len(labelled) // _VALIDATION_DIVISOR :]
    return [photo for photo in photos if photo not in validation], validation


class _Directory(NamedTuple):
    path: FilePath
    files: dict[str, FilePath]  # keyed by lower-case name
    source: str

    @property
    def images(self) -> dict[str, FilePath]:
        return {name: path for name, path in self.files.items() if name.endswith(IMAGE_SUFFIXES)}


def _walk_directories(directory: FilePath, source: str) -> Iterator[_Directory]:
    if isinstance(directory, Path) and directory.is_file():
        if not zipfile.is_zipfile(directory):
            raise InputError(f"{directory} is neither a directory nor a valid zip")
        directory, source = zipfile.Path(directory), directory.stem
    entries = sorted((child for child in directory.iterdir() if not child.name.startswith((".", "__"))), key=str)
    listing = _Directory(directory, {child.name.lower(): child for child in entries if not child.is_dir()}, source)
    yield listing
    for entry in entries if "labels.jsonl" not in listing.files else ():
        if entry.is_dir() or (isinstance(entry, Path) and entry.suffix.lower() == ".zip"):
            yield from _walk_directories(entry, source)


def _load_photos(directories: list[_Directory]) -> Iterator[Photo]:
    """Yield the photos in `directories`. An image with labels in two formats is yielded once."""
    orphan_labels, loaded_names = _find_orphan_labels(directories), set()
    for directory in directories:
        for annotation in _read_annotations(directory, orphan_labels):
            if (name := os.path.normpath(str(annotation.image))) not in loaded_names:
                loaded_names.add(name)
                yield _build_validated_photo(annotation, directory.source)
    if unused := [path for paths in orphan_labels.values() for path in paths if path.name.startswith("gt_")]:
        log.warning("%s has no image; label files without one: %d", unused[0], len(unused))


def _read_annotations(directory: _Directory, orphan_labels: dict[str, list[FilePath]]) -> Iterator[Annotation]:
    files, stems = directory.files, {PurePath(name).stem for name in directory.images}
    if "labels.jsonl" in files:
        yield from tool_exports.read_jsonl(directory.path, files["labels.jsonl"])
        return
    if "label.txt" in files and "label" not in stems:
        yield from tool_exports.read_ppocrlabel(directory.path, files["label.txt"])
    if "annotations.xml" in files:
        yield from tool_exports.read_cvat(directory.path, files["annotations.xml"])
    for name, file in files.items():
        if name.endswith(".json") and b'"shapes"' in file.read_bytes():
            yield from tool_exports.read_labelme(directory.path, file)
    for name, image in directory.images.items():  # an image without a label file is skipped
        stem = PurePath(name).stem
        if (
            label_path := files.get(f"gt_{stem}.txt")
            or files.get(f"{stem}.txt")
            or _pop_label_file(orphan_labels.get(stem, []), image)
        ):
            yield Annotation(image, read_icdar(label_path))


def _find_orphan_labels(directories: list[_Directory]) -> dict[str, list[FilePath]]:
    """Return the label files with no image beside them, by stem. ICDAR and CVAT keep them in a separate directory."""
    orphan_labels: dict[str, list[FilePath]] = {}
    for directory in directories:
        stems = {PurePath(name).stem for name in directory.images}
        for name, path in directory.files.items():
            stem = name.removesuffix(".txt").removeprefix("gt_")
            if name.endswith(".txt") and name != "label.txt" and not {stem, f"gt_{stem}"} & stems:
                orphan_labels.setdefault(stem, []).append(path)
    return orphan_labels


def _pop_label_file(label_paths: list[FilePath], image: FilePath) -> FilePath | None:
    """Remove and return the file in `label_paths` for `image`. Among several, CVAT's has its path without images/."""
    directory_parts = [part for part in PurePath(str(image)).parent.parts if part != "images"]
    matches = [
        label_path
        for label_path in label_paths
        if len(label_paths) == 1 or list(PurePath(str(label_path)).parent.parts) == directory_parts
    ]
    if label_paths and len(matches) != 1:
        raise InputError(
            f"{image} could be labelled by {label_paths[0]} or {label_paths[1]}; put its text file beside it"
        )
    return label_paths.pop(label_paths.index(matches[0])) if matches else None


def _build_validated_photo(annotation: Annotation, source: str) -> Photo:
    image, labels, stated_size, data = annotation
    data = image.read_bytes() if data is None else data
    width, height = _read_oriented_size(data, image)
    size_hint = f"{image.name}, which is {width} x {height}; was the image resized or rotated after labelling?"
    for location, label in labels:
        x, y = label.outline.mean(axis=0)
        if not (0 <= x <= width and 0 <= y <= height):
            raise InputError(f"{location}: the outline lies outside {size_hint}")
        if stated_size not in (None, (width, height)):
            raise InputError(f"{location}: the outline was drawn on an image of another size than {size_hint}")
    return Photo(image, [label for _, label in labels], source, data)


def _read_oriented_size(data: bytes, path: FilePath) -> tuple[int, int]:
    """Return the width and height from the header of `data`, after the EXIF rotation that OpenCV will apply."""
    try:
        with Image.open(io.BytesIO(data)) as image:
            # Pillow has already oriented a TIFF's size. The PNG override of getexif would decode the entire image.
            orientation = None if image.format == "TIFF" else Image.Image.getexif(image).get(ExifTags.Base.Orientation)
            is_transposed = orientation in _TRANSPOSED_ORIENTATIONS
            return (image.height, image.width) if is_transposed else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}") from error
