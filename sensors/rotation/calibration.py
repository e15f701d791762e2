"""Reads a camera calibration in the formats of ROS, OpenCV, Kalibr, plain YAML or the Event Camera Dataset."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from signscout.formats.files import read_text
from signscout.pipeline.errors import InputError
from signscout.sensors.rotation.camera import Camera

DAVIS240_SIZE = (240, 180)  # the camera of the Event Camera Dataset, whose calib.txt gives no size

# Key names are not standardised, so these patterns match the words of a key and of its parent keys.
_RECTIFIED = r"\b(rect|rectified|rectification|undistorted|new|optimal|projection|p|krect|knew)\b"
_ROTATION = r"\b(r|rotation|rotation matrix|rectification matrix|rectification)$"
_IGNORED_KEYS = r"\b(roi|board|chessboard|square|pattern|pixel size|extrinsics?|std|stddev|deviations?)\b"
_MATRIX = r"\b(k|m|p|mtx|matrix|intrinsics?|projection|krect|knew)\b"
_DISTORTION = r"\b(d|dist|distortion|distcoeffs|coeffs|coefficients|brown conrady)\b"
_FISHEYE_MODELS = r"(pinhole.)?(equi\w*|fisheye|kannala.*|kb4)"
_UNSUPPORTED_MODELS = r"(pinhole.)?(fov|omni.*|eucm|ucm|ds|mei|scaramuzza|double.sphere)"
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_COEFFICIENTS = ("k1", "k2", "k3", "k4")

Entries = dict[str, np.ndarray]


def read_camera(path: str | PathLike[str], size: tuple[int, int] | None = None, name: str | None = None) -> Camera:
    """Return the camera that the calibration at `path` describes.

    `size` is the sensor's (width, height), for a file that omits it. `name` selects one of several cameras, as "cam0".
    """
    path = Path(path)
    text = read_text(path, "calibration")
    try:
        if path.suffix.lower() == ".txt" and ":" not in re.sub("#.*", "", text):
            return _parse_row(text, size or DAVIS240_SIZE)
        return _build_camera(_parse_tree(text), size, name)
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply to be a calibration") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse_row(text: str, size: tuple[int, int]) -> Camera:
    numbers = _parse_numbers(re.sub("#.*", "", text).replace(",", " ").split())
    if numbers is None or len(numbers) < 4:
        raise InputError("expected the numbers fx fy cx cy k1 k2 p1 p2 k3")
    return Camera(*size, _build_matrix(numbers[:4]), numbers[4:])


def _parse_tree(text: str) -> Any:
    """Return `text`, which is YAML, JSON or OpenCV's XML, as nested strings, lists and dicts."""
    try:
        if text.lstrip().startswith("<"):
            return _convert_xml(ElementTree.fromstring(text.lstrip()))
        # The base loader ignores tags. OpenCV's first line is not YAML, and `rostopic echo` prints many documents.
        tree = next(filter(None, yaml.load_all(re.sub(r"\A%YAML.*", "", text), yaml.BaseLoader)), None)
    except ElementTree.ParseError as error:
        raise InputError(f"it is not valid XML: {error}") from error
    except yaml.YAMLError as error:
        raise InputError(f"it is not valid YAML: {' '.join(str(error).split())}") from error
    _check_expansion(tree, limit=len(text) + 1000)
    return tree


def _convert_xml(element: ElementTree.Element) -> Any:
    words = (element.text or "").split()
    return {child.tag: _convert_xml(child) for child in element} or (words[0] if len(words) == 1 else words)


def _check_expansion(tree: Any, limit: int) -> None:
    """Raise InputError if `tree` has over `limit` nodes. Nested YAML aliases can expand to billions of values."""
    nodes = [tree]
    for node in nodes:
        nodes += node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
        if len(nodes) > limit:
            raise InputError("its YAML aliases expand to far more values than a calibration has")


