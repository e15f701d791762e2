"""Camera geometry: conversion between pixels and rays, and rotation of rays."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from signscout.pipeline.errors import InputError

MAX_SIDE_PX = 4096
_RAY_TOLERANCE = 1e-7  # in normalised coordinates; far below a thousandth of a pixel
_NEWTON_STEPS = 12
_MAX_FISHEYE_ANGLE = np.radians(89)  # from the optical axis; a ray is (x, y, 1), so 90 degrees cannot be represented


class Camera:
    """A pinhole with Brown-Conrady distortion, in OpenCV's order: k1, k2, p1, p2, then k3, then k4, k5, k6.

    With `fisheye`, it is the equidistant model of OpenCV, Kalibr and ROS, and the distortion is k1, k2, k3, k4.
    """

    def __init__(
        self,
        width: int,
        height: int,
        matrix: ArrayLike,
        distortion: ArrayLike = (),
        rectified: ArrayLike | None = None,
        *,
        fisheye: bool = False,
    ) -> None:
        if not all(side == int(side) and 8 <= side <= MAX_SIDE_PX for side in (width, height)):
            raise InputError(f"the sensor's size is {width:g} x {height:g}, but each side must be 8 to {MAX_SIDE_PX}")
        self.width, self.height = int(width), int(height)
        self.matrix = _validate_matrix(matrix, "camera matrix")
        self.rectified = self.matrix if rectified is None else _validate_matrix(rectified, "rectified camera matrix")
        coefficients = np.ravel(np.asarray(distortion, float))
        self.fisheye = fisheye
        if fisheye and (len(coefficients) in (1, 2, 3) or coefficients[4:].any()):
            raise InputError(f"a fisheye's distortion must be the 4 coefficients k1 to k4, got {coefficients.tolist()}")
        if len(coefficients) in (1, 3, 6, 7) or coefficients[8:].any() or not np.isfinite(coefficients).all():
            raise InputError(f"distortion must be 2, 4, 5 or 8 Brown-Conrady coefficients, got {coefficients.tolist()}")
        self.distortion = np.r_[coefficients, np.zeros(8)][:8]

    @property
    def focal_px(self) -> float:
        return float(self.matrix[0, 0] + self.matrix[1, 1]) / 2

    def project_rays(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pixel column and row of each of `rays` (3, n)."""
        (fx, skew, cx), (_, fy, cy), _ = self.matrix.tolist()
        if self.fisheye:
            radius = np.hypot(rays[0], rays[1]) + 1e-12
            x, y = rays[:2] * (self._compute_fisheye_radius(np.arctan2(radius, rays[2])) / radius)
        else:
            x, y = self._apply_distortion(rays[0] / rays[2], rays[1] / rays[2])
        return fx * x + skew * y + cx, fy * y + cy

    def _apply_distortion(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p1, p2 = self.distortion[2:4].tolist()
        r2, xy2 = x * x + y * y, 2 * x * y
        gain = self._compute_radial_gain(r2)
        return x * gain + p1 * xy2 + p2 * (r2 + 2 * x * x), y * gain + p2 * xy2 + p1 * (r2 + 2 * y * y)

    def _compute_radial_gain(self, r2: np.ndarray) -> np.ndarray:
        k1, k2, _, _, k3, k4, k5, k6 = self.distortion.tolist()  # Python floats do not upcast float32 arrays
        gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        return gain / (1 + r2 * (k4 + r2 * (k5 + r2 * k6))) if k4 or k5 or k6 else gain

    def _compute_fisheye_radius(self, angle: np.ndarray) -> np.ndarray:
        k1, k2, k3, k4 = self.distortion[:4].tolist()
        square = angle * angle
        return angle * (1 + square * (k1 + square * (k2 + square * (k3 + square * k4))))

    @cached_property
    def rays(self) -> np.ndarray:
        """Each pixel's ray (x, y, 1), float32 (3, height * width). NaN where the lens model has no inverse."""
        (fx, skew, cx), (_, fy, cy), _ = self.matrix
        rays = np.ones((3, self.height, self.width), np.float32)
        undistort = self._undistort_fisheye if self.fisheye else self._undistort_brown_conrady
        for top in range(0, self.height, 16):  # strips fit the CPU cache
            rows, columns = np.mgrid[top : min(top + 16, self.height), : self.width]
            y = (rows - cy) / fy
            rays[:2, top : top + 16] = undistort((columns - cx - skew * y) / fx, y)
        if np.isnan(rays[0]).mean() > (0.75 if self.fisheye else 0.25):  # a fisheye's field may exceed 180 degrees
            raise InputError("the distortion cannot be inverted over much of the sensor; check the calibration")
        return rays.reshape(3, -1)

    def _undistort_fisheye(self, distorted_x: np.ndarray, distorted_y: np.ndarray) -> np.ndarray:
        """Return the undistorted coordinates, from a table of radius against angle over its monotonic range."""
        angles = np.linspace(0, _MAX_FISHEYE_ANGLE, 4096)
        radii = self._compute_fisheye_radius(angles)
        is_monotonic = np.logical_and.accumulate(np.diff(radii, prepend=-1) > 0)
        radius = np.hypot(distorted_x, distorted_y) + 1e-12
        angle = np.interp(radius, radii[is_monotonic], angles[is_monotonic], right=np.nan)
        return np.array([distorted_x, distorted_y]) * np.tan(angle) / radius

    @np.errstate(all="ignore")
    def _undistort_brown_conrady(self, distorted_x: np.ndarray, distorted_y: np.ndarray) -> np.ndarray:
        """Return the undistorted coordinates, by Newton's method. The derivative omits the small tangential terms."""
        x, y = distorted_x, distorted_y
        for _ in range(_NEWTON_STEPS):
            predicted_x, predicted_y = self._apply_distortion(x, y)
            error_x, error_y = distorted_x - predicted_x, distorted_y - predicted_y
            converged = np.abs(error_x) + np.abs(error_y) < _RAY_TOLERANCE
            r2 = x * x + y * y
            gain = self._compute_radial_gain(r2)
            if converged.all():
                break
            derivative = 2 * (self._compute_radial_gain(r2 + 1e-6) - gain) / 1e-6
            radial_step = derivative * (x * error_x + y * error_y) / (gain + derivative * r2)
            x, y = x + (error_x - radial_step * x) / gain, y + (error_y - radial_step * y) / gain
        return np.where(converged & (gain > 0), [x, y], np.nan)


def _validate_matrix(values: ArrayLike, name: str) -> np.ndarray:
    matrix = np.asarray(values, float)
    if matrix.size in (9, 12):  # a projection matrix has a fourth column
        matrix = matrix.reshape(3, -1)[:, :3]
        if np.isfinite(matrix).all() and min(matrix[0, 0], matrix[1, 1]) > 0 and matrix[2].tolist() == [0, 0, 1]:
            return matrix
    raise InputError(f"the {name} must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], got {matrix.tolist()}")


def rotate_rays(rays: np.ndarray, time_offsets: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return each of `rays` (3, n) rotated by its `time_offsets` entry times `rotation`, by Rodrigues' formula."""
    angle = float(np.linalg.norm(rotation))
    x, y, z = rotation / (angle or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]], rays.dtype)
    angles, tangents = time_offsets * angle, cross @ rays
    return rays + np.sin(angles) * tangents + (1 - np.cos(angles)) * (cross @ tangents)
