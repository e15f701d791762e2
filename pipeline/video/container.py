"""Demuxes a video into timestamped packets, without decoding them."""

from __future__ import annotations

import itertools
import math
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator, NamedTuple

import av

from signscout.pipeline.errors import InputError
from signscout.pipeline.video import h264
from signscout.pipeline.video.corruption import CorruptionLog
from signscout.pipeline.video.demuxer import demux_packets, open_file, open_pipe

if TYPE_CHECKING:
    from signscout.pipeline.video.pipe import Pipe

# Higher limits accept larger frames, but need more memory than a Pi has.
MAX_SIDE_PX, MAX_PIXELS = 8192, 8192 * 4320
_SEEKABLE_FORMATS = {"mov", "matroska"}  # formats in which a seek lands exactly on a keyframe
_RAW_FORMATS = {"h264", "hevc", "mjpeg", "mpjpeg", "m4v", "mpegvideo", "obu", "av1"}
_CONCATENABLE_FORMATS = {"mpegts", "mpeg"}  # formats that users concatenate with cat
_MAX_REORDER_DEPTH = 4  # x264 and x265 need 2, and a hierarchy of 16 B-frames needs 4


class Packet(NamedTuple):
    time_s: float  # presentation time, from the start of the video
    is_keyframe: bool
    size: int
    av_packet: av.Packet


