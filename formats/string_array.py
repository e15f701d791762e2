"""A compact array for millions of short strings, without the 50-byte overhead of each str object."""

from __future__ import annotations

from array import array
from itertools import accumulate, chain, islice
from typing import Any, Iterable, Iterator, Sequence

_BATCH_SIZE = 2000
_TERMINATOR = "\x03"  # terminates each string; inside a string it is replaced by a space


class StringArray(Sequence[str]):
    def __init__(self, strings: Iterable[str] = ()) -> None:
        self._bytes, self._offsets = bytearray(), array("I", [0])
        self.extend(strings)

    def extend(self, strings: Iterable[str]) -> None:
        remaining = iter(strings)
        while batch := [
            (text.replace(_TERMINATOR, " ") + _TERMINATOR).encode("utf-8", "replace")
            for text in islice(remaining, _BATCH_SIZE)
        ]:
            self._offsets.extend(accumulate(map(len, batch), initial=self._offsets.pop()))
            self._bytes += b"".join(batch)

    def __getitem__(self, index: Any) -> Any:
        """Return the string or list at `index`. Negative indices and slice steps are not supported."""
        offsets = self._offsets
        if isinstance(index, slice):
            return (
                self._bytes[offsets[index.start] : offsets[min(index.stop, len(self))]].decode().split(_TERMINATOR)[:-1]
            )
        return self._bytes[offsets[index] : offsets[index + 1] - 1].decode()

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self[start : start + _BATCH_SIZE] for start in range(0, len(self), _BATCH_SIZE))

    def __len__(self) -> int:
        return len(self._offsets) - 1
