"""Builds indexes from scripted signs, without OCR."""

import json
from pathlib import Path

from signscout.catalog.connection import open_index
from signscout.catalog.records import Flight, FlightContents
from signscout.formats.sign import GeotaggedSign
from signscout.tests.scripted import make_tracked_sign, make_tracked_word
from signscout.tests.support import run_command


def make_text_sign(text, time_s=1.0, **word_fields):
    parts = enumerate(text.split())
    return make_tracked_sign(
        *(make_tracked_word(part, 100.0 + 90 * word_index, time_s=time_s, **word_fields) for word_index, part in parts)
    )


def make_flight(name, **changes):
    return Flight(name, Path(f"{name}.mp4").absolute(), "recipe", 60.0, 60.0, "")._replace(**changes)


def fill_index(path="flights.db", flight_fields=(), **flights):
    """Write `flights`, a list of signs by name, to the index at `path`. `flight_fields` applies to each Flight."""
    with open_index(Path(path), writing=True) as index, index.begin_write():
        for name, signs in flights.items():
            entries = [entry if isinstance(entry, GeotaggedSign) else GeotaggedSign(entry) for entry in signs]
            index.insert_flight(make_flight(name, **dict(flight_fields)), FlightContents(entries))


def find_hits(capsys, *words):
    status = run_command("find", *words, "--json")
    hits = json.loads(capsys.readouterr().out)["hits"]
    assert status == (0 if hits else 1)
    return [(Path(hit["video"]).stem, hit["text"], hit["exact"]) for hit in hits]
