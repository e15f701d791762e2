"""Options, output checks and plotting that the sensor commands share."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from signscout.cli.terminal import show_progress_bar
from signscout.formats.files import check_writable, replace_atomically
from signscout.pipeline.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="print only results, warnings and errors")
    parser.add_argument("--force", action="store_true", help="overwrite an output that looks like a camera's file")


def add_plot_option(parser: argparse.ArgumentParser, description: str) -> None:
    parser.add_argument("--plot", type=_parse_plot_path, metavar="FILE.png", help=f"plot {description}")


def _parse_plot_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .png, .svg or .pdf")
    return Path(text)


def open_progress_bar(arguments: argparse.Namespace) -> AbstractContextManager[Callable[[float], None]]:
    return show_progress_bar(sys.stderr.isatty() and not arguments.quiet)


def check_outputs(outputs: Collection[Path | None], inputs: Collection[Path | None], force: bool) -> None:
    conflict_by_path = {os.path.realpath(path): "it is one of the inputs" for path in inputs if path}
    for path in filter(None, outputs):
        if conflict := conflict_by_path.get(os.path.realpath(path)):
            raise InputError(f"cannot write {path}: {conflict}")
        check_writable(path, force=force)
        conflict_by_path[os.path.realpath(path)] = "two outputs have this path"


def save_plot(figure: Figure, path: Path) -> None:
    with replace_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=110)
