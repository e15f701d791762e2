"""Recognizer examples cropped from real photos: words, and negatives without text."""

from __future__ import annotations

import random
from functools import cache

import cv2
import numpy as np

from signscout.model.photos.dataset import CENTRELINE_POINT_COUNT, PhotoDataset, Word
from signscout.model.synth.camera import degrade_image, sample_log_uniform, sample_smooth_noise
from signscout.model.synth.lines import (
    UPSIDE_DOWN_RATE,
    LineExample,
    build_example_without_geometry,
    rotate_upside_down,
)
from signscout.pipeline.vision.contrast import LINE_HEIGHT_PX, project_on_contrast_axis, standardize_line
from signscout.pipeline.vision.crop import CAP_HEIGHT_PX

_MIN_CAP_PX = 5.5


@cache
def find_words_for_width(dataset: PhotoDataset, width: int) -> list[Word]:
    """Return the words and phrases of `dataset` that fill a crop of `width` without much stretching."""
    return [
        word
        for word in (*dataset.words, *dataset.phrases)
        if word.cap_px >= _MIN_CAP_PX
        and 0.7 < width / (CAP_HEIGHT_PX * word.length_px / word.cap_px + 16) < 1.45
        and width >= 7 * len(word.text or "") + 8
    ]


def sample_real_line(rng: random.Random, dataset: PhotoDataset, width: int) -> LineExample:
    word = rng.choice(find_words_for_width(dataset, width))
    pixels = _preprocess_crop(rng, _crop_word(rng, word, width), word.cap_px)
    example = build_example_without_geometry(pixels, word.text or "")
    example.layout[[0, 1, 2, -3, -2, -1], 0] = np.nan  # occlusion is unknown at the ends: the next word may begin there
    return rotate_upside_down(example) if rng.random() < UPSIDE_DOWN_RATE else example


def sample_negative_line(rng: random.Random, dataset: PhotoDataset, width: int) -> LineExample:
    """Return an example without text: a mined hard negative, or else a random crop that overlaps no word."""
    if dataset.hard_negatives and rng.random() < 0.7:
        candidates = rng.choices(dataset.hard_negatives, k=6)
        word = min(
            candidates, key=lambda word: abs(np.log((CAP_HEIGHT_PX * word.length_px / word.cap_px + 16) / width))
        )
        word = word._replace(centreline=_rescale_centreline(word, width))
        return build_example_without_geometry(_preprocess_crop(rng, _crop_word(rng, word, width), word.cap_px), "")
    crops = [crop for _ in range(4) if (crop := _sample_background_crop(rng, dataset, width)) is not None]
    crops = crops or [np.full((LINE_HEIGHT_PX, width, 3), 128, np.uint8)]
    textured_crop = max(crops, key=lambda crop: cv2.norm(crop[10:22, 2:], crop[10:22, :-2], cv2.NORM_L1))
    return build_example_without_geometry(_preprocess_crop(rng, textured_crop, CAP_HEIGHT_PX), "")


def _rescale_centreline(word: Word, width: int) -> np.ndarray:
    middle = word.centreline.mean(0)
    return middle + (word.centreline - middle) * (width - 16) / CAP_HEIGHT_PX * word.cap_px / word.length_px


def _crop_word(rng: random.Random, word: Word, width: int) -> np.ndarray:
    """Return `word` rectified to `width`, with box jitter like the detector's and a slight random warp."""
    supersampling = 2 if word.cap_px > 26 else 1
    shape = LINE_HEIGHT_PX * supersampling, width * supersampling
    cap_px = rng.gauss(CAP_HEIGHT_PX - 1, 2) if rng.random() < 0.65 else rng.uniform(12, 28)
    left, right = rng.uniform(0, min(12, width / 6)), width - rng.uniform(0, min(12, width / 6))
    warp = sample_smooth_noise(rng, (1, shape[1]), 30 * supersampling, 1)[0] * 1.2
    columns = (np.arange(shape[1]) + 0.5) / supersampling + warp
    along = (columns - left) / (right - left)
    rows = ((np.arange(shape[0]) + 0.5) / supersampling - LINE_HEIGHT_PX / 2 - rng.gauss(0, 1.2)) / cap_px
    across = rows[:, None] + (along - 0.5) * rng.gauss(0, 0.12)
    index = (along * (CENTRELINE_POINT_COUNT - 1)).clip(0, CENTRELINE_POINT_COUNT - 2).astype(int)
    fraction = (along * (CENTRELINE_POINT_COUNT - 1) - index)[:, None]
    centreline = word.centreline[index] * (1 - fraction) + word.centreline[index + 1] * fraction
    slant = (word.centreline[-1] - word.centreline[0]) / word.length_px * word.cap_px * rng.gauss(0, 0.12)
    source_points = (centreline + across[..., None] * (word.down[index] + slant)).astype(np.float32)
    map_x, map_y = source_points[..., 0], source_points[..., 1]
    crop = cv2.remap(word.photo.pixels, map_x, map_y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    crop = cv2.resize(crop, (width, LINE_HEIGHT_PX), interpolation=cv2.INTER_AREA)
    if word.cap_px > 14 and rng.random() < 0.3:
        shrink = rng.uniform(0.45, 0.9)
        small = cv2.resize(crop, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        return cv2.resize(small, (width, LINE_HEIGHT_PX))
    return crop


def _sample_background_crop(rng: random.Random, dataset: PhotoDataset, width: int) -> np.ndarray | None:
    photo, zoom = rng.choice(dataset.photos), sample_log_uniform(rng, 0.35, 1.5)
    size = np.array((width * zoom, LINE_HEIGHT_PX * zoom), int)
    start = (np.array((rng.random(), rng.random())) * (photo.pixels.shape[1::-1] - size)).astype(int)
    outlines = (word.outline for word in dataset.words_by_photo[photo])
    if start.min() < 0 or any(
        ((outline.min(0) < start + size) & (start < outline.max(0))).all() for outline in outlines
    ):
        return None
    return cv2.resize(photo.pixels[start[1] :, start[0] :][: size[1], : size[0]], (width, LINE_HEIGHT_PX))


def _preprocess_crop(rng: random.Random, crop: np.ndarray, native_px: float) -> np.ndarray:
    yuv = cv2.cvtColor(degrade_image(rng, crop, CAP_HEIGHT_PX, native_px), cv2.COLOR_BGR2YUV)
    grey = yuv[..., 0].astype(np.float32) if rng.random() < 0.15 else project_on_contrast_axis(yuv)
    return standardize_line(grey * rng.choice((-1, 1)))
