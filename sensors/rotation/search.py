"""Estimates one window's rotation, coarse to fine, with no initial guess."""

from typing import NamedTuple

import numpy as np

from signscout.sensors.rotation.camera import Camera, rotate_rays
from signscout.sensors.rotation.denoise import select_signal_events
from signscout.sensors.rotation.events import Events
from signscout.sensors.rotation.likelihood import REMAP_ROWS, EventRays, Scale, compute_likelihood, maximise_likelihood


class Level(NamedTuple):
    slices: int
    cell_px: float
    max_events: int


# Over an eighth of a window even fast motion blurs little, so the optimiser converges from zero. Each level ends
# close enough for the next to converge. The values suit a sensor 346 px wide, and scale with the width.
_PYRAMID = (Level(8, 6, 2000), Level(2, 4, 2000), Level(1, 2, 3000))
_PYRAMID_WIDTH_PX = 346
_RESTARTS = 0.6 * np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])  # pans and tilts, in image widths
# The lever arms depend on the rotation, so a refinement that moved farther than this is repeated with new ones.
_STALE_LEVER_ARMS_PX, _MAX_REFINEMENTS = 0.8, 4
_MAX_EVENTS = 200_000  # more would cost time, and add little
MIN_EVENTS = 3 * REMAP_ROWS
# A fit to pure noise reaches about a third of this. Raising it also rejects faint, true motion.
_MIN_SIGNIFICANCE = 1.5
# Blur and background understate the Fisher information: simulated errors are about this fraction of its bound.
_ERROR_SCALE = 0.5


class Fit(NamedTuple):
    rotation: np.ndarray  # the rotation vector over the whole window
    error: float  # its standard error, in radians
    significance: float  # the mean gain in log likelihood over shuffled times, times the root of the event count
    event_count: int

    @property
    def is_significant(self) -> bool:
        return self.significance >= _MIN_SIGNIFICANCE


def fit_window(events: Events, time_offsets: np.ndarray, camera: Camera, previous: np.ndarray) -> Fit:
    """Return the rotation that best aligns `events`. If the search from zero fails, it restarts from `previous`."""
    indices = select_signal_events(events, time_offsets, camera)
    if len(indices) < MIN_EVENTS:
        return Fit(np.zeros(3), np.inf, 0.0, len(indices))
    indices = indices[_select_evenly_spaced(len(indices), _MAX_EVENTS)]
    events, time_offsets = events.select_subset(indices), time_offsets[indices]
    rays = camera.rays.take(events.y * camera.width + events.x, axis=1)
    points = EventRays(rays, time_offsets, time_offsets, events.p.astype(np.float32))

    def fit_from(start: np.ndarray, pyramid: tuple[Level, ...]) -> Fit:
        return _refine_rotation(_search_pyramid(start, pyramid, points, camera), points, events, camera)

    best = fit_from(np.zeros(3), _PYRAMID)
    if best.is_significant:
        return best
    restarts = _RESTARTS * camera.width / camera.focal_px
    alternatives = [fit_from(previous, _PYRAMID[1:]), *(fit_from(start, _PYRAMID) for start in restarts)]
    return max((fit for fit in alternatives if fit.is_significant), key=lambda fit: fit.significance, default=best)


def _select_evenly_spaced(total: int, max_count: int) -> np.ndarray:
    count = min(total, max_count) // REMAP_ROWS * REMAP_ROWS
    return np.arange(count) * total // count


def _search_pyramid(rotation: np.ndarray, pyramid: tuple[Level, ...], points: EventRays, camera: Camera) -> np.ndarray:
    size_ratio = max(1, camera.width / _PYRAMID_WIDTH_PX)
    for slices, cell_px, max_events in pyramid:
        indices = _select_evenly_spaced(len(points.time_offsets), int(max_events * size_ratio))
        rays, time_offsets, _, polarity = (column.take(indices, axis=-1) for column in points)
        position = (0.5 - time_offsets) * slices
        slice_index = np.floor(position).clip(0, slices - 1)
        offsets = slice_index + 0.5 - position
        scale = Scale(camera.focal_px / (cell_px * size_ratio), blur_cells=1, background_events=1, tolerance_cells=0.15)
        sliced = EventRays(rays, offsets, offsets, slice_index * 2 + polarity)
        rotation = maximise_likelihood(rotation / slices, sliced, scale)[0] * slices
    return rotation


def _refine_rotation(rotation: np.ndarray, points: EventRays, events: Events, camera: Camera) -> Fit:
    scale = Scale(camera.focal_px, blur_cells=0.7, background_events=4, tolerance_cells=0.02)
    for _ in range(_MAX_REFINEMENTS):
        start = rotation
        lever_arms = _compute_lever_arms(start, points, events, camera)
        rotation, likelihood = maximise_likelihood(start, points._replace(lever_arms=lever_arms), scale)
        if np.linalg.norm(rotation - start) * camera.focal_px < _STALE_LEVER_ARMS_PX:
            break
    count = len(points.time_offsets)
    shuffled = points._replace(time_offsets=points.time_offsets[np.arange(count) * 104_729 % count])
    gain = likelihood.log_rate - compute_likelihood(rotation, shuffled, scale).log_rate
    error = _ERROR_SCALE * float(np.linalg.inv(likelihood.information).trace() ** 0.5)
    return Fit(rotation, error, gain * count**0.5, count)


def _compute_lever_arms(rotation: np.ndarray, points: EventRays, events: Events, camera: Camera) -> np.ndarray:
    """Return the time from each event to the middle of the period in which its scene point is visible.

    With the window's midpoint instead, points that enter or leave the image would bias the rotation.
    """
    lever_arms = np.zeros_like(points.time_offsets)
    for lags in (points.time_offsets - 0.5, points.time_offsets + 0.5):  # to the window's start, and to its end
        visible_fraction = np.ones_like(lags)
        end_pixels = camera.project_rays(rotate_rays(points.rays, lags, rotation))
        for coordinate, end, side in zip((events.x, events.y), end_pixels, (camera.width, camera.height)):
            start = coordinate.astype(np.float32)
            with np.errstate(divide="ignore"):
                exit_fraction = np.maximum((-0.5 - start) / (end - start), (side - 0.5 - start) / (end - start))
                visible_fraction = np.fmin(visible_fraction, exit_fraction)
        lever_arms += lags * visible_fraction / 2
    return lever_arms
