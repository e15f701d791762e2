"""Detector examples cropped from real photos.

Real outlines are looser than synthetic ones, so only the core of a word is positive, only pixels far from any word are
negative, and the loss ignores the rest. Real heights and angles have a lower loss weight than those of the synthetic
signs composited among them, but not zero: trained on synthetic geometry alone, the detector overestimates the height of
real, blurred text.
"""

from __future__ import annotations

import random

import cv2
import numpy as np

from signscout.model.photos.dataset import CENTRELINE_POINT_COUNT, PhotoDataset, Word
from signscout.model.photos.labels import Photo
from signscout.model.synth import camera
from signscout.model.synth.camera import sample_log_uniform
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.scenes import (
    MAX_CAP_PX,
    SCENE_PX,
    Scene,
    add_sign,
    build_scene,
    create_empty_targets,
    draw_geometry_targets,
    sample_cap_height,
)

_SIZE = SCENE_PX, SCENE_PX
_MIN_CAP_PX = 4.5
_GEOMETRY_WEIGHT = 0.7


def sample_real_scene(rng: random.Random, dataset: PhotoDataset, corpus: Corpus | None) -> Scene:
    photo, centre, scale, native_px = _sample_crop_centre(rng, dataset)
    transform = cv2.getRotationMatrix2D(tuple(centre), rng.gauss(0, 4 if rng.random() < 0.8 else 20), scale)
    transform[:, 2] += np.array([rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.8)]) * SCENE_PX - centre
    image = _warp_photo(photo, transform, scale)
    mask, geometry = create_empty_targets()
    loss_mask = np.full(_SIZE, 255, np.uint8)
    occupied = np.zeros(_SIZE, np.uint8)
    cap_heights_px = [12.0]
    for word in dataset.words_by_photo[photo]:
        outline = np.rint(word.outline @ transform[:, :2].T + transform[:, 2]).astype(np.int32)
        if outline.max(0).min() < -20 or outline.min(0).max() > SCENE_PX + 20:
            continue
        cv2.fillPoly(occupied, [outline], (255,))
        if word.text and _MIN_CAP_PX <= word.cap_px * scale <= MAX_CAP_PX:
            _draw_word_targets(word, transform, scale, mask, loss_mask, geometry)
            cap_heights_px.append(word.cap_px * scale)
        else:
            cv2.fillPoly(loss_mask, [outline], (0,))
            cv2.polylines(loss_mask, [outline], True, (0,), 5)
    is_grey, real_text = rng.random() < 0.2, occupied.copy()
    for cap_px in [sample_cap_height(rng) for _ in range(rng.choice((0, 1, 1, 2, 3)))]:
        if corpus and add_sign(rng, corpus, image, occupied, geometry, cap_px, is_grey):
            cap_heights_px.append(cap_px)
    mask |= occupied & ~real_text
    degraded = camera.degrade_image(rng, image[..., rng.sample(range(3), 3)], min(cap_heights_px), native_px)
    yuv = cv2.cvtColor(degraded, cv2.COLOR_BGR2YUV)
    if rng.random() < 0.3:
        yuv[..., 0] = camera.compress_h264(np.ascontiguousarray(yuv[..., 0]), rng.randint(14, 26))
    if is_grey:
        yuv[..., 1:] = 128
    return build_scene(yuv, mask, geometry, loss_mask | mask)


def _sample_crop_centre(rng: random.Random, dataset: PhotoDataset) -> tuple[Photo, np.ndarray, float, float]:
    """Return the photo, centre, scale and native cap height of a random word, hard negative or position."""
    variate = rng.random()
    if words := dataset.words if variate < 0.55 else dataset.hard_negatives if variate < 0.75 else []:
        word = rng.choice(words)
        if word.text:
            scale = float(np.clip(sample_cap_height(rng) / word.cap_px, 0.3, 1.6))
        else:
            scale = sample_log_uniform(rng, 0.4, 1.2)
        return word.photo, word.centreline[CENTRELINE_POINT_COUNT // 2], scale, word.cap_px
    photo = rng.choice(dataset.photos)
    centre = np.array(photo.pixels.shape[1::-1]) * (rng.uniform(0.15, 0.85), rng.uniform(0.15, 0.85))
    return photo, centre, sample_log_uniform(rng, 0.4, 1.3), 15.0


def _warp_photo(photo: Photo, transform: np.ndarray, scale: float) -> np.ndarray:
    supersampling = 2 if scale < 0.75 else 1
    scaled_transform = transform * supersampling + np.array([[0, 0, 0.5]] * 2) * (supersampling - 1)
    size = (SCENE_PX * supersampling,) * 2
    image = cv2.warpAffine(photo.pixels, scaled_transform, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(image, _SIZE, interpolation=cv2.INTER_AREA)


def _draw_word_targets(
    word: Word, transform: np.ndarray, scale: float, mask: np.ndarray, loss_mask: np.ndarray, geometry: np.ndarray
) -> None:
    centreline, down = word.centreline @ transform[:, :2].T + transform[:, 2], word.down @ transform[:, :2].T
    step = (centreline[-1] - centreline[0]) / word.length_px * word.cap_px
    # The line may continue to the next word.
    extended = np.vstack([centreline[0] - step, centreline, centreline[-1] + step])
    _fill_band(loss_mask, extended, 0.42 * np.vstack([down[0], down, down[-1]]), 0)
    core = slice(1, -1) if len(word.text or "") < 7 else slice(None)
    _fill_band(mask, centreline[core], down[core] * max(0.05, 0.17 - 0.5 / (word.cap_px * scale)), 255)
    along = step / np.linalg.norm(step)
    cap_px = float(np.abs(down @ (-along[1], along[0])).mean())
    draw_geometry_targets(geometry, centreline[0], centreline[-1], cap_px, _GEOMETRY_WEIGHT)


def _fill_band(canvas: np.ndarray, centreline: np.ndarray, half_height: np.ndarray, value: int) -> None:
    corners = np.vstack([centreline - half_height, (centreline + half_height)[::-1]])
    cv2.fillPoly(canvas, [np.rint(corners * 16).astype(np.int32)], (value,), shift=4)
