"""Real footage. The thresholds are slightly below current scores, so they detect a bug but allow a new checkpoint."""

from collections import Counter

import cv2
import pytest

import signscout
from signscout.query.normalization import split_words
from signscout.tests.support import SHARED, encode_video, needs_shared, read_answer_file, run_command

pytestmark = needs_shared


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    images = [cv2.resize(cv2.imread(str(path)), (1280, 720)) for path in sorted(SHARED.glob("corridor/*.jpg"))]
    times_ms = range(0, 1000 * len(images), 1000)
    video = encode_video(
        tmp_path_factory.mktemp("real") / "video.mp4", images, params="keyint=1:crf=14", times_ms=times_ms
    )
    rows = (SHARED / "corridor/signs.tsv").read_text().splitlines()[1:]
    truth = [Counter(split_words(row.split("\t")[1])) for row in rows]
    return truth, [Counter(split_words(sign.text)) for sign in signscout.read(video)]


def test_corridor_signs_are_reported_once_each(corridor):
    truth, reported = corridor
    # Match each reported sign to the ground-truth sign with the highest word IoU.
    match_counts = Counter(
        max(range(len(truth)), key=lambda index: (truth[index] & sign).total() / (truth[index] | sign).total())
        for sign in reported
        if any(2 * (expected & sign).total() >= sign.total() for expected in truth)
    )
    assert sum(count == 1 for count in match_counts.values()) >= 0.85 * len(truth)


def test_corridor_words_meet_the_recall_and_precision_thresholds(corridor):
    expected, reported = (sum(signs, Counter()) for signs in corridor)
    assert (expected & reported).total() >= 0.78 * expected.total()
    assert (reported - expected).total() <= 0.3 * reported.total()


def test_stairwell_answers_match_the_organisers_ground_truth():
    assert run_command(SHARED / "stairwell/video.mpg", SHARED / "stairwell/questions.txt") == 0
    assert read_answer_file() == read_answer_file(SHARED / "stairwell/truth.txt")
