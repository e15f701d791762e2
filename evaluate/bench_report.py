"""Writes a benchmark's HTML report: every case, worst first, with its incorrect words."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from signscout.evaluate.bench import Result, format_cells, format_titles
from signscout.query.score import Scores
from signscout.report.grading import GradedWord, get_score_sort_key, grade_words
from signscout.report.page import write_page


def write_bench_report(
    path: Path, runs: Sequence[tuple[Result, Scores | None]], means: Sequence[Result], meter: str | None
) -> None:
    runs = sorted(runs, key=lambda run: (not run[0].error, run[0].correctness, run[0].precision))
    cases = [(result, format_cells(result, meter), scores, _find_incorrect_answers(scores)) for result, scores in runs]
    table = {"titles": format_titles(meter), "cases": cases, "means": [format_cells(mean, meter) for mean in means]}
    write_page(path, "bench.html", title="Benchmark", meter=meter, **table)


def _find_incorrect_answers(scores: Scores | None) -> list[tuple[str, list[GradedWord]]]:
    questions = sorted(scores.questions if scores else (), key=get_score_sort_key)
    return [
        (question_score.question, grade_words(question_score))
        for question_score in questions
        if get_score_sort_key(question_score) < (1, 1)
    ]
