"""The scorer, and the energy logs that it reads."""

from pathlib import Path

import pytest
from hypothesis import given, strategies
from Levenshtein import distance

from signscout.formats.answers import Entry
from signscout.power.logs import read_energy_log
from signscout.query.score import score_answers
from signscout.tests.support import SHARED, needs_shared, run_command

WT310_CSV = """Voltage (V), Current (A), Active Power (Watt), Accumulated Energy (Watt-Hour), Elapsed Time (Seconds)
5.1,\t0.6,\t3.06,\t0.001,\t1
5.1,\t0.6,\t3.06,\t0.1,\t100
"""


@pytest.fixture
def run_score(capsys):
    def score(truth, answers, *options, power=None):
        Path("truth.txt").write_bytes(truth.encode())
        Path("answers.txt").write_bytes(answers.encode())
        if power is not None:
            Path("power.csv").write_bytes(power.encode())
            options += ("--power", "power.csv")
        return run_command("score", "truth.txt", "answers.txt", *options), *capsys.readouterr()

    return score


def test_correctness_is_a_mean_over_true_words_and_precision_counts_padding(run_score):
    status, out, errors = run_score("EXIT: STAIR 1; MEN: 132 LOCKERS;", "exit: star 1 1 JUNK; MEN: 132 LOCKERS;")
    assert (status, errors) == (0, "")
    assert out.endswith(f"correctness {3.8 / 4:.6f}\nprecision   {3.75 / 6:.6f}\n")


def test_one_answer_may_have_several_parts(run_score):
    assert "correctness 1.000000" in run_score("STAIR: EXIT 1; EXIT 2; MEN: -;", "STAIR: EXIT 1 EXIT 2; MEN: -;")[1]


@pytest.mark.parametrize(
    ("answers", "correctness", "warning"),
    [
        ("A: ONE;\r\nB: TWO;\r\n", 1, "only the first"),
        ("\ufeffA: ONE; B: TWO;", 1, "byte-order mark"),
        ("A: ONE;", 0.5, "B is missing"),
        ("", 0, "is empty"),
    ],
)
def test_input_that_breaks_the_official_scorer_logs_a_warning(run_score, answers, correctness, warning):
    _, out, errors = run_score("A: ONE; B: TWO;", answers)
    assert f"correctness {correctness:.6f}" in out
    assert warning in errors


@pytest.mark.parametrize(("truth", "message"), [("A; B", "not of the form"), ("A: ONE B: TWO", "is a ; missing")])
def test_a_malformed_file_is_refused_by_line(run_score, truth, message):
    status, _, errors = run_score(truth, "A: ONE;")
    assert status == 2
    assert message in errors


@pytest.mark.parametrize(
    "power",
    [
        "power,time,error\n0.1,100,\n",
        "\ufeffpower,time,error\r\n0.1,100,\r\n\r\n",
        "power;time;error\n0.1;100;\n",
        WT310_CSV,
    ],
)
def test_the_official_score_subtracts_idle_power(run_score, power):
    assert f"score       {1 / (0.1 - 100 * 0.000544746733):.5f}" in run_score("A: ONE;", "A: ONE;", power=power)[1]
    assert "score       10.00000" in run_score("A: ONE;", "A: ONE;", "--idle-watts", "0", power=power)[1]


def test_a_referees_error_code_scores_nothing(run_score):
    assert "score       0 (TLE)" in run_score("A: ONE;", "A: ONE;", power="power,time,error\n0.1,100,TLE\n")[1]


@pytest.mark.parametrize(
    ("power", "message"),
    [
        ("power,time,error\n0.01,100,\n", "not above zero"),
        ("power,time,error\n-1.0,100,\n", "negative"),
        ("power,time,error\nnan,100,\n", "not a reading"),
        ("power;time;error\n0,1;100;\n", "as in 1234.5"),
        (WT310_CSV + "5,\t1,\t5,\t0.001,\t1\n", "goes down"),
        ("watts\n3\n", "lacks the header"),
    ],
)
def test_a_log_that_gives_no_score_gets_a_message(run_score, power, message):
    status, out, errors = run_score("A: ONE;", "A: ONE;", power=power)
    assert status
    assert "\nscore " not in out
    assert message in errors


@needs_shared
@pytest.mark.parametrize(("name", "official"), [("a", "0.519676"), ("b", "0.833333")])
def test_scores_equal_the_official_scorers_examples(name, official, capsys):
    run_command("score", SHARED / f"scoring/{name}-truth.txt", SHARED / f"scoring/{name}-answers.txt")
    assert f"correctness {official}" in capsys.readouterr().out


@needs_shared
def test_a_real_yokogawa_export_is_parsed():
    assert read_energy_log(SHARED / "meter/wt310e-export.csv")[:2] == pytest.approx((0.001048, 1.25))


WORDS = strategies.lists(strategies.text("AB1", min_size=1, max_size=4), max_size=8)


@given(WORDS, WORDS)
def test_scores_equal_those_of_a_brute_force_comparison(reported, expected):
    def compute_similarity(word, candidate):
        return max(0.0, 1 - distance(word, candidate) / len(word))

    pairs = [
        (compute_similarity(word, candidate), i, j)
        for i, word in enumerate(reported)
        for j, candidate in enumerate(expected)
    ]
    credits = [0.0] * len(reported)
    while pairs:
        best, i, j = max(pairs)
        credits[i], pairs = best, [pair for pair in pairs if pair[1] != i and pair[2] != j]
    (scores,) = score_answers({"Q": Entry("Q", expected)}, {"Q": Entry("Q", reported)}).questions
    assert [credit.similarity for credit in scores.reported] == credits
    assert [credit.similarity for credit in scores.true_words] == [
        max(compute_similarity(w, o) for o in reported or [""]) for w in expected
    ]


def test_a_long_answer_is_scored_and_one_past_the_limit_is_refused(run_score):
    words = [f"W{number:05}" for number in range(50_000)]
    truth = f"Q: {' '.join(words)};"
    assert "precision   0.999997" in run_score(truth, truth.replace("W00007", "X00007"))[1]
    status, _, errors = run_score(truth, truth.replace("W", "X"))
    assert (status, "too many wrong words" in errors) == (2, True)
