"""Saves a rectified crop of each sign from its best frame."""

from __future__ import annotations

import itertools
import re
from pathlib import Path

from signscout.formats.files import check_writable, create_directory, write_atomically
from signscout.pipeline.box import enclose_boxes
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.pipeline.video.frame import Frame
from signscout.report.images import convert_yuv_to_bgr, encode_jpeg, truncate_utf8

_MARGIN = 0.6  # in cap heights, to include descenders and the plate's edge
_QUALITY = 92


class CropWriter:
    def __init__(self, directory: Path) -> None:
        create_directory(directory)
        check_writable(directory / ".crop")
        self._directory = directory
        self._used_paths: set[Path] = set()

    @staticmethod
    def render_crop(sign: TrackedSign, frame: Frame) -> bytes:
        """Return a JPEG of `sign` in `frame`, rectified."""
        boxes = [word.box for word in sign.words]
        box = enclose_boxes(boxes).add_margin(_MARGIN * max(boxes, key=lambda box: box.width).height)
        return encode_jpeg(
            convert_yuv_to_bgr(frame.extract_box(box, (round(box.width), round(box.height))), frame.full_range),
            _QUALITY,
        )

    def save_crop(self, video: Path, sign: TrackedSign, jpeg: bytes) -> Path:
        path = self._choose_path(video, sign, jpeg)
        write_atomically(path, jpeg)
        return path

    def _choose_path(self, video: Path, sign: TrackedSign, jpeg: bytes) -> Path:
        """Return an unused path, since video names and sign texts can repeat. Only an identical file is replaced."""
        slug = "-".join(re.findall(r"[^\W_]+", sign.text))
        stem = f"{truncate_utf8(video.stem, 40)}_{sign.best_s:08.2f}s_{truncate_utf8(slug, 60)}"
        names = itertools.chain([f"{stem}.jpg"], (f"{stem}_{index}.jpg" for index in itertools.count(2)))
        unused = (path for path in map(self._directory.joinpath, names) if path not in self._used_paths)
        path = next(path for path in unused if not path.exists() or (path.is_file() and path.read_bytes() == jpeg))
        self._used_paths.add(path)
        return path
