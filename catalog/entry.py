"""The entry functions of the index, which the CLI and the API both call. Only reading a video imports numpy."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from signscout.catalog import search
from signscout.catalog.connection import open_index, open_temporary_index
from signscout.catalog.records import ReadOptions, Sources
from signscout.catalog.sign_lists import is_sign_list
from signscout.catalog.store import Store
from signscout.formats.files import check_writable, is_database
from signscout.formats.media_discovery import find_media_files
from signscout.model.weights.sources import DEFAULT_HUB_ID, get_model_directory
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings
from signscout.pipeline.video.source import is_pipe
from signscout.query.aggregator import Answer

if TYPE_CHECKING:
    from signscout.catalog.update import Added

_MAX_REPORT_HITS = 2000  # each has an image of some kilobytes


class SearchResult(NamedTuple):
    store: Store
    matches: list[search.SearchMatch]
    query_terms: list[str]  # the words and the pattern
    not_found: list[str]


def update_index(
    path: Path, sources: Sequence[Path], options: ReadOptions, again: bool = False, replace: bool = False
) -> Added:
    """Add the files, directories and indexes `sources` to the index at `path`.

    `again` rescans outdated flights, and `replace` deletes the earlier flights of files that were overwritten.
    """
    from signscout.catalog.update import IndexUpdater

    inputs = split_sources(sources)
    with open_index(path, writing=True) as store:
        return IndexUpdater(store, options, again=again).add_sources(inputs, replace)


@contextmanager
def search_index(
    sources: Path | Sequence[Path],
    words: Sequence[str],
    pattern: str | None,
    options: ReadOptions,
    report: Path | None = None,
    force: bool = False,
) -> Iterator[SearchResult]:
    """Search `sources`, which is one index or a list of files, directories and indexes, and write the page `report`.

    With no `words` and no `pattern`, every sign matches. The result's index is open only inside the block.
    """
    questions, code_pattern = search.deduplicate_questions(words), search.compile_pattern(pattern)
    videos, indexes, _ = inputs = split_sources(sources)
    if not videos:
        reject_video_settings(options.settings, indexes[0])
    if report:
        check_writable(report, [*videos, *indexes], force)
    is_single_index = not videos and len(indexes) == 1
    opener = open_index(indexes[0]) if is_single_index else build_temporary_index(inputs, options, bool(report))
    with opener as store, store.begin_read():
        if report:
            check_writable(report, [flight.path for flight in store.load_flights().values()], force)
        matches, query_terms = search.find_signs(store, questions, code_pattern), [*questions, *filter(None, [pattern])]
        if report:
            from signscout.catalog.search_page import write_hits_report

            hits = list(search.load_hits(store, matches[:_MAX_REPORT_HITS]))
            write_hits_report(report, "; ".join(query_terms) or "Every sign", store, hits, len(matches))
        matched = set().union(*{match.matched for match in matches})
        yield SearchResult(store, matches, query_terms, [term for term in query_terms if term not in matched])


def answer_from_index(path: Path, questions: Sequence[str]) -> dict[str, Answer]:
    with open_index(path) as store, store.begin_read():
        return search.answer_questions(store, questions)


@contextmanager
def build_temporary_index(
    sources: Sources, options: ReadOptions, thumbnails: bool, allow_empty: bool = False
) -> Iterator[Store]:
    from signscout.catalog.update import IndexUpdater

    with open_temporary_index() as store:
        if (
            not IndexUpdater(store, options, thumbnails).add_sources(sources).held
            and sources.videos
            and not allow_empty
        ):
            raise InputError("none of the files could be read")
        yield store


def reject_video_settings(settings: Settings, index_path: Path, **extra_flags: object) -> None:
    """Raise InputError if `settings` or `extra_flags` need pixels, which the index at `index_path` lacks."""
    flags = {name: getattr(settings, name) for name in ("crop", "fps", "barcodes")}
    flags["weights"] = settings.weights not in (None, get_model_directory(DEFAULT_HUB_ID))  # that one needs no flag
    flags = {"start": settings.start_s, **flags, **extra_flags, "end": settings.end_s < math.inf}
    if flag := next(filter(flags.get, flags), None):
        raise InputError(f"--{flag} needs a video, and {index_path} is an index of stored results")


def split_sources(sources: Path | Sequence[Path]) -> Sources:
    """Classify `sources`, which is one index or a list of files, directories and indexes."""
    if isinstance(sources, Path):
        return Sources(indexes=[sources])
    if pipe := next(filter(is_pipe, sources), None):
        raise InputError(f"{pipe} is a pipe, which cannot be indexed or checked; save the video to a file first")
    if not any(map(os.path.exists, sources)):
        raise InputError(f"{sources[0]} does not exist" if sources else "no video, directory or index was given")
    indexes = [path for path in sources if is_database(path) or is_sign_list(path)]
    unconverted: list[Path] = []
    videos = find_media_files([path for path in sources if path not in indexes], unconverted=unconverted)
    return Sources(videos, indexes, unconverted)
