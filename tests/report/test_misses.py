"""The stage that lost a word: on scripted frame results, and on drawn clips where it needs further frames."""

import re
from pathlib import Path

import pytest

from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.settings import Settings
from signscout.pipeline.video_scan import Coverage
from signscout.report.misses import MissExplainer
from signscout.report.recognition_log import RecognitionLog
from signscout.scanning import FileScan, ScanSession, compute_answers
from signscout.tests.scripted import make_frame_result, make_sign, make_word, track_signs
from signscout.tests.support import encode_video, render_sign_frames, run_command

LIBRARY = make_sign("LIBRARY", "204")


def explain_misses(question, expected, frames):
    """Return the Miss of each word by its text. The session is cancelled, so that no further frame is processed."""
    session = ScanSession(Settings())
    session.request_stop("no video")
    log = RecognitionLog(session)
    for time_s, words in enumerate(frames):
        log(None, make_frame_result(time_s, words), 0.0)
    signs, times_s = list(map(GeotaggedSign, track_signs(frames))), list(map(float, range(len(frames))))
    scan = FileScan(Path("absent.mp4"), signs, times_s, Coverage(len(frames), len(frames), ""), None)
    answer = compute_answers(scan, [question], session.settings)[question]
    missed = [word for word in expected if word not in answer.words]
    misses = MissExplainer(scan, session.settings, log).explain_misses(question, answer.appearances, expected, missed)
    return {word: miss for miss in misses for word in miss.words}


@pytest.mark.parametrize(
    ("frames", "stage", "reason", "nearest"),
    [
        ([[*LIBRARY, make_word("QUIET", y=170, confidence=0.05)]], "dropped", "0.05 is too low", ["QUIET"]),
        ([[*LIBRARY, make_word("OUIET", y=170)]], "misread", "read as OUIET", ["OUIET"]),
        ([[*LIBRARY, make_word("OUIET", y=170, confidence=0.05)]], "misread", "read as OUIET", ["OUIET"]),
        ([[*LIBRARY, make_word("XXXXX", y=170, confidence=0)]], "unknown", "Either it was not detected", [""]),
        ([LIBRARY], "unknown", "probably not detected", []),
        ([LIBRARY, *[[]] * 9, [make_word("QUIET")]], "unknown", "0:10.0, but never in a frame with", ["QUIET"]),
        ([LIBRARY, *[[]] * 9, [make_word("QUILT")]], "unknown", "probably not detected", ["QUILT"]),
    ],
)
def test_a_stage_is_named_only_on_evidence_from_the_frames_of_the_question(frames, stage, reason, nearest):
    (miss,) = explain_misses("LIBRARY", ["204", "QUIET"], frames).values()
    assert (*miss.words, miss.stage, [match.printed for match in miss.nearest]) == ("QUIET", stage, nearest)
    assert reason in miss.reason


def test_a_code_that_is_expected_itself_is_no_misreading_of_its_neighbour():
    misses = explain_misses("LIBRARY", ["204", "205"], [LIBRARY])
    assert [(*miss.words, miss.stage) for miss in misses.values()] == [("205", "unknown")]


def test_a_misread_question_is_located_by_its_answer():
    misses = explain_misses("V204", ["PUMP", "ROOM"], [make_sign("V205"), [], [], make_sign("V284", "PUMP", "ROOM")])
    assert (misses["V204"].stage, misses["V204"].nearest[0].printed) == ("misread", "V284")
    assert "the question V204 was not found" in misses["PUMP"].reason


def test_a_missed_appearance_of_a_found_question_is_located_by_its_words():
    poster = [make_word("SILENCE"), make_word("PLEASF", y=135), make_word("READINC", y=170, confidence=0.4)]
    misses = explain_misses("LIBRARY", ["204", "SILENCE", "PLEASE", "READING"], [LIBRARY, *[[]] * 9, poster])
    assert [miss.stage for miss in misses.values()] == ["dropped", "misread", "misread"]


def list_stages(video, truth):
    Path("truth.txt").write_text(truth)
    assert run_command(video, "--truth", "truth.txt", "--effort", "low", "--report", "report.html") == 0
    return dict(re.findall(r'<b>([^<]+)</b> <span class="stage-name[^>]*>([^<]*)', Path("report.html").read_text()))


def test_a_sign_between_keyframes_was_not_sampled_and_an_absent_one_is_unknown():
    video = encode_video("a.mp4", render_sign_frames(1.3) + render_sign_frames(0.4, "VALVE") + render_sign_frames(1.3))
    assert list_stages(video, "VALVE:; BOILER: 318;") == {
        "VALVE": "not sampled",
        "BOILER, 318": "stage unknown",
    }


def test_text_that_only_high_effort_finds_was_not_detected():
    (image,) = render_sign_frames(0.1, "LIBRARY", size=(1920, 1080), capital_px=70)
    paste_sign(image, paint_sign(["QUIET"], 11, (110, 120, 125), (170, 180, 185)), 1500, 200)
    assert list_stages(encode_video("a.mp4", [image]), "LIBRARY: QUIET;") == {"QUIET": "not detected"}
