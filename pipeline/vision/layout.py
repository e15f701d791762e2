"""Decodes the recognizer's layout outputs, which locate the text in its crop, and refines the line's box from them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from signscout.pipeline.box import Box
from signscout.pipeline.vision.crop import compute_crop_extent
from signscout.pipeline.vision.frame_result import Detection

LAYOUT_CHANNELS = 4  # the number of layout channels, which come last in each column; see model/networks.py
_CONTINUATION_THRESHOLD = 0.3  # above this occlusion probability at a crop's end, the box is extended
_EXTENSION_HEIGHTS = 2.0
_MIN_ARC_SAGITTA = 0.12  # in heights: a line whose middle is further from its chord is fitted as an arc


class Layout(NamedTuple):
    occlusion_probabilities: list[float]  # per column: that the text continues there, occluded
    upside_down_probability: float
    band: np.ndarray  # per column: the text's downward offset in heights, and log2 of its relative height
    has_character: np.ndarray  # per column
    underscore_probability: float = 0.0  # the highest of any column


def decode_layout(outputs: np.ndarray, has_character: np.ndarray) -> Layout:
    occlusion, upside_down = (0.5 + 0.5 * np.tanh(outputs[:, :2] / 2)).T
    return Layout(occlusion.tolist(), float(upside_down.sum()) / len(outputs), outputs[:, 2:], has_character)


def extend_detection(line: Detection, layout: Layout, frame_size: tuple[int, int]) -> Detection | None:
    """Return `line` extended at each end where its text continues inside the frame, or None if there is none."""
    probabilities = max(layout.occlusion_probabilities[:2]), max(layout.occlusion_probabilities[-2:])
    ends = zip(probabilities, line.box.find_edge_ends(frame_size))
    start, end = (probability > _CONTINUATION_THRESHOLD and not is_edge for probability, is_edge in ends)
    if line.curvature or not (start or end):
        return None
    fraction = _EXTENSION_HEIGHTS * line.box.height / line.box.width
    return line._replace(box=line.box.slice_width(-fraction * start, 1 + fraction * end))


def isolate_word(line: Detection, layout: Layout, span_px: tuple[float, float]) -> Detection:
    """Return a detection for the part of `line` between two offsets from its centre, refined on those columns alone."""
    extent, column_count = compute_crop_extent(line.box), len(layout.band)
    positions = ((np.arange(column_count) + 0.5) / column_count - 0.5) * extent.width
    is_inside = (span_px[0] < positions) & (positions < span_px[1])
    box = refine_detection(line, layout._replace(has_character=layout.has_character & is_inside), False).box
    start, end = (min(max(0.5 + offset / box.width, 0.0), 1.0) for offset in span_px)
    return Detection(box.slice_width(start, max(end, start + 0.01)), line.score)


def refine_detection(line: Detection, layout: Layout, may_curve: bool = True) -> Detection:
    """Return `line` with the height, vertical offset, angle and curvature that `layout` measured for its text."""
    box, columns = line.box, np.flatnonzero(layout.has_character)
    if not len(columns):
        return line
    columns = np.arange(columns[0], columns[-1] + 1)
    positions = ((columns + 0.5) / len(layout.band) - 0.5) * compute_crop_extent(box).width / box.height
    offsets, log_height = layout.band[columns].T
    length = float(positions[-1] - positions[0])
    offset, slope, bend = float(offsets.mean()), 0.0, 0.0
    parabola = np.polyfit(positions, offsets, 2).tolist() if may_curve and length > 3 else None
    if parabola and abs(parabola[0]) * length**2 / 4 > _MIN_ARC_SAGITTA:
        bend, slope, offset = parabola
    elif length > 1.5:
        slope, offset = np.polyfit(positions, offsets, 1).tolist()
    height, angle = box.height * 2 ** float(log_height.mean()), box.angle + math.atan(slope)
    refined = Box(*box.transform_point(0, offset * box.height), box.width, height, angle)
    return line._replace(box=refined, curvature=line.curvature + 2 * bend / box.height)
