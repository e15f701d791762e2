"""Backgrounds without text, especially textures that cause false positives: bricks, blinds, shelves and pictograms."""

from __future__ import annotations

import random

import cv2
import numpy as np

from signscout.model.synth.camera import convert_to_uint8, sample_log_uniform, sample_smooth_noise
from signscout.model.synth.corpus import Corpus

Colour = tuple[float, ...]


def sample_colour(rng: random.Random) -> Colour:
    """Return a random BGR colour, with low and high saturation equally likely."""
    grey, saturation = rng.uniform(10, 245), rng.choice((0.05, 0.2, 0.6, 1.0))
    return tuple(grey + saturation * (rng.uniform(0, 255) - grey) for _ in range(3))


def _jitter_colour(rng: random.Random, colour: Colour, spread: float) -> Colour:
    shift = rng.uniform(-spread, spread)
    return tuple(channel + shift for channel in colour)


def sample_photo_patch(rng: random.Random, photos: list[np.ndarray], height: int, width: int) -> np.ndarray:
    photo = rng.choice(photos)
    if len(photo) < height or photo.shape[1] < width:
        photo = cv2.resize(photo, (max(width, photo.shape[1]), max(height, len(photo))))
    top, left = rng.randint(0, len(photo) - height), rng.randint(0, photo.shape[1] - width)
    return photo[top : top + height, left : left + width]


