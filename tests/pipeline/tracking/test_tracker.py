"""Association, voting, grouping and deduplication, on scripted frames."""

import pytest

from signscout.pipeline.errors import StopRequested
from signscout.pipeline.scan import filter_reportable
from signscout.pipeline.settings import Settings
from signscout.pipeline.tracking.duplicates import DuplicateFilter, deduplicate_signs
from signscout.pipeline.tracking.tracker import Tracker
from signscout.tests.scripted import answer_question, make_frame_result, make_sign, make_word, track_signs


def track_word_texts(*frames):
    return sorted(word.text for tracked in track_signs(frames) for word in tracked.words)


def test_voting_selects_one_text():
    assert track_word_texts(
        [make_word("STAIR")], [make_word("STAR", confidence=0.85, alternative="STAIR")], [make_word("STAIR")]
    ) == ["STAIR"]


def test_the_more_confident_of_two_low_confidence_recognitions_wins():
    blurred, sharp = make_word("LOBDY", confidence=0.5, alternative="LOBBY"), make_word("LOBBY", confidence=0.7)
    assert track_word_texts([blurred], [sharp]) == track_word_texts([sharp], [blurred]) == ["LOBBY"]


def test_a_fragment_at_the_frame_edge_is_replaced_by_the_complete_word():
    assert track_word_texts(
        [make_word("ELEV", 1250, truncated=True)], [make_word("ELEVATOR", 700)], [make_word("ATOR", 30, truncated=True)]
    ) == ["ELEVATOR"]


def test_consecutive_similar_plates_stay_separate():
    frames = *[make_sign("3112", "CUSTODIAL")] * 2, *[make_sign("3113", "STORAGE")] * 2
    assert answer_question("3112", *frames) == ["CUSTODIAL"]
    assert answer_question("STORAGE", *frames) == ["3113"]


def test_a_blurred_similar_plate_stays_separate():
    blurred = [
        make_word("B080", confidence=0.5),
        make_word("EXIT", y=135),
        make_word("STAIR", y=170),
        make_word("DOWN", 500),
    ]
    assert answer_question("3144", make_sign("3144", "EXIT", "STAIR"), [], blurred) == ["EXIT", "STAIR"]


@pytest.mark.parametrize(("confidence", "signs"), [(0.7, ["3183 MEN", "3133 MEN"]), (0.3, ["3133 MEN"])])
def test_a_low_confidence_number_starts_a_new_sign_only_if_it_is_probably_correct(confidence, signs):
    assert (
        track_sign_texts([make_word("3183", confidence=confidence), make_word("MEN", y=135)], make_sign("3133", "MEN"))
        == signs
    )


@pytest.mark.parametrize("offset_px", [-55, -40, 40, 55])
def test_a_similar_plate_stays_separate_when_its_number_is_offset(offset_px):
    caption = make_sign("RESTRICTED", "PERSONNEL", y=135)
    frames = [make_word("B095", confidence=0.8), *caption], [make_word("3044", 300 + offset_px), *caption]
    assert answer_question("3044", *frames) == ["PERSONNEL", "RESTRICTED"]


@pytest.mark.parametrize(
    ("wrong_text", "correct_text"), [("TALIES", "TALLIES"), ("SKILS", "SKILLS"), ("MILION", "MILLION")]
)
def test_a_dropped_character_at_high_confidence_does_not_duplicate_the_sign(wrong_text, correct_text):
    frames = [
        [*make_sign(first, "ABRASION", "JINGOISM"), make_word("STINKER", 430)] for first in (wrong_text, correct_text)
    ]
    assert track_word_texts(*frames).count("ABRASION") == 1


