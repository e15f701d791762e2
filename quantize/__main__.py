"""Quantizes the float checkpoints to int8, and saves the result only if the accuracy drop is within tolerance.

python -m quantize --corpus build/corpus
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import torch

from signscout.model.networks import NETWORKS, TRAINABLE_NETWORKS
from signscout.model.synth.corpus import Corpus
from signscout.model.tasks import TASKS, TrainingData, render_fixed_batches
from signscout.pipeline.vision.runtime import get_onnx_filename
from signscout.quantize.check import has_excessive_accuracy_drop, measure_network
from signscout.quantize.convert import convert_network

CALIBRATION_BATCHES = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True, help="the directory that model/sources/fetch filled")
    parser.add_argument("--weights", type=Path, default=Path("model/weights"), help="the input and output directory")
    parser.add_argument(
        "--networks", nargs="+", choices=TASKS, default=list(NETWORKS), help="default: the detector and the recognizer"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    training_data = TrainingData(Corpus(arguments.corpus))
    validation_data = TrainingData(Corpus(arguments.corpus, held_out=True))
    with tempfile.TemporaryDirectory() as directory:
        rows, staging_directory = [], Path(directory, "int8")
        staging_directory.mkdir()
        for name in arguments.networks:
            task = TASKS[name]
            calibration = render_fixed_batches(task, training_data, "calibration", CALIBRATION_BATCHES)
            validation = render_fixed_batches(task, validation_data, "validation", task.validation_batches)
            network, float_path = TRAINABLE_NETWORKS[name]().eval(), Path(directory, f"{name}.onnx")
            network.load_state_dict(torch.load(shutil.copy(arguments.weights / f"{name}.pt", staging_directory)))
            convert_network(name, network, calibration, float_path, staging_directory)
            paths = float_path, staging_directory / get_onnx_filename(name)
            rows.append((name, [measure_network(name, path, validation) for path in paths]))
        print(f"{'':24}{'kB':>8}{'ms':>8}{'accuracy':>10}")
        for name, pair in rows:
            for precision, metrics in zip(("float", "int8"), pair):
                print(f"{name:18}{precision:6}{metrics.size_kb:8.0f}{metrics.time_ms:8.2f}{metrics.accuracy:10.2%}")
        if failed := [name for name, pair in rows if has_excessive_accuracy_drop(*pair)]:
            sys.exit(f"int8 loses more than one point in the {' and '.join(failed)}; the old files are unchanged")
        shutil.copytree(staging_directory, arguments.weights, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
