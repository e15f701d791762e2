"""Training and quantizing, on a corpus of one font."""

import random
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import onnx
import pytest
import torch

from signscout.model.networks import NETWORKS
from signscout.model.synth import corpus as corpus_module
from signscout.model.synth.backgrounds import sample_photo_patch
from signscout.model.synth.fonts import _rasterize_font
from signscout.model.tasks import TASKS, TrainingData, render_fixed_batches
from signscout.model.train import generate_batches
from signscout.model.trainer import Trainer
from signscout.model.weights import load_network, load_networks
from signscout.pipeline.vision.runtime import OnnxNetwork, get_onnx_filename
from signscout.quantize import __main__ as quantize
from signscout.quantize.check import convert_to_nhwc
from signscout.tests.support import ROOMS, ROOT, scan_for_answers

torch.set_num_threads(1)
WEIGHTS = ROOT / "model/weights"
WORDS = "a to the exit stair office library corridor custodial electrical engineering refrigerator international"


@pytest.fixture
def corpus(monkeypatch):
    font = _rasterize_font(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), "sans")
    fonts = [font._replace(family=f"family {index}") for index in range(40)]
    monkeypatch.setattr(corpus_module, "load_glyphs", lambda directory: (fonts, [], [font.glyphs["*"]]))
    for directory in ("dict/scowl", "backgrounds"):
        Path("debian/usr/share", directory).mkdir(parents=True)
    Path("debian/usr/share/dict/scowl/english-words.10").write_text(f"{WORDS} administration")
    cv2.imwrite("debian/usr/share/backgrounds/a.jpg", np.random.default_rng(0).integers(0, 255, (90, 160, 3), np.uint8))
    return TrainingData(corpus_module.Corpus(Path()))


def test_photo_is_upscaled_for_a_patch_larger_than_it():
    assert sample_photo_patch(random.Random(0), [np.zeros((320, 480), np.uint8)], 339, 339).shape == (339, 339)


@pytest.mark.parametrize("name", NETWORKS)
def test_resumed_training_gives_the_same_weights_as_uninterrupted_training(corpus, name):
    def train_steps(trainer, steps):
        stream = generate_batches(TASKS[name], corpus, 0, trainer.step)
        for _ in range(steps):
            trainer.train_step(next(stream), 1e-3)
        return trainer

    uninterrupted = train_steps(Trainer(TASKS[name], 0), 3)
    train_steps(Trainer(TASKS[name], 0), 2).save_state(Path("state"))
    resumed = Trainer(TASKS[name], 1)
    resumed.load_state(Path("state"))
    torch.testing.assert_close(
        train_steps(resumed, 1).network.state_dict(), uninterrupted.network.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_every_quantized_network_approximates_its_float_checkpoint(corpus, name):
    network, (batch,) = NETWORKS[name]().eval(), render_fixed_batches(TASKS[name], corpus, "test", 1)
    network.load_state_dict(torch.load(WEIGHTS / f"{name}.pt"))
    expected = network(batch[0]).detach().numpy()
    variants = [OnnxNetwork(path.read_bytes()) for path in WEIGHTS.glob(f"{name}.*onnx")]
    for variant in (*variants, load_network(name, "torch")):
        assert np.abs(variant(convert_to_nhwc(batch)) - expected).mean() < 0.06 * expected.std()


def test_onnx_files_are_small_have_a_supported_ir_version_and_include_their_signature():
    paths = list(WEIGHTS.glob("*.onnx"))
    assert len(paths) == 4
    assert sum(path.stat().st_size for path in paths) <= 1.5e6
    for model in map(onnx.load, paths):
        assert model.ir_version <= 9
        assert {"input", "output"} <= {entry.key for entry in model.metadata_props}


def test_the_pytorch_runtime_gives_the_same_answers(case):
    assert scan_for_answers(load_networks("torch"), case / "video.mp4") == ROOMS


@pytest.mark.parametrize("is_miscalibrated", [False, True])
def test_quantize_writes_its_files_only_if_the_accuracy_drop_is_within_tolerance(corpus, is_miscalibrated, monkeypatch):
    Path("weights").mkdir()
    Path("weights/detector.pt").symlink_to(WEIGHTS / "detector.pt")
    monkeypatch.setattr(quantize, "TASKS", {"detector": TASKS["detector"]._replace(validation_batches=4)})
    monkeypatch.setattr(quantize, "CALIBRATION_BATCHES", 1)
    monkeypatch.setattr("sys.argv", ["quantize", "--corpus", ".", "--weights", "weights", "--networks", "detector"])
    if is_miscalibrated:
        monkeypatch.setattr("signscout.quantize.export.PERCENTILE", 60)
        with pytest.raises(SystemExit, match="loses more than one point"):
            quantize.main()
    else:
        quantize.main()
    assert Path("weights", get_onnx_filename("detector")).exists() != is_miscalibrated
