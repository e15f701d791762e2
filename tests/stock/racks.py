"""Synthetic racks and flights, as the tracker would output them. Lengths are in pixels, at the beams' depth."""

from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import signscout
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.box import Box, Region
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.tests.scripted import make_tracked_word

AREA = Region(0, 0, 1280, 720)
PHOTO = {"duration_s": 0.04, "read_to_s": 0.04}


class Label(NamedTuple):
    text: str
    x: float
    y: float
    depth: float = 1.0
    confidence: float = 0.98
    symbology: str = ""

    def project_box(self, x, y, zoom=1.0):
        """Return the label's box for a camera at `x`, `y` and `zoom`, or None unless it is entirely in the frame."""
        scale, (width, height) = zoom / self.depth, (60, 60) if self.symbology else (14 * len(self.text), 20)
        box = Box(640 + (self.x - x) * scale, 360 + (self.y - y) * scale, width * scale, height * scale)
        return box if box.is_inside(AREA[2:], 10) else None


def simulate_video(labels, path, seen_at=None):
    """Return the signs of `labels` along `path`, which has the camera's x, y and optional zoom for each second."""
    signs = []
    for label in labels:
        points = [(float(time_s), label.project_box(*pose)) for time_s, pose in enumerate(path)]
        for trajectory in (list(run) for is_seen, run in groupby(points, lambda point: bool(point[1])) if is_seen):
            (first_s, box), (last_s, _) = trajectory[0], trajectory[-1]
            word = make_tracked_word(label.text, confidence=label.confidence)
            word = word._replace(box=box, spans_s=[(first_s, last_s)], trajectory=trajectory)
            date = seen_at and (datetime.fromisoformat(seen_at) + timedelta(seconds=first_s)).isoformat()
            sign = TrackedSign([[word]], [], first_s, box.compute_bounds(), AREA)
            signs.append(GeotaggedSign(sign, None, date, label.symbology or None))
    return sorted(signs, key=lambda geotagged: geotagged.sign.first_s)


def simulate_photos(labels, path, day="2031-06-01"):
    """Return the signs of `labels` in a photo from each pose of `path`, by photo name."""
    return {
        f"{day}-{n:02}": simulate_video(labels, [pose], f"{day}T10:{n // 6:02}:{n % 6}0") for n, pose in enumerate(path)
    }


def run_location_check(expected, **keywords):
    """Return the check of `expected`, which maps each location to its space-separated items."""
    rows = [(location, item) for location, items in expected.items() for item in items.split() or [""]]
    Path("stock.csv").write_text("Location,Item\n" + "".join(f"{location},{item}\n" for location, item in rows))
    check = signscout.Index().check("stock.csv", column="Location", item="Item", **keywords)
    assert all(row.status_reason for row in check.codes if row.status in ("doubtful", "no-item"))
    return check
