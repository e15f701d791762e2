"""The contest's rules for the contents of an answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signscout.formats.answers import format_answer_line, normalize_question
from signscout.query.aggregator import answer_questions
from signscout.query.normalization import split_words
from signscout.tests.scripted import answer_question, make_sign, make_word, track_signs

GAP = [[]] * 10


def test_an_answer_is_every_other_word_of_every_frame_that_shows_the_question():
    frames = make_sign("MEN", "132"), make_sign("MEN", "132", "LOCKERS"), *GAP, make_sign("OFFICE", "140")
    assert answer_question("men", *frames) == ["132", "LOCKERS"]


@pytest.mark.parametrize(
    ("printed", "words"),
    [
        ("you're", ["YOURE"]),
        ("10,000", ["10000"]),
        ("91.6%", ["916"]),
        ("B001-B038", ["B001", "B038"]),
        ("MEN/WOMEN", ["MEN", "WOMEN"]),
        ("Café", ["CAFE"]),
    ],
)
def test_punctuation_is_dropped_and_hyphens_and_slashes_split_words(printed, words):
    assert split_words(printed) == words
    assert answer_question("HALL", make_sign("HALL", printed)) == words


@pytest.mark.parametrize(
    ("question", "words"),
    [("B001", ["B038", "ROOMS"]), ("B038", ["B001", "ROOMS"]), ("B001B038", ["ROOMS"]), ("B001-B038", ["ROOMS"])],
)
def test_a_question_matches_either_part_or_the_two_joined(question, words):
    assert answer_question(question, make_sign("ROOMS", "B001-B038")) == words


def test_a_word_counts_once_per_printed_instance():
    frames = *[make_sign("STAIR", "EXIT", "1")] * 3, *GAP, *[make_sign("STAIR", "EXIT", "2")] * 3
    assert answer_question("STAIR", *frames) == ["1", "2", "EXIT", "EXIT"]


def test_a_reidentified_sign_counts_once_with_its_higher_confidence_text():
    blurred = [make_word("HAX"), make_word("WARDPRESS", y=135, confidence=0.5)]
    assert answer_question("HAX", blurred, *GAP, make_sign("HAX", "WORDPRESS")) == ["WORDPRESS"]


def test_a_word_printed_twice_in_a_frame_counts_twice():
    assert answer_question("DOOR", *[make_sign("DOOR", "PUSH") + make_sign("PUSH", x=900)] * 2) == ["PUSH", "PUSH"]


def test_a_word_splits_only_between_a_letter_and_a_digit():
    assert answer_question("056", make_sign("B056", "ELEVATOR")) == ["B", "ELEVATOR"]
    assert answer_question("ELEVATOR", make_sign("B056", "ELEVATOR")) == ["B056"]
    assert answer_question("MEN", make_sign("WOMEN", "131")) is None


def test_an_unmatched_question_gives_a_dash_and_an_isolated_match_an_empty_answer():
    assert answer_question("EXIT", make_sign("EXIT")) == []
    assert format_answer_line({"132": ["MEN"], "WOMEN": None, "Exit": []}) == "132: MEN; WOMEN: -; Exit:;\n"


def test_a_phrase_needs_all_its_words_in_one_frame():
    assert answer_question("ROOM 137", make_sign("ROOM", "137", "LAB")) == ["LAB"]
    assert answer_question("ROOM 137", make_sign("ROOM", "140"), *GAP, make_sign("137", "LAB")) is None


def test_a_misread_question_matches_an_alternative_hypothesis():
    assert answer_question(
        "3016", [make_word("3076", confidence=0.6, alternative="3016"), make_word("NORTH", y=135)]
    ) == ["NORTH"]


@pytest.mark.parametrize(("question", "printed"), [("3016", "3076"), ("WOMEN", "MEN"), ("STAIR", "STAIN")])
def test_a_near_miss_does_not_match(question, printed):
    assert answer_question(question, make_sign(printed, "NORTH")) is None


def test_a_question_split_by_a_false_space_matches():
    assert answer_question("EXPLORE", [make_word("EXP", 260), make_word("LORE", 322), make_word("CAVES", y=135)]) == [
        "CAVES"
    ]
    assert answer_question("EXPLORE", make_sign("EXP", "LORE", "CAVES")) is None


def test_a_long_mistyped_question_matches_one_edit_away_unless_it_is_found():
    assert answer_question("AFFLIATED", make_sign("AFFILIATED", "FACULTY")) == ["FACULTY"]
    assert answer_question("AFFLIATED", make_sign("AFFILIATED", "FACULTY"), *GAP, make_sign("AFFLIATED", "STAFF")) == [
        "STAFF"
    ]


@given(st.lists(st.text(st.characters(exclude_characters=";")), min_size=1))
def test_whatever_is_asked_the_answers_are_one_line_that_the_official_scorer_can_parse(questions):
    line = format_answer_line({question: ["EXIT", "1"] for question in questions})
    assert len(line.splitlines()) == 1
    assert "|" not in line
    entries = [entry.split(":") for entry in line.split(";")[:-1]]
    assert {key.strip(): words for key, words in entries} == {
        normalize_question(q): " EXIT 1" for q in questions if normalize_question(q)
    }


def test_a_match_is_reported_as_its_question_in_other_answers():
    def answer_north(question, *words):
        return answer_questions([question, "NORTH"], track_signs([[*words, make_word("NORTH", y=135)]]))["NORTH"].words

    assert answer_north("3016", make_word("3076", confidence=0.6, alternative="3016")) == ["3016"]
    assert answer_north("056", make_word("B056")) == ["B056"]
    assert answer_north("EXPLORE", make_word("EXP", 260), make_word("LORE", 322)) == ["EXPLORE"]
    assert answer_north("FIRST", make_word("FIRSTAID")._replace(gaps=(5,))) == ["FIRST", "AID"]
    assert answer_north("LOBBY", make_word("LOBDY", confidence=0.4)) == ["LOBBY"]
    assert answer_north("AFFLIATED", make_word("AFFILIATED")) == ["AFFILIATED"]


@pytest.mark.parametrize(
    ("question", "printed", "confidence", "is_match"),
    [
        ("LOBBY", "LOBDY", 0.4, True),
        ("LOBBY", "LODDY", 0.4, False),
        ("HALL", "HALT", 0.4, False),
        ("CORRIDOR", "COPPIDOR", 0.4, True),
        ("CORRIDOR", "COPPIDOP", 0.4, False),
        ("CORRIDOR", "COPRIDOR", 0.98, True),
        ("CORRIDOR", "COPPIDOR", 0.98, False),
        ("31120", "31121", 0.4, False),
    ],
)
def test_a_low_confidence_word_allows_more_edits(question, printed, confidence, is_match):
    assert (
        answer_question(question, [make_word(printed, confidence=confidence), make_word("NORTH", y=135)]) is not None
    ) == is_match


def test_a_question_with_an_exact_match_needs_higher_odds_for_an_alternative():
    def answer_room(confidence):
        misread = [make_word("3076", confidence=confidence, alternative="3016"), make_word("SOUTH", y=135)]
        return answer_question("3016", make_sign("3016", "NORTH"), *GAP, misread)

    assert (answer_room(0.7), answer_room(0.95)) == (["NORTH", "SOUTH"], ["NORTH"])


def test_an_unreported_word_matches_a_question_unless_it_is_short():
    assert answer_question("EXIT", [make_word("EXIT", confidence=0.05), make_word("NORTH", y=135)]) == ["NORTH"]
    assert answer_question("MEN", [make_word("MEN", confidence=0.05), make_word("NORTH", y=135)]) is None


def test_two_words_join_only_on_a_single_line_and_for_a_long_question():
    assert answer_question("EXIT", [make_word("EX", 280), make_word("IT", 318)]) == []
    assert answer_question("MEN", [make_word("ME", 280), make_word("N", 310)]) is None
    assert answer_question("EXPLORE", [make_word("EXP", 260), make_word("LORE", 342)]) == []
    assert answer_question("EXPLORE", [make_word("EXP", 260), make_word("LORE", 322, 113)]) is None


def test_a_question_of_two_words_is_also_found_printed_as_one():
    assert answer_question("FIRST AID", make_sign("FIRSTAID", "KIT")) == ["KIT"]
    assert answer_question("FIRST AID", make_sign("FIRST", "KIT")) is None


def test_an_answer_is_in_order_of_time_and_says_when_and_where_its_question_was():
    frames = (
        make_sign("EXIT", "EAST") + make_sign("EXIT", "WEST", x=900),
        make_sign("EXIT", "EAST"),
        *GAP,
        make_sign("EXIT", "NORTH"),
    )
    result = answer_questions(["EXIT"], track_signs(frames)[::-1])["EXIT"]
    assert (result.words[-1], result.appearances, len(result.matches)) == ("NORTH", [(0, 1), (12, 12)], 3)


@pytest.mark.parametrize(
    ("second_sign", "words"),
    [
        (make_sign("DOOR", "KEEP", "SHUT"), 2),
        (make_sign("DOOR", "KEEP"), 3),
        ([*make_sign("DOOR", "KEEP"), make_word("SHOT", y=170, confidence=0.6)], 2),
        ([*make_sign("DOOR", "KEEP"), make_word("UT", y=170, confidence=0.89)], 2),
        pytest.param(
            [*make_sign("DOOR", "KEEP"), make_word("UT", y=170, confidence=0.9)],
            2,
            marks=pytest.mark.xfail(strict=True, reason="a high-confidence word is always reported"),
        ),
        ([*make_sign("DOOR", "KEEP"), make_word("XQVT", y=170, confidence=0.6, alternative="SHUT")], 2),
        ([*make_sign("DOOR", "KEEP"), make_word("XQVT", y=170, confidence=0.6)], 2),
        (make_sign("DOOR", "KEEP", "OPEN"), 4),
        ([make_word("DOOR"), make_word("WXYZQ", y=135, confidence=0.7), make_word("XQVTZ", y=170, confidence=0.7)], 4),
    ],
)
def test_outside_the_reidentification_window_only_equal_words_are_duplicates(second_sign, words):
    assert len(answer_question("DOOR", make_sign("DOOR", "KEEP", "SHUT"), *GAP, second_sign)) == words


def test_identical_signs_in_a_frame_count_twice_and_different_numbers_distinguish_signs():
    assert answer_question(
        "DOOR", make_sign("DOOR", "KEEP", "SHUT") + make_sign("DOOR", "KEEP", "SHUT", x=900)
    ) == sorted(2 * ["KEEP", "SHUT"])
    plates = [[*make_sign("STAIR", "EXIT"), make_word(number, y=170, confidence=0.97)] for number in "12"]
    assert answer_question("STAIR", plates[0], *GAP, plates[1]) == ["1", "2", "EXIT", "EXIT"]
