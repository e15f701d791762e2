"""Classifies an input name as a video, an image, or a pipe, which can be read only once."""

from __future__ import annotations

import os
import re
import stat
import sys
from pathlib import Path

from signscout.pipeline.errors import InputError

STDIN = Path("/dev/stdin")
# Excludes .lrf, .lrv and .thm, which are a camera's low-resolution proxies and thumbnails.
VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv"}
VIDEO_SUFFIXES |= {".wmv", ".3gp", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
VIDEO_SUFFIXES |= {".mxf", ".asf", ".ogv", ".m2t", ".vob", ".3g2", ".dv", ".dav", ".y4m"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".heic", ".heif", ".hif"}
IMAGE_SUFFIXES |= {".avif", ".jfif", ".jpe", ".mpo", ".jp2", ".ppm", ".pgm", ".pbm", ".tga", ".exr"}
RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw", ".3fr", ".iiq"}
RAW_SUFFIXES |= {".gpr"}


def parse_source_path(name: str | os.PathLike[str]) -> Path:
    """Return the path for `name`, where "-" is standard input. Raise InputError for a URL."""
    text = os.fspath(name)
    if re.match(r"(?i)(?!file:)[a-z][a-z0-9+]+://", text) and not os.path.exists(text):
        raise InputError(_format_url_error(text))
    return STDIN if text == "-" else Path(name)


def _format_url_error(url: str) -> str:
    from shlex import quote

    redacted_url = quote(re.sub(r"(://[^/:@]*):[^/]*@", r"\1:PASSWORD@", url))  # redacted, because messages are logged
    command = f"ffmpeg -i {redacted_url} -c copy -f mpegts - | signscout read - --jsonl"
    return f"only `signscout watch` opens a network address; use that, or let FFmpeg fetch it: {command}"


def is_pipe(path: Path) -> bool:
    """Return whether `path` is a FIFO, socket or device. Standard input redirected from a file is not."""
    if sys.platform == "win32" and path == STDIN:  # it has no path there, so it cannot be reopened
        return True
    try:
        return stat.S_IFMT(path.stat().st_mode) in (stat.S_IFIFO, stat.S_IFSOCK, stat.S_IFCHR)
    except OSError:
        return False  # opening it will report the error
