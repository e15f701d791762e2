"""The options that several commands share."""

from __future__ import annotations

import argparse
import math
import os
import re
from pathlib import Path
from typing import Any, Callable, Collection

from signscout import __version__
from signscout.pipeline import defaults
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import MIN_CONFIDENCE, RUNTIMES, Settings

EXIT_STATUSES = """\
exit status: 0 on success, or for a partial result with a warning; 1 if a run or one of several files failed;
2 for bad input or usage, which overwrites nothing"""
_SETTINGS = ["effort", "start", "end", "crop", "fps", "runtime", "weights", "barcodes"]
_SETTINGS += ["time_limit", "threads", "min_confidence", "telemetry", "telemetry_offset"]


class StoreOnce(argparse.Action):
    """Rejects a repeated flag, whose second value would otherwise silently replace the first."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} can be given only once")
        setattr(namespace, self.dest, value)


def create_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"signscout {command}".strip(),
        description=description,
        epilog=EXIT_STATUSES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # a new flag could make a script's abbreviation ambiguous
    )


def add_video_options(parser: argparse.ArgumentParser, barcodes: bool, default_effort: str = defaults.EFFORT) -> None:
    add = parser.add_argument_group("scan options").add_argument
    add("--start", type=parse_time, default=0.0, metavar="TIME", help="start at this time, in seconds or as 1:30")
    add("--end", type=parse_time, default=math.inf, metavar="TIME", help="stop at this time")
    add(
        "--crop",
        type=_parse_region,
        metavar="X,Y,W,H",
        help="read only this region, in pixels or %% of the upright frame",
    )
    fps_help = "the frame rate of raw H.264, H.265 or MJPEG, which has no timestamps (default: the stream's own, or 25)"
    add("--fps", type=parse_positive, metavar="N", help=fps_help)
    effort = os.environ.get("SIGNSCOUT_EFFORT") or default_effort
    effort_help = f"a higher effort reads more, and uses more energy (default: SIGNSCOUT_EFFORT, or {default_effort})"
    add("--effort", type=_parse_effort, default=effort, metavar="{low,medium,normal,high}", help=effort_help)
    if barcodes:
        add("--barcodes", action="store_true", help="also read QR codes and barcodes; needs the `barcodes` extra")
    telemetry_help = "take positions from this .gpx, MAVLink .tlog or .csv file, matched to the video by its date"
    add("--telemetry", type=Path, metavar="FILE", help=telemetry_help)
    offset_help = "ignore the dates: the video starts this long after the telemetry's first position"
    add("--telemetry-offset", type=float, metavar="SECONDS", help=offset_help)
    weights_help = "a directory from `signscout finetune` or of PaddleOCR's ONNX files, a hub id, or `builtin`"
    add("--weights", metavar="DIR", help=weights_help)
    add_runtime_option(parser)


def add_vocabulary_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("expected words, which are preferred among similar hypotheses").add_argument
    vocabulary_help = "a list of words, or a register as CSV or a spreadsheet"
    add("--vocabulary", action=StoreOnce, type=Path, metavar="FILE", help=vocabulary_help)
    add(
        "--column",
        action=StoreOnce,
        metavar="NAME",
        help="use only this column of the vocabulary, by heading or letter",
    )
    add("--pattern", action=StoreOnce, metavar="REGEX", help="the format of a code, such as 'V-[0-9]{3}'")


def add_scan_options(
    parser: argparse.ArgumentParser, barcodes: bool = False, default_effort: str = defaults.EFFORT
) -> None:
    parser.add_argument("--version", action="version", version=f"signscout {__version__}")
    add_force_option(parser)
    add_video_options(parser, barcodes, default_effort)
    add_vocabulary_options(parser)
    add = parser.add_argument_group("resource options").add_argument
    limit_help = "return a partial result by this time (default: 5 x the video's length, at least 30)"
    add("--time-limit", type=parse_positive, metavar="SECONDS", help=limit_help)
    add(
        "--threads",
        type=parse_count,
        metavar="N",
        help="more threads are faster, but use more energy (default: 1, but at normal and high a single file "
        "is decoded on every core)",
    )
    add = parser.add_argument_group("output options").add_argument
    add("--only", action="store_true", help="keep only the words that match --vocabulary or --pattern")
    threshold_help = (
        f"omit signs below this confidence from lists and reports, but not from answers (default: {MIN_CONFIDENCE})"
    )
    add("--min-confidence", type=parse_non_negative, default=MIN_CONFIDENCE, metavar="X", help=threshold_help)
    add("--report", type=Path, metavar="FILE.html", help="write a page that shows what was read, and where")
    add("--truth", type=Path, metavar="FILE", help="score against these expected answers, also in the report")
    add("--dump", type=Path, metavar="DIR", help="save each sampled frame and line, and readings.tsv")
    add("--stats", action="store_true", help="print each stage's CPU time and counters")
    add_terminal_options(parser)
    add("-v", "--verbose", action="store_true", help="print the words of each frame")


def add_terminal_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--progress", action="store_true", help="show a progress bar (default: on a terminal, but not from a bundle)")
    add("-q", "--quiet", action="store_true", help="print only results, warnings and errors")


def add_force_option(parser: argparse.ArgumentParser) -> None:
    help_text = "overwrite an output even if a camera or another program wrote it"
    parser.add_argument("--force", action="store_true", help=help_text)


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    help_text = "read N files at once (default: one for each core, limited by the free memory)"
    parser.add_argument("-j", "--jobs", type=parse_count, metavar="N", help=help_text)


def add_runtime_option(parser: argparse.ArgumentParser) -> None:
    help_text = f"the library that runs the networks (default: {defaults.RUNTIME})"
    parser.add_argument("--runtime", choices=RUNTIMES, default=defaults.RUNTIME, help=help_text)


def build_settings(arguments: argparse.Namespace, with_vocabulary: bool = False) -> Settings:
    """Return the settings in `arguments`. Without `with_vocabulary`, --column and --pattern are not settings."""
    from signscout.scanning import create_settings

    if arguments.end <= arguments.start:
        raise InputError(f"--end must be later than --start={arguments.start:g}, got {arguments.end:g}")
    names = _SETTINGS + ["vocabulary", "column", "pattern", "only"] * with_vocabulary
    return create_settings(**{name: value for name, value in vars(arguments).items() if name in names})


def create_path_parser(suffixes: Collection[str]) -> Callable[[str], Path]:
    def parse_path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{text!r} must end in one of {', '.join(suffixes)} (the output format)")
        return Path(text)

    return parse_path


def parse_non_negative(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of zero or more")
    return float(text)


def parse_positive(text: str) -> float:
    if text.startswith("-") or parse_non_negative(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not above zero")
    return float(text)


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def parse_time(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time, such as 90 or 1:30")
    return sum(float(part) * 60**index for index, part in enumerate(reversed(text.split(":"))))


def _parse_effort(text: str) -> str:
    if text.lower() not in EFFORTS:
        raise argparse.ArgumentTypeError(
            f"{text!r} (from the flag or SIGNSCOUT_EFFORT) is not low, medium, normal or high"
        )
    return text.lower()


def _parse_region(text: str) -> tuple[int | str, ...]:
    values = text.replace(" ", "").split(",")
    is_valid = len(values) == 4 and all(re.fullmatch(r"\d+|(\d+\.?\d*|\.\d+)%", value) for value in values)
    if not is_valid or not all(float(value.rstrip("%")) for value in values[2:]):
        raise argparse.ArgumentTypeError(f"{text!r} is not left,top,width,height, such as 0,0,1920,980 or 0,0,100%,90%")
    return tuple(value if value.endswith("%") else int(value) for value in values)
