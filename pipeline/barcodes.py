"""Decodes the QR codes and barcodes in sampled frames, and tracks each as a sign."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any, Iterator, NamedTuple

import cv2
import numpy as np
import zxingcpp

from signscout.pipeline.box import Box, Region
from signscout.pipeline.text import extract_alphanumeric, fold_text
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord
from signscout.pipeline.tracking.trajectory import TrajectoryPoint, extend_trajectory
from signscout.pipeline.video.frame import Frame, downsample_2x
from signscout.pipeline.vision.frame_result import FrameResult

_TRACK_TIMEOUT_S = 4.0  # a track ends after this long undecoded. A higher value merges more identical barcodes
_MIN_ASPECT_RATIO = 0.2  # height / width; a linear barcode may be decoded from a single pixel row
# zxing-cpp 3 reports a Code 39 as one of these whenever its value fits their rules, and rewrites the value.
_CODE_39_VARIANTS = ("Code32", "PZN", "Code39Ext")
# Substrings of the 2D symbologies' names.
_ERROR_CORRECTING_SYMBOLOGIES = ("QR", "DataMatrix", "Aztec", "PDF417", "MaxiCode")
_FRAGMENT_SYMBOLOGIES = ("UPCE", "ITF")  # half of an EAN-13, or any segment of an ITF, is also a valid symbol
# The confidence of a linear barcode that is decoded in one frame, with no matching text: by default, if it may be a
# fragment, and if such a fragment also touches the frame's edge.
_UNCONFIRMED_CONFIDENCE, _FRAGMENT_CONFIDENCE, _TRUNCATED_CONFIDENCE = 0.95, 0.8, 0.3
_QUIET_ZONE = 0.15  # as a fraction of the barcode's width
_CELL_PX, _MIN_CELLS = 8, 24  # the structure tensor's cell size, and the fewest cells in a bar region
_MIN_CONTRAST, _MIN_COHERENCE = 40.0, 0.75  # a cell's RMS gradient, and its orientation coherence
_AXIS_TOLERANCE = math.radians(1)  # zxing-cpp decodes bars within this angle of an axis without rectification
_MAX_PATCHES, _UPSCALE_FACTOR = 24, 2
# A possible dotted symbol is resized to this width, and its dots are widened by each of these diameters in turn.
_DOTTED_PATCH_PX, _DOT_GROWTH_PX = 256, (3, 5, 7, 11)
_MAX_DOTTED_PATCHES, _MAX_DOTTED_ASPECT_RATIO, _MIN_DOTTED_CELLS = 6, 3.5, 5  # the last is of its shorter side
_DOTTED_FORMATS = zxingcpp.BarcodeFormats([zxingcpp.BarcodeFormat.DataMatrix, zxingcpp.BarcodeFormat.QRCode])


class Barcode(NamedTuple):
    sign: TrackedSign  # has one word: the barcode's value
    symbology: str


class _Detection(NamedTuple):
    symbology: str
    value: str
    box: Box


class _Track:
    """The observations of one barcode while it is visible."""

    def __init__(self) -> None:
        self.trajectory: list[TrajectoryPoint] = []
        self.best: TrajectoryPoint = 0.0, Box(0, 0, 0, 0)  # the observation with the widest box
        self.is_complete = self.is_confirmed = False

    @property
    def last_s(self) -> float:
        return self.trajectory[-1][0]


class BarcodeTracker:
    def __init__(self) -> None:
        self._now_s, self._area = -math.inf, Region(0, 0, 0, 0)
        # Keyed by symbology, value, and occurrence number in the frame.
        self._tracks: dict[tuple[str, str, int], _Track] = defaultdict(_Track)

    def process_frame(self, frame: Frame, result: FrameResult, area: Region) -> None:
        """Decode and track the barcodes in `frame`, which is the region `area` of the full frame.

        `result` is the frame's OCR output, which may confirm a value.
        """
        self._now_s, self._area = max(self._now_s, frame.time_s), area
        occurrences: Counter[str] = Counter()
        for symbology, value, box in sorted(_detect_barcodes(frame), key=lambda detection: detection.box):
            occurrences[value] += 1
            track = self._tracks[symbology, value, occurrences[value]]
            is_complete = box._replace(width=box.width * (1 + 2 * _QUIET_ZONE), height=0).is_inside(frame.size)
            track.is_confirmed |= (is_complete and track.is_complete) or _has_matching_text(value, box, result)
            track.is_complete |= is_complete
            point = frame.time_s, box.translate_by(*area[:2])
            *earlier, latest = sorted([*track.trajectory, point])  # frames may be processed out of order
            track.trajectory = extend_trajectory(earlier, *latest)
            track.best = max(track.best, point, key=lambda point: point[1].width)

    def list_visible(self) -> list[Barcode]:
        return [
            self._build_barcode(*key[:2], track) for key, track in self._tracks.items() if track.last_s == self._now_s
        ]

    def pop_finished(self, flush: bool = False) -> list[Barcode]:
        """Remove and return the barcodes whose tracks have timed out, or all of them if `flush`."""
        cutoff_s = self._now_s - _TRACK_TIMEOUT_S
        finished_keys = [key for key, track in self._tracks.items() if flush or track.last_s < cutoff_s]
        return [self._build_barcode(*key[:2], self._tracks.pop(key)) for key in finished_keys]

    def _build_barcode(self, symbology: str, value: str, track: _Track) -> Barcode:
        """Return `track` as a Barcode. Its text is the unnormalized `value`, because URLs are case-sensitive."""
        (best_s, box), spans_s = track.best, [(track.trajectory[0][0], track.last_s)]
        alphanumeric_text, confidence = extract_alphanumeric(fold_text(value)), _compute_confidence(symbology, track)
        word = TrackedWord(value, alphanumeric_text, confidence, box, spans_s, {}, trajectory=track.trajectory)
        return Barcode(TrackedSign([[word]], [], best_s, box.compute_bounds(), self._area), symbology)


def _compute_confidence(symbology: str, track: _Track) -> float:
    if track.is_confirmed or any(name in symbology for name in _ERROR_CORRECTING_SYMBOLOGIES):
        return 1.0
    if symbology in _FRAGMENT_SYMBOLOGIES:
        return _FRAGMENT_CONFIDENCE if track.is_complete else _TRUNCATED_CONFIDENCE
    return _UNCONFIRMED_CONFIDENCE


def _has_matching_text(value: str, box: Box, result: FrameResult) -> bool:
    """Return whether the words of `result` near `box` contain `value`."""
    nearby_words = [word for word in result.words if box.measure_gap(word.box) < box.width / 2]
    nearby_words.sort(key=lambda word: box.measure_offset(word.box))
    return extract_alphanumeric(fold_text(value)) in "".join(word.alphanumeric_text for word in nearby_words)


def _detect_barcodes(frame: Frame) -> list[_Detection]:
    """Return the distinct barcodes in `frame`.

    zxing-cpp scans only rows and columns, and needs solid modules. So slanted bars are rectified, and dots are merged.
    """
    grey = np.ascontiguousarray(frame.planes[0])
    detections = list(_decode_image(grey))
    if min(grey.shape) >= 2 * _CELL_PX:
        energy, direction = _compute_structure_tensor(grey)
        for patches in _find_slanted_bars(energy, direction):
            rectified = next(filter(None, (list(_decode_rectified(grey, patch)) for patch in patches)), [])
            values = {detection.value for detection in rectified}
            # A rectified symbol has the better box, and rows and columns may each have decoded it.
            detections = [
                old for old in detections if old.value not in values or not _contains_centre(patches[0], old.box)
            ]
            detections += rectified
        for patch in _find_dot_clusters(energy, direction):
            if not any(_contains_centre(patch, detection.box) for detection in detections):
                detections += _decode_dotted(grey, patch)
    distinct: list[_Detection] = []
    # Longest first: a scan line may cross only some bars.
    for detection in sorted(detections, key=lambda detection: -len(detection.value)):
        if not any(_is_duplicate(detection, existing) for existing in distinct):
            distinct.append(detection)
    return distinct


def _is_duplicate(detection: _Detection, existing: _Detection) -> bool:
    if detection.value == existing.value:
        return _contains_centre(existing.box, detection.box)
    is_fragment = (
        detection.symbology == existing.symbology in _FRAGMENT_SYMBOLOGIES and detection.value in existing.value
    )
    return is_fragment and existing.box.measure_distance(detection.box) < existing.box.width / 2


def _contains_centre(outer: Box, box: Box) -> bool:
    along, down = outer.measure_offset(box)
    return abs(along) < outer.width / 2 and abs(down) < max(outer.height, box.height) * 0.75


def _decode_rectified(grey: np.ndarray, patch: Box) -> Iterator[_Detection]:
    """Yield the barcodes in `patch` of `grey`, rectified. It is upscaled across the bars to preserve the thinnest."""
    cos, sin, (left, top) = math.cos(patch.angle), math.sin(patch.angle), patch.compute_corners()[0]
    matrix = np.array([[cos / _UPSCALE_FACTOR, -sin, left], [sin / _UPSCALE_FACTOR, cos, top]])
    size, flags = (round(_UPSCALE_FACTOR * patch.width), round(patch.height)), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    for detection in _decode_image(cv2.warpAffine(grey, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)):
        x, y = patch.transform_point(
            detection.box.x / _UPSCALE_FACTOR - patch.width / 2, detection.box.y - patch.height / 2
        )
        width = detection.box.width / _UPSCALE_FACTOR
        angle = patch.angle + math.pi * round(detection.box.angle / math.pi)
        yield detection._replace(box=Box(x, y, width, min(detection.box.height, patch.height), angle))


def _decode_dotted(grey: np.ndarray, patch: Box) -> list[_Detection]:
    """Return the 2D symbol in `patch` of `grey` whose modules are separate dots, as peened or ink-jet ones are."""
    left, top, width, height = patch.compute_bounds()
    left, top, scale = max(0, left), max(0, top), _DOTTED_PATCH_PX / max(width, height)
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    image = cv2.resize(grey[top : top + height, left : left + width], None, None, scale, scale, interpolation)
    image = image if np.median(image) > image.mean() else 255 - image  # the dots are the minority, and now dark
    for diameter in _DOT_GROWTH_PX:
        merged = cv2.erode(image, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)))
        for symbol in zxingcpp.read_barcodes(
            cv2.GaussianBlur(merged, (0, 0), diameter / 4), _DOTTED_FORMATS, try_invert=False
        ):
            if extract_alphanumeric(fold_text(symbol.text)):
                box = _build_box(symbol.position).scale_by(1 / scale).translate_by(left, top)
                return [_Detection(symbol.format.name, symbol.text, box)]
    return []


def _decode_image(grey: np.ndarray) -> Iterator[_Detection]:
    symbols = zxingcpp.read_barcodes(grey)
    if any(symbol.format.name in _CODE_39_VARIANTS for symbol in symbols):
        symbols = [symbol for symbol in symbols if symbol.format.name not in ("Code39", *_CODE_39_VARIANTS)]
        symbols += zxingcpp.read_barcodes(grey, zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.Code39Std))
    non_empty = (symbol for symbol in symbols if extract_alphanumeric(fold_text(symbol.text)))
    return (_Detection(*_restore_printed_value(symbol), _build_box(symbol.position)) for symbol in non_empty)


def _restore_printed_value(symbol: Any) -> tuple[str, str]:
    """Return the symbology and value of `symbol`, as printed under its bars. zxing-cpp 3 expands a UPC to EAN-13."""
    symbology, value = symbol.format.name, symbol.text
    if symbology == "UPCE" and len(value) == 13:
        return symbology, symbol.extra["UPCE"]
    is_upc = symbology in ("EAN13", "UPCA") and len(value) == 13 and value[0] == "0"
    return ("UPCA", value[1:]) if is_upc else (symbology, value)


def _build_box(position: Any) -> Box:
    corners = position.top_left, position.top_right, position.bottom_right, position.bottom_left
    first, second, _, last = points = [complex(corner.x, corner.y) for corner in corners]
    centre, along = sum(points) / 4, second - first
    height = max(abs(last - first), _MIN_ASPECT_RATIO * abs(along))
    return Box(centre.real, centre.imag, max(1.0, abs(along)), max(1.0, height), math.atan2(along.imag, along.real))


def _compute_structure_tensor(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's gradient energy, and a complex number whose phase is twice the angle across its edges."""
    dx, dy = cv2.spatialGradient(grey)
    xx, yy, xy = (_compute_cell_means(first, second) for first, second in ((dx, dx), (dy, dy), (dx, dy)))
    return xx + yy, xx - yy + 2j * xy


