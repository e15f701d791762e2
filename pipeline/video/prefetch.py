"""Runs an iterator ahead of its consumer in a second thread, so that decoding overlaps recognition."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Iterator

from signscout.pipeline.video.frame import Frame

_DEPTH = 3  # more frames even out the threads' loads, and need 12 MB each at 4K


@contextmanager
def prefetch_frames(frames: Iterator[Frame]) -> Iterator[Iterator[Frame]]:
    """Yield an iterator over `frames`, which also raises their exception. On exit, the thread has ended."""
    futures: deque[Future[Frame | None]] = deque()

    def get_next_frame() -> Frame | None:
        while len(futures) < _DEPTH:
            futures.append(executor.submit(next, frames, None))
        return futures.popleft().result()

    with ThreadPoolExecutor(1) as executor:
        try:
            yield iter(get_next_frame, None)
        finally:
            for future in futures:
                future.cancel()
