"""Tests of the rotation estimator, on simulated events."""

import cv2
import numpy as np
import pytest

from signscout import InputError
from signscout.sensors.rotation import Camera, estimate
from signscout.sensors.rotation.events import Events, Window, split_into_windows, validate_events
from signscout.sensors.rotation.simulate import CAMERA, WINDOW_US, simulate_events

CHANGING_OMEGAS = np.array([[9, -4, 3], [-7, 8, -5], [0.5, 0.3, -11], [2, 1, 1]])


def estimate_simulated(omegas, camera=CAMERA, **scene):
    bounds = np.arange(len(omegas))[:, None] * WINDOW_US + [0, WINDOW_US]
    return estimate(*simulate_events(omegas, camera, **scene), camera, windows=bounds)


@pytest.mark.parametrize(("scene", "tolerance"), [({}, 0.1), ({"signal": 2000, "noise": 6000, "hot": 2000}, 0.3)])
def test_abruptly_changing_axis_is_estimated_despite_noise_and_hot_pixels(scene, tolerance):
    motions = estimate_simulated(CHANGING_OMEGAS, **scene)
    assert np.array([motion.omega for motion in motions]) == pytest.approx(CHANGING_OMEGAS, abs=tolerance)
    assert not any("lines" in motion.doubt for motion in motions)


def test_rotation_by_a_full_field_of_view_in_one_window_is_estimated():
    omegas = np.array([[0, 62, 0], [5, -58, 3]])
    assert np.array([motion.omega for motion in estimate_simulated(omegas, noise=5000)]) == pytest.approx(
        omegas, abs=0.7
    )


def test_omega_has_the_sign_that_warps_rays_to_the_midpoint():
    """Dots drift left at 400 px/s, so an early ray must turn left, about -y, to reach the midpoint."""
    rng = np.random.default_rng(0)
    dots, t_us = rng.uniform(10, 54, (40, 2))[rng.integers(40, size=4000)], np.sort(rng.integers(20_000, size=4000))
    x, y = np.rint(dots[:, 0] - 400e-6 * t_us), np.rint(dots[:, 1])
    camera = Camera(64, 64, [[400, 0, 32], [0, 400, 32], [0, 0, 1]])
    (motion,) = estimate(x, y, t_us, np.ones(4000), camera, window_ms=20)
    assert motion.omega[:2] == pytest.approx([0, -1], abs=0.02)


def test_window_with_more_events_than_the_opencv_row_limit_is_estimated():
    camera = Camera(1280, 720, [[1000, 0, 640], [0, 1000, 360], [0, 0, 1]])
    assert estimate_simulated(CHANGING_OMEGAS[:1], camera, signal=60_000)[0].omega == pytest.approx(
        CHANGING_OMEGAS[0], abs=0.02
    )


@pytest.mark.parametrize(
    ("scene", "reason"),
    [
        ({"signal": 0, "noise": 20}, "stand out from noise"),
        ({"signal": 0, "noise": 10_000}, "no rotation lines its events up"),
        ({"signal": 800, "noise": 0}, "only to about"),
        ({}, ""),
    ],
)
def test_untrusted_window_reports_the_reason(scene, reason):
    (motion,) = estimate_simulated([[2, 1, 1]], **scene)
    assert reason in motion.doubt and bool(reason) == bool(motion.doubt)
    assert np.isfinite(motion.omega).all() and np.isfinite(motion.images).all()


def test_images_match_a_reference_implementation_on_all_events():
    camera = Camera(240, 180, CAMERA.matrix, CAMERA.distortion, [[170, 0, 120], [0, 170, 90], [0, 0, 1]])
    events = simulate_events(CHANGING_OMEGAS[:1], camera, signal=1500, hot=200)
    (motion,) = estimate(*events, camera, windows=[[0, WINDOW_US]])
    expected, counts = np.zeros((2, 180, 240)), [0, 0]
    for x, y, t_us, p in zip(*events):
        rotation, _ = cv2.Rodrigues(motion.omega * (WINDOW_US / 2 - t_us) / 1e6)
        u, v, depth = camera.rectified @ rotation @ camera.rays[:, y * 240 + x]
        (column, right), (row, down), plane = divmod(u / depth, 1), divmod(v / depth, 1), int(p < 0)
        if 0 <= column < 239 and 0 <= row < 179:
            corner = expected[plane, int(row) :, int(column) :]
            corner[:2, :2] += np.outer([1 - down, down], [1 - right, right])
            counts[plane] += 1
    assert sum(counts) < motion.event_count == len(events.x)
    assert motion.images == pytest.approx(expected / np.reshape(counts, (2, 1, 1)), abs=1e-6)


