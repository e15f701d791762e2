"""Synthetic detector examples: signs on a background at the detector's input scale, with their targets."""

from __future__ import annotations

import math
import random
import string
from typing import NamedTuple

import cv2
import numpy as np

from signscout.model.synth import camera
from signscout.model.synth.backgrounds import Colour, render_background, sample_colour
from signscout.model.synth.camera import sample_log_uniform, sample_smooth_noise
from signscout.model.synth.codes import BOXED_DIGITS
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.fonts import CAP_PX
from signscout.model.synth.tags import TextRow, render_display, render_tag
from signscout.model.synth.typeset import (
    LINE_ROWS,
    MARGIN_PX,
    MIDDLE_ROW,
    dilate_mask,
    generate_text_for_style,
    paste_mask,
    sample_code_style,
    sample_column_style,
    sample_display_style,
    sample_plain_style,
    sample_style,
    typeset_line,
)
from signscout.pipeline.box import Box
from signscout.pipeline.vision.contrast import compute_local_contrast

SCENE_PX = 256
MIN_CAP_PX, MAX_CAP_PX = 4.0, 52.0
_TAG_RATE, _ARC_RATE, _COLUMN_RATE = 0.32, 0.04, 0.03  # sampling rates per sign
_MIN_LABELLED_CAP_PX = 3.3  # smaller text is rendered, but is not a target
_SINGLE_CHARACTERS = "111" + 2 * string.digits + string.ascii_uppercase + "".join(BOXED_DIGITS)


class Scene(NamedTuple):
    contrast: np.ndarray  # int8 (256, 256, 3)
    mask: np.ndarray  # uint8 (128, 128): the fraction of each cell in the middle half of a line's height
    geometry: np.ndarray  # float32 (32, 32, 4): targets for the detector's channels 16-18, then the loss weight
    loss_mask: np.ndarray  # uint8 (128, 128): the loss weight of `mask`, 0 where it is unknown


class SignTemplate(NamedTuple):
    """A sign in frontal view, before projection into a scene."""

    glyph_mask: np.ndarray
    lines: list[Box]  # a curved line is a sequence of short boxes
    is_column: bool = False  # whether it is a column of upright characters once rotated clockwise


def build_horizontal_box(row: TextRow) -> Box:
    return Box((row.left + row.right) / 2, row.middle, row.right - row.left, row.cap_px)


def _compose_tag(rng: random.Random, corpus: Corpus, max_length: int) -> SignTemplate:
    is_display = rng.random() < 0.22
    style = (sample_display_style if is_display else sample_code_style)(rng, corpus)
    length_limit = 7 if is_display else min(17, max_length + 3)
    line = typeset_line(rng, corpus, generate_text_for_style(rng, corpus, style, rng.randint(2, length_limit)), style)
    glyph_mask, rows = (render_display if is_display else render_tag)(rng, corpus, line)
    x_scale = rng.uniform(0.9 if is_display else 0.65, 1.0)
    lines = [build_horizontal_box(row._replace(left=x_scale * row.left, right=x_scale * row.right)) for row in rows]
    return SignTemplate(cv2.resize(glyph_mask, None, fx=x_scale, fy=1, interpolation=cv2.INTER_AREA), lines)


