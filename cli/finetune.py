"""Train the networks on your own photos, and write a directory for --weights. This needs the `train` extra.

Give a table of files and their codes, as `signscout score` takes, or photos with outlined words (docs/finetune.md).
A random fifth of the files is held out. Weights are written only if they read those files better, and other text no
worse; otherwise the exit status is 1.

examples:
  signscout finetune codes.csv photos/ -o my-weights/
  signscout finetune outlined-photos/ -o my-weights/
  signscout read flight.mp4 --weights my-weights/
"""

from __future__ import annotations

import argparse
import logging
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from signscout.cli.options import add_force_option, create_parser, parse_count
from signscout.cli.tables import format_table
from signscout.cli.terminal import format_count, show_progress_bar
from signscout.formats.code_table import TABLE_SUFFIXES, read_code_table
from signscout.formats.files import check_writable
from signscout.scanning import create_settings

if TYPE_CHECKING:
    from signscout.model.finetune.selection import FinetuneResult

log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("finetune", __doc__)
    add = parser.add_argument
    add("labels", type=Path, help="a table of files and codes, or a directory or a zip of outlined photos")
    add("photos", type=Path, nargs="*", help="the table's files, or their directories (default: the table's directory)")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the directory for the new weights")
    add("--column", metavar="NAME", help="the table's code column, by name or letter")
    add("--weights", type=Path, metavar="DIR", help="start from these weights, not the shipped ones")
    add("--steps", type=parse_count, default=400, metavar="N", help="the number of training steps (default: 400)")
    add_force_option(parser)
    arguments = parser.parse_intermixed_args(argv)
    arguments.is_table = arguments.labels.suffix.lower() in TABLE_SUFFIXES
    if not arguments.is_table and (arguments.photos or arguments.column):
        parser.error(f"with photos or --column, {arguments.labels} must be a table: {', '.join(TABLE_SUFFIXES)}")
    return arguments


def _check_output_directory(directory: Path, force: bool) -> None:
    """Raise InputError if `directory` cannot be written, without creating it, since no weights may be accepted."""
    existing = next(path for path in (directory, *directory.absolute().parents) if os.path.lexists(path))
    check_writable(existing / "detector.pt", force=force)


def _print_result(result: FinetuneResult) -> None:
    from signscout.evaluate.codes import format_counts

    rows = [
        (name, format_counts(validation.held_out), format_counts(validation.other_text))
        for name, validation in (("before:", result.before), ("after:", result.after))
    ]
    print(format_table([("", "validation photos", "other text"), *rows], "<<<"))


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    from signscout.model.finetune.examples import prepare_outlined_photos, prepare_table_photos
    from signscout.model.finetune.selection import finetune_weights
    from signscout.model.photos.labels import read_photos

    settings = create_settings(effort="normal", runtime="onnx", weights=arguments.weights or "builtin")
    _check_output_directory(arguments.output, arguments.force)
    with TemporaryDirectory() as directory, show_progress_bar(sys.stderr.isatty()) as on_progress:
        if arguments.is_table:
            codes_by_file = read_code_table(arguments.labels, arguments.photos, arguments.column)
            examples = prepare_table_photos(codes_by_file, settings)
        else:
            examples = prepare_outlined_photos(read_photos(arguments.labels), Path(directory))
        photo_count, held_out_count = format_count(len(examples.training), "photo"), len(examples.validation)
        log.info("training on %s, with %d held out for validation", photo_count, held_out_count)
        result = finetune_weights(examples, settings, arguments.steps, Path(directory), arguments.output, on_progress)
    _print_result(result)
    if result.rejection:
        log.error("no weights were written: %s", result.rejection)
        return 1
    log.info("wrote the weights of step %d to %s", result.after.step, arguments.output)
    return 0
