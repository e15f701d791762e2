"""Watch a camera, and send an event as soon as a sign is read, when its text or status changes, and when it is gone.

examples:
  signscout watch flight.mp4 --realtime
  signscout watch rtsp://camera/stream --name gate --register allowed.csv --db gate.db --mqtt mqtt://broker
  rpicam-vid -t 0 --inline --libav-format mpegts -o - | signscout watch - --mavlink /dev/serial0,57600 -o log.jsonl
"""

from __future__ import annotations

import argparse
import json
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from signscout.cli import options
from signscout.cli.stalls import detect_stalls
from signscout.pipeline.settings import MIN_CONFIDENCE

_EXIT_STATUSES = """\
exit status: 0 when a file or a pipe ends, or after Ctrl-C or SIGTERM; 1 if a pipe stalls; 2 for bad input or usage.
A URL or a device is reconnected until `watch` is stopped"""
log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = options.create_parser("watch", __doc__)
    parser.epilog, add = _EXIT_STATUSES, parser.add_argument
    sources = "an rtsp, udp, tcp or http URL, a V4L2 device, a named pipe, a file, or - for standard input"
    add("source", metavar="SOURCE", help=sources)
    add("--name", help="the camera's name, in events, MQTT topics and file names (default: camera)")
    add("--realtime", action="store_true", help="play a file at its own rate, as a camera would send it")
    stall = "report the source as offline after this long without a frame (default: 10)"
    add("--stall-timeout", type=options.parse_positive, metavar="SECONDS", help=stall)
    ffmpeg = "an FFmpeg option for a device or a URL, such as video_size=1920x1080; may be repeated"
    add("--source-option", type=_parse_option, action="append", default=[], metavar="KEY=VALUE", help=ffmpeg)
    autopilot = "take positions from an autopilot, at udpin:HOST:PORT, tcp:HOST:PORT or /dev/serial0,BAUD"
    add("--mavlink", metavar="CONNECTION", help=autopilot)
    options.add_force_option(parser)
    add("-q", "--quiet", action="store_true", help="print only events, warnings and errors")

    add = parser.add_argument_group("event options", "--column and --pattern apply to the register").add_argument
    register = "give each sign a code and a status from this register, which is reloaded when it changes"
    add("--register", action=options.StoreOnce, type=Path, metavar="FILE", help=register)
    add("--encoding", metavar="NAME", help="the code page of a CSV register that is not Unicode, such as cp1251")
    add("--only", action="store_true", help="report only what matches --register, --vocabulary or --pattern")
    threshold = f"report no sign below this confidence (default: {MIN_CONFIDENCE})"
    add("--min-confidence", type=options.parse_non_negative, default=MIN_CONFIDENCE, metavar="X", help=threshold)
    options.add_vocabulary_options(parser)

    add = parser.add_argument_group("sinks").add_argument
    add(
        "-o",
        "--output",
        type=options.create_path_parser([".jsonl"]),
        metavar="FILE",
        help="append them to FILE, not stdout",
    )
    add("--db", type=Path, metavar="FILE", help="store the signs in this index, for `find` and `check`")
    add("--crops", type=Path, metavar="DIR", help="save each sign's best image, and name it in the events")
    broker = "publish to mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS; the password is in SIGNSCOUT_MQTT_PASSWORD"
    add("--mqtt", action=options.StoreOnce, metavar="URL", help=broker)
    add("--mqtt-ca", type=Path, metavar="FILE", help="trust these certificates for TLS (default: the system's)")
    add("--webhook", action=options.StoreOnce, metavar="URL", help="POST each event to this http or https URL")
    add("--outbox", type=Path, metavar="FILE", help="where events wait until they are delivered (default: NAME.outbox)")
    limit = "the size of the outbox, and of the crops, above which the oldest are dropped (default: 500)"
    add("--disk-limit", type=options.parse_positive, metavar="MB", help=limit)
    options.add_video_options(parser, barcodes=True)
    arguments = parser.parse_args(argv)
    arguments.source_options = dict(arguments.source_option)
    return arguments


def _parse_option(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not key or not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as video_size=1920x1080")
    return key, value


@contextmanager
def _stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """Set `stop` on the first SIGINT or SIGTERM, so that open signs get their `end`. A second Ctrl-C aborts."""

    def request_stop(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, request_stop))
        stack.enter_context(detect_stalls(stop.is_set))
        yield


def main(argv: list[str]) -> int:
    arguments, stop = _parse_arguments(argv), threading.Event()
    log.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
    with _stop_on_signals(stop):
        import cv2

        from signscout.live.source import SourceStalledError
        from signscout.live.watch import WatchRequest, watch_source

        cv2.setNumThreads(1)  # the images are too small to parallelize
        values = {name: vars(arguments)[name] for name in WatchRequest._fields}
        request = WatchRequest(**{name: value for name, value in values.items() if value is not None})
        vars(arguments).update({"column": None, "pattern": None, "only": False, **request.build_scan_keywords()})
        settings = options.build_settings(arguments, with_vocabulary=True)
        try:
            with closing(watch_source(request, settings, stop, is_durable=True)) as events:
                for event in events:
                    if not request.output:
                        print(json.dumps(event), flush=True)
        except SourceStalledError as error:
            log.error("%s", error)
            return 1
    return 0
