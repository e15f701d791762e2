"""The aggregator's components: question matching, span intersection and re-identification."""

import pytest

from signscout.pipeline.tracking.duplicates import deduplicate_signs
from signscout.query.aggregator import _intersect_spans
from signscout.query.normalization import iter_substrings, remove_substring
from signscout.query.question_matching import find_matches
from signscout.tests.scripted import make_tracked_sign, make_tracked_word


def test_split_words_are_joined_only_within_a_line():
    first, second = make_tracked_word("LIB"), make_tracked_word("RARY", 230)
    assert "LIBRARY" in find_matches([make_tracked_sign(first, second)], {"LIBRARY"})
    assert not find_matches([make_tracked_sign(first)._replace(lines=[[first], [second]])], {"LIBRARY"})


@pytest.mark.parametrize(("recognized", "query"), [("137", "132"), ("V-209", "V204"), ("1370", "137"), ("505", "SOS")])
def test_a_question_never_changes_a_high_confidence_number(recognized, query):
    assert not find_matches([make_tracked_sign(make_tracked_word(recognized, alternatives={query: 0.6}))], {query})
    assert find_matches(
        [make_tracked_sign(make_tracked_word(recognized, confidence=0.6, alternatives={query: 0.6}))], {query}
    )


def test_two_fragments_do_not_match_a_short_question():
    assert not find_matches([make_tracked_sign(make_tracked_word("1"), make_tracked_word("37", 190))], {"137"})


def test_a_low_confidence_word_matches_only_at_a_distinctive_length():
    plate = make_tracked_sign(
        make_tracked_word("FIRE"),
        low_confidence_words=[make_tracked_word("MEN", y=80), make_tracked_word("EXIT", y=110)],
    )
    assert set(find_matches([plate], {"MEN", "EXIT"})) == {"EXIT"}


def test_each_substring_of_a_code_has_the_correct_remainder():
    assert [
        (substring.normalized_text, remove_substring(substring, "B056-X")) for substring in iter_substrings("B056-X")
    ] == [
        ("B", ["056", "X"]),
        ("B056", ["X"]),
        ("B056X", []),
        ("056", ["B", "X"]),
        ("056X", ["B"]),
        ("X", ["B056"]),
    ]


def test_a_phrase_is_visible_only_while_all_its_words_are():
    assert _intersect_spans([[(0, 4), (10, 12)], [(3, 6), (20, 21)]]) == [(3, 4)]


@pytest.mark.parametrize(
    ("second_text", "confidence", "count"),
    [("CUSTODAL", 0.5, 1), ("CUSTODAL", 0.95, 2), ("PLUG", 0.85, 2), ("PLUG", 0.2, 1), ("PLUGBOARD", 0.7, 2)],
)
def test_a_duplicate_may_have_a_misread_or_low_confidence_extra_word(second_text, confidence, count):
    first = make_tracked_sign(
        make_tracked_word("NORTH"), make_tracked_word("CUSTODIAL", y=80), make_tracked_word("ROOM", y=110)
    )
    second = make_tracked_sign(
        make_tracked_word("NORTH", time_s=7), make_tracked_word(second_text, y=80, confidence=confidence, time_s=7)
    )
    assert len(list(deduplicate_signs([first, second]))) == count


@pytest.mark.parametrize(("confidence", "count"), [(0.2, 1), (0.5, 2)])
def test_a_different_number_prevents_reidentification_unless_its_confidence_is_low(confidence, count):
    first = make_tracked_sign(make_tracked_word("CUSTODIAL"), make_tracked_word("3112", y=80))
    second = make_tracked_sign(
        make_tracked_word("CUSTODIAL", time_s=7), make_tracked_word("4057", y=80, confidence=confidence, time_s=7)
    )
    assert len(list(deduplicate_signs([first, second]))) == count
