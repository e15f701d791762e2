"""Distributes files among worker processes, so that every core is used and a crash affects only one file."""

from __future__ import annotations

import gc
import logging
import math
import multiprocessing
import os
import re
import signal
import sys
import threading
from collections import deque
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path, PurePosixPath
from typing import Any, Callable, Generator, Iterator, NamedTuple, Sequence, TypeVar

from signscout.pipeline.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")
ProgressCallback = Callable[[float], object]  # receives the completed fraction of a task
TaskProgressCallback = Callable[[int, float], object]  # receives a task's index and its completed fraction
StopCallback = Callable[[str], object]  # receives the reason for stopping
# A forked worker inherits the imports and the networks. Windows has no fork, and macOS's libraries are not fork-safe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
_WORKER_BYTES = 500 * 2**20  # the peak memory of a worker that reads a 4K video or a large photo
_MAX_WINDOWS_WORKERS = 60  # before Python 3.13, `wait` accepts at most 63 handles there
_running_workers: list[_Worker] = []
_has_siblings = False  # whether this process is one of several workers
log = logging.getLogger("signscout")


class _Completion(NamedTuple):
    task_index: int
    outcome: Any  # the result, or an InputError
    log_records: Sequence[tuple[int, str]] = ()  # each message's level and text


def compute_default_jobs(root: Path = Path("/")) -> int:
    """Return the worker count that the CPUs, the memory and the cgroups allow. `root` contains proc/ and sys/."""
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if sys.platform != "linux":
        import psutil

        return max(1, min(cpu_count, psutil.virtual_memory().available // _WORKER_BYTES))
    limits = [cpu_count]
    limits += [kb * 1024 // _WORKER_BYTES for kb in _read_integers(root / "proc/meminfo", r"MemAvailable: *(\d+)")]
    for cgroup in _list_cgroups(root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += [byte_count // _WORKER_BYTES for byte_count in _read_integers(cgroup / name)]
        names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"  # cgroup v2 has the first, and v1 the other two
        quota_and_period = [value for name in names for value in _read_integers(cgroup / name)]
        if len(quota_and_period) == 2:  # an unlimited quota is "max" or -1
            limits.append(math.ceil(quota_and_period[0] / quota_and_period[1]))
    return max(1, min(limits))


def count_idle_cores() -> int:
    """Return how many cores this process may use, which is 1 if other workers use the rest."""
    return 1 if _has_siblings else compute_default_jobs()


def _list_cgroups(root: Path) -> Iterator[Path]:
    """Yield the directories of this process's cgroups and of their ancestors, whose limits also apply."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            path = PurePosixPath(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / ancestor for ancestor in (path, *path.parents))


def _read_integers(path: Path, pattern: str = r"(?<!\S)\d+") -> list[int]:
    try:
        return [int(digits) for digits in re.findall(pattern, path.read_text())]
    except OSError:
        return []


def create_weighted_progress(sizes: Sequence[int], on_progress: ProgressCallback) -> TaskProgressCallback:
    """Return a callback that passes the completed fraction of all tasks, weighted by `sizes`, to `on_progress`."""
    fractions, total_bytes, completed_bytes = [0.0] * len(sizes), sum(sizes) or 1, 0

    def update_progress(index: int, fraction: float) -> None:
        nonlocal completed_bytes
        previous, fractions[index] = fractions[index], max(fractions[index], min(1.0, fraction))
        completed_bytes += round(fractions[index] * sizes[index]) - round(previous * sizes[index])
        on_progress(completed_bytes / total_bytes)

    return update_progress


def run_tasks(
    function: Callable[[Task, ProgressCallback], Result],
    tasks: Sequence[Task],
    jobs: int | None,
    on_progress: TaskProgressCallback,
    in_order: bool = False,
    on_stop: StopCallback | None = None,
) -> Generator[tuple[Task, Result | InputError], None, None]:
    """Yield each task with its result or InputError, after replaying its log. Closing the generator kills the workers.

    If `jobs` is None, `function` runs in this process, which may be a host program with its own threads. Otherwise
    `function`, `tasks` and `on_stop` must be picklable. Each worker calls `on_stop` after `stop_workers`.
    """
    if jobs is None:
        completions = (
            _Completion(index, _run_task(function, task, partial(on_progress, index)))
            for index, task in enumerate(tasks)
        )
    else:
        jobs = min(jobs, _MAX_WINDOWS_WORKERS) if sys.platform == "win32" else jobs
        create_worker = partial(_Worker, function, on_stop, has_siblings=len(tasks) > 1)
        completions = _run_in_workers(create_worker, deque(enumerate(tasks)), jobs, on_progress)
    with closing(completions):
        for index, outcome, log_records in _restore_order(completions) if in_order else completions:
            for level, message in log_records:
                log.log(level, "%s", message)
            on_progress(index, 1.0)
            yield tasks[index], outcome


def stop_workers(reason: str = "the run was stopped") -> None:
    """Make each running worker call its `on_stop` with `reason`. A signal handler may call this."""
    for worker in _running_workers:
        with suppress(OSError):  # the worker has died
            worker.stop_pipe.send(reason)


def _run_task(
    function: Callable[[Task, ProgressCallback], Result], task: Task, on_progress: ProgressCallback
) -> Result | InputError:
    try:
        return function(task, on_progress)
    except InputError as error:
        return error


def _restore_order(completions: Iterator[_Completion]) -> Iterator[_Completion]:
    buffered, next_index = {}, 0
    for completion in completions:
        buffered[completion.task_index] = completion
        while next_index in buffered:
            yield buffered.pop(next_index)
            next_index += 1


def _run_in_workers(
    create_worker: Callable[[], _Worker], pending: deque[tuple[int, Any]], jobs: int, on_progress: TaskProgressCallback
) -> Generator[_Completion, None, None]:
    """A task whose worker died is retried with `jobs` = 1, since the other workers may have exhausted the memory."""
    workers: dict[Any, _Worker] = {}  # by task pipe
    assignments: dict[Any, tuple[int, Any]] = {}  # each busy worker's task index and task, by task pipe
    retries: deque[tuple[int, Any]] = deque()

    def dispatch_tasks() -> None:
        while pending and len(assignments) < jobs:
            if len(workers) == len(assignments):
                with _defer_stop_signals():
                    worker = create_worker()
                    workers[worker.task_pipe] = worker
            pipe = next(pipe for pipe in workers if pipe not in assignments)
            assignments[pipe] = pending.popleft()
            with suppress(OSError):  # the worker has died, which the next receive detects
                pipe.send(assignments[pipe])

    try:
        dispatch_tasks()
        while assignments:
            pipe = wait(assignments)[0]
            if isinstance(message := _receive_message(pipe), float):
                on_progress(assignments[pipe][0], message)
                continue
            index, task = assignments.pop(pipe)
            if message is None:
                workers.pop(pipe).kill_process()
            dispatch_tasks()  # before the yield, so that no worker is idle while the caller stores a result
            if message is None and jobs > 1:
                retries.append((index, task))
            else:
                yield message or _Completion(index, InputError("its worker process died, possibly for lack of memory"))
    finally:
        for worker in workers.values():
            worker.kill_process()
    if retries:
        yield from _run_in_workers(create_worker, retries, 1, on_progress)


class _Worker:
    """The parent's handle of a worker process."""

    def __init__(
        self, function: Callable[[Any, ProgressCallback], object], on_stop: StopCallback | None, has_siblings: bool
    ) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self.task_pipe, child_task_pipe = context.Pipe()
        child_stop_pipe, self.stop_pipe = context.Pipe(duplex=False)
        arguments = function, on_stop, child_task_pipe, child_stop_pipe, log.getEffectiveLevel(), has_siblings
        self._process = context.Process(target=_serve_tasks, args=arguments)
        _running_workers.append(self)
        # A forked child must not collect the parent's garbage: freeing an FFmpeg scaler joins threads that it lacks.
        gc.freeze()
        try:
            with child_task_pipe, child_stop_pipe:
                self._process.start()
        finally:
            gc.unfreeze()

    def kill_process(self) -> None:
        _running_workers.remove(self)
        self._process.kill()
        self._process.join()
        self.close_pipes()

    def close_pipes(self) -> None:
        self.task_pipe.close()
        self.stop_pipe.close()


@contextmanager
def _defer_stop_signals() -> Iterator[None]:
    """Python discards a KeyboardInterrupt that is raised in a fork hook, and the run would continue."""
    with ExitStack() as cleanup:
        if sys.platform != "win32":
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
            cleanup.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


class _RecordingHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.records: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.records.append((record.levelno, record.getMessage()))


def _serve_tasks(
    function: Callable[[Any, ProgressCallback], object],
    on_stop: StopCallback | None,
    pipe: Any,
    stop_pipe: Any,
    log_level: int,
    has_siblings: bool,
) -> None:
    """The main loop of a worker. It ignores the stop signals, since only the parent can record an incomplete run."""
    global _has_siblings
    _has_siblings = has_siblings
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    while _running_workers:  # a fork inherits the parent's pipe ends, which would hide the parent's exit
        _running_workers.pop().close_pipes()
    threading.Thread(target=_forward_stop_requests, args=(stop_pipe, on_stop), daemon=True).start()
    log.setLevel(log_level)
    with suppress(ConnectionError):
        while assignment := _receive_message(pipe):
            (index, task), handler = assignment, _RecordingHandler()
            log.handlers, log.propagate = [handler], False
            outcome = _run_task(function, task, lambda fraction: pipe.send(float(fraction)))
            pipe.send(_Completion(index, outcome, handler.records))


def _forward_stop_requests(stop_pipe: Any, on_stop: StopCallback | None) -> None:
    while (reason := _receive_message(stop_pipe)) is not None:
        if on_stop:
            on_stop(reason)
    os._exit(1)  # the parent has died


def _receive_message(pipe: Any) -> Any:
    """Return the next message from `pipe`, or None if the process at its other end has exited."""
    try:
        return pipe.recv()
    except (EOFError, OSError):
        return None
