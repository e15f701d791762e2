"""The illuminant locus: the line in log chroma, from shade to tungsten, near which one camera's lights lie."""

from typing import NamedTuple, Self

import numpy as np

_TYPICAL_DIRECTION = np.array([-0.6, 0.8])  # towards warm light
_DIRECTION_PRIOR = 0.1  # determines the direction when the lights are too similar to define one
WIDTH_UV = 0.04  # the typical distance of a light from the line


class Locus(NamedTuple):
    centre: np.ndarray  # the median of the lights along the line
    direction: np.ndarray

    @classmethod
    def fit(cls, lights_uv: np.ndarray) -> Self:
        """Return the line through `lights_uv`, by total least squares with Cauchy weights to resist outliers."""
        locus = cls(np.median(lights_uv, axis=0), _TYPICAL_DIRECTION)
        prior = _DIRECTION_PRIOR * np.outer(_TYPICAL_DIRECTION, _TYPICAL_DIRECTION)
        for _ in range(15):
            weights = 1 / (1 + (locus.compute_distances(lights_uv) / WIDTH_UV) ** 2)
            centre = weights @ lights_uv / weights.sum()
            direction = np.linalg.eigh((lights_uv - centre).T * weights @ (lights_uv - centre) + prior)[1][:, -1]
            locus = cls(centre, direction * np.copysign(1, direction @ _TYPICAL_DIRECTION))
        return locus._replace(centre=centre + locus.direction * np.median((lights_uv - centre) @ locus.direction))

    @property
    def normal(self) -> np.ndarray:
        return self.direction[::-1] * [1, -1]

    def compute_distances(self, uv: np.ndarray) -> np.ndarray:
        """Return the signed distance of each point of `uv` from the line, along the normal."""
        return (uv - self.centre) @ self.normal