def _draw_grain(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    """Add a concrete, carpet or wood texture to `canvas`."""
    shape = canvas.shape[:2]
    scale_x, scale_y = sample_log_uniform(rng, 1.5, 12), sample_log_uniform(rng, 1.5, 12) * rng.choice((1, 1, 10))
    grain = sample_smooth_noise(rng, shape, scale_x, scale_y)
    grain = grain + sample_smooth_noise(rng, shape, 4 * scale_x, 4 * scale_y)
    if rng.random() < 0.3:
        grain = np.minimum(grain + 1.5, 0) * 3  # pits
    canvas[:] = convert_to_uint8(canvas + (grain * sample_log_uniform(rng, 2, 25))[..., None])


def _draw_bricks(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    """Draw a grid of rectangles on `canvas`: bricks, tiles, windows, keys or railings, depending on aspect ratio."""
    height = int(sample_log_uniform(rng, 6, 50))
    width = max(5, int(height * sample_log_uniform(rng, 0.3, 4)))
    gap_x, gap_y = (rng.randint(2, max(2, side // 2)) for side in (width, height))
    colour, spread, stagger = sample_colour(rng), rng.choice((5, 20, 60)), rng.choice((0, width // 2))
    for row, y in enumerate(range(0, len(canvas), height + rng.choice((0, 0, 0, height)))):
        for x in range(-stagger * (row % 2), canvas.shape[1], width):
            opposite = x + width - gap_x, y + height - gap_y
            cv2.rectangle(canvas, (x, y), opposite, _jitter_colour(rng, colour, spread), -1)


def _draw_blinds(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    pitch, colour, is_vertical = int(sample_log_uniform(rng, 3, 30)), sample_colour(rng), rng.random() < 0.4
    for offset in range(0, len(canvas), pitch):
        ends = ((offset, 0), (offset, len(canvas))) if is_vertical else ((0, offset), (len(canvas), offset))
        cv2.line(canvas, *ends, _jitter_colour(rng, colour, 20), rng.randint(1, max(1, pitch // 2)))


def sample_corrugation_profile(rng: random.Random, length: int, pitch_px: float) -> np.ndarray:
    """Return the shading across corrugated steel, as `length` float32 values from -1 to 1."""
    levels = np.array([0, rng.uniform(0.2, 1), rng.uniform(-0.3, 0.3), rng.uniform(-1, -0.2)], np.float32)
    return levels[(np.arange(length) * 4 / pitch_px + rng.uniform(0, 4)).astype(int) % 4]


def _draw_corrugation(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    shading = rng.uniform(0.1, 0.5) * sample_corrugation_profile(rng, len(canvas), sample_log_uniform(rng, 8, 70))
    canvas[:] = convert_to_uint8(canvas * (1 + shading)[:, None])


def _draw_scratches(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    """Draw broken streaks of rust or bare metal on `canvas`, which resemble a row or column of small text."""
    colour, (step_x, step_y) = sample_colour(rng), rng.choice(((0, 1), (0, 1), (1, 0)))
    for _ in range(rng.randint(2, 14)):
        x, y = rng.randrange(len(canvas)), rng.randrange(len(canvas))
        for _ in range(rng.randint(2, 16)):
            length, start = rng.randint(1, 9), (x + rng.randint(-1, 1), y + rng.randint(-1, 1))
            end = start[0] + step_x * length, start[1] + step_y * length
            cv2.line(canvas, start, end, _jitter_colour(rng, colour, 40), rng.choice((1, 1, 2, 3)))
            x, y = x + step_x * (step := length + rng.randint(0, 6)), y + step_y * step


def _draw_frames(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    """Draw blank posters on `canvas`, whose borders and corners resemble an I, L or T."""
    for _ in range(rng.randint(1, 4)):
        corner = rng.randint(-20, len(canvas)), rng.randint(-20, len(canvas))
        opposite = corner[0] + int(sample_log_uniform(rng, 15, 200)), corner[1] + int(sample_log_uniform(rng, 12, 120))
        cv2.rectangle(canvas, corner, opposite, sample_colour(rng), -1)
        cv2.rectangle(canvas, corner, opposite, sample_colour(rng), rng.randint(1, 3))


def _draw_shelves(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    pitch = int(sample_log_uniform(rng, 14, 70))
    for y in range(pitch, len(canvas) + pitch, pitch):
        cv2.line(canvas, (0, y), (len(canvas), y), sample_colour(rng), 2)
        x = rng.randrange(40)
        while x < len(canvas):
            width, height = rng.randint(2, pitch // 2), rng.randint(pitch // 3, pitch - 3)
            cv2.rectangle(canvas, (x, y - height), (x + width, y), sample_colour(rng), -1)
            x += width + rng.choice((1, 1, 3, 20))


def _draw_random_shapes(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    max_size, palette = sample_log_uniform(rng, 12, 90), [sample_colour(rng) for _ in range(rng.choice((3, 12)))]
    non_rectangle_rate = rng.choice((0.0, 0.3, 0.7))
    for _ in range(int(sample_log_uniform(rng, 8, 300))):
        x, y = rng.randrange(len(canvas)), rng.randrange(len(canvas))
        width, height = (int(sample_log_uniform(rng, 2, max_size)) for _ in range(2))
        colour, stroke = _jitter_colour(rng, rng.choice(palette), 25), rng.choice((-1, -1, -1, 1, 2))
        if rng.random() >= non_rectangle_rate:
            cv2.rectangle(canvas, (x, y), (x + width, y + height), colour, stroke)
        elif rng.random() < 0.5:
            arc = rng.choice((180, 360, 360))
            cv2.ellipse(canvas, (x, y), (width, height), rng.uniform(0, 360), 0, arc, colour, stroke)
        else:
            cv2.line(canvas, (x, y), (x + rng.choice((-2, 0, 2)) * width, y + 2 * height), colour, rng.randint(1, 4))


def _draw_pictograms(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    for _ in range(rng.randint(2, 12)):
        scale = sample_log_uniform(rng, 0.3, 2.5)
        bitmap = cv2.resize(np.pad(rng.choice(corpus.pictograms).bitmap, 2), None, fx=scale, fy=scale)
        region = canvas[rng.randrange(len(canvas)) :, rng.randrange(len(canvas)) :][: len(bitmap), : bitmap.shape[1]]
        region[bitmap[: len(region), : region.shape[1]] > 127] = sample_colour(rng)


def _draw_photo(rng: random.Random, corpus: Corpus, canvas: np.ndarray) -> None:
    patch = sample_photo_patch(rng, corpus.photos, len(canvas), len(canvas))
    canvas[:] = cv2.convertScaleAbs(patch[..., rng.sample(range(3), 3)], alpha=rng.uniform(0.6, 1.5))


def _render_surface(rng: random.Random, corpus: Corpus, side: int) -> np.ndarray:
    canvas = np.empty((side, side, 3), np.uint8)
    cv2.rectangle(canvas, (0, 0), (side, side), sample_colour(rng), -1)
    weights = {_draw_grain: 3, _draw_bricks: 2, _draw_blinds: 1, _draw_shelves: 1, _draw_random_shapes: 3.0}
    weights |= {_draw_pictograms: 1, _draw_photo: 5, _draw_corrugation: 2, _draw_scratches: 1.5, _draw_frames: 2}
    for paint in rng.choices(list(weights), list(weights.values()), k=rng.choice((0, 1, 1, 1, 2))):
        paint(rng, corpus, canvas)
    if rng.random() < 0.5:
        rotation = cv2.getRotationMatrix2D((side / 2, side / 2), rng.gauss(0, 12), rng.uniform(0.7, 1.2))
        return cv2.warpAffine(canvas, rotation, (side, side), borderMode=cv2.BORDER_REFLECT)
    return canvas


def render_background(rng: random.Random, corpus: Corpus, side: int) -> np.ndarray:
    """Return a uint8 image (side, side, 3) of one surface, or of two surfaces separated by a door frame."""
    canvas = _render_surface(rng, corpus, side)
    if rng.random() < 0.4:
        edge = rng.randrange(side)
        canvas[:, edge:] = _render_surface(rng, corpus, side)[:, edge:]
        cv2.line(canvas, (edge, 0), (edge + rng.randint(-6, 6), side), sample_colour(rng), rng.randint(1, 14))
    return canvas
