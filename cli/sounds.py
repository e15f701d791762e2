"""Detect sound events in audio embeddings. Without a subcommand, train on DATA and predict its test scenes.

examples:
  signscout sounds nightwatch_data/ -o submission.zip
  signscout sounds train nightwatch_data.zip -o night.model
  signscout sounds predict night.model embeddings.npy -o events.csv --classes names.txt --frame-s 0.48
  signscout sounds check submission.zip --truth labels.npy

train, predict and check each have their own --help.
"""

from __future__ import annotations

import argparse
import io
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from signscout.cli.options import create_parser, parse_positive
from signscout.cli.sensors import add_plot_option, add_run_options, check_outputs, open_progress_bar, save_plot
from signscout.cli.tables import format_table
from signscout.formats.files import write_atomically
from signscout.pipeline.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from signscout.sensors.sounds.data import DataSet
    from signscout.sensors.sounds.model import Model
    from signscout.sensors.sounds.scoring import Score

_TRAIN_DESCRIPTION = "Train on a data set's training arrays, write the model, and print its cross-validated score."
_PREDICT_DESCRIPTION = """Detect sound events in new scenes. Pass them all in one run, since the model may pool them.

example:
  signscout sounds predict night.model embeddings.npy -o events.csv --plot scene.png --scene 12
"""
_CHECK_DESCRIPTION = "Validate a submission (exit status 1 if it is invalid), and score it against --truth."
_SCENE_IDS = "test_scene_ids.npy"
_TRAINING_WEIGHT = 0.9  # of the progress bar
log = logging.getLogger("signscout")


def main(argv: list[str]) -> int:
    actions = {"train": _run_train, "predict": _run_predict, "check": _run_check}
    return actions[argv[0]](argv[1:]) if argv and argv[0] in actions else _run_submission(argv)


def _parse_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a non-negative integer")
    return int(text)


def _parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*([,x] ?[1-9]\d*){2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not scenes,frames,classes, such as 360,24,29")
    return tuple(map(int, re.findall(r"\d+", text)))


def _add_array_option(parser: argparse.ArgumentParser, name: str) -> None:
    help_text = "this array's file in the data set, or any path (default: %(default)s)"
    parser.add_argument(f"--{name}", default=f"{name.replace('-', '_')}.npy", metavar="NAME", help=help_text)


def _add_old_classes_option(parser: argparse.ArgumentParser) -> None:
    help_text = "the score weighs the first N (common) classes and the other (rare) ones equally (default: 16)"
    parser.add_argument("--old-classes", type=_parse_count, default=16, metavar="N", help=help_text)


def _add_classes_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--classes", type=Path, metavar="FILE", help="class names: one a line, or CSV of index,name")


def _load_class_names(arguments: argparse.Namespace, count: int) -> list[str] | None:
    from signscout.sensors.sounds.data import read_class_names

    return read_class_names(arguments.classes, count) if arguments.classes else None


def _build_training_parser(command: str, description: str | None, output: str) -> argparse.ArgumentParser:
    parser = create_parser(command, description)
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="the data set's directory or ZIP")
    add("-o", "--output", type=Path, required=True, metavar=output, help="the file to write")
    add("--quick", action="store_true", help="train in under half of the time, for a somewhat lower score")
    add("--seed", type=_parse_count, default=0, metavar="N", help="the random seed (default: 0)")
    _add_classes_option(parser)
    _add_old_classes_option(parser)
    add_run_options(parser)
    _add_array_option(parser, "train-embeddings")
    _add_array_option(parser, "train-labels")
    return parser


def _load_examples(data: DataSet, arguments: argparse.Namespace) -> tuple[np.ndarray, np.ndarray]:
    from signscout.sensors.sounds.data import validate_examples

    embeddings = data.load_array(arguments.train_embeddings, "--train-embeddings")
    return validate_examples(embeddings, data.load_array(arguments.train_labels, "--train-labels"))


