"""Saves each live sign's crop in a directory of bounded size."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from signscout.formats.files import check_writable, create_directory, write_atomically
from signscout.pipeline.errors import OutputError

_RETAINED_FRACTION = 0.9  # of the limit, after a deletion. A lower value deletes more crops, less often
log = logging.getLogger("signscout")


class CropDirectory:
    def __init__(self, directory: Path, camera: str, limit_bytes: float, on_deleted: Callable[[int], object]) -> None:
        """Above `limit_bytes`, the oldest crops of `camera` are deleted, and `on_deleted` receives their count."""
        create_directory(directory)
        check_writable(directory / ".crop")
        self._directory, self._camera, self._limit_bytes = directory.absolute(), camera, limit_bytes
        self._on_deleted = on_deleted
        self._size_bytes = sum(size for _, size, _ in self._list_crops())  # an upper bound: it counts replaced crops

    def save_crop(self, sign_id: str, jpeg: bytes) -> str | None:
        """Write or replace the crop of `sign_id`. Return its path, or None with a warning if that fails."""
        path = self._directory / f"{self._camera}_{sign_id}.jpg"
        self._size_bytes += len(jpeg)
        if self._size_bytes > self._limit_bytes:
            self._delete_oldest(len(jpeg))
        try:
            write_atomically(path, jpeg)
        except OutputError as error:
            log.warning("%s", error)
            return None
        return str(path)

    def _delete_oldest(self, reserved_bytes: int) -> None:
        crops, deleted_count = self._list_crops(), 0
        self._size_bytes = reserved_bytes + sum(size for _, size, _ in crops)
        for _, size, path in crops:
            if self._size_bytes <= _RETAINED_FRACTION * self._limit_bytes:
                break
            with suppress(OSError):
                path.unlink()
                self._size_bytes, deleted_count = self._size_bytes - size, deleted_count + 1
        if deleted_count:
            self._on_deleted(deleted_count)

    def _list_crops(self) -> list[tuple[int, int, Path]]:
        """Return the modification time, size and path of each file that this camera saved, oldest first."""
        pattern, crops = re.compile(rf"{re.escape(self._camera)}_\d+T\d+-[0-9a-f]+-\d+\.jpg"), []
        for path in self._directory.glob("*.jpg"):
            with suppress(OSError):  # another program may delete a crop at any time
                if pattern.fullmatch(path.name):
                    status = path.stat()
                    crops.append((status.st_mtime_ns, status.st_size, path))
        return sorted(crops)
