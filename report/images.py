"""Converts frames to BGR images and JPEGs for display."""

from __future__ import annotations

import cv2
import numpy as np

from signscout.pipeline.box import Box
from signscout.pipeline.video.frame import Frame


def to_bgr(frame: Frame, longest_px: int) -> tuple[np.ndarray, float]:
    """Return `frame` as BGR, downscaled to at most `longest_px` a side, and the scale factor."""
    scale = min(1.0, longest_px / max(frame.size))
    yuv = frame.resize_yuv((max(1, round(frame.size[0] * scale)), max(1, round(frame.size[1] * scale))))
    return convert_yuv_to_bgr(yuv, frame.full_range), scale


def convert_yuv_to_bgr(yuv: np.ndarray, full_range: bool) -> np.ndarray:
    image = cv2.cvtColor(yuv[..., (0, 2, 1)], cv2.COLOR_YCrCb2BGR)
    return image if full_range else cv2.addWeighted(image, 255 / 219, image, 0, -16 * 255 / 219)


def encode_jpeg(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def draw_box(image: np.ndarray, box: Box, colour: tuple[int, int, int]) -> None:
    padded_box = box.add_margin(0.25 * box.height)
    cv2.polylines(image, [np.rint(padded_box.compute_corners()).astype(np.int32)], True, colour, 1, cv2.LINE_AA)


def truncate_utf8(text: str, max_bytes: int) -> str:
    """Return `text` truncated to `max_bytes` of UTF-8, because the limit on file names is in bytes."""
    return text.encode(errors="replace")[:max_bytes].decode(errors="ignore")
