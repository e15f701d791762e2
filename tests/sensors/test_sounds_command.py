"""Tests of `signscout sounds` and the files that it reads and writes."""

import csv
import io
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from signscout.sensors.sounds import Model, predict, training
from signscout.sensors.sounds.events import extract_events
from signscout.sensors.sounds.simulate import SoundSimulator, write_dataset
from signscout.tests.support import ROOT, run_command

DATA = Path("nightwatch_data")
STORED_MODEL = ROOT / "tests/stored/sounds-1.model"
VALID_PREDICTIONS = np.full((2, 3, 4), 0.5, np.float32)


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(
        training, "FULL", training.TrainingPlan(4, training.NetworkSize(4, 2, 3), training.NetworkSize(4, 1, 3))
    )
    write_dataset(
        Path(),
        SoundSimulator(0, frames=8, dimensions=6, old=2, new=1),
        train_count=16,
        familiar_count=3,
        unseen_count=4,
    )


@pytest.fixture
def scenes():
    with np.load(ROOT / "tests/stored/sounds-1.npz") as stored:
        np.save("scenes.npy", stored["embeddings"])
        return stored["embeddings"]


def run_sounds(capsys, *arguments):
    assert run_command("sounds", *arguments) == 0
    return capsys.readouterr().out


def serialize_array(array, **options):
    np.save(buffer := io.BytesIO(), array, **options)
    return buffer.getvalue()


def replace_element(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


def test_submission_is_valid_and_identical_from_a_directory_a_zip_and_named_arrays(data, capsys):
    report = run_sounds(capsys, DATA, "-o", "directory.zip", "--old-classes", 2).splitlines()
    assert [line.split()[0] for line in report] == ["class", "0", "1", "2", "pooling", "4-fold"]
    with zipfile.ZipFile("directory.zip") as archive:
        assert archive.namelist() == ["predictions.npy"]
        probabilities = np.load(io.BytesIO(archive.read("predictions.npy")))
    assert (probabilities.dtype, probabilities.shape) == (np.float32, (7, 8, 3))
    check_output = run_sounds(capsys, "check", "directory.zip", "--truth", "truth.npz").splitlines()
    assert [line.split()[0] for line in check_output] == ["directory.zip", "public:", "final:"]

    with zipfile.ZipFile(shutil.make_archive("set", "zip", base_dir=DATA), "a") as archive:
        archive.writestr("__MACOSX/nightwatch_data/._train_labels.npy", "macOS metadata")
    run_sounds(capsys, "train", "set.zip", "-o", "night.model")
    run_sounds(capsys, "predict", "night.model", "set.zip", "-o", "steps.zip")
    (DATA / "train_embeddings.npy").rename(DATA / "x.npy")
    np.save("y.npy", np.asfortranarray(np.load(DATA / "train_labels.npy").astype(">f8")))
    run_sounds(capsys, ".", "-o", "named.zip", "--train-embeddings", "x", "--train-labels", "y.npy")
    assert Path("directory.zip").read_bytes() == Path("steps.zip").read_bytes() == Path("named.zip").read_bytes()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("train_embeddings", lambda x: replace_element(x, (3, 2, 1), np.nan), "scene 3, frame 2, dimension 1 is nan"),
        ("test_embeddings", lambda x: replace_element(x, (0, 0, 0), np.inf), "the test embeddings must be finite"),
        ("test_embeddings", lambda x: x[..., :5], "have 5 dimensions, but the training ones have 6"),
        ("train_embeddings", lambda x: x[0], "shape (scenes, frames, dimensions), got float32 (8, 6)"),
        ("train_labels", lambda y: y[:, :7], "16 scenes of 8 frames, but their labels have 16 of 7"),
        ("train_labels", lambda y: replace_element(y, (1, 2, 0), 0.5), "0 or 1, but scene 1, frame 2, class 0 is 0.5"),
        ("train_labels", lambda y: replace_element(y, (..., 2), 0), "no example of class 2"),
        ("train_labels", lambda y: y.astype(object), "allow_pickle=False"),
    ],
)
def test_invalid_arrays_are_reported_and_existing_output_is_preserved(data, capsys, name, change, message):
    np.save(DATA / name, change(np.load(DATA / f"{name}.npy")))
    Path("old.zip").write_text("earlier")
    assert run_command("sounds", DATA, "-o", "old.zip") == 2
    assert message in capsys.readouterr().err
    assert Path("old.zip").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            [DATA, "--train-labels", "y"],
            "has no y; name the array with --train-labels. It contains test_embeddings.npy",
        ),
        (["nowhere"], "No such file"),
        ([DATA / "train_labels.npy"], "should be a directory or a ZIP"),
        ([DATA, "-o", DATA / "test_scene_ids.npy"], "it is one of the inputs"),
        (["predict", "truth.npz", DATA], "is not a model of `signscout sounds`"),
        (["predict", STORED_MODEL, DATA], "have 6 dimensions, but the model has 12"),
        (["predict", STORED_MODEL, DATA, "--scene", "x"], "--scene x matches no scene"),
        (["predict", STORED_MODEL, DATA, "--scene-ids", "train_labels"], "7 scenes, but their IDs have the shape"),
    ],
)
def test_invalid_file_arguments_are_reported(data, capsys, arguments, message):
    assert run_command("sounds", *arguments, *([] if "-o" in arguments else ["-o", "out.zip"])) == 2
    assert message in capsys.readouterr().err
    assert not Path("out.zip").exists()


def test_model_with_inconsistent_arrays_is_rejected(scenes, capsys):
    with np.load(STORED_MODEL) as stored:
        np.savez("bad.npz", **{**stored, "blend": stored["blend"][1:]})
    assert run_command("sounds", "predict", "bad.npz", "scenes.npy") == 2
    assert "cannot read the model bad.npz" in capsys.readouterr().err


