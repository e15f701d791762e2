"""Finds a benchmark's case directories, and tabulates a solution's results on them."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from signscout.formats.media_discovery import VIDEO_SUFFIXES
from signscout.pipeline.errors import InputError

_QUESTION_NAMES, _TRUTH_NAMES = ("questions.txt", "question.txt"), ("truth.txt", "answer.txt")
_METRICS = {  # each metric's column title and format
    "correctness": ("correct", ".3f"),
    "precision": ("precise", ".3f"),
    "cpu_s": ("CPU s", ".2f"),
    "share_of_limit": ("of limit", ".1%"),
    "peak_mb": ("peak MB", ".0f"),
    "correctness_per_cpu_s": ("correct/CPU s", ".4f"),
}
log = logging.getLogger("signscout")


class Result(NamedTuple):
    solution: str
    case: str
    correctness: float = 0.0
    precision: float = 0.0
    cpu_s: float = 0.0
    share_of_limit: float = 0.0
    peak_mb: float = 0.0
    correctness_per_cpu_s: float = 0.0
    error: str = ""
    net_joules: float | None = None  # above idle; None if it was not measured


def find_case_directories(paths: Sequence[Path]) -> list[Path]:
    """Return the cases in `paths`. A directory that is not a case expands to its cases; files are ignored."""
    directories = []
    for path in paths:
        if path.is_dir():
            children = [
                child
                for child in sorted(path.iterdir())
                if child.is_dir() and _find_named_file(child, _QUESTION_NAMES + _TRUTH_NAMES)
            ]
            directories += children if children and not _find_named_file(path, _QUESTION_NAMES) else [path]
        elif not path.exists() or len(paths) == 1:
            raise InputError(f"{path} is not a directory with a video, questions.txt and truth.txt")
    if not directories:
        raise InputError("no case was given; a case is a directory with a video, questions.txt and truth.txt")
    return directories


def find_case_files(case: Path) -> tuple[Path, Path, Path]:
    """Return the video, questions and truth files of `case`."""
    questions, truth = _find_named_file(case, _QUESTION_NAMES), _find_named_file(case, _TRUTH_NAMES)
    return (
        _require_single(case, _find_videos(case), "video"),
        _require_single(case, questions, _QUESTION_NAMES[0]),
        _require_single(case, truth, _TRUTH_NAMES[0]),
    )


def format_titles(meter: str | None) -> tuple[str, ...]:
    """Return the table's column titles. `meter` names the source of the energy figures, if any."""
    joules = [] if meter is None else ["estimated J" if meter.startswith("estimate") else "net J"]
    return "case", "solution", *(title for title, _ in _METRICS.values()), *joules, ""


def format_cells(result: Result, meter: str | None) -> tuple[str, ...]:
    metrics = (format(getattr(result, name), format_spec) for name, (_, format_spec) in _METRICS.items())
    joules = [] if meter is None else ["-" if result.net_joules is None else f"{result.net_joules:.2f}"]
    return result.case, result.solution, *metrics, *joules, "failed" if result.error else ""


def compute_mean_result(results: Sequence[Result]) -> Result:
    """Return the mean of `results`. It has joules only if all of them do, so that solutions are comparable."""
    means = {name: mean(getattr(result, name) for result in results) for name in _METRICS}
    joules = [result.net_joules for result in results if result.net_joules is not None]
    return Result(
        results[0].solution, "mean", **means, net_joules=mean(joules) if len(joules) == len(results) else None
    )


def list_input_files(directory: Path) -> list[Path]:
    return (
        _find_videos(directory)
        + _find_named_file(directory, _QUESTION_NAMES)
        + _find_named_file(directory, _TRUTH_NAMES)
    )


def _find_named_file(directory: Path, names: Sequence[str]) -> list[Path]:
    return [directory / name for name in names if (directory / name).is_file()][:1]


def _find_videos(directory: Path) -> list[Path]:
    files = [path for path in sorted(directory.iterdir()) if path.is_file() and not path.name.startswith(".")]
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    return videos or [path for path in files if path.stem == "video"]


def _require_single(directory: Path, paths: list[Path], description: str) -> Path:
    if len(paths) != 1:
        raise InputError(f"{directory} has {'more than one' if paths else 'no'} {description}")
    return paths[0]
