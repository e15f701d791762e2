"""Post-processes the detector's output: each connected component of its text mask becomes one line."""

from __future__ import annotations

import cmath
import math
from typing import Iterator

import cv2
import numpy as np

from signscout.pipeline.box import Box
from signscout.pipeline.vision.frame_result import Detection

STRIDE = 8  # of the network's output
_MASK_LOGIT_THRESHOLD = -0.8  # lowering it merges more adjacent lines
_MIN_SCORE = 0.35  # an isolated character may score no higher
_MAX_STRAIGHT_THICKNESS = 0.2  # in heights; a straight line's standard deviation across its axis is 0.14


def extract_lines(output: np.ndarray) -> Iterator[Detection]:
    """Yield a detection, in input pixels, for each mask component in the network's `output` (24, H / 8, W / 8)."""
    rows, columns = output.shape[1:]
    if output[:16].max() <= _MASK_LOGIT_THRESHOLD:
        return
    logits = output[:16].reshape(4, 4, rows, columns).transpose(2, 0, 3, 1).reshape(4 * rows, 4 * columns)
    mask = (logits > _MASK_LOGIT_THRESHOLD).view(np.uint8)
    _, labels, bounds, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    for label, (left, top, width, height, area) in enumerate(bounds.tolist()):
        if label and area >= 3:
            y, x = np.nonzero(labels[top : top + height, left : left + width] == label)
            y, x = y + top, x + left
            probabilities = 1 / (1 + np.exp(-logits[y, x]))
            score = float(probabilities @ probabilities / probabilities.sum())
            if score >= _MIN_SCORE:
                weights = probabilities / probabilities.sum()
                log_height, cos, sin, quality = (output[16:20, y // 4, x // 4] @ weights).tolist()
                box, curvature = _fit_line(np.column_stack([x, y]) * 2.0 + 1, weights, log_height, cos, sin)
                yield Detection(box, score, curvature, 1 / (1 + math.exp(-quality)))


def _fit_line(points: np.ndarray, weights: np.ndarray, log_height: float, cos: float, sin: float) -> tuple[Box, float]:
    """Return the box and curvature that fit the weighted `points`, given the predicted height and doubled angle."""
    centre, height = weights @ points, 12 * 2**log_height
    offsets = points - centre
    (xx, xy), (_, yy) = ((offsets.T * weights) @ offsets).tolist()
    # The longer the component, the more its principal axis outweighs the predicted angle.
    axis_weight = (xx + yy) / height**2 * 4
    anisotropy = math.hypot(xx - yy, 2 * xy) + 1e-6
    angle = math.atan2(sin + axis_weight * 2 * xy / anisotropy, cos + axis_weight * (xx - yy) / anisotropy) / 2
    projections = offsets @ (math.cos(angle), math.sin(angle))
    start, end = float(projections.min()) - 1, float(projections.max()) + 1
    axis = Box(float(centre[0]), float(centre[1]), 0, 0, angle)
    thickness = math.sqrt(max(0, xx + yy - anisotropy) / 2)
    may_be_curved = thickness > _MAX_STRAIGHT_THICKNESS * height and end - start > 4 * height
    if may_be_curved and (arc := _fit_arc(offsets, weights, axis, height, thickness)):
        return arc
    return Box(*axis.transform_point((start + end) / 2, 0), end - start, height, angle), 0.0


def _fit_arc(
    offsets: np.ndarray, weights: np.ndarray, axis: Box, height: float, thickness: float
) -> tuple[Box, float] | None:
    """Return the box and curvature of a circle fitted to `offsets`, or None unless it fits much better than `axis`."""
    points = (offsets @ (1, 1j)) * cmath.rect(1, -axis.angle)
    terms = np.column_stack([abs(points) ** 2, points.real, np.ones(len(points))])
    a, b, c = np.linalg.lstsq(terms, points.imag, rcond=None)[0].tolist()  # y = a (x² + y²) + b x + c
    if abs(a) < 1e-5:
        return None
    centre = complex(-b, 1) / (2 * a)
    radials = (points - centre) * (1j if a > 0 else -1j)  # the real axis now points to the middle of the line
    radius, angles = float(weights @ abs(radials)), np.angle(radials)
    if math.sqrt(weights @ (abs(radials) - radius) ** 2) > min(_MAX_STRAIGHT_THICKNESS * 1.4 * height, 0.8 * thickness):
        return None
    middle_angle, length = float(angles.max() + angles.min()) / 2, float(angles.max() - angles.min()) * radius + 2
    middle = centre + cmath.rect(radius, middle_angle) * (-1j if a > 0 else 1j)
    box = Box(*axis.transform_point(middle.real, middle.imag), length, height, axis.angle + middle_angle)
    return box, math.copysign(1 / radius, a)