def _compose_arc(rng: random.Random, corpus: Corpus, max_length: int) -> SignTemplate:
    """Return a sign with a line along the top of a circle, or upright along its bottom."""
    style = sample_plain_style(rng, corpus)
    text = generate_text_for_style(rng, corpus, style, rng.randint(8, max_length + 6)).upper()
    line = typeset_line(rng, corpus, text, style)
    radius = max(2.5 * CAP_PX, line.width / rng.uniform(0.4, 3.3))
    sweep, side = line.width / radius, rng.choice((1, 1, -1))
    half_width = (radius + LINE_ROWS / 2) * math.sin(min(math.pi, sweep + 0.3) / 2)
    rows = np.arange((radius - LINE_ROWS / 2) * math.cos(sweep / 2) - 20, radius + LINE_ROWS / 2, dtype=np.float32)
    x, y = np.meshgrid(np.arange(-half_width, half_width, dtype=np.float32), rows[::-side])
    along, up = np.arctan2(x, y) * radius, np.hypot(x, y) - radius
    glyph_mask = cv2.remap(
        line.glyph_mask, along + line.glyph_mask.shape[1] / 2, MIDDLE_ROW - side * up, cv2.INTER_LINEAR
    )
    if rng.random() < 0.5:
        glyph_mask[np.abs(up - CAP_PX * rng.uniform(0.8, 1.05)) < 1.5] = 255
    angles = (np.arange(12) - 5.5) / 12 * sweep
    centres = ((half_width + radius * math.sin(angle), side * (y[0, 0] - radius * math.cos(angle))) for angle in angles)
    lines = [Box(x, float(y), line.width / 11.5, CAP_PX, side * angle) for (x, y), angle in zip(centres, angles)]
    return SignTemplate(glyph_mask, lines)


def _compose_sign(rng: random.Random, corpus: Corpus, max_length: int) -> SignTemplate:
    if (variate := rng.random()) < _TAG_RATE + _ARC_RATE:
        return (_compose_tag if variate < _TAG_RATE else _compose_arc)(rng, corpus, max_length)
    style = (sample_column_style if variate < _TAG_RATE + _ARC_RATE + _COLUMN_RATE else sample_style)(rng, corpus)
    is_column = style.technique == "stacked"
    has_mixed_styles = not is_column and rng.random() < 0.4
    pad, leading = int(sample_log_uniform(rng, 8, 70)), sample_log_uniform(rng, 1.08, 2.3) + 0.7 * is_column
    is_single_character = not is_column and rng.random() < 0.07
    align = rng.choice((0, 0.5, 0.5, rng.random()))
    rows: list[tuple[str, np.ndarray, float, float]] = []
    y = float(pad)
    for _ in range(1 if is_single_character else rng.choice((1, 1, 2) if is_column else (1, 1, 2, 2, 3, 3, 4, 5, 7))):
        if has_mixed_styles and rows and rng.random() < 0.5:
            style = sample_plain_style(rng, corpus)
        scale = sample_log_uniform(rng, 0.6, 1.5) if has_mixed_styles else 1.0
        text = generate_text_for_style(rng, corpus, style, rng.randint(1, max_length)).strip("→-+@ ") or "1"
        if (variate := 1.0 if is_column else 0.0 if is_single_character else rng.random()) < 0.17:
            text = rng.choice(_SINGLE_CHARACTERS)
        elif variate < 0.2:
            text, scale = "→", scale * rng.uniform(1, 3)
        line = typeset_line(rng, corpus, text, style)
        pitch = CAP_PX * scale * (leading if line.text.isupper() else max(leading, 1.35))
        rows.append((line.text, cv2.resize(line.glyph_mask, None, fx=scale, fy=scale), scale, y + pitch / 2))
        y += pitch
    width = max(line_mask.shape[1] for _, line_mask, _, _ in rows) + 2 * pad - MARGIN_PX
    glyph_mask, lines = np.zeros((int(y) + pad, width), np.uint8), []
    for text, line_mask, scale, middle in rows:
        left = int(pad - MARGIN_PX / 2 + align * (width - 2 * pad + MARGIN_PX - line_mask.shape[1]))
        paste_mask(glyph_mask, line_mask, left, round(middle - MIDDLE_ROW * scale))
        if text != "→":
            right = left + line_mask.shape[1] - MARGIN_PX * scale
            row = TextRow(left + MARGIN_PX * scale, right, middle, CAP_PX * scale)
            lines.append(build_horizontal_box(row))
        if rng.random() < 0.08 and not is_column:
            rule_y = int(middle + 0.78 * CAP_PX * scale)
            cv2.line(glyph_mask, (0, rule_y), (width, rule_y), 255, rng.randint(1, 4))
    if rng.random() < 0.3:
        cv2.rectangle(glyph_mask, (2, 2), (width - 3, len(glyph_mask) - 3), 255, rng.randint(2, 6))
    return SignTemplate(glyph_mask, lines, is_column)


