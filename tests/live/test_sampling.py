"""The live sampler, on encoded packets and without a clock."""

import itertools
from contextlib import closing

import numpy as np
import pytest

from signscout.live.sampling import Gap, LiveSampler
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.container import Container
from signscout.pipeline.video.decoder import Decoder
from signscout.tests.support import encode_video


def sample_video(parameters, is_lagging=lambda time_s: False, times_ms=None):
    """Return the times of the samples of 10 s of video, its gaps, and the number of frames that were decoded."""
    images = [np.full((48, 64, 3), 2 * index, np.uint8) for index in range(100)]
    stats, samples = Stats(), []
    with closing(Container(encode_video("clip.mkv", images, params=parameters, times_ms=times_ms))) as container:
        sampler = LiveSampler(Decoder(container, 1, True, stats), 0.5)
        while packet := container.read_packet():
            samples += sampler.add_packet(packet, is_lagging(packet.time_s))
        samples += sampler.flush_frames()
    times_s = [round(sample.time_s, 2) for sample in samples if not isinstance(sample, Gap)]
    return times_s, [sample for sample in samples if isinstance(sample, Gap)], stats.counts["frames decoded"]


@pytest.mark.parametrize(
    "parameters",
    ["keyint=1", "keyint=7", "keyint=100", "bframes=3:b-adapt=0", "bframes=3:b-adapt=0:open-gop=1", "intra-refresh=1"],
)
def test_no_gop_structure_leaves_more_than_the_interval_between_samples(parameters):
    times_s, gaps, _ = sample_video(parameters)
    assert max(later - earlier for earlier, later in itertools.pairwise([0, *times_s, 9.9])) < 0.51
    assert (gaps, len(times_s) <= 40) == ([], True)


def test_the_interval_holds_when_it_is_not_a_whole_number_of_frames():
    times_s, _, _ = sample_video("keyint=25", times_ms=[40 * index for index in range(100)])
    assert max(later - earlier for earlier, later in itertools.pairwise(times_s)) < 0.5


def test_with_a_keyframe_at_each_interval_only_keyframes_are_decoded():
    assert sample_video("keyint=5") == ([index / 2 for index in range(20)], [], 20)


def test_the_packets_after_the_last_sample_of_a_gop_are_not_decoded():
    assert sample_video("keyint=10") == ([index / 2 for index in range(20)], [], 60)


@pytest.mark.parametrize(("parameters", "resume_s"), [("keyint=10", 7.2), ("keyint=90", 9.0)])
def test_a_lag_is_one_gap_from_the_last_sample_to_the_next(parameters, resume_s):
    times_s, gaps, _ = sample_video(parameters, lambda time_s: 1.1 < time_s < 7.15)
    assert times_s[2:4] == [1.0, resume_s]
    assert gaps == [(1.0, pytest.approx(resume_s), "processing fell behind the source")]


def test_a_jump_in_the_timestamps_is_a_gap_and_a_low_frame_rate_is_not():
    _, gaps, _ = sample_video("", times_ms=[100 * index + 3000 * (index > 50) for index in range(100)])
    assert gaps == [(5.0, pytest.approx(8.1), "the source lost frames")]
    times_s, gaps, _ = sample_video("", times_ms=[2000 * index for index in range(100)])
    assert (len(times_s), gaps) == (100, [])
