"""The positions and timestamps of a live stream's frames, in bounded memory."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING, Iterable

if TYPE_CHECKING:
    from signscout.formats.position import Position
    from signscout.pipeline.tracking.signs import TrackedSign

_MAX_FRAMES = 1024  # far more than the recent frames plus the best frames of the signs that are still tracked


class GeotagHistory:
    """A least-recently-used cache by frame time, with the lookups of a Route."""

    def __init__(self) -> None:
        self._geotags: OrderedDict[float, tuple[Position | None, str | None]] = OrderedDict()

    def add_frame(
        self, time_s: float, position: Position | None, seen_at: str | None, visible: Iterable[TrackedSign]
    ) -> None:
        """Record the frame at `time_s`, and retain the best frames of its `visible` signs, however old they are."""
        self._geotags[time_s] = position, seen_at
        for best_s in self._geotags.keys() & {sign.best_s for sign in visible}:
            self._geotags.move_to_end(best_s)
        if len(self._geotags) > _MAX_FRAMES:
            self._geotags.popitem(last=False)

    def find_position(self, time_s: float) -> Position | None:
        return self._geotags.get(time_s, (None, None))[0]

    def find_timestamp(self, time_s: float) -> str | None:
        return self._geotags.get(time_s, (None, None))[1]
