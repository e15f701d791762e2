"""Builds the table of English words that re-ranks the recognizer's hypotheses, from SCOWL's word lists.

python -m model.word_prior build/corpus model/weights/english.bin
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from signscout.pipeline.vision.lexicon import hash_word

# A higher rank means more frequent words.
_WORD_LISTS_BY_RANK = {
    1: ("words.50", "upper.50", "proper-names.50", "contractions.50"),
    2: ("words.35", "words.40", "upper.35", "upper.40", "proper-names.35", "proper-names.40", "contractions.35"),
    3: ("words.10", "words.20", "upper.10", "contractions.10"),
}


def build_word_table(scowl_directory: Path) -> bytes:
    ranks = {}
    for rank, names in _WORD_LISTS_BY_RANK.items():
        for path in (
            scowl_directory / f"{dialect}-{name}" for name in names for dialect in ("english", "american", "british")
        ):
            words = path.read_text("utf-8").upper().split() if path.exists() else []
            usable = (word for word in words if word.isascii() and ("contractions" in path.name or "'" not in word))
            ranks.update({hash_word(word.replace("'", "")): rank for word in usable})
    return np.array(sorted(key + rank for key, rank in ranks.items()), "<u4").tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="the directory that model/sources/fetch filled")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.write_bytes(build_word_table(arguments.corpus / "debian/usr/share/dict/scowl"))


if __name__ == "__main__":
    main()
