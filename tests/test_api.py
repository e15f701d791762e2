"""The public API, as a host program uses it."""

import dataclasses
import json
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import signscout
from signscout.tests.support import (
    FRAME_RATE,
    ROOMS,
    ROOT,
    encode_video,
    make_background,
    render_duplicate_sign_flight,
    render_rooms_flight,
    render_sign,
    render_sign_frames,
    run_command,
    run_process,
)

SIGNS = ["204 LIBRARY QUIET", "318 KITCHEN", "527 WORKSHOP DANGER"]
HOST = """
import runpy, sys
runpy.run_path(sys.argv[2])
import cli, model, pipeline, signscout
assert "numpy" not in sys.modules
before = list(sys.path)
print([sign.text for sign in signscout.read(sys.argv[1], effort="low")], cli.OWNER, model.OWNER, pipeline.OWNER)
assert sys.path == before
"""


def test_the_api_leaves_host_modules_and_sys_path_unchanged_and_prints_nothing(inputs):
    for name in ("cli", "model", "pipeline"):
        Path(f"{name}.py").write_text("OWNER = 'host'")
    Path("host.py").write_text(HOST)
    result = run_process(inputs[0], ROOT / "main.py", entry="host.py")
    assert (result.stdout, result.stderr) == (f"{SIGNS} host host host\n", "")


def test_read_yields_each_sign_when_its_track_ends_and_reports_progress():
    fractions = []
    signs = signscout.read(
        encode_video("long.mp4", render_sign_frames(2, "318", "KITCHEN") + render_sign_frames(18)),
        progress=fractions.append,
    )
    sign = next(signs)
    assert (sign.text, sign.first_s, sign.last_s) == ("318 KITCHEN", 0, 1.5)
    assert sign.box.left < 320 < sign.box.left + sign.box.width
    assert fractions[-1] < 0.4
    assert list(signs) == []
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_time_between_yields_does_not_count_towards_the_time_limit(inputs, monkeypatch):
    offset_s, clock = [0.0], time.monotonic
    monkeypatch.setattr("signscout.scanning.Deadline.__init__.__defaults__", (None, 0, lambda: clock() + offset_s[0]))
    signs, texts = signscout.read(inputs[0]), []
    offset_s[0] += 1000
    for sign in signs:
        texts.append(sign.text)
        offset_s[0] += 1000
    assert texts == SIGNS


def test_answer_returns_words_without_changing_threads_or_signal_handlers(inputs):
    cv2.setNumThreads(3)
    handler = signal.getsignal(signal.SIGTERM)
    answers = signscout.answer(str(inputs[0]), iter(ROOMS))
    assert {question: words and sorted(words) for question, words in answers.items()} == ROOMS
    assert (cv2.getNumThreads(), signal.getsignal(signal.SIGTERM)) == (3, handler)
    cv2.setNumThreads(1)


@pytest.mark.parametrize(
    "keywords",
    [{"effort": "most"}, {"start": -1}, {"start": "1:30"}, {"start": 5, "end": 2}, {"crop": (0, 0, 0, 9)}, {"crop": 3}]
    + [{"threads": 0}, {"time_limit": 0}, {"runtime": "jax"}, {"start": 60}, {"end": float("nan")}],
    ids=str,
)
def test_an_invalid_keyword_raises_input_error_before_iteration(inputs, keywords):
    with pytest.raises(signscout.InputError):
        signscout.read(inputs[0], **keywords)


@pytest.mark.parametrize(("video", "questions"), [("absent.mp4", ["A"]), (None, ["A"]), ("v", "LIBRARY"), ("v", [137])])
def test_a_bad_video_or_question_is_an_input_error(video, questions):
    with pytest.raises(signscout.InputError, match="absent|path|list of strings"):
        signscout.answer(video, questions)


def test_grey_and_bgra_scanners_keep_independent_state():
    grey, colour, signs = signscout.Scanner(), signscout.Scanner(effort="high"), ([], [])
    for index, (forward, backward) in enumerate(zip(render_rooms_flight(), render_rooms_flight()[::-1])):
        signs[0].extend(grey.add(cv2.cvtColor(forward, cv2.COLOR_BGR2GRAY), index / FRAME_RATE))
        signs[1].extend(colour.add(cv2.cvtColor(backward, cv2.COLOR_BGR2BGRA), 1e9 + index / FRAME_RATE))
    assert signs[0]
    assert [sign.text for sign in signs[0] + grey.finish()] == SIGNS
    assert [sign.text for sign in signs[1] + colour.finish()] == SIGNS[::-1]
    assert grey.add(render_sign("EXIT"), 0) == []
    assert [sign.text for sign in grey.finish()] == ["EXIT"]


@pytest.mark.parametrize(
    ("image", "time_s"),
    [
        (None, 9),
        (make_background() / 255, 9),
        (make_background()[..., :2], 9),
        (make_background()[:0], 9),
        (make_background(), 1),
        (make_background(), np.nan),
    ],
    ids=["none", "float", "two channels", "empty", "earlier", "no time"],
)
def test_an_invalid_frame_raises_input_error_and_preserves_tracked_signs(image, time_s):
    scanner = signscout.Scanner()
    scanner.add(render_sign("EXIT"), 5)
    with pytest.raises(signscout.InputError):
        scanner.add(image, time_s)
    assert [sign.text for sign in scanner.finish()] == ["EXIT"]


