"""Apportions a run's net energy to its stages, by the CPU times in the table that `--stats` prints."""

from __future__ import annotations

import re
from statistics import mean
from typing import Mapping, NamedTuple, Sequence

STAGES = ("start-up", "decoding", "detection", "recognition", "tracking", "other")
_STAGE_BY_TIMER = {
    "start-up": "start-up",
    "read": "decoding",
    "decode": "decoding",
    "gate": "detection",
    "detect": "detection",
    "recognize": "recognition",
    "track": "tracking",
}
_TIMER_ROW = re.compile(r"(?m)^(\S.*?) +(-?\d+\.\d+) CPU s +-?\d+%\s*$")


class StageCost(NamedTuple):
    cpu_seconds: float
    fraction: float  # of the run's CPU time
    net_joules: float | None  # None if the energy was not measured


def parse_stage_times(stderr: str) -> dict[str, float]:
    """Return the CPU seconds of each of STAGES in a run's `stderr`, or an empty dict if it has no `--stats` table."""
    seconds_by_timer = {timer: float(seconds) for timer, seconds in _TIMER_ROW.findall(stderr)}
    if not seconds_by_timer.pop("total", 0):
        return {}
    seconds_by_stage = dict.fromkeys(STAGES, 0.0)
    for timer, seconds in seconds_by_timer.items():
        seconds_by_stage[_STAGE_BY_TIMER.get(timer, "other")] += seconds
    return seconds_by_stage


def apportion_energy(stage_times: Sequence[Mapping[str, float]], net_joules: float | None) -> dict[str, StageCost]:
    """Return each stage's mean cost in the runs `stage_times`, or an empty dict unless every run has its times."""
    if not stage_times or not all(stage_times):
        return {}
    seconds_by_stage = {stage: mean(times[stage] for times in stage_times) for stage in STAGES}
    total_s = sum(seconds_by_stage.values())
    return {
        stage: StageCost(seconds, seconds / total_s, None if net_joules is None else net_joules * seconds / total_s)
        for stage, seconds in seconds_by_stage.items()
    }
