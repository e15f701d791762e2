"""Runs general OCR engines as baseline solutions. It needs only OpenCV and the engine, not signscout.

python evaluate/peers.py rapidocr|tesseract VIDEO QUESTIONS    # writes ./answers.txt

Each gets one thread, and one frame a second at up to 720p. Questions match exactly, with no voting across frames.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

Engine = Callable[[np.ndarray], str]  # maps a BGR image to its text
_MIN_TESSERACT_CONFIDENCE = 60


def create_rapidocr_engine() -> Engine:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    engine = RapidOCR(params={"Global.log_level": "critical", **threads})
    return lambda image: " ".join(engine(image).txts or ())


def create_tesseract_engine() -> Engine:
    def recognize_text(image: np.ndarray) -> str:
        command, environment = ["tesseract", "-", "-", "--psm", "11", "tsv"], {**os.environ, "OMP_THREAD_LIMIT": "1"}
        bitmap = cv2.imencode(".bmp", image)[1].tobytes()
        table = subprocess.run(command, input=bitmap, env=environment, capture_output=True, check=True).stdout
        rows = (row.split("\t") for row in table.decode().splitlines()[1:])
        return " ".join(row[11] for row in rows if float(row[10]) >= _MIN_TESSERACT_CONFIDENCE)

    return recognize_text


def split_words(text: str) -> list[str]:
    return re.sub(r"[^A-Z0-9 ]", "", re.sub(r"[-/\s]", " ", text.upper())).split()


def sample_each_second(video: str) -> Iterator[np.ndarray]:
    capture, next_sample_ms = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]), 0.0
    while capture.grab():
        if capture.get(cv2.CAP_PROP_POS_MSEC) >= next_sample_ms - 1:
            image, next_sample_ms = capture.retrieve()[1], next_sample_ms + 1000
            scale = min(1.0, 720 / len(image))
            yield cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def main() -> None:
    if len(sys.argv) != 4 or sys.argv[1] not in ("rapidocr", "tesseract"):
        sys.exit(__doc__)
    cv2.setNumThreads(1)
    engine = create_rapidocr_engine() if sys.argv[1] == "rapidocr" else create_tesseract_engine()
    frames = [Counter(split_words(engine(image))) for image in sample_each_second(sys.argv[2])]
    answers = []
    for question in filter(None, map(str.strip, Path(sys.argv[3]).read_text().split(";"))):
        cooccurring: Counter[str] = Counter()
        for words in frames:
            if question.upper() in words:
                cooccurring |= words
        answer_words = [word for word in cooccurring.elements() if word != question.upper()]
        answers.append(f"{question}: {' '.join(answer_words) if cooccurring else '-'};")
    Path("answers.txt").write_text(" ".join(answers) + "\n")


if __name__ == "__main__":
    main()
