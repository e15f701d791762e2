"""Many rack layouts and flight paths, each with 10% of the labels missing and an outdated register."""

import random
from collections import Counter
from itertools import accumulate, count
from pathlib import Path
from typing import NamedTuple

import pytest

from signscout.tests.catalog.flights import fill_index
from signscout.tests.stock.racks import PHOTO, Label, run_location_check, simulate_photos, simulate_video


class Rack(NamedTuple):
    widths: tuple = (400,) * 10
    heights: tuple = (280, 280)
    label_fraction: float = 0.5  # of the bay's width
    mounting: str = "on its beam"
    side: int = -1  # 1 if the items are below their labels
    max_items: int = 1  # per location
    symbology: str = ""  # of the location labels
    flight_path: str = "right"
    zoom: float = 1.0


RACKS = {
    "flown to the left": Rack(flight_path="left"),
    "there and back": Rack(flight_path="both"),
    "labels above": Rack(side=1),
    "labels at the left end": Rack(label_fraction=0.15),
    "labels that are QR codes": Rack(symbology="QRCode"),
    "three items per location": Rack((600,) * 10, max_items=3),
    "one level": Rack((400,) * 20, (500,)),
    "a tall floor": Rack(heights=(330, 150, 150)),
    "a tall top": Rack(heights=(160, 160, 320)),
    "uneven bays": Rack((300, 300, 300, 480, 480) * 2),
    "the floor's labels on the first beam": Rack((400,) * 14, (220,) * 3, mounting="floor"),
    "labels on either side of an upright": Rack(mounting="upright"),
    "up and down the columns": Rack((400,) * 5, (280,) * 4, flight_path="columns", zoom=1.8),
    "a video for each level": Rack((500,) * 7, (280,) * 3, max_items=2, flight_path="levels", zoom=0.85),
    "a video in two files": Rack((500,) * 10, max_items=2, flight_path="chapters"),
    "photos": Rack(flight_path="photos"),
    "photos of two items per location": Rack((600,) * 10, max_items=2, flight_path="photos"),
}


def build_rack(rack, rng):
    """Return the labels of `rack`, and the items in each location."""
    labels, contents, serial_numbers = [], {}, count(1000, 37)
    for bay, (left, width) in enumerate(zip(accumulate(rack.widths, initial=0), rack.widths)):
        for level, (beam, height) in enumerate(zip(accumulate(rack.heights, initial=0), rack.heights)):
            location, x, y = f"A-{bay + 1:02}-{level + 1}", left + rack.label_fraction * width, beam
            if rack.mounting == "floor" and level < 2:
                x, y = x + (level - 0.5) * 130, rack.heights[0]
            elif rack.mounting == "upright":
                x = left + (70 if bay % 2 else width - 70)
            if rng.random() > 0.1:
                labels.append(Label(location, x + rng.uniform(-8, 8), rack.side * y, symbology=rack.symbology))
            slots = rng.sample(range(rack.max_items), rng.randint(1, rack.max_items)) if rng.random() < 0.75 else []
            contents[location] = [f"SKU-{next(serial_numbers)}" for _ in slots]
            for item, slot in zip(contents[location], slots):
                x = left + width * (slot + rng.uniform(0.35, 0.65)) / rack.max_items
                labels.append(Label(item, x, rack.side * (beam + height * rng.uniform(0.3, 0.8)), depth=1.15))
    return labels, contents


def index_flights(rack, labels):
    length, height = sum(rack.widths), sum(rack.heights)

    def build_path(y, step=300):
        return [(x, rack.side * y, rack.zoom) for x in range(-400, length + 500, step)]

    right = build_path(0.45 * height)
    if rack.flight_path == "photos":
        fill_index(flight_fields=PHOTO, **simulate_photos(labels, build_path(0.45 * height, 450)))
        return
    middles = [right - width / 2 for right, width in zip(accumulate(rack.widths), rack.widths)]
    climb = range(-100, height + 100, 120)
    paths = {
        "right": [right],
        "left": [right[::-1]],
        "both": [right + right[::-1]],
        "chapters": [right[:7], right[7:]],
        "levels": [
            build_path(top - 0.55 * level_height) for top, level_height in zip(accumulate(rack.heights), rack.heights)
        ],
        "columns": [[(x, rack.side * y, rack.zoom) for bay, x in enumerate(middles) for y in climb[:: (-1) ** bay]]],
    }
    fill_index(
        **{
            f"v{n}": simulate_video(labels, path, f"2031-06-01T1{n}:00:00")
            for n, path in enumerate(paths[rack.flight_path])
        }
    )


def build_outdated_register(contents, rack, rng):
    """Return `contents` as a register with two swaps of neighbours, one item added and one removed."""
    expected, locations = dict(contents), list(contents)
    for index in rng.sample(range(len(locations)), 2):
        first, second = locations[index], locations[index - rng.choice([1, len(rack.heights)])]
        expected[first], expected[second] = expected[second], expected[first]
    added, removed = rng.sample(locations, 2)
    return {location: " ".join(items) for location, items in (expected | {added: [], removed: ["SKU-9999"]}).items()}


def score_locations(rack, seed):
    rng = random.Random(seed)
    labels, contents = build_rack(rack, rng)
    Path("flights.db").unlink(missing_ok=True)
    index_flights(rack, labels)
    rows, printed = (
        run_location_check(build_outdated_register(contents, rack, rng)).codes,
        {label.text for label in labels},
    )
    for location, items in contents.items():
        statuses, observed_items = zip(*((row.status, row.found) for row in rows if row.code == location))
        if "doubtful" in statuses:
            yield "doubtful"
        elif location not in printed or "not-seen" in statuses:
            yield "right" if location not in printed and set(statuses) == {"not-seen"} else "wrong"
        else:
            yield "right" if set(filter(None, observed_items)) == set(items) else "wrong"


@pytest.mark.parametrize("name", RACKS)
def test_no_location_is_wrong_and_few_are_doubtful(name):
    counts = Counter(score for seed in range(4) for score in score_locations(RACKS[name], seed))
    assert counts["wrong"] == 0
    assert counts["doubtful"] <= 0.03 * counts["right"]
