"""Classifies and opens the source of `watch`: a pipe, a file, a V4L2 device or a URL."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import av

from signscout.live.address import parse_url, redact_url
from signscout.pipeline.errors import InputError
from signscout.pipeline.video.container import Container
from signscout.pipeline.video.corruption import CorruptionLog
from signscout.pipeline.video.pipe import Pipe
from signscout.pipeline.video.source import is_pipe, parse_source_path

_RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video"}  # UDP loses packets under load
_HTTP_OPTIONS = {"max_redirects": "0", "http_proxy": "none"}  # a redirect or a proxy is another address
_OPTIONS_BY_SCHEME = {
    "rtsp": {"protocol_whitelist": "rtp,tcp,udp", **_RTSP_OPTIONS},
    "rtsps": {"protocol_whitelist": "rtp,srtp,tcp,tls,udp", **_RTSP_OPTIONS},
    "udp": {"protocol_whitelist": "udp"},
    "tcp": {"protocol_whitelist": "tcp"},
    "http": {"protocol_whitelist": "http,tcp", **_HTTP_OPTIONS},
    "https": {"protocol_whitelist": "https,tcp,tls", **_HTTP_OPTIONS},
}
# Playlists and SDP files are excluded, because they name other addresses.
_STREAM_FORMATS = "rtsp,mpegts,mpeg,matroska,mov,flv,asf,avi,nut,ogg,h264,hevc,m4v,mpegvideo,mjpeg,mpjpeg,jpeg_pipe"
_PROBE_US = 500_000  # a higher value finds tracks that start later, but delays the first frame


class SourceError(InputError):
    """The source cannot be opened, or has stopped delivering frames."""


class SourceStalledError(SourceError):
    """No frame arrived within the stall timeout."""


class SourceKind(Enum):
    FILE = auto()
    PIPE = auto()
    DEVICE = auto()
    URL = auto()


class Source(NamedTuple):
    kind: SourceKind
    location: str  # a path, or a URL that may contain a password
    label: str  # for messages; it has no password
    timeout_s: float
    is_realtime: bool  # a file is played at its own rate
    fps: float | None
    options: dict[str, str]  # for FFmpeg, with a device or a URL

    @property
    def can_reconnect(self) -> bool:
        return self.kind in (SourceKind.DEVICE, SourceKind.URL)

    @property
    def is_live(self) -> bool:
        """Whether frames arrive at their own rate, so that a scan that lags must drop some."""
        return self.kind != SourceKind.FILE or self.is_realtime

    @property
    def stall_message(self) -> str:
        return f"{self.label} has sent no frame for {self.timeout_s:g} s"


def parse_source(
    source: str | os.PathLike[str], timeout_s: float, realtime: bool, fps: float | None, options: Mapping[str, str]
) -> Source:
    """Return the Source that `source` names, without opening it."""
    location = label = os.fspath(source)
    if "://" in location:
        parse_url(location, "source", _OPTIONS_BY_SCHEME)
        scheme, separator, remainder = location.partition("://")
        kind, location, label = SourceKind.URL, scheme.lower() + separator + remainder, redact_url(location)
    elif re.match(r"/dev/(video\d|v4l/)", os.path.realpath(location)):
        kind = SourceKind.DEVICE
    else:
        location = label = str(parse_source_path(location))
        kind = SourceKind.PIPE if is_pipe(Path(location)) else SourceKind.FILE
    if options and kind in (SourceKind.FILE, SourceKind.PIPE):
        raise InputError(f"--source-option needs a URL or a V4L2 device, got {label}")
    return Source(kind, location, label, timeout_s, realtime, fps, dict(options))


class CorruptionCounter(CorruptionLog, threading.local):
    """Counts corruption without logging it. Each thread has its own count, since the demuxer runs ahead of decoding."""

    count = 0

    def report_time(self, time_s: float) -> None:
        self.count += 1


def open_container(
    source: Source, corruption: CorruptionCounter, check_stop: Callable[[], None], resources: ExitStack
) -> Container:
    """Return the demuxer of `source`, which `resources` closes. A pipe polls `check_stop` while it waits for data."""
    if not source.can_reconnect:
        pipe = Pipe(Path(source.location), check_stop) if source.kind == SourceKind.PIPE else None
        if pipe:
            resources.callback(pipe.close)
        container = Container(Path(source.location), corruption, pipe, source.fps)
        resources.callback(container.close)
        return container
    if source.kind == SourceKind.DEVICE:
        input_format, options = "v4l2", source.options
    else:
        options = {"analyzeduration": str(_PROBE_US), "format_whitelist": _STREAM_FORMATS}
        input_format, options = None, options | _OPTIONS_BY_SCHEME[source.location.partition("://")[0]] | source.options
    try:
        file = av.open(source.location, "r", input_format, container_options=options, timeout=source.timeout_s)
    except av.FFmpegError as error:  # its message contains the URL, so it is not chained either
        is_timeout = isinstance(error, av.ExitError)
        raise InputError(
            source.stall_message if is_timeout else f"cannot open {source.label}: {error.strerror}"
        ) from None
    resources.enter_context(file)
    if not any(stream.codec_context for stream in file.streams.video):
        raise InputError(f"{source.label} has no video track that FFmpeg can decode")
    return Container(Path(source.label), corruption, file, source.fps)
