"""Writes the velocities, the images and the quality file."""

import csv
import io
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from signscout.sensors.rotation.camera import Camera
from signscout.sensors.rotation.recording import WINDOW_COLUMNS
from signscout.sensors.rotation.stream import Motion

VELOCITIES_FILE, IMAGES_FILE = "angular_velocity.csv", "motion_compensated_iwe.npz"


class ImageSpool:
    """Buffers the images in a temporary file, so that memory use does not grow with the recording's length."""

    def __init__(self, temporary_file: IO[bytes], camera: Camera) -> None:
        self._temporary_file, self._shape = temporary_file, (camera.height, camera.width)
        self._offset_by_id: dict[int, int] = {}

    def store_images(self, motion: Motion) -> Motion:
        """Append the images of `motion` to the temporary file, and return `motion` without them."""
        self._offset_by_id[motion.window_id] = self._temporary_file.tell()
        self._temporary_file.write(np.asarray(motion.images, "<f4").data)
        return motion._replace(images=None)

    def write_archive(self, path: Path, motions: Sequence[Motion]) -> None:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(motions), *self._shape)}
        size = 4 * self._shape[0] * self._shape[1]
        with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
            for plane, name in enumerate(("positive", "negative")):
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                    np.lib.format.write_array_header_1_0(entry, header)
                    for motion in motions:
                        self._temporary_file.seek(self._offset_by_id[motion.window_id] + plane * size)
                        entry.write(self._temporary_file.read(size))


def format_velocities_csv(motions: Sequence[Motion]) -> str:
    rows = ((*motion[:3], *(f"{rate:.9f}" for rate in motion.omega), motion.event_count) for motion in motions)
    return _format_csv((*WINDOW_COLUMNS, "wx_rad_s", "wy_rad_s", "wz_rad_s", "event_count"), rows)


def format_quality_csv(motions: Sequence[Motion]) -> str:
    rows = ((motion.window_id, int(not motion.doubt), f"{motion.error_rad_s:.4g}", motion.doubt) for motion in motions)
    return _format_csv(("window_id", "trusted", "error_rad_s", "doubt"), rows)


def _format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
