"""`watch_source`: scans a live source, and delivers its events to the sinks and to the caller."""

from __future__ import annotations

import atexit
import logging
import math
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from signscout.formats.event_log import DROPPED
from signscout.formats.extras import require_extra
from signscout.formats.files import check_writable
from signscout.formats.position import Position
from signscout.formats.telemetry import Route
from signscout.live.camera import Camera
from signscout.live.capture import CapturedFrame
from signscout.live.crops import CropDirectory
from signscout.live.delivery import Sink, deliver_events
from signscout.live.events import build_notice
from signscout.live.outbox import Outbox
from signscout.live.register import LiveRegister
from signscout.live.signs import SignOptions
from signscout.live.sinks.index import IndexSink
from signscout.live.sinks.json_lines import JsonLinesSink
from signscout.live.sinks.webhook import WebhookSink
from signscout.live.source import Source, SourceKind, parse_source
from signscout.live.workers import Workers
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings
from signscout.scanning import ScanSession
from signscout.stock.statuses import Codes

_CALLER = "stdout"  # the name of the caller's cursor in the outbox
_POLL_INTERVAL_S = 0.1
_DRAIN_TIMEOUT_S = 5.0  # at the end, how long to wait for a sink that makes no progress
_SINK_JOIN_TIMEOUT_S, _SCAN_JOIN_TIMEOUT_S = 2.0, 60.0
log = logging.getLogger("signscout")


class WatchRequest(NamedTuple):
    """The arguments of `signscout watch`, named as its flags."""

    source: str | os.PathLike[str]
    name: str = "camera"
    realtime: bool = False
    stall_timeout: float = 10.0
    source_options: Mapping[str, str] = {}
    mavlink: str | None = None
    register: Codes | None = None
    column: str | None = None
    pattern: str | None = None
    encoding: str | None = None
    only: bool = False
    output: Path | None = None
    db: Path | None = None
    crops: Path | None = None
    mqtt: str | None = None
    mqtt_ca: Path | None = None
    webhook: str | None = None
    outbox: Path | None = None
    disk_limit: float = 500.0  # in MB, for the outbox and for the crops
    force: bool = False

    def build_scan_keywords(self) -> dict[str, Any]:
        """Return `column`, `pattern` and `only` for the vocabulary. With a register they apply to it instead."""
        return {} if self.register is not None else {"column": self.column, "pattern": self.pattern, "only": self.only}

    def get_default_outbox(self) -> Path:
        return Path(f"{self.name}.outbox")


def watch_source(
    request: WatchRequest, settings: Settings, stop: threading.Event, is_durable: bool = False
) -> Generator[dict[str, Any], None, None]:
    """Return a generator of the events of `request.source`, until it ends or `stop` is set. Bad arguments raise now.

    The scan and each sink run on their own threads, so a slow caller delays none of them. The outbox is temporary
    unless `is_durable`, or `request` names one or has a sink.
    """
    next(events := _generate_events(request, settings, stop, is_durable))
    atexit.register(_close_generator, weakref.ref(events))  # later, its threads could no longer be joined
    return events


def _close_generator(reference: weakref.ref[Generator[Any, None, None]]) -> None:
    with suppress(ValueError):  # a daemon thread is still iterating it
        if events := reference():
            events.close()


def _generate_events(
    request: WatchRequest, settings: Settings, stop: threading.Event, is_durable: bool
) -> Generator[Any, None, None]:
    _validate_request(request)
    source = parse_source(request.source, request.stall_timeout, request.realtime, settings.fps, request.source_options)
    with ExitStack() as stack:
        workers, online = Workers(_SINK_JOIN_TIMEOUT_S), threading.Event()
        find_position, register = _create_position_lookup(request, source, settings, workers), None
        if request.register is not None:
            register = LiveRegister(request.register, request.column, request.pattern, request.encoding)
            workers.add_task(register.poll_file)
        networks, sinks = ScanSession(settings).load_networks(), _create_sinks(request, online)
        outbox_path = request.outbox or (request.get_default_outbox() if sinks or is_durable else None)
        sink_names, limit_bytes = [sink.name for sink in sinks], request.disk_limit * 2**20
        outbox = stack.enter_context(closing(Outbox(outbox_path, request.name, [_CALLER, *sink_names], limit_bytes)))

        def report_deleted_crops(count: int) -> None:
            log.warning("%s has reached --disk-limit, so its %d oldest crops are deleted", request.crops, count)
            notice = build_notice(DROPPED, time.time(), reason="the directory was full", sink="crops", count=count)
            outbox.append_events([notice])

        crops = CropDirectory(request.crops, request.name, limit_bytes, report_deleted_crops) if request.crops else None
        options = SignOptions(settings, register, bool(register) and request.only, crops, bool(request.db))
        for sink in sinks:
            workers.add_task(partial(deliver_events, sink, outbox))
        stack.enter_context(workers)
        stack.callback(_wait_for_sinks, outbox, sink_names, stop)
        scanner = Workers(_SCAN_JOIN_TIMEOUT_S)
        scanner.add_task(Camera(source, networks, options, outbox, find_position, online).scan_source)
        with scanner:
            try:
                yield None
                while scanner.is_running or outbox.count_pending(_CALLER):
                    if stop.is_set() or workers.has_failed:
                        scanner.request_stop()
                    if event := outbox.peek_event(_CALLER, _POLL_INTERVAL_S):
                        yield event.fields
                        outbox.acknowledge_event(_CALLER, event.fields["sequence"])
            except GeneratorExit:
                outbox.remove_sink(_CALLER)
                raise


