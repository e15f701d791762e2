"""Sound event detection in audio embeddings. docs/sensors/sounds.md describes the public names."""

from signscout.sensors.sounds.model import Model, predict
from signscout.sensors.sounds.training import fit

__all__ = ["Model", "fit", "predict"]
