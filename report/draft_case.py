"""Drafts a benchmark case from a scan, for a person to correct: the video, questions.txt, truth.txt and a report."""

from __future__ import annotations

import logging
import os
import shutil
from collections import Counter
from pathlib import Path

from signscout.formats.answers import format_answer_line
from signscout.formats.files import check_writable, create_directory, replace_atomically, write_atomically
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD
from signscout.query.aggregator import Span, has_overlap, merge_spans
from signscout.query.normalization import split_words
from signscout.report.flight import FlightPage
from signscout.report.thumbnails import FrameRequests
from signscout.scanning import FileScan, compute_answers, select_reported_signs

_MIN_QUESTION_LENGTH = 3  # a shorter word is a question only if its sign has no longer one
log = logging.getLogger("signscout")


class DraftCase:
    def __init__(self, directory: Path, video: Path, force: bool) -> None:
        """Raise InputError if `directory` cannot be written or, unless `force`, already has a case's files."""
        self._directory = directory
        is_in_directory = os.path.realpath(video.parent) == os.path.realpath(directory)
        self._video_path = video if is_in_directory else directory / f"video{video.suffix.lower()}"
        self._has_video = self._video_path.exists() and video.exists() and self._video_path.samefile(video)
        paths = [directory / name for name in ("truth.txt", "questions.txt", "report.html")]
        create_directory(directory)
        for path in paths if self._has_video else [*paths, self._video_path]:
            if path.exists() and not force:
                raise InputError(f"{path} exists, and may contain corrections; use another directory, or add --force")
            check_writable(path, [video], force)

    def write_case(self, scan: FileScan, settings: Settings) -> None:
        directory, questions = self._directory, choose_questions(scan, settings)
        answers = compute_answers(scan, questions, settings)
        if not self._has_video:
            _link_or_copy(scan.video, self._video_path)
        truth = format_answer_line({question: answer.words for question, answer in answers.items()})
        write_atomically(directory / "questions.txt", "; ".join(questions) + "\n")
        write_atomically(directory / "truth.txt", truth)
        frames = FrameRequests(scan.video, settings.fps)
        FlightPage(scan._replace(video=self._video_path), frames, settings, answers).write(directory / "report.html")
        if not questions:
            log.warning("no sign was read, so %s has no questions", directory / "truth.txt")
        elif settings.crop or settings.start_s or settings.end_s < scan.coverage.duration_s:
            log.warning("%s covers only the part that --start, --end and --crop select", directory / "truth.txt")
        log.info("correct %s against %s", directory / "truth.txt", directory / "report.html")


def choose_questions(scan: FileScan, settings: Settings) -> list[str]:
    """Return questions, in time order, such that each reported sign is in a frame with one of them.

    A question is preferably a long, high-confidence word that occurs on one sign, so that its answer is short.
    """
    signs = [entry.sign for entry in select_reported_signs(scan.signs, settings).values() if not entry.symbology]
    sign_counts = Counter(term for sign in signs for term in set(split_words(sign.text)))
    questions: dict[str, None] = {}
    answered_s: list[Span] = []
    for sign in signs:
        candidates = [(term, word) for word in sign.words for term in split_words(word.text)]
        if candidates and not all(has_overlap(word.spans_s, answered_s) for _, word in candidates):
            *_, term, spans_s = max(
                (
                    len(term) >= _MIN_QUESTION_LENGTH,
                    min(word.confidence, HIGH_CONFIDENCE_THRESHOLD),
                    -sign_counts[term],
                    len(term),
                    term,
                    word.spans_s,
                )
                for term, word in candidates
            )
            questions[term], answered_s = None, merge_spans([*answered_s, *spans_s])
    return list(questions)


def _link_or_copy(source: Path, target: Path) -> None:
    """Create `target` as a hard link, which takes no space, or as a copy where the file system has none."""
    with replace_atomically(target) as temporary_path:
        try:
            os.link(os.path.realpath(source), temporary_path)
        except OSError:
            shutil.copyfile(source, temporary_path)
