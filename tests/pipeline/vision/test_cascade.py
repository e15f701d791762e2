"""The cascade's routing and fusion, on scripted networks, and its handling of mirrored and mixed-script text."""

import random

import numpy as np
import pytest

from signscout.evaluate.kinds import choose_font, render_text
from signscout.model.weights import load_model_card
from signscout.pipeline.box import Box
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision import ctc
from signscout.pipeline.vision.crop import compute_crop_extent
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.layout import Layout
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.recognizer import CascadeRecognizer
from signscout.pipeline.vision.stage import CropStyle, LineOutput, Stage

LINE = Detection(Box(320, 180, 200, 20), 0.93)


class ScriptedModel:
    """Outputs `text`. Its character at index 2 has `probability`, and `runner_up` has the rest."""

    def __init__(self, text, probability=1.0, runner_up="#", text_by_width=None):
        self.text, self.probability, self.runner_up, self.text_by_width = (
            text,
            probability,
            runner_up,
            text_by_width or {},
        )
        self.call_count = 0

    def run_crop(self, frame, detection, style, stats):
        self.call_count += not style.mirror
        text, probability = self.text_by_width.get(detection.box.width, (self.text, self.probability))
        alphabet = ["", " ", *sorted(set(text + self.runner_up) - {" "})]
        probabilities = np.zeros((3 * len(text), len(alphabet)))
        probabilities[np.arange(len(probabilities)) % 3 != 1, 0] = 1
        for index, character in enumerate(text):
            probabilities[3 * index + 1, alphabet.index(character)] = probability if index == 2 else 1
        probabilities[7, alphabet.index(self.runner_up)] += 1 - probability
        occlusion = [0.0] * len(probabilities)
        columns = ctc.build_columns(probabilities, [1], lambda _, label: alphabet[label], occlusion)
        layout = Layout(occlusion, 0.0, np.zeros((len(occlusion), 2)), probabilities.argmax(1) > 1)
        yuv, crop = np.zeros((32, 64, 3), np.uint8), np.zeros((32, 64), np.float32)
        return LineOutput(detection, compute_crop_extent(detection.box), columns, yuv, crop, layout)


def recognize_words(first_model, *later_models, detection=LINE, verify_codes_below=1.0, english=b""):
    model_card = load_model_card("recognizer")
    first = Stage(first_model, CropStyle(), model_card["calibration"], model_card["fused_calibration"])
    later = [first._replace(model=model, weight=3.0, verify_codes_below=verify_codes_below) for model in later_models]
    frame = Frame.from_image(np.zeros((360, 640), np.uint8))
    return CascadeRecognizer([first, *later], Lexicon(english), Stats()).recognize_line(frame, detection).words


@pytest.mark.parametrize(
    ("text", "probability", "expected_counts"),
    [("BOILER", 1.0, [0, 0]), ("BOILER", 0.55, [1, 0]), ("K48213", 1.0, [1, 0])],
)
def test_a_later_stage_gets_only_low_confidence_lines_and_unverified_codes(text, probability, expected_counts):
    later_models = [ScriptedModel(text), ScriptedModel(text)]
    (word,) = recognize_words(ScriptedModel(text, probability, "X"), *later_models)
    assert [model.call_count for model in later_models] == expected_counts
    assert (word.printed, word.is_high_confidence) == (text, True)


def test_networks_that_disagree_on_a_character_give_the_stronger_text_a_low_confidence():
    (word,) = recognize_words(ScriptedModel("K4D2137795"), ScriptedModel("K402137795"))
    assert (word.printed, word.is_high_confidence) == ("K402137795", False)
    assert "K4D2137795" in word.hypotheses


def test_a_stage_that_does_not_verify_codes_cannot_overrule_a_high_confidence_code():
    (word,) = recognize_words(ScriptedModel("K4D213"), ScriptedModel("K40213"), verify_codes_below=0.0)
    assert (word.printed, word.is_high_confidence) == ("K4D213", True)


