"""Detects a post that begins right after a code's last visible character, which the recognizer cannot see."""

from __future__ import annotations

import numpy as np

from signscout.pipeline.box import Box
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import Line

_UNIT_PX = 12  # the cap height in the sampled patch, which is centred on the end of the word
_PATCH_HEIGHTS = 4, 6  # its width and height
_MAX_GAP_PX = 4  # between the last character and the post; a label's own margin is wider
_MIN_POST_PX = 8  # a narrower object, such as a border, cannot hide a character
_MIN_CONTRAST = 20  # between the post and both the label and the scene above and below it, in grey levels


def add_post_occlusion(frame: Frame, line: Line) -> Line:
    """Return `line` with its first and last word marked as truncated if a post in `frame` touches that end."""
    words = line.words[:]
    for index, side in (0, 0), (-1, 1):
        word = words[index]
        if not word.is_truncated and _is_end_occluded(frame, word.box if side else word.box.reverse_direction()):
            start, end = word.occlusion_probabilities
            words[index] = word._replace(occlusion_probabilities=(start, 1.0) if side else (1.0, end))
    return line._replace(words=words)


def _is_end_occluded(frame: Frame, word: Box) -> bool:
    """Return whether a uniform object touches the end of `word`, and continues far above and below its line."""
    width, height = (side * _UNIT_PX for side in _PATCH_HEIGHTS)
    x, y = word.transform_point(word.width / 2, 0)
    extent = Box(x, y, _PATCH_HEIGHTS[0] * word.height, _PATCH_HEIGHTS[1] * word.height, word.angle)
    patch = frame.extract_box(extent, (width, height)).astype(np.float32)
    middle, half_band = height // 2, round(0.65 * _UNIT_PX)
    band = patch[middle - half_band : middle + half_band]
    background = np.median(band[(0, -1), : width // 2 - 2].reshape(-1, 3), 0)
    differences = _measure_difference(band, background)
    is_foreground = differences.min(0) > _MIN_CONTRAST
    columns = range(width // 2 - _UNIT_PX // 2, width // 2 + _UNIT_PX)
    edge = next((column for column in columns if is_foreground[column : column + _MIN_POST_PX].all()), None)
    if edge is None:
        return False
    stroke_contrast = np.ptp(differences[1:-1], axis=0)
    if stroke_contrast[edge - _MAX_GAP_PX - 1 : edge - 1].max() < 0.4 * stroke_contrast[: edge - 1].max():
        return False
    inside, outside = slice(edge + 3, edge + _MIN_POST_PX), slice(edge - _MIN_POST_PX, edge - 3)
    post = band[:, inside].mean((0, 1))
    for rows in (patch[:_UNIT_PX], patch[-_UNIT_PX:]):
        post_difference, scene_difference = (
            _measure_difference(rows[:, side], post).mean() for side in (inside, outside)
        )
        if scene_difference < max(_MIN_CONTRAST, 2 * post_difference):
            return False
    return True


def _measure_difference(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pixels - colour, axis=-1)
