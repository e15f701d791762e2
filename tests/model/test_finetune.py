"""Labelled photos, fine-tuning on them, and the resulting weights directory."""

import json
import math
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import onnx
import pytest
import torch

import signscout
from signscout.evaluate.codes import EXACT, MISREAD, CodeScore
from signscout.model.finetune import other_text
from signscout.model.finetune.examples import prepare_table_photos, split_files
from signscout.model.finetune.localization import locate_codes, split_code
from signscout.model.finetune.selection import Validation, find_rejection
from signscout.model.finetune.training import find_absent_characters, warn_of_unknown_characters
from signscout.model.networks import Recognizer
from signscout.model.photos.dataset import PhotoDataset
from signscout.model.photos.labels import Label, read_photos
from signscout.model.weights.legacy_formats import LEGACY_SIGNATURE_FIELDS, upgrade_checkpoint
from signscout.model.weights.signature import compute_checksum
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings
from signscout.pipeline.vision.runtime import get_onnx_filename
from signscout.scanning import ScanSession
from signscout.tests.support import ROOMS, ROOT, make_background, read_answer_file, render_sign, run_command

WEIGHTS, STORED = ROOT / "model/weights", ROOT / "tests/stored"
BOX = "10,10,90,10,90,30,10,30"


def write_labelled_photos(directory, count=6):
    """Write `count` photos to `directory` in ICDAR's format, each with three words, two of them adjacent."""
    Path(directory).mkdir()
    for index in range(count):
        image, rows = make_background((320, 192)), []
        for text, x, y in (("VALVE", 20, 60), (f"{200 + index}", 135, 60), ("CLOSED", 40, 140)):
            cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_DUPLEX, 1.1, (20, 20, 20), 2, cv2.LINE_AA)
            right = x + cv2.getTextSize(text, cv2.FONT_HERSHEY_DUPLEX, 1.1, 2)[0][0]
            rows.append(f"{x},{y - 28},{right},{y - 28},{right},{y + 5},{x},{y + 5},{text}")
        cv2.imwrite(f"{directory}/{index}.png", image)
        Path(directory, f"gt_{index}.txt").write_text("\n".join(rows))
    return Path(directory)


def read_label_texts(path):
    return [[label.text for label in photo.labels] for photo in read_photos(Path(path))]


def test_labels_with_a_byte_order_mark_and_crlf_are_parsed():
    directory = write_labelled_photos("photos", 1)
    (directory / "gt_0.txt").write_bytes(f"\ufeff{BOX},10,000\r\n\r\n{BOX},###\r\n".encode())
    assert read_label_texts(directory) == [["10,000", None]]


def test_labels_jsonl_is_read_from_a_subdirectory_of_a_zip():
    entry = {"file": "a.png", "words": [{"polygon": [[0, 0], [9, 0], [9, 5], [0, 5]], "text": "EXIT"}]}
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.writestr("inner/labels.jsonl", json.dumps(entry))
        archive.writestr("inner/a.png", cv2.imencode(".png", make_background())[1].tobytes())
    assert read_label_texts("photos.zip") == [["EXIT"]]


@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("gt_0.txt", "10,10,90,30,EXIT", "not x1,y1"),
        ("gt_0.txt", "nan,10,90,10,90,30,10,30,EXIT", "an outline needs"),
        ("labels.jsonl", '{"file": "0.png"}', 'not {"file"'),
        ("labels.jsonl", '{"file": "9.png", "words": []}', "no image 9.png"),
        ("labels.jsonl", '{"file": "0.png", "words": [{"polygon": [[0,0],[9,0],[9,5]], "text": 7}]}', "a string"),
    ],
)
def test_invalid_label_error_names_the_file_and_line(name, line, reason, capsys):
    (write_labelled_photos("photos", 1) / name).write_text(f"\n{line}\n")
    assert run_command("finetune", "photos", "-o", "weights") == 2
    assert f"{name}, line 2: " in (message := capsys.readouterr().err)
    assert reason in message
    assert not Path("weights").exists()


def test_adjacent_words_form_phrases():
    dataset = PhotoDataset(read_photos(write_labelled_photos("photos", 4)))
    assert [phrase.text for phrase in dataset.phrases] == [f"VALVE {200 + index}" for index in range(4)]


