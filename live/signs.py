"""Turns the tracks of one connection into `new`, `update` and `end` events, with one id for each sign."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from signscout.formats.event_log import END, NEW, UPDATE
from signscout.formats.geotag_history import GeotagHistory
from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign
from signscout.live.crops import CropDirectory
from signscout.live.events import Event, build_sign_fields
from signscout.live.register import CodeStatus, LiveRegister
from signscout.pipeline.scan import FinishedTracks, filter_reportable
from signscout.pipeline.settings import Settings
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD
from signscout.report.crops import CropWriter
from signscout.report.figures import Thumbnail
from signscout.report.thumbnails import crop_legible_thumbnail
from signscout.scanning import geotag_signs
from signscout.stock.results import DOUBTFUL

_MIN_ANNOUNCED_LENGTH = 3  # a shorter high-confidence word does not announce a sign whose other words are uncertain


class Sample(NamedTuple):
    """A processed frame, with when and where it was taken."""

    frame: Frame
    seen_at: str
    position: Position | None


class SignOptions(NamedTuple):
    settings: Settings
    register: LiveRegister | None = None
    only_codes: bool = False  # report only the signs that show a code
    crops: CropDirectory | None = None
    needs_thumbnails: bool = False


@dataclass
class _OpenSign:
    """A track that has been reportable and has not terminated."""

    sign: GeotaggedSign
    codes: list[CodeStatus] = field(default_factory=list)
    crop: bytes | None = None
    thumbnail: Thumbnail | None = None
    sign_id: str | None = None  # set by its `new` event
    published: tuple[str, set[CodeStatus]] | None = None  # the text and the codes of its last event


class SignEvents:
    def __init__(self, connection_id: str, options: SignOptions) -> None:
        self._options, self._sign_ids = options, (f"{connection_id}-{index}" for index in itertools.count())
        self._open_signs: dict[object, _OpenSign] = {}  # by track id
        self._geotags = GeotagHistory()

    def update_visible(self, visible: FinishedTracks, sample: Sample) -> Iterator[Event]:
        """Yield a `new` or an `update` for each of the tracks `visible` in `sample` that needs one."""
        tracks = _list_tracks(visible)
        self._geotags.add_frame(sample.frame.time_s, sample.position, sample.seen_at, (sign for _, sign, _ in tracks))
        for track_ids, sign, symbology in tracks:
            yield from self._merge_tracks(track_ids)
            if not (state := self._update_state(track_ids[0], sign, symbology, sample.frame)):
                continue
            if not state.sign_id:
                if _is_high_confidence(state) and self._is_selected(state):
                    yield self._build_event(NEW, state)
            elif state.published != (state.sign.sign.text, set(state.codes)):
                yield self._build_event(UPDATE, state)

    def end_tracks(self, finished: FinishedTracks) -> Iterator[Event]:
        """Yield an `end` for each of the tracks `finished`, after its `new` if it never reached high confidence."""
        reported_keys = {(sign.best_s, sign.box) for sign in finished.reported}  # without the signs that reappeared
        for track_ids, sign, symbology in _list_tracks(finished):
            yield from self._merge_tracks(track_ids)
            self._update_state(track_ids[0], sign, symbology, None)
            if not (state := self._open_signs.pop(track_ids[0], None)):
                continue
            is_reported = symbology or (sign.best_s, sign.box) in reported_keys
            if not state.sign_id and is_reported and self._is_selected(state):
                yield self._build_event(NEW, state)
            if state.sign_id:
                yield self._build_event(END, state)

    def _merge_tracks(self, track_ids: Sequence[object]) -> Iterator[Event]:
        """Leave one state for `track_ids`, which the tracker merged, under the first. End the other announced signs."""
        states = [self._open_signs.pop(track_id) for track_id in track_ids if track_id in self._open_signs]
        if states:
            self._open_signs[track_ids[0]], *merged = sorted(states, key=lambda state: not state.sign_id)
            yield from (self._build_event(END, state) for state in merged if state.sign_id)

    def _update_state(
        self, track_id: object, sign: TrackedSign, symbology: str | None, frame: Frame | None
    ) -> _OpenSign | None:
        """Store `sign`, with its images if `frame` is its best so far. Return None if it is not reportable."""
        if not (reportable := filter_reportable([sign], self._options.settings)):
            return None
        sign, options = reportable[0], self._options
        (geotagged,) = geotag_signs([GeotaggedSign(sign, symbology=symbology)], self._geotags)
        state = self._open_signs.setdefault(track_id, _OpenSign(geotagged))
        state.sign, state.codes = geotagged, options.register.match_sign(geotagged) if options.register else []
        if frame and frame.time_s == sign.best_s:
            state.crop = CropWriter.render_crop(sign, frame) if options.crops else None
            capital_px = statistics.median_low(word.box.height for word in sign.words)
            state.thumbnail = crop_legible_thumbnail(frame, sign.box, capital_px) if options.needs_thumbnails else None
        return state

    def _is_selected(self, state: _OpenSign) -> bool:
        return bool(state.codes) or not self._options.only_codes

    def _build_event(self, event_type: str, state: _OpenSign) -> Event:
        state.sign_id, state.published = state.sign_id or next(self._sign_ids), (state.sign.sign.text, set(state.codes))
        crops = self._options.crops
        crop_path = crops.save_crop(state.sign_id, state.crop) if crops and state.crop else None
        fields = build_sign_fields(event_type, state.sign_id, state.sign, state.codes, crop_path)
        return Event(fields, state.sign, state.thumbnail)


def _list_tracks(tracks: FinishedTracks) -> list[tuple[Sequence[object], TrackedSign, str | None]]:
    """Return the ids, the sign and the symbology of each track. A barcode's id is its value and first position."""
    return [
        *((track_ids, sign, None) for track_ids, sign in zip(tracks.track_ids, tracks.signs)),
        *(([(sign.text, sign.words[0].trajectory[0])], sign, symbology) for sign, symbology in tracks.barcodes),
    ]


def _is_high_confidence(state: _OpenSign) -> bool:
    sign = state.sign.sign
    confidences = [word.confidence for word in sign.words if len(word.alphanumeric_text) >= _MIN_ANNOUNCED_LENGTH]
    is_confirmed = any(status != DOUBTFUL for _, status in state.codes)
    return is_confirmed or max([sign.confidence, *confidences]) >= HIGH_CONFIDENCE_THRESHOLD
