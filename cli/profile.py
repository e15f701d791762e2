"""Measure a solution's energy: the idle power, its runs, the net joules of each stage, and the contest's score.

examples:
  signscout profile flight.mp4 questions.txt --truth truth.txt --meter wt310:TCPIP0::meter.lab::inst0::INSTR
  signscout profile flight.mp4 questions.txt --truth truth.txt --meter estimate --effort low --effort normal
  signscout profile flight.mp4 questions.txt --meter wt310:ASRL/dev/ttyUSB0::INSTR \\
      --command 'ssh pi python3 solution/ --stats'
"""

from __future__ import annotations

import argparse
import logging
import os
from pathlib import Path
from typing import Mapping

from signscout.cli.metering import add_timing_options, open_profiler
from signscout.cli.options import add_force_option, create_parser, parse_count
from signscout.cli.tables import format_table
from signscout.formats.answers import read_truth
from signscout.formats.files import check_writable, create_directory
from signscout.pipeline.effort import EFFORTS
from signscout.power import results
from signscout.power.meter import MeterError
from signscout.power.profiler import build_solution
from signscout.power.results import Figure
from signscout.power.spec import SPECS
from signscout.power.stages import STAGES, StageCost

_COMPARED_FIGURES = ("seconds", "net_joules", "correctness", "referee_score", "score_at_this_idle")
_FORWARDED_OPTIONS = ("threads", "crop", "weights")
log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("profile", __doc__)
    add, from_environment = parser.add_argument, os.environ.get("SIGNSCOUT_METER")
    add("video", type=Path, help="the flight")
    add("questions", type=Path, help="its question file")
    add("--meter", default=from_environment, required=not from_environment, metavar="SPEC", help=SPECS)
    add("--truth", type=Path, metavar="FILE", help="the expected answers, which correctness and the score need")
    add("--effort", choices=EFFORTS, action="append", default=[], help="run at this effort; repeat it to compare them")
    add("--runs", type=parse_count, default=3, metavar="N", help="the number of measurements (default: 3)")
    add(
        "--command",
        help="run this instead of signscout; it gets the two paths at its end, or at {video} and {questions}",
    )
    add("--remote", action="store_true", help="the command runs on another machine (assumed if it uses ssh)")
    add("--threads", type=parse_count, metavar="N", help="pass this option to the solution")
    add("--crop", metavar="X,Y,W,H", help="pass this option to the solution")
    add("--weights", metavar="DIR", help="pass this option to the solution")
    add_timing_options(parser)
    output_help = "the directory for the results (default: ./profile)"
    add("-o", "--output", type=Path, default=Path("profile"), metavar="DIR", help=output_help)
    add_force_option(parser)
    return parser.parse_args(argv)


def _format_value(value: float | None) -> str:
    return "-" if value is None else f"{value:.5g}"


def _format_summary(figures: Mapping[str, Figure]) -> str:
    rows = [
        (name.replace("_", " "), _format_value(value), "" if spread is None else f"{spread:.2g}", source)
        for name, (value, spread, source) in figures.items()
    ]
    return format_table([("per run", "mean", "spread", "source"), *rows], "<>><")


def _format_comparison(by_effort: Mapping[str, Mapping[str, Figure]]) -> str:
    def format_cell(figure: Figure) -> str:
        return _format_value(figure.value) + (f" +- {figure.spread:.2g}" if figure.spread else "")

    rows = [
        (effort, *(format_cell(figures[name]) for name in _COMPARED_FIGURES)) for effort, figures in by_effort.items()
    ]
    source = next(iter(by_effort.values()))["net_joules"].source
    titles = ("effort", *(name.replace("_", " ") for name in _COMPARED_FIGURES))
    return f"{format_table([titles, *rows], '<>>>>>')}\nsource of the energy: {source}"


def _format_stages(stages_by_effort: Mapping[str, Mapping[str, StageCost]]) -> str:
    """Return a table with a row for each stage, and a column of joules and one of percentages for each effort."""
    titles = [title for effort in stages_by_effort for title in (f"{effort} net joules".strip(), "share")]
    rows = [[stage] for stage in STAGES]
    for stages in stages_by_effort.values():
        for row, cost in zip(rows, stages.values()):
            row += "-" if cost.net_joules is None else f"{cost.net_joules:.3f}", f"{cost.fraction:.0%}"
    return format_table([["stage", *titles], *rows], "<" + ">" * len(titles))


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    truth, efforts = (
        read_truth(arguments.truth) if arguments.truth else None,
        list(dict.fromkeys(arguments.effort)) or [""],
    )
    directories = {effort: arguments.output / effort if len(efforts) > 1 else arguments.output for effort in efforts}
    options = {f"--{name}": str(value) for name in _FORWARDED_OPTIONS if (value := vars(arguments)[name])}
    summaries, stages_by_effort, failed = {}, {}, False
    try:
        with open_profiler(arguments) as profiler:
            run_arguments = arguments.video, arguments.questions, arguments.remote, arguments.time_limit, options
            solutions = {effort: build_solution(arguments.command, effort, *run_arguments) for effort in efforts}
            for directory in directories.values():
                create_directory(directory)
                for name in results.FILES:
                    check_writable(directory / name, force=arguments.force)
            for effort, solution in solutions.items():
                profile = profiler.profile_solution(solution, truth)
                summaries[effort], failed = results.summarize_profile(profile), failed or bool(profile.error)
                if stages := results.apportion_profile(profile, summaries[effort]):
                    stages_by_effort[effort] = stages
                results.write_files(directories[effort], profile, summaries[effort])
    except MeterError as error:
        log.error("%s", error)
        return 1
    print(_format_comparison(summaries) if len(efforts) > 1 else _format_summary(summaries[efforts[0]]))
    if stages_by_effort:
        print(f"\n{_format_stages(stages_by_effort)}\n{results.describe_stage_source(summaries[efforts[0]])}")
    elif not failed:
        log.info("no joules by stage: if --command runs signscout, add --stats to that command")
    log.info("written to %s", arguments.output)
    return 1 if failed else 0