def test_validation_files_are_a_reproducible_sample_of_the_whole_list():
    training, validation = split_files(range(100))
    assert (len(validation), sorted(training + validation)) == (20, list(range(100)))
    assert {index // 25 for index in validation} == {0, 1, 2, 3}
    assert split_files(range(100)) == (training, validation)


@pytest.mark.parametrize(
    ("code", "recognized_words", "expected"),
    [
        ("MSKU3605161", ["M5KU", "360516 1"], ["MSKU", "360516 1"]),
        ("MSKU3605161", ["SKU 36O516"], ["MSKU 3605161"]),
        ("A0301", ["A-O3-01"], ["A-03-01"]),
        ("A-0301", ["A 03/01"], ["A-0301"]),
        ("2865", ["28.65"], ["2865"]),
        ("AB 1234", ["A8", "1234"], ["AB", "1234"]),
    ],
)
def test_a_code_is_split_and_punctuated_like_its_recognized_words(code, recognized_words, expected):
    assert split_code(code, recognized_words) == expected


def test_a_misread_code_is_located_across_lines_and_other_text_is_ignored():
    cv2.imwrite("door.png", render_sign("MSKU", "360516 TARE", "DANGER"))
    (photo,), unlocated = locate_codes(Path("door.png"), ["MSKU860516", "Q-7799"], ScanSession(Settings()))
    owner, serial = PhotoDataset([photo]).words
    assert (owner.text, serial.text, unlocated) == ("MSKU", "860516", ["Q-7799"])
    assert (serial.cap_px, serial.length_px) == (pytest.approx(26, rel=0.2), pytest.approx(140, rel=0.25))
    assert [label.text for label in photo.labels[2:]] == [None] * 3


def test_a_table_whose_codes_are_not_in_its_photos_is_rejected():
    codes_by_file = {path: ["X-7999"] for path in write_labelled_photos("photos", 5).glob("*.png")}
    with pytest.raises(InputError, match="4 of 4 training codes resemble no text"):
        prepare_table_photos(codes_by_file, Settings())


@pytest.mark.parametrize(
    ("held_out", "general_text", "reason"),
    [
        (("+--", "++-"), ("+++-", "++-+"), ""),
        (("+++", "+++"), ("++++", "+++-"), ""),
        (("+--", "-+-"), ("++++", "++++"), "training did not improve"),
        (("---", "---"), ("++++", "++++"), "training did not improve"),
        (("+++", "++-"), ("++++", "++++"), "training did not improve"),
        (("---", "+++"), ("++++", "+---"), "training broke 3 readings"),
    ],
)
def test_weights_are_rejected_unless_validation_improves_and_other_text_holds(held_out, general_text, reason):
    def build_scores(results):
        return [CodeScore(Path(), "V-204", EXACT if result == "+" else MISREAD, 0) for result in results]

    before, after = (Validation(0, *map(build_scores, results)) for results in zip(held_out, general_text))
    rejection = find_rejection(before, after)
    assert (bool(rejection), rejection.startswith(reason)) == (bool(reason), True)


def test_wrong_labels_in_a_table_write_no_weights(capsys, monkeypatch):
    monkeypatch.setattr(other_text, "_IMAGES_PER_KIND", 1)
    write_labelled_photos("photos")
    Path("codes.csv").write_text("".join(f"{index}.png,VALVE; CLOSED; {290 + index}\n" for index in range(6)))
    assert run_command("finetune", "codes.csv", "photos", "-o", "weights", "--steps", 8) == 1
    messages = capsys.readouterr().err
    assert all(text in messages for text in ("step 8 of 8", "too small to judge", "no weights were written"))
    assert not Path("weights").exists()


def test_a_photo_with_no_reading_is_drafted_first_and_not_trained_on_until_corrected():
    Path("photos").mkdir()
    cv2.imwrite("photos/a.png", render_sign("KITCHEN"))
    cv2.imwrite("photos/b.png", make_background())
    assert run_command("read", "photos", "--labels", "drafts", "-j", 1) == 0
    empty, _ = sorted(Path("drafts").glob("*.json"))
    assert (empty.name[:6], read_label_texts("drafts")) == ("000_b_", [["KITCHEN"]])
    corners = signscout.read_picture("photos/a.png")[0].lines[0][0].corners
    (word,) = PhotoDataset(read_photos(Path("drafts"))).words
    assert word.cap_px == pytest.approx(math.dist(corners[0], corners[3]), rel=0.02)
    empty.write_text(empty.read_text().replace('"no text": false', '"no text": true'))
    assert read_label_texts("drafts") == [[], ["KITCHEN"]]


def test_finetune_rejects_too_few_photos(capsys):
    assert run_command("finetune", write_labelled_photos("photos", 3), "-o", "weights") == 2
    assert "too few labelled photos" in capsys.readouterr().err


def test_finetuned_weights_differ_from_the_shipped_weights_and_work_in_both_runtimes(inputs, capsys, monkeypatch):
    monkeypatch.setattr(other_text, "_IMAGES_PER_KIND", 1)
    assert run_command("finetune", write_labelled_photos("photos"), "-o", "weights", "--steps", 8) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]] == ["before:", "after:"]
    for path in WEIGHTS.glob("*.onnx"):
        assert Path("weights", path.name).read_bytes() != path.read_bytes()
    for runtime in ("onnx", "torch"):
        assert run_command(*inputs, "--weights", "weights", "--runtime", runtime) == 0
        assert read_answer_file() == ROOMS


