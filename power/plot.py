"""Draws a profile's plot: the meter's power over time, and the net energy of each stage."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Mapping, Sequence

from signscout.power.meter import Sample
from signscout.power.stages import StageCost

if TYPE_CHECKING:
    from matplotlib.axes import Axes

log = logging.getLogger("signscout")


def write_plot(
    path: Path, title: str, trace: Mapping[str, Sequence[Sample]], idle_watts: float, stages: Mapping[str, StageCost]
) -> None:
    """Write a panel for `trace` and one for `stages`, omitting either if it is empty."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        log.warning("no plot was drawn: it needs matplotlib, which signscout's `meter` extra brings")
        return
    panel_count = bool(trace) + bool(stages)
    figure = Figure(figsize=(9, 1 + 3 * panel_count), layout="constrained")
    figure.suptitle(title, parse_math=False)
    if trace:
        _draw_trace(figure.add_subplot(panel_count, 1, 1), trace, idle_watts)
    if stages:
        _draw_stages(figure.add_subplot(panel_count, 1, panel_count), stages)
    figure.savefig(path, dpi=110)


def _draw_trace(axes: Axes, trace: Mapping[str, Sequence[Sample]], idle_watts: float) -> None:
    for phase, samples in trace.items():
        axes.plot([sample.time_s for sample in samples], [sample.watts for sample in samples], label=phase)
    axes.axhline(idle_watts, color="grey", linestyle="--", label="idle power")
    axes.set(xlabel="seconds", ylabel="watts", ylim=(0, None))
    axes.legend(loc="lower right", ncols=4)


def _draw_stages(axes: Axes, stages: Mapping[str, StageCost]) -> None:
    bars = axes.barh(list(stages), [cost.net_joules or 0.0 for cost in stages.values()])
    axes.bar_label(bars, [f"{cost.net_joules:.3g} J ({cost.fraction:.0%})" for cost in stages.values()], padding=4)
    axes.set_xlabel("net joules of a run, apportioned by CPU time")
    axes.margins(x=0.2)
    axes.invert_yaxis()
