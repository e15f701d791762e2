"""The tracker's invariants on generated flights, at every preset's sample rate."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.scan import filter_reportable
from signscout.pipeline.settings import Settings
from signscout.pipeline.tracking.duplicates import DuplicateFilter, deduplicate_signs
from signscout.tests.scripted import FRAME_SIZE, make_sign, make_word, track_signs

# Low effort skips every second keyframe.
SAMPLE_RATES_HZ = {"low": 0.5, "normal": 1 / EFFORTS["normal"].step_s, "high": 1 / EFFORTS["high"].step_s}
for_each_preset = pytest.mark.parametrize("sample_rate_hz", SAMPLE_RATES_HZ.values(), ids=SAMPLE_RATES_HZ)
seeded = given(seed=st.integers(0, 10**6))
few_examples = settings(max_examples=15)


def observe_word(rng, source, dx=0.0, dy=0.0, error_rate=0.0):
    """Return `source` shifted by (`dx`, `dy`) as a list: empty, or truncated, misrecognized or complete."""
    x = source.box.x + dx + rng.gauss(0, 1)
    y, pitch = source.box.y + dy + rng.gauss(0, 1), source.box.width / len(source.printed)
    left = x - source.box.width / 2
    visible = [index for index in range(len(source.printed)) if 0 <= left + index * pitch <= FRAME_SIZE[0] - pitch]
    text = "".join(source.printed[index] for index in visible)
    if not any(map(str.isalnum, text)) or not 20 < y < FRAME_SIZE[1] - 20:
        return []
    ends = left < 14, left + source.box.width > FRAME_SIZE[0] - 14
    x = left + (visible[0] + visible[-1] + 1) / 2 * pitch
    if rng.random() < error_rate and not any(ends):
        return [make_word(text[:-1] + "X", x, y, confidence=rng.uniform(0.05, 0.5), alternative=source.normalized_text)]
    return [make_word(text, x, y, rng.uniform(0.91, 0.999))._replace(occlusion_probabilities=ends)]


def simulate_frames(rng, printed, seconds, sample_rate_hz, velocity=(0, 0), error_rate=0.0):
    times = [index / sample_rate_hz for index in range(int(seconds * sample_rate_hz))]
    return [
        [w for word in printed for w in observe_word(rng, word, *(-t * v for v in velocity), error_rate)] for t in times
    ]


def count_reported_words(frames, sample_rate_hz):
    """Return the reported word counts and the high-confidence texts, after asserting that no such text is lost."""
    signs, duplicates = (
        filter_reportable(track_signs(frames, sample_rate_hz=sample_rate_hz), Settings()),
        DuplicateFilter(),
    )
    expected = {word.text for frame in frames for word in frame if word.is_high_confidence}
    assert expected <= {word.text for tracked in signs if duplicates.is_new(tracked) for word in tracked.words}
    counts = Counter(
        word.text for tracked in deduplicate_signs(signs) for word in tracked.words if word.confidence >= 0.9
    )
    assert expected <= counts.keys()
    return counts, expected


@for_each_preset
@few_examples
@seeded
def test_a_rack_of_serial_numbers_reports_each_label_once(sample_rate_hz, seed):
    rng = random.Random(seed)
    pitch, caption, first = rng.uniform(200, 480), rng.choice(("", "QTY", "FRAGILE")), rng.randrange(10, 80)
    labels = [
        make_sign(f"A-{first + bay}-0{level}", *caption.split(), x=1400 + bay * pitch, y=200 + 300 * level)
        for bay in range(8)
        for level in (0, 1)
        if rng.random() < 0.85
    ]
    speed = rng.uniform(200, 500)
    frames = simulate_frames(
        rng, sum(labels, []), (1500 + 8 * pitch) / speed, sample_rate_hz, (speed, 0), error_rate=0.15
    )
    counts, expected = count_reported_words(frames, sample_rate_hz)
    assert {code: count for code, count in counts.items() if code != caption} == dict.fromkeys(expected - {caption}, 1)


@for_each_preset
@few_examples
@seeded
def test_a_clock_reports_every_displayed_value(sample_rate_hz, seed):
    rng = random.Random(seed)
    start, fixed = rng.randrange(10, 50), [make_word("2031-05-17", 150, 40), *make_sign("YARD", "EXIT", x=640, y=340)]
    frames = [
        simulate_frames(rng, [*fixed, make_word(f"14:26:{start + int(index / sample_rate_hz)}", 310, 40)], 1, 1)[0]
        for index in range(int(8 * sample_rate_hz))
    ]
    counts, expected = count_reported_words(frames, sample_rate_hz)
    assert counts.keys() == expected
    assert counts["YARD"] == 1


@for_each_preset
@few_examples
@seeded
def test_a_ticker_reports_each_word_once(sample_rate_hz, seed):
    rng = random.Random(seed)
    texts = rng.sample(["FERRY", "SERVICE", "RESUMES", "AFTER", "MORNING", "STORM", "GATE"], 7)
    printed, left = [], 1300
    for text in texts:
        printed.append(make_word(text, left + 8 * len(text), 400))
        left += 16 * len(text) + 16
    speed = rng.uniform(100, 250)
    frames = [
        [*frame, make_word("NOTICE", 640, 200)]
        for frame in simulate_frames(rng, printed, left / speed, sample_rate_hz, (speed, 0))
    ]
    assert count_reported_words(frames, sample_rate_hz)[0] == Counter([*texts, "NOTICE"])


@for_each_preset
@few_examples
@seeded
def test_a_drifting_table_reports_each_cell_once(sample_rate_hz, seed):
    rng = random.Random(seed)
    values = rng.choice((["10.5", "105", "1.05", "OPEN"], [f"P-{index}" for index in range(100, 130)]))
    cells = [make_word(rng.choice(values), 300 + 110 * (index % 5), 200 + 34 * (index // 5)) for index in range(30)]
    frames = simulate_frames(rng, cells, 4, sample_rate_hz, (rng.uniform(-40, 40), rng.uniform(-20, 20)))
    assert count_reported_words(frames, sample_rate_hz)[0] == Counter(word.text for word in cells)


@for_each_preset
@pytest.mark.parametrize("away_s", [0, 2, 6])
@pytest.mark.parametrize(
    ("first", "second"),
    [("10.5", "105"), ("3/4", "34"), ("-18", "18"), ("311", "3112"), ("V-204", "V-205"), ("A", "B")],
)
def test_a_plate_that_differs_in_one_character_is_not_a_duplicate(sample_rate_hz, away_s, first, second):
    def track_plates(*middles):
        plates = (
            [make_sign("MAX", middle, "LOAD")] * int(2 * sample_rate_hz) + [[]] * int(away_s * sample_rate_hz)
            for middle in middles
        )
        return [
            tracked.text for tracked in deduplicate_signs(track_signs(sum(plates, []), sample_rate_hz=sample_rate_hz))
        ]

    assert track_plates(first, second) == [f"MAX {first} LOAD", f"MAX {second} LOAD"]
    assert track_plates(first, first) == [f"MAX {first} LOAD"]


@for_each_preset
@few_examples
@seeded
def test_a_fragment_never_replaces_the_complete_word_at_any_confidence_or_count(sample_rate_hz, seed):
    """The occlusion probability may be low enough for the fragment to count as high-confidence."""
    rng = random.Random(seed)
    code, side = f"PN-{rng.randrange(10000, 99999)}", rng.choice((-1, 1))

    def make_fragment():
        length, occlusion = rng.randint(5, 7), rng.uniform(0.15, 1)
        text = code[:length] if side > 0 else code[-length:]
        return make_word(text, 300 - side * 8 * (8 - length), confidence=0.999)._replace(
            occlusion_probabilities=(0, occlusion)[::side]
        )

    recognitions = [make_word(code, confidence=0.92), *(make_fragment() for _ in range(rng.randint(1, 9)))]
    rng.shuffle(recognitions)
    signs = track_signs([[word, make_word("FRAGILE", y=135)] for word in recognitions], sample_rate_hz=sample_rate_hz)
    assert [tracked.text for tracked in deduplicate_signs(signs)] == [f"{code} FRAGILE"]


def test_two_high_confidence_texts_at_one_position_are_both_reported_on_one_sign():
    (tracked,) = track_signs([make_sign("FIRE", "STAIR"), make_sign("FIRE", "STAR")])
    assert sorted(word.text for word in tracked.words) == ["FIRE", "STAIR", "STAR"]


def test_low_confidence_recognitions_never_outvote_a_high_confidence_recognition():
    uncertain = [[make_word("B17", confidence=0.85, alternative="B11")]] * 6
    assert [
        tracked.text for tracked in track_signs([[make_word("B11", confidence=0.91, alternative="B17")], *uncertain])
    ][0] == "B11"
