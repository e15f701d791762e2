"""A dataset of real photos to crop examples from: the geometry of each word, and mined hard negatives."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signscout.model.characters import COMPONENTS_BY_CHARACTER, normalize_label
from signscout.model.photos.labels import Label, Photo, split_photos
from signscout.pipeline.box import Box

CENTRELINE_POINT_COUNT = 16
# Cap height as a fraction of an upper-case word's outline height. ICDAR 2015's outlines are looser than most.
_CAP_HEIGHT_FRACTIONS, _DEFAULT_CAP_HEIGHT_FRACTION = {"icdar2015": 0.62}, 0.72


class Word(NamedTuple):
    photo: Photo
    outline: np.ndarray
    text: str | None  # None if illegible or if the outline is unusable; "" for a hard negative
    centreline: np.ndarray  # (CENTRELINE_POINT_COUNT, 2): points at half the cap height
    down: np.ndarray  # at each centreline point, the vector from the cap line to the baseline

    @property
    def cap_px(self) -> float:
        return float(np.linalg.norm(self.down, axis=1).mean())

    @property
    def length_px(self) -> float:
        return float(np.linalg.norm(np.diff(self.centreline, axis=0), axis=1).sum())


class PhotoDataset:
    def __init__(self, photos: Sequence[Photo], mined_path: Path | None = None) -> None:
        """`mined_path` is the output of model.photos.mine for the unlabelled `photos`."""
        self.photos = list(photos)
        self.words_by_photo = {photo: [build_word(photo, label) for label in photo.labels] for photo in photos}
        self.hard_negatives: list[Word] = []
        by_name = {photo.path.name: photo for photo in photos}
        for entry in map(json.loads, mined_path.read_text().splitlines() if mined_path else ()):
            if photo := by_name.get(entry["file"]):
                self.hard_negatives += [_build_word_from_box(photo, Box(*box), "") for box in entry["clutter"]]
                self.words_by_photo[photo] += [_build_word_from_box(photo, Box(*box), None) for box in entry["print"]]
        self.words = [word for words in self.words_by_photo.values() for word in words if word.text]
        # Trained on single words only, the recognizer would learn that real text has no spaces.
        self.phrases = [phrase for words in self.words_by_photo.values() for phrase in _generate_phrases(words)]
        self.photos_without_text = [photo for photo, words in self.words_by_photo.items() if not words]


def get_collection_name(photo: Photo) -> str:
    """Return the collection of `photo`: icdar2015-1.zip and icdar2015-2.zip both belong to icdar2015."""
    return photo.source.split("-")[0]


def split_by_collection(photos: Sequence[Photo]) -> tuple[list[Photo], list[Photo]]:
    """Return the training and the validation `photos`. Validation takes the last photos of each collection."""
    names = dict.fromkeys(map(get_collection_name, photos))
    splits = [split_photos([photo for photo in photos if get_collection_name(photo) == name]) for name in names]
    training = [photo for subset, _ in splits for photo in subset]
    return training, [photo for _, subset in splits for photo in subset]


def build_word(photo: Photo, label: Label) -> Word:
    outline, text = label.outline, normalize_label(label.text or "")
    unusable = Word(photo, outline, None, outline, outline)
    if not text or len(outline) % 2 or not COMPONENTS_BY_CHARACTER.keys() >= set(text):
        return unusable
    point_count = len(outline) // 2
    top, bottom = _resample_polyline(outline[:point_count]), _resample_polyline(outline[: point_count - 1 : -1])
    along, down = top[-1] + bottom[-1] - top[0] - bottom[0], bottom - top
    has_descender, has_ascender = bool(set(text) & set("gjpqy")), bool(set(text) - set("acegmnopqrsuvwxyz.,"))
    cap_fraction = _CAP_HEIGHT_FRACTIONS.get(get_collection_name(photo), _DEFAULT_CAP_HEIGHT_FRACTION)
    cap_fraction *= (0.84 if has_descender else 1) * (1 if has_ascender else 1.25)
    middle = 0.5 - 0.09 * has_descender - 0.09 * (not has_ascender)
    word = Word(photo, outline, text, top + middle * down, cap_fraction * down)
    (x, y), (down_x, down_y) = along, down[CENTRELINE_POINT_COUNT // 2]
    is_upright = x * down_y - y * down_x > 0.4 * np.hypot(x, y) * np.hypot(down_x, down_y)
    is_plausible = is_upright and word.cap_px > 3 and 0.25 < word.length_px / word.cap_px / len(text) < 2.5
    return word if is_plausible else unusable


def _generate_phrases(words: Sequence[Word]) -> Iterator[Word]:
    """Yield each sequence of two or three adjacent `words` on a line, joined into a single Word."""
    phrases = legible = [word for word in words if word.text]
    for _ in range(2):
        phrases = [_join_words(phrase, word) for phrase in phrases for word in legible if _is_followed_by(phrase, word)]
        yield from phrases


def _is_followed_by(first: Word, second: Word) -> bool:
    cos, sin = (first.centreline[-1] - first.centreline[0]) / first.length_px
    x, y = second.centreline[0] - first.centreline[-1]
    along, across = (x * cos + y * sin) / first.cap_px, (y * cos - x * sin) / first.cap_px
    return -0.2 < along < 1.2 and abs(across) < 0.3 and 0.75 < second.cap_px / first.cap_px < 1.33


def _join_words(first: Word, second: Word) -> Word:
    """Return a Word with a straight centreline from `first` to `second`, like the detector's box."""
    centreline = np.linspace(first.centreline[0], second.centreline[-1], CENTRELINE_POINT_COUNT)
    down = np.linspace(first.down[0], second.down[-1], CENTRELINE_POINT_COUNT)
    outline = np.vstack([first.outline, second.outline])
    return Word(first.photo, outline, f"{first.text} {second.text}", centreline, down)


def _build_word_from_box(photo: Photo, box: Box, text: str | None) -> Word:
    centreline = np.linspace(
        box.transform_point(-box.width / 2, 0), box.transform_point(box.width / 2, 0), CENTRELINE_POINT_COUNT
    )
    down = np.tile(
        np.subtract(box.transform_point(0, box.height), box.transform_point(0, 0)), (CENTRELINE_POINT_COUNT, 1)
    )
    return Word(photo, np.array(box.add_margin(box.height / 2).compute_corners()), text, centreline, down)


def _resample_polyline(points: np.ndarray) -> np.ndarray:
    arc_lengths = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    sample_positions = np.linspace(0, arc_lengths[-1], CENTRELINE_POINT_COUNT)
    return np.column_stack([np.interp(sample_positions, arc_lengths, coordinates) for coordinates in points.T])
