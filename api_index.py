"""The public `Index`, `find` and `check`, as docs/api.md describes them."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signscout import api
from signscout.api import PathLike, parse_optional_path, parse_path, warn_if_partial
from signscout.catalog.connection import open_index
from signscout.catalog.entry import answer_from_index, search_index, update_index
from signscout.catalog.records import ReadOptions
from signscout.catalog.search import Hit, load_hits
from signscout.catalog.store import Store
from signscout.pipeline.settings import validate_strings
from signscout.scanning import ProgressCallback, create_settings
from signscout.stock import writers
from signscout.stock.check import CheckRequest, check_register
from signscout.stock.results import Check
from signscout.stock.statuses import Codes

if TYPE_CHECKING:
    from signscout.catalog.update import Added


class Index:
    """An index of flights. Each call opens the file anew, so there is nothing to close."""

    def __init__(self, path: PathLike = "flights.db") -> None:
        self.path = parse_path(path, "index")

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def add(self, *sources: PathLike, again: bool = False, replace: bool = False, **keywords: Any) -> Added:
        """Scan the files and directories in `sources` that the index lacks, and merge the indexes among them."""
        added = update_index(self.path, _parse_sources(sources), _create_read_options(**keywords), again, replace)
        self._warn_if_partial()
        return added

    def find(self, *words: str | Iterable[str], **keywords: Any) -> list[Hit]:
        """Return the signs that show any of `words`, given singly or in lists, or match `pattern`; else all."""
        next(hits := _generate_hits(self.path, words, **keywords))
        return list(hits)

    def check(self, register: Codes, **keywords: Any) -> Check:
        """Return the check of `register` against this index. The keywords are those of `signscout.check`."""
        with _open_check(register, self.path, keywords) as result:
            return _load_rows(result)

    def answer(self, questions: Iterable[str]) -> dict[str, list[str] | None]:
        """Return what `signscout.answer` does, from all the flights."""
        answers = answer_from_index(self.path, validate_strings(questions, "questions"))
        self._warn_if_partial()
        return api.extract_words(answers)

    def _warn_if_partial(self) -> None:
        with open_index(self.path) as index:
            warn_if_partial(_get_incomplete_reasons(index), stacklevel=4)


def find(words: str | Iterable[str] | None, *sources: PathLike, **keywords: Any) -> Generator[Hit, None, None]:
    """Return a generator of the hits for `words` or `pattern` in `sources`. With neither, every sign is a hit."""
    next(hits := _generate_hits(_parse_sources(sources), [] if words is None else [words], **keywords))
    return hits


def check(register: Codes, *sources: PathLike, **keywords: Any) -> Check:
    """Return the check of `register` (a file, an index or a list of codes) against the flights in `sources`."""
    with _open_check(register, _parse_sources(sources), keywords) as result:
        return _load_rows(result)


@contextmanager
def open_check(register: Codes, *sources: PathLike, **keywords: Any) -> Iterator[Check]:
    """As `check`, but the result builds each row on access, which works only inside the `with` block."""
    with _open_check(register, _parse_sources(sources), keywords) as result:
        warn_if_partial(result.incomplete, stacklevel=4)
        yield result


def _open_check(register: Codes, sources: Path | list[Path], keywords: dict[str, Any]) -> AbstractContextManager[Check]:
    flags = {name: keywords.pop(name) for name in CheckRequest._fields if name in keywords}
    for name, suffixes in {"decisions": (), "output": list(writers.WRITER_BY_SUFFIX), "report": ()}.items():
        flags[name] = parse_optional_path(flags.get(name), name, suffixes)
    request = CheckRequest(Path(register) if isinstance(register, (str, os.PathLike)) else register, **flags)
    return check_register(request, sources, _create_read_options(**keywords))


def _load_rows(result: Check) -> Check:
    warn_if_partial(result.incomplete, stacklevel=4)
    return result._replace(codes=list(result.codes), register=None)


def _generate_hits(
    sources: Path | list[Path],
    word_lists: Sequence[str | Iterable[str]],
    pattern: str | None = None,
    report: PathLike | None = None,
    force: bool = False,
    **keywords: Any,
) -> Generator[Any, None, None]:
    """Yield None when the search is done, so that bad input raises at the call, and then each hit."""
    lists = [validate_strings([words] if isinstance(words, str) else words, "words") for words in word_lists]
    words, options = [word for words in lists for word in words], _create_read_options(**keywords)
    with search_index(sources, words, pattern, options, parse_optional_path(report, "report"), force) as result:
        warn_if_partial(_get_incomplete_reasons(result.store), stacklevel=4)
        yield None
        if result.query_terms or not lists:  # an empty list of words matches nothing
            yield from (result_row.hit for result_row in load_hits(result.store, result.matches))


def _create_read_options(jobs: int = 1, progress: ProgressCallback | None = None, **keywords: Any) -> ReadOptions:
    api.reject_keywords("Index.add, find or check", keywords, "time_limit", "min_confidence", "only")
    workers = nullcontext((api.parse_jobs(jobs), progress or (lambda fraction: None)))
    return ReadOptions(create_settings(**keywords), lambda: workers)


def _parse_sources(sources: Sequence[PathLike]) -> list[Path]:
    return [parse_path(source, "source") for source in sources]


def _get_incomplete_reasons(index: Store) -> dict[Path, str]:
    return {**{flight.path: flight.shortfall for flight in index.load_flights().values()}, **index.load_failures()}
