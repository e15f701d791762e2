"""Disables each mechanism of vision, tracking and sampling in turn, and prints the accuracy and the cost.

python -m signscout.evaluate.ablate DIRECTORY... [--only NAME...] [--effort low]

evaluate/metrics.py describes a directory's contents. Drawn is the number of evaluate/kinds.py's images that are
reported exactly. The cost on the directories is in decoded frames, and in G multiply-adds.
"""

from __future__ import annotations

import argparse
import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import cv2

from signscout.evaluate.kinds import KINDS, is_exact, recognize_samples
from signscout.evaluate.metrics import evaluate_directory
from signscout.model.weights import load_networks
from signscout.pipeline.box import Region
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.vision.word_recognition import WordRecognition

_IN_FRAME = WordRecognition.add_edge_occlusion
# For each mechanism, the attributes to patch under signscout.pipeline, and their replacements.
MECHANISMS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "gate": {"vision.detector.find_textured_regions": lambda yuv, *_: [Region(0, 0, *yuv.shape[1::-1])]},
    "hints": {"vision.detector._find_small_text_candidates": lambda *_: []},
    "coarse-look": {"vision.detector.PyramidDetector._detect_coarser": lambda *_: []},
    "quality": {"vision.suppression._compute_nms_score": lambda line: line.score},
    "joining": {"vision.suppression._join_boxes": lambda box, neighbour: box},
    "short-lines": {"vision.detector._MAX_SHORT_ASPECT": 0.0},
    "single-character": {"vision.recognizer.locate_single_character": lambda *_: None},
    "curves": {"vision.components._fit_arc": lambda *_: None},
    "neighbours": {"vision.spotter._MIN_REFERENCE_CHARACTERS": math.inf},
    "upside-down": {"vision.attempt._UPSIDE_DOWN_THRESHOLD": 1.0},
    "lengthening": {"vision.attempt.extend_detection": lambda *_: None},
    "underscores": {"vision.attempt._UNDERSCORE_THRESHOLD": 1.0},
    "fitting": {"vision.recognizer.refine_detection": lambda line, layout: line},
    "second-crops": {"vision.recognizer._needs_stage": lambda *_: False},
    "slant": {"vision.recognizer.estimate_slant": lambda *_: 0.0},
    "shadows": {"vision.recognizer.has_uneven_illumination": lambda *_: False},
    "merged-boxes": {"vision.suppression._MAX_ALTERNATIVES": 0},
    "stacked-letters": {"vision.recognizer.unstack_letters": lambda *_: None},
    "hidden-ends": {
        "vision.word_recognition.WordRecognition.add_edge_occlusion": lambda word, size: _IN_FRAME(
            word._replace(occlusion_probabilities=(0, 0)), size
        )
    },
    "doubles": {"vision.spotter._remove_duplicates": lambda lines: lines},
    "english": {"vision.lexicon._PRIOR_BY_RANK": (1.0,) * 4},
    "code-prior": {"vision.lexicon.Lexicon.is_code": lambda *_: False, "vision.lexicon._AMBIGUOUS_ODDS": 1.0},
    "known-spaces": {"vision.decoding._KNOWN_WORD_ODDS": 1.0},
    "paper": {"tracking.grouping._MAX_LUMA_DIFFERENCE": -1.0},
    "occluded-signs": {"tracking.tracks._OCCLUSION_THRESHOLD": 1.0},
    "conflicts": {"tracking.association._CONFLICT_PENALTY": 0.0},
    "pieces": {
        f"tracking.{module}.locate_fragment": lambda *_: None for module in ("association", "similarity", "tracks")
    },
    "by-position": {"tracking.association.Association.match_by_position": lambda *_: None},
    "camera-motion": {"tracking.tracker.estimate_camera_motion": lambda *_: None},
    "suppression": {"tracking.signs._suppress_overlaps": lambda tracks: tracks},
    "returns": {"tracking.duplicates.is_duplicate": lambda *_: False},
    "skipping": {"video.keyframe_sampling.KeyframeSampler._can_skip_between": lambda *_: False},
    "passing": {"vision.frame_result.FrameResult.has_transient_text": lambda *_: False},
    "smears": {"vision.frame_result.FrameResult.is_motion_blurred": lambda *_: False},
}


@contextmanager
def disable_mechanism(name: str) -> Iterator[None]:
    with ExitStack() as patches:
        for target, replacement in MECHANISMS[name].items():
            patches.enter_context(mock.patch(f"signscout.pipeline.{target}", replacement))
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="*")
    parser.add_argument("--only", nargs="+", choices=MECHANISMS, default=list(MECHANISMS), metavar="NAME")
    parser.add_argument("--effort", choices=EFFORTS, default="normal")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--drawn", type=int, default=50, help="the number of synthetic images of each kind")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    logging.disable(logging.WARNING)
    networks, settings = load_networks("onnx", 1, arguments.weights), Settings(EFFORTS[arguments.effort])
    print(
        "| Switched off",
        *(directory.name for directory in arguments.directories),
        "Drawn",
        "Frames",
        "Work |",
        sep=" | ",
    )
    for name in arguments.only:
        stats = Stats()
        with disable_mechanism(name):
            cells = [evaluate_directory(directory, networks, settings, stats) for directory in arguments.directories]
            exact_count = sum(
                is_exact(kind, *pair)
                for kind in KINDS
                for pair in recognize_samples(kind, arguments.drawn, networks, settings)
            )
        work = stats.counts["frames decoded"], f"{stats.counts['multiply-adds'] / 1e9:.0f} |"
        print(f"| {name}", *cells, exact_count, *work, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
