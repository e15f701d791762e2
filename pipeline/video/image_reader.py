"""Reads an image with Pillow, one frame per page. Scanning a video never imports this module."""

from __future__ import annotations

import importlib
import itertools
import struct
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Iterator

from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from signscout.pipeline.errors import InputError
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.corruption import CorruptionLog
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.pillow_conversion import convert_to_frame
from signscout.pipeline.video.source import RAW_SUFFIXES

# Higher limits accept larger images, but need more memory than a Pi has.
MAX_SIDE_PX, MAX_PIXELS = 16384, 70_000_000
PAGE_INTERVAL_S = 1.0  # page n of a file, counted from 0, is at n seconds
_LAST_PAGE_DURATION_S = 0.04  # a single image lasts as long as one video frame
_SUBFILE_TYPE, _OVERVIEW_OR_MASK = 254, 0b101  # TIFF's NewSubfileType tag, and its bits for a non-page image
# Pillow and its plugins raise all of these for a corrupt file.
DECODE_ERRORS = (OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, RuntimeError, struct.error)


def open_image(file: IO[bytes], image_format: str, path: Path) -> ImageFile.ImageFile | None:
    """Return the image in `file`, with only its header read.

    Return None if FFmpeg should read it: an animation, or a pixel layout that Pillow does not support.
    """
    try:
        with suppress_warnings():
            image = _load_plugin(image_format)(file)
            if image_format in ("Gif", "Png") and getattr(image, "is_animated", False):
                return None
            if _is_planar_16_bit(image):
                return None
    except (*DECODE_ERRORS, Image.DecompressionBombError) as error:
        if image_format in ("Heif", "Avif"):  # FFmpeg would silently decode only one tile
            raise InputError(f"cannot read the image {path}: {' '.join(str(error).split())}") from error
        return None
    _validate_size(image, path)
    return image


def has_multiple_pages(tiff: IO[bytes]) -> bool:
    """Return whether `tiff` has a second page, which FFmpeg would ignore.

    This reads only the IFDs, so it also works for pixel layouts that Pillow does not support.
    """
    tiff.seek(0)
    header, offsets = tiff.read(16), set()
    with suppress_warnings(), suppress(*DECODE_ERRORS):
        tags = TiffImagePlugin.ImageFileDirectory_v2(header if b"+" in header[:4] else header[:8])  # + marks BigTIFF
        while tags.next and tags.next not in offsets:
            offsets.add(tiff.seek(tags.next))
            tags.load(tiff)
            if len(offsets) > 1 and not tags.get(_SUBFILE_TYPE, 0) & _OVERVIEW_OR_MASK:
                return True
    return False


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Suppress Pillow's warnings about unusual metadata, because the library must print nothing."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _load_plugin(image_format: str) -> type[ImageFile.ImageFile]:
    """Return Pillow's class for `image_format`.

    `Image.open` is avoided: it has a separate size limit, and needs HEIF to be registered globally.
    """
    module = "pi_heif" if image_format == "Heif" else f"PIL.{image_format}ImagePlugin"
    return getattr(importlib.import_module(module), f"{image_format}ImageFile")


def _is_planar_16_bit(image: Image.Image) -> bool:
    """Return whether `image` is an uncompressed planar 16-bit TIFF, which Pillow decodes incorrectly."""
    tags = getattr(image, "tag_v2", {})
    is_planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2 and image.info.get("compression") == "raw"
    return is_planar and image.mode.startswith("RGB") and max(tags[ExifTags.Base.BitsPerSample]) > 8


def _validate_size(image: Image.Image, path: Path) -> None:
    width, height = image.size
    if max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels, and {MAX_SIDE_PX} a side"
        raise InputError(f"{path} has {width} x {height} pixels; the limit for an image is {limit}")


class ImageReader:
    """Decodes a page on every request, and caches no pixels."""

    def __init__(self, path: Path, file: IO[bytes], image: ImageFile.ImageFile, stats: Stats) -> None:
        self._path, self._file, self._image, self._stats = path, file, image, stats
        self.corruption = CorruptionLog(path, is_image=True)
        self._page_indices = list(self._find_page_indices())
        self.times_s = [index * PAGE_INTERVAL_S for index in range(len(self._page_indices))]
        self.duration_s = self.times_s[-1] + _LAST_PAGE_DURATION_S

    def close(self) -> None:
        self._file.close()

    def read_frame(self, time_s: float) -> Frame | None:
        """Return the page at `time_s`, or None if none of it can be decoded."""
        index = min(max(0, round(time_s / PAGE_INTERVAL_S)), len(self._page_indices) - 1)
        with self._stats.time_stage("decode"), suppress_warnings():
            try:
                frame = convert_to_frame(self._decode_page(index), self.times_s[index])
            except DECODE_ERRORS:
                self.corruption.report_time(self.times_s[index])
                return None
        self._stats.counts["frames decoded"] += 1
        return frame

    def _decode_page(self, index: int) -> Image.Image:
        self._file.seek(0)
        image = type(self._image)(self._file)
        image.seek(self._page_indices[index])
        _validate_size(image, self._path)
        if image.format == "JPEG":
            image.draft("YCbCr", image.size)  # the native colour space, without a round trip through RGB
        if image.tile:  # Pillow 13 discards the rows of a truncated file unless the caller allocated the buffer
            image.im = Image.new(image.mode, getattr(image, "_tile_size", None) or image.size, None).im
        try:
            image.load()
        except OSError:
            image.tile = []  # marks decoding as complete, which preserves the rows before the corruption
            if not Image.Image.getbbox(image):
                raise
            self.corruption.report_time(self.times_s[index])
        return image

    def _find_page_indices(self) -> Iterator[int]:
        yield 0
        if self._path.suffix.lower() in RAW_SUFFIXES:  # a raw file's remaining images are more previews, or sensor data
            return
        with suppress_warnings():
            for index in itertools.count(1):
                try:
                    self._image.seek(index)
                except EOFError:  # there is no such page
                    return
                except DECODE_ERRORS:
                    self.corruption.report_time(index * PAGE_INTERVAL_S)
                    return
                if not getattr(self._image, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & _OVERVIEW_OR_MASK:
                    yield index
