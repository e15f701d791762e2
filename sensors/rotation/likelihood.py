"""The likelihood of a rotation, its gradient, and a local optimiser.

The events are warped to a reference time and modelled as a Poisson process, whose rate is their own blurred image plus
a constant background. Maximising the log rate, not the contrast, weights sparse and dense edges equally.
"""

from typing import NamedTuple

import cv2
import numpy as np

from signscout.sensors.rotation.camera import rotate_rays
from signscout.sensors.rotation.images import splat_points

REMAP_ROWS = 16  # cv2.remap takes at most 32,767 points a row, so the event count is a multiple of this
_BORDER_CELLS = 3
_MAX_STEP_CELLS = 3
_MAX_STEPS = 8
_MIN_DEPTH = 0.3  # bounds the image size for any rotation


class EventRays(NamedTuple):
    """Events prepared for warping. All arrays are float32, with one column per event."""

    rays: np.ndarray
    time_offsets: np.ndarray  # the fraction of the rotation that takes each event to the reference time
    lever_arms: np.ndarray  # each event's weight in the gradient: how far it moves as the rotation changes
    planes: np.ndarray  # the image that each event goes into: one for each polarity and time slice


class Scale(NamedTuple):
    cells_per_radian: float
    blur_cells: float
    background_events: float  # a higher value reduces the weight of noise, and of faint edges
    tolerance_cells: float


class Likelihood(NamedTuple):
    log_rate: float  # the mean over the events
    gradient: np.ndarray  # of the summed log rate, with respect to the rotation vector
    information: np.ndarray  # Fisher's, 3 x 3


def compute_likelihood(rotation: np.ndarray, points: EventRays, scale: Scale) -> Likelihood:
    x, y, depth = rotate_rays(points.rays, points.time_offsets, rotation)
    depth = np.maximum(depth, _MIN_DEPTH)
    x, y = x / depth, y / depth
    u, v = ((coordinates - coordinates.min()) * scale.cells_per_radian + _BORDER_CELLS for coordinates in (x, y))
    width, height = int(u.max()) + _BORDER_CELLS + 2, int(v.max()) + _BORDER_CELLS + 2
    v += points.planes * height
    image = splat_points(u, v, (int(points.planes.max()) + 1) * height, width)
    side = 2 * round(2 * scale.blur_cells) + 1
    image = cv2.GaussianBlur(image, (side, side), scale.blur_cells)

    # With central differences an event adds nothing to its own gradient, so the pixel grid does not bias the result.
    u, v = u.reshape(REMAP_ROWS, -1) - 1, v.reshape(REMAP_ROWS, -1) - 1
    shifted = image[1:, :], image[1:, 2:], image[:, 1:], image[2:, 1:]
    left, right, above, below = (cv2.remap(shifted_image, u, v, cv2.INTER_LINEAR).ravel() for shifted_image in shifted)
    event_rate = 1 / (2 * np.pi * (scale.blur_cells**2 + 0.6))  # about what an event adds to its own rate
    rate = (left + right + above + below) / 4 + scale.background_events * event_rate

    weights = points.lever_arms * (scale.cells_per_radian / 2) / rate
    gradient_x, gradient_y = (right - left) * weights, (below - above) * weights
    outward = gradient_x * x + gradient_y * y
    scores = np.array([-gradient_y - outward * y, gradient_x + outward * x, gradient_y * x - gradient_x * y], float)
    information = np.array([[row @ column for column in scores] for row in scores])
    information += np.eye(3) * (1e-9 * information.trace() + 1e-9)
    return Likelihood(float(np.log(rate).mean()), scores.sum(axis=1), information)


def maximise_likelihood(rotation: np.ndarray, points: EventRays, scale: Scale) -> tuple[np.ndarray, Likelihood]:
    """Return the most likely rotation near `rotation`, and its likelihood, in about five evaluations.

    The method is BFGS without a line search, initialised with the Fisher information.
    """
    likelihood = compute_likelihood(rotation, points, scale)
    hessian = likelihood.information
    for _ in range(_MAX_STEPS):
        step = np.linalg.solve(hessian, likelihood.gradient)
        cells = np.linalg.norm(step * [1, 1, 0.5]) * scale.cells_per_radian  # a roll moves the image less
        step *= _MAX_STEP_CELLS / max(cells, _MAX_STEP_CELLS)
        rotation = rotation + step
        if cells < scale.tolerance_cells:
            break
        previous, likelihood = likelihood, compute_likelihood(rotation, points, scale)
        hessian = _update_hessian(hessian, step, previous.gradient - likelihood.gradient)
    return rotation, likelihood


def _update_hessian(hessian: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return the updated `hessian`. Powell's damping keeps it positive definite far from the maximum."""
    expected = hessian @ step
    curvature, measured = step @ expected, step @ change
    if measured < curvature / 4:
        change = expected + (change - expected) * 0.75 * curvature / (curvature - measured)
    return hessian + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / curvature
