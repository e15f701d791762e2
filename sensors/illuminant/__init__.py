"""Illuminant estimation for linear images. docs/sensors/illuminant.md describes the public names."""

from signscout.sensors.illuminant.calibration import Calibration
from signscout.sensors.illuminant.colour import Estimate
from signscout.sensors.illuminant.estimator import calibrate, estimate

__all__ = ["Calibration", "Estimate", "calibrate", "estimate"]
