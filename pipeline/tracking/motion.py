"""The motion model between two frames: a similarity transform of rotation, scale and translation."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

from signscout.pipeline.box import Box

_MAX_SCALE, _MAX_ROTATION = 2.8, math.pi / 4  # between two sampled frames


class Motion(NamedTuple):
    """Maps the point (x, y), as the complex number z, to factor * z + shift."""

    factor: complex = 1
    shift: complex = 0

    def transform_box(self, box: Box) -> Box:
        centre, (scale, rotation) = self.factor * complex(box.x, box.y) + self.shift, cmath.polar(self.factor)
        return Box(centre.real, centre.imag, box.width * scale, box.height * scale, box.angle + rotation)

    def compose_motion(self, later: Motion) -> Motion:
        """Return the motion that applies this one, then `later`."""
        return Motion(later.factor * self.factor, later.factor * self.shift + later.shift)

    def compute_inverse(self) -> Motion:
        return Motion(1 / self.factor, -self.shift / self.factor)

    @property
    def is_plausible(self) -> bool:
        return 1 / _MAX_SCALE < abs(self.factor) < _MAX_SCALE and abs(cmath.phase(self.factor)) < _MAX_ROTATION


class MotionFit:
    """An incremental least-squares estimate of a Motion from pairs of boxes, in constant time for each pair."""

    def __init__(self, regularization_px: float = 0.0, factor: complex = 1) -> None:
        """Boxes closer together than `regularization_px` determine the shift, but barely change the prior `factor`."""
        self.motion, self._count, self._squares = Motion(), 0, regularization_px**2
        self._before, self._after, self._products = 0j, 0j, factor * regularization_px**2

    def add(self, before: Box, after: Box) -> Motion:
        """Add a pair and return the new estimate. A box counts as two points on its axis, so one pair is enough."""
        (centre, axis), (new_centre, new_axis) = _compute_centre_and_axis(before), _compute_centre_and_axis(after)
        self._count, self._before, self._after = self._count + 1, self._before + centre, self._after + new_centre
        self._squares += abs(centre) ** 2 + abs(axis) ** 2
        self._products += new_centre * centre.conjugate() + new_axis * axis.conjugate()
        mean = self._before / self._count
        factor = (self._products - self._after * mean.conjugate()) / (self._squares - self._count * abs(mean) ** 2)
        self.motion = Motion(factor, self._after / self._count - factor * mean)
        return self.motion


def _compute_centre_and_axis(box: Box) -> tuple[complex, complex]:
    return complex(box.x, box.y), cmath.rect(math.hypot(box.width, box.height) / 4, box.angle)
