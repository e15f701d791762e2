"""Evaluates the recognizer alone on cropped words, with one pass each: the fraction that is exactly correct.

python -m signscout.evaluate.words words.zip    # images, and a labels.tsv of FILE<tab>WORD
"""

from __future__ import annotations

import argparse
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from signscout.model.weights import load_networks
from signscout.pipeline.box import Box
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.stats import Stats
from signscout.pipeline.text import extract_alphanumeric, fold_text
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.interface import Networks
from signscout.pipeline.vision.lexicon import Lexicon

_CAP_HEIGHT_FRACTION = 0.6  # cap height / crop height; no detector runs here to measure it


def read_crop(networks: Networks, image: np.ndarray) -> str:
    height, width = image.shape[:2]
    line = Box(width / 2, height / 2, max(1.0, width - 0.6 * height), _CAP_HEIGHT_FRACTION * height)
    recognizer = networks.recognizer(Lexicon(networks.english), EFFORTS["normal"], Stats())
    return "".join(
        word.printed for word in recognizer.recognize_line(Frame.from_image(image), Detection(line, 1.0)).words
    )


def load_labelled_crops(path: Path) -> Iterator[tuple[np.ndarray, str]]:
    with zipfile.ZipFile(path) as archive:
        for row in archive.read("labels.tsv").decode().splitlines():
            name, _, word = row.partition("\t")
            image = cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_COLOR)
            assert image is not None, f"{name} is not a decodable image"
            yield image, word


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archives", type=Path, nargs="+")
    parser.add_argument("--weights", type=Path)
    arguments = parser.parse_args()
    networks = load_networks("onnx", 1, arguments.weights)
    normalizers: dict[str, Callable[[str], str]] = {
        "in capitals and digits": lambda text: extract_alphanumeric(fold_text(text)),
        "with their case": extract_alphanumeric,
        "with punctuation too": str,
    }
    for path in arguments.archives:
        pairs = [(read_crop(networks, crop), word) for crop, word in load_labelled_crops(path)]
        accuracies = (
            f"{np.mean([normalize(actual) == normalize(expected) for actual, expected in pairs]):.1%} {description}"
            for description, normalize in normalizers.items()
        )
        print(f"{path.name}, {len(pairs)} words:", ", ".join(accuracies))


if __name__ == "__main__":
    main()
