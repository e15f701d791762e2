"""Pseudo-labels a directory of images with RapidOCR, for training. Some of the labels are wrong.

python -m model.photos.transcribe DIRECTORY    # writes DIRECTORY/labels.jsonl; needs RapidOCR: pip install rapidocr
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np
from rapidocr import RapidOCR

from signscout.model.photos.labels import IMAGE_SUFFIXES

_MIN_SCORE = 0.95  # a line with a lower score is labelled illegible, and training ignores it
_SHRINK_FRACTION = 0.09  # of the height, on each side: RapidOCR's outlines are looser than manual ones
_SETTINGS = {
    "Global.log_level": "critical",
    "Global.text_score": 0.0,
    "Det.limit_side_len": 320,
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
}


def shrink_outline(corners: np.ndarray) -> list[list[float]]:
    down = _SHRINK_FRACTION * (corners[3] - corners[0])
    along = np.array((down[1], -down[0]))
    return (corners + (along + down, down - along, -along - down, along - down)).round(1).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    directory, reference_ocr = parser.parse_args().directory, RapidOCR(params=_SETTINGS)
    with (directory / "labels.jsonl").open("w") as output:
        for image_path in sorted(path for path in directory.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES):
            result = reference_ocr(str(image_path), use_cls=False)
            lines = zip(result.boxes, result.txts, result.scores) if getattr(result, "txts", None) else ()
            words = [
                {"polygon": shrink_outline(corners), "text": text if score >= _MIN_SCORE and len(text) > 2 else None}
                for corners, text, score in lines
            ]
            print(json.dumps({"file": image_path.name, "words": words}), file=output, flush=True)


if __name__ == "__main__":
    main()
