"""Shared test helpers: synthetic clips, scans and command runners."""

import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from signscout.cli.main import run_command_line
from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.pipeline.deadline import Deadline
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video_scan import VideoScanner
from signscout.query import aggregator

ROOT = Path(__file__).absolute().parent.parent
SHARED = ROOT.parent / "shared/data"
STORED = ROOT / "tests/stored"  # files as earlier releases wrote them
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared test material is not beside this checkout")
FRAME_RATE = 10
ROOMS = {"LIBRARY": ["204", "QUIET"], "KITCHEN": ["318"], "WORKSHOP": ["527", "DANGER"], "AQUARIUM": None}


def make_background(size=(640, 360)):
    return np.full((size[1], size[0], 3), (170, 180, 185), np.uint8)


def render_sign(*lines, size=(640, 360), capital_px=26, degrees=0, shift=0, **colours):
    image = make_background(size)
    if not lines:
        return image
    return paste_sign(image, paint_sign(lines, capital_px, **colours), size[0] // 2 + shift, size[1] // 2, degrees)


def render_sign_frames(seconds, *lines, **options):
    """Return `seconds` of frames that show `lines`, with a small horizontal jitter as from a drone."""
    return [render_sign(*lines, shift=index % 7, **options) for index in range(round(seconds * FRAME_RATE))]


def render_rooms_flight(**options):
    signs = [("204", "LIBRARY", "Quiet"), ("318", "KITCHEN"), ("527", "WORKSHOP", "Danger")]
    return [
        image
        for lines in signs
        for image in render_sign_frames(2, *lines, **options) + render_sign_frames(1, **options)
    ]


def render_duplicate_sign_flight():
    """Return frames that show a sign twice, five seconds apart, with one more word the second time."""
    lines = "318", "KITCHEN"
    return render_sign_frames(2, *lines) + render_sign_frames(5) + render_sign_frames(2, *lines, "Quiet")


def encode_video(path, images, codec="libx264", params="", pix_fmt="yuv420p", times_ms=None, muxer=None, rotation=0):
    settings = ":".join(filter(None, (f"keyint={FRAME_RATE}:scenecut=0:bframes=0", params)))
    options = {
        "libx264": {"preset": "veryfast", "x264-params": f"{settings}:threads=1"},
        "libx265": {"preset": "ultrafast", "x265-params": f"{settings}:log-level=none"},
    }.get(codec, {"qmax": "4"})
    with av.open(f"file:{path}", "w", options=muxer or {}) as file:
        stream = file.add_stream(codec, FRAME_RATE, options=options)
        encoder = stream.codec_context
        (encoder.height, encoder.width), encoder.pix_fmt = images[0].shape[:2], pix_fmt
        if times_ms:
            encoder.time_base = Fraction(1, 1000)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts = times_ms[index] if times_ms else index
            frame.time_base = Fraction(1, 1000 if times_ms else FRAME_RATE)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    if rotation:
        _set_rotation(Path(path), rotation)
    return Path(path)


def _set_rotation(path, degrees_clockwise):
    """Write the track header's display matrix, as a phone does."""
    data = bytearray(path.read_bytes())
    cos, sin = (round(65536 * part(np.radians(degrees_clockwise))) for part in (np.cos, np.sin))
    start = data.rindex(b"tkhd") + 44
    data[start : start + 20] = np.array([cos, sin, 0, -sin, cos], ">i4").tobytes()
    path.write_bytes(data)


def scan_video(networks, video, effort="normal", stats=None, deadline=None, **settings):
    settings = Settings(EFFORTS[effort], **settings)
    return VideoScanner(Path(video), networks, settings, deadline or Deadline(600), stats or Stats()).collect_results()


def scan_for_answers(networks, video, questions=tuple(ROOMS), effort="normal", **options):
    """Return the sorted words for each of `questions` in `video`, or None if it was never seen."""
    result = scan_video(networks, video, effort, **options)
    answers = aggregator.answer_questions(list(questions), result.signs)
    return {question: sorted(answer.words) if answer.appearances else None for question, answer in answers.items()}


def read_answer_file(path="answers.txt"):
    entries = (entry.partition(":") for entry in Path(path).read_text().split(";") if entry.strip())
    return {key.strip(): None if words.split() == ["-"] else sorted(words.split()) for key, _, words in entries}


def run_command(*arguments):
    """Run the CLI with `arguments` in this process, and return the exit status."""
    return run_command_line(list(map(str, arguments)))


def run_process(*arguments, python=(), entry=ROOT, **environment):
    command_line = [sys.executable, *python, str(entry), *map(str, arguments)]
    return subprocess.run(command_line, capture_output=True, text=True, env={**os.environ, **environment}, timeout=120)


def contains_fields(actual, stored):
    """Return whether `actual` has every field of `stored`, unchanged. It may have additional fields."""
    if isinstance(stored, dict):
        return all(name in actual and contains_fields(actual[name], value) for name, value in stored.items())
    return (
        len(actual) == len(stored) and all(map(contains_fields, actual, stored))
        if isinstance(stored, list)
        else actual == stored
    )
