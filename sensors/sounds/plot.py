"""Plots one scene's class probabilities and events over time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from signscout.sensors.sounds.events import extract_events

_MAX_TICK_LABELS = 80  # more would overlap


def plot_scene(
    scene: np.ndarray, name: str, class_names: Sequence[str] | None = None, frame_s: float | None = None
) -> Figure:
    (frames, classes), step = scene.shape, frame_s or 1
    figure = Figure(figsize=(9, min(2 + 0.16 * classes, 14)), layout="constrained")
    axes = figure.subplots()
    extent = (0, frames * step, classes - 0.5, -0.5)
    image = axes.imshow(scene.T, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    for class_index, onset, offset, _ in extract_events(scene):
        corner = onset * step, class_index - 0.5
        axes.add_patch(Rectangle(corner, (offset - onset) * step, 1, fill=False, color="tab:orange", lw=1.5))
    axes.set(xlabel="seconds" if frame_s else "frame", ylabel="class")
    axes.set_title(f"Scene {name}, with its events outlined", parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=not frame_s))
    axes.yaxis.set_major_locator(MaxNLocator(40, integer=True))
    if class_names:
        ticks = range(0, classes, classes // _MAX_TICK_LABELS + 1)
        axes.set_yticks(ticks, [class_names[index][:40] for index in ticks], parse_math=False, fontsize="small")
    figure.colorbar(image, label="probability")
    return figure
