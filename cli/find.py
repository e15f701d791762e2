"""Find words in an index or in videos, even where they were misread, and show the video, time, sign and position.

With no word and no pattern, it lists every sign.

examples:
  signscout find V-204 --db flights.db
  signscout find V-204 V-205 "FIRE EXIT" --report found.html
  signscout find --pattern 'V-[0-9]{3}' flight.mp4
"""

from __future__ import annotations

import argparse
import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from signscout.catalog import search
from signscout.catalog.entry import search_index
from signscout.catalog.records import shift_timestamp
from signscout.catalog.search import SearchMatch
from signscout.catalog.sign_lists import SIGN_LIST_SUFFIXES
from signscout.catalog.store import SignId, Store
from signscout.cli import options
from signscout.cli.index import build_read_options
from signscout.cli.tables import print_table
from signscout.cli.terminal import format_count, shorten_path
from signscout.formats.files import is_database
from signscout.formats.sign_list import format_position, format_time
from signscout.pipeline.video.source import IMAGE_SUFFIXES, VIDEO_SUFFIXES

FORMAT = 1
_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES | SIGN_LIST_SUFFIXES | {".db"}
_TITLES = "video", "time", "date", "confidence", "the drone was at", "matched", "barcode", "text"
log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = options.create_parser("find", __doc__)
    parser.epilog = "exit status: 0 if something was found, 1 if nothing was, and 2 for bad input or usage"
    add = parser.add_argument
    words_help = (
        "a word, a code, or a quoted phrase, whose words must share a frame; or a video, an index or a directory"
    )
    add("words", nargs="*", metavar="WORD", help=words_help)
    pattern_help = "also find each code of this format, such as 'V-[0-9]{3}'"
    add("--pattern", action=options.StoreOnce, metavar="REGEX", help=pattern_help)
    add("--db", type=Path, metavar="FILE", help="the index (default: ./flights.db, unless files are given)")
    add("--json", action="store_true", help="print JSON, not a table")
    add("--report", type=Path, metavar="FILE.html", help="write a page with each sign's image")
    options.add_force_option(parser)
    options.add_jobs_option(parser)
    options.add_terminal_options(parser)
    options.add_video_options(parser, barcodes=True)
    arguments = parser.parse_intermixed_args(argv)
    sources = [
        word for index, word in enumerate(arguments.words) if _is_source_path(word, bool(index and not arguments.db))
    ]
    arguments.sources = [*map(Path, sources), *filter(None, [arguments.db])]
    arguments.words = [word for word in arguments.words if word not in sources]
    return arguments


def _is_source_path(word: str, may_be_bare: bool) -> bool:
    """Return whether `word` is a path. A bare name could be a query, so it counts only if `may_be_bare`."""
    if os.sep not in word and "." not in word:
        return may_be_bare and (os.path.isdir(word) or is_database(Path(word)))
    return Path(word).suffix.lower() in _SUFFIXES or os.path.exists(word)


def _write_json(hits: Iterable[str], missing_terms: Sequence[str]) -> None:
    sys.stdout.write(f'{{"format": {FORMAT}, "hits": [')
    sys.stdout.writelines(f"{',' if index else ''}\n{hit}" for index, hit in enumerate(hits))
    print(f'\n], "not_found": {json.dumps(missing_terms)}}}', flush=True)


def _generate_rows(index: Store, matches: Iterable[SearchMatch], has_several_terms: bool) -> Iterator[tuple[str, ...]]:
    videos = {flight_id: shorten_path(str(flight.path)) for flight_id, flight in index.load_flights().items()}
    for match in matches:
        sign = index.load_summary(SignId(match.flight_id, match.sign_index))
        time_s = sign.best_s if match.time_s is None else match.time_s
        times = format_time(time_s), shift_timestamp(sign.seen_at, time_s - sign.best_s) or ""
        terms = "; ".join(match.matched) + ("" if match.exact else "?") if has_several_terms or not match.exact else ""
        text = f"{sign.printed} {match.low_confidence_text}".strip()
        yield (
            videos[match.flight_id],
            *times,
            f"{sign.confidence:.2f}",
            format_position(sign),
            terms,
            sign.symbology or "",
            text,
        )


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    log.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
    sources = arguments.db or Path("flights.db") if arguments.sources in ([], [arguments.db]) else arguments.sources
    with search_index(
        sources, arguments.words, arguments.pattern, build_read_options(arguments), arguments.report, arguments.force
    ) as result:
        index, matches, query_terms, missing_terms = result
        flights, failure_count = index.load_flights().values(), len(index.load_failures())
        if arguments.json:
            _write_json(search.format_hits_json(index, matches), missing_terms)
        else:
            print_table(_TITLES, _generate_rows(index, matches, len(query_terms) > 1), "<><><<<<")
    if missing_terms:
        log.warning("not found: %s", "; ".join(missing_terms))
    if failure_count:
        log.warning("%s could not be read, and may show more", format_count(failure_count, "file"))
    partial_count = sum(bool(flight.why_incomplete) for flight in flights)
    searched = format_count(len(flights), "file") + (
        f", {partial_count} of them read only in part" if partial_count else ""
    )
    log.info("%s found in %s", format_count(len(matches), "sign"), searched)
    return 0 if matches else 1
