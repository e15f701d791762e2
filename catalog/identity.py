"""Identifies a file and its scan settings without decoding it."""

from __future__ import annotations

import hashlib
from pathlib import Path

from signscout import __version__
from signscout.formats.telemetry import find_sidecar
from signscout.model.weights.sources import describe_networks
from signscout.pipeline.settings import Settings

# More samples detect a smaller edit that preserves a large file's size, and take longer on a slow SD card.
_SAMPLE_COUNT, _SAMPLE_BYTES = 64, 2**18


def read_stat_signature(video: Path) -> str:
    """Return the size and mtime of `video` and of its telemetry sidecar, without reading either."""
    stats = (path.stat() for path in filter(None, (video, find_sidecar(video))))
    return " ".join(f"{stat.st_size}@{stat.st_mtime_ns}" for stat in stats)


def parse_mtime_s(stat_signature: str) -> float:
    """Return the video's modification time from `stat_signature`."""
    return int(stat_signature.split()[0].partition("@")[2]) / 1e9


def compute_fingerprint(path: Path, prefix_bytes: int | None = None) -> str:
    """Return a content hash of `path` or of its first `prefix_bytes`, from evenly spaced samples if that is large.

    Indexes store it, so the algorithm must never change.
    """
    size, digest = prefix_bytes or path.stat().st_size, hashlib.sha256()
    last_offset = max(size - _SAMPLE_BYTES, (_SAMPLE_COUNT - 1) * _SAMPLE_BYTES)
    with path.open("rb") as file:
        for sample in range(_SAMPLE_COUNT):
            offset = file.seek(last_offset * sample // (_SAMPLE_COUNT - 1))
            digest.update(file.read(max(0, min(_SAMPLE_BYTES, size - offset))))
    return f"{size}-{digest.hexdigest()[:32]}"


def is_prefix_of(fingerprint: str, path: Path) -> bool:
    """Return whether the file `path` starts with the content that has `fingerprint`, as after a resumed copy."""
    size = fingerprint.partition("-")[0]
    return size.isdigit() and compute_fingerprint(path, int(size)) == fingerprint


def compute_settings_hash(settings: Settings) -> str:
    """Return the release version and a hash of the weights and of the `settings` that affect a scan's result."""
    times = float(settings.start_s), float(settings.end_s), settings.fps and float(settings.fps)
    hash_inputs: list[object] = [settings.effort, times, settings.crop, settings.barcodes]
    hash_inputs += describe_networks(settings)
    if settings.expected:
        hash_inputs += [settings.expected.pattern, sorted(settings.expected.words)]
    if settings.weights:
        files = (path for path in sorted(settings.weights.rglob("*")) if path.is_file())
        hash_inputs += map(compute_fingerprint, files)
    return f"{__version__} {hashlib.sha256(ascii(hash_inputs).encode()).hexdigest()[:16]}"
