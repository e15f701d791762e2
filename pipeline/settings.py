"""A scan's settings. The CLI's flags and the API's keywords are both validated here."""

from __future__ import annotations

import math
import os
import re
from numbers import Integral, Real
from pathlib import Path
from typing import Callable, Collection, Iterable, NamedTuple, Sequence, Union

from signscout.pipeline import defaults
from signscout.pipeline.box import Region
from signscout.pipeline.effort import EFFORTS, Effort
from signscout.pipeline.errors import InputError

MIN_CONFIDENCE = 0.5  # for a sign to be reported; most signs below it are false positives or misrecognized
RUNTIMES = ("onnx", "torch")
Crop = Sequence[Union[int, str]]  # left, top, width and height, each in pixels or as "25%" of the frame
WordSelector = Callable[[Sequence[str]], Collection[int]]  # maps a sign's printed words to the indices to retain


class Expected(NamedTuple):
    """The vocabulary and the pattern that the user supplied."""

    words: frozenset[str]  # in upper case, without punctuation
    split_word: Callable[[str], list[str]]  # splits a printed word at its hyphens and slashes
    matches_pattern: Callable[[str], bool]  # whether a printed word matches the pattern
    pattern: str = ""


class Settings(NamedTuple):
    effort: Effort = EFFORTS["normal"]
    threads: int = 1
    start_s: float = 0.0
    end_s: float = math.inf
    crop: Crop | None = None
    time_limit_s: float | None = None
    runtime: str = defaults.RUNTIME
    weights: Path | None = None
    min_confidence: float = MIN_CONFIDENCE
    expected: Expected | None = None
    only: WordSelector | None = None
    fps: float | None = None  # of a raw stream, which has no timestamps
    barcodes: bool = False
    telemetry: Path | None = None  # a log of positions
    telemetry_offset_s: float | None = None  # from its first position to the start of the video
    use_idle_cores: bool = False  # to decode a file at a fixed interval; the results are the same


def build_settings(
    effort: str | None = None,
    start: float = 0.0,
    end: float | None = None,
    crop: Crop | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    runtime: str | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    fps: float | None = None,
    barcodes: bool = False,
) -> Settings:
    """Return Settings for the API's keyword arguments. Raise InputError for an invalid value."""
    effort = str(effort or os.environ.get("SIGNSCOUT_EFFORT") or defaults.EFFORT).lower()
    end, runtime = math.inf if end is None else end, runtime or defaults.RUNTIME
    _require_valid(effort in EFFORTS, f"effort must be low, medium, normal or high, got {effort!r}")
    _require_valid(runtime in RUNTIMES, f"runtime must be onnx or torch, got {runtime!r}")
    _require_valid(
        threads is None or (isinstance(threads, Integral) and threads > 0),
        f"threads must be a positive integer, got {threads!r}",
    )
    _require_valid(isinstance(start, Real) and 0 <= start < math.inf, f"start must be 0 or more seconds, got {start!r}")
    _require_valid(
        isinstance(end, Real) and end > start, f"end must be a number greater than start={start!r}, got {end!r}"
    )
    if time_limit is not None:
        _require_valid(
            isinstance(time_limit, Real) and time_limit > 0, f"time_limit must be above 0, got {time_limit!r}"
        )
    is_probability = isinstance(min_confidence, Real) and 0 <= min_confidence <= 1
    _require_valid(is_probability, f"min_confidence must be from 0 to 1, got {min_confidence!r}")
    is_frame_rate = fps is None or (isinstance(fps, Real) and 0 < fps < math.inf)
    _require_valid(is_frame_rate, f"fps must be a number above 0, got {fps!r}")
    return Settings(
        effort=EFFORTS[effort],
        threads=int(threads or 1),
        start_s=start,
        end_s=end,
        crop=_validate_crop(crop),
        time_limit_s=time_limit,
        runtime=runtime,
        min_confidence=min_confidence,
        fps=fps,
        barcodes=bool(barcodes),
        use_idle_cores=threads is None,
    )


def validate_strings(value: object, parameter_name: str) -> list[str]:
    """Return `value` as a list of strings. Raise InputError, naming `parameter_name`, if it is anything else."""
    strings = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else None
    if strings is None or not all(isinstance(string, str) for string in strings):
        raise InputError(f'{parameter_name} must be a list of strings, such as ["LIBRARY", "137"], got {value!r:.80}')
    return strings


def resolve_crop(crop: Crop, size: tuple[int, int]) -> Region:
    """Return `crop` in pixels, for a frame of `size`."""
    left, top, width, height = (
        float(side[:-1]) * frame_side / 100 if isinstance(side, str) else int(side)
        for side, frame_side in zip(crop, 2 * size)
    )
    # Rounding the edges, not the lengths, keeps 33.3% and 66.7% inside the frame.
    right, bottom = round(left + width), round(top + height)
    return Region(round(left), round(top), max(1, right - round(left)), max(1, bottom - round(top)))


def _validate_crop(crop: Crop | None) -> Crop | None:
    if crop is None:
        return None
    sides = tuple(crop) if hasattr(crop, "__len__") and not isinstance(crop, str) else ()
    values = [_parse_crop_value(side) for side in sides]
    is_valid = len(sides) == 4 and min(values) >= 0 < min(values[2:])
    _require_valid(is_valid, f"crop must be (left, top, width, height), in pixels or as '25%', got {crop!r}")
    return sides


def _parse_crop_value(side: object) -> float:
    """Return the number in `side`, or a negative value if it is neither a pixel count nor a percentage."""
    if isinstance(side, str) and re.fullmatch(r"(\d+\.?\d*|\.\d+)%", side):
        return float(side[:-1])
    return int(side) if isinstance(side, Integral) else -1


def _require_valid(is_valid: bool, message: str) -> None:
    if not is_valid:
        raise InputError(message)
