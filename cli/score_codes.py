"""The part of `signscout score` that scores a code table."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import cv2

from signscout.cli.options import build_settings
from signscout.cli.tables import print_table
from signscout.cli.terminal import should_show_progress_bar, show_progress_bar
from signscout.evaluate.codes import EXACT, CodeScore, compare_scores, format_counts, score_files
from signscout.formats.code_table import read_code_table
from signscout.formats.files import check_writable
from signscout.pipeline.workers import compute_default_jobs

log = logging.getLogger("signscout")


def score_table(arguments: argparse.Namespace) -> int:
    settings = build_settings(arguments)
    codes_by_file = read_code_table(arguments.truth, arguments.inputs, arguments.column)
    if arguments.report:
        check_writable(arguments.report, [arguments.truth, *codes_by_file], arguments.force)
    cv2.setNumThreads(1)
    jobs = min(len(codes_by_file), arguments.jobs or compute_default_jobs())

    def score_weights(weights: Path | None) -> list[CodeScore]:
        with show_progress_bar(should_show_progress_bar(quiet=False)) as on_progress:
            return score_files(
                codes_by_file, settings._replace(weights=weights), jobs if jobs > 1 else None, on_progress
            )

    scores = score_weights(settings.weights)
    shipped_scores = score_weights(None) if arguments.weights and settings.weights else None
    _print_failures(scores)
    if shipped_scores:
        _print_changes(shipped_scores, scores)
    else:
        print(format_counts(scores))
    if spaced := next((score for score in scores if score.status != EXACT and " " in score.expected), None):
        log.info("%r is scored as one code; if it is several, separate them with semicolons", spaced.expected)
    if arguments.report:
        from signscout.evaluate.codes_report import write_codes_report

        write_codes_report(arguments.report, arguments.truth.name, scores, shipped_scores, settings.fps)
    return 0


def _print_failures(scores: Sequence[CodeScore]) -> None:
    rows = [
        (score.status, str(score.file), score.expected, score.text, f"{score.confidence:.2f}" if score.text else "")
        for score in scores
        if score.status != EXACT
    ]
    if rows:
        print_table(("status", "file", "expected", "read as", "confidence"), rows, "<<<<>")
        print()


def _print_changes(shipped_scores: Sequence[CodeScore], scores: Sequence[CodeScore]) -> None:
    changes = compare_scores(shipped_scores, scores)
    rows = [
        (change, str(after.file), after.expected, before.description, after.description)
        for change, pairs in changes._asdict().items()
        for before, after in pairs
    ]
    if rows:
        print_table(("change", "file", "expected", "shipped weights", "these weights"), rows, "<<<<<")
        print()
    print(f"shipped weights: {format_counts(shipped_scores)}")
    print(f"these weights:   {format_counts(scores)}; {len(changes.fixed)} fixed, {len(changes.broken)} broken")
