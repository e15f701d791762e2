"""The outline and text of each sign over time, which the page's player and the annotated video both draw."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import groupby
from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from signscout.pipeline.box import Box, enclose_boxes
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord
from signscout.pipeline.tracking.trajectory import interpolate_box

# An outline is extrapolated this far beyond its sampled frames. A higher value shows a brief sign for longer, and
# leaves its outline on screen for longer after a cut.
_EXTRAPOLATION_S = 0.2
_STEPS_PER_GAP = 4  # the straight segments between two sampled frames; more enlarge the page
_MARGIN = 0.5  # in cap heights, so that the outline covers no descender


class Overlay(NamedTuple):
    """One sign, during one run of sampled frames."""

    sign: TrackedSign
    times_s: list[float]  # increasing; at least two
    corners: np.ndarray  # (time, 4, xy), in pixels of the upright frame

    def interpolate_corners(self, time_s: float) -> np.ndarray:
        """Return the (4, xy) corners at `time_s`, which must be within `times_s`."""
        index = max(1, bisect_left(self.times_s, time_s))
        (start_s, end_s), (start, end) = self.times_s[index - 1 : index + 1], self.corners[index - 1 : index + 1]
        return start + (end - start) * ((time_s - start_s) / (end_s - start_s))


def build_overlays(signs: Iterable[TrackedSign], sample_times_s: Sequence[float]) -> list[Overlay]:
    """Return the overlays of `signs`, by start time. Duplicates must not be merged, since that loses trajectories."""
    sorted_times_s = sorted(set(sample_times_s))
    overlays = (overlay for sign in signs for overlay in _build_sign_overlays(sign, sorted_times_s))
    return sorted(overlays, key=lambda overlay: overlay.times_s[0])


def _build_sign_overlays(sign: TrackedSign, sample_times_s: list[float]) -> Iterator[Overlay]:
    times_s = sample_times_s[bisect_left(sample_times_s, sign.first_s) : bisect_right(sample_times_s, sign.last_s)]
    words = sign.words or sign.low_confidence_words
    boxes = {time_s: list(filter(None, (_locate_word(sign, word, time_s) for word in words))) for time_s in times_s}
    for is_visible, run in groupby(times_s, lambda time_s: bool(boxes[time_s])):
        if is_visible:
            run_times_s = list(run)
            corners = [_enclose_words(boxes[time_s]) for time_s in run_times_s]
            yield _resample_motion(sign, np.array(run_times_s), np.array(corners))


def _locate_word(sign: TrackedSign, word: TrackedWord, time_s: float) -> Box | None:
    """Return the box of `word` in the sampled frame at `time_s`, or None if it was not visible there."""
    if not any(first_s <= time_s <= last_s for first_s, last_s in word.spans_s):
        return None
    return word.box if time_s == sign.best_s else interpolate_box(word.trajectory, time_s)


def _enclose_words(boxes: Sequence[Box]) -> list[tuple[float, float]]:
    cap_height = min(box.height for box in boxes)
    return enclose_boxes(boxes).add_margin(_MARGIN * cap_height).compute_corners()


def _resample_motion(sign: TrackedSign, times_s: np.ndarray, corners: np.ndarray) -> Overlay:
    """Return an overlay through `corners` at `times_s`, extended by `_EXTRAPOLATION_S` at both ends.

    Its centre follows a cubic Hermite curve, since straight segments run ahead of a camera that accelerates.
    """
    centres, gaps_s = corners.mean(1), np.diff(times_s)[:, None]
    slopes = np.diff(centres, axis=0) / gaps_s
    velocities = _estimate_velocities(slopes)
    fractions = np.arange(_STEPS_PER_GAP)[:, None, None] / _STEPS_PER_GAP
    start_excess, end_excess = (1 - fractions) * (velocities[:-1] - slopes), fractions * (velocities[1:] - slopes)
    offsets = gaps_s * fractions * (1 - fractions) * (start_excess - end_excess)  # (step, gap, xy)
    steps = corners[:-1] + fractions[..., None] * np.diff(corners, axis=0) + offsets[:, :, None]
    step_times_s = (times_s[:-1, None] + gaps_s * fractions.ravel()).ravel().tolist()
    first, last = corners[0] - _EXTRAPOLATION_S * velocities[0], corners[-1] + _EXTRAPOLATION_S * velocities[-1]
    return Overlay(
        sign,
        [times_s[0] - _EXTRAPOLATION_S, *step_times_s, times_s[-1], times_s[-1] + _EXTRAPOLATION_S],
        np.concatenate([[first], *steps.swapaxes(0, 1), [corners[-1], last]]),
    )


def _estimate_velocities(slopes: np.ndarray) -> np.ndarray:
    """Return the (x, y) velocity at each point of a polyline with `slopes`, such that the curve never overshoots."""
    if len(slopes) < 2:
        return np.array([slopes.sum(0)] * (len(slopes) + 1))
    products, sums = slopes[:-1] * slopes[1:], slopes[:-1] + slopes[1:]
    inner = np.divide(2 * products, sums, out=np.zeros_like(sums), where=products > 0)  # the harmonic mean
    return np.array([2 * slopes[0] - inner[0], *inner, 2 * slopes[-1] - inner[-1]])
