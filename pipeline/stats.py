"""A run's event counters, and its CPU time per stage."""

from __future__ import annotations

import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from typing import Callable, Iterator


class Stats:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.cpu_s: defaultdict[str, float] = defaultdict(float)
        self._clock: Callable[[], float] = time.process_time

    @contextmanager
    def time_stage(self, stage: str) -> Iterator[None]:
        clock = self._clock
        start = clock()
        try:
            yield
        finally:
            self.cpu_s[stage] += clock() - start

    @contextmanager
    def time_other_threads(self, stage: str) -> Iterator[None]:
        """Add the CPU time of every other thread to `stage`, and meanwhile time only this thread in `time_stage`."""
        thread_id, start = threading.get_ident(), time.process_time() - time.thread_time()
        self._clock = lambda: time.thread_time() if threading.get_ident() == thread_id else 0.0
        try:
            yield
        finally:
            self._clock = time.process_time
            self.cpu_s[stage] += time.process_time() - time.thread_time() - start
