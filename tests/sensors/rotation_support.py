"""The simulated recording and the output readers that the rotation tests share."""

from pathlib import Path

import numpy as np

from signscout.sensors.rotation.simulate import simulate_events

OMEGAS = np.array([[3, -2, 1], [-4, 1, 2], [1, 5, -3]])
EVENTS = simulate_events(OMEGAS, signal=3000)
MATRIX, DISTORTION = "200, 0, 122, 0, 201, 88, 0, 0, 1", "-0.3, 0.12, 1e-3, -5e-4, 0"


def read_velocities(directory="out"):
    return np.loadtxt(f"{directory}/angular_velocity.csv", delimiter=",", skiprows=1)


def read_directory(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}