def test_a_box_that_nms_merged_is_recognized_if_the_retained_box_is_illegible():
    model = ScriptedModel("N7#", 0.5, "B", text_by_width={120: ("N7384S", 1.0)})
    detection = LINE._replace(alternatives=(Detection(Box(300, 180, 120, 20), 0.9),))
    assert [word.printed for word in recognize_words(model, model, detection=detection)] == ["N7384S"]


@pytest.mark.parametrize(("printed", "expected"), [("AB$1G1TV", "ABS1G1TV"), ("US$120", "US$120")])
def test_a_currency_sign_is_unlikely_in_a_code_but_not_in_a_price(printed, expected):
    assert [word.printed for word in recognize_words(ScriptedModel(printed, 0.9, "S"))] == [expected]


@pytest.mark.parametrize(
    ("text", "expected"), [("FOW3G7", False), ("F0W3G7", True), ("ROOM137", True), ("A_DOCK_2", True)]
)
def test_a_code_with_a_letter_o_is_high_confidence_only_within_an_english_word(networks, text, expected):
    (word,) = recognize_words(ScriptedModel(text), english=networks.english)
    assert word.is_high_confidence == expected


def test_a_date_that_adjoins_another_script_is_retained_but_not_high_confidence():
    (word,) = recognize_words(ScriptedModel("\ufffd2026.12.31"))
    assert (word.printed, word.is_high_confidence) == ("2026.12.31", False)


@pytest.mark.parametrize("text", ["BIN 2058", "GATE 47", "PUMP HOUSE\nB-552"])
def test_a_mirrored_frame_is_flagged_and_has_no_words(networks, text):
    image = np.array(render_text(text, choose_font(random.Random(text)))[0])
    scanner = FrameScanner(networks, Settings(), Stats(), lambda: None)
    upright, mirrored = (scanner.process_frame(Frame.from_image(pixels))[1] for pixels in (image, image[:, ::-1]))
    assert (upright.is_mirrored, [word.printed for word in upright.words]) == (False, text.split())
    assert (mirrored.is_mirrored, mirrored.words) == (True, [])


@pytest.mark.parametrize(("mirror_text", "is_mirrored"), [("88808", False), ("HB013", False), ("82757", True)])
def test_only_asymmetric_characters_are_evidence_of_mirroring(mirror_text, is_mirrored):
    class MirrorAwareModel:
        def run_crop(self, frame, detection, style, stats):
            model = ScriptedModel(mirror_text) if style.mirror else ScriptedModel("80388", 0.5, "9")
            return model.run_crop(frame, detection, style, stats)

    model_card = load_model_card("recognizer")
    stage = Stage(MirrorAwareModel(), CropStyle(), model_card["calibration"], model_card["fused_calibration"])
    frame = Frame.from_image(np.zeros((360, 640), np.uint8))
    line = CascadeRecognizer([stage, stage], Lexicon(b""), Stats()).recognize_line(frame, LINE)
    assert (line.mirrored_character_count > 0) == is_mirrored


def test_a_reflection_is_left_out_but_the_text_beside_it_is_retained(networks):
    sign, reflection = (
        np.array(render_text(text, choose_font(random.Random(0)))[0]) for text in ("PUMP HOUSE", "GATE 47")
    )
    image = np.vstack([sign[170:370], reflection[170:370, ::-1]])
    _, result = FrameScanner(networks, Settings(), Stats(), lambda: None).process_frame(Frame.from_image(image))
    assert (result.is_mirrored, [word.printed for word in result.words]) == (True, ["PUMP", "HOUSE"])


def test_a_network_without_a_layout_gets_the_spaces_of_the_first_stage():
    class SpacelessModel(ScriptedModel):
        def run_crop(self, *arguments):
            output = super().run_crop(*arguments)
            columns = output.columns._replace(space_probabilities=[0.0] * len(output.columns.probabilities))
            return output._replace(columns=columns, layout=None)

    words = recognize_words(ScriptedModel("G75 LAB"), SpacelessModel("G15 LAB"))
    assert [word.printed for word in words] == ["G15", "LAB"]
