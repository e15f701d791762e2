"""What the page's player must know of a video: its URL, its frame grid, and its type, to explain a failure to play."""

from __future__ import annotations

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from signscout.pipeline.video.container import Container
from signscout.pipeline.video.open_reader import detect_image_format
from signscout.pipeline.video.source import IMAGE_SUFFIXES

# By FFmpeg's names. No browser plays the others.
_MIME_TYPE_BY_FORMAT = {"mov": "video/mp4", "matroska": "video/x-matroska"}
_CODEC_STRINGS = {"h264": "avc1.640028", "hevc": "hvc1.1.6.L120.B0", "vp8": "vp8", "vp9": "vp09.00.40.08"}
_CODEC_STRINGS.update(dict.fromkeys(("av1", "libdav1d"), "av01.0.08M.08"))


class VideoSource(NamedTuple):
    url: str
    interval_s: float  # between frames, on average
    origin_s: float  # the timestamp in the file that the scan counts as 0
    mime_type: str  # for `canPlayType`; empty if no browser plays it
    description: str  # such as "hevc in .mp4"


def is_image(path: Path) -> bool:
    """Return whether `path` is an image, even one in a format that only FFmpeg reads, as a one-frame video."""
    return bool(detect_image_format(path)) or path.suffix.lower() in IMAGE_SUFFIXES


def describe_video(video: Path, page: Path, fps: float | None) -> VideoSource | None:
    """Return the source of `video` for the page at `page`, or None if it is an image."""
    if is_image(video):
        return None
    with closing(Container(video, fps=fps)) as container:
        stream = container.stream
        codec, format_name = stream.codec_context.name, stream.container.format.name.split(",")[0]
        is_playable = format_name in _MIME_TYPE_BY_FORMAT and codec in _CODEC_STRINGS
        mime_type = f'{_MIME_TYPE_BY_FORMAT[format_name]}; codecs="{_CODEC_STRINGS[codec]}"' if is_playable else ""
        origin_s, description = -container.convert_to_seconds(0), f"{codec} in {video.suffix or format_name}"
        return VideoSource(_build_url(video, page), container.interval_s, origin_s, mime_type, description)


def _build_url(video: Path, page: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(video, page.parent)).as_posix()))
    except ValueError:  # on Windows, no relative path leads to another drive
        return video.absolute().as_uri()
