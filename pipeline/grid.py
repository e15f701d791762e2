"""A uniform-grid spatial index of boxes."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Generic, Iterable, Iterator, TypeVar

from signscout.pipeline.box import Box

T = TypeVar("T")
_MAX_UNINDEXED_COUNT = 12  # up to this many boxes, a linear scan is faster than indexing
_MAX_CELLS_ACROSS = 40  # bounds the cost of a box as large as the frame


class Grid(Generic[T]):
    def __init__(self, entries: Iterable[tuple[Box, T]], sample_boxes: Iterable[Box] = ()) -> None:
        """Index `entries`. The cell size suits their boxes and `sample_boxes`, which resemble those added later."""
        entries = list(entries)
        boxes = [*sample_boxes, *(box for box, _ in entries)]
        self._is_indexed = len(boxes) > _MAX_UNINDEXED_COUNT
        median_height = sorted(box.height for box in boxes)[len(boxes) // 2] if boxes else 1.0
        self._cell_size = max([4 * median_height, *(max(box.width, box.height) / _MAX_CELLS_ACROSS for box in boxes)])
        self._cells: dict[tuple[int, int], list[int]] = defaultdict(list)
        self._items: list[T] = []
        for box, item in entries:
            self.add_item(box, item)

    def add_item(self, box: Box, item: T) -> None:
        for cell in self._iterate_cells(box, 0.0) if self._is_indexed else ():
            self._cells[cell].append(len(self._items))
        self._items.append(item)

    def find_near(self, box: Box, max_distance: float = 0.0) -> list[T]:
        """Return the items within `max_distance` of `box`, and possibly some further away, in insertion order."""
        if (
            not self._is_indexed
            or max(box.width, box.height) + max_distance > self._cell_size * len(self._items) ** 0.5
        ):
            return self._items[:]
        indices = {index for cell in self._iterate_cells(box, max_distance) for index in self._cells.get(cell, ())}
        return [self._items[index] for index in sorted(indices)]

    def _iterate_cells(self, box: Box, max_distance: float) -> Iterator[tuple[int, int]]:
        cos, sin = abs(math.cos(box.angle)), abs(math.sin(box.angle))
        half_width = (box.width * cos + box.height * sin) / 2 + max_distance
        half_height = (box.width * sin + box.height * cos) / 2 + max_distance
        for column in range(
            int((box.x - half_width) // self._cell_size), int((box.x + half_width) // self._cell_size) + 1
        ):
            for row in range(
                int((box.y - half_height) // self._cell_size), int((box.y + half_height) // self._cell_size) + 1
            ):
                yield column, row
