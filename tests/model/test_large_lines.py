"""The labels and layout targets of the large recognizer's synthetic lines."""

import random
import re

import numpy as np
import pytest
import torch

from signscout.model.alphabet import ALPHABET
from signscout.model.synth import extended_lines
from signscout.model.synth.augmentation import degrade_lines
from signscout.model.synth.codes import STACKED_PAIRS
from signscout.model.synth.corpus import BuiltinCorpus
from signscout.model.synth.lines import LineExample, mirror_example, render_lines, render_styled_line
from signscout.model.synth.occlusion import OcclusionSettings, add_occluder, compute_occlusion_targets
from signscout.model.synth.typeset import Style, generate_text_for_style, typeset_line
from signscout.model.weights import load_network
from signscout.pipeline.vision.contrast import standardize_line

CORPUS = BuiltinCorpus()
FONT = CORPUS.fonts[0]
NO_OCCLUSION = OcclusionSettings(line_rate=0)
SPANS = np.array([(8 + 20 * index, 22 + 20 * index) for index in range(6)], float)  # gaps of 6 px in 128 columns


def recognize_text(network, pixels):
    logits = network(standardize_line(pixels.astype(np.float32))[None, :, :, None])
    best_path = logits[:, 0, : 1 + len(ALPHABET)].argmax(1)
    return "".join(ALPHABET[label - 1] for label in best_path[np.diff(best_path, prepend=0) != 0] if label)


@pytest.mark.parametrize("kind", ["decorative", "handwriting", "inkjet", "drum_counter", "confusable"])
def test_each_style_renders_its_label_legibly_and_with_layout_targets(kind):
    rng, sample_style = random.Random(kind), getattr(extended_lines, f"sample_{kind}_style")
    styles = (sample_style(rng, CORPUS)._replace(text_generator=lambda *_: "K47325") for _ in range(30))
    examples = [render_styled_line(rng, CORPUS, 112, style, NO_OCCLUSION) for style in styles]
    complete = [example for example in examples if not example.layout[:, 0].any()]  # others overrun the crop
    assert len(complete) > 20
    assert {example.text for example in complete} == {"K47325"}
    layouts = np.stack([example.layout for example in complete])
    assert not layouts[..., 1].any()
    assert np.abs(np.nanmedian(layouts[..., 2:], (0, 1))).max() < 0.15
    # The shipped recognizer was not trained on these styles, so it is an independent check of the glyphs.
    network = load_network("recognizer", "onnx")
    assert sum(recognize_text(network, example.pixels) == "K47325" for example in complete) > len(complete) / 3


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("drum_counter", r"[0-9A-Z]{8}"),
        ("confusable", r"[S$580ODQ1I7TB32Z6GCUVYMNHW4A][$0-9A-Z]{7}"),
        ("stacked_pair", r"[0-9A-Z]{9}"),
    ],
)
def test_generated_codes_have_the_expected_label(kind, pattern):
    rng = random.Random(kind)
    for _ in range(20):
        style = getattr(extended_lines, f"sample_{kind}_style")(rng, CORPUS)
        line = typeset_line(rng, CORPUS, generate_text_for_style(rng, CORPUS, style, 8), style)
        assert re.fullmatch(pattern, line.text)


def test_a_stacked_pair_is_one_cell_and_its_upper_letter_is_labelled_first():
    (symbol,) = (symbol for symbol, letters in STACKED_PAIRS.items() if letters == "WI")
    line = typeset_line(random.Random(0), CORPUS, symbol, Style(FONT, 0, 10))
    upper_width, lower_width = (half.any(0).sum() for half in np.split(line.glyph_mask, 2))
    assert (line.text, len(line.spans)) == ("WI", 1)
    assert upper_width > 3 * lower_width > 0


@pytest.mark.parametrize("frame_edge_rate", [0, 1])
def test_an_occluder_that_begins_in_a_gap_truncates_the_label_and_has_the_target_1(frame_edge_rate):
    settings, gap_count = extended_lines.OCCLUSION._replace(gap_rate=1, frame_edge_rate=frame_edge_rate), 0
    for seed in range(40):
        original = np.random.default_rng(seed).random((32, 128), np.float32)
        start, end = add_occluder(random.Random(seed), image := original.copy(), SPANS, settings)
        edge = start if start > 0 else end
        if end - start < 127 or ((SPANS[:, 0] <= edge) & (edge <= SPANS[:, 1])).any():
            continue  # a narrow post has a second edge, and clipped text has no occluder in a gap
        gap_count += 1
        text, targets = compute_occlusion_targets("K47325", FONT, SPANS, 128, (start, end), settings.gap_target)
        is_visible = (SPANS[:, 1] < start) | (SPANS[:, 0] > end)
        assert text == "".join(np.array(list("K47325"))[is_visible])
        assert targets[int(edge) // 4] == 1
        assert ((image != original)[16, SPANS.mean(1).astype(int)] == ~is_visible).all()
    assert gap_count > 15


def test_a_mirrored_line_has_no_text_and_is_upside_down_unless_its_text_is_symmetric():
    example = LineExample(np.arange(32 * 64, dtype=np.float32).reshape(32, 64), "RG47", np.zeros((16, 4), np.float32))
    mirrored = mirror_example(random.Random(0), example)
    assert any(np.array_equal(mirrored.pixels, np.flip(example.pixels, axis)) for axis in (0, 1))
    assert (mirrored.text, set(mirrored.layout[:, 1])) == ("", {1})
    symmetric = example._replace(text="BOX 38")
    assert mirror_example(random.Random(0), symmetric) is symmetric


@pytest.mark.parametrize("width", [32, 352])
def test_extended_lines_render_at_the_extreme_widths(width):
    examples = render_lines(random.Random(0), CORPUS, 60, width, extended_lines.render_extended_line)
    assert {(example.pixels.shape, example.layout.shape) for example in examples} == {((32, width), (width // 4, 4))}
    assert all(np.isfinite(example.pixels).all() for example in examples)


def test_augmentation_moves_the_geometry_targets_with_the_pixels():
    lines, layout = torch.zeros(200, 1, 32, 64), torch.zeros(16, 200, 4)
    lines[:, :, 14:18] = 3
    degraded, targets = degrade_lines(lines, layout, 0)
    column = degraded[:, 0, :, 6]
    weights = (column - column.median(1, keepdim=True).values) ** 4
    offsets_px = (weights * (torch.arange(32) - 15.5)).sum(1) / weights.sum(1)
    is_shifted = targets[1, :, 2].abs() * 19 > 1
    assert is_shifted.sum() > 15
    assert (offsets_px - 19 * targets[1, :, 2])[is_shifted].abs().median() < 0.3
    assert not targets[..., :2].any()