@pytest.mark.parametrize(
    "caption",
    [
        ["FRAGILE"],
        pytest.param([], marks=pytest.mark.xfail(strict=True, reason="duplicates are looked up by complete word")),
    ],
)
def test_a_truncated_reappearance_of_a_label_is_not_reported_again(caption):
    fragment = [make_word("KU-12643", 70, confidence=0.9, truncated=True), *make_sign(*caption, x=80, y=135)]
    signs = deduplicate_signs(track_signs([make_sign("SKU-12643", *caption, x=600), *[[]] * 4, fragment]))
    assert [result.text for result in signs] == [" ".join(["SKU-12643", *caption])]


def test_plates_that_differ_by_one_digit_stay_separate():
    assert answer_question("3112", make_sign("3112", "OFFICE"), make_sign("3113", "OFFICE")) == ["OFFICE"]


def test_signs_across_a_scene_change_stay_separate():
    assert answer_question(
        "LIBRARY", make_sign("LIBRARY", "QUIET"), make_sign("KITCHEN", "DANGER"), make_sign("LIBRARY")
    ) == ["QUIET"]


def test_a_sign_is_tracked_across_the_frame_and_through_a_missed_frame():
    assert track_word_texts(make_sign("ROOM", "12", x=1100), [], make_sign("ROOM", "12", x=200)) == ["12", "ROOM"]


def test_an_intermittent_space_gives_one_segmentation():
    apart = [make_word("ROOM", 276), make_word("137", 340), make_word("LIBRARY", y=135)]
    assert track_word_texts(apart, [make_word("ROOM137", confidence=0.9), make_word("LIBRARY", y=135)], apart) == [
        "137",
        "LIBRARY",
        "ROOM",
    ]


def test_two_high_confidence_words_replace_their_slightly_offset_merged_recognition():
    below = make_sign("SPONGE", "RAWR", "MEME", y=135)
    frames = [make_word("SEETHE", confidence=0.7), *below], [make_word("SEE", 280), make_word("THE", 336), *below]
    assert track_sign_texts(*frames) == ["SEE THE SPONGE RAWR MEME"]


def test_a_motion_blurred_recognition_does_not_move_a_word_onto_its_neighbour():
    below = make_sign("QUASHES", "KINGPIN", y=135)
    sharp, blurred = (
        [make_word("FIB", 200), make_word("FLINCHED", 300), *below],
        make_word("BEINCGEDD", 262, confidence=0.01),
    )
    assert track_sign_texts(sharp, [blurred, *below]) == ["FIB FLINCHED QUASHES KINGPIN"]


def test_a_truncated_plate_number_does_not_match_the_previous_plate():
    edge = make_sign("316", "CON", "ROOM", x=1250, truncated=True, confidence=0.6)
    assert answer_question("3133", make_sign("3133", "MEN"), [*edge, make_word("PARVENU", 900, 500)]) == ["MEN"]


@pytest.mark.parametrize(
    "confidence", [0.89, pytest.param(0.9, marks=pytest.mark.xfail(strict=True, reason="high confidence is reported"))]
)
def test_a_fragment_of_a_blurred_word_does_not_start_a_second_sign(confidence):
    blurred = [make_word("QUIET"), make_word("ES", 330, 135, confidence=confidence)]
    assert answer_question("QUIET", make_sign("QUIET", "STUDIES"), blurred) == ["STUDIES"]


def test_a_substring_of_a_word_starts_a_new_sign():
    assert answer_question("MEN", make_sign("TOILET", "WOMEN"), make_sign("TOILET", "MEN")) == ["TOILET"]


def test_a_single_low_confidence_recognition_is_not_reported():
    assert track_word_texts([make_word("IIII", confidence=0.15)]) == []


def test_a_low_confidence_character_does_not_continue_a_sign_across_a_scene_change():
    false_positives = [make_word("A", y=135, confidence=0.15), make_word("KITCHEN", 900, 600)]
    assert (
        answer_question(
            "KITCHEN",
            [make_word("WING"), make_word("A", y=135)],
            false_positives,
            [make_word("A", y=135, confidence=0.2)],
        )
        == []
    )


