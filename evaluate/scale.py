"""Generates a large index of synthetic flights, and registers for it, to benchmark `find` and `check`.

python -m signscout.evaluate.scale build/scale    # flights.db, and register-10000.csv, register-100000.csv and so on
"""

from __future__ import annotations

import argparse
import itertools
import random
from pathlib import Path

from signscout.catalog.connection import open_index
from signscout.catalog.records import Flight, FlightContents
from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.box import Box, Region
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord

_SIGNS_PER_FLIGHT, _FLIGHT_S, _BAYS = 180, 300.0, 100
_CODE_COUNT = 110_000  # distinct codes in the warehouse
_REGISTER_SIZES = (10_000, 100_000, 1_000_000)


def make_code_index(output_directory: Path, flights: int) -> None:
    rng = random.Random(0)
    codes = [f"SKU-{serial}" for serial in rng.sample(range(10**6, 10**7), max(_REGISTER_SIZES))]
    output_directory.mkdir(parents=True, exist_ok=True)
    with open_index(output_directory / "flights.db", writing=True) as index, index.begin_write():
        for serial in range(flights):
            labels = (codes[rng.randrange(_CODE_COUNT)] for _ in range(_SIGNS_PER_FLIGHT))
            signs = [
                _build_carton_sign(code, sign_index * _FLIGHT_S / _SIGNS_PER_FLIGHT, serial)
                for sign_index, code in enumerate(labels)
            ]
            index.insert_flight(
                Flight(str(serial), Path(f"{serial}.mp4"), "", _FLIGHT_S, _FLIGHT_S, ""), FlightContents(signs)
            )
    for size in _REGISTER_SIZES:
        (output_directory / f"register-{size}.csv").write_text(
            "Tag,Note\n" + "".join(f"{code},in March\n" for code in codes[:size])
        )


def make_location_index(output_directory: Path, flights: int) -> None:
    """Write locations.db, with one flight per aisle, and locations.csv, in which every tenth pallet is a mismatch."""
    rows: list[str] = []
    with open_index(output_directory / "locations.db", writing=True) as index, index.begin_write():
        for aisle in range(flights):
            signs = []
            for bay, level in itertools.product(range(_BAYS), range(2)):
                location, pallet = f"R{aisle:03}-{bay:03}-{level}", 10**6 + len(rows)
                rows.append(f"{location},PL{pallet + (bay % 10 == 0)}\n")
                signs += [
                    _build_moving_sign(location, bay, 330 + 300 * level),
                    _build_moving_sign(f"PL{pallet}", bay, 170 + 300 * level),
                ]
            index.insert_flight(Flight(str(aisle), Path(f"{aisle}.mp4"), "", _BAYS, _BAYS, ""), FlightContents(signs))
    (output_directory / "locations.csv").write_text("Location,Pallet\n" + "".join(rows))


def _build_moving_sign(code: str, bay: int, y: float) -> GeotaggedSign:
    """Return a label that crosses the frame in three samples, one second and one bay apart."""
    trajectory = [(bay + step + 0.0, Box(1040 - 400 * step, y, 14 * len(code), 18)) for step in range(3)]
    time_s, box = trajectory[1]
    word = TrackedWord(code, code.replace("-", ""), 0.98, box, [(bay, bay + 2)], {}, trajectory=trajectory)
    return GeotaggedSign(TrackedSign([[word]], [], time_s, box.compute_bounds(), Region(0, 0, 1280, 720)))


def _build_carton_sign(code: str, time_s: float, aisle: int) -> GeotaggedSign:
    """Return a carton's label. Its code has one alternative hypothesis, because real recognitions have a few."""

    def build_word(text: str, x: float, y: float) -> TrackedWord:
        alphanumeric_text = text.replace("-", "")
        alternatives = {alphanumeric_text[:-1] + "O": 0.01} if text == code else {}
        return TrackedWord(
            text, alphanumeric_text, 0.98, Box(x, y, 14 * len(text), 18), [(time_s, time_s + 1)], alternatives
        )

    lines = [[build_word(code, 100, 20)], [build_word("QTY", 50, 50), build_word("24", 95, 50)]]
    position = Position(10.5 + aisle * 3e-5, -20.25 + time_s * 1e-5, None, None)
    return GeotaggedSign(TrackedSign(lines, [], time_s, Region(20, 10, 160, 50)), position)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--flights", type=int, default=1000)
    make_code_index(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
