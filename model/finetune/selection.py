"""`finetune_weights`: trains, validates each checkpoint through the whole pipeline, and keeps the best that is safe."""

from __future__ import annotations

import logging
import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from signscout.evaluate.codes import CodeScore, compare_scores, count_exact, format_counts, score_files
from signscout.model.finetune.examples import Examples
from signscout.model.finetune.other_text import write_other_text
from signscout.model.finetune.training import TrainingRun
from signscout.pipeline.settings import Settings
from signscout.scanning import ProgressCallback

_CHECKPOINT_COUNT, _MIN_STEPS_PER_CHECKPOINT = 4, 25
_MAX_NET_BROKEN = 2  # of the 120 images of other text: any change of weights flips a few marginal readings
_MIN_CODES_TO_JUDGE = 20  # with fewer, a single code moves the result by over five points
log = logging.getLogger("signscout")


class Validation(NamedTuple):
    step: int  # 0 for the initial weights
    held_out: list[CodeScore]  # of the user's validation files
    other_text: list[CodeScore]


class FinetuneResult(NamedTuple):
    before: Validation
    after: Validation  # of the checkpoint that was written, or else of the best
    rejection: str  # why no weights were written, or empty


def finetune_weights(
    examples: Examples,
    settings: Settings,
    steps: int,
    work_directory: Path,
    output_directory: Path,
    on_progress: ProgressCallback,
) -> FinetuneResult:
    """Train from `settings.weights` for `steps`. `output_directory` is written only if a checkpoint is accepted."""
    run = TrainingRun(examples.training, examples.networks, settings.weights, steps)
    other_text = write_other_text(work_directory)
    before = Validation(0, score_files(examples.validation, settings), score_files(other_text, settings))
    log.info("step 0 of %d: validation has %s", steps, format_counts(before.held_out))
    if is_split_small := len(before.held_out) < _MIN_CODES_TO_JUDGE:
        message = "the validation split is too small to judge the gain: its codes number %d, and it needs %d"
        log.warning(
            f"{message}; run `signscout score --weights` on more photos", len(before.held_out), _MIN_CODES_TO_JUDGE
        )

    def score_checkpoint(step: int, codes_by_file: dict[Path, list[str]]) -> list[CodeScore]:
        return score_files(codes_by_file, settings._replace(weights=work_directory / f"step-{step}"))

    interval, scores_by_step = max(_MIN_STEPS_PER_CHECKPOINT, math.ceil(steps / _CHECKPOINT_COUNT)), {}
    for step in range(1, steps + 1):
        run.train_step()
        on_progress(step / steps)
        if step % interval == 0 or step == steps:
            run.export_checkpoint(work_directory / f"step-{step}")
            scores_by_step[step] = score_checkpoint(step, examples.validation)
            log.info("step %d of %d: validation has %s", step, steps, format_counts(scores_by_step[step]))

    # A small split ranks checkpoints by chance, so the later ones, whose learning rate has decayed, come first.
    ranking = sorted(scores_by_step, reverse=True)
    if not is_split_small:
        ranking.sort(key=lambda step: _rank_scores(scores_by_step[step]), reverse=True)
    rejected = []
    for step in [step for step in ranking if _is_improved(before.held_out, scores_by_step[step])] or ranking[:1]:
        after = Validation(step, scores_by_step[step], score_checkpoint(step, other_text))
        result = FinetuneResult(before, after, find_rejection(before, after))
        if not result.rejection:
            shutil.copytree(work_directory / f"step-{step}", output_directory, dirs_exist_ok=True)
            return result
        rejected.append(result)
    return rejected[0]


def find_rejection(before: Validation, after: Validation) -> str:
    """Return why the weights of `after` must not replace those of `before`, or "" if they may."""
    if not _is_improved(before.held_out, after.held_out):
        return "training did not improve the validation photos; check the labels, or add photos"
    fixed, broken = map(len, compare_scores(before.other_text, after.other_text))
    if broken - fixed > _MAX_NET_BROKEN:
        return f"training broke {broken} readings of other text, and fixed {fixed}; check the labels, or add photos"
    return ""


def _is_improved(before: Sequence[CodeScore], after: Sequence[CodeScore]) -> bool:
    """Return whether `after` has more exact codes than `before`, or has only exact codes."""
    return count_exact(after) > count_exact(before) or count_exact(after) == len(after)


def _rank_scores(scores: Sequence[CodeScore]) -> tuple[int, int]:
    return count_exact(scores), -sum(score.error_count for score in scores)
