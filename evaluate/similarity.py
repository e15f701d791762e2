"""Fits the probability that two recognitions are the same text, on pairs of synthetic words in held-out fonts.

python -m signscout.evaluate.similarity    # prints the WEIGHTS for pipeline/tracking/similarity.py

Half the pairs are two renderings of one word. The rest are two words; two codes usually differ in one character.
Only pairs that were recognized differently, and not both with high confidence, need the model and are fitted.
"""

from __future__ import annotations

import argparse
import random
import string
from pathlib import Path

import cv2
import numpy as np

from signscout.evaluate.calibration import fit_logistic, print_reliability
from signscout.model.synth import camera
from signscout.model.synth.codes import generate_code
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.fonts import CAP_PX
from signscout.model.synth.typeset import Style, sample_plain_style, typeset_line
from signscout.model.weights import load_networks
from signscout.pipeline.box import Box
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.stats import Stats
from signscout.pipeline.tracking.similarity import compute_match_features
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.decoding import evaluate_logistic
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.interface import Networks
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.word_recognition import WordRecognition


def _generate_text_pair(rng: random.Random, corpus: Corpus) -> tuple[str, str]:
    length, is_code = rng.randint(3, 9), rng.random() < 0.5
    first, second = (
        generate_code(rng, length) if is_code else rng.choice(corpus.words_by_length[length]) for _ in "12"
    )
    if rng.random() < (0.6 if is_code else 0.05):
        index = rng.choice([index for index, character in enumerate(first) if character.isalnum()] or [0])
        pool = string.digits if first[index].isdigit() else string.ascii_uppercase
        second = first[:index] + rng.choice(pool.replace(first[index].upper(), "")) + first[index + 1 :]
    return first, second


def _recognize_rendering(
    rng: random.Random, corpus: Corpus, networks: Networks, text: str, style: Style
) -> WordRecognition | None:
    line = typeset_line(rng, corpus, text, style)
    image = cv2.copyMakeBorder(line.glyph_mask, 0, 0, 20, 20, cv2.BORDER_CONSTANT).astype(np.float32) * rng.uniform(
        0.1, 0.7
    )
    image = camera.apply_motion_blur(rng, image, rng.uniform(1, 1.3 * CAP_PX))
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 3)) + 40 + 2 * camera.sample_noise(rng, image.shape)
    box = Box(image.shape[1] / 2, len(image) / 2 + rng.gauss(0, 2), line.width, CAP_PX * rng.uniform(0.8, 1.25))
    recognizer = networks.recognizer(Lexicon(networks.english), EFFORTS["normal"], Stats())
    words = recognizer.recognize_line(
        Frame.from_image(camera.convert_to_uint8(image)), Detection(box, rng.uniform(0.6, 0.95))
    ).words
    return words[0] if len(words) == 1 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, default=Path("build/corpus"))
    parser.add_argument("--pairs", type=int, default=5000)
    arguments = parser.parse_args()
    networks, rng, corpus = load_networks("onnx"), random.Random("sameness"), Corpus(arguments.corpus, held_out=True)
    rows, truth = [], []
    for index in range(arguments.pairs):
        (text, second_text), style, is_same = (
            _generate_text_pair(rng, corpus),
            sample_plain_style(rng, corpus),
            index % 2,
        )
        first, second = (
            _recognize_rendering(rng, corpus, networks, rendered_text, style)
            for rendered_text in (text, text if is_same else second_text)
        )
        if (
            first
            and second
            and first.normalized_text != second.normalized_text
            and not (first.is_high_confidence and second.is_high_confidence)
        ):
            rows.append(compute_match_features(first, second))
            truth.append(is_same)
    coefficients = fit_logistic(np.array(rows), np.array(truth))
    print(f"WEIGHTS = {tuple(coefficients)}")
    print_reliability("the same", np.array([evaluate_logistic(coefficients, row) for row in rows]), np.array(truth))


if __name__ == "__main__":
    main()
