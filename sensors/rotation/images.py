"""Renders events as images."""

import numpy as np

from signscout.sensors.rotation.camera import Camera, rotate_rays
from signscout.sensors.rotation.events import Events


def splat_points(u: np.ndarray, v: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return the bilinear image of the points (`u`, `v`), which must lie in [0, width - 1) x [0, height - 1)."""
    column, row = np.floor(u), np.floor(v)
    right, down = u - column, v - row
    both = right * down
    corner = row.astype(np.intp) * width + column.astype(np.intp)
    image = np.zeros(height * width, u.dtype)
    for offset, weights in ((0, (1 - right) * (1 - down)), (1, right - both), (width, down - both), (width + 1, both)):
        np.add.at(image[offset:], corner, weights)
    return image.reshape(height, width)


def render_compensated_images(
    events: Events, time_offsets: np.ndarray, rotation: np.ndarray, camera: Camera
) -> np.ndarray:
    """Return images of the positive and negative `events`, warped to the window's midpoint: (2, height, width)."""
    rays = camera.rays.take(events.y * camera.width + events.x, axis=1)
    u, v, depth = camera.rectified.astype(np.float32) @ rotate_rays(rays, time_offsets, rotation)
    with np.errstate(all="ignore"):
        u, v = u / depth, v / depth
    visible = (depth > 0) & (u >= 0) & (u < camera.width - 1) & (v >= 0) & (v < camera.height - 1)
    by_polarity = (np.flatnonzero(visible & events.p), np.flatnonzero(visible & ~events.p))
    shape = camera.height, camera.width
    return np.array([splat_points(u[indices], v[indices], *shape) / max(len(indices), 1) for indices in by_polarity])
