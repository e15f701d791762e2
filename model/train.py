"""Trains the detector or a recognizer. After an interruption, the same command resumes with identical results.

python -m model.train recognizer --corpus build/corpus --work build/train [--photos DIRECTORY]
"""

from __future__ import annotations

import argparse
import itertools
import os
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from signscout.model.photos.dataset import PhotoDataset, split_by_collection
from signscout.model.photos.labels import Photo, read_photos
from signscout.model.synth.corpus import Corpus
from signscout.model.tasks import TASKS, Batch, Task, TrainingData, render_fixed_batches
from signscout.model.trainer import DEVICE, Trainer

PEAK_LEARNING_RATE = 3e-3
WARM_UP_STEPS = 300
DECAY_FRACTION = 0.5  # the final fraction of the steps, in which the rate decays; --steps can change before then
REPLAY_WINDOW = 600  # a reused batch is sampled from this many most recent batches
CHECKPOINT_INTERVAL = 500 if DEVICE.type == "cpu" else 4000


class _BatchDataset(Dataset[Batch]):
    def __init__(self, task: Task, data: TrainingData, seed: int) -> None:
        self._task, self._data, self._seed = task, data, seed

    def __getitem__(self, batch_index: int) -> Batch:
        return self._task.render_batch(random.Random(f"batch {self._seed} {batch_index}"), self._data)


def generate_batches(
    task: Task, data: TrainingData, seed: int, first_step: int, worker_count: int = 0
) -> Iterator[Batch]:
    """Yield the batch of each step from `first_step`. It depends only on `seed` and the step, not on `worker_count`."""
    dataset, replay_buffer = _BatchDataset(task, data, seed), dict[int, Batch]()
    window = REPLAY_WINDOW if task.steps_per_batch > 1 else 1
    # After a resume, the workers refill the replay buffer.
    next_index = max(0, first_step // task.steps_per_batch - window + 1)
    batch_indices = itertools.count(next_index)
    context = "fork" if worker_count else None  # forked workers share the decoded photos' memory
    loader = iter(
        DataLoader(dataset, None, sampler=batch_indices, num_workers=worker_count, multiprocessing_context=context)
    )
    for step in itertools.count(first_step):
        rng = random.Random(f"step {seed} {step}")
        newest_index, reuse_index = divmod(step, task.steps_per_batch)
        oldest_index = max(0, newest_index - window + 1)
        batch_index = rng.randint(oldest_index, newest_index) if reuse_index else newest_index
        while next_index <= newest_index:
            # Copied, because each tensor in shared memory keeps a file descriptor open.
            replay_buffer[next_index] = tuple(tensor.to(DEVICE, copy=True) for tensor in next(loader))
            next_index += 1
        replay_buffer.pop(newest_index - window, None)
        yield task.augment_batch(rng, replay_buffer[batch_index])


def compute_learning_rate(step: int, steps: int, peak: float = PEAK_LEARNING_RATE) -> float:
    return peak * min((step + 1) / min(WARM_UP_STEPS, steps / 10), 1.0, (steps - step) / (DECAY_FRACTION * steps))


def load_training_data(
    corpus_directory: Path, photos_path: Path | None, mined_path: Path | None = None
) -> TrainingData:
    dataset = PhotoDataset(split_by_collection(read_photos(photos_path))[0], mined_path) if photos_path else None
    data = TrainingData(Corpus(corpus_directory), dataset)
    if data.dataset:
        with ThreadPoolExecutor() as pool:  # decode before forking, so that the workers share the pixels
            list(pool.map(Photo.cache_pixels, data.dataset.photos))
        data.corpus.add_backgrounds([photo.pixels for photo in data.dataset.photos_without_text])
    return data


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("network", choices=TASKS)
    add("--corpus", type=Path, required=True, help="the directory that model/sources/fetch filled")
    add("--work", type=Path, required=True, help="the output directory for NETWORK.pt and NETWORK.resume")
    add("--photos", type=Path, help="real photos to train on too; the last seventh of each zip is held out")
    add("--mined", type=Path, help="hard negatives among them, from model.photos.mine")
    add("--steps", type=int, help="default: enough to train from scratch")
    add("--rate", type=float, default=PEAK_LEARNING_RATE, help="the peak learning rate; use a third to fine-tune")
    add("--minutes", type=float, help="train for this long, instead of --steps; the result then depends on the machine")
    add("--batch-scale", type=int, default=1, help="the batch size multiplier; 4 suits a GPU")
    add("--uses", type=int, help="steps per rendered batch; raise it if rendering is the bottleneck")
    add("--seed", type=int, default=0)
    add("--start-from", type=Path, help="a checkpoint to fine-tune; pass a new --seed too")
    add("--threads", type=int, default=max(1, (os.cpu_count() or 1) // 4))
    add("--renderers", type=int, default=(os.cpu_count() or 1) // 4, help="worker processes that render batches")
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    torch.set_num_threads(arguments.threads)
    cv2.setNumThreads(0)
    task = TASKS[arguments.network]
    task = task._replace(steps_per_batch=arguments.uses or task.steps_per_batch)
    steps, state_path = arguments.steps or task.steps, arguments.work / f"{arguments.network}.resume"
    trainer = Trainer(task, arguments.seed, torch.load(arguments.start_from) if arguments.start_from else None)
    if state_path.exists():
        trainer.load_state(state_path)
    arguments.work.mkdir(parents=True, exist_ok=True)
    validation_data = TrainingData(Corpus(arguments.corpus, held_out=True))
    validation = render_fixed_batches(task, validation_data, "validation", task.validation_batches)
    data = load_training_data(arguments.corpus, arguments.photos, arguments.mined)
    data = data._replace(batch_scale=arguments.batch_scale)
    stream, losses = generate_batches(task, data, arguments.seed, trainer.step, arguments.renderers), []
    first_step, start_s = trainer.step, time.monotonic()
    while trainer.step < steps:
        if arguments.minutes and trainer.step > first_step + WARM_UP_STEPS and trainer.step % 50 == 0:
            steps_per_s = (trainer.step - first_step) / (time.monotonic() - start_s)
            steps = max(trainer.step + 1, first_step + round(steps_per_s * 60 * arguments.minutes))
        losses.append(trainer.train_step(next(stream), compute_learning_rate(trainer.step, steps, arguments.rate)))
        if trainer.step % CHECKPOINT_INTERVAL == 0 or trainer.step == steps:
            trainer.save_state(state_path)
            trainer.export_weights(arguments.work)
            metrics = f"loss {sum(losses) / len(losses):.4f}  validation {trainer.compute_accuracy(validation):.4f}"
            print(f"step {trainer.step}/{steps}  {metrics}  CPU minutes {time.process_time() / 60:.1f}", flush=True)
            losses.clear()


if __name__ == "__main__":
    main()
