"""Generates a simulated flight along a warehouse rack, with its telemetry and two outdated registers.

python -m signscout.evaluate.rack build/stock
"""

from __future__ import annotations

import argparse
import csv
import datetime
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from stdnum import ean

from signscout.evaluate.clips import paint_sign, paste_sign, write_clip

MISSING = ("A-03-02", "A-06-01")  # in the register, and not on the rack
UNEXPECTED = ("A-05-02",)  # on the rack, and not in the register
_BAYS, _BAY_PX, _BEAMS_Y = 8, 400, {2: 200, 1: 460}  # each beam's y, by level
_LOCATIONS = {f"A-{bay + 1:02}-{level:02}": (bay, level) for bay in range(_BAYS) for level in sorted(_BEAMS_Y)}
# A pallet's id is the index of its registered location. Since registration, two were swapped, one was moved, one was
# removed, and an unregistered one was added.
_REGISTERED = {
    location: pallet_id
    for pallet_id, location in enumerate(_LOCATIONS)
    if location not in ("A-04-02", "A-07-01", "A-08-01")
}
_CHANGES = {"A-01-02": 2, "A-02-01": 1, "A-04-01": None, "A-04-02": 6, "A-05-01": None, "A-07-01": 37}
_SIZE, _RATE, _PIXELS_PER_SECOND = (960, 540), 10, 240
_GOODS = ("Bearings", "Gaskets", "Filters", "Cable", "Valves", "Paint", "Fuses", "Hoses")
_TAKE_OFF = datetime.datetime(2031, 5, 17, 14, 26)
_DEGREES_PER_PIXEL = 6e-8  # a bay is then about 2.7 m


def make_rack(output_directory: Path, labels_above: bool = False, gs1: bool = False) -> None:
    """Write rack.mp4, rack.SRT, register.csv (the locations) and pallets.csv (their expected pallets)."""
    pallet_ids = {
        location: pallet_id for location, pallet_id in {**_REGISTERED, **_CHANGES}.items() if pallet_id is not None
    }
    rack = _draw_rack(
        {location: format_pallet_code(pallet_id, gs1) for location, pallet_id in pallet_ids.items()}, labels_above, gs1
    )
    lefts = range(0, rack.shape[1] - _SIZE[0], _PIXELS_PER_SECOND // _RATE)
    output_directory.mkdir(parents=True, exist_ok=True)
    images = (cv2.blur(rack[:, left : left + _SIZE[0]], (1 if gs1 else 2, 1)) for left in lefts)
    write_clip(output_directory / "rack.mp4", images, _RATE, gop_length=_RATE)
    (output_directory / "rack.SRT").write_text("".join(_generate_cues(len(lefts) // _RATE + 1)))
    goods = [(location, _GOODS[(3 * bay + level) % len(_GOODS)]) for location, (bay, level) in _LOCATIONS.items()]
    _write_csv(
        output_directory / "register.csv",
        [("Location", "Contents"), *(row for row in goods if row[0] not in UNEXPECTED)],
    )
    pallets = [
        (location, format_pallet_code(_REGISTERED[location], gs1) if location in _REGISTERED else "")
        for location in _LOCATIONS
    ]
    _write_csv(output_directory / "pallets.csv", [("Location", "Pallet"), *pallets])


def format_pallet_code(pallet_id: int, gs1: bool = False) -> str:
    """Return the code of `pallet_id`. With `gs1` it is an SSCC, with a company prefix reserved for examples."""
    if not gs1:
        return f"PL{4810 + 7 * pallet_id}"
    digits = f"39521234{4810 + 7 * pallet_id:09}"
    return digits + ean.calc_check_digit(digits)


def _write_csv(path: Path, rows: list[tuple[str, str]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def _draw_rack(pallets: dict[str, str], labels_above: bool, gs1: bool) -> np.ndarray:
    """Return a panorama of the rack with `pallets`. `labels_above` flips it vertically, except for the text."""
    margin, rng = _SIZE[0] // 2, np.random.default_rng(0)
    rack = np.full((_SIZE[1], 2 * margin + _BAYS * _BAY_PX, 3), (62, 56, 54), np.uint8)
    labels = []
    for location, (bay, level) in _LOCATIONS.items():
        x, y = margin + bay * _BAY_PX, _BEAMS_Y[level]
        if location not in MISSING:
            labels.append((paint_sign([location], 22, background=(120, 230, 245)), x + _BAY_PX / 2, y + 2))
        if location in pallets:
            left, top, width = x + rng.integers(30, 70), y - rng.integers(170, 190), rng.integers(270, 310)
            rack[top:y, left : left + width] = np.add((90, 135, 175), rng.integers(-20, 20))  # a carton
            label = _draw_gs1_label(pallets[location]) if gs1 else paint_sign([pallets[location]], 18)
            labels.append((label, left + width / 2 + rng.integers(-10, 10) * (1 if gs1 else 5), y - 130))
    for y in _BEAMS_Y.values():
        rack[y - 30 : y + 34] = (25, 105, 215)
    for x in range(margin, margin + _BAYS * _BAY_PX + 1, 2 * _BAY_PX):
        rack[:, x - 12 : x + 12] = (150, 70, 35)
    rack = rack[::-1].copy() if labels_above else rack
    for label, along, down in labels:
        paste_sign(rack, label, along, _SIZE[1] - down if labels_above else down, rng.normal(0, 1))
    return rack


def _draw_gs1_label(sscc: str) -> np.ndarray:
    """Return a GS1-128 label for `sscc` with no caption, so that only the barcode can be read."""
    import zxingcpp

    symbol = zxingcpp.create_barcode(f"(00){sscc}", zxingcpp.BarcodeFormat.Code128, gs1=True)
    row = np.array(zxingcpp.write_barcode_to_image(symbol, scale=2))[10]
    return cv2.cvtColor(np.pad(np.tile(row, (50, 1)), ((8,), (0,)), constant_values=255), cv2.COLOR_GRAY2BGR)


def _generate_cues(seconds: int) -> Iterator[str]:
    """Yield `seconds` SRT cues in DJI's format, for a flight heading east-north-east."""
    for second in range(seconds):
        east = second * _PIXELS_PER_SECOND * _DEGREES_PER_PIXEL
        position = f"[latitude: {10.5 + east / 8:.6f}] [longitude: {east - 20.25:.6f}] [rel_alt: 2.500 abs_alt: 30.500]"
        timestamp = _TAKE_OFF + datetime.timedelta(seconds=second)
        yield f"{second + 1}\n00:00:{second:02},000 --> 00:00:{second + 1:02},000\n{timestamp}.000\n{position}\n\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--labels-above", action="store_true", help="put each location's label above its pallet")
    parser.add_argument("--gs1", action="store_true", help="label the pallets with GS1-128 barcodes, not text")
    make_rack(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
