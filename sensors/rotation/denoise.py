"""Separates the events that the scene caused from those of hot pixels and background noise."""

import cv2
import numpy as np

from signscout.sensors.rotation.camera import Camera
from signscout.sensors.rotation.events import Events

# A pixel is hot if it fires this many times as often as its neighbours. Lowering it also drops fine detail.
_HOT_RATIO = 3
# Support is counted in 3 x 3 x 3 voxels of this size. Larger ones keep sparser edges, and more noise.
_VOXEL_PX, _VOXELS_IN_TIME = 3, 6
_SUPPORT_SIGMAS = 2
# The noise rate is estimated from one of the least active of 8 x 8 tiles.
_TILES, _NOISE_TILE_RANK = 8, 9
# The likelihood uses a perspective projection, which is unbounded towards the edge of a fisheye's field.
_MAX_TANGENT = np.tan(np.radians(65))


def select_signal_events(events: Events, time_offsets: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the indices of the `events` that are not noise and lie within 65 degrees of the optical axis."""
    pixels = events.y * camera.width + events.x
    has_ray = np.hypot(camera.rays[0, pixels], camera.rays[1, pixels]) < _MAX_TANGENT  # False for NaN
    indices = np.flatnonzero(~_find_hot_pixels(pixels, camera)[pixels] & has_ray)
    return indices[_find_supported_events(events.select_subset(indices), time_offsets[indices], camera)]


def _find_hot_pixels(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    counts = _count_indices(pixels, camera.height, camera.width)
    neighbour_means = (_apply_box_filter(counts) - counts) / 8
    return (counts > _HOT_RATIO * (1 + neighbour_means)).ravel()


def _find_supported_events(events: Events, time_offsets: np.ndarray, camera: Camera) -> np.ndarray:
    """Return a mask of the `events` with more same-polarity neighbours in space and time than noise explains."""
    tiles = events.y * _TILES // camera.height * _TILES + events.x * _TILES // camera.width
    noise_per_px = np.sort(np.bincount(tiles, minlength=_TILES**2))[_NOISE_TILE_RANK] * _TILES**2 / camera.rays.shape[1]
    noise_neighbours = noise_per_px / 2 * (3 * _VOXEL_PX) ** 2 * 3 / _VOXELS_IN_TIME

    width, height = camera.width // _VOXEL_PX + 3, camera.height // _VOXEL_PX + 3  # with an empty border
    time_bins = ((0.5 - time_offsets) * _VOXELS_IN_TIME).astype(np.int32).clip(0, _VOXELS_IN_TIME - 1) + 1
    voxels = ((time_bins * 2 + events.p) * height + events.y // _VOXEL_PX + 1) * width + events.x // _VOXEL_PX + 1
    box_sums = _apply_box_filter(_count_indices(voxels, (_VOXELS_IN_TIME + 2) * 2 * height, width)).ravel()
    step = 2 * height * width
    neighbours = box_sums[voxels - step] + box_sums[voxels] + box_sums[voxels + step] - 1
    return neighbours >= noise_neighbours + _SUPPORT_SIGMAS * noise_neighbours**0.5


def _count_indices(indices: np.ndarray, height: int, width: int) -> np.ndarray:
    counts = np.zeros(height * width, np.float32)
    np.add.at(counts, indices, np.float32(1))
    return counts.reshape(height, width)


def _apply_box_filter(counts: np.ndarray) -> np.ndarray:
    ones = np.ones(3, np.float32)
    return cv2.sepFilter2D(counts, -1, ones, ones, borderType=cv2.BORDER_CONSTANT)
