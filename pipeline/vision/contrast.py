"""Preprocesses pixels for the networks. Training calls the same functions, so it cannot diverge from inference."""

from __future__ import annotations

import cv2
import numpy as np

from signscout.pipeline.video.frame import downsample_2x

LINE_HEIGHT_PX = 32
# Square-root companding brings a contrast of 12 grey levels to within a factor of four of black on white.
_DIFFERENCES = np.arange(256).astype(np.int8).astype(int)
_COMPANDER = (np.sign(_DIFFERENCES) * (np.sqrt(np.abs(_DIFFERENCES) + 1) - 1) * 12).round().astype(np.int8)
CONTRAST_UNIT = 32  # the int8 steps in 1.0 of the detector's input
_COMPANDER_TO_FLOAT = _COMPANDER / np.float32(CONTRAST_UNIT)


def compute_local_contrast(yuv: np.ndarray) -> np.ndarray:
    """Map uint8 (H, W, 3), sides a multiple of 4, to each pixel's companded difference from the 15 px around it."""
    return cv2.LUT(_subtract_local_mean(yuv), _COMPANDER)


def prepare_detector_input(yuv: np.ndarray) -> np.ndarray:
    """Return the local contrast of `yuv` as float32, with a single table lookup."""
    return cv2.LUT(_subtract_local_mean(yuv), _COMPANDER_TO_FLOAT)


def _subtract_local_mean(yuv: np.ndarray) -> np.ndarray:
    means = cv2.blur(downsample_2x(downsample_2x(yuv)), (3, 3))
    planes = [cv2.resize(plane, yuv.shape[1::-1]) for plane in cv2.split(means)]  # faster than all three at once
    local_means: np.ndarray = cv2.merge(planes)
    # Subtract as int8, so that the difference saturates in both directions.
    differences = cv2.subtract(np.bitwise_xor(yuv, 128).view(np.int8), np.bitwise_xor(local_means, 128).view(np.int8))
    return differences.view(np.uint8)


def project_on_contrast_axis(yuv: np.ndarray) -> np.ndarray:
    """Return a uint8 line `yuv` (H, W, 3) as float32 (H, W), projected on the colour axis of greatest text contrast.

    The axis is the principal component of horizontal gradients in the middle rows, where strokes outweigh borders and
    shading.
    """
    pixels = yuv.astype(np.float32)
    middle = pixels[len(pixels) * 5 // 16 : len(pixels) * 11 // 16]
    gradients = (middle[:, 4:] - middle[:, :-4]).reshape(-1, 3)
    axis = cv2.eigen(gradients.T @ gradients)[2][:1]
    return cv2.transform(pixels, axis)


def standardize_line(line: np.ndarray) -> np.ndarray:
    """Return `line` (H, W) with zero mean, unit variance, and a foreground brighter than its top and bottom margins."""
    quarter = len(line) // 4
    mean, deviation = (value.item() for value in cv2.meanStdDev(line[quarter:-quarter]))
    margin_mean = (cv2.mean(line[: quarter - 1])[0] + cv2.mean(line[1 - quarter :])[0]) / 2
    gain = (1 if mean >= margin_mean else -1) / (deviation + 0.5)
    return ((line - mean) * gain).clip(-4, 4)