def sample_sign_homography(rng: random.Random, sign: SignTemplate, scale: float) -> np.ndarray:
    """Return a homography from `sign` to the scene, with random position and rotation, and up to 55 degrees of yaw."""
    height, width = sign.glyph_mask.shape
    variate = rng.random()
    if variate < 0.68:
        angle = rng.gauss(0, 0.05)
    else:
        angle = rng.uniform(-0.9, 0.9) if variate < 0.92 else rng.gauss(math.pi / 2, 0.2)
    if sign.is_column:
        angle = rng.gauss(math.pi / 2, 0.09)
    yaw = rng.uniform(-0.95, 0.95) if rng.random() < 0.35 else 0.0
    shear, depth = math.sin(yaw) * rng.uniform(-0.3, 0.3), math.sin(yaw) * rng.uniform(0.1, 0.5) / width
    centring = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    stretch = rng.uniform(0.85, 1.15) if yaw or rng.random() < 0.7 else sample_log_uniform(rng, 0.55, 1.5)
    perspective = np.array([[math.cos(yaw) * stretch, 0, 0], [shear, 1, 0], [depth, 0, 1]])
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    x, y = (rng.uniform(0.05, 0.95) * SCENE_PX for _ in range(2))
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]]) @ perspective @ centring


def sample_text_colour(rng: random.Random, background: Colour, high_contrast: bool, is_grey: bool) -> Colour:
    """Return a colour that differs from `background` strongly, faintly (unless `high_contrast`) or in hue only."""
    variate = 1.0 if high_contrast else rng.random()
    if variate < 0.22:
        step = (1 if background[1] < 128 else -1) * sample_log_uniform(rng, 7, 35)
        return tuple(channel + step for channel in background)
    hue_only = variate < 0.42 and not is_grey
    while True:
        foreground = np.array(sample_colour(rng))
        luma_difference = float(np.dot(foreground - background, (0.114, 0.587, 0.299)))
        if hue_only:
            foreground = (foreground - luma_difference + rng.uniform(-8, 8)).clip(0, 255)
        if np.abs(foreground - background).max() > 50 and (
            hue_only or abs(luma_difference) > (70 if high_contrast else 35)
        ):
            return tuple(foreground)


def _blend_colour(image: np.ndarray, coverage: np.ndarray, colour: Colour) -> None:
    x, y, width, height = cv2.boundingRect(coverage)
    if width:
        region = image[y : y + height, x : x + width]
        alpha = coverage[y : y + height, x : x + width] * np.float32(1 / 255)
        fill = cv2.rectangle(np.empty_like(region), (0, 0), (width, height), colour, -1)
        region[:] = cv2.blendLinear(fill, region, alpha, 1 - alpha)


def _fill_polygon(canvas: np.ndarray, corners: np.ndarray, value: Colour) -> None:
    cv2.fillConvexPoly(canvas, np.rint(corners * 16).astype(np.int32), value, shift=4)


def draw_geometry_targets(
    geometry: np.ndarray, start: np.ndarray, end: np.ndarray, cap_px: float, weight: float
) -> None:
    """Write the cap height, angle and loss `weight` of the line from `start` to `end` into its cells of `geometry`."""
    cos, sin = (end - start) / np.linalg.norm(end - start)
    half_height = np.array((-sin, cos)) * cap_px * 0.3
    cells = (np.array([start - half_height, end - half_height, end + half_height, start + half_height]) - 3.5) / 8
    _fill_polygon(geometry, cells, (math.log2(cap_px / 12), cos**2 - sin**2, 2 * cos * sin, weight))


