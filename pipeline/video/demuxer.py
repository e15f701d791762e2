"""Opens a file or a pipe with FFmpeg, and raises InputError with the reason if that fails."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

import av

from signscout.pipeline.errors import InputError
from signscout.pipeline.video.source import RAW_SUFFIXES, VIDEO_SUFFIXES

if TYPE_CHECKING:
    from signscout.pipeline.video.pipe import Pipe

_AV_MAJOR = int(av.__version__.split(".")[0])
_CONTAINER_OPTIONS = {"protocol_whitelist": "file"}  # a playlist must not cause network access
# MP4, QuickTime and Matroska: their headers list every track, and may specify a rotation.
_TRACK_LIST_SIGNATURE = re.compile(rb"(?s)....(ftyp|moov|mdat|wide|free)|\x1a\x45\xdf\xa3")
# From av 19, metadata that is not UTF-8 is not an error, and this keyword no longer exists.
_OPEN_KEYWORDS: dict[str, Any] = {"metadata_errors": "replace"} if _AV_MAJOR < 19 else {}
_NON_VIDEO_FORMATS = {"tty", "hls", "dash", "concat"}  # text and playlist formats, which FFmpeg also opens
HEADER_BYTES = 64  # enough for every format's signature
_PIPE_PROBE_US = 1_000_000  # a higher value finds tracks that start later, but delays the first frame


def open_file(path: Path) -> av.container.InputContainer:
    # A name such as 100%d.png is one image, not a sequence pattern. Other demuxers would warn of an unknown option.
    options = {"pattern_type": "none"} if "%" in str(path) and path.suffix.lower() not in VIDEO_SUFFIXES else {}
    return _open_container(path, f"file:{path}", read_header(path), options)


def open_pipe(path: Path, pipe: Pipe) -> av.container.InputContainer:
    if pipe.has_index_at_end():
        raise InputError(
            f"{path} is an MP4 with its index at its end, which cannot be read from a pipe; "
            "give the file's name, or pipe MPEG-TS or Matroska"
        )
    return _open_container(path, pipe, pipe.peek(12)[:12], {"analyzeduration": str(_PIPE_PROBE_US)})


def demux_packets(file: av.container.InputContainer, *streams: av.stream.Stream) -> Iterator[av.Packet]:
    """Yield the packets of `streams`, or of all streams if none is specified."""
    try:
        yield from file.demux(*streams)
    except IndexError:  # at EOF, av fails to look up any track that appeared after the file was opened
        return


def read_header(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(HEADER_BYTES)
    except OSError as error:
        raise InputError(f"cannot read the video {path}: {error.strerror}") from error


def _open_container(path: Path, source: Any, header: bytes, options: dict[str, str]) -> av.container.InputContainer:
    if not header:
        raise InputError(f"the video {path} is empty")
    # By default FFmpeg decodes a keyframe to probe parameters that our first decoded frame provides anyway. With av 12,
    # disabling the decoder loses the rotation, and per-stream options crash if a track appears late.
    if _AV_MAJOR < 18 and _TRACK_LIST_SIGNATURE.match(header):
        keywords = {**_OPEN_KEYWORDS, "options": {"skip_frame": "all"}}
    else:
        keywords, options = _OPEN_KEYWORDS, {**options, "codec_whitelist": "none"}
    try:
        container = av.open(source, "r", container_options={**_CONTAINER_OPTIONS, **options}, **keywords)
    except av.FFmpegError as error:
        reason = "its index is missing, as when a recording is cut off" if b"ftyp" in header else "it is not a video"
        if path.suffix.lower() in RAW_SUFFIXES:
            reason = "it is a camera raw file; export it as a JPEG"
        raise InputError(f"cannot read the video {path}: {reason}") from error
    if container.format.name in _NON_VIDEO_FORMATS:
        raise InputError(f"{path} is text, not a video; the video comes first, then the questions")
    if not container.streams.video:
        raise InputError(f"{path} has no video track")
    if not any(stream.codec_context for stream in container.streams.video):
        raise InputError(f"{path} is in a video format that FFmpeg cannot decode")
    return container
