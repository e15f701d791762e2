"""Terminal output. Results go to stdout, and everything else to stderr."""

from __future__ import annotations

import logging
import os
import sys
import time
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Callable, Iterator

from signscout.pipeline import defaults

if TYPE_CHECKING:
    from signscout.pipeline.stats import Stats
    from signscout.pipeline.video.frame import Frame
    from signscout.pipeline.vision.frame_result import FrameResult

_BAR_WIDTH = 30
# The classic Windows console does not interpret ANSI escape sequences.
CLEAR_PROGRESS_BAR = f"\r{' ' * (_BAR_WIDTH + 7)}\r" if sys.platform == "win32" else "\r\033[K"
_ALWAYS_COUNTED = ("frames decoded", "frames processed", "frames gated", "lines read")


def should_show_progress_bar(quiet: bool) -> bool:
    return defaults.PROGRESS and sys.stderr.isatty() and not quiet


@contextmanager
def show_progress_bar(is_visible: bool) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes the completed fraction, and draws it if `is_visible`."""
    progress = 0.0

    def update_progress(fraction: float) -> None:
        nonlocal progress
        progress = min(1.0, max(progress, fraction))
        if is_visible:
            bar = "#" * round(progress * _BAR_WIDTH)
            _write_stderr(f"\r[{bar:.<{_BAR_WIDTH}}] {progress:4.0%}")

    try:
        yield update_progress
    finally:
        if is_visible:
            _write_stderr(CLEAR_PROGRESS_BAR)


def log_words(frame: Frame, result: FrameResult, progress: float) -> None:
    words = " ".join(f"{word.text} ({word.confidence:.2f})" for word in result.words)
    logging.getLogger("signscout").debug("%7.2f s  %s", result.time_s, words or "-")


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def shorten_path(path: str) -> str:
    """Return `path` relative to the current directory if it is inside it, and otherwise unchanged."""
    prefix = os.path.join(os.getcwd(), "")
    return path[len(prefix) :] if path.startswith(prefix) else path


def print_stats(stats: Stats) -> None:
    total_s = time.process_time()
    from signscout.cli.tables import format_table

    stages = {**stats.cpu_s, "other": total_s - sum(stats.cpu_s.values()), "total": total_s}
    rows = [(stage, f"{seconds:.3f} CPU s", f"{seconds / total_s:.0%}") for stage, seconds in stages.items()]
    counts = {**dict.fromkeys(_ALWAYS_COUNTED, 0), **+stats.counts}
    _write_stderr(format_table(rows + [(name, f"{count:,}", "") for name, count in counts.items()], "<>>") + "\n")


def _write_stderr(text: str) -> None:
    with suppress(OSError):  # a stderr that has no reader must not end the run
        print(text, end="", file=sys.stderr, flush=True)
