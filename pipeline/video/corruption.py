"""Records that a file is corrupt or truncated. It logs one warning, and reading continues."""

from __future__ import annotations

import logging
from pathlib import Path

log = logging.getLogger("signscout")


class CorruptionLog:
    """A corrupt packet loses only itself and the frames that reference it. A demuxer error ends the file."""

    def __init__(self, path: Path, is_image: bool = False) -> None:
        self._path, self._is_image = path, is_image
        self.incomplete_reason = ""  # the first error, as the sign list reports it

    def report_time(self, time_s: float) -> None:
        """Record corruption at `time_s`, unless an error is recorded already."""
        if not self.incomplete_reason:
            location = f"on page {time_s + 1:.0f}" if self._is_image else f"near {max(0.0, time_s):.0f} s"
            self.incomplete_reason = (
                f"the {'picture' if self._is_image else 'video'} is damaged or cut short {location}"
            )
            log.warning("%s is damaged or cut short %s; using what can be read", self._path, location)

    def report_reason(self, reason: str) -> None:
        """Record `reason` as why the result is incomplete, for an error other than corruption."""
        self.incomplete_reason = reason
        log.warning("%s: %s", self._path, reason)
