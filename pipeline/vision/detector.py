"""The built-in text detector: it runs on an image pyramid of the frame, and retains the best box of each line."""

from __future__ import annotations

import math

import cv2
import numpy as np

from signscout.pipeline.box import Region
from signscout.pipeline.effort import Effort
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame, downsample_2x
from signscout.pipeline.vision.components import STRIDE, extract_lines
from signscout.pipeline.vision.contrast import prepare_detector_input
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.region_filter import (
    CELL_PX,
    downscale_frame,
    find_bounding_regions,
    find_textured_regions,
    pad_to_cells,
)
from signscout.pipeline.vision.runtime import Network
from signscout.pipeline.vision.suppression import attach_alternatives, suppress_overlaps

# Cap height in network input pixels. Outside this range, the adjacent pyramid level detects a line better.
_MIN_HEIGHT_PX, _MAX_HEIGHT_PX = 7, 44
# Lowering the first runs a finer pass on more small-text candidates. A candidate above the second is a page of small
# text, and gets a finer pass regardless of the budget.
_SMALL_TEXT_LOGIT, _DENSE_TEXT_LOGIT = -0.8, 1.0
_MIN_SCORE = 0.6  # lowering it detects fainter lines, but sends more false positives to the recognizer
# A short line has few characters to raise its score and is cheap to recognize, so its threshold is lower.
_MIN_SHORT_SCORE, _MAX_SHORT_ASPECT, _SPARSE_LINE_COUNT = 0.5, 3.5, 3  # the second is in heights
_FINE_MIN_GRADIENT = 5  # for the region filter of a finer pass, where noise is stronger and faint text illegible
_COARSEST_PIXELS = 140 * 80  # at this size, a character half as high as the frame is within the height range
_TILE_PX, _TILE_OVERLAP_PX = 1024, 64  # a larger image is processed in tiles, to bound memory