def _train_with_report(
    embeddings: np.ndarray, labels: np.ndarray, arguments: argparse.Namespace, progress: Callable[[float], None]
) -> tuple[Model, str]:
    """Return the model trained on `embeddings` and `labels`, and its cross-validation report."""
    from signscout.sensors.sounds.scoring import THRESHOLD, compute_f1, compute_score
    from signscout.sensors.sounds.training import FOLDS, FULL, QUICK, train_model

    classes = _load_class_names(arguments, labels.shape[2])
    model, out_of_fold = train_model(embeddings, labels, QUICK if arguments.quick else FULL, arguments.seed, progress)
    scores, rows = compute_score(labels, out_of_fold, arguments.old_classes), [["class", "events", "AP", "F1"]]
    for class_index, (event_count, precision) in enumerate(zip(model.templates.event_counts, scores.class_ap)):
        f1 = compute_f1(labels[..., class_index], out_of_fold[..., class_index] >= THRESHOLD)
        name = classes[class_index] if classes else str(class_index)
        rows.append([name, f"{event_count:.0f}", f"{precision:.3f}", f"{f1:.3f}"])
    total = f"{FOLDS}-fold cross-validation on {len(labels)} scenes: {_format_score(scores)}"
    choice = "helped, so predict many at once" if model.pooling else "did not help, so each is predicted alone"
    return model, f"{format_table(rows, '<>>>' if classes else '>>>>')}\npooling scenes {choice}\n{total}"


def _format_score(scores: Score) -> str:
    return "score {:.2f}  old AP {:.4f}  new AP {:.4f}  F1 {:.4f}".format(*scores)


def _run_submission(argv: list[str]) -> int:
    parser = _build_training_parser("sounds", __doc__, "FILE.zip")
    _add_array_option(parser, "test-embeddings")
    arguments = parser.parse_args(argv)
    from signscout.sensors.sounds.data import DataSet, validate_embeddings
    from signscout.sensors.sounds.model import predict
    from signscout.sensors.sounds.submission import write_submission

    data = DataSet(arguments.data)
    embeddings, labels = _load_examples(data, arguments)
    scenes = validate_embeddings(data.load_array(arguments.test_embeddings, "--test-embeddings"), "the test embeddings")
    if scenes.shape[2] != embeddings.shape[2]:
        raise InputError(
            f"the test embeddings have {scenes.shape[2]} dimensions, but the training ones have {embeddings.shape[2]}"
        )
    check_outputs([arguments.output], [*data.files, arguments.classes], arguments.force)
    with open_progress_bar(arguments) as progress:
        model, report = _train_with_report(
            embeddings, labels, arguments, lambda fraction: progress(_TRAINING_WEIGHT * fraction)
        )
        probabilities = predict(
            model, scenes, progress=lambda fraction: progress(1 - (1 - _TRAINING_WEIGHT) * (1 - fraction))
        )
    write_submission(arguments.output, probabilities)
    print(report)
    return 0


def _run_train(argv: list[str]) -> int:
    arguments = _build_training_parser("sounds train", _TRAIN_DESCRIPTION, "FILE").parse_args(argv)
    from signscout.sensors.sounds.data import DataSet

    data = DataSet(arguments.data)
    embeddings, labels = _load_examples(data, arguments)
    check_outputs([arguments.output], [*data.files, arguments.classes], arguments.force)
    with open_progress_bar(arguments) as progress:
        model, report = _train_with_report(embeddings, labels, arguments, progress)
    model.save(arguments.output)
    print(report)
    return 0


def _parse_predict_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("sounds predict", _PREDICT_DESCRIPTION)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from `signscout sounds train`")
    add("data", type=Path, metavar="EMBEDDINGS", help="an .npy of one scene or many, or a data set with test scenes")
    output_help = "a submission (.zip), probabilities (.npy) or events as CSV (default: stdout)"
    add("-o", "--output", type=Path, metavar="FILE", help=output_help)
    add("--scene-ids", metavar="NAME", help=f"an .npy of IDs (default: a data set's {_SCENE_IDS}, or 0, 1, 2 ...)")
    _add_array_option(parser, "test-embeddings")
    _add_classes_option(parser)
    add(
        "--frame-s",
        type=parse_positive,
        metavar="SECONDS",
        help="the time between frames, to give the events in seconds",
    )
    add_plot_option(parser, "a scene's timeline")
    add("--scene", metavar="ID", help="the scene that --plot draws (default: the first)")
    add_run_options(parser)
    return parser.parse_args(argv)


