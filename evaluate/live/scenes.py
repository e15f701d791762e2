"""Draws and encodes the scenes of the live benchmark, as raw H.264 frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from signscout.evaluate.clips import paint_sign, paste_sign

_ALPHABET = "ACEFHKLMNPRTUVWXY"


class Label(NamedTuple):
    code: str
    frames: range  # in which it is visible
    x: float  # its centre, as fractions of the frame
    y: float


def generate_codes(count: int, rng: np.random.Generator) -> list[str]:
    """Return `count` distinct codes such as KTE-4172."""
    numbers = 1000 + rng.permutation(9000)
    return [f"{''.join(rng.choice(list(_ALPHABET), 3))}-{numbers[index % 9000]}" for index in range(count)]


def draw_frames(
    labels: Sequence[Label], frame_count: int, size: tuple[int, int], capital_px: float
) -> Iterator[np.ndarray]:
    """Yield a static, unevenly lit wall with `labels`, under sensor noise, as planar YUV420."""
    rng, (width, height) = np.random.default_rng(0), size
    wall = cv2.resize(rng.integers(90, 170, (6, 10, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    noise = rng.integers(0, 5, (2 * height, width), np.uint8)
    previous_labels, scene = None, wall
    for index in range(frame_count):
        if (visible := [label for label in labels if index in label.frames]) != previous_labels:
            previous_labels, scene = visible, wall.copy()
            for label in visible:
                paste_sign(scene, paint_sign([label.code], capital_px), label.x * width, label.y * height)
            scene = cv2.cvtColor(scene, cv2.COLOR_BGR2YUV_I420)
        yield scene + noise[rng.integers(height // 2) :][: len(scene)]


def encode_frames(images: Iterable[np.ndarray], rate: int, gop_length: int) -> Iterator[bytes]:
    """Yield each of the YUV420 `images` as an IP camera encodes it: H.264 with no B-frames, at 0.08 bits a pixel."""
    encoder = av.CodecContext.create("libx264", "w")
    parameters = f"keyint={gop_length}:scenecut=0:threads=1"
    encoder.options = {"preset": "superfast", "tune": "zerolatency", "x264-params": parameters}
    encoder.time_base, encoder.framerate, encoder.pix_fmt = Fraction(1, rate), Fraction(rate), "yuv420p"
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "yuv420p")
        if not index:
            encoder.width, encoder.height = frame.width, frame.height
            encoder.bit_rate = round(0.08 * frame.width * frame.height * 25)
        frame.pts = index
        yield from map(bytes, encoder.encode(frame))


def load_frames(path: Path, frames: Iterable[bytes]) -> list[bytes]:
    """Return the frames of the raw H.264 file `path`, which is first written from `frames` if it does not exist."""
    if not path.exists():
        path.write_bytes(b"".join(frames))
    with av.open(str(path)) as file:
        return [bytes(packet) for packet in file.demux() if packet.size]
