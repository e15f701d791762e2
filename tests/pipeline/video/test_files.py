"""Streams that are concatenated, truncated or corrupt, or that have no timestamps."""

import json
import random
from pathlib import Path

import av
import numpy as np
import pytest

import signscout
from signscout.tests.pipeline.video.test_live import create_fifo, fake_clock  # noqa: F401
from signscout.tests.support import encode_video, render_sign_frames, run_command, scan_for_answers, scan_video

TRIAL_COUNT = 12
CONTAINERS = {
    "a.ts": {},
    "a.mkv": {},
    "a.mp4": {"muxer": {"movflags": "faststart"}},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "a.h264": {},
    "a.flv": {},
    "a.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "a.mpg": {"codec": "mpeg2video"},
}


@pytest.mark.parametrize(
    ("suffix", "options", "second_clock_s"),
    [("ts", {"params": "bframes=2"}, 0), ("ts", {}, 5000), ("m2ts", {}, 1), ("mpg", {"codec": "mpeg2video"}, 0)],
)
def test_concatenated_streams_are_read_as_one_video(networks, suffix, options, second_clock_s, caplog):
    first = encode_video(f"1.{suffix}", render_sign_frames(3, "318", "KITCHEN"), **options)
    times_ms = [1000 * second_clock_s + 100 * index for index in range(20)] if second_clock_s else None
    second = encode_video(f"2.{suffix}", render_sign_frames(2, "204", "LIBRARY"), times_ms=times_ms, **options)
    Path("joined").write_bytes(first.read_bytes() + second.read_bytes())
    assert scan_video(networks, "joined").coverage.duration_s == pytest.approx(5, abs=0.25)
    assert scan_for_answers(networks, "joined", ["KITCHEN", "LIBRARY"]) == {"KITCHEN": ["318"], "LIBRARY": ["204"]}
    assert scan_for_answers(networks, "joined", ["KITCHEN", "204"], start_s=3.5) == {
        "KITCHEN": None,
        "204": ["LIBRARY"],
    }
    assert not caplog.messages


@pytest.mark.parametrize("dropped", [slice(-1001, None), slice(188 * 60, 188 * 63)], ids=["its end", "its middle"])
def test_transport_stream_with_missing_bytes_logs_a_warning(networks, dropped, caplog):
    video = encode_video("a.ts", render_sign_frames(3, "318", "KITCHEN"))
    data = bytearray(video.read_bytes())
    del data[dropped]
    video.write_bytes(data)
    assert scan_for_answers(networks, video, ["KITCHEN"]) == {"KITCHEN": ["318"]}
    assert "damaged or cut short" in caplog.text


@pytest.mark.parametrize("use_pipe", [False, True])
def test_bit_flip_that_creates_a_new_track_is_treated_as_corruption(networks, use_pipe, caplog):
    data = bytearray(
        encode_video(
            "a.ts", render_sign_frames(8, "318", "KITCHEN") + render_sign_frames(2, "204", "LIBRARY")
        ).read_bytes()
    )
    frame_starts = [offset for offset in range(0, len(data), 188) if data[offset + 1 : offset + 3] == b"\x41\x00"]
    data[frame_starts[75] + 2] ^= 4
    Path("a.ts").write_bytes(data)
    source = create_fifo(bytes(data)) if use_pipe else "a.ts"
    assert scan_for_answers(networks, source, ["318", "204"]) == {"318": ["KITCHEN"], "204": ["LIBRARY"]}
    assert "damaged" in caplog.text


def test_audio_track_that_starts_mid_stream_is_not_an_error(networks, caplog):
    with av.open("b.ts", "w") as file:
        video, audio = file.add_stream("libx264", 10, width=640, height=360), file.add_stream("mp2", 48_000)
        for image in render_sign_frames(2, "204", "LIBRARY"):
            file.mux(video.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 96_000), np.int16), "s16", "stereo")
        silence.sample_rate = 48_000
        file.mux(audio.encode(silence) + audio.encode(None) + video.encode(None))
    data = encode_video("a.ts", render_sign_frames(4, "318", "KITCHEN")).read_bytes() + Path("b.ts").read_bytes()
    assert scan_for_answers(networks, create_fifo(data), ["318", "204"]) == {"318": ["KITCHEN"], "204": ["LIBRARY"]}
    assert "damaged" not in caplog.text


