"""Draws signs and encodes clips, using only the run-time dependencies. As a script, it generates doctor.mp4."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

Colour = tuple[int, int, int]  # blue, green, red
_FONT, _DRAWN_SCALE, _DRAWN_THICKNESS = cv2.FONT_HERSHEY_DUPLEX, 3.0, 6


def _render_glyph_mask(line: str) -> np.ndarray:
    """Return the glyph mask of `line`, drawn large on a fixed baseline and trimmed horizontally."""
    glyph_mask = np.zeros((160, 120 * len(line) + 40), np.uint8)
    cv2.putText(glyph_mask, line, (20, 110), _FONT, _DRAWN_SCALE, (255,), _DRAWN_THICKNESS, cv2.LINE_AA)
    left, _, width, _ = cv2.boundingRect(glyph_mask)
    return glyph_mask[:, left : left + width]


def paint_sign(
    lines: Sequence[str], capital_px: float, foreground: Colour = (30, 30, 30), background: Colour = (235, 235, 235)
) -> np.ndarray:
    """Return a sign with centred `lines` and a cap height of `capital_px`, as uint8 BGR."""
    _, top, _, cap_height = cv2.boundingRect(_render_glyph_mask("H"))
    rows = [_render_glyph_mask(line)[top - cap_height // 3 : top + cap_height + cap_height // 2] for line in lines]
    width = max(row.shape[1] for row in rows) + 2 * cap_height
    margins = [divmod(width - row.shape[1], 2) for row in rows]
    centred = np.vstack([np.pad(row, ((0, 0), (half, half + odd))) for row, (half, odd) in zip(rows, margins)])
    scale = capital_px / cap_height
    alpha = cv2.resize(
        np.pad(centred, ((cap_height // 2,), (0,))), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    return (background + alpha[..., None] / 255 * np.subtract(foreground, background)).round().astype(np.uint8)


def paste_sign(canvas: np.ndarray, sign: np.ndarray, x: float, y: float, degrees: float = 0.0) -> np.ndarray:
    """Draw `sign` on `canvas`, centred at (`x`, `y`) and rotated anticlockwise by `degrees`. Return `canvas`."""
    centre = (sign.shape[1] // 2, sign.shape[0] // 2)
    matrix = cv2.getRotationMatrix2D(centre, degrees, 1) + [[0, 0, x - centre[0]], [0, 0, y - centre[1]]]
    return cv2.warpAffine(sign, matrix, canvas.shape[1::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT)


def write_clip(path: Path, images: Iterable[np.ndarray], rate: int, gop_length: int) -> None:
    """Encode `images` to `path` as a drone's camera does: H.264 with a fixed GOP length and no B-frames."""
    options = {"preset": "veryfast", "x264-params": f"keyint={gop_length}:scenecut=0:bframes=0:threads=1"}
    with av.open(f"file:{path}", "w") as file:
        stream = file.add_stream("libx264", rate, options=options)
        for index, image in enumerate(images):
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode(None))


if __name__ == "__main__":
    plate = paint_sign(["ROOM 137", "Library"], 28)
    write_clip(Path(sys.argv[1]), [paste_sign(np.full((360, 640, 3), 170, np.uint8), plate, 320, 180, 5)], 1, 1)
