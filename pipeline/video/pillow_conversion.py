"""Converts a Pillow image of any mode to an upright, opaque YUV frame."""

from __future__ import annotations

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from signscout.pipeline.video.frame import Frame


def convert_to_frame(image: Image.Image, time_s: float) -> Frame:
    orientation = _read_orientation(image)
    image = _flatten_alpha(_convert_to_8_bit(image))
    # Chroma is subsampled 2x, as in video: the networks are more accurate on it, and it takes less memory.
    planes = image.convert("L"), *image.reduce(2).convert("YCbCr").split()[1:]
    return Frame(time_s, tuple(_apply_orientation(plane, orientation) for plane in planes), True)


def _read_orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # corrupt EXIF does not affect the pixels
        return None


def _apply_orientation(plane: Image.Image, orientation: object) -> np.ndarray:
    """Return `plane` with the EXIF `orientation` applied.

    This takes a quarter of the memory of transposing the image.
    """
    plane.info.clear()
    plane.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(plane, in_place=True)
    return np.asarray(plane)


def _convert_to_8_bit(image: Image.Image) -> Image.Image:
    """Return `image` with 8-bit channels. 16-bit and float greys are min-max normalized, as Pillow clips at 255."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    return Image.fromarray(cv2.normalize(levels, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))


def _flatten_alpha(image: Image.Image) -> Image.Image:
    """Return `image` without alpha: on black if the pixels bordering its transparent area are light, else on white."""
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
        if alpha.min() < 255 and alpha.max() > 0:  # some writers leave the channel at zero
            opaque_mask = (alpha > alpha.max() // 2).view(np.uint8)
            border = opaque_mask - cv2.erode(opaque_mask, np.ones((3, 3), np.uint8))
            is_light = cv2.mean(np.asarray(image.convert("L")), border)[0] > 128
            background = Image.new("RGB", image.size, "black" if is_light else "white")
            background.paste(image, mask=image)
            return background
    return image if image.mode in ("L", "RGB", "YCbCr") else image.convert("RGB")