class PyramidDetector:
    def __init__(self, network: Network, effort: Effort, stats: Stats) -> None:
        self._network, self._effort, self._stats = network, effort, stats

    def detect_lines(self, frame: Frame) -> list[Detection]:
        """Return one detection for each text line in `frame`, merged over all pyramid levels."""
        with self._stats.time_stage("gate"):
            # Text that is barely legible at the finest level still passes the region filter at half that scale.
            finest_pixels = min(self._effort.fine_pixels, math.prod(frame.size))
            scale, yuv = downscale_frame(frame, max(self._effort.pixels, finest_pixels / 4))
            regions = find_textured_regions(yuv)
        if not regions:
            self._stats.counts["frames gated"] += 1
            return []
        with self._stats.time_stage("detect"):
            detections = self._detect_coarser(yuv, scale) + self._detect_in_regions(frame, yuv, regions, scale)
            # The frame was padded to a multiple of CELL_PX: discard detections in the padding.
            width, height = frame.size
            detections = [line for line in detections if line.box.x < width and line.box.y < height]
            return _select_detections(detections, with_alternatives=self._effort.recognizer_count > 1)

    def _detect_coarser(self, yuv: np.ndarray, scale: float) -> list[Detection]:
        """Return the detections of all pyramid levels coarser than `yuv`, which is the frame at `scale`."""
        detections: list[Detection] = []
        reduction, factor = self._effort.reduction, 1
        while yuv.size / 3 > _COARSEST_PIXELS and min(yuv.shape[:2]) >= 2 * reduction:
            yuv, factor = downsample_2x(yuv if reduction == 2 else downsample_2x(yuv)), factor * reduction
            level = pad_to_cells(yuv)
            for left, top, width, height in find_textured_regions(level):
                lines = extract_lines(self._run_network(level[top : top + height, left : left + width]))
                large = (line for line in lines if line.box.height >= _MIN_HEIGHT_PX)
                origin = left * factor / scale, top * factor / scale
                detections += [line.map_to_frame(factor / scale, *origin) for line in large]
        return detections

    def _detect_in_regions(
        self, frame: Frame, yuv: np.ndarray, regions: list[Region], scale: float, x: float = 0, y: float = 0
    ) -> list[Detection]:
        """Return the detections in `regions` of `yuv` and in finer passes. `yuv` is a crop at (x, y), at `scale`."""
        detections: list[Detection] = []
        for left, top, width, height in regions:
            output = self._run_network(yuv[top : top + height, left : left + width])
            origin = x + left / scale, y + top / scale
            small = (line for line in extract_lines(output) if line.box.height <= _MAX_HEIGHT_PX)
            detections += [line.map_to_frame(1 / scale, *origin) for line in small]
            detections += self._detect_finer(frame, output, scale, *origin)
        return detections

    def _detect_finer(self, frame: Frame, output: np.ndarray, scale: float, x: float, y: float) -> list[Detection]:
        """Return the detections at twice `scale`: exhaustive up to `fine_pixels`, then on small-text candidates."""
        detections: list[Detection] = []
        finer_scale, frame_pixels = min(2 * scale, self._effort.max_zoom), math.prod(frame.size)
        if finer_scale < 1.3 * scale or frame_pixels * scale**2 > 1.1 * self._effort.fine_pixels:
            return detections
        is_exhaustive = frame_pixels * finer_scale**2 < 1.1 * self._effort.fine_pixels
        cell_budget = self._effort.zoom_fraction * frame_pixels * (scale / STRIDE) ** 2
        all_cells = Region(0, 0, *output.shape[:0:-1])
        for cells in [all_cells] if is_exhaustive else _find_small_text_candidates(output, cell_budget):
            left, top, width, height = (side * STRIDE / scale for side in cells)
            left, top = 2 * int((x + left) / 2), 2 * int((y + top) / 2)  # even, since chroma is subsampled
            region = Region(left, top, min(round(width), frame.size[0] - left), min(round(height), frame.size[1] - top))
            if min(region.width, region.height) * finer_scale >= STRIDE:
                size = round(finer_scale * region.width), round(finer_scale * region.height)
                yuv = pad_to_cells(frame.crop_region(region).resize_yuv(size))
                textured = find_textured_regions(yuv, _FINE_MIN_GRADIENT)
                detections += self._detect_in_regions(frame, yuv, textured, finer_scale, left, top)
        return detections

    def _run_network(self, yuv: np.ndarray) -> np.ndarray:
        """Return the network's output for `yuv`, which is split recursively into overlapping tiles if it is large."""
        axis = int(yuv.shape[1] > len(yuv))
        if yuv.shape[axis] > _TILE_PX + 2 * _TILE_OVERLAP_PX and yuv.size > 3 * _TILE_PX**2:
            middle = yuv.shape[axis] // 2 // CELL_PX * CELL_PX
            first = self._run_network(np.split(yuv, [middle + _TILE_OVERLAP_PX], axis)[0])
            second = self._run_network(np.split(yuv, [middle - _TILE_OVERLAP_PX], axis)[1])
            overlap, axis = _TILE_OVERLAP_PX // STRIDE, axis + 1
            return np.concatenate([np.split(first, [-overlap], axis)[0], np.split(second, [overlap], axis)[1]], axis)
        self._stats.counts["multiply-adds"] += yuv.shape[0] * yuv.shape[1] * self._network.multiply_adds_per_pixel
        return self._network(prepare_detector_input(yuv)[None])[0]


def _select_detections(detections: list[Detection], with_alternatives: bool) -> list[Detection]:
    """Return the high-score `detections` after NMS and, in a sparse frame, the best candidate single character."""
    short = [line for line in detections if line.box.width < _MAX_SHORT_ASPECT * line.box.height]
    high_score = [line for line in detections if line.score >= _MIN_SCORE]
    accepted = suppress_overlaps(high_score + [line for line in short if _MIN_SHORT_SCORE <= line.score < _MIN_SCORE])
    accepted = attach_alternatives(accepted, high_score) if with_alternatives else accepted
    low_score = sorted((line for line in short if line.score < _MIN_SHORT_SCORE), key=lambda line: -line.quality)
    return accepted + low_score[:1] if len(accepted) < _SPARSE_LINE_COUNT else accepted


def _find_small_text_candidates(output: np.ndarray, cell_budget: float) -> list[Region]:
    """Return the cell regions of `output` that may hold small text, strongest first, within `cell_budget` cells."""
    logits = np.where(output[16] < math.log2((_MIN_HEIGHT_PX + 1) / 12), output[:16].max(0), -np.inf)
    if logits.max() <= _SMALL_TEXT_LOGIT:
        return []
    mask = cv2.dilate((logits > _SMALL_TEXT_LOGIT).view(np.uint8), np.ones((3, 5), np.uint8))
    regions = find_bounding_regions(mask, 1)
    peaks = [logits[top : top + height, left : left + width].max() for left, top, width, height in regions]
    selected = []
    for peak, region in sorted(zip(peaks, regions), reverse=True):
        if peak > _DENSE_TEXT_LOGIT or region.width * region.height <= cell_budget:
            cell_budget -= region.width * region.height
            selected.append(region)
    return selected
