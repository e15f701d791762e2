"""Reduces a linear image of any size to the few thousand pixels that the estimators use."""

from typing import NamedTuple

import numpy as np

from signscout.pipeline.errors import InputError

SIDE = 64
CUBE_BLACK_LEVEL = 2048
_CUBE_CORNER = (1049 / 1732, 2049 / 2601)  # the SpyderCube's first row and column, as image fractions
_CUBE_SATURATION_MARGIN = 2
_GRID_OFFSETS = (0.125, 0.375, 0.625, 0.875)  # more samples reduce the variance for a large image, at 2 ms each
_CLIPPING_FRACTION = 0.98  # above this fraction of the peak, a pixel may be clipped whatever the saturation level
_MIN_UNCLIPPED = 16
_MAX_DARK_FRACTION = 0.1  # the fraction of pixels under half the black level that noise can explain


class PreprocessingOptions(NamedTuple):
    black_level: float | None = None
    saturation: float | None = None  # before the black level is subtracted
    mask: np.ndarray | None = None  # True where pixels may be used; resized to the image
    cube: bool = False

    def resolve_levels(self, image: np.ndarray) -> tuple[float, float]:
        black, saturation = self.black_level, self.saturation
        if self.cube:
            black = CUBE_BLACK_LEVEL if black is None else black
            as_stored = image[..., ::-1] if image.strides[2] < 0 else image  # max() is slow with negative strides
            saturation = saturation or float(as_stored.max()) - _CUBE_SATURATION_MARGIN
        return black or 0.0, saturation or np.inf


class PixelSample(NamedTuple):
    """The usable pixels of one sampling grid over an image."""

    colours: np.ndarray  # (n, 3), above 0 and at most 1
    edges: np.ndarray  # (n, 3): the mean absolute difference from the usable neighbours
    rows: np.ndarray  # (n,): 0 at the top, and 1 at the bottom

    @property
    def contrast(self) -> np.ndarray:
        return self.edges.sum(axis=1) / self.colours.sum(axis=1)


def sample_pixels(image: np.ndarray, preprocessing: PreprocessingOptions, name: str) -> list[PixelSample]:
    """Return samples of `image`, which errors call `name`. As in the training thumbnails, pixels are point-sampled:
    area averaging would mix the colours of different surfaces.
    """
    _validate_image(image, name)
    black, saturation = preprocessing.resolve_levels(image)
    is_large = min(image.shape[:2]) >= 2 * SIDE
    samples = []
    for offset in _GRID_OFFSETS if is_large else [0.5]:
        rows, columns = (_compute_block_indices(length, offset, 2 if is_large else 1) for length in image.shape[:2])
        blocks = np.array([image[np.ix_(y, x)] for y in rows for x in columns], np.float32)
        blocks = np.asfortranarray(blocks.transpose(1, 2, 0, 3))  # much faster for sums over channels and blocks
        allowed = _sample_mask((rows[0] + 0.5) / image.shape[0], (columns[0] + 0.5) / image.shape[1], preprocessing)
        levels = blocks.mean(axis=2)
        _check_black_level(levels.mean(axis=2)[allowed], black, name)
        colours, clipped = levels - black, ~(blocks.max(axis=(2, 3)) < saturation)
        is_nonzero = np.abs(blocks).max(axis=3).min(axis=2) > 0
        valid = allowed & is_nonzero & (colours.min(axis=2) > 0) & np.isfinite(colours).all(axis=2)
        if (valid & ~clipped).any():
            samples.append(_build_sample(colours / colours[valid].max(), valid & ~clipped))
    if not samples:
        raise InputError(f"{name} has no usable pixel: all are masked, saturated, or at or below the black level")
    if not any(np.ptp(sample.colours, axis=1).any() for sample in samples):
        raise InputError(f"{name} is grey: its three channels are equal, so the light's colour cannot be estimated")
    return samples


def _validate_image(image: np.ndarray, name: str) -> None:
    if image.ndim == 2 or image.shape[2:] == (1,):
        raise InputError(f"{name} is grey: it has one channel, and the light's colour needs three")
    if image.shape[2:] != (3,) or not image.size or image.dtype.kind not in "iuf":
        raise InputError(f"{name} must be RGB numbers of shape (height, width, 3), got {image.dtype} {image.shape}")
    if image.dtype.itemsize == 1:
        raise InputError(f"{name} has 8 bits, so it is gamma-encoded and white-balanced; give the raw or 16-bit file")


def _check_black_level(levels: np.ndarray, black: float, name: str) -> None:
    levels = levels[levels > 0]
    if (dark_count := np.count_nonzero(levels < black / 2)) > _MAX_DARK_FRACTION * len(levels):
        raise InputError(
            f"{name} has {dark_count / len(levels):.0%} of its pixels far below the black level of {black:g}; "
            "was it subtracted already?"
        )


def _compute_block_indices(length: int, offset: float, block_size: int) -> np.ndarray:
    """Return the pixel indices (block_size, sample count) of each sample's block, along an axis of `length`."""
    count = min(length, SIDE)
    starts = ((np.arange(count) + offset) * length / count).astype(int).clip(0, length - block_size)
    return starts + np.arange(block_size)[:, None]


def _sample_mask(rows: np.ndarray, columns: np.ndarray, preprocessing: PreprocessingOptions) -> np.ndarray:
    allowed = np.ones((len(rows), len(columns)), bool)
    if (mask := preprocessing.mask) is not None:
        allowed &= mask[np.ix_((rows * mask.shape[0]).astype(int), (columns * mask.shape[1]).astype(int))]
    if preprocessing.cube:
        allowed[np.ix_(rows >= _CUBE_CORNER[0], columns >= _CUBE_CORNER[1])] = False
    return allowed


def _build_sample(colours: np.ndarray, usable: np.ndarray) -> PixelSample:
    unclipped = usable & (colours.max(axis=2) < _CLIPPING_FRACTION)
    if unclipped.sum() >= _MIN_UNCLIPPED:  # in a uniform image, all pixels are near the peak
        usable = unclipped
    height, width = usable.shape
    rows, columns = np.nonzero(usable)
    # With a one-pixel border, a pixel's eight neighbours are at fixed offsets in the flattened image.
    indices = (rows + 1) * (width + 2) + columns + 1
    flat = np.zeros(((height + 2) * (width + 2), 3), np.float32)
    flat[indices] = centres = colours[usable]
    offsets = np.array([dy * (width + 2) + dx for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx])
    neighbours = flat.take(indices + offsets[:, None], axis=0)
    present = neighbours > 0
    edges = (np.abs(neighbours - centres) * present).sum(axis=0) / np.maximum(present.sum(axis=0, dtype=np.float32), 1)
    return PixelSample(np.asfortranarray(centres), np.asfortranarray(edges), rows / max(height - 1, 1))
