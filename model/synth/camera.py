"""Camera degradations: blur, noise and compression. Images are float32 in the range 0-255 unless stated otherwise."""

from __future__ import annotations

import math
import random

import av
import cv2
import numpy as np

_NOISE = np.random.default_rng(0).standard_normal((1024, 1024, 3), np.float32)
_GREY_NOISE = np.ascontiguousarray(_NOISE[..., 0])


def sample_noise(rng: random.Random, shape: tuple[int, ...]) -> np.ndarray:
    top, left = rng.randrange(1025 - shape[0]), rng.randrange(1025 - shape[1])
    return (_NOISE if len(shape) == 3 else _GREY_NOISE)[top : top + shape[0], left : left + shape[1]]


def sample_smooth_noise(rng: random.Random, shape: tuple[int, ...], scale_x_px: float, scale_y_px: float) -> np.ndarray:
    """Return low-frequency noise of about unit amplitude, with features of `scale_x_px` by `scale_y_px`."""
    coarse = sample_noise(rng, (int(shape[0] / scale_y_px) + 2, int(shape[1] / scale_x_px) + 2, *shape[2:]))
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_LINEAR)


def sample_log_uniform(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def apply_motion_blur(rng: random.Random, image: np.ndarray, length_px: float) -> np.ndarray:
    """Return `image` blurred over `length_px`, mostly horizontally. A sinusoidal path (vibration) doubles strokes."""
    angle = rng.gauss(0, 0.12) if rng.random() < 0.75 else rng.uniform(0, math.pi)
    length_px *= 1 - 0.4 * abs(math.sin(angle))
    steps = np.linspace(-0.5, 0.5, int(2 * length_px) + 2)
    if rng.random() < 0.25:
        steps = np.sin(steps * math.pi) / 2
    x, y = (np.rint(steps * length_px * along).astype(int) for along in (math.cos(angle), math.sin(angle)))
    kernel = np.zeros((2 * abs(y[0]) + 1, 2 * abs(x[0]) + 1), np.float32)
    np.add.at(kernel, (y + abs(y[0]), x + abs(x[0])), 1 / len(steps))
    return cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def convert_to_uint8(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(image, 0))


def compress_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    decoded = cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_UNCHANGED)
    assert decoded is not None
    return decoded


def compress_h264(grey: np.ndarray, quantizer: int) -> np.ndarray:
    """Return the uint8 image `grey`, whose sides must be even, after encoding and decoding as an H.264 keyframe."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width = grey.shape
    encoder.pix_fmt, encoder.options = "yuv420p", {"preset": "superfast", "qp": str(quantizer)}
    encoder.thread_count = decoder.thread_count = 1
    planes = np.vstack([grey, np.full((len(grey) // 2, grey.shape[1]), 128, np.uint8)])
    packets = [*encoder.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")), *encoder.encode(None), None]
    return next(frame for packet in packets for frame in decoder.decode(packet)).to_ndarray()[: len(grey)]


def degrade_image(rng: random.Random, pixels: np.ndarray, cap_px: float, native_px: float) -> np.ndarray:
    """Return uint8 `pixels` with random contrast loss, noise, JPEG and, if `native_px` is over 12, blur."""
    image: np.ndarray = pixels.astype(np.float32)
    gain = sample_log_uniform(rng, 0.18, 1.2) if rng.random() < 0.45 else 1.0
    image = image * gain + rng.uniform(0, max(0.0, 255 * (1 - gain)))
    if native_px > 12 and rng.random() < 0.35:
        image = apply_motion_blur(rng, image, min(16, cap_px * rng.triangular(0.08, 0.7, 0.2)))
    if native_px > 12 and rng.random() < 0.35:
        image = cv2.GaussianBlur(image, (0, 0), min(2.5, 0.3 + cap_px * rng.uniform(0, 0.07)))
    pixels = convert_to_uint8(
        image + sample_noise(rng, image.shape) * sample_log_uniform(rng, 0.2, 3) * min(1.0, 2 * gain)
    )
    return compress_jpeg(pixels, rng.randint(55 if gain > 0.4 else 85, 95)) if rng.random() < 0.4 else pixels
