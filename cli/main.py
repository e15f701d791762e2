"""Selects the command, and converts its outcome to an exit status. Each command imports only what it needs."""

from __future__ import annotations

import ctypes
import gc
import importlib
import logging
import os
import sys
from contextlib import suppress
from typing import NoReturn

from signscout.cli.terminal import CLEAR_PROGRESS_BAR
from signscout.pipeline.errors import InputError

COMMANDS = ("read", "watch", "check", "index", "find", "score", "bench", "profile", "doctor", "download", "finetune")
SENSORS = ("rotation", "illuminant", "sounds")  # each is the name of a command and of the extra that it needs
_DISTRIBUTION_BY_MODULE = {"PIL": "pillow", "cv2": "opencv-python-headless", "stdnum": "python-stdnum"}
_TEXT_OPTIONS = ("--ask", "--pattern", "--item-pattern", "--column", "--item", "--meter", "--command")  # never paths
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
log = logging.getLogger("signscout")


class _PrefixFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        clear_bar = CLEAR_PROGRESS_BAR if sys.stderr.isatty() else ""
        return f"{clear_bar}signscout: {level}{' '.join(record.getMessage().splitlines())}"


def _describe_missing_module(module: str, command: str) -> str:
    from signscout.formats.extras import format_install_hint

    extra = "train" if command == "finetune" else command if command in SENSORS else ""
    if module.startswith("signscout."):
        feature = f"`signscout {command}`" if module == f"signscout.cli.{command}" else f"the module {module}"
        requirement = f"'.[{extra}]'" if extra else "."
        return f"{feature} is not in the Pi's bundle; in a checkout of signscout, run pip install {requirement}"
    hint = format_install_hint(extra) if extra else f"run pip install {_DISTRIBUTION_BY_MODULE.get(module, module)}"
    return f"this needs the Python package {module}, which is not installed; {hint}"


def run_command_line(arguments: list[str]) -> int:
    """Run the command line `arguments`, and return the exit status."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PrefixFormatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    has_command = arguments and arguments[0] in (*COMMANDS, *SENSORS)
    command, arguments = (arguments[0], arguments[1:]) if has_command else ("answer", arguments)
    try:
        try:
            return importlib.import_module(f"signscout.cli.{command}").main(arguments)
        finally:
            sys.stdout.flush()
    except InputError as error:
        log.error("%s", error)
        return 2
    except ModuleNotFoundError as error:
        log.error("%s", _describe_missing_module(str(error.name), command))
        return 2
    except BrokenPipeError:  # such as `| head`
        return 141
    except OSError as error:  # file errors are wrapped where they occur, so one without a filename is usually stdout's
        log.error("cannot use %s: %s", error.filename or "the output", error.strerror or error)
        return 2
    except KeyboardInterrupt:
        return 130


def expand_wildcards(arguments: list[str]) -> list[str]:
    """Return `arguments` with * and ? expanded in paths, which Windows shells leave to the program."""
    import glob

    expanded = []
    for previous, argument in zip(["", *arguments], arguments):
        is_text = previous in _TEXT_OPTIONS or argument.startswith("-")
        is_pattern = not is_text and ("*" in argument or "?" in argument)
        paths = sorted(glob.glob(argument.replace("[", "[[]"))) if is_pattern else []
        expanded += paths or [argument]
    return expanded


def _configure_standard_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # its descriptor is closed, and the next opened file would take that number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # Windows would encode redirected output in a legacy code page, and would turn a CSV's \r\n into \r\r\n.
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")  # type: ignore[union-attr]


def run_and_exit(arguments: list[str]) -> NoReturn:
    """Run `arguments` at the lowest cost: no idle BLAS threads, few garbage collections, and no module teardown."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # By default glibc returns each frame's arrays to the kernel, and the page faults cost 5% of a run.
        mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 16 * 2**20)
    _configure_standard_streams()
    status = run_command_line(expand_wildcards(arguments) if sys.platform == "win32" else arguments)
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)
