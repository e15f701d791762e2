"""Download PaddlePaddle's PP-OCRv6 recognizer (21 MB) from Hugging Face. Needs the `paddle` extra.

From then on, the efforts `normal` and `high` run it on each code, and on each line that still has a low
confidence. `--weights builtin` leaves it out of one run, and deleting the printed directory removes it.

example:
  signscout download
"""

from __future__ import annotations

from signscout.cli.options import create_parser
from signscout.model.weights.sources import DEFAULT_HUB_ID, download_model


def main(argv: list[str]) -> int:
    parser = create_parser("download", __doc__)
    hub_id_help = f"another model, for use with --weights HUB_ID (default: {DEFAULT_HUB_ID})"
    parser.add_argument("hub_id", nargs="?", default=DEFAULT_HUB_ID, metavar="HUB_ID", help=hub_id_help)
    print(download_model(parser.parse_args(argv).hub_id))
    return 0
