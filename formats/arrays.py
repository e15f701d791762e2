"""Converts an OpenCV or picamera2 array, or a PIL image, to a Frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from signscout.pipeline.errors import InputError
from signscout.pipeline.video.frame import Frame, validate_image

if TYPE_CHECKING:
    from PIL.Image import Image


def validate_frame(image: np.ndarray | Image, yuv420: bool) -> None:
    if not isinstance(image, np.ndarray):
        from PIL.Image import Image

        if not isinstance(image, Image):
            type_name = type(image).__name__
            raise InputError(f"a frame must be a numpy array or a PIL image, got {type_name}; did the capture fail?")
        if yuv420 or not min(image.size):
            raise InputError("yuv420=True requires an array, got a PIL image" if yuv420 else "the PIL image is empty")
        return
    validate_image(image)
    if yuv420 and (image.ndim != 2 or image.shape[0] % 3 or image.shape[1] % 2):
        raise InputError(f"a YUV420 frame must have shape (height * 3 / 2, width), both even, got {image.shape}")


def build_frame(image: np.ndarray | Image, time_s: float, yuv420: bool) -> Frame:
    """Return `image` as a Frame. With `yuv420`, it holds the Y plane, then U and V at half width and half height."""
    if not isinstance(image, np.ndarray):
        from signscout.pipeline.video import image_reader, pillow_conversion

        try:
            with image_reader.suppress_warnings():
                return pillow_conversion.convert_to_frame(image, time_s)
        except image_reader.DECODE_ERRORS as error:  # Pillow decodes lazily
            raise InputError(f"cannot read the PIL image: {error}") from error
    if not yuv420:
        return Frame.from_image(image, time_s)
    planar = image.copy()  # cameras reuse their buffers
    height, width = len(planar) * 2 // 3, planar.shape[1]
    return Frame(time_s, (planar[:height], *planar[height:].reshape(2, height // 2, width // 2)))
