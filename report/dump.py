"""Saves each stage's intermediate results, for diagnosing a missed word."""

from __future__ import annotations

import logging
from pathlib import Path

import cv2
import numpy as np

from signscout.formats.files import append_text, create_directory, write_atomically
from signscout.pipeline.errors import OutputError
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.report.images import draw_box, encode_jpeg, to_bgr

_RECOGNIZED_BGR, _REJECTED_BGR = (0, 200, 0), (0, 0, 255)
log = logging.getLogger("signscout")


class FrameDumper:
    """Writes TIME.jpg with the detector's lines drawn, TIME-N.png for the recognizer's inputs, and readings.tsv."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._table_path = directory, directory / "readings.tsv"
        create_directory(directory)
        self._has_header = self._is_disabled = False

    def __call__(self, frame: Frame, result: FrameResult, progress: float) -> None:
        """Save `frame` and `result`. A write error disables the dump and does not stop the run."""
        try:
            if not self._is_disabled:
                self._save_frame(frame, result)
        except OutputError as error:
            self._is_disabled = True
            log.warning("%s; continuing without --dump", error)

    def _save_frame(self, frame: Frame, result: FrameResult) -> None:
        if not self._has_header:
            self._has_header = True
            write_atomically(self._table_path, "time_s\tline\tdetector_score\theight_px\tword\tconfidence\n")
        name, (image, scale), rows = f"{result.time_s:08.3f}", to_bgr(frame, 1280), []
        for index, line in enumerate(result.lines):
            draw_box(image, line.box.scale_by(scale), _RECOGNIZED_BGR if line.words else _REJECTED_BGR)
            crop = np.clip(line.crop * 48 + 112, 0, 255).astype(np.uint8)
            write_atomically(self._directory / f"{name}-{index}.png", cv2.imencode(".png", crop)[1].tobytes())
            word_cells = [f"{word.printed}\t{word.confidence:.3f}" for word in line.words] or ["\t"]
            rows += [
                f"{result.time_s:.3f}\t{index}\t{line.detection.score:.2f}\t{line.box.height:.0f}\t{cells}\n"
                for cells in word_cells
            ]
        write_atomically(self._directory / f"{name}.jpg", encode_jpeg(image, 95))
        append_text(self._table_path, "".join(rows))
