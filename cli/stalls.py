"""Ends a run that must stop but is blocked on a full output pipe."""

from __future__ import annotations

import logging
import os
import select
import signal
import stat
import sys
from contextlib import contextmanager, suppress
from typing import Callable, Iterator

STALL_TIMEOUT_S = 2.0  # a higher value lets a slow reader take more of the last results, and delays the exit as much
log = logging.getLogger("signscout")


@contextmanager
def detect_stalls(should_stop: Callable[[], bool]) -> Iterator[None]:
    """While `should_stop` returns true, make writes fail on each pipe that stays full for `STALL_TIMEOUT_S`."""
    if sys.platform == "win32":  # it has no SIGALRM to interrupt a blocked write
        yield
        return
    previously_full: set[int] = set()

    def check_pipes(*_: object) -> None:
        nonlocal previously_full
        full = _find_full_pipes() if should_stop() else set()
        stalled, previously_full = full & previously_full, full
        for descriptor in stalled:
            _break_pipe(descriptor)
        if stalled and 2 not in full:
            log.warning("nothing reads the output, so the last results were not delivered")

    previous_handler = signal.signal(signal.SIGALRM, check_pipes)
    signal.setitimer(signal.ITIMER_REAL, STALL_TIMEOUT_S, STALL_TIMEOUT_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)


def _find_full_pipes() -> set[int]:
    """Return the descriptors on which a write would block, among stdout, stderr and the named output pipes."""
    import fcntl

    full = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # the listing includes its own descriptor, which is already closed
            is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
            is_writable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
            if (descriptor in (1, 2) or (is_pipe and is_writable)) and not select.select([], [descriptor], [], 0)[1]:
                full.add(descriptor)
    return full


def _break_pipe(descriptor: int) -> None:
    """Replace `descriptor` with a pipe that has no reader. Python retries the interrupted write, which then fails."""
    read_end, write_end = os.pipe()
    os.close(read_end)
    os.dup2(write_end, descriptor)
    os.close(write_end)
