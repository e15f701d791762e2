"""Evaluates the full pipeline on labelled photos: the recall of legible words, and the wrong words per photo.

python -m signscout.evaluate.photos PHOTOS [--effort high] [--weights DIR]
python -m signscout.evaluate.photos PHOTOS --peer rapidocr

It uses the last seventh of the photos, which is held out from training.
Words of under three characters are ignored. Wrong words include correct recognitions of text labelled illegible.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signscout.evaluate import peers
from signscout.model.photos.dataset import split_by_collection
from signscout.model.photos.labels import Photo, read_photos
from signscout.model.weights import load_networks
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.interface import Networks
from signscout.query.normalization import split_words

_MIN_WORD_LENGTH = 3


class PhotoScores(NamedTuple):
    correct: int
    words: int
    wrong: int
    photos: int

    def __str__(self) -> str:
        recall = self.correct / max(1, self.words)
        return (
            f"{recall:.1%} of {self.words} words read exactly, and {self.wrong / self.photos:.2f} wrong words a photo"
        )


def create_signscout_engine(networks: Networks, effort: str) -> peers.Engine:
    def recognize_text(image: np.ndarray) -> str:
        scan = FrameScanner(networks, Settings(EFFORTS[effort]), Stats(), lambda: None)
        scan.update_tracks(scan.process_frame(Frame.from_image(image))[1])
        return " ".join(sign.text for sign in scan.finish_tracks().signs)

    return recognize_text


def evaluate_photos(
    photos: Sequence[Photo], engine: Callable[[np.ndarray], str], min_length: int = _MIN_WORD_LENGTH
) -> PhotoScores:
    def count_words(text: str) -> Counter[str]:
        return Counter(word for word in split_words(text) if len(word) >= min_length)

    right = words = wrong = 0
    for photo in photos:
        truth = count_words(" ".join(label.text or "" for label in photo.labels))
        recognized = count_words(engine(photo.pixels))
        right, words, wrong = (
            right + (recognized & truth).total(),
            words + truth.total(),
            wrong + (recognized - truth).total(),
        )
    return PhotoScores(right, words, wrong, len(photos))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--effort", choices=EFFORTS, default="normal")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--peer", choices=("rapidocr", "tesseract"))
    arguments = parser.parse_args()
    engine = (
        getattr(peers, f"create_{arguments.peer}_engine")()
        if arguments.peer
        else create_signscout_engine(load_networks("onnx", 1, arguments.weights), arguments.effort)
    )
    print(evaluate_photos(split_by_collection(read_photos(arguments.photos))[1], engine))


if __name__ == "__main__":
    main()