def test_an_illegible_line_at_a_false_positive_does_not_join_two_scenes():
    first = [make_word("LIBRARY"), make_word("IL", 900, 600, confidence=0.1)]
    second = [make_word("KITCHEN", 600, 300), make_word("IL", 900, 600, confidence=0)]
    assert answer_question("KITCHEN", first, second, [make_word("LIBRARY")]) == []


def test_a_question_matches_across_a_possibly_missed_space():
    joined = [make_word("877"), make_word("FIRSTAID", y=135)._replace(gaps=(5,))]
    assert answer_question("FIRST", joined) == ["877", "AID"]
    assert answer_question("AID", joined) == ["877", "FIRST"]
    assert answer_question("FIRST", make_sign("877", "FIRSTAID")) is None


def track_sign_texts(*frames, **options):
    return [tracked.text for tracked in track_signs(frames, **options) if tracked.lines]


def test_a_door_plates_number_and_name_are_one_sign_unless_their_backgrounds_differ():
    plate = [make_word("3112"), make_word("CUSTODIAL", y=185)]
    assert track_sign_texts(plate) == ["3112 CUSTODIAL"]
    assert sorted(track_sign_texts([plate[0]._replace(background_luma=240), plate[1]])) == ["3112", "CUSTODIAL"]
    assert len(track_sign_texts([make_word("3112"), make_word("CUSTODIAL", y=215)])) == 2
    assert len(track_sign_texts([make_word("3112"), make_word("LAB", 410)])) == 2


@pytest.mark.parametrize("attributes", [{"height": 150, "y": 200}, {"angle": 1.0, "y": 135}], ids=str)
def test_text_of_a_different_size_or_angle_is_a_separate_sign(attributes):
    assert len(track_sign_texts([make_word("BAKERY"), make_word("STOP", **attributes)])) == 2


def test_words_at_two_depths_are_each_reported_once_despite_parallax():
    def make_street(near_px, far_px):
        return make_sign("BAKERY", "FRESH", "BREAD", x=300 + far_px) + make_sign("GIVE", "WAY", x=300 + near_px, y=205)

    assert track_word_texts(make_street(0, 0), make_street(260, 40), make_street(10, 10)) == [
        "BAKERY",
        "BREAD",
        "FRESH",
        "GIVE",
        "WAY",
    ]


def test_a_static_title_is_reported_once_while_a_ticker_scrolls_below_it():
    ticker_texts = ["FERRY", "SERVICE", "RESUMES", "AFTER", "MORNING", "STORM"]
    positions = (
        [(text, 800 + 140 * (index - second)) for index, text in enumerate(ticker_texts)] for second in range(8)
    )
    frames = [
        [make_word("NOTICE", 640), *(make_word(text, x, 140) for text, x in frame if 300 < x < 850)]
        for frame in positions
    ]
    assert track_word_texts(*frames) == sorted([*ticker_texts, "NOTICE"])


def test_small_text_precedes_the_large_line_below_it():
    words = [
        make_word("JQV", 250, 140, height=50),
        make_word("5526", 420, 141, height=50),
        make_word("DEPOT", 330, 105, height=10),
    ]
    assert track_sign_texts(words) == ["DEPOT JQV 5526"]


def test_a_rotated_sign_is_one_sign_ordered_along_its_text_direction():
    words = [
        make_word("FIRE", 600, 260, angle=1.57),
        make_word("VALVE", 600, 345, angle=1.57),
        make_word("SHUT", 565, 300, angle=1.57),
    ]
    assert track_sign_texts(words) == ["FIRE VALVE SHUT"]


def test_a_false_positive_between_two_signs_does_not_join_them():
    assert track_sign_texts([make_word("IL", 380, confidence=0.05), make_word("BAKERY"), make_word("STOP", 445)]) == [
        "BAKERY",
        "STOP",
    ]


