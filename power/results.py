"""Turns an energy profile into its summary, and its files: JSON, the trace, the referee's power.csv and a plot."""

from __future__ import annotations

import json
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from signscout.formats.files import write_atomically
from signscout.power import referee
from signscout.power.estimate import Estimate
from signscout.power.meter import Meter, Sample
from signscout.power.plot import write_plot
from signscout.power.profile import Measurement, Window
from signscout.power.stages import StageCost, apportion_energy

FORMAT = 1
FILES = ("profile.json", "trace.csv", "power.csv", "power.png")


class Figure(NamedTuple):
    value: float | None  # None if it was not measured
    spread: float | None  # the standard deviation between runs
    source: str


class Profile(NamedTuple):
    command: list[str]
    meter: Meter
    idle_watts: Figure
    idle: Window | None
    windows: list[Window]
    measurements: list[Measurement]
    correctness: list[float]  # of every run; empty without a truth file

    @property
    def error(self) -> str:
        return next((run.error for window in self.windows for run in window.runs if run.error), "")


def summarize_profile(profile: Profile) -> dict[str, Figure]:
    def aggregate_runs(field: str, source: str, factor: float = 1.0) -> Figure:
        values = (getattr(measurement, field) for measurement in profile.measurements)
        return _aggregate_values([value * factor for value in values if value is not None], source)

    metered, estimated = profile.meter.source, isinstance(profile.meter, Estimate)
    gross_source = "estimate: net energy plus idle power" if estimated else metered
    net_source = metered if estimated else f"{metered}, less idle power"
    figures = {
        "seconds": aggregate_runs("seconds", "this machine's clock"),
        "cpu_seconds": aggregate_runs("cpu_s", "this machine's accounting of the child process"),
        "idle_watts": profile.idle_watts,
        "gross_joules": aggregate_runs("gross_j", gross_source),
        "gross_watt_hours": aggregate_runs("gross_j", gross_source, 1 / 3600),
        "net_joules": aggregate_runs("net_j", net_source),
        "net_watt_hours": aggregate_runs("net_j", net_source, 1 / 3600),
        "mean_watts": aggregate_runs("mean_watts", gross_source),
        "peak_watts": aggregate_runs("peak_watts", f"{metered}, highest update"),
        "correctness": _aggregate_values(profile.correctness, "the truth file"),
    }
    correctness, gross_wh, net_wh = (
        figures[name].value for name in ("correctness", "gross_watt_hours", "net_watt_hours")
    )
    referees_wh = None if gross_wh is None else referee.compute_net_energy_wh(gross_wh, figures["seconds"].value or 0)
    for name, energy_wh, source in (
        ("referee_score", referees_wh, f"{gross_source}; the referee's idle of {referee.IDLE_WATTS:.3f} W"),
        ("score_at_this_idle", net_wh, net_source),
    ):
        if correctness is None or energy_wh is None:
            figures[name] = Figure(None, None, "not measured")
        else:
            value = referee.compute_official_score(0.0 if profile.error else correctness, energy_wh)
            figures[name] = Figure(value, None, "no score: net energy is not above zero" if value is None else source)
    return figures


def apportion_profile(profile: Profile, figures: dict[str, Figure]) -> dict[str, StageCost]:
    stage_times = [run.stage_times for window in profile.windows for run in window.runs]
    return apportion_energy(stage_times, figures["net_joules"].value)


def describe_stage_source(figures: dict[str, Figure]) -> str:
    return f"apportioned by CPU time from the net total ({figures['net_joules'].source})"


def write_files(output_directory: Path, profile: Profile, figures: dict[str, Figure]) -> None:
    """Write `FILES` into `output_directory`. Those for which this meter has no data are deleted, as they are stale."""
    json_path, trace_path, power_path, plot_path = (output_directory / name for name in FILES)
    estimated = isinstance(profile.meter, Estimate)
    document: dict[str, Any] = {
        "format": FORMAT,
        "command": profile.command,
        "estimate": estimated,
        "error": profile.error,
    }
    document["meter"] = {"source": profile.meter.source, **profile.meter.get_settings()}
    document["figures"] = {name: figure._asdict() for name, figure in figures.items()}
    document["runs"] = [measurement._asdict() for measurement in profile.measurements]
    stages = apportion_profile(profile, figures)
    source = describe_stage_source(figures)
    document["stages"] = {stage: {**cost._asdict(), "source": source} for stage, cost in stages.items()}
    write_atomically(json_path, json.dumps(document, indent=2) + "\n")
    for path in (trace_path, power_path, plot_path):
        path.unlink(missing_ok=True)
    gross_wh = figures["gross_watt_hours"].value
    if gross_wh is None:
        return
    write_atomically(
        power_path, referee.format_power_csv(gross_wh, figures["seconds"].value or 0, profile.error, estimated)
    )
    trace = _build_trace(profile)
    kind = "estimate" if estimated else "sample" if profile.meter.samples_while_running else "mean"
    rows = [f"{phase},{s.time_s:.3f},{s.watts:.6g},{s.energy_wh:.9g},{kind}\n" for phase in trace for s in trace[phase]]
    write_atomically(trace_path, "".join(["phase,time_s,watts,watt_hours,kind\n", *rows]))
    plotted_trace = {} if estimated and stages else trace  # an estimate's trace is constant
    write_plot(plot_path, profile.meter.source, plotted_trace, profile.idle_watts.value or 0, stages)


def _aggregate_values(values: list[float], source: str) -> Figure:
    if not values:
        return Figure(None, None, "not measured")
    return Figure(statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None, source)


def _build_trace(profile: Profile) -> dict[str, list[Sample]]:
    """Return each phase's samples on one time axis. A phase without samples gets a constant at its mean power."""
    phases = {"idle": (profile.idle, profile.idle_watts.value)} if profile.idle else {}
    for run_number, (window, measurement) in enumerate(zip(profile.windows, profile.measurements), 1):
        phases[f"run {run_number}"] = window, measurement.mean_watts
    trace, start_s = {}, 0.0
    for phase, (window, watts) in phases.items():
        level = [Sample(time_s, watts or 0, (watts or 0) * time_s / 3600) for time_s in (0.0, window.seconds)]
        samples = window.samples or level
        trace[phase] = [sample._replace(time_s=sample.time_s - samples[0].time_s + start_s) for sample in samples]
        start_s += window.seconds
    return trace
