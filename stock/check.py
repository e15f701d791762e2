"""`check_register`: the complete stock check, from a register and flights to its rows, output file and report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import NamedTuple

from signscout.catalog.connection import open_index
from signscout.catalog.entry import build_temporary_index, reject_video_settings, split_sources
from signscout.catalog.records import ReadOptions, Sources
from signscout.formats.files import ShortNames, replace_all_atomically
from signscout.scanning import check_output_paths
from signscout.stock import statuses, writers
from signscout.stock.code_observations import FlightSet, parse_since
from signscout.stock.decision_file import read_decisions
from signscout.stock.decisions import apply_decisions
from signscout.stock.results import Check
from signscout.stock.workbook import import_xlsxwriter


class CheckRequest(NamedTuple):
    """The arguments of `signscout check`, named as its flags."""

    register: statuses.Codes
    column: str | None = None
    item: str | None = None
    pattern: str | None = None
    item_pattern: str | None = None
    encoding: str | None = None
    since: date | str | None = None
    decisions: Path | None = None
    output: Path | None = None
    report: Path | None = None
    force: bool = False


@contextmanager
def check_register(request: CheckRequest, sources: Path | Sequence[Path], options: ReadOptions) -> Iterator[Check]:
    """Check `request.register` against `sources`, which is one index or a list of files, directories and indexes.

    The outputs are written first. The result builds its rows on access, which works only inside the block.
    """
    videos, index_paths, unconverted = split_sources(sources)
    if not videos:
        reject_video_settings(options.settings, index_paths[0])
    since, output, report = parse_since(request.since), request.output, request.report
    expected = statuses.load_expected_codes(
        request.register, request.column, request.pattern, request.item, request.item_pattern, request.encoding
    )
    register_path = request.register if isinstance(request.register, Path) else None
    with ExitStack() as stack:
        indexes = [stack.enter_context(open_index(path)) for path in index_paths]
        decisions = read_decisions(request.decisions) if request.decisions else None
        inputs = [*filter(None, [register_path, request.decisions]), *index_paths, *videos]
        inputs += [flight.path for index in indexes for flight in index.load_flights().values()]
        check_output_paths(output, report, inputs, request.force)
        if output and output.suffix.lower() == ".xlsx":
            import_xlsxwriter()
        if videos:
            indexes.append(
                stack.enter_context(
                    build_temporary_index(
                        Sources(videos, unconverted=unconverted), options, bool(report), bool(indexes)
                    )
                )
            )
        for index in indexes:
            stack.enter_context(index.begin_read())
        flights = FlightSet(indexes, since)
        machine_check, references = statuses.check_flights(expected, flights)
        check = machine_check if decisions is None else apply_decisions(machine_check, decisions, flights)
        names = ShortNames([*(flight.video for flight in flights.indexed_flights), *check.incomplete])
        title = register_path.name if register_path else "a list of codes"
        with replace_all_atomically() as open_output:
            if output:
                with open_output(output) as file:
                    writers.WRITER_BY_SUFFIX[output.suffix.lower()](file, check, title, names)
            if report:
                from signscout.stock.page import StockPage

                with open_output(report) as file:
                    page = StockPage(title, machine_check, check, references, flights, names, options.settings.fps)
                    page.write(file)
        yield check
