"""Loads a data set's arrays from a directory or a ZIP, and validates them."""

import csv
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import ArrayLike

from signscout.formats.files import read_plain_text
from signscout.pipeline.errors import InputError
from signscout.sensors.arrays import convert_read_errors, read_archive

_DATA_DIRECTORY = "nightwatch_data"
_MAX_NAMES_IN_ERROR = 12
_MAX_NAME_LINE = 10_000  # characters; the csv module raises an error of its own for far longer ones


class DataSet:
    def __init__(self, path: Path) -> None:
        self.path = path / _DATA_DIRECTORY if (path / _DATA_DIRECTORY).is_dir() else path
        with convert_read_errors(f"the data set {path}, which should be a directory or a ZIP"):
            if self.path.is_dir():
                self._entries = sorted(entry.name for entry in self.path.iterdir())
            else:
                with zipfile.ZipFile(path) as archive:
                    self._entries = archive.namelist()
        # The input files, which no output may overwrite.
        self.files = [self.path, *(self.path / entry for entry in self._entries if entry.endswith(".npy"))]

    def find_entries(self, name: str) -> list[str]:
        ends = (f"/{name}", f"/{name}.npy")
        return [entry for entry in self._entries if f"/{entry}".replace("\\", "/").endswith(ends)]

    def load_array(self, name: str, flag: str) -> np.ndarray:
        """Return the array `name`: a file in the data set, with or without .npy, or a path. Errors suggest `flag`."""
        matches = self.find_entries(name)
        if len(matches) > 1:
            raise InputError(f"{self.path} contains both {matches[0]} and {matches[1]}; give one of them to {flag}")
        if not matches and not Path(name).is_file():
            arrays = [PurePosixPath(entry).name for entry in self._entries if entry.endswith(".npy")]
            available = ", ".join([array for array in arrays if not array.startswith(".")][:_MAX_NAMES_IN_ERROR])
            raise InputError(
                f"{self.path} has no {name}; name the array with {flag}. It contains {available or 'no .npy file'}"
            )
        if not matches or self.path.is_dir():
            self.files.append(self.path / matches[0] if matches else Path(name))
            return read_array(self.files[-1])
        with (
            convert_read_errors(f"{matches[0]} in {self.path}"),
            zipfile.ZipFile(self.path) as archive,
            archive.open(matches[0]) as file,
        ):
            return np.lib.format.read_array(file, allow_pickle=False)


def read_array(path: Path) -> np.ndarray:
    with convert_read_errors(f"the NumPy array {path}"), path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def read_truth(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the labels in `path`, and the subsets to score: an .npz's Boolean scene masks, or else all scenes."""
    arrays = read_archive(path, "truth") if path.suffix.lower() == ".npz" else {"labels": read_array(path)}
    if "labels" not in arrays:
        raise InputError(f"the truth {path} has no array called labels")
    labels = validate_labels(arrays["labels"], f"the labels in {path}")
    masks = {name: array for name, array in arrays.items() if array.dtype == bool and array.shape == labels.shape[:1]}
    subsets = {name: mask for name, mask in masks.items() if mask.any()}
    return labels, subsets or {"all": np.ones(len(labels), bool)}


def read_class_names(path: Path, count: int) -> list[str]:
    """Return `count` names from `path`: one a line in label order, or CSV rows from index (first) to name (last)."""
    lines = [line.strip() for line in read_plain_text(path, "list of classes").strip().splitlines()]
    rows = [row for line in lines for row in csv.reader([line[:_MAX_NAME_LINE]])]
    name_by_index = {row[0].strip(): row[-1].strip() for row in rows if len(row) > 1}
    if all(str(index) in name_by_index for index in range(count)) and str(count) not in name_by_index:
        lines = [name_by_index[str(index)] for index in range(count)]
    if len(lines) != count or not all(lines):
        raise InputError(f"{path} must name the {count} classes, one a line, but it has {sum(map(bool, lines))} names")
    return lines


def validate_embeddings(embeddings: ArrayLike, description: str) -> np.ndarray:
    values = _validate_array(embeddings, description, "dimensions")
    with np.errstate(over="ignore"):
        scenes = values.astype(np.float32, order="C", copy=False)
    _reject_invalid(~np.isfinite(scenes), values, f"{description} must be finite 32-bit numbers", "dimension")
    return scenes


def validate_labels(labels: ArrayLike, description: str) -> np.ndarray:
    values = _validate_array(labels, description, "classes")
    _reject_invalid((values != 0) & (values != 1), values, f"{description} must be 0 or 1", "class")
    return values.astype(bool, order="C")


def validate_examples(embeddings: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    scenes = validate_embeddings(embeddings, "the training embeddings")
    active = validate_labels(labels, "the training labels")
    if scenes.shape[:2] != active.shape[:2]:
        counts = "{} scenes of {} frames, but their labels have {} of {}".format(*scenes.shape[:2], *active.shape[:2])
        raise InputError(f"the training embeddings have {counts}")
    if empty_classes := np.flatnonzero(~active.any(axis=(0, 1))).tolist():
        class_list = ", ".join(map(str, empty_classes[:_MAX_NAMES_IN_ERROR]))
        class_list += " and more" if empty_classes[_MAX_NAMES_IN_ERROR:] else ""
        raise InputError(f"the training labels have no example of class {class_list}; add some, or drop the column")
    if (scenes == scenes[0, 0]).all():
        raise InputError("the training embeddings are the same in every frame, so no model can be trained")
    return scenes, active


def validate_scene_ids(names: np.ndarray, count: int) -> list[str]:
    if names.shape != (count,):
        raise InputError(f"there are {count} scenes, but their IDs have the shape {names.shape}")
    return [name.decode(errors="replace") if isinstance(name, bytes) else str(name) for name in names.tolist()]


def _validate_array(array: ArrayLike, description: str, last_axis: str) -> np.ndarray:
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise InputError(f"{description} are ragged: every scene must have the same number of frames") from error
    if values.ndim != 3 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"{description} must be numbers of shape (scenes, frames, {last_axis}), got {values.dtype} {values.shape}"
        )
    return values


def _reject_invalid(invalid: np.ndarray, array: np.ndarray, rule: str, last_axis: str) -> None:
    if invalid.any():
        index = np.unravel_index(invalid.argmax(), invalid.shape)
        raise InputError(f"{rule}, but scene {index[0]}, frame {index[1]}, {last_axis} {index[2]} is {array[index]}")
