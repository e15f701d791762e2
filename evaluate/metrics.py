"""Evaluates the pipeline in-process on a directory with one of three kinds of ground truth."""

from __future__ import annotations

import math
import re
from collections import Counter
from pathlib import Path

from signscout.formats.answers import format_answer_line, parse_answers, read_truth
from signscout.pipeline.deadline import Deadline
from signscout.pipeline.scan import filter_reportable
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.tracking.duplicates import deduplicate_signs
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.pipeline.video_scan import VideoScanner
from signscout.pipeline.vision.interface import Networks
from signscout.query import aggregator
from signscout.query.score import score_answers

_CODE = re.compile(r"[A-Z0-9]+(-[A-Z0-9]+)+")


def evaluate_directory(directory: Path, networks: Networks, settings: Settings, stats: Stats) -> str:
    """Return the formatted score for the video or photos in `directory`, according to its ground-truth file:

    truth.txt     answers to questions, scored as correctness / precision
    printed.txt   the codes along a rack, scored as lost / repeated / invented
    truth.tsv     each file's name and codes, scored as the number read; O and 0 are equivalent
    """

    def scan_signs(video: Path) -> list[TrackedSign]:
        return VideoScanner(video, networks, settings, Deadline(math.inf), stats).collect_results().signs

    def read_reported_text(video: Path) -> str:
        return " ".join(sign.text for sign in deduplicate_signs(filter_reportable(scan_signs(video), settings)))

    if (directory / "truth.tsv").exists():
        rows = [row.split("\t") for row in (directory / "truth.tsv").read_text().splitlines()]
        texts = [(read_reported_text(directory / name), codes.split()) for name, codes, *_ in rows]
        return str(
            sum(
                _normalize_for_code(code, code) in _normalize_for_code(text, code)
                for text, codes in texts
                for code in codes
            )
        )
    video = next(directory.glob("video.*"))
    if (directory / "printed.txt").exists():
        expected, counts = (directory / "printed.txt").read_text().split(), Counter(read_reported_text(video).split())
        invented = sum(bool(_CODE.fullmatch(word)) for word in counts.keys() - set(expected))
        return f"{sum(not counts[code] for code in expected)}/{sum(counts[code] > 1 for code in expected)}/{invented}"
    truth = read_truth(directory / "truth.txt")
    answers = aggregator.answer_questions(list(truth), scan_signs(video))
    line = format_answer_line(
        {question: answer.words if answer.appearances else None for question, answer in answers.items()}
    )
    scores = score_answers(truth, parse_answers(line, Path("answers.txt")))
    return f"{scores.correctness:.3f}/{scores.precision:.3f}"


def _normalize_for_code(text: str, code: str) -> str:
    """Return `text` normalized for comparison with `code`. A decimal point counts only if `code` has one."""
    return re.sub("[^A-Z0-9.]" if "." in code else "[^A-Z0-9]", "", text.upper()).replace("O", "0")
