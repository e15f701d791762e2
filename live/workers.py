"""A group of threads that start and stop together."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable


class Workers:
    """Threads that start when the block is entered. Leaving it stops them, and raises the first one's exception."""

    def __init__(self, join_timeout_s: float) -> None:
        """A thread that is still blocked `join_timeout_s` after the block is abandoned."""
        self._stop, self._join_timeout_s = threading.Event(), join_timeout_s
        self._threads: list[threading.Thread] = []
        self._errors: list[Exception] = []

    def add_task(self, task: Callable[[threading.Event], object]) -> None:
        """`task` receives the event that asks it to return."""

        def run_task() -> None:
            try:
                task(self._stop)
            except Exception as error:
                self._errors.append(error)

        self._threads.append(threading.Thread(target=run_task, name="signscout-watch", daemon=True))

    @property
    def is_running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    @property
    def has_failed(self) -> bool:
        return bool(self._errors)

    def request_stop(self) -> None:
        self._stop.set()

    def __enter__(self) -> None:
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        deadline_s = time.monotonic() + self._join_timeout_s
        for thread in self._threads:
            thread.join(max(0.0, deadline_s - time.monotonic()))
        if self._errors:
            raise self._errors[0]
