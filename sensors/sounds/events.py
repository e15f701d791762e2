"""Converts runs of active frames to events."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from signscout.sensors.sounds.scoring import THRESHOLD


class Event(NamedTuple):
    class_index: int
    onset: int
    offset: int  # exclusive
    probability: float  # the mean over its frames


def extract_events(scene: np.ndarray) -> list[Event]:
    """Return the events in `scene`, which is probabilities (frames, classes), sorted by onset."""
    class_indices, frames = np.nonzero(np.diff(scene.T >= THRESHOLD, prepend=False, append=False))
    runs = sorted(zip(frames[::2].tolist(), class_indices[::2].tolist(), frames[1::2].tolist()))
    return [Event(index, onset, offset, float(scene[onset:offset, index].mean())) for onset, index, offset in runs]


def format_events_csv(
    probabilities: np.ndarray, names: Sequence[str], classes: Sequence[str] | None = None, frame_s: float | None = None
) -> str:
    """Return the events as CSV. Classes are indices without `classes`, and times are frames without `frame_s`."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["scene", "class", *(("onset_s", "offset_s") if frame_s else ("onset", "offset")), "probability"])
    for name, scene in zip(names, probabilities):
        for class_index, onset, offset, probability in extract_events(scene):
            times = (round(frame * frame_s, 6) if frame_s else frame for frame in (onset, offset))
            label = _escape_cell(classes[class_index]) if classes else class_index
            writer.writerow([_escape_cell(name), label, *times, f"{probability:.3f}"])
    return text.getvalue()


def _escape_cell(name: str) -> str:
    """Return `name`, prefixed with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return (f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name).replace("\r", " ")
