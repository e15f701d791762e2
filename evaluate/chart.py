"""Plots a benchmark's means: correctness against CPU seconds, a point for each solution.

signscout bench CASE --peer ... --json > results.json && python -m evaluate.chart results.json chart.png
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from signscout.evaluate.bench import Result


def plot_means(means: list[Result], title: str) -> Figure:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for index, mean in enumerate(sorted(means, key=lambda mean: mean.cpu_s)):
        point, is_signscout = (mean.cpu_s, mean.correctness), mean.solution.startswith("signscout")
        axes.plot(*point, "o", color="tab:green" if is_signscout else "tab:gray")
        offset = (0, 8 if index % 2 else -15)  # alternate labels above and below
        axes.annotate(mean.solution, point, offset, textcoords="offset points", ha="center", parse_math=False)
    axes.set(xscale="log", xlabel="CPU seconds", ylabel="correctness", ylim=(0, 1.1), xmargin=0.15)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3, which="both")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--title", default="")
    arguments = parser.parse_args()
    means = [Result(**mean) for mean in json.loads(arguments.results.read_text())["means"]]
    plot_means(means, arguments.title).savefig(arguments.image, dpi=110)


if __name__ == "__main__":
    main()
