"""Deadline scheduling, with a fake clock that only frame processing advances."""

import numpy as np
import pytest

from signscout.pipeline.deadline import Deadline, compute_default_limit_s
from signscout.pipeline.stats import Stats
from signscout.pipeline.vision.spotter import TextSpotter
from signscout.tests.support import ROOMS, encode_video, render_sign_frames, scan_for_answers, scan_video


@pytest.fixture
def make_slow_deadline(monkeypatch):
    def make_deadline(seconds_per_frame, limit_s=None, spent_s=0.0):
        now, process_frame = [0.0], TextSpotter.process_frame

        def process_frame_slowly(spotter, frame):
            result = process_frame(spotter, frame)
            now[0] += seconds_per_frame
            return result

        monkeypatch.setattr(TextSpotter, "process_frame", process_frame_slowly)
        return Deadline(limit_s, spent_s, clock=lambda: now[0])

    return make_deadline


def test_default_limit_is_five_durations_and_at_least_thirty_seconds():
    assert (compute_default_limit_s(120), compute_default_limit_s(2)) == (600, 30)


@pytest.mark.parametrize(("name", "params"), [("a.mp4", ""), ("a.ts", ""), ("b.mp4", "keyint=infinite")])
def test_slow_machine_samples_fewer_frames_to_finish_within_three_durations(
    networks, make_slow_deadline, name, params, caplog
):
    video, deadline = encode_video(name, render_sign_frames(60, size=(64, 64)), params=params), make_slow_deadline(9)
    sample_times_s = scan_video(networks, video, deadline=deadline).sample_times_s
    assert deadline.get_elapsed_s() <= 3 * 60 + 9
    assert max(np.diff([0, *sample_times_s, 60])) < 6
    assert "fewer frames" in caplog.text


def test_partial_results_are_returned_when_the_time_limit_expires(networks, case, make_slow_deadline, caplog):
    deadline = make_slow_deadline(15, spent_s=10)
    answers = scan_for_answers(networks, case / "video.mp4", deadline=deadline)
    assert deadline.get_elapsed_s() < 5 * 9
    assert answers["LIBRARY"] == ROOMS["LIBRARY"]
    assert "time limit of 45 s ran out" in caplog.text


def test_explicit_limit_replaces_the_default(networks, case, make_slow_deadline, caplog):
    assert scan_for_answers(networks, case / "video.mp4", deadline=make_slow_deadline(15, limit_s=1000)) == ROOMS
    assert not caplog.messages


def test_lagging_between_sparse_keyframes_enables_all_cores(networks, make_slow_deadline):
    video, stats = encode_video("far.mp4", render_sign_frames(30, size=(64, 64)), params="keyint=infinite"), Stats()
    scan_video(networks, video, stats=stats, deadline=make_slow_deadline(6))
    assert stats.counts["calls for more cores"] == 1