def test_absent_characters_are_listed_only_for_the_kinds_in_use():
    assert find_absent_characters(["0123", "45-67"]) == ["8", "9"]


def test_labels_outside_the_alphabet_get_a_warning(caplog):
    photo = SimpleNamespace(labels=[Label(None, "Выход"), Label(None, "Tür"), Label(None, None)])
    warn_of_unknown_characters([photo])
    assert "1 of the labels" in caplog.text
    assert "ы" in caplog.text
    assert "ü" not in caplog.text


@pytest.mark.parametrize("defect", ["lacks", "damaged", "checksum", "card", "alphabet", "format"])
def test_invalid_or_incompatible_weights_raise_input_error(inputs, defect):
    path = Path(shutil.copytree(WEIGHTS, "weights"), get_onnx_filename("recognizer"))
    original = path.read_bytes()
    model = onnx.load(path)
    model_card = json.loads((WEIGHTS / "recognizer.json").read_text())
    onnx.helper.set_model_props(model, {**{entry.key: entry.value for entry in model.metadata_props}, defect: "9"})
    corrupted = original[:300_000] + bytes([original[300_000] ^ 1]) + original[300_001:]
    path.write_bytes({"damaged": b"junk", "checksum": corrupted}.get(defect, model.SerializeToString()))
    if defect != "checksum":
        model_card["checksums"][path.name] = compute_checksum(path.read_bytes())
        Path("weights/recognizer.json").write_text(json.dumps(model_card))
    if defect in ("lacks", "card"):
        (path if defect == "lacks" else Path("weights/recognizer.json")).unlink()
    with pytest.raises(InputError, match=defect):
        signscout.answer(inputs[0], ["LIBRARY"], weights="weights")


@pytest.mark.parametrize(
    ("version", "expected"), [(1, "204 LIBRARY QUIET"), (2, "204 LIBRARY Quiet"), (3, "204 LIBRARY Quiet")]
)
def test_stored_weights_of_each_format_recognize_text(inputs, version, expected):
    assert next(signscout.read(inputs[0], weights=STORED / f"weights-{version}")).printed == expected


def test_upgraded_format_1_checkpoint_preserves_its_original_outputs():
    state = torch.load(WEIGHTS / "recognizer.pt")
    class_count = 1 + len(LEGACY_SIGNATURE_FIELDS["1"]["recognizer"]["alphabet"])
    state = {name: value[:class_count] if name.startswith("classes") else value for name, value in state.items()}
    old, new, line = Recognizer(class_count).eval(), Recognizer().eval(), torch.randn(1, 1, 32, 64)
    old.load_state_dict(state)
    new.load_state_dict(upgrade_checkpoint(state))
    torch.testing.assert_close(new(line)[..., :class_count], old(line))
