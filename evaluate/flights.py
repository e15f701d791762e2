"""Generates a simulated flight along a corridor, with its questions and ground truth.

python -m signscout.evaluate.flights build/demo --stops 5
"""

from __future__ import annotations

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from signscout.evaluate.clips import Colour, paint_sign, paste_sign, write_clip
from signscout.formats.answers import format_answer_line
from signscout.query.normalization import split_words

RATE = 30
_ROOMS = """\
Optics Lab, Staff Kitchen, Seminar Room, Server Closet, Print Shop, Quiet Study, Loading Dock, First Aid,
Visitor Lounge, Boiler Plant, Map Archive, Design Studio"""
_POSTERS = """\
Robot Club/Meets Friday, Jazz Concert/Tickets Here, Blood Drive/March 14, Wet Paint/Keep Clear,
Chess Night/Bring Friends, Lost Glove/Call 5550, Spring Picnic/Free Lunch, Guest Lecture/Deep Oceans,
Bake Sale/Noon Today, Film Society/Silent Comedy, Winter Choir/Voices Wanted, Bike Repair/Every Monday"""
_PLATE_COLOURS: list[tuple[Colour, Colour]] = [((240, 240, 240), (90, 50, 30)), ((30, 30, 30), (190, 215, 225))]
_POSTER_COLOURS: list[tuple[Colour, Colour]] = [
    ((40, 40, 170), (225, 245, 250)),
    ((60, 150, 40), (190, 70, 200)),  # equal in luma, so they differ only in hue
    ((120, 230, 250), (70, 60, 50)),
]
_ABSENT_WORD = "AQUARIUM"


class Stop(NamedTuple):
    plate: list[str]  # the door plate's lines
    poster: list[str]  # may be empty


def make_flight(
    output_directory: Path, stops: int = 5, seed: int = 0, height: int = 720, keyframe_s: float = 1.0
) -> None:
    """Write video.mp4, questions.txt and truth.txt to `output_directory`."""
    rng = random.Random(seed)
    choices = [str(number) for number in range(101, 990)], _ROOMS.split(","), _POSTERS.split(",")
    signs = zip(*(rng.sample(pool, stops) for pool in choices))
    route = [
        Stop([number, room.strip().upper()], poster.strip().split("/") if rng.random() < 0.7 else [])
        for number, room, poster in signs
    ]
    truth: dict[str, list[str] | None] = {}
    for stop in route:
        words = split_words(" ".join(stop.plate + stop.poster))
        question = rng.choice(words)
        truth[question] = [word for word in words if word != question]
    truth[_ABSENT_WORD] = None
    output_directory.mkdir(parents=True, exist_ok=True)
    write_clip(output_directory / "video.mp4", _render_frames(rng, route, height), RATE, round(keyframe_s * RATE))
    (output_directory / "questions.txt").write_text("; ".join(truth) + "\n")
    (output_directory / "truth.txt").write_text(format_answer_line(truth))


def _draw_panorama(rng: random.Random, route: list[Stop], height: int, spacing: int) -> np.ndarray:
    """Return a panorama of the corridor, with each stop of `route` centred in a section of `spacing` pixels."""
    shades = np.random.default_rng(rng.getrandbits(32)).normal(0, 4, (4, 8 * len(route), 1)) + (176, 190, 198)
    panorama = cv2.resize(shades.astype(np.uint8), (spacing * len(route), height), interpolation=cv2.INTER_CUBIC)
    panorama[height * 9 // 10 :] = (70, 80, 95)
    for index, stop in enumerate(route):
        x = (index + 0.5) * spacing
        panorama[height // 12 :, int(x - 1.05 * height) : int(x - 0.62 * height)] = (70, 105, 150)  # a door
        plate = paint_sign(stop.plate, height * rng.uniform(0.028, 0.04), *rng.choice(_PLATE_COLOURS))
        paste_sign(panorama, plate, x - 0.3 * height, height * rng.uniform(0.3, 0.5))
        if stop.poster:
            poster = paint_sign(stop.poster, height * rng.uniform(0.035, 0.048), *rng.choice(_POSTER_COLOURS))
            paste_sign(panorama, poster, x + 0.35 * height, height * rng.uniform(0.35, 0.55), rng.uniform(-8, 8))
    return panorama


def _render_frames(rng: random.Random, route: list[Stop], height: int) -> Iterator[np.ndarray]:
    """Yield frames that hover at each stop of `route`, then pan to the next with motion blur."""
    width, spacing = height * 16 // 9 // 2 * 2, 4 * height
    panorama, path = _draw_panorama(rng, route, height, spacing), []
    for index in range(len(route)):
        path += [index + 0.5] * round(RATE * rng.uniform(1.5, 3))
        if index < len(route) - 1:
            path += (index + 1 - np.cos(np.linspace(0, np.pi, 2 * RATE)) / 2).tolist()
    lefts = np.array(path) * spacing - width / 2 + height / 60 * np.sin(np.arange(len(path)) / 11)
    for left, speed in zip(lefts.astype(int), np.abs(np.gradient(lefts))):
        yield cv2.blur(panorama[:, left : left + width], (1 + int(speed / 3), 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--stops", type=int, choices=range(1, _ROOMS.count(",") + 2), default=5, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--height", type=int, default=720, help="of the frames, in pixels")
    parser.add_argument("--keyframe-s", type=float, default=1.0, help="the time between keyframes")
    make_flight(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