def test_read_all_matches_the_cli_merges_duplicates_and_reports_completeness(capsys):
    video = encode_video("back.mp4", render_duplicate_sign_flight())
    complete = signscout.read_all(video)
    assert run_command("read", video, "--json") == 0
    assert [sign.to_dict() for sign in complete.signs] == json.loads(capsys.readouterr().out)["signs"]
    assert [(sign.text, sign.first_s, sign.last_s) for sign in complete.signs] == [("318 KITCHEN QUIET", 0, 8.5)]
    with pytest.warns(signscout.PartialResultWarning):
        partial = signscout.read_all(video, time_limit=1e-3)
    assert (complete.complete, partial.complete, "time limit" in partial.shortfall) == (True, False, True)


def test_closing_an_unstarted_generator_stops_its_pipe_threads():
    data, before = encode_video("a.ts", render_sign_frames(9, "EXIT")).read_bytes(), set(threading.enumerate())
    os.mkfifo("pipe")
    with open("pipe", "r+b", buffering=0) as pipe:
        writer = threading.Thread(target=pipe.write, args=(data,), daemon=True)
        writer.start()
        signscout.read("pipe").close()
        started = set(threading.enumerate()) - before - {writer}
        for thread in started:
            thread.join(10)
        assert not any(thread.is_alive() for thread in started)


def test_arrays_files_yuv420_and_pil_images_give_the_same_signs():
    image = render_sign("VALVE", "27", foreground=(160, 40, 20), background=(90, 220, 240))
    cv2.imwrite("a.png", image)
    planar = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    lists = (
        signscout.read_picture(image),
        signscout.read_picture("a.png"),
        signscout.read_picture(planar, yuv420=True),
        signscout.read_picture(Image.fromarray(image[..., ::-1])),
        signscout.read_picture(Image.fromarray(image[..., ::-1]).convert("P")),
    )
    assert [[sign.text for sign in signs] for signs in lists] == 5 * [["VALVE 27"]]
    with pytest.raises(signscout.InputError, match="YUV420"):
        signscout.read_picture(image, yuv420=True)


def test_an_index_adds_finds_checks_and_answers_and_sets_no_signal_handler(inputs, monkeypatch):
    monkeypatch.setattr(signal, "signal", None)
    index = signscout.Index("flights.db")
    with pytest.warns(signscout.PartialResultWarning, match="absent.mp4"):
        added = index.add(inputs[0], "absent.mp4", effort="normal")
    assert (added.read, list(added.failed), index.add(inputs[0], effort="normal").known) == (1, ["absent.mp4"], 1)
    assert [(hit.sign.text, hit.exact) for hit in index.find("kitchen")] == [("318 KITCHEN", True)]
    assert [hit.sign.text for hit in index.find()] == SIGNS
    assert index.find(["318", "204"]) == index.find("318", "204") != index.find([]) == []
    check = index.check(["204", "318", "999"])
    assert [code[:2] for code in check.codes] == [
        ("204", "seen"),
        ("318", "seen"),
        ("999", "missing"),
        ("527", "unexpected"),
    ]
    assert (check.ok, index.check(index).ok, index.answer(["318"])) == (False, True, {"318": ["KITCHEN"]})


def test_a_scanner_lists_visible_signs_before_their_tracks_end():
    scanner = signscout.Scanner()
    assert (scanner.in_view, scanner.add(render_sign("EXIT"), 0)) == ([], [])
    assert [sign.text for sign in scanner.in_view] == ["EXIT"]
    scanner.add(make_background(), 1)
    assert (scanner.in_view, [sign.text for sign in scanner.finish()]) == ([], ["EXIT"])


def test_a_sign_is_immutable_hashable_and_compared_by_every_field():
    (sign,) = signscout.read_picture(render_sign("Exit"))
    assert {sign, pickle.loads(pickle.dumps(sign))} == {sign}
    assert sign != dataclasses.replace(sign, kind="barcode")
    assert sign.lines[0][0] != dataclasses.replace(sign.lines[0][0], printed="eXit")
    with pytest.raises(dataclasses.FrozenInstanceError):
        sign.printed = "other"


def test_partial_results_warn_at_the_callers_line_and_are_flagged_in_the_report():
    data = encode_video("whole.mkv", render_rooms_flight()).read_bytes()
    Path("half.mkv").write_bytes(data[: len(data) // 2])
    index = signscout.Index()
    for call in (
        lambda: list(signscout.read("half.mkv")),
        lambda: signscout.read_all("half.mkv"),
        lambda: signscout.answer("half.mkv", ["DANGER"]),
        lambda: index.add("half.mkv"),
        lambda: index.find("DANGER"),
        lambda: index.check(["527"]),
        lambda: index.answer(["DANGER"]),
    ):
        with pytest.warns(signscout.PartialResultWarning, match="half.mkv.*cut short") as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]
    run_command("half.mkv", "--ask", "DANGER", "--report", "page.html")
    page = Path("page.html").read_text()
    assert ("cut short" in page, "Never seen" in page) == (True, False)


def test_the_error_for_a_url_suggests_an_ffmpeg_pipe_with_the_password_redacted(capsys):
    assert run_command("read", "rtsp://pilot:s3cret@drone.invalid/live?a=1&b=2") == 2
    assert "ffmpeg -i 'rtsp://pilot:PASSWORD@drone.invalid/live?a=1&b=2' " in capsys.readouterr().err
