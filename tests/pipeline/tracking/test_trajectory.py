import math

from signscout.pipeline.box import Box
from signscout.pipeline.tracking.trajectory import extend_trajectory, interpolate_box


def test_a_long_static_period_between_two_moves_is_stored_in_few_points():
    def compute_x(time_s):
        return 100 * min(time_s, 3) + 80 * max(0, time_s - 500) + math.sin(time_s)

    trajectory = []
    for time_s in range(505):
        trajectory = extend_trajectory(trajectory, time_s, Box(compute_x(time_s), 50, 60, 20))
    assert len(trajectory) <= 8
    assert max(abs(interpolate_box(trajectory, time_s).x - compute_x(time_s)) for time_s in range(505)) < 5
    assert interpolate_box(trajectory, -1) is interpolate_box(trajectory, 505) is None