def corrupt_bytes(data, rng):
    """Return `data` with a few bits flipped, or with a run of bytes dropped or repeated."""
    data, offset, length = bytearray(data), rng.randrange(len(data)), rng.choice([1, 7, 188, 1500])
    kind = rng.choice(["flip", "drop", "repeat"])
    if kind == "flip":
        for _ in range(rng.choice([1, 8])):
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    else:
        data[offset : offset + length] = data[offset : offset + length] * (2 if kind == "repeat" else 0)
    return bytes(data)


@pytest.mark.parametrize("name", CONTAINERS)
def test_random_corruption_yields_answers_or_a_one_line_error(networks, name, caplog):
    small = {"size": (192, 96), "capital_px": 18}
    original = encode_video(
        name, render_sign_frames(3, "318", **small) + render_sign_frames(3, "204", **small), **CONTAINERS[name]
    ).read_bytes()
    rng, answered_count = random.Random(name), 0
    for index in range(TRIAL_COUNT):
        Path(name).write_bytes(data := corrupt_bytes(original, rng))
        try:
            answers = scan_for_answers(
                networks, create_fifo(data, f"pipe{index}") if index % 2 else name, ["318", "204"]
            )
        except signscout.InputError as error:
            assert "\n" not in str(error)
        else:
            answered_count += any(words is not None for words in answers.values())
    assert answered_count >= TRIAL_COUNT / 2


def test_partial_results_survive_frames_that_shrink_below_the_crop(capsys):
    data = (
        encode_video("1.ts", render_sign_frames(3, "318")).read_bytes()
        + encode_video("2.ts", render_sign_frames(2, size=(64, 64))).read_bytes()
    )
    assert run_command("read", create_fifo(data), "--crop", "0,0,640,300", "--json") == 0
    captured = capsys.readouterr()
    listing = json.loads(captured.out)
    assert ([sign["text"] for sign in listing["signs"]], listing["complete"]) == (["318"], False)
    assert "the crop reaches outside the frame" in captured.err


@pytest.mark.parametrize("use_pipe", [False, True])
@pytest.mark.parametrize(("name", "options"), [("a.h264", {}), ("a.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"})])
def test_fps_sets_the_timestamps_of_a_raw_stream(networks, name, options, use_pipe, caplog):
    images = render_sign_frames(3, "318", size=(192, 96)) + render_sign_frames(3, "204", size=(192, 96))
    video = encode_video(name, images, params="keyint=30", **options)
    scan = scan_video(networks, create_fifo(video.read_bytes()) if use_pipe else video, fps=30)
    assert [(sign.text, sign.first_s) for sign in scan.signs] == [("318", 0), ("204", pytest.approx(1, abs=0.01))]
    assert scan.coverage.duration_s == pytest.approx(2, abs=0.01)
    assert {0, 1} <= {round(time_s, 2) for time_s in scan.sample_times_s}  # the keyframes, at that frame rate
    assert not caplog.messages


def test_fps_is_ignored_with_a_warning_if_the_stream_has_timestamps(networks, caplog):
    assert scan_video(
        networks, encode_video("a.ts", render_sign_frames(2, size=(64, 64))), fps=30
    ).coverage.duration_s == pytest.approx(2)
    assert "timestamps of its own" in caplog.text


@pytest.mark.parametrize(("params", "warnings"), [("", 0), ("keyint=infinite", 1), ("intra-refresh=1", 1)])
def test_stream_with_sparse_keyframes_logs_one_warning(networks, params, warnings, caplog):
    scan_video(
        networks, create_fifo(encode_video("a.ts", render_sign_frames(20, size=(64, 64)), params=params).read_bytes())
    )
    assert caplog.text.count("keyframes so far apart") == warnings
