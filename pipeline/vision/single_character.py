"""Locates an isolated character by connected components, since the detector often misjudges its size."""

from __future__ import annotations

import cv2
import numpy as np

from signscout.pipeline.box import Box, Region
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.contrast import project_on_contrast_axis

_SEARCH_HEIGHTS, _SIDE_PX = 2.5, 64  # the side of the search window: in detected heights, and after resampling
_MIN_HEIGHT_PX = 8
_MAX_FILL_RATIO = 0.72  # of the bounding box: a denser component is a plate or a switch


def locate_single_character(frame: Frame, estimate: Box) -> Box | None:
    """Return the box of the tallest character-shaped component around `estimate`, at the same angle, or None."""
    side = _SEARCH_HEIGHTS * estimate.height
    grey = project_on_contrast_axis(frame.extract_box(estimate._replace(width=side, height=side), (_SIDE_PX, _SIDE_PX)))
    bright = cv2.threshold(cv2.convertScaleAbs(grey - grey.min()), 0, 1, cv2.THRESH_OTSU)[1]
    components = np.vstack([cv2.connectedComponentsWithStats(mask)[2][1:] for mask in (bright, 1 - bright)]).tolist()
    candidates = [Region(*bounds) for *bounds, area in components if _is_character_shaped(Region(*bounds), area)]
    if not candidates:
        return None
    tallest = max(candidates, key=lambda component: component.height)
    left, top, width, height = (value * side / _SIDE_PX for value in tallest)
    return Box(
        *estimate.transform_point(left + (width - side) / 2, top + (height - side) / 2), width, height, estimate.angle
    )


def _is_character_shaped(component: Region, area: int) -> bool:
    left, top, width, height = component
    is_inside = min(left, top) > 0 and max(left + width, top + height) < _SIDE_PX
    is_central = max(abs(2 * left + width - _SIDE_PX), abs(2 * top + height - _SIDE_PX)) < height
    has_shape = height >= _MIN_HEIGHT_PX and 0.2 < width / height < 1.1 and area < _MAX_FILL_RATIO * width * height
    return is_inside and is_central and has_shape
