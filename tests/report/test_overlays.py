"""A sign's outline between and around its sampled frames."""

import pytest

from signscout.report.overlays import build_overlays
from signscout.tests.scripted import make_sign, track_signs


def build_overlay(xs):
    """Return the overlay of a sign that is at each of `xs` in turn, a second apart."""
    signs = track_signs([make_sign("VALVE", "BOILER", x=x) for x in xs])
    (overlay,) = build_overlays(signs, list(map(float, range(len(xs)))))
    return overlay


@pytest.mark.parametrize(
    ("xs", "expected_x_by_time"),
    [
        ([300], {-0.2: 300, 0.1: 300}),
        ([300, 340], {-0.2: 292, 0.5: 320, 1.2: 348}),
        ([300, 340, 380], {0.25: 310, 1.5: 360, 2.2: 388}),
        ([300, 300, 400], {0.5: 300, 1.5: 325, 2.0: 400}),  # a hover, then a constant acceleration
    ],
)
def test_the_outline_follows_a_still_steady_or_accelerating_sign(xs, expected_x_by_time):
    overlay = build_overlay(xs)
    x_by_time = {time_s: overlay.interpolate_corners(time_s)[:, 0].mean() for time_s in expected_x_by_time}
    assert x_by_time == pytest.approx(expected_x_by_time)
