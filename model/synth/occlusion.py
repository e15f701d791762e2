"""Occludes part of a synthetic line, as a post or a window frame does, and computes the resulting targets."""

from __future__ import annotations

import math
import random
from typing import NamedTuple

import cv2
import numpy as np

from signscout.model.synth.camera import sample_log_uniform, sample_smooth_noise
from signscout.model.synth.fonts import Font
from signscout.model.synth.typeset import build_label
from signscout.pipeline.vision.crop import COLUMN_PX

Span = tuple[float, float]
# Visible fractions of a character's width: it is labelled from the first, and counts as truncated below the second.
_MIN_LEGIBLE_FRACTION, _MIN_COMPLETE_FRACTION = 0.62, 0.88
_MAX_GAP_PX = 6  # with no glyph this close to an edge, there is no evidence that the text continues behind it


class OcclusionSettings(NamedTuple):
    line_rate: float = 0.11  # the fraction of lines that get an occluder
    gap_rate: float = 0.0  # the fraction of occluders whose edge is moved into the gap between two characters
    frame_edge_rate: float = 0.0  # the fraction of occluders that are the frame's edge
    gap_target: float = 0.4  # for an edge that touches no character, and so resembles the border of a tight label


def add_occluder(rng: random.Random, image: np.ndarray, spans: np.ndarray, settings: OcclusionSettings) -> Span:
    """Occlude the start, end or middle of the characters at `spans` in `image`, and return the occluded columns."""
    height, width = image.shape
    is_clipped = rng.random() < 0.2  # as on a ticker: the only evidence is a truncated character
    if spans[0, 0] < 0 or spans[-1, 1] > width:
        # Detections cover only visible text, so little of the occluder is cropped.
        side = -1 if spans[0, 0] < 0 else 1
        target_x = width / 2 + side * (width / 2 - rng.uniform(5, 15))
        index = int(np.abs(spans.mean(1) - target_x).argmin())
    else:
        side, min_index = rng.choice((-1, 1)), 1 if rng.random() < 0.4 else max(1, len(spans) - 3)
        index = range(len(spans))[::side][rng.randrange(min_index, len(spans))]
    first, last = spans[index]
    edge = first + (last - first) * (rng.uniform(0.25, 0.75) if is_clipped else rng.uniform(-0.15, 1.15))
    # A rate of 0 must consume no random number, or the seeded samples of the default `settings` would change.
    if settings.gap_rate and not is_clipped and 0 <= index - side < len(spans) and rng.random() < settings.gap_rate:
        edge = rng.uniform(*((spans[index - 1, 1], first) if side > 0 else (last, spans[index + 1, 0])))
    if settings.frame_edge_rate and 1 < edge < width - 2 and rng.random() < settings.frame_edge_rate:
        column = round(edge)  # a crop that extends beyond the frame replicates the frame's outermost column
        image[:, slice(column, None) if side > 0 else slice(column)] = image[:, [column - (side > 0)]]
        return (edge, edge + width) if side > 0 else (edge - width, edge)
    start, end = sorted((edge, edge + side * (sample_log_uniform(rng, 10, 45) if rng.random() < 0.3 else width)))
    slant, half_height = rng.gauss(0, 1.2), rng.choice((16, 16, 16, 13))
    top, bottom = 16 - half_height, 16 + half_height
    corners = [(start + slant, top), (end + slant, top), (end - slant, bottom), (start - slant, bottom)]
    occluder_mask = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), np.rint(corners).astype(np.int32), (1,))
    level = (
        float(np.median(image[[3, -4]])) if is_clipped else rng.choice((-1, 1, 1)) * sample_log_uniform(rng, 0.15, 1.8)
    )
    texture = sample_smooth_noise(rng, image.shape, sample_log_uniform(rng, 2, 30), 30)
    surface = level + texture * (0 if is_clipped else 0.08)
    np.copyto(image, surface, where=occluder_mask > 0)
    return start, end


def compute_occlusion_targets(
    rendered_text: str, font: Font, spans: np.ndarray, width: int, occluder: Span | None, gap_target: float
) -> tuple[str, np.ndarray]:
    """Return the label of the visible text, and each output column's occlusion probability (NaN if unknown)."""
    (starts, ends), targets = spans.T, np.zeros(width // COLUMN_PX)
    occluders = [(-1e4, 0.0), (float(width), 1e4), *([occluder] if occluder else [])]
    occluded_fractions = [
        (np.minimum(ends, end) - np.maximum(starts, start)).clip(0) / (ends - starts) for start, end in occluders
    ]
    visible_fractions = 1 - np.sum(occluded_fractions, 0)
    has_glyph = np.array([character != " " for character in rendered_text])
    columns = (np.arange(len(targets)) + 0.5) * COLUMN_PX
    for (start, end), fraction in zip(occluders, occluded_fractions):
        if (fraction[has_glyph] > 1 - _MIN_COMPLETE_FRACTION).any():
            targets[(columns > start - 2 * COLUMN_PX) & (columns < end + 2 * COLUMN_PX)] = math.nan
            for edge in (start, end):
                gaps_px = np.maximum(starts - edge, edge - ends)[has_glyph & (visible_fractions > 0.1)]
                gap_px = gaps_px.min(initial=math.inf)
                if gap_px < _MAX_GAP_PX:
                    may_be_border = gap_px > 0 and 0 < edge < width
                    targets[np.abs(columns - edge) <= 1.5 * COLUMN_PX] = gap_target if may_be_border else 1
    is_legible = visible_fractions >= _MIN_LEGIBLE_FRACTION
    visible_text = "".join(character if legible else " " for character, legible in zip(rendered_text, is_legible))
    return build_label(visible_text, font), targets