def _build_camera(tree: Any, size: tuple[int, int] | None, name: str | None) -> Camera:
    leaves = dict(_iterate_leaves(tree, ""))
    if name is not None:
        prefix = rf"^(.* )?{re.escape(_split_key_words(name))} "
        leaves = {re.sub(prefix, "", key): leaf for key, leaf in leaves.items() if re.match(prefix, key)}
        if not leaves:
            raise InputError(f"there is no camera called {name}")
    entries = {key: numbers for key, leaf in leaves.items() if (numbers := _parse_numbers(leaf)) is not None}
    entries = {key: value for key, value in entries.items() if not re.search(_IGNORED_KEYS, key)}
    rectified_entries = {key: value for key, value in entries.items() if re.search(_RECTIFIED, key)}
    raw_entries = {key: value for key, value in entries.items() if key not in rectified_entries}
    matrix = _find_matrix(raw_entries)
    if matrix is None:
        raise InputError("there is no camera matrix; give it as camera_matrix, K, intrinsics, or fx, fy, cx and cy")
    # ROS always writes a projection matrix, so a matrix that is named as rectified takes precedence.
    rectified = _find_matrix({key: value for key, value in rectified_entries.items() if value.size != 12})
    rectified = _find_matrix(rectified_entries) if rectified is None else rectified
    fisheye = _is_fisheye(leaves)
    width, height = _find_size(raw_entries, size)
    return Camera(width, height, matrix, _find_distortion(raw_entries, fisheye), rectified, fisheye=fisheye)


def _iterate_leaves(node: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Yield each string or list in `node` with its path, as lower-case words that follow `key`."""
    if isinstance(node, dict) and "data" in node:
        node = node["data"]
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _iterate_leaves(child, f"{key} {_split_key_words(name)}".strip())
    else:
        yield key, node


def _split_key_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()


def _is_fisheye(leaves: dict[str, Any]) -> bool:
    """Return whether `leaves` describe a fisheye: by a model name (ROS, Kalibr) or a flag (OpenCV, iniVation)."""
    settings = {key: leaf.lower() for key, leaf in leaves.items() if isinstance(leaf, str)}
    models = [value for key, value in settings.items() if re.search(r"(model|type)\b", key)]
    for model in models:
        if re.fullmatch(_UNSUPPORTED_MODELS, model):
            raise InputError(f"the lens model is {model}, but only Brown-Conrady and equidistant are supported")
    flags = [value for key, value in settings.items() if re.search(r"\bfish ?eye( model)?$", key)]
    return any(re.fullmatch(_FISHEYE_MODELS, model) for model in models) or bool({"1", "true", "yes"} & set(flags))


def _parse_numbers(node: Any) -> np.ndarray | None:
    try:
        return np.ravel(np.array(node, float))
    except (TypeError, ValueError):
        return None


def _find_entry(entries: Entries, pattern: str, sizes: range | tuple[int, ...] = (1,)) -> np.ndarray | None:
    matches = {key: value for key, value in entries.items() if re.search(pattern, key) and value.size in sizes}
    if len({tuple(value) for value in matches.values()}) > 1:
        raise InputError(f"{' and '.join(map(repr, matches))} conflict; select a camera with --camera")
    return next(iter(matches.values()), None)


def _find_scalars(entries: Entries, names: tuple[str, ...]) -> list[float | None]:
    matches = (_find_entry(entries, rf"\b{name}$") for name in names)
    return [None if value is None else value.item() for value in matches]


def _find_matrix(entries: Entries) -> np.ndarray | None:
    entries = {key: value for key, value in entries.items() if not re.search(f"{_ROTATION}|{_DISTORTION}", key)}
    combined, scalars = _find_entry(entries, _MATRIX, (4, 9, 12)), _find_scalars(entries, ("fx", "fy", "cx", "cy"))
    if combined is not None:
        return _build_matrix(combined) if combined.size == 4 else combined
    return None if None in scalars else _build_matrix(np.array(scalars))


def _build_matrix(intrinsics: np.ndarray) -> np.ndarray:
    fx, fy, cx, cy = intrinsics
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _find_distortion(entries: Entries, fisheye: bool) -> np.ndarray:
    combined = _find_entry(entries, _DISTORTION, (0, *range(2, 15)))
    scalars = _find_scalars(entries, _FISHEYE_COEFFICIENTS if fisheye else _COEFFICIENTS)
    if combined is None and scalars[0] is None:
        raise InputError("there are no distortion_coefficients; for a lens without distortion, give zeros")
    return np.array([scalar or 0 for scalar in scalars]) if combined is None else combined


def _find_size(entries: Entries, default_size: tuple[int, int] | None) -> tuple[Any, Any]:
    sides = _find_scalars(entries, ("(w|width)( px)?", "(h|height)( px)?"))
    if None not in sides:
        return sides[0], sides[1]
    pair = _find_entry(entries, r"\b(size|resolution)\b", (2,))
    if default_size and (pair is None or sorted(pair) == sorted(default_size)):  # a pair's order is only a convention
        return default_size
    if pair is not None:
        return pair[0], pair[1]
    raise InputError("there is no image size; give it as image_width and image_height")
