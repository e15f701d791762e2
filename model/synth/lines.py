"""Synthetic recognizer examples: greyscale crops of one text line, like those that the pipeline extracts."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from signscout.model.synth import camera
from signscout.model.synth.backgrounds import render_background, sample_corrugation_profile, sample_photo_patch
from signscout.model.synth.camera import sample_log_uniform, sample_smooth_noise
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.fonts import CAP_PX
from signscout.model.synth.occlusion import OcclusionSettings, add_occluder, compute_occlusion_targets
from signscout.model.synth.tags import render_display, render_tag
from signscout.model.synth.typeset import (
    LINE_ROWS,
    MARGIN_PX,
    MIDDLE_ROW,
    Style,
    TypesetLine,
    dilate_mask,
    generate_text_for_style,
    paste_mask,
    sample_style,
    typeset_line,
)
from signscout.pipeline.vision.contrast import LINE_HEIGHT_PX, standardize_line
from signscout.pipeline.vision.crop import CAP_HEIGHT_PX as CROP_CAP_PX
from signscout.pipeline.vision.crop import COLUMN_PX

_CONTEXT_PX = CAP_PX  # padding around the line's glyph mask, for neighbouring text
_PLAIN_EFFECT_THRESHOLD = 0.27  # an `effect` variate (0-1) at or above this gives plain text
_ORIENTED_CHARACTERS = set("ABCDEFGJKPQRTUVY23457aefghijkrty")  # unambiguous when rotated by 180 degrees
_ASYMMETRIC_CHARACTERS = set("FGJLNPRSZ24679aefghrsty")  # unambiguous when mirrored on either axis
# Sampling rates per line, except _OVERRUN_RATE, which is per line end.
UPSIDE_DOWN_RATE, _OVERRUN_RATE, _BAD_BOX_RATE = 0.04, 0.035, 0.08


class LineExample(NamedTuple):
    pixels: np.ndarray
    text: str
    layout: np.ndarray  # float32 (W / 4, 4): targets for the recognizer's layout outputs, NaN where unknown


LineRenderer = Callable[[random.Random, Corpus, int], LineExample]  # the last parameter is the width


def build_example_without_geometry(pixels: np.ndarray, text: str) -> LineExample:
    """Return an example whose only layout targets are "upright" and, if it has `text`, "not occluded"."""
    row = (0, 0, math.nan, math.nan) if text else (math.nan, 0, math.nan, math.nan)
    return LineExample(pixels, text, np.full((pixels.shape[1] // COLUMN_PX, 4), row, np.float32))


def _build_inverted_example(example: LineExample, flip_code: int) -> LineExample:
    """Return `example` flipped by cv2.flip's `flip_code`, with an empty label and the target "upside down"."""
    layout = np.full_like(example.layout, (math.nan, 1, math.nan, math.nan))
    return LineExample(cv2.flip(example.pixels, flip_code), "", layout)


def mirror_example(rng: random.Random, example: LineExample) -> LineExample:
    """Return `example` mirrored on either axis, or unchanged if it has fewer than three asymmetric characters."""
    if sum(map(_ASYMMETRIC_CHARACTERS.__contains__, example.text)) < 3:
        return example
    return _build_inverted_example(example, rng.choice((0, 1)))


