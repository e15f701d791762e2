"""Measures a solution's energy: idle power first, then runs, repeated inside one integration while they are short."""

from __future__ import annotations

import threading
import time
from typing import Callable, NamedTuple

from signscout.power.estimate import Estimate
from signscout.power.meter import Meter, MeterError, Sample
from signscout.power.process import Run

UPDATES_IN_WINDOW = 100  # so that the meter's lag of one update is at most 1% of an integration


class Window(NamedTuple):
    """One integration period of the meter."""

    seconds: float
    energy_wh: float | None
    samples: list[Sample]
    runs: list[Run]


class Measurement(NamedTuple):
    """The values of a window, divided by its number of runs. None means not measured."""

    repeats: int
    seconds: float
    cpu_s: float | None
    gross_j: float | None
    net_j: float | None
    mean_watts: float | None
    peak_watts: float | None


def measure_idle(meter: Meter, seconds: float) -> Window:
    def wait_idle() -> list[Run]:
        time.sleep(seconds)
        return []

    return _integrate_energy(meter, wait_idle)


def measure_runs(meter: Meter, run: Callable[[], Run], min_seconds: float) -> Window:
    def repeat_runs() -> list[Run]:
        start, runs = time.monotonic(), [run()]
        while time.monotonic() - start < min_seconds and not runs[-1].error:
            runs.append(run())
        return runs

    return _integrate_energy(meter, repeat_runs)


def compute_measurement(meter: Meter, window: Window, idle_watts: float, remote: bool) -> Measurement:
    repeats = len(window.runs)
    seconds, cpu_s = sum(run.wall_s for run in window.runs) / repeats, sum(run.cpu_s for run in window.runs) / repeats
    peak_watts = max((sample.watts for sample in window.samples), default=None)
    if isinstance(meter, Estimate):
        net_j = meter.estimate_energy_wh(cpu_s) * 3600
    elif window.energy_wh is None:
        return Measurement(repeats, seconds, None if remote else cpu_s, None, None, None, None)
    else:
        # The window also includes the idle pauses around the runs.
        net_j = (window.energy_wh * 3600 - idle_watts * window.seconds) / repeats
    gross_j = net_j + idle_watts * seconds
    mean_watts = gross_j / seconds if seconds else None
    return Measurement(repeats, seconds, None if remote else cpu_s, gross_j, net_j, mean_watts, peak_watts)


def _integrate_energy(meter: Meter, work: Callable[[], list[Run]]) -> Window:
    meter.start()
    if meter.samples_while_running:
        samples, runs = _sample_during(meter, work)
        meter.stop()
        # Between two updates, time and energy are both known exactly. The meter's own start and stop are not.
        first, last = samples[0], samples[-1]
        return Window(last.time_s - first.time_s, last.energy_wh - first.energy_wh, samples, runs)
    start = time.monotonic()
    try:
        runs = work()
    finally:
        seconds, energy_wh = time.monotonic() - start, meter.stop()
    return Window(seconds, energy_wh, [], runs)


def _sample_during(meter: Meter, work: Callable[[], list[Run]]) -> tuple[list[Sample], list[Run]]:
    samples, failures, done = [meter.read_sample()], [], threading.Event()

    def poll_meter() -> None:
        try:
            while not done.is_set():
                samples.append(meter.read_sample())
        except MeterError as error:
            failures.append(error)

    poller = threading.Thread(target=poll_meter, daemon=True)
    poller.start()
    try:
        runs = work()
    finally:
        done.set()
        poller.join()
    if failures:
        raise failures[0]
    return [*samples, meter.read_sample()], runs
