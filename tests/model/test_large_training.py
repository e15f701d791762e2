"""Trains a narrow large recognizer through the commands of `make large-recognizer`, and runs it in the cascade."""

import re
from functools import partial
from pathlib import Path

import pytest
import torch

from signscout.model import tasks, train
from signscout.model.networks import TRAINABLE_NETWORKS, LargeRecognizer
from signscout.model.synth.corpus import BuiltinCorpus
from signscout.model.trainer import Trainer
from signscout.model.weights import load_networks
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.quantize import __main__ as quantize
from signscout.tests.support import render_sign

NAME = "large_recognizer"


@pytest.fixture
def run_command(monkeypatch):
    monkeypatch.setitem(TRAINABLE_NETWORKS, NAME, partial(LargeRecognizer, (8, 8, 16, 32)))
    monkeypatch.setitem(tasks.TASKS, NAME, tasks.TASKS[NAME]._replace(validation_batches=1))
    monkeypatch.setattr(tasks, "COLUMNS_PER_BATCH", 704)
    monkeypatch.setattr(train, "CHECKPOINT_INTERVAL", 7)
    monkeypatch.setattr(train, "REPLAY_WINDOW", 2)
    monkeypatch.setattr(quantize, "CALIBRATION_BATCHES", 1)
    monkeypatch.setattr("cv2.setNumThreads", lambda count: None)

    def run_main(module, arguments):
        monkeypatch.setattr(module, "Corpus", lambda *_, **__: BuiltinCorpus())
        monkeypatch.setattr("sys.argv", ["command", *arguments.split(), "--corpus", "."])
        module.main()

    return run_main


def build_arguments(directory, step_count):
    return f"{NAME} --work {directory} --steps {step_count} --rate 0.02 --threads 1 --renderers 0"


def test_training_lowers_the_loss_and_resumes_with_identical_weights(run_command, monkeypatch, capsys):
    run_command(train, build_arguments("uninterrupted", 21))
    first_loss, _, last_loss = map(float, re.findall(r"loss (\S+)", capsys.readouterr().out))
    assert last_loss < 0.6 * first_loss
    train_step, steps = Trainer.train_step, []

    def interrupt_once(trainer, *arguments):
        steps.append(trainer.step)
        if len(steps) == 16:
            raise KeyboardInterrupt
        return train_step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "train_step", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        run_command(train, build_arguments("resumed", 21))
    run_command(train, build_arguments("resumed", 21))
    assert steps[16:] == list(range(14, 21))
    expected, actual = (torch.load(Path(name, f"{NAME}.resume"))["parts"][:2] for name in ("uninterrupted", "resumed"))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_the_quantized_work_directory_runs_in_the_cascade(run_command):
    run_command(train, build_arguments("large", 8))
    run_command(quantize, f"--weights large --networks {NAME}")
    stats = Stats()
    scanner = FrameScanner(load_networks("onnx", 1, Path("large")), Settings(), stats, lambda: None)
    scanner.process_frame(Frame.from_image(render_sign("K4821")))
    assert stats.counts["lines read by the large recognizer"] > 0
