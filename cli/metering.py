"""The meter's options, which `profile` and `bench` share."""

from __future__ import annotations

import argparse
import signal
from contextlib import closing, contextmanager
from typing import Iterator

from signscout.cli.options import parse_non_negative, parse_positive
from signscout.pipeline.errors import InputError
from signscout.power.meter import MeterError
from signscout.power.profiler import Profiler, Timing
from signscout.power.spec import create_meter


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--idle-seconds",
        type=parse_positive,
        default=10.0,
        metavar="S",
        help="how long to measure idle power (default: 10)",
    )
    add("--idle-watts", type=parse_non_negative, metavar="W", help="use this idle power instead of measuring it")
    repeat_help = "repeat a short run for this long, and average (default: 100 of the meter's updates)"
    add("--min-seconds", type=parse_non_negative, metavar="S", help=repeat_help)
    add("--time-limit", type=parse_positive, metavar="SECONDS", help="the limit for one run (default: the referee's)")


@contextmanager
def open_profiler(arguments: argparse.Namespace) -> Iterator[Profiler]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the child and the meter are stopped
    try:
        meter = create_meter(arguments.meter)
    except MeterError as error:
        raise InputError(str(error)) from error
    with closing(meter):
        yield Profiler(
            meter, Timing(arguments.runs, arguments.idle_seconds, arguments.idle_watts, arguments.min_seconds)
        )
