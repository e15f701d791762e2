"""Measure accuracy and cost on cases. A case is a directory with a video, questions.txt and truth.txt.

examples:
  signscout bench cases/* --report bench.html
  signscout bench cases --runs 3 --peer 'theirs=python3 other/main.py' --json > results.json
"""

from __future__ import annotations

import argparse
import itertools
import json
import logging
import signal
from contextlib import nullcontext
from pathlib import Path

from signscout.cli.metering import add_timing_options, open_profiler
from signscout.cli.options import add_force_option, create_parser, parse_count
from signscout.cli.tables import format_table
from signscout.evaluate import bench
from signscout.evaluate.bench_report import write_bench_report
from signscout.formats.files import check_writable
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.errors import InputError
from signscout.power import process
from signscout.power.bench import measure_and_score
from signscout.power.meter import MeterError
from signscout.power.spec import SPECS

FORMAT = 1
log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("bench", __doc__)
    add = parser.add_argument
    add("directories", type=Path, nargs="+", metavar="DIR", help="a case, or a directory of cases")
    add("--effort", choices=EFFORTS, action="append", default=[], help="run at this effort; repeat it to compare them")
    peer = "also run another solution, with the video's and the questions' paths as its last arguments"
    add("--peer", action="append", default=[], metavar="NAME=COMMAND", help=peer)
    add("--runs", type=parse_count, default=1, metavar="N", help="give the median cost of N runs (default: 1)")
    add("--meter", metavar="SPEC", help=f"add each run's joules, from {SPECS}")
    add_timing_options(parser)
    add("--json", action="store_true", help="print JSON, not a table")
    add("--report", type=Path, metavar="FILE.html", help="write a page of every case, the worst first")
    add_force_option(parser)
    return parser.parse_args(argv)


def _build_solution_commands(efforts: list[str], peers: list[str]) -> dict[str, list[str]]:
    solutions = {f"signscout {effort}": [*process.OURS, "--effort", effort] for effort in efforts}
    solutions = solutions or {"signscout": process.OURS}
    for name, _, command in (peer.partition("=") for peer in peers):
        if not name or not command or name in solutions:
            raise InputError("give each --peer as NAME=COMMAND, with a unique NAME")
        solutions[name] = process.split_command(command)
    return solutions


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the child is stopped
    solutions = _build_solution_commands(arguments.effort, arguments.peer)
    directories = bench.find_case_directories(arguments.directories)
    if arguments.report:
        check_writable(
            arguments.report,
            [path for directory in directories for path in bench.list_input_files(directory)],
            arguments.force,
        )
    runs = []
    try:
        with open_profiler(arguments) if arguments.meter else nullcontext() as profiler:
            for directory, (name, command) in itertools.product(directories, solutions.items()):
                log.info("running %s on %s", name, directory)
                runs.append(measure_and_score(name, command, directory, arguments.runs, arguments.time_limit, profiler))
                if failure := runs[-1][0].error:
                    log.warning("%s scores 0 on %s: %s", name, directory, failure)
    except MeterError as error:
        log.error("%s", error)
        return 1
    meter = profiler.meter.source if profiler else None
    results = [result for result, _ in runs]
    means = [bench.compute_mean_result([result for result in results if result.solution == name]) for name in solutions]
    if arguments.json:
        lists = {"results": [result._asdict() for result in results], "means": [mean._asdict() for mean in means]}
        print(json.dumps({"format": FORMAT, **lists, "meter": meter}, indent=2))
    else:
        rows = [bench.format_titles(meter), *(bench.format_cells(result, meter) for result in results + means)]
        print(
            format_table(rows, "<<".ljust(len(rows[0]) - 1, ">") + "<")
            + (f"\nsource of the energy: {meter}" if meter else "")
        )
    if arguments.report:
        write_bench_report(arguments.report, runs, means, meter)
    return 1 if any(result.error for result in results) else 0
