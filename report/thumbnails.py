"""Crops each sign's thumbnail from its best frame, in a second decoding pass."""

from __future__ import annotations

import statistics
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Callable, Collection, Iterator, Mapping, TypeVar

from signscout.pipeline.box import Box, Region
from signscout.pipeline.stats import Stats
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.open_reader import open_reader
from signscout.query.question_matching import MIN_DISTINCTIVE_LENGTH, list_all_words
from signscout.report.figures import Thumbnail
from signscout.report.images import encode_jpeg, to_bgr

Image = TypeVar("Image")
_DEFAULT_PX, _MAX_PX, _QUALITY = 480, 1600, 75
_ASPECT, _WORD_ASPECT = 3 / 2, 5 / 2
LEGIBLE_PX, _SMALL_QUALITY = 18, 60  # the cap height and JPEG quality of an index's thumbnails
_MIN_WIDTH_CAPS = 16  # a page thumbnail's minimum width, in cap heights


def read_frames(video: Path, times_s: Collection[float], fps: float | None) -> Iterator[tuple[float, Frame]]:
    """Yield each of `times_s` with its frame of `video`, in order. A frame that fails to decode is skipped."""
    if times_s:
        with closing(open_reader(video, Stats(), exact=True, fps=fps)) as reader:
            yield from ((time_s, frame) for time_s in sorted(times_s) if (frame := reader.read_frame(time_s)))


class FrameRequests:
    """Collects what crops, labels and thumbnails need from `video`, so that one decoding pass serves them all."""

    def __init__(self, video: Path, fps: float | None) -> None:
        self.video, self._fps = video, fps
        self.frame_size: tuple[int, int] | None = None  # upright; known once a frame is decoded
        self._callbacks: dict[float, list[Callable[[Frame], object]]] = defaultdict(list)

    def add_callback(self, time_s: float, on_frame: Callable[[Frame], object]) -> None:
        self._callbacks[time_s].append(on_frame)

    def request_images(
        self, signs: Mapping[int, TrackedSign], render: Callable[[TrackedSign, Frame], Image]
    ) -> dict[int, Image]:
        """Return a dict that `decode_frames` fills, by sign id, with what `render` makes of each sign's best frame."""
        images: dict[int, Image] = {}

        def store_image(sign_id: int, frame: Frame) -> None:
            images[sign_id] = render(signs[sign_id], frame)

        for sign_id, sign in signs.items():
            self.add_callback(sign.best_s, partial(store_image, sign_id))
        return images

    def decode_frames(self) -> None:
        """Serve the pending requests. With none, the video is not opened."""
        for time_s, frame in read_frames(self.video, self._callbacks, self._fps):
            self.frame_size = frame.size
            for on_frame in self._callbacks[time_s]:
                on_frame(frame)
        self._callbacks.clear()


def crop_thumbnail(frame: Frame, region: Region, longest_px: int, quality: int = _QUALITY) -> Thumbnail:
    return Thumbnail(region, encode_jpeg(to_bgr(frame.crop_region(region), longest_px)[0], quality))


def render_page_thumbnail(sign: TrackedSign, frame: Frame) -> Thumbnail:
    """Return `sign` with its surroundings, at a resolution that keeps its smallest text legible."""
    capital_px = max(
        1.0, min((word.box.height for word in sign.words or list_all_words(sign)), default=sign.box.height)
    )
    width = max(1.3 * sign.box.width, 1.3 * _ASPECT * sign.box.height, _MIN_WIDTH_CAPS * capital_px)
    region = centre_region(sign.box, width, width / _ASPECT, frame.size)
    longest_px = round(max(region[2:]) * LEGIBLE_PX / capital_px)
    return crop_thumbnail(frame, region, min(_MAX_PX, max(_DEFAULT_PX, longest_px)))


def render_word_thumbnail(box: Box, frame: Frame) -> Thumbnail:
    """Return the word or line in `box`, with a little of its surroundings."""
    bounds = box.compute_bounds()
    width = max(1.3 * bounds.width, 2 * _WORD_ASPECT * bounds.height)
    return crop_thumbnail(frame, centre_region(bounds, width, width / _WORD_ASPECT, frame.size), _DEFAULT_PX)


def render_index_thumbnails(video: Path, signs: Mapping[int, TrackedSign], fps: float | None) -> dict[int, Thumbnail]:
    """Return a small thumbnail, by id, for each of `signs` that a search could find."""

    def render_thumbnail(sign: TrackedSign, frame: Frame) -> Thumbnail:
        capital_px = statistics.median_low(word.box.height for word in sign.words or list_all_words(sign))
        return crop_legible_thumbnail(frame, sign.box, capital_px)

    searchable = {
        sign_id: sign
        for sign_id, sign in signs.items()
        if sign.lines
        or any(len(word.alphanumeric_text) >= MIN_DISTINCTIVE_LENGTH for word in sign.low_confidence_words)
    }
    frames = FrameRequests(video, fps)
    thumbnails = frames.request_images(searchable, render_thumbnail)
    frames.decode_frames()
    return thumbnails


def crop_legible_thumbnail(frame: Frame, bounds: Region, capital_px: float) -> Thumbnail:
    """Return `bounds` of `frame` with a narrow margin, downscaled until capitals are `LEGIBLE_PX` high."""
    capital_px = max(1.0, capital_px)
    region = centre_region(bounds, bounds.width + 2 * capital_px, bounds.height + 2 * capital_px, frame.size)
    longest_px = min(_DEFAULT_PX, max(_DEFAULT_PX // 4, round(max(region[2:]) * LEGIBLE_PX / capital_px)))
    return crop_thumbnail(frame, region, longest_px, _SMALL_QUALITY)


def centre_region(bounds: Region, target_width: float, target_height: float, size: tuple[int, int]) -> Region:
    """Return a region of the target size, centred on `bounds` and clamped to a frame of `size`."""
    width, height = min(size[0], max(1, round(target_width))), min(size[1], max(1, round(target_height)))
    left = min(max(0, bounds.left + (bounds.width - width) // 2), size[0] - width)
    top = min(max(0, bounds.top + (bounds.height - height) // 2), size[1] - height)
    return Region(left, top, width, height)
