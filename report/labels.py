"""Saves each sign's best frame with its word labels, for correction in LabelMe and fine-tuning."""

from __future__ import annotations

import hashlib
from functools import partial
from pathlib import Path
from typing import Sequence

from signscout.formats.files import check_writable, create_directory, write_atomically
from signscout.formats.labelme import ILLEGIBLE, Label, format_labelme
from signscout.pipeline.box import Region
from signscout.pipeline.settings import Settings, resolve_crop
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.source import IMAGE_SUFFIXES
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.query.question_matching import get_printed_text
from signscout.report.images import encode_jpeg, to_bgr, truncate_utf8
from signscout.report.thumbnails import FrameRequests

_QUALITY = 95
_MIN_CONFIDENCE = 0.2  # below this, a word is labelled illegible, and training ignores it


class LabelWriter:
    """Also a frame callback: a frame's other words need labels too, or training would treat them as background."""

    def __init__(self, directory: Path) -> None:
        create_directory(directory)
        check_writable(directory / ".label")
        self._directory = directory
        self._saved_digests = {path.stem.rpartition("_")[2] for path in directory.glob("*.json")}  # image digests
        self._labels_by_time: dict[float, list[Label]] = {}

    def __call__(self, frame: Frame, result: FrameResult, progress: float) -> None:
        self._labels_by_time[frame.time_s] = [Label(word.printed, word.confidence, word.box) for word in result.words]

    def request_frames(self, frames: FrameRequests, signs: Sequence[TrackedSign], settings: Settings) -> None:
        """Make `frames` save the best frame of each of `signs` with its labels, or a photo without signs."""
        labels_by_time, self._labels_by_time = self._labels_by_time, {}

        def save_labels(time_s: float, frame: Frame) -> None:
            area = resolve_crop(settings.crop, frame.size) if settings.crop else Region(0, 0, *frame.size)
            words = (word for sign in signs if sign.best_s == time_s for word in sign.words)
            labels = [
                Label(get_printed_text(word), word.confidence, word.box.translate_by(-area.left, -area.top))
                for word in words
            ]
            self._save_frame(frames.video, frame.crop_region(area), labels, labels_by_time.get(time_s, []))

        is_photo = frames.video.suffix.lower() in IMAGE_SUFFIXES
        for time_s in {sign.best_s for sign in signs if sign.lines} | set(labels_by_time if is_photo else ()):
            frames.add_callback(time_s, partial(save_labels, time_s))

    def _save_frame(
        self, video: Path, frame: Frame, sign_labels: Sequence[Label], frame_labels: Sequence[Label]
    ) -> None:
        """Write `frame` and its labels. Names start with the lowest confidence, which LabelMe then lists first."""
        jpeg = encode_jpeg(to_bgr(frame, max(frame.size))[0], _QUALITY)
        digest = hashlib.sha256(jpeg).hexdigest()[:10]
        visible = [
            label for label in sign_labels if 0 <= label.box.x < frame.size[0] and 0 <= label.box.y < frame.size[1]
        ]
        if digest in self._saved_digests or (sign_labels and not visible):  # existing labels may have been corrected
            return
        context = [
            label for label in frame_labels if not any(label.box.measure_overlap(best.box) > 0.3 for best in visible)
        ]
        labels = [
            label._replace(text=ILLEGIBLE) if label.confidence < _MIN_CONFIDENCE else label
            for label in ((*visible, *context) if visible else ())
        ]
        percent = max(1, int(100 * min(label.confidence for label in visible))) if visible else 0
        name = f"{percent:03}_{truncate_utf8(video.stem, 40)}_{frame.time_s:08.2f}s_{digest}"
        write_atomically(self._directory / f"{name}.jpg", jpeg)
        write_atomically(self._directory / f"{name}.json", format_labelme(f"{name}.jpg", frame.size, labels))
        self._saved_digests.add(digest)
