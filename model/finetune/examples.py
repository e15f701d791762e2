"""Splits a user's files at random into training photos and validation files."""

from __future__ import annotations

import logging
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from signscout.model.finetune.localization import locate_codes
from signscout.model.photos.labels import Photo
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings
from signscout.scanning import ScanSession

_VALIDATION_DIVISOR = 5  # 1/5 of the files are held out for validation
_MAX_NAMES_IN_WARNING = 5
_File = TypeVar("_File")
log = logging.getLogger("signscout")


class Examples(NamedTuple):
    training: list[Photo]
    validation: dict[Path, list[str]]  # the expected codes or words of each file
    networks: tuple[str, ...]  # those that the labels can teach


def split_files(files: Sequence[_File]) -> tuple[list[_File], list[_File]]:
    """Return the training and the validation `files`, each in order. The split is random, with a fixed seed."""
    if len(files) < _VALIDATION_DIVISOR:
        raise InputError(
            f"too few labelled photos: got {len(files)}, but it needs {_VALIDATION_DIVISOR}, ideally dozens"
        )
    indices = set(random.Random("validation").sample(range(len(files)), len(files) // _VALIDATION_DIVISOR))
    return [file for index, file in enumerate(files) if index not in indices], [files[i] for i in sorted(indices)]


def prepare_outlined_photos(photos: Sequence[Photo], work_directory: Path) -> Examples:
    """Return the examples of `photos`. The validation images are written to `work_directory`, as they may be zipped."""
    texts_by_photo = {
        photo: [label.text for label in photo.labels if label.text and any(map(str.isalnum, label.text))]
        for photo in photos
    }
    validation = {}
    _, held_out = split_files([photo for photo in photos if texts_by_photo[photo]])
    for index, photo in enumerate(held_out):
        (path := work_directory / f"{index}-{photo.path.name}").write_bytes(photo.data)
        validation[path] = list(dict.fromkeys(texts_by_photo[photo]))
    return Examples([photo for photo in photos if photo not in held_out], validation, ("detector", "recognizer"))


def prepare_table_photos(codes_by_file: Mapping[Path, list[str]], settings: Settings) -> Examples:
    """Return the examples of a code table. Its boxes come from the detector, so they train only the recognizer."""
    files, held_out = split_files(list(codes_by_file))
    session, photos, unlocated = ScanSession(settings), [], []
    for file in files:
        file_photos, codes = locate_codes(file, codes_by_file[file], session)
        photos += file_photos
        unlocated += [f"{code} in {file.name}" for code in codes]
    code_count = sum(len(codes_by_file[file]) for file in files)
    preview = ", ".join(unlocated[:_MAX_NAMES_IN_WARNING]) + ", ..." * (len(unlocated) > _MAX_NAMES_IN_WARNING)
    if 2 * len(unlocated) > code_count:
        raise InputError(
            f"{len(unlocated)} of {code_count} training codes resemble no text in their photos: {preview}; "
            "check the table, or outline the codes in a draft from `signscout read --labels`"
        )
    if unlocated:
        log.warning("not training on the codes that resemble no text in their photos (%d): %s", len(unlocated), preview)
    return Examples(photos, {file: codes_by_file[file] for file in held_out}, ("recognizer",))