def test_a_word_that_is_recognized_late_gets_a_backdated_box_and_time_span():
    first = make_sign("WHB", "FPS", "ONLY", "MAN")
    unread = make_sign("ONLY", "MAN", x=700, y=370, confidence=0)
    later = [*make_sign("WHB", "FPS", x=700, y=300), *unread, make_word("FUN", 700, 440)]
    (tracked,) = track_signs([first, later])
    assert (tracked.best_s, tracked.words[-1].text, tracked.words[-1].spans_s) == (0, "FUN", [(0, 1)])
    assert tracked.words[-1].box[:2] == pytest.approx((300, 240), abs=1)
    assert tracked.box == pytest.approx((268, 90, 64, 160), abs=1)


def test_a_word_is_not_visible_while_its_position_is_outside_the_frame():
    frames = (
        make_sign("LOBBY", "LIFTS", y=670),
        make_sign("LOBBY", "LIFTS", "STAIRS", y=400),
        make_sign("LOBBY", "LIFTS", y=670),
    )
    (tracked,) = track_signs(frames)
    assert [word.spans_s for word in tracked.words] == [[(0, 2)], [(0, 2)], [(1, 1)]]
    assert (tracked.first_s, tracked.best_s, tracked.last_s) == (0, 1, 2)


def test_two_halves_of_a_poster_merge_when_they_appear_in_one_frame():
    frames = (
        make_sign("SPRING", "PICNIC"),
        make_sign("FREE", "LUNCH", "TODAY", x=800),
        make_sign("SPRING", "PICNIC", "FREE", "LUNCH", x=500),
    )
    (tracked,) = track_signs(frames)
    assert (tracked.text, tracked.first_s) == ("SPRING PICNIC FREE LUNCH TODAY", 0)
    assert tracked.words[-1].box[:2] == pytest.approx((500, 240), abs=1)


def test_a_similar_sign_at_the_predicted_position_takes_no_words_of_the_previous_sign():
    before, after = (
        [*make_sign("B889", "EXIT"), make_word("LOBBY", 600)],
        [*make_sign("B080", "EXIT", x=700), make_word("LOBBY", 1000)],
    )
    assert answer_question("B080", before, after) == ["EXIT", "LOBBY"]


def test_one_word_in_common_does_not_join_two_scenes():
    assert (
        len(
            track_sign_texts(
                make_sign("3016", "NORTH", "ELECTRICAL"), [make_word("MEN", 600, 265), make_word("3016", 600, 300)]
            )
        )
        == 2
    )


def test_identical_signs_stay_separate_after_the_first_leaves_the_frame():
    both = make_sign("FIRE", "EXIT") + make_sign("FIRE", "EXIT", x=900)
    assert [
        (tracked.last_s, tracked.box.left) for tracked in track_signs([both, make_sign("FIRE", "EXIT", x=880)])
    ] == [
        (0, 268),
        (1, 868),
    ]


def test_a_track_survives_three_seconds_without_a_match_and_no_longer():
    assert len(track_sign_texts(make_sign("ROOM", "12"), [], [], make_sign("ROOM", "12"))) == 1
    assert len(track_sign_texts(make_sign("ROOM", "12"), [], [], [], make_sign("ROOM", "12"))) == 2


@pytest.mark.parametrize("change", [{"height": 70}, {"height": 6}, {"angle": 1.2}], ids=str)
def test_an_implausible_scale_or_rotation_starts_a_new_sign(change):
    assert len(track_sign_texts([make_word("LIBRARY", 600, 300)], [make_word("LIBRARY", 600, 300, **change)])) == 2


def test_a_blurred_recognition_is_assigned_to_the_latest_of_two_similar_signs():
    blurred = [make_word("3112", confidence=0.3, alternative="3113"), make_word("OFFICE", y=135)]
    assert [
        (tracked.text, tracked.last_s)
        for tracked in track_signs([make_sign("3112", "OFFICE"), make_sign("3113", "OFFICE"), blurred])
    ] == [
        ("3112 OFFICE", 0),
        ("3113 OFFICE", 2),
    ]


