"""Fixed-interval sampling and random access return the frames of a full decode, and leave no gap too long."""

import itertools
import random
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest

from signscout.pipeline import workers
from signscout.pipeline.deadline import Deadline
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.decoder import Decoder
from signscout.pipeline.video.interval_sampling import sample_at_interval
from signscout.pipeline.video.reader import VideoReader
from signscout.pipeline.video.sample_planning import SampleClock
from signscout.pipeline.video.scheduler import DeadlineScheduler
from signscout.tests.support import encode_video, render_rooms_flight, scan_video

FRAME_COUNT = 100
X264, X265 = "threads=1:scenecut=0:b-adapt=0:keyint=", "log-level=none:pools=none:scenecut=0:b-adapt=0:keyint="
ENCODINGS = {
    "plain.mp4": ("libx264", {"x264-params": X264 + "30:bframes=0"}),
    "b-frames.mp4": ("libx264", {"x264-params": X264 + "30:bframes=3"}),
    "b-frames.ts": ("libx264", {"x264-params": X264 + "45:bframes=3"}),
    "open-gop.mp4": ("libx264", {"x264-params": X264 + "24:bframes=11:open-gop=1"}),
    "open-gop.mkv": ("libx264", {"x264-params": X264 + "32:bframes=3:open-gop=1"}),
    "hevc.mp4": ("libx265", {"x265-params": X265 + "32:bframes=7:open-gop=1"}),
    "mpeg2.ts": ("mpeg2video", {"g": "18", "bf": "2", "qmax": "4"}),
    "mpeg2.mpg": ("mpeg2video", {"g": "18", "bf": "2", "qmax": "4"}),
    "raw.h264": ("libx264", {"x264-params": X264 + "30:bframes=3"}),
}


def encode_clip(name, codec, options, fps=30):
    """Return the path of a tiny clip in which every frame differs."""
    texture = np.random.default_rng(0).integers(0, 255, (12, 16 + FRAME_COUNT, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, fps, width=64, height=48, options=options)
        for index in range(FRAME_COUNT):
            frame = av.VideoFrame.from_ndarray(texture[:, index : index + 64].copy(), "bgr24")
            frame.pts = index
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return Path(name)


def index_frames(path):
    """Return each frame's index in a full decode, by its luma bytes."""
    with av.open(str(path)) as file:
        return {frame.to_ndarray()[:48].tobytes(): index for index, frame in enumerate(file.decode(video=0))}


def sample_clip(path, effort="normal", threads=1, span_s=(0.0, np.inf), stats=None):
    effort, stats = EFFORTS[effort], stats or Stats()
    with closing(VideoReader(path, stats, threads, exact=True)) as reader:
        scheduler = DeadlineScheduler(reader, Deadline(clock=lambda: 0), (span_s[0], 99), effort.step_s, stats)
        frames = list(sample_at_interval(reader, effort, scheduler, span_s[1]))
        assert (reader.missed_s, reader.corruption.incomplete_reason) == (None, "")
    return frames


@pytest.mark.parametrize("name", ENCODINGS)
def test_read_frame_returns_the_requested_frame_of_a_full_decode(name):
    path = encode_clip(name, *ENCODINGS[name])
    indices, rng = index_frames(path), random.Random(0)
    for count in (FRAME_COUNT, 30, 10, 3, 3, 3):
        with closing(VideoReader(path, Stats(), exact=True, fps=30)) as reader:
            requested = rng.sample(range(FRAME_COUNT), count)
            requested = requested if reader.is_seekable and count == 30 else sorted(requested)
            frames = [reader.read_frame(index / 30) for index in requested]
        assert [indices.get(frame.planes[0].tobytes()) for frame in frames] == requested


@pytest.mark.parametrize("name", ENCODINGS)
@pytest.mark.parametrize(("effort", "max_gap"), [("normal", 15), ("high", 7)])
def test_samples_are_exact_and_within_the_interval_for_any_span_and_thread_count(name, effort, max_gap):
    path = encode_clip(name, *ENCODINGS[name])
    indices = index_frames(path)
    for start, end in ((0, FRAME_COUNT), (23, 71), (31, 200)):
        span_s = start / 30, end / 30
        serial, threaded = (
            [indices.get(frame.planes[0].tobytes()) for frame in sample_clip(path, effort, threads, span_s)]
            for threads in (1, 3)
        )
        assert serial == threaded
        assert (serial[0], serial[-1] <= end) == (start, True)
        assert min(np.diff(serial)) > 0
        assert max(np.diff([*serial, min(end, FRAME_COUNT)])) <= max_gap


@pytest.mark.parametrize(
    ("keyint", "fps", "expected"), [(15, 30, 7), (20, 30, 5 * 6), (30, 30, 3 * 16 + 1), (25, 25, 56)]
)
def test_each_gop_is_decoded_only_as_far_as_its_last_sample(keyint, fps, expected):
    path, stats = encode_clip("a.mp4", "libx264", {"x264-params": f"{X264}{keyint}:bframes=0"}, fps), Stats()
    sample_clip(path, stats=stats)
    assert expected <= stats.counts["frames decoded"] <= expected + 1  # the first keyframe may be decoded twice


def test_every_frame_that_is_displayed_for_the_interval_is_sampled_at_a_variable_frame_rate():
    rng = random.Random(0)
    durations_ms = rng.choices([10, 33, 33, 33, 120, 300, 520, 1500], k=60)
    times_ms = [0, *itertools.accumulate(durations_ms)]
    images = [np.full((48, 64, 3), 4 * index, np.uint8) for index in range(len(times_ms))]
    path = encode_video("a.mkv", images, params="bframes=2", times_ms=times_ms)
    sampled_ms = [round(1000 * frame.time_s) for frame in sample_clip(path)]
    for before_ms, after_ms in itertools.pairwise(sampled_ms):
        assert after_ms - before_ms <= 512 or times_ms.index(after_ms) == times_ms.index(before_ms) + 1
    long_ms = times_ms[durations_ms.index(1500)]
    assert sample_clip(path, span_s=(long_ms / 1000 + 0.9, 99))[0].time_s == pytest.approx(long_ms / 1000)


@pytest.mark.parametrize("fps", [2, 3, 7, 25, 29.97, 60])
def test_sample_clock_keeps_the_interval_without_oversampling(fps):
    clock = SampleClock(0.5)
    gaps_s = np.diff([time_s for time_s in np.arange(0, 20, 1 / fps) if clock.is_sample_due(time_s)])
    assert 0.499 - 1 / fps < min(gaps_s) <= max(gaps_s) <= 0.512


def test_frames_that_the_decoder_drops_silently_make_the_result_incomplete(networks, monkeypatch):
    decode_packet = Decoder.decode_packet
    monkeypatch.setattr(
        Decoder,
        "decode_packet",
        lambda self, *arguments, **keywords: [
            frame for frame in decode_packet(self, *arguments, **keywords) if not 1.1 < self.get_time_s(frame) < 1.9
        ],
    )
    coverage = scan_video(networks, encode_clip("a.mp4", *ENCODINGS["plain.mp4"])).coverage
    assert coverage.shortfall == "the frame at 1.5 s could not be decoded"


def test_idle_cores_do_not_change_the_result(networks, monkeypatch):
    monkeypatch.setattr(workers, "compute_default_jobs", lambda: 2)
    video, stats = encode_video("a.mp4", render_rooms_flight(), params="keyint=25:bframes=3"), Stats()
    assert scan_video(networks, video, stats=stats, use_idle_cores=True) == scan_video(networks, video)
    assert stats.cpu_s["decode"] > 0
