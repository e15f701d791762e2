"""A stage of the recognizer cascade: a network, the crop that it gets, and its output."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol, Sequence

if TYPE_CHECKING:
    import numpy as np

    from signscout.pipeline.box import Box
    from signscout.pipeline.stats import Stats
    from signscout.pipeline.video.frame import Frame
    from signscout.pipeline.vision.ctc import Columns
    from signscout.pipeline.vision.frame_result import Detection
    from signscout.pipeline.vision.layout import Layout


class CropStyle(NamedTuple):
    stretch: float = 1.0  # the horizontal scale; a network's cost is proportional to it
    height_factor: float = 1.0  # multiplies the line's height
    slant: float = 0.0  # see Frame.extract_box
    mirror: bool = False


# Without a large recognizer, the small one takes its stage on these crops.
RETRY_STYLES = CropStyle(1.3), CropStyle(1.0, 0.8), CropStyle(1.5, 1.15), CropStyle(0.9)


class LineOutput(NamedTuple):
    """A network's output for one crop of a line."""

    detection: Detection
    extent: Box  # the frame area that `columns` cover
    columns: Columns
    yuv: np.ndarray  # the crop, as uint8
    crop: np.ndarray  # the network's input
    layout: Layout | None = None  # PaddleOCR predicts none


class LineModel(Protocol):
    """A recognition network with its preprocessing and its alphabet."""

    def run_crop(self, frame: Frame, detection: Detection, style: CropStyle, stats: Stats) -> LineOutput:
        """Return the output for `detection` in `frame`, and count the work in `stats`."""


class Stage(NamedTuple):
    model: LineModel
    style: CropStyle
    calibration: Sequence[float]  # of a word's confidence, from this stage alone
    fused_calibration: Sequence[float]  # from this stage and those before it
    weight: float = 1.0  # of its hypotheses, against those of the other stages
    verify_codes_below: float = 0.0  # it also gets a code below this confidence, if only one network recognized it
