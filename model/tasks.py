"""Each network's training task: batch generation, augmentation, loss function and validation metric."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signscout.model.alphabet import ALPHABET
from signscout.model.characters import COMPONENTS_BY_CHARACTER
from signscout.model.photos.dataset import PhotoDataset
from signscout.model.photos.lines import find_words_for_width, sample_negative_line, sample_real_line
from signscout.model.photos.scenes import sample_real_scene
from signscout.model.synth.augmentation import degrade_lines
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.extended_lines import render_extended_line
from signscout.model.synth.lines import LineExample, LineRenderer, render_lines, render_text_line
from signscout.model.synth.pages import render_page_scene
from signscout.model.synth.scenes import Scene, render_scene
from signscout.model.weights.signature import LARGE_RECOGNIZER
from signscout.pipeline.vision.contrast import CONTRAST_UNIT
from signscout.pipeline.vision.layout import LAYOUT_CHANNELS

Batch = tuple[Tensor, ...]  # the network's input, then its targets
WIDTH_WEIGHTS = {32: 2, 48: 3, 64: 5, 80: 6, 96: 7, 112: 7, 128: 7, 160: 7, 192: 5, 256: 5, 352: 2}  # by line width
COLUMNS_PER_BATCH, SCENES_PER_BATCH = 6144, 8
# Sampling rates. With a higher rate of real lines, the recognizer memorizes the few thousand real words.
_REAL_LINE_RATE, _NEGATIVE_LINE_RATE, _REAL_SCENE_RATE, _PAGE_RATE = 0.09, 0.03, 0.4, 0.025
_FULL_RATE_WORD_COUNT = 1500  # with fewer real words of a width, their rate falls proportionally
_CLASS_COUNT = 1 + len(ALPHABET)
_CASE_ACCENT_WEIGHT = 0.4  # relative to the CTC loss; higher trades base character accuracy for case and accents
_LAYOUT_WEIGHTS = 0.35, 0.04, 0.1, 0.08  # per column, relative to the CTC loss


class TrainingData(NamedTuple):
    corpus: Corpus
    dataset: PhotoDataset | None = None
    batch_scale: int = 1  # batch size multiplier: a GPU processes a larger batch in the same time


class Task(NamedTuple):
    network: str
    render_batch: Callable[[random.Random, TrainingData], Batch]
    augment_batch: Callable[[random.Random, Batch], Batch]  # applied anew each time that the batch is used
    compute_loss: Callable[[Tensor, Batch], Tensor]
    compute_accuracy: Callable[[Sequence[Tensor], Sequence[Batch]], float]
    steps_per_batch: int  # reusing each rendered batch keeps rendering to a small fraction of the time
    steps: int
    validation_batches: int


def _render_line_batch(rng: random.Random, data: TrainingData, render_line: LineRenderer = render_text_line) -> Batch:
    (corpus, dataset, batch_scale), width = data, rng.choices(list(WIDTH_WEIGHTS), list(WIDTH_WEIGHTS.values()))[0]
    count, real = batch_scale * COLUMNS_PER_BATCH // width, []
    if dataset:
        real_rate = _REAL_LINE_RATE * min(1.0, len(find_words_for_width(dataset, width)) / _FULL_RATE_WORD_COUNT)
        real = [sample_real_line(rng, dataset, width) for _ in range(count) if rng.random() < real_rate]
        real += [sample_negative_line(rng, dataset, width) for _ in range(count) if rng.random() < _NEGATIVE_LINE_RATE]
    return collate_lines([*render_lines(rng, corpus, max(1, count - len(real)), width, render_line), *real][:count])


def collate_lines(examples: Sequence[LineExample]) -> Batch:
    lines, texts, layouts = zip(*examples)
    components = (COMPONENTS_BY_CHARACTER[character] for text in texts for character in text)
    rows = [(base, -1 if lower is None else lower, accent) for base, lower, accent in components]
    labels = torch.tensor(rows).view(-1, 3)
    pixels, layout = torch.from_numpy(np.stack(lines))[:, None].half(), torch.from_numpy(np.stack(layouts, 1))
    return pixels, labels, torch.tensor([len(text) for text in texts]), layout


def _augment_lines(rng: random.Random, batch: Batch) -> Batch:
    """Return `batch` in float32 with a random polarity: text may be lighter or darker than its background."""
    return batch[0].float() * rng.choice((-1, 1)), *batch[1:]


def _degrade_line_batch(rng: random.Random, batch: Batch) -> Batch:
    pixels, labels, lengths, layout = batch
    pixels, layout = degrade_lines(pixels.float(), layout, rng.getrandbits(63))
    return pixels, labels, lengths, layout


def _compute_recognition_loss(logits: Tensor, batch: Batch) -> Tensor:
    _, labels, lengths, layout = batch
    input_lengths = torch.full_like(lengths, len(logits))
    log_probabilities = logits[..., :_CLASS_COUNT].log_softmax(2)
    bases = labels[:, 0].contiguous()  # ctc_loss gives wrong results for non-contiguous targets
    loss = functional.ctc_loss(log_probabilities, bases, input_lengths, lengths, reduction="sum", zero_infinity=True)
    loss = loss + _CASE_ACCENT_WEIGHT * _compute_case_accent_loss(logits[..., :-LAYOUT_CHANNELS], labels, lengths)
    return (loss + _compute_layout_loss(logits[..., -LAYOUT_CHANNELS:], layout)) / max(1, len(labels))


def _compute_layout_loss(outputs: Tensor, layout: Tensor) -> Tensor:
    has_target, layout = ~layout.isnan(), layout.nan_to_num()
    flag_loss = functional.binary_cross_entropy_with_logits(outputs[..., :2], layout[..., :2], reduction="none")
    geometry_loss = functional.smooth_l1_loss(outputs[..., 2:], layout[..., 2:], reduction="none", beta=0.05)
    return (torch.cat([flag_loss, geometry_loss], 2) * has_target).sum((0, 1)) @ outputs.new_tensor(_LAYOUT_WEIGHTS)


def _compute_case_accent_loss(logits: Tensor, labels: Tensor, lengths: Tensor) -> Tensor:
    """Return the loss at the columns where the greedy path emits each character, for lines of the correct length."""
    best_path = logits[..., :_CLASS_COUNT].argmax(2)
    counts = ((best_path != 0) & (best_path != functional.pad(best_path, (0, 0, 1, -1)))).cumsum(0)
    aligned = (best_path != 0) & (counts[-1] == lengths)
    _, lower, accent = labels[(counts - 1 + lengths.cumsum(0) - lengths)[aligned]].T
    form_logits, lower, accent = logits[aligned][lower >= 0, _CLASS_COUNT:], lower[lower >= 0], accent[lower >= 0]
    case_loss = functional.binary_cross_entropy_with_logits(form_logits[:, 0], lower.float(), reduction="sum")
    return case_loss + 2 * functional.cross_entropy(form_logits[:, 1:], accent, reduction="sum")


def _compute_line_accuracy(outputs: Sequence[Tensor], batches: Sequence[Batch]) -> float:
    """Return the fraction of lines decoded exactly, including spaces and punctuation but ignoring case and accents."""
    is_correct = []
    for logits, (_, labels, lengths, _) in zip(outputs, batches):
        for best_path, expected in zip(
            logits[..., :_CLASS_COUNT].argmax(2).T.tolist(), labels[:, 0].split(lengths.tolist())
        ):
            is_correct.append([label for label, _ in itertools.groupby(best_path) if label] == expected.tolist())
    return sum(is_correct) / len(is_correct)


def _render_scene_batch(rng: random.Random, data: TrainingData) -> Batch:
    def sample_scene(variate: float) -> Scene:
        if data.dataset and variate < _REAL_SCENE_RATE:
            return sample_real_scene(rng, data.dataset, data.corpus)
        return (render_page_scene if variate > 1 - _PAGE_RATE else render_scene)(rng, data.corpus)

    return collate_scenes([sample_scene(rng.random()) for _ in range(data.batch_scale * SCENES_PER_BATCH)])


def collate_scenes(scenes: Sequence[Scene]) -> Batch:
    contrast, mask, geometry, loss_mask = (torch.from_numpy(np.stack(field)) for field in zip(*scenes))
    return contrast.permute(0, 3, 1, 2), mask[:, None], geometry.permute(0, 3, 1, 2), loss_mask[:, None]


def _augment_scenes(rng: random.Random, batch: Batch) -> Batch:
    """Return `batch` with random flips and channel gains, to which text detection is invariant."""
    axes = rng.choice(((), (), (), (2, 3), (3,), (2,)))
    contrast, mask, geometry, loss_mask = (tensor.flip(axes) for tensor in batch)
    if len(axes) == 1:
        geometry[:, 2] *= -1
    samples = [rng.choice((-1, 1)) * rng.uniform(0.8, 1.2) for _ in range(3 * len(geometry))]
    gains = geometry.new_tensor(samples).view(-1, 3)
    return contrast * (gains[..., None, None] / CONTRAST_UNIT), mask / 255, geometry, loss_mask / 255


def _extract_mask_logits(output: Tensor) -> Tensor:
    return functional.pixel_shuffle(output[:, :16], 4)


def _compute_detection_loss(output: Tensor, batch: Batch) -> Tensor:
    _, mask, geometry, loss_mask = batch
    logits, cell_weight = _extract_mask_logits(output), geometry[:, 3:]
    # Small lines cover few cells, so without this weight large lines would dominate the loss.
    emphasis = cell_weight * 2 ** (-0.7 * geometry[:, :1])
    weight = (1 + torch.maximum(1.5 * functional.interpolate(emphasis, scale_factor=4.0), mask)) * loss_mask
    predicted = logits.sigmoid()
    dice = 1 - (2 * (weight * predicted * mask).sum() + 1) / ((weight * (predicted**2 + mask**2)).sum() + 1)
    geometry_error = functional.smooth_l1_loss(output[:, 16:19], geometry[:, :3], reduction="none", beta=0.1)
    geometry_loss = (geometry_error * emphasis).sum() / (emphasis.sum() + 1)
    quality_loss = _compute_quality_loss(
        output[:, 19:20], predicted.detach() * loss_mask, mask, geometry_error.detach(), cell_weight > 0
    )
    mask_loss = 3 * functional.binary_cross_entropy_with_logits(logits, mask, weight) + dice
    return mask_loss + geometry_loss + 0.3 * quality_loss


def _compute_quality_loss(
    logits: Tensor, predicted: Tensor, mask: Tensor, geometry_error: Tensor, is_on_line: Tensor
) -> Tensor:
    """Return the loss where `predicted` is high. The target is the local Dice score, reduced by `geometry_error`."""

    def pool_locally(cells: Tensor) -> Tensor:
        return functional.avg_pool2d(functional.avg_pool2d(cells, 4), 5, 1, 2)

    dice = 2 * pool_locally(predicted * mask) / (pool_locally(predicted**2 + mask**2) + 1e-4)
    target = dice * is_on_line * torch.exp(-geometry_error[:, :1] - 0.5 * geometry_error[:, 1:].sum(1, True))
    weight = functional.max_pool2d(predicted, 4) ** 2
    return functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum") / (weight.sum() + 1)


def _compute_mask_f1(outputs: Sequence[Tensor], batches: Sequence[Batch]) -> float:
    """Return the F1 score of the predicted text mask over all cells of `batches`."""
    predicted = torch.cat([_extract_mask_logits(output) > 0 for output in outputs])
    expected = torch.cat([mask > 0.5 for _, mask, *_ in batches])
    return float(2 * (predicted & expected).sum() / (predicted.sum() + expected.sum()))


TASKS = {
    "detector": Task(
        "detector", _render_scene_batch, _augment_scenes, _compute_detection_loss, _compute_mask_f1, 8, 127_000, 50
    ),
    "recognizer": Task(
        "recognizer",
        _render_line_batch,
        _augment_lines,
        _compute_recognition_loss,
        _compute_line_accuracy,
        1,
        92_000,
        80,
    ),
}
TASKS[LARGE_RECOGNIZER] = TASKS["recognizer"]._replace(
    network=LARGE_RECOGNIZER,
    render_batch=partial(_render_line_batch, render_line=render_extended_line),
    augment_batch=_degrade_line_batch,
    steps_per_batch=4,
    steps=60_000,
)


def render_fixed_batches(task: Task, data: TrainingData, seed: str, count: int) -> list[Batch]:
    """Return `count` batches that depend only on `seed`, and so are disjoint from the training batches."""
    rng = random.Random(seed)
    return [task.augment_batch(rng, task.render_batch(rng, data)) for _ in range(count)]