@pytest.mark.parametrize("distortion", [CAMERA.distortion, [0.4, -0.1, 1e-3, 2e-3, 0.02, 0.7, -0.05, 0.01]])
def test_opencv_projects_each_ray_back_on_its_pixel(distortion):
    camera = Camera(240, 180, CAMERA.matrix, distortion)
    rays = camera.rays.T[::97].astype(float)
    pixels, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), camera.matrix, camera.distortion)
    assert pixels[:, 0, ::-1] == pytest.approx(np.c_[np.divmod(np.arange(240 * 180)[::97], 240)], abs=1e-3)


def test_opencv_projects_each_fisheye_ray_back_on_its_pixel():
    camera = Camera(346, 260, [[120, 0, 173], [0, 121, 130], [0, 0, 1]], [-0.04, 0.02, -0.015, 0.003], fisheye=True)
    valid = np.flatnonzero(~np.isnan(camera.rays[0]))[::97]
    assert np.isnan(camera.rays[0, 0]) and len(valid) > 700  # the corners are over 90 degrees from the axis
    rays = camera.rays[:, valid].astype(float)
    pixels, _ = cv2.fisheye.projectPoints(
        rays.T[None].copy(), np.zeros(3), np.zeros(3), camera.matrix, camera.distortion[:4]
    )
    assert pixels[0, :, ::-1] == pytest.approx(np.c_[np.divmod(valid, 346)], abs=1e-3)
    assert np.transpose(camera.project_rays(rays)) == pytest.approx(pixels[0], abs=1e-3)


def test_pixels_without_an_inverse_distortion_are_ignored():
    camera = Camera(240, 180, CAMERA.matrix, [-0.33, 0])
    assert np.isnan(camera.rays[0, 0])
    (motion,) = estimate(*simulate_events(CHANGING_OMEGAS[3:]), camera, window_ms=20)
    assert motion.omega == pytest.approx(CHANGING_OMEGAS[3], abs=0.3)
    assert motion.images.sum() == pytest.approx(2)


@pytest.mark.parametrize("chunk_size", [1, 7, 100])
def test_windows_are_half_open_for_any_chunk_size(chunk_size):
    t_us = np.repeat(np.arange(50), 2)
    events = Events(t_us, t_us, t_us, t_us % 2)

    def describe_windows(windows):
        chunks = validate_events(
            (events.select_subset(slice(start, start + chunk_size)) for start in range(0, 100, chunk_size)), CAMERA
        )
        return [
            (*window, window_events.t_us[0], len(window_events.t_us))
            for window, window_events in split_into_windows(chunks, windows)
        ]

    explicit = [Window(5, 30, 99), Window(6, 3, 10), Window(7, 10, 11)]
    assert describe_windows(explicit) == [(6, 3, 10, 3, 14), (7, 10, 11, 10, 2), (5, 30, 99, 30, 40)]
    assert describe_windows(0.02) == [(0, 0, 20, 0, 40), (1, 20, 40, 20, 40), (2, 40, 50, 40, 20)]


@pytest.mark.parametrize(
    ("t_us", "keywords", "message"),
    [
        ([0.001, 0.002], {"window_ms": 1}, "not an integer"),
        ([1, 2, 3], {"window_ms": 1}, "all of one length"),
        ([1, 2], {}, "either windows or window_ms"),
        ([1, 2], {"windows": [0, 5]}, "rows of two"),
    ],
)
def test_invalid_arrays_and_window_arguments_are_rejected(t_us, keywords, message):
    with pytest.raises(InputError, match=message):
        estimate([1, 2], [1, 2], t_us, [1, 1], CAMERA, **keywords)
