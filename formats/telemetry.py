"""Reads the drone's position and time from subtitles, GoPro's GPS track, a photo's EXIF tags or a position log."""

from __future__ import annotations

import logging
import math
import re
from bisect import bisect_left, bisect_right
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, Tuple

from signscout.formats.files import read_bytes
from signscout.formats.ownership import is_signscout_output
from signscout.formats.position import Position, parse_position, parse_timestamp
from signscout.pipeline.errors import InputError
from signscout.pipeline.video.source import is_pipe

if TYPE_CHECKING:
    from signscout.formats.gpmf import GpmfFix
    from signscout.formats.position_log import PositionLog
    from signscout.pipeline.settings import Settings

_MAX_CUE_GAP_S = 2.0  # a larger value bridges longer GPS outages, with a larger position error
_LIMIT_MB = 128  # over two hours of one cue per frame at 60 fps
_SIDECAR_SUFFIXES = (".SRT", ".srt", ".ASS", ".ass")
# Matches a SubRip timing line, or the start of an event in Autel's ASS.
_CUE_START = re.compile(r"(?m)^(?:Dialogue:[^,\n]*, *)?(\d+):(\d\d):(\d\d)[,.](\d+)(?: *-->.*|,[\d:.]+,)")
_START_TAGS = ("com.apple.quicktime.creationdate", "creation_time")  # the first has the local zone, the second is UTC
_Cue = Tuple[float, str]  # start time and text
log = logging.getLogger("signscout")


class Route:
    def __init__(self, video: Path, settings: Settings | None = None) -> None:
        """The position log of `settings`, if any, takes precedence over the positions of `video` itself."""
        self._video, self._has_subtitles, self._has_gps_track = video, False, False
        self._cues: list[_Cue] = []
        self._photo_position: Position | None = None
        self._start: datetime | None = None
        self._duration_s = math.inf if is_pipe(video) else 0.0
        self._is_photo = not is_pipe(video) and self._read_photo()
        if not self._is_photo and not is_pipe(video):
            self._read_video()
        self._log: PositionLog | None = None
        if settings and settings.telemetry:
            self._align_log(settings.telemetry, settings.telemetry_offset_s)

    def find_position(self, time_s: float) -> Position | None:
        if self._log and (position := self._log.find_position(self._log_start_s + time_s)):
            return position
        positions = (parse_position(text) for _, text in self._find_nearby_cues(time_s))
        fixes = (fix.position for _, fix in self._find_gps_fixes(time_s))
        return next(filter(None, chain(positions, fixes)), self._photo_position)

    def find_timestamp(self, time_s: float) -> str | None:
        """Return the timestamp at `time_s` in ISO 8601, to the second. It has a zone only if the source has one."""
        if self._log and self._log.is_dated:
            return datetime.fromtimestamp(self._log_start_s + time_s, timezone.utc).isoformat(timespec="seconds")
        timestamp = self._find_video_timestamp(time_s)
        return timestamp.isoformat(timespec="seconds") if timestamp else None

    def _find_video_timestamp(self, time_s: float) -> datetime | None:
        cue_times = ((start_s, parse_timestamp(text)) for start_s, text in self._find_nearby_cues(time_s))
        gps_times = ((start_s, fix.timestamp) for start_s, fix in self._find_gps_fixes(time_s) if fix.position)
        for start_s, timestamp in chain(cue_times, gps_times, [(time_s if self._is_photo else 0.0, self._start)]):
            if timestamp:
                return timestamp + timedelta(seconds=time_s - start_s)
        return None

    def _align_log(self, path: Path, offset_s: float | None) -> None:
        """Find the video's start on the clock of the log at `path`: by `offset_s`, or else by their dates."""
        from signscout.formats.position_log import read_position_log

        position_log, hint = read_position_log(path), "align them with --telemetry-offset"
        first_s, last_s = position_log.fixes[0].time_s, position_log.fixes[-1].time_s
        if offset_s is not None:
            start_s = first_s + offset_s
        elif not position_log.is_dated:
            start_s = 0.0
        elif start := self._find_video_timestamp(0.0):
            start_s = start.timestamp()
        else:
            log.warning("%s has no date, so it is assumed to start with %s; %s", self._video, path, hint)
            start_s = first_s
        if first_s - self._duration_s - _MAX_CUE_GAP_S <= start_s <= last_s + _MAX_CUE_GAP_S:
            self._log, self._log_start_s = position_log, start_s
        else:
            message = "%s starts %+.0f s from the first position of %s, outside it, and gets no position from it; %s"
            log.warning(message, self._video, start_s - first_s, path, hint)

    def _read_photo(self) -> bool:
        from signscout.pipeline.video.open_reader import detect_image_format

        if not (image_format := detect_image_format(self._video)):
            return False
        from signscout.formats.exif import read_exif

        self._photo_position, self._start = read_exif(self._video, image_format)
        return True

    def _read_video(self) -> None:
        from signscout.pipeline.video.demuxer import open_file

        self._cues = _read_sidecar_cues(self._video)
        with open_file(self._video) as file:
            self._has_subtitles = bool(file.streams.subtitles)
            self._has_gps_track = any(map(_is_gpmf_track, file.streams))
            self._duration_s = file.duration / 1e6 if file.duration else math.inf
            self._start = next(filter(None, (parse_timestamp(file.metadata.get(tag, "")) for tag in _START_TAGS)), None)

    def _find_nearby_cues(self, time_s: float) -> Iterator[_Cue]:
        """Yield the cues near `time_s`, nearest first: the sidecar's, then, read lazily, the subtitle track's."""

        def measure_gap_s(cue: _Cue) -> float:
            return abs(cue[0] - time_s)

        first, last = (
            bisect_left(self._cues, (time_s - _MAX_CUE_GAP_S,)),
            bisect_right(self._cues, (time_s + _MAX_CUE_GAP_S, "~")),
        )
        yield from sorted(self._cues[first:last], key=measure_gap_s)
        if self._has_subtitles:
            yield from sorted(self._read_embedded_cues(time_s), key=measure_gap_s)

    def _read_embedded_cues(self, time_s: float) -> Iterator[_Cue]:
        for start_s, packet in self._read_packets(time_s, lambda stream: stream.type == "subtitle"):
            has_length = packet.stream.codec_context and packet.stream.codec_context.name == "mov_text"
            yield start_s, _normalize_newlines(bytes(packet)[2 if has_length else 0 :].decode(errors="replace"))

    def _find_gps_fixes(self, time_s: float) -> Iterator[tuple[float, GpmfFix]]:
        """Yield the samples of GoPro's GPS track near `time_s` with their times, nearest first."""
        if self._has_gps_track:
            from signscout.formats.gpmf import parse_gpmf_fixes

            timed_fixes = []
            for start_s, packet in self._read_packets(time_s, _is_gpmf_track):
                fixes, duration_s = parse_gpmf_fixes(bytes(packet)), float((packet.duration or 0) * packet.time_base)
                timed_fixes += [(start_s + duration_s * index / len(fixes), fix) for index, fix in enumerate(fixes)]
            yield from sorted(timed_fixes, key=lambda timed_fix: abs(timed_fix[0] - time_s))

    def _read_packets(self, time_s: float, is_selected: Callable[[Any], bool]) -> Iterator[tuple[float, Any]]:
        """Yield the selected tracks' packets near `time_s`, with their times. Reading them all would be slow."""
        import av

        from signscout.pipeline.video.demuxer import demux_packets, open_file

        # The SD card may have been removed since the scan, which must not discard the recognized signs.
        with suppress(av.FFmpegError, InputError), open_file(self._video) as file:
            origin_s = (file.start_time or 0) / av.time_base
            file.seek(round((origin_s + max(0.0, time_s - _MAX_CUE_GAP_S)) * av.time_base))
            for packet in demux_packets(file):
                if packet.pts is None or packet.stream is None:
                    continue
                start_s = float(packet.pts * packet.stream.time_base) - origin_s
                # An MP4's tracks are interleaved by up to a second, so another track's packet may come early.
                if start_s > time_s + _MAX_CUE_GAP_S + (0 if is_selected(packet.stream) else 1):
                    return
                if is_selected(packet.stream) and start_s >= time_s - _MAX_CUE_GAP_S:
                    yield start_s, packet


