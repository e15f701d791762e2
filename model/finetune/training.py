"""Trains the networks on a user's photos, and exports checkpoints that `--weights` can load."""

from __future__ import annotations

import copy
import io
import logging
import math
import random
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from signscout.model.alphabet import ALPHABET
from signscout.model.characters import COMPONENTS_BY_CHARACTER, normalize_label
from signscout.model.photos.dataset import PhotoDataset, Word
from signscout.model.photos.labels import Photo
from signscout.model.photos.lines import find_words_for_width, sample_negative_line, sample_real_line
from signscout.model.photos.scenes import sample_real_scene
from signscout.model.synth.corpus import BuiltinCorpus
from signscout.model.synth.lines import render_lines
from signscout.model.synth.scenes import render_scene
from signscout.model.tasks import TASKS, Batch, Task, TrainingData, collate_lines, collate_scenes, render_fixed_batches
from signscout.model.train import compute_learning_rate, generate_batches
from signscout.model.trainer import Trainer
from signscout.model.weights import read_verified_file, read_weights_file
from signscout.pipeline.errors import InputError
from signscout.quantize.convert import convert_network

# Higher values fit a new typeface better, and cause more forgetting of all other typefaces.
_PEAK_LEARNING_RATES = {"detector": 3e-4, "recognizer": 6e-4}
_REAL_LINE_FRACTION, _REAL_SCENE_FRACTION = 0.33, 0.55
_DISTILLATION_WEIGHT, _TEMPERATURE = 5.0, 2.0
_FROZEN_BLOCK_COUNT = 3  # of the recognizer: their robustness to real cameras cannot be relearnt from synthetic lines
_COLUMNS_PER_BATCH, _SCENES_PER_BATCH, _CALIBRATION_BATCHES = 2048, 8, 6
_LINE_WIDTHS = range(32, 1025, 16)
_CLASS_COUNT = 1 + len(ALPHABET)
_MIN_WORD_COUNT, _MIN_EXAMPLES_PER_CHARACTER = 10, 3
_MAX_WARNING_CHARACTERS = 30
log = logging.getLogger("signscout")


class TrainingRun:
    """Trains the networks `names` for `steps`, from the weights in `initial_directory` or the shipped weights."""

    def __init__(
        self, photos: Sequence[Photo], names: Sequence[str], initial_directory: Path | None, steps: int
    ) -> None:
        warn_of_unknown_characters(photos)
        data = TrainingData(BuiltinCorpus(), dataset := PhotoDataset(photos))
        dataset.words = _oversample_rare_characters(words := dataset.words)
        widths = [width for width in _LINE_WIDTHS for _ in find_words_for_width(dataset, width)]
        if len(words) < _MIN_WORD_COUNT or not widths:
            raise InputError(
                f"only {len(words)} of the labelled words can be trained on, but {_MIN_WORD_COUNT} are required"
            )
        if absent := find_absent_characters([word.text or "" for word in words]):
            log.info("the training labels have no example of these characters: %s", " ".join(absent))
        self._initial_directory, self._steps = initial_directory, steps
        self._trainers = {name: _create_trainer(TASKS[name], initial_directory) for name in names}
        self._calibration = {
            name: render_fixed_batches(TASKS[name], data, "calibration", _CALIBRATION_BATCHES) for name in names
        }
        teacher = copy.deepcopy(self._trainers["recognizer"].ema_network)
        self._trainers["recognizer"].network.features[:_FROZEN_BLOCK_COUNT].requires_grad_(False)
        tasks = {
            "detector": TASKS["detector"]._replace(render_batch=partial(_render_scenes, dataset), steps_per_batch=4),
            "recognizer": TASKS["recognizer"]._replace(
                render_batch=partial(_render_lines, dataset, widths), compute_loss=partial(_compute_loss, teacher)
            ),
        }
        self._batches: dict[str, Iterator[Batch]] = {}
        for name, trainer in self._trainers.items():
            trainer.task, self._batches[name] = tasks[name], generate_batches(tasks[name], data, 0, 0)

    def train_step(self) -> None:
        for name, trainer in self._trainers.items():
            learning_rate = compute_learning_rate(trainer.step, self._steps, _PEAK_LEARNING_RATES[name])
            trainer.train_step(next(self._batches[name]), learning_rate)

    def export_checkpoint(self, directory: Path) -> None:
        """Create `directory` with the current weights. A detector that is not trained is copied unchanged."""
        directory.mkdir()
        for name, trainer in self._trainers.items():
            trainer.ema_network.load_state_dict(trainer.network.state_dict())  # the average lags a run this short
            trainer.export_weights(directory)
            network = copy.deepcopy(trainer.ema_network).cpu()
            convert_network(name, network, self._calibration[name], directory.parent / "float.onnx", directory)
        if "detector" not in self._trainers:
            source = self._initial_directory
            for file_name in ("detector.json", "detector.onnx", "detector.x86.onnx", "detector.pt"):
                if not source or (source / file_name).exists():  # format 1 has no model card
                    (directory / file_name).write_bytes(read_weights_file(file_name, source))


