"""Read many flights once into an index, for `signscout find` and `signscout check`.

A second run reads only the files that are new or changed.

examples:
  signscout index flights/ --db flights.db --jobs 4
  signscout index laptop.db pi.db --db flights.db      # merges two indexes into a third
"""

from __future__ import annotations

import argparse
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from signscout.catalog.entry import update_index
from signscout.catalog.records import ReadOptions
from signscout.cli import options
from signscout.cli.terminal import format_count, should_show_progress_bar, show_progress_bar
from signscout.pipeline.video.source import parse_source_path

log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = options.create_parser("index", __doc__)
    add = parser.add_argument
    add(
        "sources",
        type=parse_source_path,
        nargs="+",
        metavar="PATH",
        help="a video, an image, a directory, a sign list or an index",
    )
    add("--db", type=Path, default=Path("flights.db"), metavar="FILE", help="the index (default: ./flights.db)")
    options.add_jobs_option(parser)
    again_help = "also read again the files that were read in part, or with other options or weights"
    add("--again", action="store_true", help=again_help)
    replace_help = (
        "if a file was overwritten, delete its earlier flight (default: keep both, since cameras reuse names)"
    )
    add("--replace", action="store_true", help=replace_help)
    options.add_terminal_options(parser)
    options.add_video_options(parser, barcodes=True)
    options.add_vocabulary_options(parser)
    return parser.parse_intermixed_args(argv)


def build_read_options(arguments: argparse.Namespace, with_vocabulary: bool = False) -> ReadOptions:
    """Return how `index`, `check` and `find` scan videos: in workers, with a progress bar."""

    @contextmanager
    def start_scanning() -> Iterator[tuple[int, Callable[[float], None]]]:
        import cv2

        from signscout.pipeline.workers import compute_default_jobs

        cv2.setNumThreads(1)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers are stopped
        with show_progress_bar(arguments.progress or should_show_progress_bar(arguments.quiet)) as on_progress:
            yield arguments.jobs or compute_default_jobs(), on_progress

    return ReadOptions(options.build_settings(arguments, with_vocabulary), start_scanning)


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    log.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
    added = update_index(
        arguments.db,
        arguments.sources,
        build_read_options(arguments, with_vocabulary=True),
        arguments.again,
        arguments.replace,
    )
    merged = f"{added.merged} merged, " if added.merged else ""
    summary = (
        f"{format_count(added.read, 'file')} read, {added.known} known already, {merged}{len(added.failed)} skipped"
    )
    log.info("%s, %s decoded; %s holds %d", summary, format_count(added.frames, "frame"), arguments.db, added.held)
    return 1 if added.failed else 0
