"""Resolves the `weights` setting to a directory, downloads networks from Hugging Face, and names those in use."""

from __future__ import annotations

import os
import re
from pathlib import Path

from signscout.model.weights import (
    has_large_recognizer,
    is_native_weights_directory,
    load_model_card,
    load_networks,
    uses_large_recognizer,
)
from signscout.model.weights.signature import LARGE_RECOGNIZER, SIGNATURES
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import Settings

BUILTIN = "builtin"
DEFAULT_HUB_ID = "PaddlePaddle/PP-OCRv6_small_rec_onnx"
_HUB_ID = re.compile(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*", re.ASCII)
_FILE_PATTERNS = ["inference.onnx", "inference.yml", "detector.*", "recognizer.*", "large_recognizer.*"]


def apply_weights(settings: Settings, weights: str | os.PathLike[str] | None) -> Settings:
    """Return `settings` with the directory that `weights` names, or with the downloaded model if it suits them."""
    use_downloaded = settings.effort.recognizer_count > 2 and settings.runtime == "onnx"
    return settings._replace(weights=resolve_weights(weights, use_downloaded))


def resolve_weights(weights: str | os.PathLike[str] | None, use_downloaded: bool = False) -> Path | None:
    """Return the directory that `weights` names, or None for the built-in networks alone.

    `weights` is a directory, "builtin", or a hub id, which is downloaded unless it is cached. With `use_downloaded`,
    None stands for the model of `signscout download`, if it is cached.
    """
    if weights is None:
        is_cached = use_downloaded and os.path.isdir(get_model_directory(DEFAULT_HUB_ID))
        return get_model_directory(DEFAULT_HUB_ID) if is_cached else None
    if weights == BUILTIN:
        return None
    if isinstance(weights, (str, os.PathLike)) and os.path.isdir(weights):
        return Path(weights)
    # A misspelt path in an existing directory is not sent to the hub.
    if not (isinstance(weights, str) and _HUB_ID.fullmatch(weights)) or os.path.exists(os.path.dirname(weights)):
        raise InputError(f"weights must be a directory of networks, a hub id or {BUILTIN}, got {weights}")
    return get_model_directory(weights) if get_model_directory(weights).is_dir() else download_model(weights)


def describe_networks(settings: Settings) -> list[str]:
    """Return the name of each network that a scan with `settings` runs, without loading any."""
    directory = settings.weights

    def describe_network(name: str, is_custom: bool) -> str:
        checksums = load_model_card(name, directory if is_custom else None).get("checksums", {})
        checksum = checksums.get(f"{name}.onnx", "")
        return f"{directory.name if directory and is_custom else BUILTIN}/{name} {checksum}".strip()

    is_native = bool(directory and is_native_weights_directory(directory))
    has_custom_large = bool(directory and has_large_recognizer(directory))
    names = [describe_network(name, is_native) for name in SIGNATURES]
    if settings.effort.recognizer_count > 1 and uses_large_recognizer(settings.runtime, directory):
        names.append(describe_network(LARGE_RECOGNIZER, has_custom_large))
    if directory and not is_native and not has_custom_large:
        from signscout.model.weights.paddle import find_onnx_files

        paths = (path for path in find_onnx_files(directory) if "_cls" not in path.name)  # a classifier is not run
        names += [path.parent.name if path.stem == "inference" else path.stem for path in paths]
    return names


def get_model_directory(hub_id: str) -> Path:
    """Return the directory of `hub_id` in the user's cache. It exists only after a complete download."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("SIGNSCOUT_CACHE") or os.path.join(user_cache, "signscout"), hub_id)


def download_model(hub_id: str) -> Path:
    """Download the networks of `hub_id` from Hugging Face, check that they load, and return their directory."""
    import shutil
    import tempfile

    from signscout.formats.extras import require_extra

    if not _HUB_ID.fullmatch(hub_id):
        raise InputError(f"a hub id has the form OWNER/NAME, such as {DEFAULT_HUB_ID}, got {hub_id!r}")
    with require_extra("paddle", f"downloading {hub_id}"):
        from huggingface_hub import snapshot_download
    directory = get_model_directory(hub_id)
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, directory.name)
        try:
            snapshot_download(hub_id, allow_patterns=_FILE_PATTERNS, local_dir=staging_directory)
        except Exception as error:  # the hub's and its HTTP client's exceptions have no narrower common base class
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(f"cannot download {hub_id} from Hugging Face: {reason}") from error
        shutil.rmtree(staging_directory / ".cache", ignore_errors=True)
        try:
            load_networks("onnx", 1, staging_directory).build_stages(Settings().effort)
        except InputError as error:
            raise InputError(str(error).replace(str(staging_directory), hub_id)) from error
        if directory.exists():
            directory.rename(Path(temporary_directory, ".replaced"))
        staging_directory.rename(directory)
    return directory
