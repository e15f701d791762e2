"""PaddleOCR's networks (PP-OCRv5 and v6) as a Detector and as the last stage of the recognizer cascade.

They cost about 30 times as much as the built-in ones, and miss text that differs from its background only in hue. So
the built-in ones run first: the detector only adds lines, and the recognizer gets those that are still uncertain.
"""

from __future__ import annotations

import math
from typing import Any, Iterator, NamedTuple, Sequence

import cv2
import numpy as np

from signscout.pipeline.box import Box
from signscout.pipeline.effort import Effort
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision import ctc
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.interface import Detector
from signscout.pipeline.vision.region_filter import downscale_frame, find_textured_regions
from signscout.pipeline.vision.stage import CropStyle, LineOutput, Stage
from signscout.pipeline.vision.suppression import suppress_overlaps

# The mean and standard deviation of each BGR channel of the detector's input.
_MEAN, _STD = np.array((0.485, 0.456, 0.406), np.float32), np.array((0.229, 0.224, 0.225), np.float32)
_HEIGHT_PX, _MAX_WIDTH_PX = 48, 3200  # of the recognizer's input
_CAP_HEIGHT_FRACTION = 0.62  # of the height of PaddleOCR's boxes
# Of PP-OCRv6 small, by evaluate.calibration: alone, and fused with the built-in stages.
_CALIBRATION = (-2.53, 0.43, -1.95, 0.45, -1.36, 0.87, -0.08, 1.64)
_FUSED_CALIBRATION = (-0.4, 0.27, -1.2, -0.26, -0.3, 1.0, 0.02, 0.6, 0.46, -0.08, -0.09)
_SETTLED_CODE_CONFIDENCE = 0.98  # above this, verifying a code is not worth the cost
_STAGE_WEIGHT, _STRETCH = 3.0, 0.85


class DetectorThresholds(NamedTuple):
    """The parameters of DBPostProcess, by their names in inference.yml, with PaddleOCR's defaults."""

    thresh: float = 0.3  # of a pixel
    box_thresh: float = 0.6  # of a box's mean
    unclip_ratio: float = 1.5


def build_paddle_stage(session: Any, alphabet: Sequence[str]) -> Stage:
    model = PaddleModel(session, alphabet)
    return Stage(model, CropStyle(_STRETCH), _CALIBRATION, _FUSED_CALIBRATION, _STAGE_WEIGHT, _SETTLED_CODE_CONFIDENCE)


class PaddleDetector:
    def __init__(
        self, session: Any, thresholds: DetectorThresholds, builtin: Detector, effort: Effort, stats: Stats
    ) -> None:
        self._session, self._thresholds = session, thresholds
        self._builtin, self._effort, self._stats = builtin, effort, stats

    def detect_lines(self, frame: Frame) -> list[Detection]:
        detections = self._builtin.detect_lines(frame)
        with self._stats.time_stage("detect"):
            scale, yuv = downscale_frame(frame, self._effort.pixels)
            for left, top, width, height in find_textured_regions(yuv):
                pixels = (_convert_to_bgr(yuv[top : top + height, left : left + width]) - _MEAN) / _STD
                for box, score in _extract_boxes(_run_session(self._session, pixels)[0], self._thresholds):
                    detections.append(Detection(box.translate_by(left, top).scale_by(1 / scale), score))
        return suppress_overlaps(detections)


class PaddleModel:
    def __init__(self, session: Any, alphabet: Sequence[str]) -> None:
        self._session, self._alphabet = session, alphabet
        self._space_labels = [index for index, symbol in enumerate(alphabet) if symbol.isspace()]

    def run_crop(self, frame: Frame, detection: Detection, style: CropStyle, stats: Stats) -> LineOutput:
        stats.counts["lines read by PaddleOCR"] += 1
        box = detection.box
        extent = box._replace(
            width=box.width + 2 * box.height, height=style.height_factor * box.height / _CAP_HEIGHT_FRACTION
        )
        width = min(_MAX_WIDTH_PX, 8 * max(4, round(style.stretch * _HEIGHT_PX * extent.width / extent.height / 8)))
        yuv = frame.extract_box(extent, (width, _HEIGHT_PX), style.slant, detection.curvature)
        output = _run_session(self._session, crop := 2 * _convert_to_bgr(yuv) - 1)
        columns = ctc.build_columns(
            output, self._space_labels, lambda _, label: self._alphabet[label], [0.0] * len(output)
        )
        return LineOutput(detection, extent, columns, yuv, crop)


def _convert_to_bgr(yuv: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(yuv[..., (0, 2, 1)], cv2.COLOR_YCrCb2BGR) / np.float32(255)


def _run_session(session: Any, pixels: np.ndarray) -> np.ndarray:
    batch = np.ascontiguousarray(pixels.transpose(2, 0, 1))[None]
    return session.run(None, {session.get_inputs()[0].name: batch})[0][0]


def _extract_boxes(probabilities: np.ndarray, thresholds: DetectorThresholds) -> Iterator[tuple[Box, float]]:
    """Yield each line's box and score from DB's probability map, unclipped by a margin of area over perimeter."""
    mask = (probabilities > thresholds.thresh).view(np.uint8)
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, columns, rows = cv2.boundingRect(contour)
        patch = probabilities[top : top + rows, left : left + columns]
        (x, y), (width, height), degrees = cv2.minAreaRect(contour)
        angle = math.remainder(math.radians(degrees + 90 * (height > width)), math.pi)
        height, width = sorted((width + 1, height + 1))
        if height > 2 and (score := float(patch[patch > thresholds.thresh].mean())) >= thresholds.box_thresh:
            margin = thresholds.unclip_ratio * width * height / (width + height) / 2
            cap_height = _CAP_HEIGHT_FRACTION * (height + 2 * margin)
            yield Box(x + 0.5, y + 0.5, width + margin, cap_height, angle if width > 1.5 * height else 0.0), score
