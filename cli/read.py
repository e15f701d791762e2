"""List every sign in videos or images: its text, first and last time, confidence, box, and where the drone was.

examples:
  signscout read flight.mp4
  signscout read flight.mp4 --start 1:30 --crop 0,0,100%,90% -o signs.csv --report flight.html
  signscout read flight.mp4 -o annotated.mp4
  signscout read flight.mp4 --draft-truth case/
  signscout read flights/ -o signs.geojson --crops crops/
  rpicam-vid -t 0 --width 1920 --height 1080 --intra 15 --inline --libav-format mpegts -o - | signscout read - --jsonl
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Sequence

from signscout.cli.options import add_jobs_option, add_scan_options, create_parser, create_path_parser
from signscout.cli.scan_job import ScanJob
from signscout.cli.tables import print_table
from signscout.cli.terminal import format_count
from signscout.formats.media_discovery import find_media_files
from signscout.formats.sign_list import FORMATTER_BY_SUFFIX, Listing, format_position, format_time
from signscout.pipeline.errors import InputError
from signscout.pipeline.video.source import is_pipe, parse_source_path
from signscout.report.listing import OUTPUT_SUFFIXES, SINGLE_VIDEO_SUFFIXES, ListRequest, list_signs


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("read", __doc__)
    sources_help = "a video, an image, a directory, or - for standard input"
    parser.add_argument("videos", type=parse_source_path, nargs="+", metavar="VIDEO", help=sources_help)
    add = parser.add_mutually_exclusive_group().add_argument
    output_help = f"write {', '.join(FORMATTER_BY_SUFFIX)}, or a copy of the video with its signs outlined as .mp4"
    add("-o", "--output", type=create_path_parser(OUTPUT_SUFFIXES), metavar="FILE", help=output_help)
    add("--json", action="store_const", const=".json", dest="suffix", help="print the whole list as JSON")
    add("--jsonl", action="store_const", const=".jsonl", dest="suffix", help="print a line for each sign as it ends")
    parser.add_argument("--crops", type=Path, metavar="DIR", help="save each sign's best image, rectified")
    labels_help = "save each sign's best frame with its words, to correct in LabelMe and give to `signscout finetune`"
    parser.add_argument("--labels", type=Path, metavar="DIR", help=labels_help)
    draft_help = "write a case to correct: the video, questions.txt, truth.txt and report.html"
    parser.add_argument("--draft-truth", type=Path, metavar="DIR", help=draft_help)
    add_jobs_option(parser)
    add_scan_options(parser, barcodes=True)
    arguments = parser.parse_intermixed_args(argv)
    arguments.suffix = arguments.output.suffix.lower() if arguments.output else arguments.suffix or ""
    return arguments


def _choose_jobs(arguments: argparse.Namespace, videos: Sequence[Path]) -> int | None:
    """Return the worker count, or None for this process: --stats times one process, and a pipe must stream."""
    from signscout.pipeline.workers import compute_default_jobs

    is_serial = (arguments.threads or 1) > 1 or arguments.stats
    if arguments.jobs and arguments.jobs > 1 and is_serial:
        raise InputError(f"--jobs cannot be combined with {'--stats' if arguments.stats else '--threads'}")
    jobs = min(len(videos), arguments.jobs or compute_default_jobs())
    return None if jobs == 1 or is_serial or any(map(is_pipe, videos)) else jobs


def _print_listing(listing: Listing) -> None:
    rows = (
        (
            flight.video if listing.is_batch else "",
            *(
                format_time(sign.first_s),
                format_time(sign.last_s),
                f"{sign.confidence:.2f}",
                ",".join(map(str, sign.box)),
            ),
            *(format_position(sign), sign.symbology or "", sign.printed),
        )
        for flight in listing.flights
        for sign, _ in flight.signs
    )
    titles = ("video", "first", "last", "confidence", "box (x,y,w,h)", "the drone was at", "barcode", "text")
    print_table(titles, rows, "<>>><<<<")


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    job, suffix, output = ScanJob(arguments), arguments.suffix, arguments.output
    is_batch = len(arguments.videos) > 1 or arguments.videos[0].is_dir()
    flags = {f"--{name}": vars(arguments)[name] for name in ("report", "truth", "dump")}
    flags.update({"--draft-truth": arguments.draft_truth, suffix: suffix in SINGLE_VIDEO_SUFFIXES})
    if is_batch and (flag := next(filter(flags.get, flags), None)):
        raise InputError(f"{flag} is for one video, not for several or a directory")
    with job.cancel_on_signals():
        videos = find_media_files(arguments.videos, list(filter(None, (arguments.crops, arguments.labels))))
        job.check_files(videos)
        jobs, is_streamed = _choose_jobs(arguments, videos) if is_batch else None, suffix == ".jsonl"
        on_scan = job.prepare_review if arguments.report or arguments.truth else None
        request = ListRequest(videos, is_batch, output, arguments.crops, arguments.labels, jobs, is_streamed, on_scan)
        request = request._replace(draft_truth=arguments.draft_truth, force=arguments.force)
        with job.show_progress(videos, is_streamed and not output) as on_progress:
            listing, sign_count, failure_count = list_signs(request, job, on_progress)
        if not suffix:
            _print_listing(listing)
        elif not output and not is_streamed:
            print(FORMATTER_BY_SUFFIX[suffix](listing), end="", flush=True)
    file_summary = f" in {format_count(len(videos) - failure_count, 'file')}" if is_batch else ""
    job.finish(f"{format_count(sign_count, 'sign')} found{file_summary}")
    return 1 if failure_count else 0
