"""The four speed/accuracy presets."""

from __future__ import annotations

import math
from typing import NamedTuple


class Effort(NamedTuple):
    step_s: float  # the sampling interval, before keyframe skipping and gap filling
    fixed_interval: bool  # no two samples are more than `step_s` apart, and the decoder's loop filter is on
    skip_keyframes: bool  # skip keyframes while the flight hovers at its signs, and fill no gaps
    exhaustive: bool  # sample the last frame too
    pixels: int  # the input size of the first detection pass
    reduction: int  # 2 or 4: the downscaling between pyramid levels, which detect large text
    fine_pixels: float  # the largest size at which all textured regions are processed, by doubling each side
    zoom_fraction: float  # the fraction of a frame that may get a further 2x pass for small-text candidates
    max_zoom: float  # the maximum detector scale, relative to the frame's resolution
    stretch: float  # the horizontal scale of a line's first crop; the recognizer's cost is proportional to it
    recognizer_count: int  # the cascade's stages: the small recognizer, the large one, then a downloaded PP-OCRv6

    def adapt_to_images(self) -> Effort:
        """Return this preset for images. They have no later frame, so detection runs at full resolution."""
        return self if self.skip_keyframes else self._replace(fine_pixels=math.inf)


_MEDIUM = Effort(
    step_s=1.0,
    fixed_interval=False,
    skip_keyframes=False,
    exhaustive=False,
    pixels=640 * 360,
    reduction=2,
    fine_pixels=1280 * 720,
    zoom_fraction=0.0,
    max_zoom=1,
    stretch=0.8,
    recognizer_count=2,
)
_NORMAL = _MEDIUM._replace(step_s=0.5, fixed_interval=True, recognizer_count=3)
EFFORTS = {
    "low": _MEDIUM._replace(
        skip_keyframes=True,
        pixels=480 * 270,
        reduction=4,
        fine_pixels=480 * 270,
        zoom_fraction=0.05,
        stretch=0.7,
        recognizer_count=1,
    ),
    "medium": _MEDIUM,
    "normal": _NORMAL,
    "high": _NORMAL._replace(step_s=0.25, exhaustive=True, zoom_fraction=0.3, max_zoom=1.5, stretch=0.9),
}
