"""The region-of-interest filter: it downscales a frame and excludes untextured areas from detection."""

from __future__ import annotations

import math

import cv2
import numpy as np

from signscout.pipeline.box import Region
from signscout.pipeline.video.frame import Frame

CELL_PX = 32  # the detector's coarsest stride
# Raising this saves detector work on plaster and noise, but loses the lowest-contrast text.
_MIN_GRADIENT = 3
_MIN_CORNER_COUNT = 8  # per cell, sampling every second row


def downscale_frame(frame: Frame, max_pixels: float) -> tuple[float, np.ndarray]:
    """Return the scale that fits `frame` into `max_pixels`, and the frame at that scale as padded uint8 YUV."""
    scale = min(1.0, math.sqrt(max_pixels / (frame.size[0] * frame.size[1])))
    width, height = (max(1, round(side * scale)) for side in frame.size)
    return scale, pad_to_cells(frame.resize_yuv((width, height)))


def pad_to_cells(yuv: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(yuv, 0, -yuv.shape[0] % CELL_PX, 0, -yuv.shape[1] % CELL_PX, cv2.BORDER_REPLICATE)


def find_textured_regions(yuv: np.ndarray, min_gradient: int = _MIN_GRADIENT) -> list[Region]:
    """Return the cell-aligned regions that may hold text in `yuv`, uint8 (H, W, 3) padded to multiples of CELL_PX.

    Characters have gradients of `min_gradient` in both x and y, unlike a wall, a door frame or a skirting board.
    """
    dx, dy = cv2.absdiff(yuv[1:-2:2, 3:], yuv[1:-2:2, :-3]), cv2.absdiff(yuv[3::2, 1:-2], yuv[:-3:2, 1:-2])
    corners = np.zeros((len(yuv) // 2, *yuv.shape[1:]), np.uint8)
    corners[:-1, :-3] = cv2.min(dx, dy) >= min_gradient
    row_count = len(yuv) // CELL_PX
    counts = corners.reshape(row_count, CELL_PX // 2, -1).sum(1, np.uint8).reshape(row_count, -1, 3 * CELL_PX).sum(2)
    return find_bounding_regions((counts >= _MIN_CORNER_COUNT).astype(np.uint8), CELL_PX)


def find_bounding_regions(mask: np.ndarray, cell_px: int) -> list[Region]:
    """Return the bounding boxes of the components of `mask`, merged until none touch. `mask` is modified in place."""
    while True:
        bounds = cv2.connectedComponentsWithStats(mask)[2][1:].tolist()
        if all(area == width * height for _, _, width, height, area in bounds):
            return [Region(*(cell_px * side for side in bound[:4])) for bound in bounds]
        for left, top, width, height, _ in bounds:
            mask[top : top + height, left : left + width] = 1
