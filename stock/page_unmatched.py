"""Finds the photos and videos that matched no row of a check. A code that was not read may be in one of them."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from signscout.catalog.records import Flight
from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import REGISTERED, CodeMatcher
from signscout.query.question_matching import list_all_words
from signscout.stock.code_observations import FlightSet, IndexedFlight
from signscout.stock.flight_observations import is_photo
from signscout.stock.neighbours import UNOBSERVED, FrameReference
from signscout.stock.results import DOUBTFUL, Check

_MAX_FILES, _MAX_TEXT_LENGTH, _MAX_SUGGESTIONS = 300, 500, 6
_MIN_SIMILARITY = 50  # percent


class UnmatchedFile(NamedTuple):
    frame: FrameReference  # the frame of its longest sign, or else its middle frame
    text: str  # the keys of all its words
    text_height_px: float | None  # of that sign


class UnmatchedFiles:
    def __init__(self, check: Check, flights: FlightSet) -> None:
        observed_rows = [
            check.codes[index] for index, status in enumerate(check.list_statuses()) if status not in UNOBSERVED
        ]
        # A row refers only to its best observation, so the other files of its code must be matched again.
        # A doubtful unregistered code may be a misread of the code that is missing, so it does not count.
        rows = [row for row in observed_rows if row.in_register or row.status != DOUBTFUL]
        matcher, row_videos = CodeMatcher([row.code for row in rows]), {row.video for row in rows}
        code_counts = [_count_codes(flights, indexed, matcher) for indexed in flights.indexed_flights]
        unmatched = [
            indexed
            for indexed, count in zip(flights.indexed_flights, code_counts)
            if not count and indexed.video not in row_videos
        ]
        self.files = list(map(_describe_file, unmatched[:_MAX_FILES]))
        self._has_one_code_per_file = not check.is_location_check and code_counts.count(1) > code_counts.count(2)
        self._multi_code_flights = {
            indexed.flight for indexed, count in zip(flights.indexed_flights, code_counts) if count > 1
        }

    def may_contain_unread_code(self, flight: Flight) -> bool:
        """Return whether an unread code may be in `flight`, beside other codes. It is not if each has its own file."""
        is_long_video = not is_photo(flight) and (flight in self._multi_code_flights or not self.files)
        return is_long_video or not self._has_one_code_per_file

    def rank_files(self, code: str, estimated_frames: Sequence[FrameReference]) -> list[int]:
        """Return the indexes of the files most likely to show `code`: by similar text, then by `estimated_frames`."""
        key, estimated_flights = Code.from_text(code).key, {frame.flight for frame in estimated_frames}
        texts = [file.text.ljust(len(key)) for file in self.files]  # or a short text would score as a full match
        similar = process.extract(key, texts, scorer=fuzz.partial_ratio, limit=None, score_cutoff=_MIN_SIMILARITY)
        estimated = [index for index, file in enumerate(self.files) if file.frame.flight in estimated_flights]
        indexes = dict.fromkeys([*(index for *_, index in similar), *estimated, *range(len(self.files))])
        return list(indexes)[:_MAX_SUGGESTIONS]


def _count_codes(flights: FlightSet, indexed: IndexedFlight, matcher: CodeMatcher) -> int:
    """Return how many of the codes of `matcher` the file `indexed` shows: 0, 1, or 2 for several."""
    codes = set()
    for observation in flights.iter_observations(indexed, matcher):
        if observation.match.match_type == REGISTERED:
            codes.add(observation.match.code)
            if len(codes) == 2:
                break
    return len(codes)


def _describe_file(indexed: IndexedFlight) -> UnmatchedFile:
    store, flight = indexed.store, indexed.flight
    texts = {
        tokens.sign_index: "".join(Code.from_text(word.text).key for word in tokens.words)
        for tokens in store.load_sign_tokens(indexed.flight_id)
    }
    if not texts:
        return UnmatchedFile(
            FrameReference(store, flight, 0.0 if is_photo(flight) else flight.duration_s / 2), "", None
        )
    sign_index = max(texts, key=lambda index: len(texts[index]))
    sign = store.load_signs(indexed.flight_id, [sign_index])[sign_index].sign
    text_height_px = statistics.median(word.box.height for word in list_all_words(sign))
    text = "".join(texts.values())[:_MAX_TEXT_LENGTH]
    return UnmatchedFile(FrameReference(store, flight, sign.best_s), text, text_height_px)
