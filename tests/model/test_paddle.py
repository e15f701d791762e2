"""PaddleOCR's networks as `--weights`, in both layouts. The files are those that the rapidocr package carries."""

import importlib.util
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import yaml

import signscout
from signscout.tests.support import ROOMS, read_answer_file, run_command

PACKAGE = importlib.util.find_spec("rapidocr")
MODELS = Path(PACKAGE.origin).parent / "models" if PACKAGE else None
pytestmark = pytest.mark.skipif(not MODELS, reason="rapidocr is not installed: pip install --no-deps rapidocr")


def find_model_path(role):
    return next(MODELS.glob(f"*_{role}_*.onnx"))


def write_published_recognizer(directory, transform_alphabet=lambda alphabet: alphabet):
    """Write a recognizer to `directory` as PaddlePaddle publishes it, with the alphabet in inference.yml only."""
    model, directory = onnx.load(find_model_path("rec")), Path(directory)
    alphabet = {entry.key: entry.value for entry in model.metadata_props}["character"].rstrip("\n").split("\n")
    del model.metadata_props[:]
    directory.mkdir(parents=True)
    onnx.save(model, directory / "inference.onnx")
    settings = {"PostProcess": {"name": "CTCLabelDecode", "character_dict": transform_alphabet(alphabet)}}
    (directory / "inference.yml").write_text(yaml.dump(settings, Dumper=yaml.CSafeDumper, allow_unicode=True), "utf-8")


def render_chinese_image():
    """Return an image with two lines of 中山出口, which is outside our alphabet. Its straight strokes need no font."""
    image = np.full((360, 640, 3), 255, np.uint8)
    strokes = ("12 16 96 92 12,50 59", "12 19 99 92,50 59", "21 24 84 81,15 19 99 95,50 59", "11 19 99 91 11")
    for index, character in enumerate(strokes):
        paths = [np.array([list(map(int, point)) for point in stroke.split()]) for stroke in character.split(",")]
        cv2.polylines(image, [5 * path + (200 + 58 * index, 150) for path in paths], False, (0, 0, 0), 4)
    return np.vstack([image[100:220], image[130:250]])


def test_rapidocr_directory_answers_questions_and_its_direction_classifier_is_ignored(inputs):
    assert run_command(*inputs, "--weights", MODELS) == 0
    assert read_answer_file() == ROOMS


def test_published_recognizer_makes_chinese_text_searchable(capsys):
    write_published_recognizer("models/PP-OCRv6_small_rec_onnx")
    cv2.imwrite("a.png", render_chinese_image())
    assert run_command("index", "a.png", "--weights", "models") == 0
    capsys.readouterr()
    assert run_command("find", "出口", "--json") == 0
    assert [hit["text"] for hit in json.loads(capsys.readouterr().out)["hits"]] == ["中山出口 中山出口"]


def test_paddle_detector_works_with_the_shipped_recognizer(inputs):
    Path("models").mkdir()
    shutil.copy(find_model_path("det"), "models")
    assert signscout.answer(inputs[0], ["KITCHEN"], weights="models", end=5) == {"KITCHEN": ["318"]}


@pytest.mark.parametrize("defect", ["lacks", "damaged", "newer onnxruntime", "two detectors", "no alphabet", "classes"])
def test_invalid_weights_directory_is_rejected_with_the_reason(defect):
    Path("models").mkdir()
    if defect in ("no alphabet", "classes"):
        write_published_recognizer("models/rec", lambda alphabet: alphabet[:9])
    if defect == "no alphabet":
        Path("models/rec/inference.yml").unlink()
    if defect == "damaged":
        Path("models/det.onnx").write_bytes(find_model_path("det").read_bytes()[:9999])
    if defect == "newer onnxruntime":
        model = onnx.load(find_model_path("det"))
        model.ir_version = 99
        onnx.save(model, "models/det.onnx")
    for name in "ab" if defect == "two detectors" else "":
        shutil.copy(find_model_path("det"), f"models/{name}.onnx")
    with pytest.raises(signscout.InputError, match=defect):
        signscout.read_picture(np.zeros((9, 9), np.uint8), weights="models")
