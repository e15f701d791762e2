"""Scenes filled with text. Trained only on signs of up to seven lines, the detector takes dense text for texture."""

from __future__ import annotations

import random

import cv2
import numpy as np

from signscout.model.synth.backgrounds import sample_colour
from signscout.model.synth.camera import degrade_image, sample_log_uniform
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.fonts import CAP_PX
from signscout.model.synth.scenes import (
    SCENE_PX,
    Scene,
    SignTemplate,
    build_horizontal_box,
    build_scene,
    create_empty_targets,
    draw_sign_text,
    sample_sign_homography,
    sample_text_colour,
)
from signscout.model.synth.tags import TextRow
from signscout.model.synth.text_generation import generate_line_text
from signscout.model.synth.typeset import MARGIN_PX, MIDDLE_ROW, paste_mask, sample_plain_style, typeset_line


def render_page_scene(rng: random.Random, corpus: Corpus) -> Scene:
    cap_px, style = sample_log_uniform(rng, 4.5, 13), sample_plain_style(rng, corpus)
    pitch, side = CAP_PX * sample_log_uniform(rng, 1.4, 2.4), int(1.3 * SCENE_PX * CAP_PX / cap_px)
    length = max(4, int(side / style.mean_advance))
    texts = (generate_line_text(rng, corpus, length).replace("→", "1") for _ in range(6))
    rows = [typeset_line(rng, corpus, text, style).glyph_mask for text in texts]
    page = SignTemplate(np.zeros((side, side), np.uint8), [])
    for middle in np.arange(pitch, side - pitch, pitch).tolist():
        row, left = rng.choice(rows), rng.randint(-side // 6, side // 12)
        paste_mask(page.glyph_mask, row, left, round(middle - MIDDLE_ROW))
        start, end = max(0, left + MARGIN_PX), min(side, left + row.shape[1] - MARGIN_PX)
        if end > start:
            page.lines.append(build_horizontal_box(TextRow(start, end, middle, CAP_PX)))
    background, (mask, geometry) = sample_colour(rng), create_empty_targets()
    image, scale = np.full((SCENE_PX, SCENE_PX, 3), background, np.uint8), cap_px / CAP_PX
    homography, colour = sample_sign_homography(rng, page, scale), sample_text_colour(rng, background, True, False)
    draw_sign_text(page, homography, scale, colour, image, mask, geometry)
    return build_scene(cv2.cvtColor(degrade_image(rng, image, cap_px, cap_px), cv2.COLOR_BGR2YUV), mask, geometry)