def _validate_request(request: WatchRequest) -> None:
    if not isinstance(request.name, str) or not re.fullmatch(r"\w[\w.-]{0,63}", request.name):
        raise InputError(f"name must be at most 64 letters, digits, dots, hyphens or underscores, got {request.name!r}")
    for name in ("stall_timeout", "disk_limit"):
        if not isinstance(value := getattr(request, name), Real) or not 0 < float(value) < math.inf:
            raise InputError(f"{name} must be a number above 0, got {value!r}")
    if request.disk_limit < 1:
        raise InputError(f"disk_limit must be at least 1 MB, got {request.disk_limit!r}")
    if request.mqtt_ca and not request.mqtt:
        raise InputError("--mqtt-ca needs --mqtt")
    if request.encoding and request.register is None:
        raise InputError("--encoding needs --register")


def _create_position_lookup(
    request: WatchRequest, source: Source, settings: Settings, workers: Workers
) -> Callable[[CapturedFrame], Position | None]:
    """Return a frame's position: from the autopilot, which gets a task in `workers`, or from a file's telemetry."""
    if settings.telemetry and (request.mavlink or source.kind != SourceKind.FILE):
        raise InputError("--telemetry is for a recording; for a live source, use --mavlink alone")
    route = Route(Path(source.location), settings) if source.kind == SourceKind.FILE else None  # a bad file raises here
    if not request.mavlink:
        return lambda captured: route.find_position(captured.frame.time_s) if route else None
    with require_extra("telemetry", "--mavlink"):
        from signscout.live.autopilot import Autopilot
    autopilot = Autopilot(request.mavlink)
    workers.add_task(autopilot.receive_positions)
    return lambda captured: autopilot.find_position(captured.unix_s)


def _create_sinks(request: WatchRequest, online: threading.Event) -> list[Sink]:
    sinks: list[Sink] = []
    if request.webhook:
        sinks.append(WebhookSink(request.webhook))
    if request.mqtt:
        with require_extra("mqtt", "--mqtt"):
            from signscout.live.sinks.mqtt import MqttSink
        sinks.append(MqttSink(request.mqtt, request.name, request.mqtt_ca, online))
    if request.output:
        protected_paths = request.source, request.register, request.db, request.outbox
        inputs = [Path(path) for path in protected_paths if isinstance(path, (str, os.PathLike))]
        check_writable(request.output, inputs, request.force)
        sinks.append(JsonLinesSink(request.output))
    if request.db:
        sinks.append(IndexSink(request.db))
    return sinks


def _wait_for_sinks(outbox: Outbox, sink_names: Sequence[str], stop: threading.Event) -> None:
    """Wait until every event is delivered, or until a timeout that restarts on progress unless `stop` is set."""
    previous_count, deadline_s = math.inf, time.monotonic() + _DRAIN_TIMEOUT_S
    while (count := sum(map(outbox.count_pending, sink_names))) and time.monotonic() < deadline_s:
        if count < previous_count and not stop.is_set():
            previous_count, deadline_s = count, time.monotonic() + _DRAIN_TIMEOUT_S
        time.sleep(_POLL_INTERVAL_S / 4)
    for name in filter(outbox.count_pending, sink_names):
        log.warning(
            "%d events for %s stay in the outbox, and the next run sends them", outbox.count_pending(name), name
        )