class Container:
    def __init__(
        self,
        path: Path,
        corruption: CorruptionLog | None = None,
        pipe: Pipe | av.container.InputContainer | None = None,
        fps: float | None = None,
    ) -> None:
        """Open `pipe`, which may be an open live stream, or else `path`. `fps` is the frame rate of a raw stream."""
        self.path, self.corruption, self._is_pipe = path, corruption or CorruptionLog(path), bool(pipe)
        if isinstance(pipe, av.container.InputContainer):
            self._file = pipe
        else:
            self._file = open_pipe(path, pipe) if pipe else open_file(path)
        self.stream = max(self._file.streams.video, key=_rank_stream)
        self._format = self._file.format.name.split(",")[0]
        self.is_seekable = not pipe and self._format in _SEEKABLE_FORMATS
        self._is_concatenable = bool(pipe) or self._format in _CONCATENABLE_FORMATS
        # A raw stream has no duration, and its average rate is only FFmpeg's default.
        self.interval_s = 1 / float(
            (self._file.duration and self.stream.average_rate) or self.stream.guessed_rate or 25
        )
        self._time_base_s, self._start_pts = float(self.stream.time_base or 1), self.stream.start_time or 0
        self.has_timestamps = self._format not in _RAW_FORMATS and not self._format.endswith("_pipe")
        if fps and not self.has_timestamps:
            # FFmpeg generates timestamps at its assumed frame rate, so rescale the time base to `fps`.
            self._time_base_s, self.interval_s = self._time_base_s / (fps * self.interval_s), 1 / fps
        self._packets = self._demux_packets(self._file, lambda: self.corruption.report_time(self._latest_s))
        if pipe:  # a stream may be joined mid-GOP, so packets before the first keyframe are not corruption
            self._packets = itertools.dropwhile(lambda av_packet: not av_packet.is_keyframe, self._packets)
        self._latest_s, self.end_s = -self.interval_s, 0.0  # the last packet's time, and the latest end time
        self._has_generated_pts = False
        self._prefetched: Packet | None = None  # read by a seek, and not yet returned
        self.keyframe_count = self.entry_point_count = 0  # an entry point is any packet that is flagged as a keyframe
        self.validate_frame_size(self.stream.codec_context.width, self.stream.codec_context.height)
        self.duration_s = math.inf if pipe else self._measure_duration_s()

    @property
    def max_reorder_depth(self) -> int:
        """How many frames can precede a frame in decode order and follow it in presentation order.

        B-frames are known only after decoding. A file is assumed to have them; in a pipe, that would delay every frame.
        """
        return 0 if self._is_pipe and not self.stream.codec_context.has_b_frames else _MAX_REORDER_DEPTH

    @property
    def has_presentation_times(self) -> bool:
        """False if B-frames are reordered, but the packets' times only count them in decode order."""
        return not (self._has_generated_pts and self.stream.codec_context.has_b_frames)

    def validate_frame_size(self, width: int, height: int) -> None:
        if max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXELS:
            raise InputError(f"{self.path} has frames of {width} x {height} pixels; the limit is 8K (8192 x 4320)")

    def close(self) -> None:
        self._file.close()

    def convert_to_seconds(self, pts: int) -> float:
        return (pts - self._start_pts) * self._time_base_s

    def read_packet(self) -> Packet | None:
        """Return the next packet in decode order, or None at the end of the stream."""
        if self._prefetched:
            packet, self._prefetched = self._prefetched, None
            return packet
        try:
            av_packet = next((av_packet for av_packet in self._packets if av_packet.size), None)
        except av.FFmpegError:
            self.corruption.report_time(self._latest_s)
            return None
        if av_packet is None:
            if self._is_truncated():
                self.corruption.report_time(self.end_s)
            return None
        if av_packet.pts is None:  # raw streams have no timestamps, and MPEG omits some
            av_packet.pts, self._has_generated_pts = self._convert_to_pts(self._latest_s + self.interval_s), True
        self._latest_s = self.convert_to_seconds(av_packet.pts)
        duration_s = (av_packet.duration or 0) * self._time_base_s or self.interval_s
        self.end_s = max(self.end_s, self._latest_s + duration_s)
        if av_packet.is_corrupt and not self._is_concatenable:
            self.corruption.report_time(self._latest_s)
        is_keyframe = av_packet.is_keyframe and self._is_intra_coded(av_packet)
        self.keyframe_count += is_keyframe
        self.entry_point_count += av_packet.is_keyframe
        return Packet(self._latest_s, is_keyframe, av_packet.size, av_packet)

    def seek(self, time_s: float, backward: bool = True) -> bool:
        """Seek to the keyframe before `time_s`, or after it unless `backward`.

        Return False if there is no such keyframe, or no seek index.
        """
        if not self.is_seekable:
            return False
        try:
            self._file.seek(self._convert_to_pts(time_s), stream=self.stream, backward=backward)
        except av.FFmpegError:
            return False
        self._packets, self._prefetched = self._file.demux(self.stream), None
        self._prefetched = self.read_packet()
        if self._prefetched and self._prefetched.av_packet.is_keyframe and not self._prefetched.is_keyframe:
            # The index lists intra-refresh frames, which cannot be decoded alone, so rewind to the start.
            self._file.seek(self._convert_to_pts(0.0), stream=self.stream)
            self._packets, self._prefetched, self.is_seekable = self._file.demux(self.stream), None, False
        return True

    def find_next_keyframe_time(self, time_s: float) -> float | None:
        """Return the time of the first keyframe at or after `time_s`, or None.

        This opens a second handle, because a failed seek leaves its handle at the end of the file.
        """
        with closing(Container(self.path, self.corruption)) as probe:
            keyframe = probe.read_packet() if probe.seek(time_s, backward=False) else None
        return (
            keyframe.time_s
            if keyframe and keyframe.is_keyframe and keyframe.time_s >= time_s - self.interval_s
            else None
        )

    def _demux_packets(
        self, file: av.container.InputContainer, on_corruption: Callable[[], None]
    ) -> Iterator[av.Packet]:
        packets = demux_packets(file, file.streams[self.stream.index])
        if not self._is_concatenable:
            return packets
        from signscout.pipeline.video.discontinuities import rebase_timestamps

        return rebase_timestamps(packets, self._time_base_s, self.interval_s, on_corruption)

    def _is_truncated(self) -> bool:
        if self._is_pipe:  # a pipe may end at any point
            return False
        if self._format == "mpegts":  # MPEG-TS has no duration header
            from signscout.pipeline.video.discontinuities import has_partial_last_packet

            return has_partial_last_packet(self.path)
        return self.end_s < self.duration_s - 1.5

    def _is_intra_coded(self, av_packet: av.Packet) -> bool:
        codec = self.stream.codec_context
        return codec.name != "h264" or not h264.is_inter_coded(memoryview(av_packet), h264.get_nal_length_size(codec))

    def _convert_to_pts(self, time_s: float) -> int:
        return round(time_s / self._time_base_s) + self._start_pts

    def _measure_duration_s(self) -> float:
        if self.stream.duration and not self._is_concatenable:
            return self.stream.duration * self._time_base_s
        if self._file.duration and not self._is_concatenable:
            # Matroska measures its duration from zero, even if the first frame is later.
            return max(self.interval_s, self._file.duration / av.time_base - self._start_pts * self._time_base_s)
        # A raw stream has no duration header, and a concatenated stream reports only its last segment's.
        latest_s, end_s = -self.interval_s, self.interval_s
        with open_file(self.path) as file, suppress(av.FFmpegError):
            for av_packet in (av_packet for av_packet in self._demux_packets(file, lambda: None) if av_packet.size):
                latest_s = (
                    latest_s + self.interval_s if av_packet.pts is None else self.convert_to_seconds(av_packet.pts)
                )
                end_s = max(end_s, latest_s + self.interval_s)
        return end_s


def _rank_stream(stream: av.VideoStream) -> tuple[bool, bool, int]:
    """Return a sort key that prefers the main video stream to cover art (no frame rate) and to small previews."""
    codec = stream.codec_context
    return bool(codec), bool(stream.average_rate) and stream.frames != 1, codec.width * codec.height if codec else 0
