"""Plots the estimates' chromaticities and, if the ground truth is given, a histogram of their errors."""

import numpy as np
from matplotlib.figure import Figure

from signscout.sensors.illuminant.colour import compute_errors_deg, summarize_errors


def plot_estimates(estimates: np.ndarray, truth: np.ndarray | None) -> Figure:
    figure = Figure(figsize=(5.5 if truth is None else 11, 5), layout="constrained")
    chroma_axes, *error_axes = figure.subplots(1, 1 if truth is None else 2, squeeze=False)[0]
    estimated_rb = estimates[:, ::2]
    if truth is not None:
        true_rb, errors = truth[:, ::2] / truth.sum(axis=1, keepdims=True), compute_errors_deg(truth, estimates)
        chroma_axes.plot(*np.transpose([estimated_rb, true_rb], (2, 0, 1)), color="0.8", linewidth=0.8)
        chroma_axes.plot(*true_rb.T, "+", color="0.3", label="truth")
        error_axes[0].hist(errors, bins=40)
        title = ", ".join(f"{name} {value:.2f}°" for name, value in summarize_errors(errors).items())
        error_axes[0].set(xlabel="reproduction error, degrees", ylabel="images", title=title)
    chroma_axes.plot(*estimated_rb.T, ".", color="tab:orange", label="estimate")
    chroma_axes.set(xlabel="r / (r + g + b)", ylabel="b / (r + g + b)")
    chroma_axes.legend()
    return figure
