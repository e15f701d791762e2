"""Runs a solution as the referee does: as a separate process, in an empty directory, within a time limit."""

from __future__ import annotations

import os
import pkgutil
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory, TemporaryFile
from typing import Mapping, NamedTuple

from signscout.formats.answers import Entries, parse_answers
from signscout.pipeline.deadline import compute_default_limit_s
from signscout.pipeline.errors import InputError
from signscout.power.stages import parse_stage_times
from signscout.query.score import Scores, score_answers

_PACKAGE = Path(__file__).absolute().parent.parent
# A checkout and an installed package contain __main__.py. The bundle's is beside the package.
OURS = [sys.executable, str(_PACKAGE if (_PACKAGE / "__main__.py").exists() else _PACKAGE.parent)]
# The referee's codes for a run that scores nothing.
ERRORS = {
    "RTE": "the solution exited with an error",
    "TLE": "the solution ran past the time limit",
    "WOF": "the solution wrote no answers",
    "CTE": "the solution could not be installed",
    "???": "no power file was written",
}


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    answers: str
    error: str  # the referee's code, or empty
    detail: str  # the last line of its stderr
    stage_times: Mapping[str, float] = {}  # CPU seconds; empty unless it printed signscout's --stats


def split_command(command: str, remote: bool = False) -> list[str]:
    """Split `command` like a shell. Unless `remote`, make its paths absolute, as it runs in another directory."""
    try:
        tokens = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot split the command {command!r}: {error}") from error
    if not tokens:
        raise InputError("a solution's command is empty")
    if remote or is_remote(tokens):
        return tokens
    is_path = [
        os.path.exists(token) and ("/" in token or "." in token or tokens[index - 1] != "-m")
        for index, token in enumerate(tokens)
    ]
    is_path[0] = "/" in tokens[0]
    return [os.path.abspath(token) if exists else token for token, exists in zip(tokens, is_path)]


def is_remote(command: list[str]) -> bool:
    return any(Path(token).name in ("ssh", "rsh", "dbclient") for token in command[:4])


def insert_input_paths(command: list[str], video: Path, questions: Path, remote: bool = False) -> list[str]:
    """Return `command` with the two paths substituted for {video} and {questions}, or else appended."""
    # ssh passes its arguments to a remote shell.
    paths = [shlex.quote(str(path)) if remote else str(path.absolute()) for path in (video, questions)]
    if not any("{video}" in token for token in command):
        return [*command, *paths]
    return [
        paths[0].join(part.replace("{questions}", paths[1]) for part in token.split("{video}")) for token in command
    ]


def compute_time_limit_s(video: Path) -> float:
    from signscout.pipeline.video.container import Container

    with closing(Container(video)) as container:
        return compute_default_limit_s(container.duration_s)


def run_solution(command: list[str], limit_s: float, remote: bool = False) -> Run:
    """Run `command` for at most `limit_s`. If `remote`, the answers are the last line of its stdout.

    The peak memory is never below this process's; see `run_with_peak_memory`.
    """
    if sys.platform == "win32":
        raise InputError("`profile` and `bench` need Linux, for its accounting of a child process's CPU time")
    environment = {name: value for name, value in os.environ.items() if name != "SIGNSCOUT_METER"}
    with TemporaryDirectory() as directory, TemporaryFile() as output, TemporaryFile() as errors:
        start = time.monotonic()
        try:
            child = subprocess.Popen(
                command,
                cwd=directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            return Run(0.0, 0.0, 0.0, "", "RTE", f"cannot run {command[0]}: {error.strerror}")
        timer = threading.Timer(limit_s, _kill_group, [child.pid])
        timer.start()
        try:
            _, child.returncode, usage = os.wait4(child.pid, 0)
        finally:
            wall_s = time.monotonic() - start
            timer.cancel()
            _kill_group(child.pid)
        output.seek(0)
        errors.seek(0)
        answers_path = Path(directory, "answers.txt")
        data = (
            answers_path.read_bytes()
            if answers_path.is_file()
            else output.read().strip().rpartition(b"\n")[2]
            if remote
            else b""
        )
        code = "TLE" if wall_s >= limit_s else "RTE" if child.returncode else "" if data.strip() else "WOF"
        stderr = errors.read().decode(errors="replace")
    cpu_s, peak_mb, detail = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stderr.strip().rpartition("\n")[2]
    return Run(wall_s, cpu_s, peak_mb, data.decode(errors="replace"), code, detail, parse_stage_times(stderr))


def run_with_peak_memory(command: list[str], limit_s: float) -> Run:
    """Run `command` with an exact peak memory. The wrapper's cost is excluded here, but a meter would measure it."""
    script = (pkgutil.get_data("signscout.power", "resource_usage.py") or b"").decode()
    with NamedTemporaryFile("r") as usage_file:
        run = run_solution([sys.executable, "-I", "-S", "-c", script, usage_file.name, *command], limit_s)
        cpu_s, peak_kb = map(float, usage_file.read().split() or (0, 0))  # empty if the run was killed
    return run._replace(cpu_s=cpu_s, peak_mb=peak_kb / 1024)


def score_run(run: Run, truth: Entries) -> Scores | None:
    """Return the scores of `run` against `truth`, or None if it failed or its answers cannot be parsed."""
    with suppress(InputError):
        if not run.error:
            return score_answers(truth, parse_answers(run.answers, Path("answers.txt")))
    return None


def get_correctness_and_precision(scores: Scores | None) -> tuple[float, float]:
    return scores[:2] if scores else (0.0, 0.0)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
