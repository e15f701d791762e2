"""Finds two half-height letters in one character cell, as on some number plates, and redraws them side by side."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from signscout.pipeline.box import Box, Region
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.contrast import project_on_contrast_axis, standardize_line

_CAP_PX, _HEIGHT_PX, _MARGIN_PX = 40, 64, 48  # of the sampled line
_MIN_HEIGHT_PX, _MAX_ASPECT = 16, 12  # of a line in the frame: a lower one's letters are illegible
_SPACING_PX = 4


class UnstackedLine(NamedTuple):
    frame: Frame  # the redrawn line alone
    box: Box  # in `frame`
    source_box: Box

    def map_to_source(self, word: Box) -> Box:
        """Return the approximate box of `word` in the original frame."""
        start = 0.5 + (word.x - word.width / 2 - self.box.x) / self.box.width
        return self.source_box.slice_width(start, start + word.width / self.box.width)


def unstack_letters(frame: Frame, line: Box) -> UnstackedLine | None:
    """Return `line` of `frame` with its stacked letters at full height, or None unless it has exactly one pair."""
    if line.height < _MIN_HEIGHT_PX or line.width > _MAX_ASPECT * line.height:
        return None
    scale = _CAP_PX / line.height
    width = round(line.width * scale) + 2 * _MARGIN_PX
    extent = line._replace(width=width / scale, height=_HEIGHT_PX / scale)
    grey = standardize_line(project_on_contrast_axis(frame.extract_box(extent, (width, _HEIGHT_PX))))
    grey = cv2.convertScaleAbs(grey + 4, alpha=31)
    mask = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1]
    components = [Region(*bounds) for *bounds, _ in cv2.connectedComponentsWithStats(mask)[2][1:].tolist()]
    if not (pair := _find_stacked_pair(components)):
        return None
    background = float(np.median(grey[mask == 0]))
    cells = [_enlarge_letter(grey, letter, background) for letter in pair]
    left, right = min(letter.left for letter in pair) - 1, max(letter.left + letter.width for letter in pair) + 1
    image = np.hstack([grey[:, : max(0, left)], *cells, grey[:, right:]])
    start, end = min(_MARGIN_PX, left), max(width - _MARGIN_PX, right)
    source_box, end = extent.slice_width(start / width, end / width), end + image.shape[1] - width
    box = Box((start + end) / 2, _HEIGHT_PX / 2, end - start, _CAP_PX)
    image = cv2.copyMakeBorder(image, 0, 0, 0, _MARGIN_PX, cv2.BORDER_REPLICATE)
    return UnstackedLine(Frame.from_image(image), box, source_box._replace(height=line.height))


def _find_stacked_pair(components: list[Region]) -> list[Region]:
    """Return the upper and the lower letter, if they are the only half-height `components` among full-height ones."""
    inner = [part for part in components if part.top > 0 and part.top + part.height < _HEIGHT_PX]
    heights = sorted(part.height for part in inner if part.height > 0.75 * _CAP_PX)
    if len(heights) < 2:
        return []
    cap_px = heights[len(heights) // 2]
    halves = [part for part in inner if 0.33 < part.height / cap_px < 0.6 and 0.3 < part.width / part.height < 1.7]
    if len(halves) != 2:
        return []
    upper, lower = sorted(halves, key=lambda part: part.top)
    is_aligned = abs(2 * (upper.left - lower.left) + upper.width - lower.width) < 0.4 * max(upper.width, lower.width)
    return [upper, lower] if is_aligned and upper.top + upper.height <= lower.top else []


def _enlarge_letter(grey: np.ndarray, letter: Region, background: float) -> np.ndarray:
    pixels = grey[letter.top : letter.top + letter.height, letter.left : letter.left + letter.width]
    enlarged = cv2.resize(pixels, (round(letter.width * _CAP_PX / letter.height), _CAP_PX))
    margin = (_HEIGHT_PX - _CAP_PX) // 2
    return cv2.copyMakeBorder(enlarged, margin, margin, _SPACING_PX, _SPACING_PX, cv2.BORDER_CONSTANT, value=background)
