"""Collects the images for a check's rows: decoded frames for exceptions, and stored thumbnails for the other rows."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from signscout.catalog.records import Flight
from signscout.catalog.store import SignId, Store
from signscout.catalog.thumbnails import load_thumbnails, locate_video
from signscout.formats.files import ShortNames
from signscout.formats.sign_list import format_time
from signscout.pipeline.box import Box, Region
from signscout.pipeline.errors import InputError
from signscout.report.figures import ImageRegistry
from signscout.stock import page_figures
from signscout.stock.code_observations import FlightSet, ImageReference
from signscout.stock.flight_observations import is_photo
from signscout.stock.neighbours import UNOBSERVED, EstimatedSegment, FrameReference, SegmentEstimator
from signscout.stock.page_figures import DecodedFrame, SizedFigure
from signscout.stock.page_unmatched import UnmatchedFiles
from signscout.stock.results import EXCEPTIONS, Check

# These bound the page's size. Frames shrink as their count grows, but text crops keep their resolution.
_MAX_EXCEPTIONS, _MAX_THUMBNAIL_ROWS, _MAX_FRAMES = 5000, 1500, 2000
_MAX_SIDE_PX, _MAX_FULL_SIZE_FRAMES = 1600, 150
log = logging.getLogger("signscout")


@dataclass
class RowImages:
    figures: list[SizedFigure] = field(default_factory=list)
    missing_video: str = ""  # the name of the video if it could not be decoded
    # The remaining fields are for a code that was not observed.
    is_unobserved: bool = False
    segment: EstimatedSegment | None = None
    unmatched_indexes: list[int] = field(default_factory=list)  # into `unmatched_figures`, the most likely first


class _FrameRequest(NamedTuple):
    target: RowImages
    frame_ref: FrameReference
    build_figures: Callable[[DecodedFrame], list[SizedFigure]]


class CheckImages:
    def __init__(
        self,
        check: Check,
        references: Sequence[ImageReference | None],
        flights: FlightSet,
        names: ShortNames,
        fps: float | None,
    ) -> None:
        self.registry = ImageRegistry()
        self.unmatched_figures: list[SizedFigure] = []  # one for each file that matched no row
        self._check, self._references, self._names, self._fps = check, references, names, fps
        self._get_flights = cache(Store.load_flights)
        by_status, statuses = check.group_by_severity(), check.list_statuses()
        exceptions = [row for status, rows in by_status.items() if status in EXCEPTIONS for row in rows]
        # Observed rows come first, or a mostly unobserved register would use up their image budget.
        observed = [row for row in exceptions if statuses[row] not in UNOBSERVED][:_MAX_EXCEPTIONS]
        unobserved = [row for row in exceptions if statuses[row] in UNOBSERVED][: _MAX_EXCEPTIONS - len(observed)]
        self.rows = {row: RowImages() for row in observed}  # only the rows within the page's limits
        self.rows.update({row: RowImages(is_unobserved=True) for row in unobserved})
        self._add_decoded_frames(observed, unobserved, flights)
        frameless_rows = [row for row in observed if not self.rows[row].figures]
        row_budget = max(0, _MAX_THUMBNAIL_ROWS - len(frameless_rows))
        ok_rows = [row for status, rows in by_status.items() if status not in EXCEPTIONS for row in rows[:row_budget]]
        self.rows.update({row: RowImages() for row in ok_rows})
        self._add_stored_thumbnails([*frameless_rows, *ok_rows])

    def _add_decoded_frames(self, observed: Sequence[int], unobserved: Sequence[int], flights: FlightSet) -> None:
        requests = list(self._request_observations(observed))
        if not unobserved:
            self._serve_requests(requests)
            return
        unmatched = UnmatchedFiles(self._check, flights)
        file_images = [RowImages() for _ in unmatched.files]
        for images, file in zip(file_images, unmatched.files):
            caption = self._names[str(file.frame.flight.path)]
            requests.append(self._request_full_frame(images, file.frame, caption, (), file.text_height_px, True))
        estimator = SegmentEstimator(self._check, self._references, self._get_flights)
        segments = {row: estimator.estimate_segment(row) for row in unobserved}
        for row, segment in segments.items():
            if segment and unmatched.may_contain_unread_code(segment.best_frame.flight):
                requests += self._request_segment(self.rows[row], segment)
        self._serve_requests(requests)
        unmatched.files = [file for file, images in zip(unmatched.files, file_images) if images.figures]
        self.unmatched_figures = [figure for images in file_images for figure in images.figures]
        for row, segment in segments.items():
            estimated_frames = list(segment.frames) if segment else []
            self.rows[row].unmatched_indexes = unmatched.rank_files(self._check.codes[row].code, estimated_frames)

    def _request_observations(self, rows: Sequence[int]) -> Iterator[_FrameRequest]:
        for row in rows:
            if reference := self._references[row]:
                flight = self._get_flights(reference.store)[reference.sign_id.flight_id]
                build_figures = partial(page_figures.build_observation_figures, self.registry, reference=reference)
                yield _FrameRequest(
                    self.rows[row], FrameReference(reference.store, flight, reference.time_s), build_figures
                )

    def _request_segment(self, target: RowImages, segment: EstimatedSegment) -> Iterator[_FrameRequest]:
        target.segment = segment
        heights = [box.height for by_code in segment.frames.values() for boxes in by_code.values() for box in boxes]
        for frame_ref, boxes_by_code in segment.frames.items():
            label = frame_ref.flight.path.name if is_photo(frame_ref.flight) else format_time(frame_ref.time_s)
            boxes = [box for code_boxes in boxes_by_code.values() for box in code_boxes]
            caption, is_printed = " ".join([label, *boxes_by_code]), frame_ref == segment.best_frame
            yield self._request_full_frame(target, frame_ref, caption, boxes, max(heights, default=None), is_printed)

    def _request_full_frame(
        self,
        target: RowImages,
        frame_ref: FrameReference,
        caption: str,
        boxes: Sequence[Box],
        text_height_px: float | None,
        is_printed: bool,
    ) -> _FrameRequest:
        def build_figures(decoded: DecodedFrame) -> list[SizedFigure]:
            figure = page_figures.build_frame_figure(self.registry, decoded.image, boxes, caption, text_height_px)
            return [figure._replace(is_printed=is_printed)]

        return _FrameRequest(target, frame_ref, build_figures)

    def _serve_requests(self, requests: Sequence[_FrameRequest]) -> None:
        """Add the figures of `requests` to their targets, decoding each video once and storing each frame once."""
        by_flight: dict[tuple[Store, Flight], dict[float, list[int]]] = defaultdict(dict)
        frame_count = 0
        for index, (store, flight, time_s) in enumerate(request.frame_ref for request in requests):
            if frame_count < _MAX_FRAMES or time_s in by_flight.get((store, flight), ()):
                frame_count += time_s not in by_flight[store, flight]
                by_flight[store, flight].setdefault(time_s, []).append(index)
        max_side_px = round(_MAX_SIDE_PX * min(1.0, math.sqrt(_MAX_FULL_SIZE_FRAMES / max(1, frame_count))))
        figures: dict[int, list[SizedFigure]] = {}
        for (store, flight), by_time in by_flight.items():
            try:
                for time_s, decoded in self._decode_frames(store, flight, by_time, max_side_px):
                    figures.update({index: requests[index].build_figures(decoded) for index in by_time[time_s]})
            except (InputError, OSError) as error:
                log.warning("the page has no frames of %s: %s", flight.path, error)
                for index in (index for indexes in by_time.values() for index in indexes):
                    requests[index].target.missing_video = self._names[str(flight.path)]
        for index in sorted(figures):
            requests[index].target.figures += figures[index]

    def _decode_frames(
        self, store: Store, flight: Flight, times_s: Collection[float], max_side_px: int
    ) -> Iterator[tuple[float, DecodedFrame]]:
        video = locate_video(store, flight)
        from signscout.report.thumbnails import crop_thumbnail, read_frames

        for time_s, frame in read_frames(video, times_s, self._fps):
            image = crop_thumbnail(frame, Region(0, 0, *frame.size), max_side_px)
            yield time_s, DecodedFrame(frame, image, max_side_px / max(frame.size))

    def _add_stored_thumbnails(self, rows: Sequence[int]) -> None:
        """Add the index's thumbnails of the label and the item to each of `rows`."""
        by_store: dict[Store, dict[int, ImageReference]] = defaultdict(dict)
        for row in rows:
            if reference := self._references[row]:
                by_store[reference.store][row] = reference
        for store, references in by_store.items():
            sign_ids = {sign_id for reference in references.values() for sign_id in _group_boxes_by_sign(reference)}
            signs = {
                sign_id: store.load_signs(sign_id.flight_id, [sign_id.sign_index])[sign_id.sign_index].sign
                for sign_id in sign_ids
            }
            thumbnails = load_thumbnails(store, signs)
            for row, reference in references.items():
                for sign_id, boxes_by_role in _group_boxes_by_sign(reference).items():
                    if sign_id in thumbnails:
                        has_valid_boxes = reference.time_s == signs[sign_id].best_s  # they are of that frame only
                        figure = page_figures.build_thumbnail_figure(
                            self.registry, thumbnails[sign_id], boxes_by_role, has_valid_boxes
                        )
                        self.rows[row].figures.append(figure)


def _group_boxes_by_sign(reference: ImageReference) -> dict[SignId, dict[str, Sequence[Box]]]:
    """Return the boxes of `reference` by sign, and then by the role of their outlines."""
    boxes = {reference.sign_id: {"code": reference.boxes}}
    if reference.item_sign_id:
        boxes.setdefault(reference.item_sign_id, {})["item"] = reference.item_boxes
    return boxes