def _load_scenes(arguments: argparse.Namespace) -> tuple[np.ndarray, list[str], list[Path]]:
    """Return the embeddings that `arguments` names, their scene IDs, and the input files."""
    from signscout.sensors.sounds.data import DataSet, read_array, validate_embeddings, validate_scene_ids

    ids = arguments.scene_ids
    if arguments.data.suffix.lower() == ".npy":
        embeddings, names = read_array(arguments.data), read_array(Path(ids)) if ids else None
        files = [arguments.data, ids and Path(ids)]
    else:
        data = DataSet(arguments.data)
        embeddings, files = data.load_array(arguments.test_embeddings, "--test-embeddings"), data.files
        names = data.load_array(ids or _SCENE_IDS, "--scene-ids") if ids or data.find_entries(_SCENE_IDS) else None
    scenes = validate_embeddings(embeddings[None] if embeddings.ndim == 2 else embeddings, "the embeddings")
    scene_ids = list(map(str, range(len(scenes)))) if names is None else validate_scene_ids(names, len(scenes))
    return scenes, scene_ids, files


def _run_predict(argv: list[str]) -> int:
    arguments = _parse_predict_arguments(argv)
    import numpy as np

    from signscout.sensors.sounds.events import format_events_csv
    from signscout.sensors.sounds.model import Model, predict
    from signscout.sensors.sounds.submission import write_submission

    if arguments.plot:
        from signscout.sensors.sounds.plot import plot_scene

    model, (scenes, names, files), output = Model.load(arguments.model), _load_scenes(arguments), arguments.output
    units = _load_class_names(arguments, len(model.templates.means)), arguments.frame_s
    plotted_id = arguments.scene or names[0]
    if plotted_id not in names:
        raise InputError(f"--scene {plotted_id} matches no scene; the IDs run from {names[0]} to {names[-1]}")
    check_outputs([output, arguments.plot], [arguments.model, arguments.classes, *files], arguments.force)
    with open_progress_bar(arguments) as progress:
        probabilities = predict(model, scenes, progress=progress)
    if not output:
        print(format_events_csv(probabilities, names, *units), end="")
    elif output.suffix.lower() == ".zip":
        write_submission(output, probabilities)
    elif output.suffix.lower() == ".npy":
        np.save(buffer := io.BytesIO(), probabilities)
        write_atomically(output, buffer.getvalue())
    else:
        write_atomically(output, format_events_csv(probabilities, names, *units))
    if arguments.plot:
        save_plot(plot_scene(probabilities[names.index(plotted_id)], plotted_id, *units), arguments.plot)
    return 0


def _run_check(argv: list[str]) -> int:
    parser = create_parser("sounds check", _CHECK_DESCRIPTION)
    parser.add_argument("submission", type=Path, metavar="FILE.zip", help="the submission to check")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--truth", type=Path, metavar="FILE", help="the true labels: an .npy, or an .npz of `labels` and scene masks")
    add(
        "--shape",
        type=_parse_shape,
        metavar="S,F,C",
        help="scenes, frames and classes (default: the truth's, or 360,24,29)",
    )
    _add_old_classes_option(parser)
    arguments = parser.parse_args(argv)
    from signscout.sensors.sounds.data import read_truth
    from signscout.sensors.sounds.scoring import compute_score
    from signscout.sensors.sounds.submission import CONTEST_SHAPE, read_submission

    shape = arguments.shape or CONTEST_SHAPE
    if arguments.truth:
        labels, subsets = read_truth(arguments.truth)
        shape = labels.shape
    with arguments.submission.open("rb") as file:
        try:
            probabilities = read_submission(file, shape)
        except InputError as error:
            log.error("%s would score 0: %s", arguments.submission, error)
            return 1
    print("{} is valid: {} scenes, {} frames, {} classes".format(arguments.submission, *shape))
    for name, mask in subsets.items() if arguments.truth else ():
        print(f"{name}: {_format_score(compute_score(labels[mask], probabilities[mask], arguments.old_classes))}")
    return 0