def _is_gpmf_track(stream: Any) -> bool:
    return stream.type == "data" and "GoPro MET" in stream.metadata.get("handler_name", "")


def find_sidecar(video: Path) -> Path | None:
    """Return the telemetry file beside `video`, or None. Subtitles that signscout wrote are ignored."""
    for path in filter(Path.is_file, map(video.with_suffix, _SIDECAR_SUFFIXES)):
        with suppress(OSError):  # reading the file reports the error
            if is_signscout_output(path):
                continue
        return path
    return None


def _read_sidecar_cues(video: Path) -> list[_Cue]:
    if not (sidecar := find_sidecar(video)):
        return []
    try:
        cues = _parse_cues(read_bytes(sidecar, "telemetry", _LIMIT_MB))
    except InputError as error:
        log.warning("%s; ignoring this telemetry file", error)
        return []
    if not any(parse_position(text) for _, text in cues):
        log.warning("%s gives no position: the drone had no GPS fix, or the subtitle format is not supported", sidecar)
    return cues


def _parse_cues(data: bytes) -> list[_Cue]:
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    # After a power failure the file may end in a truncated number and padding. Both are dropped.
    parts = _CUE_START.split(_normalize_newlines(text.rstrip("\0\ufffd").rstrip("+-.0123456789")))
    return sorted(
        (3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}"), cue)
        for hours, minutes, seconds, fraction, cue in zip(*(parts[index::5] for index in range(1, 6)))
    )


def _normalize_newlines(text: str) -> str:
    """Return `text` with carriage returns and ASS's \\N escapes as newlines."""
    return text.replace("\r", "\n").replace("\\N", "\n")
