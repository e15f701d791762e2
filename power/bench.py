"""Measures a solution on one of a benchmark's cases."""

from __future__ import annotations

from pathlib import Path
from statistics import mean, median

from signscout.evaluate.bench import Result, find_case_files
from signscout.formats.answers import read_truth
from signscout.pipeline.errors import InputError
from signscout.power import process
from signscout.power.estimate import Estimate
from signscout.power.process import ERRORS
from signscout.power.profiler import Profiler, Solution
from signscout.query.score import Scores


def measure_solution(
    name: str, command: list[str], case_directory: Path, runs: int, limit_s: float | None = None
) -> Result:
    return measure_and_score(name, command, case_directory, runs, limit_s)[0]


def measure_and_score(
    name: str,
    command: list[str],
    case_directory: Path,
    runs: int,
    limit_s: float | None = None,
    profiler: Profiler | None = None,
) -> tuple[Result, Scores | None]:
    """Return the median costs of `runs` runs, and the worst run's scores. An invalid case or a failed run scores 0."""
    case = case_directory.absolute().resolve().name
    try:
        video, questions, truth_file = find_case_files(case_directory)
        truth = read_truth(truth_file)
        limit_s = limit_s or process.compute_time_limit_s(video)
    except InputError as error:
        return Result(name, case, error=str(error)), None
    solution = Solution(process.insert_input_paths(command, video, questions), limit_s)
    completed_runs = [process.run_with_peak_memory(solution.command, limit_s) for _ in range(runs)]
    scores = [process.score_run(run, truth) for run in completed_runs]
    correctness, precision = map(mean, zip(*map(process.get_correctness_and_precision, scores)))
    wall_s, cpu_s, peak_mb = map(median, zip(*(run[:3] for run in completed_runs)))
    failure = next((f"{ERRORS[run.error]}. {run.detail}".strip() for run in completed_runs if run.error), "")
    correctness_per_cpu_s = correctness / cpu_s if cpu_s else 0.0
    joules = _measure_net_joules(profiler, solution, cpu_s) if profiler and not failure else None
    result = Result(
        name, case, correctness, precision, cpu_s, wall_s / limit_s, peak_mb, correctness_per_cpu_s, failure, joules
    )
    return result, min(scores, key=process.get_correctness_and_precision)


def _measure_net_joules(profiler: Profiler, solution: Solution, cpu_s: float) -> float | None:
    """Return the median net energy. A real meter needs separate runs, without the peak-memory wrapper process."""
    if isinstance(profiler.meter, Estimate):
        return profiler.meter.estimate_energy_wh(cpu_s) * 3600
    profile = profiler.profile_solution(solution, None)
    joules = [measurement.net_j for measurement in profile.measurements if measurement.net_j is not None]
    return median(joules) if joules and not profile.error else None