def _draw_line_targets(sign: SignTemplate, homography: np.ndarray, mask: np.ndarray, geometry: np.ndarray) -> None:
    """Draw the targets of each line of `sign` into the full-resolution `mask` and into `geometry`."""
    for line in sign.lines:
        offsets = (-line.width / 2, 0), (line.width / 2, 0), (0, -line.height / 2), (0, line.height / 2)
        ends = np.array([[line.transform_point(*half) for half in offsets]], float)
        start, end, top, bottom = cv2.perspectiveTransform(ends, homography)[0]
        along = (end - start) / np.linalg.norm(end - start)
        across = np.array((-along[1], along[0]))
        cap_px = abs(float((bottom - top) @ across))
        if cap_px < _MIN_LABELLED_CAP_PX and line.height < 0.6 * CAP_PX:
            continue
        # Gives a single narrow character, such as 1, a minimum width.
        extension = max(0.0, 0.5 * cap_px - float(np.linalg.norm(end - start))) / 2
        start, end = start - extension * along, end + extension * along
        half = across * max(0.55, cap_px / 4 - 0.5)  # filling adds half a pixel on each side
        _fill_polygon(mask, np.array([start - half, end - half, end + half, start + half]), (255,))
        # Few cells, so each gets a higher weight.
        is_single_character = line.width < 1.2 * line.height and not line.angle
        draw_geometry_targets(geometry, start, end, cap_px, 4.0 if is_single_character and cap_px > 6 else 1.0)


def add_sign(
    rng: random.Random,
    corpus: Corpus,
    image: np.ndarray,
    mask: np.ndarray,
    geometry: np.ndarray,
    cap_px: float,
    is_grey: bool,
) -> bool:
    """Draw a random sign on `image` and its targets in `mask` and `geometry`. Return False if there is no free area."""
    sign = _compose_sign(rng, corpus, int(np.clip(330 / cap_px, 5, 24)))
    scale, size = cap_px / CAP_PX, (SCENE_PX, SCENE_PX)
    height, width = sign.glyph_mask.shape
    edges = np.array([[(0, 0), (width, 0), (width, height), (0, height)]], float)
    for homography in (sample_sign_homography(rng, sign, scale) for _ in range(4)):
        corners = cv2.perspectiveTransform(edges, homography)[0].round().astype(np.int32)
        sign_mask = cv2.fillConvexPoly(np.zeros(size, np.uint8), corners, (255,), cv2.LINE_AA)
        if not cv2.countNonZero(cv2.bitwise_and(sign_mask, mask)):  # the sign must not occlude earlier text
            break
    else:
        return False
    is_transparent = rng.random() < (0.7 if sign.is_column else 0.22)  # text directly on the background
    background = sample_colour(rng)
    if is_transparent:
        mean, spread = cv2.meanStdDev(image, mask=sign_mask)
        background = tuple(mean.ravel())
        # Attenuate a strong texture.
        sign_mask = cv2.convertScaleAbs(sign_mask, alpha=max(0, 1 - 24 / (float(spread.max()) + 1)))
    _blend_colour(image, sign_mask, background)
    outline = sample_colour(rng) if cap_px > 10 and rng.random() < 0.15 else None
    colour = sample_text_colour(rng, background, is_transparent, is_grey)
    draw_sign_text(sign, homography, scale, colour, image, mask, geometry, outline)
    return True


def draw_sign_text(
    sign: SignTemplate,
    homography: np.ndarray,
    scale: float,
    colour: Colour,
    image: np.ndarray,
    mask: np.ndarray,
    geometry: np.ndarray,
    outline: Colour | None = None,
) -> None:
    smoothing = max(1, round(1 / scale))
    antialiased = cv2.blur(sign.glyph_mask, (smoothing, smoothing))
    glyph_mask = cv2.warpPerspective(antialiased, homography, (SCENE_PX, SCENE_PX))
    if outline:
        _blend_colour(image, np.roll(dilate_mask(glyph_mask, 1), int(outline[0]) % 3, (0, 1)), outline)
    _blend_colour(image, glyph_mask, colour)
    _draw_line_targets(sign, homography, mask, geometry)


def sample_cap_height(rng: random.Random) -> float:
    return sample_log_uniform(rng, MIN_CAP_PX, 18) if rng.random() < 0.68 else sample_log_uniform(rng, 14, MAX_CAP_PX)