def _find_slanted_bars(energy: np.ndarray, direction: np.ndarray) -> Iterator[list[Box]]:
    """Yield the off-axis regions with one dominant edge orientation, the largest first.

    Each has a patch across its bars and one along its principal axis, since perspective shears a barcode.
    """
    is_striped = (energy > _MIN_CONTRAST**2) & (abs(direction) > _MIN_COHERENCE * energy)
    # A long straight edge is coherent too, but is only a cell or two thick.
    mask = cv2.morphologyEx(is_striped.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    count, labels, extents, _ = cv2.connectedComponentsWithStats(cv2.dilate(mask, np.ones((5, 5), np.uint8)))
    for label in sorted(range(1, count), key=lambda label: -extents[label, cv2.CC_STAT_AREA])[:_MAX_PATCHES]:
        rows, columns = np.nonzero((labels == label) & (mask > 0))
        if len(rows) < _MIN_CELLS:
            continue
        cells = (columns + 0.5 + 1j * (rows + 0.5)) * _CELL_PX
        across = float(np.angle(direction[rows, columns].sum())) / 2
        principal = float(np.angle(((cells - cells.mean()) ** 2).sum())) / 2
        angles = [across, *[principal] * (abs(math.remainder(principal - across, math.pi)) < math.pi / 4)]
        if angles := [angle for angle in angles if abs(math.remainder(angle, math.pi / 2)) > _AXIS_TOLERANCE]:
            yield [_enclose_bars(cells, angle) for angle in angles]


def _enclose_bars(cells: np.ndarray, angle: float) -> Box:
    """Return the box at `angle` around the complex points `cells`, with a margin for the quiet zones."""
    cells = cells * np.exp(-1j * angle)
    (left, right), (top, bottom) = ((float(side.min()), float(side.max())) for side in (cells.real, cells.imag))
    x, y = Box(0, 0, 0, 0, angle).transform_point((left + right) / 2, (top + bottom) / 2)
    return Box(x, y, 1.5 * (right - left) + 12 * _CELL_PX, bottom - top + 2 * _CELL_PX, angle)


def _find_dot_clusters(energy: np.ndarray, direction: np.ndarray) -> list[Box]:
    """Return the compact regions with strong edges of no dominant orientation, the largest first, with a margin."""
    kernel = np.ones((_MIN_DOTTED_CELLS, _MIN_DOTTED_CELLS), np.uint8)
    energy, *parts = (cv2.blur(plane, (3, 3)) for plane in (energy, direction.real, direction.imag))
    is_dotted = (energy > _MIN_CONTRAST**2) & (np.hypot(*parts) < _MIN_COHERENCE / 2 * energy)
    mask = cv2.morphologyEx(is_dotted.astype(np.uint8), cv2.MORPH_CLOSE, kernel)
    extents = cv2.connectedComponentsWithStats(cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel))[2][1:]
    boxes = [
        Box(left + width / 2, top + height / 2, 1.2 * width + 2, 1.2 * height + 2).scale_by(_CELL_PX)
        for left, top, width, height, _ in sorted(extents.tolist(), key=lambda extent: -extent[cv2.CC_STAT_AREA])
        if max(width, height) < _MAX_DOTTED_ASPECT_RATIO * min(width, height)
    ]
    return boxes[:_MAX_DOTTED_PATCHES]


def _compute_cell_means(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    product = cv2.multiply(first, second, dtype=cv2.CV_32F)
    for _ in range(_CELL_PX.bit_length() - 1):
        product = downsample_2x(product)
    return product