def _oversample_rare_characters(words: list[Word]) -> list[Word]:
    """Return `words`, with those repeated that have one of the few examples of a character."""
    counts = Counter(character for word in words for character in word.text or "")
    return [
        word
        for word in words
        for _ in range(math.ceil(_MIN_EXAMPLES_PER_CHARACTER / min(counts[character] for character in word.text or "")))
    ]


def _render_lines(dataset: PhotoDataset, widths: Sequence[int], rng: random.Random, data: TrainingData) -> Batch:
    """Return a batch of the user's words, followed by other lines that have no targets, for `_compute_loss`."""
    width = rng.choice(widths)
    count = max(4, _COLUMNS_PER_BATCH // width)
    real = [sample_real_line(rng, dataset, width) for _ in range(round(_REAL_LINE_FRACTION * count))]
    replay = [*render_lines(rng, data.corpus, count - len(real), width), sample_negative_line(rng, dataset, width)]
    return collate_lines([*real, *replay])[0], *collate_lines(real)[1:]


def _compute_loss(teacher: nn.Module, outputs: Tensor, batch: Batch) -> Tensor:
    """Return the recognition loss of the user's words, plus the divergence from `teacher` on the other lines.

    Distillation preserves what the initial network learnt from a thousand fonts. Training on the text of the other
    lines would not, since they are drawn in only a few.
    """
    real_count = len(batch[2])
    with torch.no_grad():
        expected = teacher(batch[0][real_count:])
    actual = outputs[:, real_count:]
    student, target = ((logits[..., :_CLASS_COUNT] / _TEMPERATURE).log_softmax(2) for logits in (actual, expected))
    divergence = _TEMPERATURE**2 * functional.kl_div(student, target, reduction="none", log_target=True).sum(2).mean()
    divergence += functional.mse_loss(actual[..., _CLASS_COUNT:], expected[..., _CLASS_COUNT:])
    return TASKS["recognizer"].compute_loss(outputs[:, :real_count], batch) + _DISTILLATION_WEIGHT * divergence


def _render_scenes(dataset: PhotoDataset, rng: random.Random, data: TrainingData) -> Batch:
    return collate_scenes(
        [
            sample_real_scene(rng, dataset, data.corpus)
            if rng.random() < _REAL_SCENE_FRACTION
            else render_scene(rng, data.corpus)
            for _ in range(_SCENES_PER_BATCH)
        ]
    )


def _create_trainer(task: Task, initial_directory: Path | None) -> Trainer:
    name = task.network
    checkpoint = read_verified_file(name, f"{name}.pt", initial_directory)
    try:
        trainer = Trainer(task, 0, torch.load(io.BytesIO(checkpoint), weights_only=True))
    except Exception as error:  # torch.load can raise any exception on a corrupt checkpoint
        raise InputError(f"{name}.pt is damaged, or is not a checkpoint of this release's {name}") from error
    for layer in trainer.network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()  # freeze the running statistics: those of a few photos would not generalize
    return trainer


def find_absent_characters(texts: Sequence[str]) -> list[str]:
    """Return the digits that `texts` lack if they have any digit, and likewise the letters, ignoring case."""
    present, groups = set("".join(texts).upper()), (set(string.digits), set(string.ascii_uppercase))
    return sorted(character for group in groups if group & present for character in group - present)


def warn_of_unknown_characters(photos: Sequence[Photo]) -> None:
    texts = [normalize_label(label.text) for photo in photos for label in photo.labels if label.text]
    if unknown := sorted({character for text in texts for character in text} - COMPONENTS_BY_CHARACTER.keys()):
        label_count = sum(not COMPONENTS_BY_CHARACTER.keys() >= set(text) for text in texts)
        preview = " ".join(unknown[:_MAX_WARNING_CHARACTERS]) + " ..." * (len(unknown) > _MAX_WARNING_CHARACTERS)
        log.warning(
            "%d of the labels are not trained on, since the alphabet lacks these characters: %s", label_count, preview
        )
