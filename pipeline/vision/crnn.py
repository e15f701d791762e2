"""Runs a built-in CRNN on the crop of a line. The small and the large recognizer have the same signature."""

from __future__ import annotations

import numpy as np

from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision import ctc
from signscout.pipeline.vision.accents import compose_character
from signscout.pipeline.vision.contrast import project_on_contrast_axis, standardize_line
from signscout.pipeline.vision.crop import compute_crop_extent, crop_line
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.layout import LAYOUT_CHANNELS, decode_layout
from signscout.pipeline.vision.runtime import Network
from signscout.pipeline.vision.stage import CropStyle, LineOutput


class CrnnModel:
    def __init__(self, network: Network, counter_name: str = "lines read") -> None:
        self._network, self._counter_name = network, counter_name
        self._alphabet = ["", *network.contract["alphabet"]]
        self._space_labels = [self._alphabet.index(space) for space in " →"]  # a pictogram separates words too
        self._underscore_label = self._alphabet.index("_")

    def run_crop(self, frame: Frame, detection: Detection, style: CropStyle, stats: Stats) -> LineOutput:
        detection = detection._replace(box=detection.box._replace(height=style.height_factor * detection.box.height))
        yuv = crop_line(frame, detection, style.stretch, style.slant)
        crop = standardize_line(project_on_contrast_axis(yuv[:, ::-1] if style.mirror else yuv))
        stats.counts[self._counter_name] += 1
        stats.counts["multiply-adds"] += crop.size * self._network.multiply_adds_per_pixel
        output = self._network(crop[None, :, :, None])[:, 0]
        layout = decode_layout(output[:, -LAYOUT_CHANNELS:], output[:, : len(self._alphabet)].argmax(1) > 1)
        columns = self._decode_columns(output[:, :-LAYOUT_CHANNELS], layout.occlusion_probabilities)
        layout = layout._replace(underscore_probability=columns.probabilities[:, self._underscore_label].max())
        return LineOutput(detection, compute_crop_extent(detection.box), columns, yuv, crop, layout)

    def _decode_columns(self, output: np.ndarray, occlusion: list[float]) -> ctc.Columns:
        """Return `output` as CTC columns. Its channels are the alphabet, the lowercase logit, then the accents."""
        alphabet, class_count = self._alphabet, len(self._alphabet)
        is_lowercase = (output[:, class_count] > 0).tolist()
        accents = output[:, class_count + 1 :].argmax(1).tolist()

        def get_symbol(column: int, label: int) -> str:
            return alphabet[label] and compose_character(alphabet[label], is_lowercase[column], accents[column])

        probabilities = ctc.compute_softmax(output[:, :class_count])
        return ctc.build_columns(probabilities, self._space_labels, get_symbol, occlusion)
