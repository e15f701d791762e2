"""Simulates a rotating event camera in front of straight edges, for the demo and the tests.

python -m sensors.rotation.simulate DIRECTORY
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
import yaml
from numpy.typing import ArrayLike

from signscout.sensors.rotation.camera import Camera, rotate_rays
from signscout.sensors.rotation.events import Events
from signscout.sensors.rotation.recording import WINDOW_COLUMNS

CAMERA = Camera(240, 180, [[200, 0, 122], [0, 201, 88], [0, 0, 1]], [-0.3, 0.12, 1e-3, -5e-4, 0])
WINDOW_US = 20_000


def simulate_events(
    omegas: ArrayLike, camera: Camera = CAMERA, signal: int = 5000, noise: int = 500, hot: int = 0, seed: int = 0
) -> Events:
    """Return a window of events for each of `omegas`: about `signal` from edges, `noise`, and `hot` from ten pixels."""
    rng, parts = np.random.default_rng(seed), []
    hot_pixels = rng.integers((camera.width, camera.height), size=(10, 2))
    for index, omega in enumerate(np.asarray(omegas, float)):
        pixels = np.r_[rng.integers((camera.width, camera.height), size=(noise, 2)), rng.choice(hot_pixels, hot)]
        noise_rows = np.c_[pixels, rng.random(noise + hot), rng.choice([-1, 1], noise + hot)]
        rows = np.r_[noise_rows, _simulate_edge_events(omega * WINDOW_US / 1e6, camera, signal, rng)]
        rows[:, 2] = (index + rows[:, 2]) * WINDOW_US
        parts.append(rows[rows[:, 2].argsort()])
    return Events(*np.concatenate(parts).astype(np.int64).T)


def _simulate_edge_events(rotation: np.ndarray, camera: Camera, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return rows of x, y, window fraction and polarity. An edge's event rate is proportional to its normal speed."""
    extent = np.array([camera.width, camera.height]) / camera.focal_px * 0.7
    centres, angles = rng.uniform(-extent, extent, (120, 2)), rng.uniform(0, 2 * np.pi, 120)
    edge, times = rng.integers(120, size=8 * count), rng.random(8 * count)
    directions = np.c_[np.cos(angles), np.sin(angles)][edge]
    points = np.c_[centres[edge] + directions * rng.uniform(-0.08, 0.08, (len(edge), 1)), np.ones(len(edge))].T
    rays = (rotate_rays(points, times - 0.5 + lag, rotation) for lag in (0, 1e-3))
    pixels, next_pixels = map(np.array, map(camera.project_rays, rays))
    normal_speed = (next_pixels - pixels)[0] * directions[:, 1] - (next_pixels - pixels)[1] * directions[:, 0]
    x, y = np.rint(pixels)
    visible = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
    fired = visible & (np.abs(normal_speed) > rng.random(len(edge)) * np.abs(normal_speed[visible]).max(initial=0))
    return np.c_[x, y, times, np.sign(normal_speed)][fired][:count]


def write_recording(directory: Path, events: Events, camera: Camera = CAMERA) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with h5py.File(directory / "events.h5", "w") as file:
        for name, column, dtype in zip(events._fields, events, ("u2", "u2", "i8", "i1")):
            file[f"events/{name}"] = column.astype(dtype)
    calibration = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_matrix": camera.matrix.tolist(),
        "distortion_model": "equidistant" if camera.fisheye else "rational_polynomial",
        "distortion_coefficients": camera.distortion[: 4 if camera.fisheye else 8].tolist(),
        "rectified_camera_matrix": camera.rectified.tolist(),
    }
    (directory / "calibration.yaml").write_text(yaml.safe_dump(calibration, default_flow_style=None))
    starts = range(0, events.t_us.max() + 1, WINDOW_US)
    rows = [f"{index},{start},{start + WINDOW_US}" for index, start in enumerate(starts)]
    (directory / "windows.csv").write_text("\n".join([",".join(WINDOW_COLUMNS), *rows, ""]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--size", type=int, default=1, help="multiplier of the duration")
    arguments = parser.parse_args()
    omegas = [5, 4, 3] * np.sin(np.arange(30 * arguments.size)[:, None] * [0.2, 0.3, 0.13] + [0, 1, 4])
    write_recording(arguments.directory, simulate_events(omegas, signal=10_000, noise=3000, hot=500))
