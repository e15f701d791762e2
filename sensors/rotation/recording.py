"""Locates and opens a recording's events, camera calibration and windows."""

import csv
import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signscout.formats.files import read_text
from signscout.pipeline.errors import InputError
from signscout.sensors.rotation import event_files
from signscout.sensors.rotation.calibration import read_camera
from signscout.sensors.rotation.camera import Camera
from signscout.sensors.rotation.events import Window

WINDOW_COLUMNS = ("window_id", "t_start_us", "t_end_us")
_EVENT_FILES, _CALIBRATIONS = ("events.h5", "events.txt"), ("calibration.yaml", "calibration.yml", "calib.txt")


class RecordingOptions(NamedTuple):
    """Command-line options, which override the files in the recording's directory."""

    calibration: Path | None = None
    camera: str | None = None
    sensor_size: tuple[int, int] | None = None
    windows: Path | None = None
    window_ms: float | None = None


class Recording(NamedTuple):
    events_file: Path
    camera: Camera
    windows: list[Window] | float  # or their length, in milliseconds
    files: list[Path]  # the input files, which no output may overwrite


def open_recording(path: Path, options: RecordingOptions) -> Recording:
    """Return the recording at `path`, a directory or an event file. Parts not in `options` come from its directory."""
    if not path.exists():
        raise InputError(f"there is no file or directory {path}")
    directory, events_file = (path, _find_event_file(path)) if path.is_dir() else (path.parent, path)
    calibration = options.calibration or _find_first_file(directory, _CALIBRATIONS)
    if not calibration:
        raise InputError(f"{directory} has no {' or '.join(_CALIBRATIONS)}; give a file with --calibration")
    mask, windows = directory / "valid_mask.npy", options.windows or directory / "windows.csv"
    sizes = {str(events_file): event_files.read_sensor_size(events_file), str(mask): _read_mask_size(mask)}
    if options.sensor_size:
        sizes = {"--sensor-size": options.sensor_size}
    camera = read_camera(calibration, next(filter(None, sizes.values()), None), options.camera)
    for source, size in sizes.items():
        if size and size != (camera.width, camera.height):
            sensor = f"{camera.width} x {camera.height}"
            raise InputError(f"{calibration} gives a sensor of {sensor}, but {source} gives {size[0]} x {size[1]}")
    if not (options.window_ms or options.windows or windows.exists()):
        raise InputError(f"{directory} has no windows.csv; give the windows' length with --window-ms, such as 20")
    files = [events_file, calibration, mask, windows, *(directory / name for name in (*_EVENT_FILES, *_CALIBRATIONS))]
    return Recording(events_file, camera, options.window_ms or _read_windows(windows), files)


def _find_event_file(directory: Path) -> Path:
    if standard_file := _find_first_file(directory, _EVENT_FILES):
        return standard_file
    names = sorted(path.name for path in directory.glob("[!.]*") if path.suffix.lower() in event_files.BINARY_SUFFIXES)
    if len(names) > 1:
        raise InputError(
            f"{directory} contains several recordings, such as {names[0]} and {names[1]}; give one of them"
        )
    if not names:
        raise InputError(f"{directory} has no events.h5, events.txt, or RAW, DAT, AEDAT4 or HDF5 file")
    return directory / names[0]


def _find_first_file(directory: Path, names: tuple[str, ...]) -> Path | None:
    return next((directory / name for name in names if (directory / name).exists()), None)


def _read_mask_size(path: Path) -> tuple[int, int] | None:
    if not path.exists():
        return None
    try:
        height, width = np.lib.format.open_memmap(path, "r").shape
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a two-dimensional NumPy array: {error}") from error
    return width, height


def _read_windows(path: Path) -> list[Window]:
    lines = re.sub("[;\t]", ",", read_text(path, "list of windows", limit_mb=64)).splitlines()
    rows = [
        (line_number, _parse_cells(line, f"{path}, line {line_number}")) for line_number, line in enumerate(lines, 1)
    ]
    rows = [(line_number, row) for line_number, row in rows if any(row)]
    if not rows or not set(WINDOW_COLUMNS) <= set(rows[0][1]):
        raise InputError(f"{path} must start with the header {','.join(WINDOW_COLUMNS)}")
    header, windows = rows[0][1], []
    for line_number, row in rows[1:]:
        cells = [dict(zip(header, row)).get(name, "") for name in WINDOW_COLUMNS]
        if any(row[len(header) :]) or not all(re.fullmatch(r"[-+]?\d{1,18}(\.0{1,2})?", cell) for cell in cells):
            raise InputError(
                f"{path}, line {line_number}: expected three integers, got {lines[line_number - 1][:60]!r}"
            )
        windows.append(Window(*(int(Decimal(cell)) for cell in cells)))
    return windows


def _parse_cells(line: str, location: str) -> list[str]:
    """Return the CSV cells of `line`. Lines are parsed separately, so an unclosed quote affects only its own."""
    try:
        return [cell.strip().lower() for cell in next(csv.reader([line], strict=True))]
    except csv.Error as error:
        raise InputError(f"{location}: a quote is not closed, or a cell is too long, in {line[:60]!r}") from error
