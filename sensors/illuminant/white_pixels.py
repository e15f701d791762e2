"""The `any` model. It needs no training, and scaling an image's channels scales its estimate equally."""

import numpy as np

from signscout.sensors.illuminant.colour import Estimate, compute_errors_deg, convert_to_rgb, convert_to_uv
from signscout.sensors.illuminant.preprocessing import PixelSample

_MAX_CONTRAST = 0.5  # higher contrast adds no weight
_FLAT_WEIGHT = 0.01  # so that an image without texture still has an estimate
_NEUTRAL_WIDTH_UV = 0.15  # a colour this far from the initial estimate has half the weight


def estimate_from_white_pixels(samples: list[PixelSample]) -> Estimate:
    """Return the light of `samples`: shades-of-grey, refined on bright, neutral, textured (likely white) pixels."""
    colours = np.concatenate([sample.colours for sample in samples]).astype(float)
    texture, squares = compute_texture_weights(samples), colours * colours
    initial_rgb = (squares * squares * squares).mean(axis=0) ** (1 / 6)

    whiteness = (colours / initial_rgb).min(axis=1) ** 5 * texture**0.5
    u, v = (convert_to_uv(colours) - convert_to_uv(initial_rgb)).T
    neutrality = texture / (1 + (u * u + v * v - u * v) / _NEUTRAL_WIDTH_UV**2)
    white_uv = convert_to_uv(whiteness @ colours / whiteness.sum())
    light = convert_to_rgb((white_uv + convert_to_uv((neutrality @ squares**2) ** 0.25)) / 2)
    # The uncertainty is the spread of the whitest pixels' colours, since any of them could be the true white.
    return Estimate(light, float(np.average(compute_errors_deg(colours, light), weights=whiteness)))


def compute_texture_weights(samples: list[PixelSample]) -> np.ndarray:
    return np.concatenate([sample.contrast for sample in samples]).clip(0, _MAX_CONTRAST) + _FLAT_WEIGHT
