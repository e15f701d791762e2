"""The result of checking a register: a row for each code, or for each location and its item."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from signscout.formats.register import Register

Row = TypeVar("Row")
MISSING, UNEXPECTED, DOUBTFUL, SEEN = "missing", "unexpected", "doubtful", "seen"
MISMATCH, NO_ITEM, NOT_SEEN, MATCH = "mismatch", "no-item", "not-seen", "match"
DISMISSED = "dismissed"  # an unregistered code that a reviewer has rejected
STATUSES = (MISMATCH, NO_ITEM, NOT_SEEN, MISSING, UNEXPECTED, DOUBTFUL, DISMISSED, SEEN, MATCH)  # the worst first
FAILING_STATUSES = frozenset(STATUSES[: STATUSES.index(DOUBTFUL)])
EXCEPTIONS = FAILING_STATUSES | {DOUBTFUL}
_CODE_STATUSES = {MISSING, UNEXPECTED, DOUBTFUL, SEEN}
_LOCATION_STATUSES = {MISMATCH, NO_ITEM, NOT_SEEN, DOUBTFUL, MATCH}
_MAX_LOCATIONS = 10


def format_locations(locations: Iterable[str]) -> str:
    """Return `locations` as the text of `belongs_at`, truncated because an item may be registered in many."""
    distinct = list(dict.fromkeys(locations))
    return "; ".join(distinct[:_MAX_LOCATIONS]) + ("; ..." if distinct[_MAX_LOCATIONS:] else "")


class CheckedCode(NamedTuple):
    code: str  # or the location
    status: str
    # The fields up to `other_words` describe the code's best observation, and are None if it has none.
    video: str | None = None
    time_s: float | None = None
    seen_at: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude_m: float | None = None
    altitude_above: str | None = None
    relative_altitude_m: float | None = None
    confidence: float | None = None
    read_as: str | None = None
    other_words: str | None = None
    in_register: bool = True
    columns: dict[str, str] | None = None  # the other columns of its register row
    # The location's item. These are None in a check of codes, and empty if there is no item.
    expected: str | None = None
    found: str | None = None
    belongs_at: str | None = None
    # These are None until a reviewer's verdicts are applied.
    machine_status: str | None = None
    verdict: str | None = None
    correction: str | None = None
    status_reason: str = ""  # why it is `doubtful` or `no-item`, in sentences
    found_at: str | None = None  # in a location check, the other locations in which the expected item was read


class Check(NamedTuple):
    codes: Sequence[CheckedCode]  # in the register's order, followed by unregistered codes
    column_names: list[str]  # of the register's other columns
    incomplete: dict[str, str]  # the reason, for each video that was not read completely
    is_location_check: bool = False
    learnt: str = ""  # a sentence that describes the fitted rack layout
    statuses: Sequence[str] = ()  # of `codes`, available without building its lazy rows
    has_verdicts: bool = False
    # Set if missing codes' rows can be written directly from it, which is faster for a million rows.
    register: Register | None = None
    has_failed_files: bool = (
        False  # a file was unreadable or damaged, as opposed to limited by --start, --end or --crop
    )

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(self.list_statuses())
        defaults = _LOCATION_STATUSES if self.is_location_check else _CODE_STATUSES
        return {status: counts[status] for status in reversed(STATUSES) if status in defaults or counts[status]}

    @property
    def ok(self) -> bool:
        """Whether every row is `seen`, `match` or `dismissed`, and every file was read."""
        return EXCEPTIONS.isdisjoint(self.list_statuses()) and not self.has_failed_files

    def list_statuses(self) -> Sequence[str]:
        return self.statuses or [code.status for code in self.codes]

    def group_by_severity(self) -> Mapping[str, Sequence[int]]:
        """Return the row indexes by status, most severe status first."""
        row_indexes = {status: array("I") for status in STATUSES}
        for row_index, status in enumerate(self.list_statuses()):
            row_indexes[status].append(row_index)
        return row_indexes


class LazyRows(Sequence[Row]):
    """A sequence whose rows are built on access, since there may be a million."""

    def __init__(self, row_count: int, build_row: Callable[[int], Row]) -> None:
        self._indexes, self._build_row = range(row_count), build_row

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, index: Any) -> Any:
        selection = self._indexes[index]
        return list(map(self._build_row, selection)) if isinstance(selection, range) else self._build_row(selection)

    def __iter__(self) -> Iterator[Row]:
        return map(self._build_row, self._indexes)
