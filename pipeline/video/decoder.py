"""Decodes packets to upright frames, with av 12.3 and later."""

from __future__ import annotations

import os
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from signscout.pipeline.stats import Stats
from signscout.pipeline.video.container import MAX_PIXELS, Container, Packet
from signscout.pipeline.video.frame import Frame

_PLANAR_FORMATS = {f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444)}
_ROTATE_CODES = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}
_FULL_RANGE = 2  # AVCOL_RANGE_JPEG: black is 0 and white is 255


class Decoder:
    def __init__(self, container: Container, threads: int, exact: bool, stats: Stats) -> None:
        """`threads=0` uses every core. Unless `exact`, the loop filter is skipped, which saves a sixth of the time."""
        self._container, self._stats = container, stats
        self._codec = container.stream.codec_context
        # av's shared reformatter has threads, on which a forked worker deadlocks.
        self._reformatter = VideoReformatter()
        # This limits formats whose size is known only after decoding. `build_frame` reports a smaller excess.
        self._codec.options = {"max_pixels": str(2 * MAX_PIXELS), "skip_loop_filter": "default" if exact else "all"}
        self._codec.thread_count = threads or min(4, os.cpu_count() or 1)  # each thread buffers frames
        self._codec.thread_type = "AUTO"
        self._quarter_turns: int | None = None

    def decode_packet(self, packet: Packet, is_target: bool) -> list[av.VideoFrame]:
        """Decode `packet` and return the frames that are ready.

        Unless `is_target`, non-reference frames are skipped.
        """
        self._codec.skip_frame = "DEFAULT" if is_target else "NONREF"
        try:
            return self._run_codec(packet.av_packet)
        except av.FFmpegError:
            self._container.corruption.report_time(packet.time_s)
            return []

    def flush_frames(self) -> list[av.VideoFrame]:
        """Return the frames in the reorder buffer, and reset the decoder so that it accepts any keyframe."""
        try:
            return self._run_codec(None)
        except av.FFmpegError:
            return []  # `decode_packet` reported the corrupt packet, or the reader will miss its frame
        finally:
            self._codec.flush_buffers()

    def get_time_s(self, av_frame: av.VideoFrame) -> float:
        return self._container.convert_to_seconds(av_frame.pts or 0)

    def build_frame(self, av_frame: av.VideoFrame) -> Frame:
        self._container.validate_frame_size(av_frame.width, av_frame.height)
        time_s = self.get_time_s(av_frame)
        if av_frame.is_corrupt:
            self._container.corruption.report_time(time_s)
        if self._quarter_turns is None:
            self._quarter_turns = self._read_quarter_turns(av_frame)
        planes, full_range = _extract_planes(av_frame, self._reformatter)
        if self._quarter_turns:
            planes = [cv2.rotate(plane, _ROTATE_CODES[self._quarter_turns]) for plane in planes]
        return Frame(time_s, tuple(planes), full_range)

    def _run_codec(self, av_packet: av.Packet | None) -> list[av.VideoFrame]:
        with self._stats.time_stage("decode"):
            av_frames = self._codec.decode(av_packet)
        self._stats.counts["frames decoded"] += len(av_frames)
        return av_frames

    def _read_quarter_turns(self, av_frame: av.VideoFrame) -> int:
        """Return the number of clockwise quarter turns that the display matrix specifies."""
        # Do not use `av_frame.side_data`: av double-frees a colour profile's name and crashes.
        if hasattr(av_frame, "rotation"):
            anticlockwise_degrees = av_frame.rotation
        else:  # av 12
            anticlockwise_degrees = getattr(self._container.stream, "side_data", {}).get("DISPLAYMATRIX", 0)
        return round(-anticlockwise_degrees / 90) % 4


def _extract_planes(av_frame: av.VideoFrame, reformatter: VideoReformatter) -> tuple[list[np.ndarray], bool]:
    """Return the Y, U and V planes of `av_frame`, and whether they are full-range."""
    pixel_format, full_range = av_frame.format, av_frame.color_range == _FULL_RANGE
    if pixel_format.name in _PLANAR_FORMATS:
        return [_convert_to_array(plane) for plane in av_frame.planes], full_range
    if pixel_format.name.startswith(("rgbf32", "rgbaf32")):  # a float TIFF, on which av 12's reformatter crashes
        av_frame, full_range = _convert_to_rgb24(av_frame), False
    elif pixel_format.has_palette or any(component.is_alpha for component in pixel_format.components):
        from PIL import Image

        from signscout.pipeline.video.pillow_conversion import convert_to_frame

        rgba = reformatter.reformat(av_frame, format="rgba").to_ndarray()
        return list(convert_to_frame(Image.fromarray(rgba), 0.0).planes), True
    # Set the ranges explicitly: av versions differ in their default output range, and in how they label it.
    ranges: dict[str, Any] = {"src_color_range": "JPEG", "dst_color_range": "MPEG"} if full_range else {}
    return [
        _convert_to_array(plane) for plane in reformatter.reformat(av_frame, format="yuv420p", **ranges).planes
    ], False


def _convert_to_rgb24(av_frame: av.VideoFrame) -> av.VideoFrame:
    plane, channels = av_frame.planes[0], len(av_frame.format.components)
    shape, strides = (plane.height, plane.width, 3), (plane.line_size, 4 * channels, 4)
    rgb: np.ndarray = np.ndarray(
        shape, ">f4" if av_frame.format.is_big_endian else "<f4", bytes(plane), strides=strides
    )
    return av.VideoFrame.from_ndarray((np.nan_to_num(rgb).clip(0, 1) * 255).astype(np.uint8), "rgb24")


def _convert_to_array(plane: av.video.plane.VideoPlane) -> np.ndarray:
    rows = np.frombuffer(plane, np.uint8, plane.height * plane.line_size)  # type: ignore[call-overload]
    return rows.reshape(plane.height, -1)[:, : plane.width]