def test_expired_words_of_a_ticker_are_split_into_a_terminated_sign():
    frames = [
        [make_word(f"ITEM{n}", 640 + 110 * (n - second)) for n in range(max(0, second - 4), second + 5)]
        for second in range(45)
    ]
    tracked = track_sign_texts(*frames)
    assert len(tracked) > 1
    assert sorted(" ".join(tracked).split()) == sorted(f"ITEM{n}" for n in range(49))


def test_a_higher_sample_rate_discounts_a_low_confidence_word():
    once, always = [[make_word("HEE", confidence=0.5)], [], [], []], [[make_word("HEE", confidence=0.9)]] * 4
    assert (
        track_sign_texts(*once),
        track_sign_texts(*once, sample_rate_hz=4),
        track_sign_texts(*always, sample_rate_hz=4),
    ) == (
        ["HEE"],
        [],
        ["HEE"],
    )


def test_the_reporting_threshold_falls_beside_confident_words_and_rises_for_short_or_truncated_words():
    assert track_word_texts([make_word("UP", confidence=0.4)]) == []
    assert track_word_texts([make_word("UP", confidence=0.4), make_word("BOILER", y=135)]) == ["BOILER", "UP"]
    assert (
        track_word_texts([make_word("HALL", confidence=0.35)]),
        track_word_texts([make_word("HALL", confidence=0.35, truncated=True)]),
    ) == (["HALL"], [])


def test_a_stop_request_interrupts_tracking_and_retains_the_existing_tracks():
    def raise_stop():
        raise StopRequested

    tracker = Tracker(raise_stop)
    tracker.update_tracks(make_frame_result(0, make_sign("PUMP", "HOUSE")))
    with pytest.raises(StopRequested):
        tracker.update_tracks(make_frame_result(1, make_sign("PUMP", "HOUSE")))
    assert [len(tracked.tracks) for tracked in tracker.finish_tracks()] == [2]


def test_a_sign_that_soon_reappears_is_reported_once_with_all_its_time_spans():
    gap, blurred = [[]] * 5, [make_word("WORDPRESS"), make_word("HAK", y=135, confidence=0.6)]
    tracked = track_signs(
        [
            blurred,
            *gap,
            make_sign("WORDPRESS", "HAX", "DOWN"),
            *gap,
            make_sign("WORDPRESS"),
            *gap,
            *gap,
            make_sign("WORDPRESS"),
        ]
    )
    assert [(result.text, result.first_s, result.last_s) for result in deduplicate_signs(tracked)] == [
        ("WORDPRESS HAX DOWN", 0, 12),
        ("WORDPRESS", 23, 23),
    ]
    duplicates = DuplicateFilter()
    assert [duplicates.is_new(result) for result in tracked] == [True, True, False, True]


def test_a_plate_with_a_different_number_is_not_a_duplicate():
    assert (
        len(
            deduplicate_signs(
                track_signs([make_sign("3112", "STAFF", "KITCHEN"), *[[]] * 5, make_sign("3113", "STAFF", "KITCHEN")])
            )
        )
        == 2
    )


@pytest.mark.parametrize(("read", "confidence", "count"), [("3090", 0.995, 2), ("3186", 0.95, 2), ("3186", 0.55, 1)])
def test_a_number_matches_the_next_plate_only_at_low_confidence(read, confidence, count):
    first = [make_word(read, confidence=confidence, alternative="3136"), make_word("WOMEN", y=135)]
    assert (
        len(deduplicate_signs(track_signs([first, *[[]] * 5, make_sign("3136", "WOMEN", confidence=0.999)]))) == count
    )


def test_a_blurred_frame_between_two_similar_signs_does_not_merge_them():
    blurred = [make_word("3236", confidence=0.1)._replace(hypotheses={"3236": 0.1, "3136": 0.1})]
    frames = make_sign("3090", "WOMEN"), [*blurred, make_word("WOMEN", y=135)], make_sign("3136", "WOMEN")
    assert track_sign_texts(*frames) == ["3090 WOMEN", "3136 WOMEN"]


