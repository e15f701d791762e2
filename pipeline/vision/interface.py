"""The Detector and Recognizer protocols.

Each implementation owns its preprocessing, decoding, alphabet and calibration. No other code depends on a tensor's
shape or a crop's size.
"""

from __future__ import annotations

from typing import Callable, NamedTuple, Protocol

from signscout.pipeline.effort import Effort
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import Detection, Line
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.recognizer import CascadeRecognizer
from signscout.pipeline.vision.stage import Stage


class Detector(Protocol):
    def detect_lines(self, frame: Frame) -> list[Detection]:
        """Return one detection for each text line in `frame`. Its angle may be off by 180 degrees."""


class Recognizer(Protocol):
    def recognize_line(self, frame: Frame, detection: Detection) -> Line:
        """Return the text of `detection` in `frame`, read in its box's direction unless it is upside down."""


class Networks(NamedTuple):
    """Factories over loaded weights. Each scan builds its own detector and recognizer, for its preset."""

    detector: Callable[[Effort, Stats], Detector]
    build_stages: Callable[[Effort], list[Stage]]
    english: bytes  # the word-frequency table for Lexicon

    def recognizer(self, lexicon: Lexicon, effort: Effort, stats: Stats) -> Recognizer:
        return CascadeRecognizer(self.build_stages(effort), lexicon, stats)
