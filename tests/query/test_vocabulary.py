"""How a vocabulary and a pattern affect decoding and filtering."""

import itertools
import json
from array import array
from pathlib import Path

import pytest

import signscout
from signscout.pipeline.vision.lexicon import Lexicon, hash_word
from signscout.query.vocabulary import build_expected_words
from signscout.tests.scripted import decode_word
from signscout.tests.support import encode_video, read_answer_file, render_sign, render_sign_frames, run_command

REGISTERS = {
    "lines": "V-204\nPump house\n",
    "windows": "\ufeffv-204 \r\n\r\nPUMP\u00a0HOUSE\r\n",
    "one line": "V-204; Pump house",
    "csv": 'V-204,"Pump, house"\n,\n',
    "excel": "sep=;\nV\u2013204;Pump house;\n",
    "tabs": "V204\tPump\thouse\n",
    "bars": "|V-204|Pump|\n|---|---|\n|house||\n",
    "mixed": '"V-204,Pump";house\n',
    "dates": "V-204,2021-03-04\nPump,4/3/2021 12:30\nhouse,04 Mar 2021\n",
}


def decode_text(hypotheses, vocabulary=None, pattern=None, english=b""):
    return decode_word(hypotheses, Lexicon(english, build_expected_words(vocabulary, pattern).expected)).text


@pytest.mark.parametrize("options", [{"vocabulary": ["V-284"]}, {"pattern": "v-[0-9]{3}"}], ids=str)
@pytest.mark.parametrize(("recognized", "corrected"), [("V-2B4", "V-284"), ("V2B4", "V284"), ("(V-2B4)", "(V-284)")])
def test_an_expected_word_wins_a_near_tie_with_or_without_its_hyphen(options, recognized, corrected):
    probabilities = {recognized: 0.98, corrected: 0.02}
    assert (decode_word(probabilities).text, decode_text(probabilities, **options)) == (recognized, corrected)


def test_an_expected_word_never_replaces_a_much_likelier_hypothesis():
    assert decode_text({"V-209": 0.98}, ["V-204"]) == "V-209"
    assert decode_text({"V-209": 0.999, "V-204": 0.001}, ["V-204"]) == "V-209"


def test_an_entrys_prior_decreases_only_among_many_entries_of_its_shape():
    probabilities, codes = {"KOVEX": 0.98, "KOVAX": 0.02}, [f"P{number:04}" for number in range(9999)]
    assert decode_text(probabilities, ["Kovax Ltd", *codes]) == "KOVAX"
    assert decode_text(probabilities, ["Kovax Ltd", *map("".join, itertools.product("ABCDEFG", repeat=5))]) == "KOVEX"


def test_a_dictionary_neither_reranks_english_nor_raises_false_positive_confidence():
    ranks = {"PIG": 3, "TIE": 3, "CAKES": 3, "FAKES": 1}
    english = array("I", sorted(hash_word(text) + rank for text, rank in ranks.items())).tobytes()
    plain, with_vocabulary = Lexicon(english), Lexicon(english, build_expected_words([*ranks, "FCA"], None).expected)
    for hypotheses in ({"PIG": 0.05}, {"FAKES": 0.6, "CAKES": 0.4}):
        assert decode_word(hypotheses, with_vocabulary) == decode_word(hypotheses, plain)
    assert decode_text({"PIG": 0.6, "FCA": 0.4}, [*ranks, "FCA"], english=english) == "FCA"
    assert decode_text({"PIG": 0.6, "CAKES": 0.4}, ["CAKES"], english=english) == "CAKES"


