"""Crops a text line from the full-resolution frame as input for the CRNN recognizer."""

from __future__ import annotations

import numpy as np

from signscout.pipeline.box import Box
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.contrast import LINE_HEIGHT_PX
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.rectification import flatten_illumination

CAP_HEIGHT_PX, MARGIN_PX, COLUMN_PX = 19, 11, 4  # in the recognizer's input
_MAX_WIDTH_PX = 1600


def compute_crop_extent(line: Box) -> Box:
    """Return the box that the crop of `line` covers, margins included."""
    scale = line.height / CAP_HEIGHT_PX
    return Box(line.x, line.y, line.width + 2 * MARGIN_PX * scale, LINE_HEIGHT_PX * scale, line.angle)


def crop_line(frame: Frame, line: Detection, stretch: float, slant: float) -> np.ndarray:
    """Return `line` as uint8 YUV (32, W, 3), scaled horizontally by `stretch` and sheared by `slant`."""
    extent = compute_crop_extent(line.box)
    width = min(_MAX_WIDTH_PX, max(32, LINE_HEIGHT_PX * extent.width / extent.height * stretch))
    yuv = frame.extract_box(extent, (round(width / COLUMN_PX) * COLUMN_PX, LINE_HEIGHT_PX), slant, line.curvature)
    return flatten_illumination(yuv) if line.flatten else yuv