def test_events_csv_escapes_scene_ids_and_matches_the_api(scenes, capsys):
    names = [f'=$_{index}$, "é"' for index in range(len(scenes))]
    np.save("ids.npy", np.char.encode(names))
    arguments = ["predict", STORED_MODEL, "scenes.npy", "--scene-ids", "ids.npy"]
    run_sounds(capsys, *arguments, "-o", "events.csv", "--plot", "scene.png", "--scene", names[2])
    run_sounds(capsys, *arguments, "-o", "probabilities.npy")
    probabilities = predict(Model.load(STORED_MODEL), scenes)
    assert np.array_equal(np.load("probabilities.npy"), probabilities)
    header, *rows = csv.reader(io.StringIO(text := Path("events.csv").read_text("utf-8")))
    assert header == ["scene", "class", "onset", "offset", "probability"]
    expected = [
        [f"'{name}", *map(str, event[:3])]
        for name, scene in zip(names, probabilities)
        for event in extract_events(scene)
    ]
    assert [row[:4] for row in rows] == expected != []
    assert run_sounds(capsys, *arguments) == text
    assert cv2.imread("scene.png").std() > 10


@pytest.mark.parametrize("layout", ["{name}\r\n", '{index},/m/0{index},"{name}"\n'], ids=["list", "AudioSet's CSV"])
def test_events_csv_uses_class_names_and_seconds(scenes, layout, capsys):
    probabilities = predict(Model.load(STORED_MODEL), scenes)
    names = [f"Owl, kind {index}" for index in range(probabilities.shape[2])]
    lines = [layout.format(index=index, name=name) for index, name in enumerate(names)]
    Path("names").write_text("index,mid,display_name\n" * ("/m/" in layout) + "".join(lines))
    arguments = ["predict", STORED_MODEL, "scenes.npy", "--classes", "names", "--frame-s", 0.48]
    header, *rows = csv.reader(io.StringIO(run_sounds(capsys, *arguments)))
    assert header == ["scene", "class", "onset_s", "offset_s", "probability"]
    events = [event for scene in probabilities for event in extract_events(scene)]
    assert [row[1] for row in rows] == [names[event.class_index] for event in events]
    assert np.array([row[2:4] for row in rows], float) == pytest.approx(0.48 * np.array(events)[:, 1:3])
    Path("names").write_text("".join(lines[1:]))
    assert run_command("sounds", *arguments) == 2
    assert f"must name the {len(names)} classes" in capsys.readouterr().err


def test_the_training_report_and_the_plot_name_the_classes(data, capsys):
    Path("names.txt").write_text("owl\nfrog $1$\nwind\n")
    report = run_sounds(capsys, "train", DATA, "-o", "night.model", "--classes", "names.txt")
    assert [line.split()[0] for line in report.splitlines()[1:4]] == ["owl", "frog", "wind"]
    run_sounds(capsys, "predict", "night.model", DATA, "--classes", "names.txt", "--frame-s", 0.5, "--plot", "a.svg")
    assert all(f"<!-- {text} -->" in Path("a.svg").read_text() for text in ("frog $1$", "seconds"))


def build_symlink_entry():
    entry = zipfile.ZipInfo("predictions.npy")
    entry.external_attr = 0o120777 << 16
    return entry


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (
            {"predictions.npy": serialize_array(VALID_PREDICTIONS), "notes.txt": b""},
            "must contain only predictions.npy",
        ),
        ({"out/predictions.npy": serialize_array(VALID_PREDICTIONS)}, "at its root"),
        ({build_symlink_entry(): serialize_array(VALID_PREDICTIONS)}, "not a regular file"),
        ({"predictions.npy": serialize_array(VALID_PREDICTIONS.astype(float))}, "float64, not float32"),
        ({"predictions.npy": serialize_array(VALID_PREDICTIONS[:1])}, "(1, 3, 4), not (2, 3, 4)"),
        ({"predictions.npy": serialize_array(np.asfortranarray(VALID_PREDICTIONS))}, "Fortran order"),
        ({"predictions.npy": serialize_array(VALID_PREDICTIONS * np.nan)}, "NaN"),
        ({"predictions.npy": serialize_array(VALID_PREDICTIONS + 1)}, "not within [0, 1]"),
        ({"predictions.npy": serialize_array(VALID_PREDICTIONS) + b"x"}, "bytes after the array"),
        ({"predictions.npy": serialize_array(VALID_PREDICTIONS)[:-1]}, "cannot read it"),
        ({"predictions.npy": serialize_array(VALID_PREDICTIONS.astype(object))}, "allow_pickle=False"),
        ({"predictions.npy": bytes(10**5)}, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_check_reports_the_violated_rule(entries, message, capsys):
    with zipfile.ZipFile("submission.zip", "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    assert run_command("sounds", "check", "submission.zip", "--shape", "2,3,4") == 1
    assert message in capsys.readouterr().err


def test_check_expects_the_contest_shape_unless_the_truth_has_another(capsys):
    np.savez("submission.npz", predictions=VALID_PREDICTIONS)
    np.save("truth.npy", np.arange(24).reshape(2, 3, 4) < 12)
    assert run_command("sounds", "check", "submission.npz") == 1
    assert "not (360, 24, 29)" in capsys.readouterr().err
    last = run_sounds(capsys, "check", "submission.npz", "--truth", "truth.npy").splitlines()[-1]
    assert last == "all: score 55.00  old AP 0.5000  new AP 0.5000  F1 0.6667"
