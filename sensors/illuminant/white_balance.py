"""Converts an estimate to white-balance gains, a colour temperature and the angle to the as-shot white balance."""

from typing import NamedTuple

import numpy as np

from signscout.sensors.illuminant.colour import compute_errors_deg

_KELVINS = 1e6 / np.linspace(1e6 / 15_000, 1e6 / 1000, 4000)  # Krystek's valid range, evenly spaced in mireds
_MAX_DUV = 0.05  # the CIE defines no colour temperature farther than this from the Planckian locus


class CameraColourMetadata(NamedTuple):
    """The colour metadata of a raw file. Either field may be None."""

    xyz_from_camera: np.ndarray | None  # 3 x 3
    as_shot_gains: np.ndarray | None


class WhiteBalance(NamedTuple):
    gains: list[float]  # for red, green and blue, with green at 1
    temperature_k: int | None
    as_shot_deg: float | None  # the reproduction error, taking the as-shot white balance as the truth

    def __str__(self) -> str:
        parts = ["gains {:.3f} {:.3f} {:.3f}".format(*self.gains)]
        parts += [] if self.temperature_k is None else [f"{self.temperature_k} K"]
        parts += [] if self.as_shot_deg is None else [f"{self.as_shot_deg:.1f} degrees from the camera's balance"]
        return ", ".join(parts)


def compute_white_balance(light: np.ndarray, camera: CameraColourMetadata) -> WhiteBalance:
    matrix, as_shot = camera
    return WhiteBalance(
        (light[1] / light).round(4).tolist(),
        None if matrix is None else _compute_temperature_k(matrix @ light),
        None if as_shot is None else round(float(compute_errors_deg(1 / as_shot, light)), 3),
    )


def compute_black_body_xyz() -> np.ndarray:
    """Return the Planckian locus in XYZ, from blue to red, at arbitrary luminance."""
    u, v = _compute_planckian_uv().T
    return np.c_[1.5 * u, v, 2 - 0.5 * u - 5 * v]


def _compute_planckian_uv() -> np.ndarray:
    """Return the Planckian locus in CIE 1960 coordinates, by Krystek's approximation (1985)."""
    t = _KELVINS
    u = (0.860117757 + 1.54118254e-4 * t + 1.28641212e-7 * t**2) / (1 + 8.42420235e-4 * t + 7.08145163e-7 * t**2)
    v = (0.317398726 + 4.22806245e-5 * t + 4.20481691e-8 * t**2) / (1 - 2.89741816e-5 * t + 1.61456053e-7 * t**2)
    return np.c_[u, v]


def _compute_temperature_k(xyz: np.ndarray) -> int | None:
    """Return the correlated colour temperature of `xyz`, or None if it is too far from the Planckian locus."""
    distances = np.linalg.norm(_compute_planckian_uv() - xyz[:2] * [4, 6] / (xyz @ [1, 15, 3]), axis=1)
    nearest = int(distances.argmin())
    is_defined = distances[nearest] <= _MAX_DUV and 0 < nearest < len(_KELVINS) - 1
    return int(round(_KELVINS[nearest], -1)) if is_defined else None
