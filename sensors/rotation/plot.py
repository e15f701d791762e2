"""Plots the angular velocities, and one window's events before and after motion compensation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from signscout.sensors.rotation.camera import Camera
from signscout.sensors.rotation.events import Events, Window
from signscout.sensors.rotation.images import render_compensated_images
from signscout.sensors.rotation.stream import Motion


def plot_motions(motions: Sequence[Motion], example: Motion, events: Events, camera: Camera) -> Figure:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    panels = figure.subplot_mosaic([["velocity", "velocity"], ["before", "after"]], height_ratios=[2, 3])
    axes, motions = panels["velocity"], sorted(motions, key=lambda motion: motion.t_start_us)
    seconds = [(motion.t_start_us + motion.t_end_us) / 2e6 for motion in motions]
    axes.plot(seconds, [motion.omega for motion in motions], ".-", label=["wx", "wy", "wz"])
    for index, motion in enumerate(motion for motion in motions if motion.doubt):
        axes.axvspan(motion.t_start_us / 1e6, motion.t_end_us / 1e6, color="0.88", label=None if index else "untrusted")
    axes.set(xlabel="seconds", ylabel="rad/s")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    axes.grid(alpha=0.3)

    time_offsets = Window(*example[:3]).compute_time_offsets(events.t_us)
    before = render_compensated_images(events, time_offsets, np.zeros(3), camera)
    after = np.asarray(example.images)
    limit = np.percentile(after, 99.5) or after.max() or 1
    for name, (positive, negative) in (("before", before), ("after", after)):
        panels[name].imshow(positive - negative, cmap="RdBu_r", vmin=-limit, vmax=limit)
        panels[name].set(title=f"window {example.window_id}, {name} compensation", xticks=[], yticks=[])
    return figure