@pytest.mark.parametrize(
    ("reappearance", "count"),
    [
        ([*make_sign("STAFF", "KITCHEN"), make_word("7", y=170, confidence=0.98)], 2),
        ([*make_sign("STAFF", "KITCHEN"), make_word("XQ", y=170, confidence=0.8)], 1),
        (make_sign("STAFF", "STAFF"), 2),
        (make_sign("KITCHEN"), 1),
    ],
)
def test_a_duplicate_may_omit_or_misrecognize_a_word_but_not_add_a_word_or_change_a_number(reappearance, count):
    assert (
        len(deduplicate_signs(track_signs([make_sign("STAFF", "KITCHEN", "3112"), *[[]] * 5, reappearance]))) == count
    )


def test_signs_are_sorted_by_time_and_a_late_reappearance_is_reported_again():
    tracked = track_signs(
        [make_sign("PUMP", "ROOM"), *[[]] * 5, make_sign("LOADING", "DOCK"), *[[]] * 5, make_sign("PUMP", "ROOM")]
    )
    assert [result.text for result in deduplicate_signs(tracked)] == ["PUMP ROOM", "LOADING DOCK", "PUMP ROOM"]


def test_a_sign_under_increasing_perspective_stays_one_track():
    names = "ALPHA", "BRAVO", "CHARLIE", "DELTA"

    def make_row(x_scale):
        return [
            make_word(text, 640 + x_scale * 130 * (index - 1.5), 300 + 35 * (index % 2))
            for index, text in enumerate(names)
        ]

    (tracked,) = track_signs([make_row(0.85), make_row(0.7)])
    assert sorted(word.text for word in tracked.words) == sorted(names)


def test_a_low_confidence_word_is_assigned_to_the_track_that_camera_motion_predicts():
    second = [*make_sign("FIRE", "EXIT", x=700), make_word("VVOMFN", 1200, 400, confidence=0.06)]
    tracked = track_signs([[*make_sign("FIRE", "EXIT"), make_word("WOMEN", 800, 400)], second])
    assert [(result.text, result.low_confidence_words) for result in tracked] == [("FIRE EXIT", []), ("WOMEN", [])]


@pytest.mark.parametrize("second_confidence", [0.46, 0.98])
def test_two_wagons_that_share_only_their_owners_mark_stay_separate(second_confidence):
    def make_wagon(number, x, y, confidence):
        return [make_word("ECR", x, 300), make_word(number, x + 140, y, confidence=confidence)]

    first = [make_wagon("22101559546", x, 300, 0.85) for x in (300, 700)]
    second = make_wagon("22101390132", 250, 335, second_confidence)
    assert track_sign_texts(*first, [], second) == ["ECR 22101559546", "ECR 22101390132"]


@pytest.mark.parametrize(("longer_count", "expected"), [(2, "1G1TV003"), (3, "S1G1TV003")])
def test_a_confident_fragment_is_outvoted_by_the_longer_text_of_most_frames(longer_count, expected):
    longer = [make_word("S1G1TV003", confidence=0.75, alternative="1G1TV003")]
    assert track_word_texts(longer, [make_word("1G1TV003", 308)], *[longer] * (longer_count - 1)) == [expected]


def test_a_low_min_confidence_reports_the_words_below_the_word_threshold():
    words = [*make_sign("BOILER", x=300), make_word("7", y=135, confidence=0.2), make_word("QX", 900, confidence=0.02)]
    texts = [
        [sign.text for sign in filter_reportable(track_signs([words]), Settings(min_confidence=min_confidence))]
        for min_confidence in (0.5, 0.1, 0)
    ]
    assert texts == [["BOILER"], ["BOILER 7"], ["BOILER 7", "QX"]]


def test_a_caption_alone_does_not_extend_the_time_of_a_label_with_a_code():
    (sign,) = deduplicate_signs(track_signs([make_sign("ECR", "22101559546"), *[[]] * 4, make_sign("ECR")]))
    assert (sign.text, sign.last_s) == ("ECR 22101559546", 0)
