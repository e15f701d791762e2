"""Angular velocity and sharp images from an event camera. docs/sensors/rotation.md describes the public names."""

from signscout.sensors.rotation.calibration import read_camera
from signscout.sensors.rotation.camera import Camera
from signscout.sensors.rotation.stream import Motion, estimate

__all__ = ["Camera", "Motion", "estimate", "read_camera"]
