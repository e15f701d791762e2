"""Finds the video and image files in directories."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path
from typing import Iterator, Sequence

from signscout.pipeline.errors import InputError
from signscout.pipeline.video.source import IMAGE_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES

# Camera formats that need conversion first: raw sensor data, unstitched 360-degree video, JPEG XL.
_UNREADABLE_SUFFIXES = RAW_SUFFIXES | {".braw", ".r3d", ".crm", ".insv", ".insp", ".osv", ".360", ".jxl"}
_MEDIA_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES | _UNREADABLE_SUFFIXES
_OUTPUT_NAME = re.compile(r".*_\d{5,}\.\d\ds_.*\.jpg")  # a --crops or --labels image, with its frame's time
# A NAS or a desktop keeps thumbnails, snapshots and deleted files in these.
_SYSTEM_DIRECTORIES = {
    *("@eadir", "@recycle", "@recently-snapshot", "@__thumb", "#recycle", "#snapshot"),
    *("$recycle.bin", "system volume information", "network trash folder", "__macosx"),
}
CONVERSION_HINT = "export raw, 360-degree and JPEG XL files as JPEG or MP4 to read them"
_MAX_NAMES_IN_WARNING = 10
log = logging.getLogger("signscout")


def find_media_files(
    paths: Sequence[Path], output_directories: Sequence[Path] = (), unconverted: list[Path] | None = None
) -> list[Path]:
    """Return each file in `paths` once. Directories are searched recursively, following symlinks, without dotfiles.

    Crops and label images that an earlier run saved in `output_directories` are excluded. A skipped file that needs
    conversion is appended to `unconverted`, unless a readable file has the same stem, as a camera's RAW+JPEG pair does.
    """
    file_by_real_path: dict[str, Path] = {}
    for path in paths:
        files, skipped = _search_directory(path, output_directories) if path.is_dir() else ([path], [])
        for file in files:
            file_by_real_path.setdefault(os.path.realpath(file), file)
        if skipped and unconverted is not None:
            stems = {file.with_suffix("") for file in files}
            unconverted += [file for file in skipped if file.with_suffix("") not in stems]
    return list(file_by_real_path.values())


def needs_conversion(path: Path) -> bool:
    return path.suffix.lower() in _UNREADABLE_SUFFIXES


def _search_directory(directory: Path, output_directories: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return the readable media files under `directory`, and those that need conversion."""
    excluded = set(map(os.path.realpath, output_directories))
    files = [
        file
        for file in _walk_directory(directory, set())
        if not (_OUTPUT_NAME.fullmatch(file.name) and os.path.realpath(file.parent) in excluded)
    ]
    readable, skipped = [file for file in files if not needs_conversion(file)], list(filter(needs_conversion, files))
    if skipped:
        suffix = f" and {len(skipped) - _MAX_NAMES_IN_WARNING} more" if skipped[_MAX_NAMES_IN_WARNING:] else ""
        log.warning("skipping %s%s: %s", ", ".join(map(str, skipped[:_MAX_NAMES_IN_WARNING])), suffix, CONVERSION_HINT)
    if not readable:
        raise InputError(f"the directory {directory} has no video or image{' that can be read' if skipped else ''}")
    return readable, skipped


def _walk_directory(directory: Path, visited: set[str]) -> Iterator[Path]:
    """Yield the media files under `directory`, and unreadable paths, so that the reader reports their errors."""
    visited.add(os.path.realpath(directory))
    try:
        children = sorted(child for child in directory.iterdir() if not child.name.startswith("."))
    except OSError:
        yield directory
        return
    for child in children:
        if child.name.lower() in _SYSTEM_DIRECTORIES:
            continue
        if os.path.isdir(child):
            # A symlink to an ancestor directory would add files that were not requested.
            real_path = os.path.realpath(child)
            if real_path not in visited and Path(real_path) not in Path(os.path.realpath(directory)).parents:
                yield from _walk_directory(child, visited)
        elif not os.path.exists(child):  # a broken symlink, for example to an unmounted disk
            if child.suffix.lower() in _MEDIA_SUFFIXES or not child.suffix:
                yield child
        elif child.suffix.lower() in _MEDIA_SUFFIXES and child.is_file():
            yield child
