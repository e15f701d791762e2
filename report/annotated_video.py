"""Writes a copy of a video with each sign's outline and text drawn in. It draws on the YUV planes, never on RGB."""

from __future__ import annotations

import itertools
import logging
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import cv2
import numpy as np

from signscout.formats.files import replace_atomically
from signscout.formats.ownership import SUBTITLE_SIGNATURE
from signscout.formats.sign_list import format_time, replace_control_characters
from signscout.pipeline.errors import InputError, OutputError
from signscout.pipeline.scan import filter_reportable
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.container import Container
from signscout.pipeline.video.decoder import Decoder
from signscout.pipeline.video.frame import Frame
from signscout.report.overlays import Overlay, build_overlays
from signscout.report.playback import is_image
from signscout.scanning import FileScan, ProgressCallback, ScanSession

ENCODER_OPTIONS = {"preset": "veryfast", "crf": "21"}
_TIME_BASE = Fraction(1, 90_000)
_OUTLINE_YUV, _LABEL_YUV, _TEXT_LUMA = (177, 168, 29), (24, 128, 128), 235  # cyan, near black and white
_PLANE_SCALES = (1, 2, 2)  # the subsampling of yuv420p
_FONT, _LABEL_COLUMNS, _LABEL_ROWS = cv2.FONT_HERSHEY_SIMPLEX, 32, 3
_FRACTION_BITS = 4  # of the coordinates of an outline, so that it moves smoothly
_SIGNATURE_BOX = (8 + len(SUBTITLE_SIGNATURE)).to_bytes(4, "big") + b"free" + SUBTITLE_SIGNATURE.encode()
log = logging.getLogger("signscout")


class AnnotatedVideo:
    def __init__(self, path: Path, video: Path) -> None:
        """Raise InputError if `video` is an image, so that the error precedes the scan."""
        if is_image(video):
            raise InputError(f"{path} needs a video, but {video} is an image; --report outlines an image's signs")
        self._path = path

    def write_video(self, scan: FileScan, session: ScanSession, on_progress: ProgressCallback) -> None:
        """Write the part of the video that `scan` covers, as H.264 without audio. Cancelling ends it early."""
        path, settings, was_cancelled = self._path, session.settings, session.deadline.cancel_reason
        signs = filter_reportable((entry.sign for entry in scan.signs), settings)
        overlays = build_overlays(signs, scan.sample_times_s)
        start_s, end_s = settings.start_s, scan.coverage.read_to_s

        def report_progress(frame: Frame) -> float:
            on_progress(fraction := (frame.time_s - start_s) / max(end_s - start_s, 1e-3))
            return fraction

        def should_continue(frame: Frame) -> bool:
            if is_cancelled := session.deadline.cancel_reason != was_cancelled:
                log.warning("%s: %s ends at %s", session.deadline.cancel_reason, path, format_time(frame.time_s))
            return frame.time_s <= end_s and not is_cancelled

        with closing(Container(scan.video, fps=settings.fps)) as source, replace_atomically(path) as temporary_path:
            frames = itertools.takewhile(should_continue, _decode_frames(source, start_s))
            try:
                _encode_frames(temporary_path, source, frames, overlays, report_progress)
            except av.FFmpegError as error:
                raise OutputError(f"cannot write {path}: {error.strerror}") from error
            with temporary_path.open("ab") as file:
                file.write(_SIGNATURE_BOX)  # players skip a `free` box; it lets a later run replace the file


def _decode_frames(source: Container, start_s: float) -> Iterator[Frame]:
    """Yield every frame of `source` from `start_s`, upright."""
    decoder = Decoder(source, threads=0, exact=True, stats=Stats())
    if start_s:
        source.seek(start_s)
    for packet in itertools.chain(iter(source.read_packet, None), [None]):
        av_frames = decoder.decode_packet(packet, is_target=True) if packet else decoder.flush_frames()
        yield from (decoder.build_frame(frame) for frame in av_frames if decoder.get_time_s(frame) >= start_s)


def _encode_frames(
    path: Path,
    source: Container,
    frames: Iterator[Frame],
    overlays: Sequence[Overlay],
    report_progress: Callable[[Frame], float],
) -> None:
    if not (first_frame := next(frames, None)):
        raise InputError(f"{source.path} has no frame in the scanned time range; check --start and --end")
    size, pending, last_pts = _round_to_even(first_frame), list(reversed(overlays)), -1
    visible: list[Overlay] = []
    with av.open(f"file:{path}", "w", format="mp4", options={"movflags": "+faststart"}) as output:
        stream = _add_video_stream(output, source, first_frame)
        for frame in itertools.chain([first_frame], frames):
            while pending and pending[-1].times_s[0] <= frame.time_s:
                visible.append(pending.pop())
            visible = [overlay for overlay in visible if overlay.times_s[-1] >= frame.time_s]
            av_frame, planes = _copy_frame(frame, *size)
            for overlay in visible:
                corners = overlay.interpolate_corners(frame.time_s)
                _draw_sign(planes, corners * np.divide(size, _round_to_even(frame)), overlay)
            _draw_progress_bar(planes, report_progress(frame))
            last_pts = max(last_pts + 1, round((frame.time_s - first_frame.time_s) / _TIME_BASE))
            av_frame.pts, av_frame.time_base = last_pts, _TIME_BASE
            output.mux(stream.encode(av_frame))
        output.mux(stream.encode(None))


