"""Score the codes that are read in photos against a table, or an answer file against the truth.

A table has a file name and an expected code in each row. Each code is exact, misread or missed. An answer file gets
its correctness, as the referee computes it, and its precision.

examples:
  signscout score codes.csv photos/ --report failures.html
  signscout score codes.csv photos/ --weights my-weights/
  signscout score truth.txt answers.txt
  signscout score truth.txt answers.txt --power power.csv
"""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from signscout.cli.options import (
    add_force_option,
    add_jobs_option,
    add_video_options,
    create_parser,
    parse_non_negative,
)
from signscout.cli.tables import format_table
from signscout.formats.answers import read_answers, read_truth
from signscout.pipeline.video.source import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from signscout.power import referee
from signscout.power.logs import EnergyLog, read_energy_log
from signscout.power.process import ERRORS
from signscout.query.score import Credit, Scores, score_answers

log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("score", __doc__)
    parser.add_argument("truth", type=Path, help="a table of files and codes, or the expected answers")
    parser.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="photos, videos and directories, or one answer file"
    )
    add = parser.add_argument_group("for an answer file").add_argument
    add("--power", type=Path, metavar="FILE", help="power.csv, wt310.csv or a Yokogawa export, for the official score")
    add(
        "--idle-watts", type=parse_non_negative, metavar="W", help=f"the idle power (default: {referee.IDLE_WATTS:.3f})"
    )
    add = parser.add_argument_group("for a table").add_argument
    add("--column", metavar="NAME", help="the code column, by name or letter")
    add("--report", type=Path, metavar="FILE.html", help="write a page with an image of each failure")
    add_video_options(parser, barcodes=False)
    add_jobs_option(parser)
    add_force_option(parser)
    arguments = parser.parse_intermixed_args(argv)
    first, *extra_inputs = arguments.inputs
    is_media = first.is_dir() or first.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES
    is_missing_directory = not first.exists() and not first.suffix and not arguments.power
    arguments.is_table = bool(extra_inputs) or is_media or (is_missing_directory and arguments.truth.suffix != ".txt")
    if arguments.is_table and arguments.power:
        parser.error("--power is for an answer file, not for photos")
    if not arguments.is_table and (arguments.weights or arguments.report or arguments.column):
        parser.error(f"--weights, --report and --column are for photos, but {first} is not a photo or a directory")
    if arguments.idle_watts is not None and not arguments.power:
        parser.error("--idle-watts needs --power")
    return arguments


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    if arguments.is_table:
        from signscout.cli.score_codes import score_table

        return score_table(arguments)
    truth, answers_path = read_truth(arguments.truth), arguments.inputs[0]
    energy = read_energy_log(arguments.power) if arguments.power else None
    if energy and energy.error and not answers_path.exists():  # a failed run may write no answer file
        return _print_official(0.0, energy, 0.0)
    scores = score_answers(truth, read_answers(answers_path))
    _print_scores(scores)
    idle_watts = referee.IDLE_WATTS if arguments.idle_watts is None else arguments.idle_watts
    return _print_official(scores.correctness, energy, idle_watts) if energy else 0


def _print_scores(scores: Scores) -> None:
    def format_score(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    def format_inexact(credits: list[Credit]) -> str:
        return " ".join(credit.word for credit in credits if credit.similarity < 1)

    rows = [
        (
            entry.question,
            format_score(entry.correctness),
            format_score(entry.precision),
            format_inexact(entry.true_words),
            format_inexact(entry.reported),
        )
        for entry in scores.questions
    ]
    print(format_table([("question", "correct", "precise", "not read exactly", "wrong or extra"), *rows], "<>><<"))
    print(f"\ncorrectness {scores.correctness:.6f}\nprecision   {scores.precision:.6f}")


def _print_official(correctness: float, energy: EnergyLog, idle_watts: float) -> int:
    if energy.error:
        log.warning("the referee recorded %s: %s", energy.error, ERRORS.get(energy.error, "an unknown error"))
        print(f"score       0 ({energy.error})")
        return 0
    net_wh = referee.compute_net_energy_wh(energy.gross_wh, energy.seconds, idle_watts)
    print(f"energy      {energy.gross_wh:.6g} Wh in {energy.seconds:g} s ({energy.source})")
    print(f"net energy  {net_wh:.6g} Wh, above an idle of {idle_watts:.4g} W")
    official = referee.compute_official_score(correctness, net_wh)
    if official is None:
        log.error("no score: the net energy is not above zero. Is idle power lower here? Give it with --idle-watts")
        return 1
    print(f"score       {official:.5f}")
    return 0