def rotate_upside_down(example: LineExample) -> LineExample:
    """Return `example` rotated by 180 degrees, or unchanged if its text is valid both ways up, such as 809."""
    if sum(map(_ORIENTED_CHARACTERS.__contains__, example.text)) < min(2, len(example.text) // 3 + 1):
        return example
    return _build_inverted_example(example, -1)


def _typeset_to_width(rng: random.Random, corpus: Corpus, style: Style, width: float) -> TypesetLine:
    """Return a random line whose width is near `width`, so that the remaining stretch is realistic."""
    length, attempts = max(1, round(width / style.mean_advance)), []
    for _ in range(3):
        line = typeset_line(rng, corpus, generate_text_for_style(rng, corpus, style, length), style)
        attempts.append(line)
        if 0.8 < line.width / width < 1.25:
            break
        length = max(1, round(length * width / line.width))
    return min(attempts, key=lambda line: abs(np.log(line.width / width)))


def _add_tag_context(rng: random.Random, corpus: Corpus, line: TypesetLine, style: Style) -> np.ndarray:
    """Return the glyph mask of `line` on a tag or display, whose surroundings may have more contrast than the text."""
    tag = (render_display if style.technique == "segmented" else render_tag)(rng, corpus, line)
    shape = LINE_ROWS + 2 * _CONTEXT_PX, line.glyph_mask.shape[1] + 2 * _CONTEXT_PX
    surroundings = np.ascontiguousarray(sample_photo_patch(rng, corpus.grey_photos, *shape))
    gain, bias = rng.choice((0, 0.5, 1)), rng.choice((0, 0, 80, 160, 255))
    surroundings = cv2.convertScaleAbs(surroundings, alpha=gain, beta=bias)
    x, y = _CONTEXT_PX + MARGIN_PX - tag.rows[0].left, _CONTEXT_PX + MIDDLE_ROW - tag.rows[0].middle
    shift = np.array([[1, 0, x], [0, 1, y]], float)
    return cv2.warpAffine(tag.glyph_mask, shift, shape[::-1], surroundings, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)


def _add_neighbouring_lines(rng: random.Random, corpus: Corpus, line: TypesetLine, style: Style) -> np.ndarray:
    """Return the glyph mask of `line` with what a crop also includes: adjacent lines and horizontal rules."""
    mask = cv2.copyMakeBorder(line.glyph_mask, *(_CONTEXT_PX,) * 4, cv2.BORDER_CONSTANT, value=0)
    height, width = mask.shape
    if rng.random() < 0.45:
        text = generate_text_for_style(rng, corpus, style, len(line.rendered_text) + 1)
        neighbour = typeset_line(rng, corpus, text, style).glyph_mask
        for side in rng.choice(((-1,), (1,), (-1, 1))):
            pitch = int(CAP_PX * rng.uniform(1.2 if line.text.isupper() else 1.4, 1.9))
            paste_mask(mask, neighbour, _CONTEXT_PX + rng.randint(-width // 3, width // 3), _CONTEXT_PX + side * pitch)
    if rng.random() < 0.15 and "_" not in line.text:
        y = height // 2 + rng.choice((-1, 1)) * int(CAP_PX * rng.uniform(0.62, 0.95))
        cv2.line(mask, (0, y), (width, y), rng.randint(120, 255), rng.randint(1, 5))
    return mask


def _sample_homography(
    rng: random.Random, line: TypesetLine, cap_px: float, left: float, right: float, jitter: float
) -> np.ndarray:
    """Return a homography that maps `line` between the crop's columns `left` and `right`, perturbed by `jitter`."""
    x0, x1, y = _CONTEXT_PX + MARGIN_PX, _CONTEXT_PX + MARGIN_PX + line.width, _CONTEXT_PX + LINE_ROWS / 2
    source = [(x0, y - CAP_PX / 2), (x1, y - CAP_PX / 2), (x1, y + CAP_PX / 2), (x0, y + CAP_PX / 2)]
    max_offset = max(1.0, (LINE_HEIGHT_PX - cap_px) / 2 - 1)
    middle = LINE_HEIGHT_PX / 2 + rng.triangular(-max_offset, max_offset) * 0.35 * jitter
    tilt = rng.triangular(-1, 1) * min(2.2, (right - left) * 0.06) * jitter
    taper = rng.triangular(-0.11, 0.11) * jitter * min(1, (right - left) / 80)
    slant = cap_px / 2 * (rng.gauss(0, 0.06) if rng.random() < 0.75 else rng.uniform(-0.4, 0.4))
    near, far = cap_px / 2 * (1 + taper), cap_px / 2 * (1 - taper)
    target = [(left + slant, middle - tilt - near), (right + slant, middle + tilt - far)]
    target += [(right - slant, middle + tilt + far), (left - slant, middle - tilt + near)]
    return cv2.getPerspectiveTransform(np.array(source, np.float32), np.array(target, np.float32))


def _sample_baseline_offsets(rng: random.Random, width: int) -> np.ndarray:
    """Return the upward offset in pixels of each of `width` columns: an arc, or waves as on cloth."""
    if rng.random() < 0.35:
        return sample_smooth_noise(rng, (1, width), rng.uniform(15, 50), 1)[0] * np.float32(rng.uniform(0.5, 1.8))
    amplitude = np.float32(rng.choice((-1, 1)) * rng.uniform(2, 9))
    return (np.linspace(-1, 1, width, dtype=np.float32) ** 2 - 0.4) * amplitude


def _shift_columns(mask: np.ndarray, offsets_px: np.ndarray) -> np.ndarray:
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in mask.shape[::-1]))
    return cv2.remap(mask, x, y + offsets_px, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _project_to_crop(homography: np.ndarray, columns: np.ndarray, offset_y: float = 0.0) -> np.ndarray:
    """Return the crop coordinates of the line's `columns`, `offset_y` cap heights below its centre."""
    rows = np.full(len(columns), _CONTEXT_PX + MIDDLE_ROW + offset_y * CAP_PX)
    points = np.column_stack([_CONTEXT_PX + columns, rows])
    return cv2.perspectiveTransform(points[None], homography)[0]


def _compute_geometry_targets(line: TypesetLine, homography: np.ndarray, offsets_px: np.ndarray) -> np.ndarray:
    """Return the targets of each output column: the vertical offset of `line`, and log2 of its relative cap height."""
    columns = np.arange(COLUMN_PX / 2, len(offsets_px), COLUMN_PX)
    ends = np.array([MARGIN_PX, MARGIN_PX + line.width], float)
    edges = (_project_to_crop(homography, ends, offset_y) for offset_y in (-0.5, 0.5))
    top, bottom = (np.interp(columns, edge[:, 0], edge[:, 1], math.nan, math.nan) for edge in edges)
    middle = (top + bottom) / 2 - offsets_px[COLUMN_PX // 2 :: COLUMN_PX]
    return np.column_stack([(middle - LINE_HEIGHT_PX / 2) / CROP_CAP_PX, np.log2((bottom - top) / CROP_CAP_PX)])


def _render_line_background(rng: random.Random, corpus: Corpus, shape: tuple[int, int]) -> np.ndarray:
    """Return a background of `shape` with a mean near 0, on a scale where the foreground is 1."""
    background = sample_smooth_noise(rng, shape, rng.uniform(25, 120), 32) * sample_log_uniform(rng, 0.01, 0.25)
    variate = rng.random()
    if variate < 0.25:
        patch = sample_photo_patch(rng, corpus.grey_photos, *shape).astype(np.float32)
        background += (patch - patch.mean()) * (rng.uniform(0.04, 0.22) / (patch.std() + 3))
    elif variate < 0.37:
        grain = sample_smooth_noise(rng, shape, sample_log_uniform(rng, 1.5, 20), sample_log_uniform(rng, 1.5, 20))
        background += grain * rng.uniform(0.02, 0.15)
    elif variate < 0.45:  # corrugated steel, whose ribs run along a column and across a row
        is_vertical = rng.random() < 0.5
        profile = sample_corrugation_profile(rng, shape[not is_vertical], sample_log_uniform(rng, 14, 70))
        shade = profile * rng.uniform(0.1, 0.45)
        background += shade[:, None] if is_vertical else shade
    return background


def _composite_text(rng: random.Random, corpus: Corpus, mask: np.ndarray, effect: float) -> np.ndarray:
    """Return the glyph `mask` on a background. `effect` (0-1) selects outline, shadow, hollow, emboss or plain."""
    image = _render_line_background(rng, corpus, (mask.shape[0], mask.shape[1]))
    strength: float | np.ndarray = 1.0
    if rng.random() < 0.3:  # glare, gradients, wear, or letters of several colours
        scale_x, scale_y = sample_log_uniform(rng, 4, 60), sample_log_uniform(rng, 6, 60)
        unevenness = sample_smooth_noise(rng, mask.shape, scale_x, scale_y)
        strength = 1 + 0.28 * unevenness.clip(-2.5, 3)
    if effect < 0.09:
        image += dilate_mask(mask, rng.randint(1, 2)) * np.float32(1 / 255) * (rng.uniform(-1.2, 0.6) - image)
    elif effect < 0.18:
        shift = np.array([[1, 0, rng.uniform(-2.5, 2.5)], [0, 1, rng.uniform(-1, 2.5)]], np.float32)
        shadow = cv2.warpAffine(mask, shift, mask.shape[::-1])
        image += shadow * np.float32(1 / 255) * (rng.uniform(-1.2, 0.6) - image)
    elif effect < 0.215:
        mask = cv2.subtract(dilate_mask(mask, 1), mask)
    elif effect < _PLAIN_EFFECT_THRESHOLD:
        # Embossed text is visible by its shading, and may have the background's colour.
        relief, light = cv2.GaussianBlur(mask * np.float32(1 / 255), (0, 0), rng.uniform(0.6, 1.2)), rng.uniform(0, 6.3)
        shading = math.cos(light) * np.gradient(relief, axis=1) + math.sin(light) * np.gradient(relief, axis=0)
        return image + shading * rng.uniform(1, 2.5) + relief * rng.uniform(0.1, 0.8)
    return image + mask * np.float32(1 / 255) * (strength - image)


def _add_shadow(rng: random.Random, image: np.ndarray) -> None:
    """Add a hard-edged shadow across some columns of `image`."""
    background, start = rng.choice((-rng.uniform(0.2, 1), 1 + rng.uniform(0.1, 0.6))), rng.randrange(image.shape[1])
    shaded = image[:, start : start + int(sample_log_uniform(rng, 4, 200))]
    shaded[:] = background + (shaded - background) * rng.uniform(0.35, 0.75)


def _add_sign_edges(rng: random.Random, image: np.ndarray, cap_px: float, left: float, right: float) -> None:
    """Draw the wall beyond the sign's edges on `image`. It may have far more contrast than faint text."""
    margin_px = max(0, int((LINE_HEIGHT_PX - cap_px) / 2) - 3)
    wall_level, thickness = rng.choice((-1, 1)) * sample_log_uniform(rng, 0.3, 3), rng.choice((2, 4, 99, 99))
    probability_scale = rng.choice((1, 1, 1, 1, 1, 1, 1, 6))  # a small sign has several edges and corners in the crop
    regions = [
        (0.11, image[:, : rng.randint(0, max(0, int(left) - 3))][:, ::-1].T),
        (0.11, image[:, int(right) + rng.randint(3, 14) :].T),
        (0.06, image[: rng.randint(0, margin_px)][::-1]),
        (0.06, image[LINE_HEIGHT_PX - rng.randint(0, margin_px) :]),
    ]
    border_level = rng.choice((wall_level, wall_level, rng.uniform(-1.5, 1.5)))
    for probability, region in regions:
        if rng.random() < probability_scale * probability:
            region[:thickness] = wall_level
            region[:2] = border_level


def _simulate_camera(
    rng: random.Random,
    image: np.ndarray,
    cap_px: float,
    relative_width: float,
    blur_probability: float,
    min_cap_px: float = 7,
) -> np.ndarray:
    """Return `image` (foreground 1) as uint8, with blur, downsampling, noise and JPEG. Narrow text gets less blur."""
    size, character_px = image.shape[::-1], cap_px * min(1.0, relative_width)
    blur_length = rng.triangular(0.08, 0.9, 0.3) if rng.random() < blur_probability else 0.0
    if blur_length:
        image = camera.apply_motion_blur(rng, image, character_px * blur_length)
    if rng.random() < 0.45:
        image = cv2.GaussianBlur(image, (0, 0), character_px * rng.triangular(0.02, 0.12 - blur_length / 12, 0.03))
    # Simulates the text's resolution in the frame.
    scale = min(1.0, sample_log_uniform(rng, min_cap_px + 5 * blur_length, 45) / character_px)
    small = cv2.resize(cv2.blur(image, (2, 2)) if scale < 0.6 else image, None, fx=scale, fy=scale)
    if rng.random() < 0.15:  # the camera's sharpening
        small = cv2.addWeighted(small, 2, cv2.GaussianBlur(small, (0, 0), 1.2), -1, 0)
    contrast = sample_log_uniform(rng, 7, 40) if rng.random() < 0.18 else rng.uniform(40, 110)
    # The remaining contrast limits noise and compression.
    signal_level = contrast * cv2.meanStdDev(small)[1].item() * scale
    noise = camera.sample_noise(rng, small.shape) * min(signal_level * 0.4, sample_log_uniform(rng, 0.3, 7))
    pixels = camera.convert_to_uint8(small * contrast + noise + 90)
    if rng.random() < 0.45:
        pixels = camera.compress_jpeg(pixels, rng.randint(int(np.clip(95 - 5 * signal_level, 25, 92)), 95))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def _sample_line_extent(rng: random.Random, width: int, overrun_probability: float) -> tuple[float, float]:
    """Return the line's first and last column. Each lies outside the crop with `overrun_probability`."""
    max_margin = min(rng.choice((18, 18, 18, 18, 40)), width / 3)
    left, right = (
        rng.uniform(-24, 0) if rng.random() < overrun_probability else rng.uniform(2, max_margin) for _ in range(2)
    )
    return left, width - right


def render_styled_line(
    rng: random.Random, corpus: Corpus, width: int, style: Style, occlusion: OcclusionSettings
) -> LineExample:
    """Return an upright uint8 example of shape (32, `width`), with random text in `style`."""
    has_bad_box = rng.random() < _BAD_BOX_RATE
    cap_px = sample_log_uniform(rng, 10, 33) if has_bad_box else rng.gauss(19, 1.8 if rng.random() < 0.75 else 3.2)
    is_occluded = rng.random() < occlusion.line_rate
    cap_px = max(10, cap_px)
    left, right = _sample_line_extent(rng, width, 0.45 if is_occluded and width > 48 else _OVERRUN_RATE)
    x_scale = sample_log_uniform(rng, 0.68, 1.15) if rng.random() < 0.75 else sample_log_uniform(rng, 0.5, 1.6)
    x_scale *= rng.uniform(0.65, 1.05) if style.content == "code" and style.technique == "printed" else 1
    x_scale = max(x_scale, 7 * CAP_PX / (cap_px * style.mean_advance))  # CTC needs two columns per character
    line = _typeset_to_width(rng, corpus, style, (right - left) / x_scale * CAP_PX / cap_px)
    spare_px = max(0.0, right - left - 1.6 * line.width * cap_px / CAP_PX)
    left += (shift := spare_px * rng.random())
    right -= spare_px - shift
    tag_rate = 0.1 if style.technique == "stacked" else 0.6
    is_on_tag = line.has_barcode or (style.content == "code" and rng.random() < tag_rate)
    mask = (_add_tag_context if is_on_tag else _add_neighbouring_lines)(rng, corpus, line, style)
    if rng.random() < 0.08:
        mask = dilate_mask(mask, 1)
    homography = _sample_homography(rng, line, cap_px, left, right, 3.0 if has_bad_box else rng.choice((1, 1, 1, 2.2)))
    mask = cv2.warpPerspective(cv2.blur(mask, (2, 2)), homography, (width, LINE_HEIGHT_PX))
    offsets_px = np.zeros(width, np.float32)
    if rng.random() < 0.1 and cap_px < 23:
        mask = _shift_columns(mask, offsets_px := _sample_baseline_offsets(rng, width))
    effect = rng.random() if style.technique != "segmented" else rng.choice((0.1, 1, 1, 1))
    image = _composite_text(rng, corpus, mask, effect)
    if rng.random() < 0.05 and effect > _PLAIN_EFFECT_THRESHOLD:
        _add_shadow(rng, image)
    _add_sign_edges(rng, image, cap_px, left, right)
    spans = _project_to_crop(homography, line.spans.ravel().astype(float))[:, 0].reshape(-1, 2)
    occluder = add_occluder(rng, image, spans, occlusion) if is_occluded and len(spans) > 1 else None
    text, occlusion_targets = compute_occlusion_targets(
        line.rendered_text, style.font, spans, width, occluder, occlusion.gap_target
    )
    geometry = _compute_geometry_targets(line, homography, offsets_px)
    layout = np.column_stack([occlusion_targets, np.zeros_like(occlusion_targets), geometry]).astype(np.float32)
    relative_width = (right - left) / len(line.rendered_text) / (0.7 * cap_px)
    if style.technique in ("handwritten", "cells"):  # their glyphs are narrow for their pitch, and tolerate less blur
        relative_width = 0.8 * min(1.0, relative_width)
    has_solid_strokes = style.technique in ("printed", "stacked", "monoline", "handwritten")
    has_fine_detail = 0.18 < effect < _PLAIN_EFFECT_THRESHOLD or not has_solid_strokes
    # No language prior restores a code or an accent that blur has erased, so such examples would only train guessing.
    blur_probability = 0.15 if has_fine_detail else 0.45 if style.content == "words" else 0.28
    pixels = _simulate_camera(rng, image, cap_px, relative_width, blur_probability, 10 if has_fine_detail else 7)
    return LineExample(pixels, text, layout)


def render_text_line(rng: random.Random, corpus: Corpus, width: int) -> LineExample:
    example = render_styled_line(rng, corpus, width, sample_style(rng, corpus), OcclusionSettings())
    return rotate_upside_down(example) if rng.random() < UPSIDE_DOWN_RATE else example


def _render_negative_line(rng: random.Random, corpus: Corpus, width: int) -> LineExample:
    if width < 64 and rng.random() < 0.4:  # a poster's edge or corner
        image, edge = _render_line_background(rng, corpus, (LINE_HEIGHT_PX, width)), rng.randint(6, width - 6)
        image[:, edge:] += rng.uniform(-1, 1)
        image[:, edge : edge + rng.randint(1, 4)] = 1
        image[: rng.choice((0, 0, rng.randint(2, 12)))] = rng.uniform(-1, 1)
        image = cv2.flip(image, rng.choice((0, 1)))
    else:
        zoom = rng.uniform(1, 2.5)
        crop = render_background(rng, corpus, max(32, int(width / zoom)))[: int(LINE_HEIGHT_PX / zoom), :, 1]
        image = cv2.resize(crop, (width, LINE_HEIGHT_PX)).astype(np.float32)
        image = (image - image.mean()) / (2.5 * image.std() + 10)
    return build_example_without_geometry(_simulate_camera(rng, image, 19, 1, 0.4), "")


def render_lines(
    rng: random.Random, corpus: Corpus, count: int, width: int, render_line: LineRenderer = render_text_line
) -> list[LineExample]:
    """Return `count` standardized examples of shape (32, `width`). `render_line` renders those that have text."""
    examples = [
        (_render_negative_line if rng.random() < 0.033 else render_line)(rng, corpus, width) for _ in range(count)
    ]
    mosaic = np.vstack([example.pixels for example in examples])
    compressed_rows = count // 4 * LINE_HEIGHT_PX
    if compressed_rows:
        # Offset the image from the codec's block grid, as in a real crop.
        shift = (rng.randrange(8), rng.randrange(8))
        compressed = camera.compress_h264(np.roll(mosaic[:compressed_rows], shift, (0, 1)), rng.randint(16, 28))
        mosaic[:compressed_rows] = np.roll(compressed, (-shift[0], -shift[1]), (0, 1))
    lines = mosaic.reshape(count, LINE_HEIGHT_PX, width).astype(np.float32)
    return [
        example._replace(pixels=standardize_line(line * rng.choice((-1, 1)))) for example, line in zip(examples, lines)
    ]
