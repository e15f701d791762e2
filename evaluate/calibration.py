"""Fits the logistic regression that calibrates a word's confidence, and prints its reliability.

python -m signscout.evaluate.calibration PHOTOS [--weights DIR] [--single] [--write NETWORK]

It uses the held-out photos, and synthetic posters, tags and single characters in held-out fonts.
Recognitions of text that is labelled illegible are ignored.
There is one fit for the words of a single attempt, and one for the words that are fused from several. With PaddleOCR's
weights, the second is the _FUSED_CALIBRATION of pipeline/vision/paddle.py.
"""

from __future__ import annotations

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from signscout.model import weights
from signscout.model.photos.dataset import split_by_collection
from signscout.model.photos.labels import Label, read_photos
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.posters import render_character_photo, render_poster_photo, render_tag_photo
from signscout.model.weights.signature import LARGE_RECOGNIZER
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.text import extract_alphanumeric, is_code, normalize_text
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.decoding import evaluate_logistic
from signscout.pipeline.vision.interface import Networks
from signscout.pipeline.vision.word_recognition import WordRecognition
from signscout.query.normalization import split_words

_BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.01)


def label_recognitions(
    networks: Networks, image: np.ndarray, labels: Sequence[Label], settings: Settings
) -> Iterator[tuple[WordRecognition, bool]]:
    _, result = FrameScanner(networks, settings, Stats(), lambda: None).process_frame(Frame.from_image(image))
    for word in (word for word in result.words if not word.is_truncated):
        distances = (cv2.pointPolygonTest(label.outline.astype(np.float32), word.box[:2], True) for label in labels)
        nearby_texts = [
            label.text or "" for label, distance in zip(labels, distances) if distance > -word.box.height / 2
        ]
        is_correct = any(_matches_label(word, text) for text in nearby_texts)
        if is_correct or all(nearby_texts):
            yield word, is_correct


def _matches_label(word: WordRecognition, label: str) -> bool:
    """Return whether `word` matches `label`. Spaces within a code are often ambiguous, so they are ignored."""
    parts = split_words(label)
    spans = {"".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)}
    if not is_code(word.normalized_text + word.normalized_line_text):
        return word.alphanumeric_text in (
            *parts,
            *(extract_alphanumeric(normalize_text(token)) for token in label.split()),
        )
    return word.alphanumeric_text in spans or (bool(label) and extract_alphanumeric(word.normalized_line_text) in spans)


def fit_logistic(features: np.ndarray, targets: np.ndarray) -> list[float]:
    """Return logistic regression coefficients for `targets`, by Newton's method with L2 regularization."""
    coefficients = np.zeros(features.shape[1])
    for _ in range(25):
        probabilities = 1 / (1 + np.exp(-features @ coefficients))
        hessian = (features.T * probabilities * (1 - probabilities)) @ features + np.eye(len(coefficients))
        coefficients += np.linalg.solve(hessian, features.T @ (targets - probabilities) - coefficients)
    return coefficients.round(2).tolist()


def print_reliability(name: str, probabilities: np.ndarray, targets: np.ndarray) -> None:
    bins = ((probabilities >= low) & (probabilities < high) for low, high in zip(_BINS, _BINS[1:]))
    cells = (
        f"{probabilities[mask].mean():.2f}: {targets[mask].mean():.0%} of {mask.sum()}" for mask in bins if mask.any()
    )
    print(f"{name:14}", " | ".join(cells))


def fit_and_report(words: Sequence[tuple[str, WordRecognition, bool]]) -> list[float]:
    """Return the coefficients for `words` (set name, word, is correct), and print the reliability before and after."""
    names, recognitions, correct_flags = zip(*words)
    features, targets = np.array([word.features for word in recognitions]), np.array(correct_flags)
    coefficients, is_code_word = fit_logistic(features, targets), np.array([word.is_code for word in recognitions])
    masks = {name: np.array(names) == name for name in dict.fromkeys(names)} | {
        "words": ~is_code_word,
        "codes": is_code_word,
    }
    in_use = np.array([word.confidence for word in recognitions])
    refitted = np.array([evaluate_logistic(coefficients, row) for row in features])
    for title, probabilities in (("in use", in_use), (f"refitted: {coefficients}", refitted)):
        print(title)
        for name, mask in masks.items():
            print_reliability(name, probabilities[mask], targets[mask])
    return coefficients


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("photos", type=Path)
    add("--corpus", type=Path, default=Path("build/corpus"))
    add("--weights", type=Path)
    add("--drawn", type=int, default=250, help="the number of synthetic posters, and of tags")
    add("--single", action="store_true", help="fit the first stage alone, and not the fused words")
    add("--write", choices=("recognizer", LARGE_RECOGNIZER), help="store the fit in this network's model card")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    networks, corpus = weights.load_networks("onnx", 1, arguments.weights), Corpus(arguments.corpus, held_out=True)
    settings = Settings(Settings().effort._replace(recognizer_count=1)) if arguments.single else Settings()
    rng = random.Random("calibration")
    sets = {
        "photos": ((photo.pixels, photo.labels) for photo in split_by_collection(read_photos(arguments.photos))[1]),
        "posters": (render_poster_photo(rng, corpus) for _ in range(arguments.drawn)),
        "tags": (render_tag_photo(rng, corpus) for _ in range(arguments.drawn)),
        "characters": (render_character_photo(rng, corpus) for _ in range(arguments.drawn // 2)),
    }
    words = [
        (name, *pair)
        for name, examples in sets.items()
        for example in examples
        for pair in label_recognitions(networks, *example, settings)
    ]
    print_reliability("all, in use", *map(np.array, zip(*((word.confidence, flag) for _, word, flag in words))))
    feature_count = max(len(word.features) for _, word, _ in words)  # a fused word has more
    coefficients = fit_and_report([entry for entry in words if len(entry[1].features) == feature_count])
    if name := arguments.write:
        key = "calibration" if arguments.single else "fused_calibration"
        model_card = weights.load_model_card(name, arguments.weights) | {key: coefficients}
        Path(arguments.weights or weights.__path__[0], f"{name}.json").write_text(
            json.dumps(model_card, indent=1) + "\n"
        )


if __name__ == "__main__":
    main()
