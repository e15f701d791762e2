"""Adds videos and other indexes to an index, scanning only the videos that it lacks."""

from __future__ import annotations

import logging
import math
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from signscout.catalog import file_tracking
from signscout.catalog.connection import open_index
from signscout.catalog.identity import (
    compute_fingerprint,
    compute_settings_hash,
    parse_mtime_s,
    read_stat_signature,
)
from signscout.catalog.illegible_text import IllegibleTextRecorder
from signscout.catalog.merge import inherit_barcodes, inherit_geotags, merge_index
from signscout.catalog.records import Flight, FlightContents, ReadOptions, Sources, Waypoint
from signscout.catalog.store import IndexedFile, Store
from signscout.formats.media_discovery import CONVERSION_HINT
from signscout.formats.telemetry import Route
from signscout.model.weights.sources import describe_networks
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings
from signscout.pipeline.workers import ProgressCallback, create_weighted_progress, run_tasks
from signscout.report.thumbnails import render_index_thumbnails
from signscout.scanning import ScanSession, geotag_signs, scan_file

_MAX_WAYPOINTS, _WAYPOINT_STEP_S = 100, 1.0
log = logging.getLogger("signscout")


class Added(NamedTuple):
    """The outcome of adding files to an index."""

    read: int
    known: int  # already indexed, and so not decoded
    merged: int  # from other indexes
    failed: dict[str, str]  # the error message of each unreadable file
    frames: int  # decoded
    held: int  # the flight count after the update


class _ScanTask(NamedTuple):
    video: Path  # as the user named it
    files: tuple[IndexedFile, ...]  # the video and its copies
    size: int


class _ScannedFlight(NamedTuple):
    flight: Flight
    contents: FlightContents
    frames: int


class IndexUpdater:
    def __init__(self, store: Store, options: ReadOptions, thumbnails: bool = True, again: bool = False) -> None:
        """With `again`, rescan flights that are incomplete or have other settings, weights or release version."""
        self._store, self._options, self._thumbnails, self._again = store, options, thumbnails, again
        self._settings_hash = compute_settings_hash(options.settings)
        self._previous_failures = store.load_failures()
        self._counts: Counter[str] = Counter()
        self._failed: dict[str, str] = {}

    def add_sources(self, sources: Sources, replace: bool = False) -> Added:
        """Add `sources`. With `replace`, delete the flights that their videos have overwritten."""
        for path in sources.indexes:
            with open_index(path, preserve=True) as source_store:
                self._counts["merged"] += merge_index(self._store, source_store)
        for path in sources.unconverted:
            self._store_failure(path, CONVERSION_HINT)
        if tasks := self._plan_scans(sources.videos):
            with self._options.start_scanning() as (jobs, on_progress):
                self._run_scans(tasks, jobs, on_progress)
        for video in sources.videos if replace else ():
            if str(video) not in self._failed:
                with self._store.begin_write():
                    file_tracking.delete_overwritten_flights(self._store, Path(os.path.realpath(video)))
        self._prune_failures()
        if stale_count := self._counts["stale"]:
            log.warning(
                "%d of the files were read with other options, weights or releases; rescan them with --again",
                stale_count,
            )
        counts, flight_count = self._counts, self._store.count_flights()
        return Added(counts["read"], counts["known"], counts["merged"], self._failed, counts["frames"], flight_count)

    def _prune_failures(self) -> None:
        failed_again = set(map(os.path.realpath, self._failed))
        for path in self._previous_failures:
            if str(path) not in failed_again and (
                file_tracking.is_deleted(path)
                or file_tracking.has_moved(self._store, path)
                or file_tracking.is_converted(self._store, path)
            ):
                with self._store.begin_write():
                    self._store.delete_failure(path)

    def _plan_scans(self, videos: Sequence[Path]) -> list[_ScanTask]:
        tasks: dict[str, _ScanTask] = {}
        for video in videos:
            try:
                file = self._identify_file(video)
                needs_scan, size = self._needs_scan(file, video), video.stat().st_size
            except (InputError, OSError) as error:
                self._record_failure(video, getattr(error, "strerror", None) or error)
                continue
            self._counts["known"] += not needs_scan or file.fingerprint in tasks
            if needs_scan:
                task = tasks.get(file.fingerprint, _ScanTask(video, (), size))
                tasks[file.fingerprint] = task._replace(files=(*task.files, file))
        return list(tasks.values())

    def _identify_file(self, video: Path) -> IndexedFile:
        path, stat_signature = Path(os.path.realpath(video)), read_stat_signature(video)
        previous = self._store.find_file(path)
        if previous and previous.stat_signature == stat_signature:
            return previous
        return IndexedFile(path, compute_fingerprint(video), stat_signature)

    def _needs_scan(self, file: IndexedFile, video: Path) -> bool:
        if not (stored := self._store.find_flight(file.fingerprint)):
            return True
        if self._store.find_file(file.path) != file or self._options.settings.telemetry:
            self._refresh_flight(file, video)
        elif file.path in self._previous_failures:
            with self._store.begin_write():
                self._store.delete_failure(file.path)
        is_stale = stored[1].settings_hash != self._settings_hash
        self._counts["stale"] += is_stale and not self._again
        return self._again and (is_stale or bool(stored[1].shortfall))

    def _refresh_flight(self, file: IndexedFile, video: Path) -> None:
        """Record the new path or new telemetry of `file`, whose flight is already indexed."""
        route = Route(video, self._options.settings)
        with self._store.begin_write():
            if stored := self._store.find_flight(file.fingerprint):
                flight_id, flight = stored
                contents = self._store.load_contents(flight_id)
                waypoints = _sample_waypoints(route, flight.duration_s)
                self._store.update_geotags(flight_id, geotag_signs(contents.signs, route), waypoints)
                file_tracking.register_copy(self._store, file)

    def _run_scans(self, tasks: list[_ScanTask], jobs: int | None, on_progress: ProgressCallback) -> None:
        # Library threads do not survive a fork, and the workers already occupy every core.
        # There is no time limit, so that system load cannot reduce the number of sampled frames.
        settings = self._options.settings._replace(time_limit_s=math.inf)
        session = ScanSession(settings._replace(threads=1) if jobs else settings)
        session.load_networks()
        on_task_progress = create_weighted_progress([task.size for task in tasks], on_progress)
        scan_task = partial(_scan_flight, session, self._settings_hash, self._thumbnails)
        with closing(run_tasks(scan_task, tasks, jobs, on_task_progress)) as finished:
            for task, outcome in finished:
                if isinstance(outcome, InputError):
                    for video in (task.video, *(copy.path for copy in task.files[1:])):
                        self._record_failure(video, outcome)
                    self._counts["known"] -= len(task.files[1:])
                else:
                    self._store_flight(task, outcome)

    def _store_flight(self, task: _ScanTask, scanned: _ScannedFlight) -> None:
        with self._store.begin_write():
            contents = scanned.contents
            if stored := self._store.find_flight(scanned.flight.fingerprint):
                earlier = self._store.load_contents(stored[0])
                contents = inherit_geotags(earlier, inherit_barcodes(earlier, contents))
            self._store.insert_flight(scanned.flight, contents)
            for file in task.files:
                file_tracking.register_scanned_file(self._store, file)
        self._counts.update(read=1, frames=scanned.frames)
        for file in task.files[1:]:  # a copy may have the telemetry that the first lacks
            self._refresh_flight(file, file.path)

    def _record_failure(self, video: Path, reason: object) -> None:
        log.warning("skipping %s: %s", video, reason)
        self._store_failure(video, reason)

    def _store_failure(self, video: Path, reason: object) -> None:
        self._failed[str(video)] = str(reason)
        with self._store.begin_write():
            self._store.record_failure(Path(os.path.realpath(video)), str(reason))


