"""Mines hard negatives: the detector's boxes on unlabelled photos in which RapidOCR recognizes no word.

python -m model.photos.mine PHOTOS build/mined.jsonl    # needs RapidOCR: pip install rapidocr

They are saved under the key "clutter". Boxes with a word are saved under "print", and training ignores them.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import cv2
from rapidocr import RapidOCR

from signscout.model.photos.labels import read_photos
from signscout.model.weights import load_networks
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame

_MIN_SCORE = 0.6  # RapidOCR's confidence, for a result of two or more characters


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--weights", type=Path)
    arguments = parser.parse_args()
    detector = load_networks("onnx", 1, arguments.weights).detector(EFFORTS["normal"].adapt_to_images(), Stats())
    reference_ocr = RapidOCR(
        params={"Global.log_level": "critical", "EngineConfig.onnxruntime.intra_op_num_threads": 1}
    )
    with arguments.output.open("w") as output:
        for photo in (photo for photo in read_photos(arguments.photos) if not photo.labels):
            frame, boxes = Frame.from_image(photo.pixels), dict[str, list[list[float]]]({"clutter": [], "print": []})
            for box, *_ in detector.detect_lines(frame):
                padded_box = box.add_margin(0.3 * box.height)
                crop = frame.extract_box(padded_box, (max(16, round(48 * padded_box.width / padded_box.height)), 48))
                result = reference_ocr(cv2.cvtColor(crop, cv2.COLOR_YUV2BGR), use_det=False, use_cls=False)
                has_text = sum(map(str.isalnum, result.txts[0])) >= 2 and result.scores[0] >= _MIN_SCORE
                boxes["print" if has_text else "clutter"].append([round(value, 3) for value in box])
            print(json.dumps({"file": photo.path.name, **boxes}), file=output)


if __name__ == "__main__":
    main()
