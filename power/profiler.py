"""Profiles solutions with one meter: its idle power once, and then each solution's runs."""

from __future__ import annotations

import logging
import shlex
from functools import cached_property
from pathlib import Path
from typing import Mapping, NamedTuple

from signscout.formats.answers import Entries
from signscout.formats.questions import read_questions
from signscout.pipeline.errors import InputError
from signscout.power import process, profile, referee
from signscout.power.estimate import Estimate
from signscout.power.meter import Meter
from signscout.power.profile import Window
from signscout.power.results import Figure, Profile

_REMOTE_LIMIT_S = 5 * 300  # for a video that is not on this machine: the maximum that the rules allow
log = logging.getLogger("signscout")


class Timing(NamedTuple):
    runs: int  # integrations, for the spread
    idle_seconds: float
    idle_watts: float | None  # if it is given, it is not measured
    min_seconds: float | None  # of one integration


class Solution(NamedTuple):
    """A command with its inputs, and its time limit."""

    command: list[str]
    limit_s: float
    remote: bool = False


def build_solution(
    command: str | None,
    effort: str | None,
    video: Path,
    questions: Path,
    remote: bool,
    limit_s: float | None,
    options: Mapping[str, str],
) -> Solution:
    """Return the solution that runs `command`, or this installation if it is None, with the flags in `options`."""
    tokens = process.split_command(command, remote) if command else [*process.OURS, "--stats"]
    remote = remote or process.is_remote(tokens)
    tokens = _append_options(tokens, options, remote)
    if not remote:
        read_questions(questions)  # so that invalid questions are reported before the meter starts
    limit_s = limit_s or (process.compute_time_limit_s(video) if not remote or video.exists() else _REMOTE_LIMIT_S)
    return Solution(
        process.insert_input_paths(_insert_effort(tokens, effort), video, questions, remote), limit_s, remote
    )


def _append_options(tokens: list[str], options: Mapping[str, str], remote: bool) -> list[str]:
    """Return `tokens` with each flag and value of `options`. A local run has another working directory."""
    if options and any("{video}" in token for token in tokens):
        raise InputError(
            f"a command with {{video}} in it cannot be given {', '.join(options)}; add them to the command"
        )
    if remote:
        return [*tokens, *(f"{flag}={shlex.quote(value)}" for flag, value in options.items())]
    weights = Path(options.get("--weights", ""))
    absolute = {"--weights": str(weights.absolute())} if "--weights" in options and weights.is_dir() else {}
    return [*tokens, *(f"{flag}={value}" for flag, value in {**options, **absolute}.items())]


def _insert_effort(tokens: list[str], effort: str | None) -> list[str]:
    has_placeholder = any("{effort}" in token for token in tokens)
    if has_placeholder != bool(effort) and (has_placeholder or any("{video}" in token for token in tokens)):
        raise InputError("a command with {video} or {effort} in it needs both --effort and the placeholder {effort}")
    if not effort:
        return tokens
    return [token.replace("{effort}", effort) for token in tokens] if has_placeholder else [*tokens, "--effort", effort]


class Profiler:
    def __init__(self, meter: Meter, timing: Timing) -> None:
        self.meter, self._timing = meter, timing

    def profile_solution(self, solution: Solution, truth: Entries | None) -> Profile:
        """Measure `solution`, and score it against `truth`. The first failed run ends the profile."""
        meter, estimated = self.meter, isinstance(self.meter, Estimate)
        if solution.remote and estimated:
            raise InputError(
                "a remote command's CPU time cannot be seen from here, so it gets no estimate; use a meter"
            )
        (idle, idle_watts), min_seconds = self._idle, self._timing.min_seconds
        if min_seconds is None:  # repeating a short run helps only with a real meter, whose energy lags
            is_measured = idle_watts.value is not None and not estimated
            min_seconds = profile.UPDATES_IN_WINDOW * meter.resolution_s if is_measured else 0
        windows = []
        for run_number in range(1, self._timing.runs + 1):
            windows.append(profile.measure_runs(meter, lambda: process.run_solution(*solution), min_seconds))
            last, repeats = windows[-1].runs[-1], len(windows[-1].runs)
            log.info("run %d of %d%s", run_number, self._timing.runs, f", repeated {repeats} times" * (repeats > 1))
            if last.error:
                log.error("%s (%s), which scores 0. %s", process.ERRORS[last.error], last.error, last.detail)
                break
        measurements = [
            profile.compute_measurement(meter, window, idle_watts.value or 0.0, solution.remote) for window in windows
        ]
        runs = [run for window in windows for run in window.runs]
        correctness = (
            [process.get_correctness_and_precision(process.score_run(run, truth))[0] for run in runs] if truth else []
        )
        return Profile(solution.command, meter, idle_watts, idle, windows, measurements, correctness)

    @cached_property
    def _idle(self) -> tuple[Window | None, Figure]:
        if self._timing.idle_watts is not None:
            return None, Figure(self._timing.idle_watts, None, "--idle-watts")
        if isinstance(self.meter, Estimate):
            return None, Figure(referee.IDLE_WATTS, None, "assumed: the referee's figure for a Pi 3B+")
        log.info("measuring idle power for %g s", self._timing.idle_seconds)
        idle = profile.measure_idle(self.meter, self._timing.idle_seconds)
        if idle.energy_wh is None:
            log.warning("the stop command printed no watt-hours, so energy is not measured")
            return None, Figure(None, None, "not measured")
        return idle, Figure(idle.energy_wh * 3600 / idle.seconds, None, self.meter.source)
