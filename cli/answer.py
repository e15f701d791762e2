"""Read the signs, labels and codes in video and photos.

commands, each with its own --help:
  read        list every sign in videos or images
  check       compare a register of codes with what was read
  watch       send a live camera's signs as events
  index       store the signs of many flights
  find        search an index or videos for a word
  score       score codes against a table, or answers against the truth
  finetune    train the networks on your own photos
  download    fetch a larger recognizer
  bench       measure accuracy and cost on a set of cases
  profile     measure or estimate a run's energy
  doctor      check this installation
  rotation    estimate angular velocity from an event camera
  illuminant  estimate the colour of the light in linear photographs
  sounds      detect sound events in audio embeddings

Without a command, signscout runs the contest's main command, whose options follow. It answers each question word
with the words that were visible in the same frames.

examples:
  signscout read flight.mp4
  signscout check register.csv flight.mp4
  signscout flight.mp4 questions.txt
  signscout flight.mp4 --ask "LIBRARY; 137" -o answers.txt
  signscout flight.mp4 --truth truth.txt --report report.html
"""

from __future__ import annotations

import argparse
import logging
import os
from contextlib import ExitStack
from pathlib import Path

from signscout.cli.options import add_scan_options, create_parser
from signscout.cli.scan_job import ScanJob, format_answers
from signscout.formats.files import is_database, is_stream, write_atomically
from signscout.formats.questions import parse_questions, read_questions
from signscout.pipeline import defaults
from signscout.pipeline.errors import InputError
from signscout.pipeline.video.source import parse_source_path
from signscout.scanning import scan_file

log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("", __doc__)
    # Generating the usage would cost CPU time in every run.
    parser.usage = "%(prog)s COMMAND ...\n       %(prog)s [options] video (questions | --ask WORDS | --truth FILE)"
    add = parser.add_argument
    add("video", type=parse_source_path, help="a file, a named pipe, - for standard input, or an index of flights")
    add("questions", type=Path, nargs="?", help="a text file of words, separated by semicolons or line breaks")
    add("--ask", action="append", metavar="WORDS", help="the questions, instead of a file")
    output = "the answer file (default: ./answers.txt)"
    add("-o", "--output", type=Path, default=Path("answers.txt"), metavar="FILE", help=output)
    meter = "start and stop this power meter around the run (default: SIGNSCOUT_METER, or none)"
    add("--meter", default=os.environ.get("SIGNSCOUT_METER"), metavar="SPEC", help=meter)
    add_scan_options(parser, default_effort=defaults.ANSWER_EFFORT)
    arguments = parser.parse_intermixed_args(argv)
    if (arguments.questions and arguments.ask) or not (arguments.questions or arguments.ask or arguments.truth):
        parser.error('give the questions either as a file or as --ask "LIBRARY; 137", or give only --truth')
    return arguments


def _load_questions(arguments: argparse.Namespace) -> list[str]:
    """Return the questions of --ask or the question file, or none if only --truth is given."""
    if arguments.ask:
        return parse_questions("\n".join(arguments.ask), "--ask")
    try:
        return read_questions(arguments.questions) if arguments.questions else []
    except InputError:
        if arguments.questions.is_file() and _is_question_file(arguments.video):
            raise InputError("the two arguments look swapped: the video comes first, then the questions") from None
        raise


def _is_question_file(path: Path) -> bool:
    try:
        return path.is_file() and bool(read_questions(path))
    except InputError:
        return False


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    job = ScanJob(arguments)
    with job.cancel_on_signals(), ExitStack() as meter_stack:
        if arguments.meter:
            from signscout.power.hook import meter_run

            meter_stack.enter_context(meter_run(arguments.meter))
        questions = _load_questions(arguments)
        job.check_files([arguments.video], *filter(None, [arguments.questions]))
        questions = questions or job.list_truth_questions()
        if is_index := is_database(arguments.video):
            from signscout.catalog.entry import answer_from_index, reject_video_settings

            flags = {name: vars(arguments)[name] for name in ("vocabulary", "pattern", "report", "dump")}
            reject_video_settings(job.settings, arguments.video, **flags)
            answers = job.answers = answer_from_index(arguments.video, questions)
        else:
            with job.show_progress([arguments.video]) as on_progress:
                scan = scan_file(arguments.video, job, on_progress, geotag=False)
                answers = job.compute_answers(scan, questions)
        write_atomically(arguments.output, format_answers(answers))

    found_count = sum(bool(answer.appearances) for answer in answers.values())
    if not found_count:
        source = "the index" if is_index else "the video; `signscout read` lists the words that it shows"
        log.warning("none of the questions was found in %s", source)
    if not is_stream(arguments.output):
        print(format_answers(answers), end="", flush=True)
    if not is_index:
        job.prepare_review(scan)
    job.finish(f"{found_count} of {len(answers)} questions found")
    return 0
