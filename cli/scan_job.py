"""The scan session of the main command and `read`, with signal handling, progress and reporting."""

from __future__ import annotations

import argparse
import logging
import math
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import process_time
from typing import TYPE_CHECKING, Callable, ContextManager, Iterator, Sequence

from signscout.cli import options, terminal
from signscout.formats.answers import Entries, format_answer_line, parse_answers, read_truth
from signscout.pipeline.errors import InputError
from signscout.pipeline.video.source import is_pipe
from signscout.scanning import FileScan, ScanSession, check_output_paths, compute_answers

if TYPE_CHECKING:
    from signscout.pipeline.vision.interface import Networks
    from signscout.query.aggregator import Answer
    from signscout.report.flight import FlightPage
    from signscout.report.recognition_log import RecognitionLog
    from signscout.report.thumbnails import FrameRequests

log = logging.getLogger("signscout")


class ScanJob(ScanSession):
    def __init__(self, arguments: argparse.Namespace) -> None:
        log.setLevel(logging.WARNING if arguments.quiet else logging.DEBUG if arguments.verbose else logging.INFO)
        super().__init__(options.build_settings(arguments, with_vocabulary=True), spent_s=process_time())
        self._arguments = arguments
        self.truth: Entries = {}
        self.answers: dict[str, Answer] | None = None
        self._page: FlightPage | None = None
        self._recognition_log: RecognitionLog | None = None
        self.frame_callbacks += [terminal.log_words] if arguments.verbose else []

    def check_files(self, videos: Sequence[Path], *inputs: Path) -> None:
        """Read the truth and validate the outputs against `videos` and `inputs`, so that errors precede the scan."""
        report, truth = self._arguments.report, self._arguments.truth
        if report and any(map(is_pipe, videos)):
            raise InputError("--report decodes the video a second time, which a pipe does not allow; read a recording")
        all_inputs = [*videos, *inputs, *filter(None, [truth, self._arguments.vocabulary])]
        check_output_paths(self._arguments.output, report, all_inputs, self._arguments.force)
        if truth:
            self.truth = read_truth(truth)

    @contextmanager
    def cancel_on_signals(self) -> Iterator[None]:
        """Make SIGINT or SIGTERM cancel the scan, whose results are still written. A second Ctrl-C aborts."""

        def watch_for_stalls() -> None:
            from signscout.cli.stalls import detect_stalls

            exit_stack.enter_context(detect_stalls(lambda: self.deadline.is_overdue()))

        def handle_signal(signal_number: int, _: object) -> None:
            if not self.deadline.cancel_reason and not self._arguments.time_limit:
                watch_for_stalls()
            self.request_stop(reason := f"{signal.Signals(signal_number).name} came")
            if self.on_cancel:
                self.on_cancel(reason)
            signal.signal(signal.SIGINT, signal.default_int_handler)

        with ExitStack() as exit_stack:
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                exit_stack.callback(signal.signal, signal_number, signal.signal(signal_number, handle_signal))
            if self._arguments.time_limit:
                watch_for_stalls()
            yield

    def show_progress(
        self, videos: Sequence[Path], is_streaming: bool = False
    ) -> ContextManager[Callable[[float], None]]:
        by_default = terminal.should_show_progress_bar(self._arguments.quiet) and not is_streaming
        return terminal.show_progress_bar((self._arguments.progress or by_default) and not any(map(is_pipe, videos)))

    def load_networks(self) -> Networks:
        """Return the networks. Expensive imports happen here, after input validation and the meter's start."""
        if not self._networks:
            import cv2

            cv2.setNumThreads(1)  # the images are too small to parallelize
            super().load_networks()
            self.stats.cpu_s["start-up"] = process_time()
            if self._arguments.dump:
                from signscout.report.dump import FrameDumper

                self.frame_callbacks.append(FrameDumper(self._arguments.dump))
            if self._arguments.report:
                from signscout.report.recognition_log import RecognitionLog

                self._recognition_log = RecognitionLog(self)
                self.frame_callbacks.append(self._recognition_log)
        return super().load_networks()

    def list_truth_questions(self) -> list[str]:
        return [entry.question for entry in self.truth.values()]

    def compute_answers(self, scan: FileScan, questions: Sequence[str]) -> dict[str, Answer]:
        with self.stats.time_stage("answer"):
            self.answers = compute_answers(scan, questions, self.settings)
        return self.answers

    def prepare_review(self, scan: FileScan, frames: FrameRequests | None = None) -> None:
        """Prepare the scores and the page of `scan` for `finish`. Without questions, the truth's are answered."""
        answers = self.answers or self.compute_answers(scan, self.list_truth_questions())
        if self._arguments.report:
            from signscout.report.flight import FlightPage

            self._page = FlightPage(scan, frames, self.settings, answers)

    def finish(self, summary: str) -> None:
        """Output all that follows the results: the statistics, the scores, the page and the closing line."""
        limit_s, time_used, scores = self.deadline.limit_s, "", None
        if self.file_count == 1 and limit_s < math.inf:
            time_used = f", {self.deadline.get_elapsed_s():.1f} s used of {limit_s:.0f} s"
        if self._arguments.stats:
            terminal.print_stats(self.stats)
        if self.truth and self.answers is not None:
            from signscout.query.score import score_answers

            scores = score_answers(self.truth, parse_answers(format_answers(self.answers), Path("answers.txt")))
            log.info("correctness %.3f, precision %.3f", scores.correctness, scores.precision)
        if self._page:
            self._page.write(self._arguments.report, scores, self._recognition_log)
        log.info(
            "%s, %s decoded%s", summary, terminal.format_count(self.stats.counts["frames decoded"], "frame"), time_used
        )


def format_answers(answers: dict[str, Answer]) -> str:
    return format_answer_line(
        {question: answer.words if answer.appearances else None for question, answer in answers.items()}
    )
