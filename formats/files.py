"""Reads small text files, and writes files atomically."""

from __future__ import annotations

import os
import re
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Callable, Collection, ContextManager, Iterable, Iterator

from signscout.pipeline.errors import InputError, OutputError
from signscout.pipeline.video.source import VIDEO_SUFFIXES

_DOCUMENT_TYPE_BY_SIGNATURE = {
    "{\\rtf": "rich text (RTF)",
    "<!doctype": "a web page",
    "<html": "a web page",
    "<?xml": "XML",
}
_DOCUMENT_TYPE_BY_SIGNATURE["%pdf-"] = "a PDF"


def check_writable(path: Path, inputs: Collection[Path] = (), force: bool = False) -> None:
    """Raise InputError if `path` cannot be written, without modifying it. Even with `force`, `inputs` are refused."""
    try:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a directory; specify a file path")
        if path.is_symlink():
            with suppress(FileNotFoundError):
                path.stat()  # fails for a symlink loop
        if path.exists() and any(os.path.exists(input_path) and path.samefile(input_path) for input_path in inputs):
            raise InputError(f"cannot write {path}: it is one of the inputs; choose another output path")
        if not is_stream(path):
            if not force and path.exists() and path.stat().st_size:
                _check_ownership(path, inputs)
            _get_temporary_path(path).touch()
            _get_temporary_path(path).unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _check_ownership(path: Path, inputs: Collection[Path]) -> None:
    """Refuse another program's subtitles, video, or sidecar of a video or of `inputs`: it may be the only copy."""
    real_path = _resolve_links(path)
    same_stem_inputs = (input_path for input_path in inputs if input_path.stem.lower() == real_path.stem.lower())
    suffixes = (variant for suffix in VIDEO_SUFFIXES for variant in (suffix, suffix.upper()))
    if (
        real_path.suffix.lower() in (".srt", ".vtt")
        or any(_resolve_links(input_path.parent) == real_path.parent for input_path in same_stem_inputs)
        or any(os.path.exists(real_path.with_suffix(suffix)) for suffix in suffixes)
    ):
        from signscout.formats.ownership import is_signscout_output

        if not is_signscout_output(path):
            raise InputError(
                f"{path} was not written by signscout, and may be original flight data; "
                f"write to {path.stem}.signs{path.suffix.lower()}, or add --force to replace it"
            )


def _resolve_links(path: Path) -> Path:
    """Return the real path of `path`. Unlike `Path.resolve`, this does not raise for a symlink loop."""
    return Path(os.path.realpath(path))


def create_directory(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the directory {path}: {error.strerror}") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode("utf-8", "replace") if isinstance(content, str) else content)


def append_text(path: Path, text: str, sync: bool = False) -> None:
    """Append the lines `text`, after ending any line that a crash left incomplete. `sync` waits for the disk."""
    try:
        is_file = not is_stream(path)
        with path.open("a+b" if is_file else "ab") as file:
            if is_file and file.tell():
                file.seek(-1, os.SEEK_END)
                text = text if file.read(1) == b"\n" else f"\n{text}"
            file.write(text.encode("utf-8", "replace"))
            if is_file and sync:
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error


def is_stream(path: Path) -> bool:
    """Return whether `path` is a device or a pipe, such as /dev/stdout, which must not be replaced."""
    return path.exists() and (not path.is_file() or str(path).startswith(("/dev/std", "/dev/fd/")))


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    temporary_path = path if is_stream(path) else _get_temporary_path(path)
    try:
        yield temporary_path
        if temporary_path != path:
            temporary_path.replace(_resolve_links(path))
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if temporary_path != path:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def replace_all_atomically() -> Iterator[Callable[[Path], ContextManager[IO[str]]]]:
    """Yield a function that opens a temporary file for a path. No path is replaced until all are written."""
    with ExitStack() as replacements:

        def open_temporary(path: Path) -> IO[str]:
            return replacements.enter_context(replace_atomically(path)).open(
                "w", encoding="utf-8", errors="replace", newline=""
            )

        yield open_temporary


class ShortNames:
    """Shortens `paths` for exported files to the name and its directory, or to the shortest suffix that is unique."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._names: dict[str, str] = {}
        unresolved, depth = {path: _split_path(path) for path in paths}, 2
        while unresolved:
            suffix_counts = Counter(parts[-depth:] for parts in unresolved.values())
            for path, parts in list(unresolved.items()):
                if suffix_counts[parts[-depth:]] == 1 or depth >= len(parts):
                    self._names[path] = "/".join(unresolved.pop(path)[-depth:])
            depth += 1

    def __getitem__(self, path: str) -> str:
        return self._names.get(path) or "/".join(_split_path(path)[-2:])

    def shorten_paths_in(self, message: str, path: str) -> str:
        """Return `message` with each path to the file `path` or its telemetry shortened, even a path through a link."""
        directory_pattern = rf"(?<!\S)(?=\S*[/\\])((?!: ).)*[/\\](?={re.escape(Path(path).stem)}\b)"
        return re.sub(directory_pattern, lambda _: self[path][: -len(Path(path).name)], message)


def _split_path(path: str) -> tuple[str, ...]:
    return Path(path).parts[bool(Path(path).anchor) :]


def is_database(path: Path) -> bool:
    """Return whether `path` is an SQLite database, as an index is. A pipe is not read."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False  # the later read reports the error


def _get_temporary_path(path: Path) -> Path:
    return _resolve_links(path).with_name(f".signscout-{os.getpid()}-{path.name[-40:]}.partial")


def read_bytes(path: Path, description: str, limit_mb: int) -> bytes:
    """Return the contents of `path`, up to `limit_mb`. `description` names the file in error messages."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mb * 2**20 + 1)
    except OSError as error:
        raise InputError(f"cannot read the {description} {path}: {error.strerror}") from error
    if len(data) > limit_mb * 2**20:
        raise InputError(f"the {description} {path} is larger than the limit of {limit_mb} MB")
    return data


def read_text(path: Path, description: str, limit_mb: int = 1) -> str:
    """Return the contents of the UTF-8 file `path`, up to `limit_mb`."""
    try:
        text = read_bytes(path, description, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # UTF-16 without a BOM decodes, but contains NUL characters
        raise InputError(f"the {description} {path} is not UTF-8 text; save it as UTF-8")
    return text


def read_plain_text(path: Path, description: str, limit_mb: int = 1) -> str:
    """Return `read_text` of `path`, and reject RTF, HTML, XML and PDF, whose markup would be taken for words."""
    text = read_text(path, description, limit_mb)
    if kind := detect_document_type(text):
        raise InputError(f"the {description} {path} is {kind}; save it as plain text")
    return text


def detect_document_type(text: str) -> str | None:
    prefix = text[:1000].lstrip().lower()
    return next((kind for start, kind in _DOCUMENT_TYPE_BY_SIGNATURE.items() if prefix.startswith(start)), None)
