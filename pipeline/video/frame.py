"""A decoded frame, stored in the decoder's YUV planes, so that only the regions in use are converted."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from signscout.pipeline.box import Box, Region
from signscout.pipeline.errors import InputError


class Frame(NamedTuple):
    time_s: float
    planes: tuple[np.ndarray, ...]  # uint8 Y, U and V, upright; U and V may be smaller
    full_range: bool = False  # black is 0 and white 255, as in a photo; in most video they are 16 and 235

    @classmethod
    def from_image(cls, image: np.ndarray, time_s: float = 0.0) -> Frame:
        """Return a frame for `image`: uint8 grey, BGR or BGRA, as OpenCV and picamera2 produce."""
        if image.ndim == 2 or image.shape[2] == 1:
            neutral = np.full((1, 1), 128, np.uint8)
            return cls(time_s, (np.ascontiguousarray(image.reshape(image.shape[:2])), neutral, neutral), True)
        luma, red, blue = cv2.split(cv2.cvtColor(np.ascontiguousarray(image[..., :3]), cv2.COLOR_BGR2YCrCb))
        return cls(time_s, (luma, blue, red), True)

    @property
    def size(self) -> tuple[int, int]:
        return self.planes[0].shape[1], self.planes[0].shape[0]

    def crop_region(self, region: Region) -> Frame:
        (width, height), planes = self.size, []
        if region.left + region.width > width or region.top + region.height > height:
            raise InputError(f"the crop reaches outside the frame, which is {width} x {height} pixels")
        for plane in self.planes:
            scale_x, scale_y = plane.shape[1] / width, plane.shape[0] / height
            rows = slice(int(region.top * scale_y), math.ceil((region.top + region.height) * scale_y))
            planes.append(plane[rows, int(region.left * scale_x) : math.ceil((region.left + region.width) * scale_x)])
        return self._replace(planes=tuple(planes))

    def resize_yuv(self, size: tuple[int, int]) -> np.ndarray:
        """Return the frame resized to `size`, as uint8 YUV (height, width, 3)."""
        return cv2.merge([_resize_plane(plane, size) for plane in self.planes])

    def extract_box(self, box: Box, size: tuple[int, int], slant: float = 0.0, curvature: float = 0.0) -> np.ndarray:
        """Return `box`, rectified and resized to `size`, as uint8 YUV (height, width, 3).

        `slant` shears the box: its bottom edge is offset from its top by that many heights. `curvature` bends it along
        an arc, as in `Box.slice_arc`.
        """
        scales = [(plane, plane.shape[1] / self.size[0], len(plane) / self.size[1]) for plane in self.planes]
        if curvature:
            x, y = _build_arc_maps(box, size, curvature)
            supersampled = [_remap_plane(plane, x * sx - 0.5, y * sy - 0.5) for plane, sx, sy in scales]
            return downsample_2x(cv2.merge(supersampled))
        shear, half_size = slant * box.height / 2, (box.width / 2, box.height / 2)
        corners = (
            (-half_size[0] - shear, -half_size[1]),
            (half_size[0] - shear, -half_size[1]),
            (shear - half_size[0], half_size[1]),
        )
        points = [box.transform_point(*corner) for corner in corners]
        return cv2.merge(
            [_warp_plane(plane, [complex(x * sx, y * sy) for x, y in points], size) for plane, sx, sy in scales]
        )


def validate_image(image: np.ndarray) -> None:
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)) or not image.size:
        raise InputError(f"a frame must be uint8 grey, BGR or BGRA, got dtype {image.dtype}, shape {image.shape}")


def _resize_plane(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return `plane` at `size`. Repeated 2x downsampling, then interpolation, is a cheap near-area average."""
    while plane.shape[1] >= 2 * size[0] and len(plane) >= 2 * size[1]:
        plane = downsample_2x(plane)
    return plane if plane.shape[::-1] == size else cv2.resize(plane, size)


def _warp_plane(plane: np.ndarray, corners: list[complex], size: tuple[int, int]) -> np.ndarray:
    """Return the parallelogram of `plane` with `corners` (top left, top right, bottom left, as x + iy) at `size`.

    Large text is supersampled and averaged, because thin strokes would otherwise alias.
    """
    x_step, y_step = (corners[1] - corners[0]) / size[0], (corners[2] - corners[0]) / size[1]
    oversampling = min(4, math.ceil(abs(y_step) / 1.6))
    x_step, y_step = x_step / oversampling, y_step / oversampling
    origin = corners[0] + (x_step + y_step - 1 - 1j) / 2
    matrix = np.array([[x_step.real, y_step.real, origin.real], [x_step.imag, y_step.imag, origin.imag]])
    supersampled_size = size[0] * oversampling, size[1] * oversampling
    # Supersampled pixels are averaged, so they need no interpolation, which costs three times as much.
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if oversampling == 1 else cv2.INTER_NEAREST)
    supersampled = cv2.warpAffine(plane, matrix, supersampled_size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return supersampled if oversampling == 1 else cv2.resize(supersampled, size, interpolation=cv2.INTER_AREA)


def _build_arc_maps(box: Box, size: tuple[int, int], curvature: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y maps from a crop of twice `size` to the frame, for `box` bent by `curvature`."""
    along, down = ((np.arange(2 * side, dtype=np.float32) + 0.5) / (2 * side) - 0.5 for side in size)
    angle, radius = box.angle + along * box.width * curvature, 1 / curvature - down[:, None] * box.height
    x, y = box.transform_point(0, 1 / curvature)
    return x + radius * np.sin(angle), y - radius * np.cos(angle)


def _remap_plane(plane: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(plane, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def downsample_2x(image: np.ndarray) -> np.ndarray:
    """Return `image` at half size. Averaging 2 x 2 blocks is by far OpenCV's fastest downscaling on Arm."""
    height, width = len(image) // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
