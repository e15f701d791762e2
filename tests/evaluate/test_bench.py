import json
import shutil
from pathlib import Path

import pytest

from signscout.evaluate.bench import Result
from signscout.evaluate.chart import plot_means
from signscout.evaluate.flights import make_flight
from signscout.tests.support import run_command


def test_generated_flight_scores_full_correctness_and_precision(capsys):
    make_flight(Path("cases/flight"), stops=2, seed=3, height=540)
    assert run_command("bench", "cases") == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:4] == ["flight", "signscout", "1.000", "1.000"]


def test_organisers_file_names_work_and_a_failed_case_scores_zero_without_stopping_the_run(case, capsys):
    Path("theirs").mkdir()
    Path("unfilled").mkdir()
    for ours, theirs in (("video.mp4", "Flight 1.MP4"), ("questions.txt", "question.txt"), ("truth.txt", "answer.txt")):
        shutil.copy(case / ours, Path("theirs", theirs))
    assert run_command("bench", "unfilled", "theirs", "--peer", "broken=false", "--json") == 1
    out, errors = capsys.readouterr()
    document = json.loads(out)
    assert [result["correctness"] for result in document["results"]] == [0, 0, 1, 0]
    assert [(mean["solution"], mean["correctness"]) for mean in document["means"]] == [
        ("signscout", 0.5),
        ("broken", 0),
    ]
    ours = document["results"][2]
    assert ours["correctness_per_cpu_s"] == pytest.approx(1 / ours["cpu_s"])
    assert "unfilled has no video" in errors


def test_peer_that_exceeds_the_time_limit_is_stopped(case, capsys):
    run_command("bench", case, "--peer", "slow=sh -c 'sleep 100'", "--time-limit", "0.2")
    assert "slow scores 0" in capsys.readouterr().err


def test_the_chart_has_a_labelled_point_for_each_solution():
    (axes,) = plot_means([Result("theirs", "mean", 0.5, cpu_s=120), Result("signscout", "mean", 0.9, cpu_s=3)], "").axes
    assert {label.get_text(): label.xy for label in axes.texts} == {"signscout": (3, 0.9), "theirs": (120, 0.5)}


def test_peak_memory_is_per_solution_and_the_report_lists_the_worst_first(case):
    answers = "LIBRARY: 204 QUIETS; KITCHEN: 318; WORKSHOP: 527 DANGER; AQUARIUM: -;"
    peers = ["--peer", f"<b>=sh -c 'echo \"{answers}\" > answers.txt'", "--peer", "absent=no-such-program"]
    assert run_command("bench", case, *peers, "--report", "bench.html") == 1
    report = Path("bench.html").read_text()
    rows = [row.split("<td>") for row in report.splitlines() if "#case-" in row]
    assert [row[2] for row in rows] == ["absent", "&lt;b&gt;", "signscout"]
    assert float(rows[1][7]) < 15 < 50 < float(rows[2][7])
    assert all(part in report for part in ("QUIETS for QUIET", "3 of 4 questions", "cannot run no-such-program"))
