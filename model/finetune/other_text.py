"""Draws images of text that is unlike the training data, on which validation detects forgetting."""

from __future__ import annotations

import random
from pathlib import Path

import cv2
import numpy as np

from signscout.evaluate.kinds import KINDS
from signscout.model.synth.camera import degrade_image

_KINDS = "tags", "units", "clocks", "posters", "columns", "dots", "displays", "perspective", "spaced", "turned"
_IMAGES_PER_KIND = 12
_SCALE_RANGE, _CAP_HEIGHT_PX = (0.2, 0.4), 30  # small enough that some are misread: forgetting shows first in those


def write_other_text(directory: Path) -> dict[Path, list[str]]:
    """Write the images to `directory`, and return the text of each. Their fonts are in no training data."""
    rng, texts_by_file = random.Random("other text"), {}
    for kind in _KINDS:
        for index in range(_IMAGES_PER_KIND):
            (image, text), scale = KINDS[kind](rng), rng.uniform(*_SCALE_RANGE)
            pixels = cv2.resize(np.array(image.convert("RGB")), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            pixels = cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.3, 0.7), beta=40)
            path, cap_px = directory / f"{kind}-{index}.jpg", scale * _CAP_HEIGHT_PX
            path.write_bytes(cv2.imencode(".jpg", degrade_image(rng, pixels, cap_px, cap_px))[1].tobytes())
            texts_by_file[path] = [text]
    return texts_by_file
