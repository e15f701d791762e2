"""Check a register against what a drone saw: which codes were seen, or with --item, which item is in which location.

examples:
  signscout check register.csv flight.mp4
  signscout check register.xlsx flights.db --column Tag --since 2031-05-01 --report stock.html -o stock.csv
  signscout check stock.csv flights/ --column Location --item Pallet
  signscout check march.db june.db --pattern '[A-Z]-[0-9]{2}-[0-9]{2}'     # what has gone, and what is new
  signscout check march.db june.db --pattern '[A-Z]-[0-9]{2}-[0-9]{2}' --item-pattern 'P[0-9]+'     # what has moved
"""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Iterable, Sequence
from itertools import chain, compress, repeat
from pathlib import Path

from signscout.cli import options
from signscout.cli.index import build_read_options
from signscout.cli.tables import print_table
from signscout.cli.terminal import shorten_path
from signscout.formats.sign_list import format_position, format_time
from signscout.pipeline.errors import InputError
from signscout.pipeline.video.source import IMAGE_SUFFIXES, VIDEO_SUFFIXES, parse_source_path
from signscout.stock import writers
from signscout.stock.check import CheckRequest, check_register
from signscout.stock.results import EXCEPTIONS, MISSING, Check, CheckedCode

_EXIT_STATUSES = """\
exit status: 0 if every row is seen, match or dismissed, and every file was read; 1 otherwise, also for a doubtful
row; 2 for bad input or usage"""
_TITLES = "status", "code", "expected", "found", "belongs at", "verdict", "read as", "confidence", "video", "time"
log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = options.create_parser("check", __doc__)
    parser.epilog, add, once = _EXIT_STATUSES, parser.add_argument, options.StoreOnce
    add("register", type=Path, help="the codes to look for: a spreadsheet, a CSV file, or an earlier index")
    add(
        "sources",
        type=parse_source_path,
        nargs="+",
        metavar="FLIGHTS",
        help="a video, an image, a directory, a sign list or an index",
    )
    add("--column", action=once, metavar="NAME", help="the heading or the letter of the register's column of codes")
    add("--item", action=once, metavar="NAME", help="the column of items: check which item is in which location")
    add("--encoding", metavar="NAME", help="the code page of a CSV register that is not Unicode, such as cp1251")
    add("--decisions", action=once, type=Path, metavar="FILE", help="apply the verdicts downloaded from the page")
    output_help = "write every row as .csv, .xlsx, .json or .geojson"
    add("-o", "--output", type=options.create_path_parser(writers.WRITER_BY_SUFFIX), metavar="FILE", help=output_help)
    add("--json", action="store_true", help="print every row as JSON, not a table of the exceptions")
    add("--report", type=Path, metavar="FILE.html", help="write a page with images, for reviewing the exceptions")
    pattern_help = "the format of unregistered codes or locations (default: the shapes of the registered ones)"
    add("--pattern", action=once, metavar="REGEX", help=pattern_help)
    add("--item-pattern", action=once, metavar="REGEX", help="the format of unregistered items")
    add("--since", metavar="DATE", help="count only what was seen from this date on, such as 2031-05-17")
    options.add_force_option(parser)
    options.add_jobs_option(parser)
    options.add_terminal_options(parser)
    options.add_video_options(parser, barcodes=True)
    return parser.parse_intermixed_args(argv)


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    log.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
    if arguments.register.is_dir() or arguments.register.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        raise InputError(f"{arguments.register} is not a register: the register comes first, and then the flights")
    request = CheckRequest(**{name: vars(arguments)[name] for name in CheckRequest._fields})
    with check_register(request, arguments.sources, build_read_options(arguments)) as check:
        if arguments.json:
            writers.write_json(sys.stdout, check, arguments.register.name)
        else:
            _print_exceptions(check)
    return 0 if check.ok else 1


def _print_exceptions(check: Check) -> None:
    def generate_rows(status: str, indices: Sequence[int]) -> Iterable[tuple[str, ...]]:
        if status == MISSING and check.register:
            return zip(repeat(status), compress(check.register.codes, map(MISSING.__eq__, check.list_statuses())))
        return (_format_row(check.codes[index]) for index in indices)

    rows = chain.from_iterable(
        generate_rows(*group) for group in check.group_by_severity().items() if group[0] in EXCEPTIONS
    )
    print_table((*_TITLES, "the drone was at", "reason"), rows, "<<<<<<<><><<")
    print(", ".join(f"{count} {status}" for status, count in check.counts.items()))


def _format_row(row: CheckedCode) -> tuple[str, ...]:
    verdict = f"{row.verdict} {row.correction or ''}".strip() if row.verdict else ""
    cells = row.status, row.code, row.expected or "", row.found or "", row.belongs_at or "", verdict
    if row.video is None:
        return cells
    details = f"{row.confidence:.2f}", shorten_path(row.video), format_time(row.time_s or 0.0)
    read_as = "" if row.read_as in (row.code, row.found) else row.read_as or ""
    return (*cells, read_as, *details, format_position(row), row.status_reason)