def _add_video_stream(output: av.container.OutputContainer, source: Container, frame: Frame) -> av.VideoStream:
    """Add an H.264 stream to `output`, with the size of `frame` and the colour space and frame rate of `source`."""
    frame_rate = Fraction(1 / source.interval_s).limit_denominator(1001)
    stream = output.add_stream("libx264", frame_rate, options=ENCODER_OPTIONS)
    encoder, decoder = stream.codec_context, source.stream.codec_context
    encoder.width, encoder.height = _round_to_even(frame)
    encoder.pix_fmt, encoder.time_base, encoder.thread_type = "yuv420p", _TIME_BASE, "AUTO"
    encoder.color_range = 2 if frame.full_range else 1
    if decoder.format and not decoder.format.is_rgb:
        for name in ("colorspace", "color_primaries", "color_trc"):
            setattr(encoder, name, getattr(decoder, name))
    if pixel_aspect := source.stream.sample_aspect_ratio:
        encoder.sample_aspect_ratio = pixel_aspect if frame.size[0] == decoder.width else 1 / pixel_aspect
    return stream


def _round_to_even(frame: Frame) -> tuple[int, int]:
    """Return the size of `frame`, rounded up to even numbers, as yuv420p requires."""
    return frame.size[0] + frame.size[0] % 2, frame.size[1] + frame.size[1] % 2


def _copy_frame(frame: Frame, width: int, height: int) -> tuple[av.VideoFrame, list[np.ndarray]]:
    """Return a yuv420p copy of `frame` and writable views of its planes. The decoder still references the original."""
    av_frame, planes = av.VideoFrame(width, height, "yuv420p"), []
    for source, target in zip(frame.planes, av_frame.planes):
        plane = np.ndarray((target.height, target.width), np.uint8, memoryview(target), strides=(target.line_size, 1))
        plane[:] = source if source.shape == plane.shape else cv2.resize(source, plane.shape[::-1])
        planes.append(plane)
    return av_frame, planes


def _draw_sign(planes: Sequence[np.ndarray], corners: np.ndarray, overlay: Overlay) -> None:
    """Draw the outline `corners` on `planes`, with the text of `overlay` above it or, at the top edge, below it."""
    height, width = planes[0].shape
    (left, top), (right, bottom) = corners.min(0), corners.max(0)
    if right < 0 or bottom < 0 or left >= width or top >= height:
        return
    thickness = 2 * max(1, round(min(width, height) / 540))
    label = _render_label(overlay.sign.printed, max(11, min(width, height) // 45))[:height, :width]
    y = top - thickness - len(label) if top - thickness >= len(label) else bottom + thickness
    x, y = (
        int(np.clip(value, 0, limit)) for value, limit in ((left, width - label.shape[1]), (y, height - len(label)))
    )
    for plane, scale, outline_level, label_level in zip(planes, _PLANE_SCALES, _OUTLINE_YUV, _LABEL_YUV):
        points = np.rint(corners * 2**_FRACTION_BITS / scale).astype(np.int32)
        cv2.polylines(plane, [points], True, (outline_level,), thickness // scale, cv2.LINE_AA, _FRACTION_BITS)
        rows, columns = (slice(start // 2 * 2 // scale, None) for start in (y, x))
        region = plane[rows, columns][: len(label) // scale, : label.shape[1] // scale]
        region[:] = label if scale == 1 else label_level


@lru_cache(maxsize=256)
def _render_label(text: str, cap_height: int) -> np.ndarray:
    """Return the luma of a label with `text`, wrapped and truncated, with an even width and height."""
    lines = textwrap.wrap(
        replace_control_characters(text), _LABEL_COLUMNS, max_lines=_LABEL_ROWS, placeholder=" ..."
    ) or [""]
    thickness, padding, line_height = 1 + cap_height // 20, cap_height // 2, round(1.6 * cap_height)
    scale = cv2.getFontScaleFromHeight(_FONT, cap_height, thickness)
    width = max(cv2.getTextSize(line, _FONT, scale, thickness)[0][0] for line in lines) + 2 * padding
    height = cap_height + (len(lines) - 1) * line_height + 2 * padding
    label = np.full((height + height % 2, width + width % 2), _LABEL_YUV[0], np.uint8)
    for row, line in enumerate(lines):
        origin = padding, padding + cap_height + row * line_height
        cv2.putText(label, line, origin, _FONT, scale, (_TEXT_LUMA,), thickness, cv2.LINE_AA)
    return label


def _draw_progress_bar(planes: Sequence[np.ndarray], fraction: float) -> None:
    row_count = max(1, len(planes[0]) // 270)  # of the chroma planes
    for plane, scale, level in zip(planes, _PLANE_SCALES, _OUTLINE_YUV):
        plane[-2 * row_count // scale :, : round(fraction * plane.shape[1])] = level