def _apply_lighting(rng: random.Random, image: np.ndarray, exposure: float) -> np.ndarray:
    """Return `image` at `exposure` under uneven light, sometimes with surface wear or glare that reduces contrast."""
    size = image.shape[:2]
    light = 1 + sample_smooth_noise(rng, size, 150, 150) * rng.uniform(0, 0.18)
    if rng.random() < 0.2:
        wear = sample_smooth_noise(rng, size, sample_log_uniform(rng, 1.5, 12), sample_log_uniform(rng, 1.5, 12))
        light += wear * rng.uniform(0, 0.07)
    lit = cv2.multiply(image, cv2.merge([light * exposure] * 3), dtype=cv2.CV_32F)
    if rng.random() < 0.2:
        glare = (sample_smooth_noise(rng, size, rng.uniform(20, 90), rng.uniform(20, 90)) * 0.45).clip(0, 0.75)
        lit += (255 * exposure - lit) * glare[..., None]
    return lit


def render_scene(rng: random.Random, corpus: Corpus) -> Scene:
    image = render_background(rng, corpus, SCENE_PX)
    mask, geometry = create_empty_targets()
    is_grey = rng.random() < 0.18
    # Largest first, because large signs seldom fit between signs that are already there.
    cap_heights = sorted((sample_cap_height(rng) for _ in range(rng.randint(0, 8))), reverse=True)
    added_heights = [cap for cap in cap_heights if add_sign(rng, corpus, image, mask, geometry, cap, is_grey)]
    cap_px = min(added_heights, default=10)  # blur is scaled so that the smallest text stays legible
    exposure = sample_log_uniform(rng, 0.15, 0.5) if rng.random() < 0.2 else rng.uniform(0.5, 1.1)
    lit = _apply_lighting(rng, image, exposure)
    if rng.random() < 0.4:
        lit = camera.apply_motion_blur(rng, lit, min(16, cap_px * rng.triangular(0.1, 1.2, 0.3)))
    if rng.random() < 0.6:
        lit = cv2.GaussianBlur(lit, (0, 0), min(2.5, 0.3 + cap_px * rng.uniform(0, 0.09)))
    noise, noise_level = camera.sample_noise(rng, lit.shape), sample_log_uniform(rng, 0.3, 4) * min(1, 1.5 * exposure)
    pixels = camera.convert_to_uint8(cv2.scaleAdd(noise, noise_level, lit))
    yuv = cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV)
    if exposure > 0.5 and rng.random() < 0.35:
        yuv = cv2.cvtColor(camera.compress_jpeg(pixels, rng.randint(70, 95)), cv2.COLOR_BGR2YUV)
    elif exposure > 0.5 and rng.random() < 0.55:  # H.264 reduces faint text to blobs on a flat background
        yuv[..., 0] = camera.compress_h264(np.ascontiguousarray(yuv[..., 0]), rng.randint(12, 22))
    if is_grey:
        yuv[..., 1:] = 128
    elif rng.random() < 0.5:  # simulates chroma subsampling
        yuv[..., 1:] = cv2.blur(yuv, (3, 1))[..., 1:]
    return build_scene(yuv, mask, geometry)


def create_empty_targets() -> tuple[np.ndarray, np.ndarray]:
    """Return a zeroed full-resolution mask and a zeroed `Scene.geometry`."""
    return np.zeros((SCENE_PX, SCENE_PX), np.uint8), np.zeros((SCENE_PX // 8, SCENE_PX // 8, 4), np.float32)


def build_scene(yuv: np.ndarray, mask: np.ndarray, geometry: np.ndarray, loss_mask: np.ndarray | None = None) -> Scene:
    loss_mask = np.full_like(mask, 255) if loss_mask is None else loss_mask
    mask, loss_mask = (
        cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for plane in (mask, loss_mask)
    )
    return Scene(compute_local_contrast(yuv), mask, geometry, loss_mask)
