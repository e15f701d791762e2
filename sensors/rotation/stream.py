"""Estimates the motion in each window of an event stream."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from signscout.pipeline.errors import InputError
from signscout.sensors.rotation.camera import Camera
from signscout.sensors.rotation.events import Events, Window, split_into_windows, validate_events
from signscout.sensors.rotation.images import render_compensated_images
from signscout.sensors.rotation.search import MIN_EVENTS, Fit, fit_window

# A window is untrusted if its standard error exceeds both. Lower limits flag more windows, good and bad.
_MAX_ERROR_RAD_S, _MAX_RELATIVE_ERROR = 0.2, 0.03


class Motion(NamedTuple):
    window_id: int
    t_start_us: int
    t_end_us: int
    omega: np.ndarray  # rad/s. It rotates the rays, so it is minus what a gyroscope would read
    event_count: int
    error_rad_s: float  # the norm of the standard error of omega
    doubt: str  # why the window cannot be trusted; empty if it can
    images: np.ndarray | None  # the positive and the negative plane


def estimate(
    x: ArrayLike,
    y: ArrayLike,
    t_us: ArrayLike,
    p: ArrayLike,
    camera: Camera,
    *,
    windows: ArrayLike | None = None,
    window_ms: float | None = None,
    images: bool = True,
) -> list[Motion]:
    """Return the motion in each of `windows` (rows of start and end in microseconds), or in every `window_ms`."""
    chunks = [Events(*map(np.asarray, (x, y, t_us, p)))]
    if (windows is None) == (window_ms is None):
        raise InputError("give either windows or window_ms")
    if window_ms is not None:
        return [motion for motion, _ in estimate_motions(chunks, camera, window_ms, images)]
    bounds = np.asarray(windows)
    if bounds.ndim != 2 or bounds.shape[1] != 2 or bounds.dtype.kind not in "iu":
        raise InputError("windows must be rows of two integers: the start and the end, in microseconds")
    window_list = [Window(index, *row) for index, row in enumerate(bounds.tolist())]
    motions = [motion for motion, _ in estimate_motions(chunks, camera, window_list, images)]
    return sorted(motions, key=lambda motion: motion.window_id)


def estimate_motions(
    chunks: Iterable[Events], camera: Camera, windows: Sequence[Window] | float, images: bool = True
) -> Iterator[tuple[Motion, Events]]:
    """Yield each window's motion and events in time order, with one window's events in memory at a time."""
    previous_omega = np.zeros(3)
    for window, events in split_into_windows(validate_events(chunks, camera), windows):
        seconds, time_offsets = (window.end_us - window.start_us) / 1e6, window.compute_time_offsets(events.t_us)
        fit = fit_window(events, time_offsets, camera, previous=previous_omega * seconds)
        omega, doubt = fit.rotation / seconds, _describe_unreliability(fit, seconds)
        if fit.is_significant:
            previous_omega = omega
        planes = render_compensated_images(events, time_offsets, fit.rotation, camera) if images else None
        yield Motion(*window, omega, len(time_offsets), fit.error / seconds, doubt, planes), events


def _describe_unreliability(fit: Fit, seconds: float) -> str:
    if fit.event_count < MIN_EVENTS:
        return f"only {fit.event_count} of its events stand out from noise, so its velocity is given as zero"
    if not fit.is_significant:
        return "no rotation lines its events up: it may hold only noise, or too little motion"
    if fit.error > max(_MAX_ERROR_RAD_S * seconds, _MAX_RELATIVE_ERROR * np.linalg.norm(fit.rotation)):
        return f"its texture fixes the velocity only to about {fit.error / seconds:.2g} rad/s"
    return ""