@pytest.mark.parametrize(
    ("vocabulary", "pattern", "printed", "expected"),
    [
        (["V-204"], None, "VALVE V-204 V204, V-205", "V-204 V204,"),
        (["V-204"], None, "ROOM 204 V 204", "V 204"),
        (["Pump house", "nowhere"], None, "HOUSE NOW HERE PUMP", "HOUSE PUMP"),
        (None, "V-[0-9]{3}", "V-2040 V 204 XV-204 V311", "V311"),
        (None, "[A-Z]+-[0-9]{3}", "MAX 105 KG", ""),
        (None, "[0-9]{3}", "10.5 105", "105"),
        (["EXIT"], r"\d+", "EXIT TO 12", "EXIT 12"),
    ],
)
def test_only_selects_the_matching_words(vocabulary, pattern, printed, expected):
    words = printed.split()
    assert [
        words[index] for index in sorted(build_expected_words(vocabulary, pattern).select_matching(words))
    ] == expected.split()


@pytest.mark.parametrize("file_format", REGISTERS)
def test_common_register_formats_give_the_same_words(file_format):
    Path("assets.csv").write_bytes(REGISTERS[file_format].encode())
    assert build_expected_words("assets.csv", None).words == {"V204", "PUMP", "HOUSE"}


@pytest.mark.parametrize(
    "text",
    ["12.5\n10,000\n204\n", '12.5,"10,000",204', "12,5;10.000;204", "12,5\t10,000\n204\t\n", "12.5,10000\n204,;\n"],
)
def test_a_comma_in_a_number_is_not_a_delimiter(text):
    Path("assets.csv").write_text(text)
    assert build_expected_words("assets.csv", None).words == {"125", "10000", "204"}


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (b"", ["--vocabulary", "a.txt"], "empty"),
        (b"", ["--vocabulary", "absent.txt"], "No such file"),
        (b"", ["--vocabulary", "a.xlsx"], "No such file"),
        (b"PK\x03\x04 cut short", ["--vocabulary", "a.txt"], "save it as .xlsx"),
        (b"V-204", ["--column", "Tag"], "no vocabulary"),
        (b"{\\rtf1 V-204}", ["--vocabulary", "a.txt"], "RTF"),
        (b"A\n" * 100_100, ["--vocabulary", "a.txt"], "limit is 100,000"),
        (b"V-204", ["--vocabulary", "a.txt", "--report", "a.txt"], "one of the inputs"),
        (b"", ["--pattern", "V-[0-9"], "not a regular expression"),
        (b"", ["--only"], "give a vocabulary or a pattern"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_reports_its_reason(inputs, capsys, content, flags, message):
    Path("a.txt").write_bytes(content)
    assert run_command("read", inputs[0], *flags) == 2
    assert message in capsys.readouterr().err


def test_only_filters_signs_and_answers_but_not_questions(capsys):
    video = encode_video(
        "plant.mp4", render_sign_frames(2, "VALVE", "V-204") + render_sign_frames(1) + render_sign_frames(2, "KITCHEN")
    )
    assert run_command("read", video, "--pattern", "V-[0-9]{3}", "--only", "--json", "--report", "r.html") == 0
    assert [sign["text"] for sign in json.loads(capsys.readouterr().out)["signs"]] == ["V-204"]
    assert Path("r.html").read_text().count("<figure") == 1
    Path("assets.txt").write_text("V204")
    assert run_command(video, "--ask", "VALVE; V-204", "--vocabulary", "assets.txt", "--only") == 0
    assert read_answer_file() == {"VALVE": ["204", "V"], "V-204": []}


def test_the_api_applies_and_validates_vocabulary_pattern_and_only(inputs):
    assert [sign.text for sign in signscout.read(inputs[0], vocabulary=["Kitchen"], only=True)] == ["KITCHEN"]
    assert signscout.answer(inputs[0], ["LIBRARY"], pattern=r"\d+", only=True) == {"LIBRARY": ["204"]}
    scanner = signscout.Scanner(pattern="EXIT", only=True)
    scanner.add(render_sign("FIRE", "EXIT"), 0)
    (((exit_word,),),) = (sign.lines for sign in scanner.finish())
    assert (type(exit_word), exit_word.text) == (signscout.Word, "EXIT")
    for keywords in ({"vocabulary": [204]}, {"vocabulary": 3}, {"pattern": 204}, {"only": True}):
        with pytest.raises(signscout.InputError):
            signscout.Scanner(**keywords)