def _scan_flight(
    session: ScanSession, settings_hash: str, thumbnails: bool, task: _ScanTask, on_progress: ProgressCallback
) -> _ScannedFlight:
    session.stats.counts.clear()
    recorder = IllegibleTextRecorder()
    session.frame_callbacks = [recorder.record_frame]
    _, signs, _, coverage, route = scan_file(task.video, session, on_progress)
    thumbnail_signs = dict(enumerate(entry.sign for entry in signs)) if thumbnails else {}
    images = render_index_thumbnails(task.video, thumbnail_signs, session.settings.fps)
    if not file_tracking.is_unchanged(task.files[0]):  # a partial scan must not get the full file's fingerprint
        raise InputError("it changed while it was read; index it again when it is complete")
    if signs and (area := signs[0].sign.area):
        illegible = recorder.build_signs(area)
        signs += geotag_signs(illegible, route) if route else illegible
    contents = FlightContents(signs, images, _sample_waypoints(route, coverage.duration_s) if route else [])
    file = task.files[0]
    provenance = parse_mtime_s(file.stat_signature), ", ".join(describe_networks(session.settings))
    flight = Flight(
        file.fingerprint, file.path, settings_hash, *coverage, _describe_exclusions(session.settings), *provenance
    )
    return _ScannedFlight(flight, contents, session.stats.counts["frames decoded"])


def _sample_waypoints(route: Route, duration_s: float) -> list[Waypoint]:
    count = min(_MAX_WAYPOINTS, math.floor(duration_s / _WAYPOINT_STEP_S)) if math.isfinite(duration_s) else 0
    times_s = (duration_s * step / count for step in range(count))
    return [
        Waypoint(time_s, point.latitude, point.longitude)
        for time_s in times_s
        if (point := route.find_position(time_s))
    ]


def _describe_exclusions(settings: Settings) -> str:
    start_reason = f"it was read only from {settings.start_s:g} s" if settings.start_s else ""
    return "; ".join(filter(None, (start_reason, "only a part of each frame was read" if settings.crop else "")))
