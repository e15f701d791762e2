"""Reads events in chunks, from the file formats of event cameras and data sets."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from signscout.pipeline.errors import InputError
from signscout.sensors.rotation import ecf
from signscout.sensors.rotation.events import Events
from signscout.sensors.rotation.raw_header import read_raw_header

_HDF5_SUFFIXES = (".h5", ".hdf5")
_FAERY_TYPES: dict[str, Any] = {".raw": "evt", ".dat": "dat", ".aedat4": "aedat", ".aedat": "aedat"}
BINARY_SUFFIXES = (*_HDF5_SUFFIXES, *_FAERY_TYPES)
_UNKNOWN_SIZE = (65535, 65535)  # faery returns this if a file's header has no size
_CHUNK_EVENTS = 2**17
_EVENT_LINE = r"\s*([-+]?[\d.]+([eE][-+]?\d+)?(\s+|$)){4}"
_BYTES_PER_EVENT = 8  # an approximate upper bound, to estimate progress: faery does not report its file position

ProgressCallback = Callable[[float], None]


def read_events(path: Path, progress: ProgressCallback) -> Iterator[Events]:
    readers = dict.fromkeys(_HDF5_SUFFIXES, _read_hdf5_chunks) | dict.fromkeys(_FAERY_TYPES, _read_faery_chunks)
    with _convert_read_errors(path):
        yield from readers.get(path.suffix.lower(), _read_text_chunks)(path, progress)


def read_sensor_size(path: Path) -> tuple[int, int] | None:
    """Return the (width, height) in the header of `path`, or None if it has none."""
    with _convert_read_errors(path):
        if path.suffix.lower() in _FAERY_TYPES:
            size = _open_faery_stream(path).dimensions()
            return None if size == _UNKNOWN_SIZE else size
        if path.suffix.lower() in _HDF5_SUFFIXES:
            with h5py.File(path, "r", locking=False) as file:
                if sides := re.search(r"(\d+)x(\d+)", str(file.attrs.get("geometry"))):
                    return int(sides[1]), int(sides[2])
    return None


@contextmanager
def _convert_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text, and its name does not end in {', '.join(BINARY_SUFFIXES)}") from error
    except (InputError, ModuleNotFoundError):
        raise
    except Exception as error:  # faery raises plain Exception
        raise InputError(f"cannot read {path}: {ascii(str(error))[1:-1]}") from error


def _open_faery_stream(path: Path) -> Any:
    """Return a faery stream for `path`: Prophesee's RAW or DAT, or iniVation's AEDAT4."""
    import faery

    file_type = _FAERY_TYPES[path.suffix.lower()]
    version, size = read_raw_header(path)[:2] if file_type == "evt" else (None, None)
    fallbacks: dict[str, Any] = {"dimensions_fallback": size or _UNKNOWN_SIZE, "version_fallback": version}
    return faery.events_stream_from_file(path, file_type=file_type, **fallbacks)


def _read_faery_chunks(path: Path, progress: ProgressCallback) -> Iterator[Events]:
    size, count = path.stat().st_size, 0
    zero_us = read_raw_header(path).zero_us if path.suffix.lower() == ".raw" else 0
    for events in _open_faery_stream(path):
        if not count:  # like Metavision, drop the events before the first TIME_HIGH word
            events = events[np.maximum.accumulate(events["t"]) >= zero_us]
        count += len(events)
        progress(1 - np.exp(-2 * count * _BYTES_PER_EVENT / size))
        yield Events(events["x"], events["y"], events["t"].astype(np.int64) - zero_us, events["on"])


def _read_hdf5_chunks(path: Path, progress: ProgressCallback) -> Iterator[Events]:
    with h5py.File(path, "r", locking=False) as file:
        if "CD/events" in file:
            yield from _read_prophesee_chunks(file["CD/events"], progress)
            return
        # DSEC calls the time t, and counts it from t_offset.
        is_dsec = "events/t" in file and "events/t_us" not in file
        names = ("x", "y", "t" if is_dsec else "t_us", "p")
        offset_us = np.int64(np.ravel(file["t_offset"])[0] if is_dsec and "t_offset" in file else 0)
        columns = [file.get(f"events/{name}") for name in names]
        for name, column in zip(names, columns):
            if not isinstance(column, h5py.Dataset) or column.ndim != 1:
                raise InputError(f"{path} has no one-dimensional dataset /events/{name}, and no /CD/events")
        lengths = [len(column) for column in columns]
        if len(set(lengths)) > 1:
            raise InputError(f"{path}: x, y, {names[2]} and p differ in length: {', '.join(map(str, lengths))}")
        if not all(h5py.h5z.filter_avail(code) for column in columns for code in _list_filters(column)):
            import hdf5plugin  # noqa: F401  # importing it registers Blosc, which DSEC uses, and others
        for start in range(0, lengths[0], _CHUNK_EVENTS):
            progress(start / lengths[0])
            x, y, t_us, p = (column[start : start + _CHUNK_EVENTS] for column in columns)
            yield Events(x, y, t_us + offset_us if offset_us else t_us, p)


def _list_filters(dataset: h5py.Dataset) -> list[int]:
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]


def _read_prophesee_chunks(dataset: h5py.Dataset, progress: ProgressCallback) -> Iterator[Events]:
    compressed = ecf.HDF5_FILTER in _list_filters(dataset)
    step = dataset.chunks[0] if compressed else _CHUNK_EVENTS
    for start in range(0, len(dataset), step):
        progress(start / len(dataset))
        if compressed:
            yield ecf.decode_chunk(dataset.id.read_direct_chunk((start,))[1], min(step, len(dataset) - start))
        else:
            events = dataset[start : start + step]
            yield Events(events["x"], events["y"], events["t"], events["p"])


def _read_text_chunks(path: Path, progress: ProgressCallback) -> Iterator[Events]:
    """Yield the events of `path`, whose lines are seconds, x, y and polarity."""
    size, bytes_read, lines_before = path.stat().st_size, 0, 0
    with path.open(encoding="utf-8-sig") as file:
        while lines := list(islice(file, _CHUNK_EVENTS)):
            if data_lines := [line for line in lines if line.lstrip()[:1] not in ("", "#")]:
                try:
                    seconds, x, y, p = np.loadtxt(data_lines, ndmin=2).T
                except ValueError:
                    invalid = next((line for line in data_lines if not re.fullmatch(_EVENT_LINE, line)), data_lines[0])
                    location = f"{path}, line {lines_before + lines.index(invalid) + 1}"
                    raise InputError(f"{location}: expected seconds, x, y and polarity, got {invalid[:60]!r}") from None
                if not lines_before:
                    _check_seconds(seconds, path)
                yield Events(x, y, np.rint(seconds * 1e6), p)
            bytes_read, lines_before = bytes_read + sum(map(len, lines)), lines_before + len(lines)
            progress(bytes_read / size)


def _check_seconds(times: np.ndarray, path: Path) -> None:
    """Raise InputError if `times` look like microseconds. Times in seconds are fractional and close together."""
    span = times[-1] - times[0]
    if span > 0 and ((times == times.round()).all() or span > 0.1 * max(len(times), 1000)):
        raise InputError(
            f"{path}: the times run from {times[0]:.0f} to {times[-1]:.0f}, so they look like microseconds; "
            "the first column must be in seconds"
        )
