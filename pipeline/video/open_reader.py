"""Detects whether a file is an image or a video from its signature, and opens the matching reader."""

from __future__ import annotations

import io
import re
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Callable

from signscout.pipeline.errors import InputError
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.demuxer import HEADER_BYTES, read_header
from signscout.pipeline.video.reader import VideoReader
from signscout.pipeline.video.source import RAW_SUFFIXES

if TYPE_CHECKING:
    from signscout.pipeline.video.image_reader import ImageReader
    from signscout.pipeline.video.pipe import Pipe

# The values are Pillow plugin names. FFmpeg reads any other image format, as a one-frame video.
_SIGNATURES = {
    b"\xff\xd8\xff": "Jpeg",
    b"\x89PNG": "Png",
    b"GIF8": "Gif",
    b"BM": "Bmp",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "Tiff"),
}
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1", b"mif2", b"avif")
_BUFFERED_PIPE_FORMATS = ("Tiff", "Heif", "Avif")  # other formats may be image sequences, which FFmpeg streams
_MAX_PIPED_MB = 256
_MJPEG_SEARCH_BYTES = 2**23


def open_reader(
    path: Path, stats: Stats, threads: int = 1, exact: bool = False, pipe: Pipe | None = None, fps: float | None = None
) -> VideoReader | ImageReader:
    """Return a reader for `pipe`, or else `path`.

    Both types have `read_frame`, `duration_s`, `corruption` and `close`.
    """

    def open_with_ffmpeg() -> VideoReader:
        return VideoReader(path, stats, threads, exact, pipe, fps)

    if pipe and (image_format := _match_signature(pipe.peek(HEADER_BYTES))) in _BUFFERED_PIPE_FORMATS:
        reader = _open_still(path, _buffer_pipe(pipe, path), image_format, stats, open_with_ffmpeg)
    elif not pipe and (image_format := detect_image_format(path)):
        reader = _open_still(path, path.open("rb"), image_format, stats, open_with_ffmpeg)
    else:
        reader = open_with_ffmpeg()
    if path.suffix.lower() in RAW_SUFFIXES:
        reader.corruption.report_reason("it is a camera raw file, so only a preview was read; export it as a JPEG")
    return reader


def detect_image_format(path: Path) -> str:
    """Return the name of the Pillow plugin that reads `path`, or an empty string for a video."""
    image_format = _match_signature(read_header(path))
    return "" if image_format == "Jpeg" and _is_mjpeg(path) else image_format


def _match_signature(header: bytes) -> str:
    if header[4:8] == b"ftyp" and header[8:12] in _HEIF_BRANDS:
        return "Avif" if b"avif" in header[: int.from_bytes(header[:4], "big")] else "Heif"
    if header[:4] == b"RIFF" and header[8:12] == b"WEBP":
        return "WebP"
    return next((image_format for signature, image_format in _SIGNATURES.items() if header.startswith(signature)), "")


def _is_mjpeg(path: Path) -> bool:
    """Return whether `path` holds concatenated JPEGs. A photo with a preview does too, but has an MPF segment."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return False
    with path.open("rb") as file:
        data = file.read(_MJPEG_SEARCH_BYTES)
    boundary = re.search(b"\xff\xd9[^\xff]{0,256}\xff\xd8\xff", data)
    return path.suffix.lower() in (".mjpeg", ".mjpg") or bool(boundary and b"MPF\0" not in data[: boundary.start()])


def _buffer_pipe(pipe: Pipe, path: Path) -> IO[bytes]:
    """Return all the bytes of `pipe` without consuming them, because FFmpeg is the fallback reader."""
    data = pipe.peek(_MAX_PIPED_MB * 2**20 + 1)
    if len(data) > _MAX_PIPED_MB * 2**20:
        raise InputError(f"{path} is an image of over {_MAX_PIPED_MB} MB, too large for a pipe; give the file's name")
    return io.BytesIO(data)


def _open_still(
    path: Path, file: IO[bytes], image_format: str, stats: Stats, open_with_ffmpeg: Callable[[], VideoReader]
) -> VideoReader | ImageReader:
    from signscout.pipeline.video.image_reader import ImageReader, has_multiple_pages, open_image

    with ExitStack() as stack:
        if image := open_image(stack.enter_context(file), image_format, path):
            still = ImageReader(path, file, image, stats)
            stack.pop_all()
            return still
        reader = open_with_ffmpeg()
        if image_format == "Tiff" and path.suffix.lower() not in RAW_SUFFIXES and has_multiple_pages(file):
            reader.corruption.report_reason(
                "only the first page of this kind of TIFF can be read; save it with 8-bit channels"
            )
        return reader
