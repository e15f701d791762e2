"""Non-maximum suppression (NMS) of text lines, before recognition."""

from __future__ import annotations

import math

from signscout.pipeline.box import Box
from signscout.pipeline.grid import Grid
from signscout.pipeline.vision.frame_result import Detection

_MAX_ROW_HEIGHT_RATIO = 1.33  # within this, two collinear boxes are parts of one line
_MAX_DUPLICATE_HEIGHT_RATIO = 2.0  # within this, overlapping boxes are duplicates; small text may lie on a large glyph
_MIN_QUALITY_RATIO = 0.85  # a box of lower quality than this, relative to the best, usually includes background
_MAX_GAP = 0.9  # in heights: raising it joins wider letter spacing, but also more table columns
_MAX_ALTERNATIVES = 3


def suppress_overlaps(detections: list[Detection]) -> list[Detection]:
    """Return the best of each overlapping group of `detections`, extended over the others in its row."""
    retained: dict[int, Detection] = {}
    grid: Grid[int] = Grid((), sample_boxes=(line.box for line in detections))
    for line_id, line in enumerate(sorted(detections, key=_compute_nms_score, reverse=True)):
        nearby = [key for key in dict.fromkeys(grid.find_near(line.box, line.box.height)) if key in retained]
        row = [key for key in nearby if not retained[key].curvature and _is_same_row(retained[key].box, line.box)]
        if row:
            line_id, best = row[0], retained[row[0]]
            if line.quality < _MIN_QUALITY_RATIO * best.quality and line.box.measure_overlap(best.box) > 0.5:
                continue
            for part in (line, *map(retained.pop, row[1:])):
                best = best._replace(box=_join_boxes(best.box, part.box), score=max(best.score, part.score))
            line = best
        elif sum(_compute_overlap_fraction(line.box, retained[key].box) for key in nearby) > 0.6:
            continue
        retained[line_id] = line
        grid.add_item(line.box, line_id)
    return list(retained.values())


def attach_alternatives(retained: list[Detection], detections: list[Detection]) -> list[Detection]:
    """Return `retained`, each with those of `detections` that lie on it but differ in extent, height or position."""
    grid = Grid((line.box, line) for line in detections)

    def find_alternatives(line: Detection) -> tuple[Detection, ...]:
        selected = [line]
        for candidate in sorted(grid.find_near(line.box), key=_compute_nms_score, reverse=True):
            is_on_line = _compute_overlap_fraction(candidate.box, line.box) > 0.4
            if is_on_line and not any(_is_same_box(candidate.box, earlier.box) for earlier in selected):
                selected.append(candidate)
        return tuple(selected[1 : 1 + _MAX_ALTERNATIVES])

    return [line._replace(alternatives=find_alternatives(line)) for line in retained]


def _is_same_box(first: Box, second: Box) -> bool:
    along, down = first.measure_offset(second)
    end_shift = abs(along) + abs(first.width - second.width) / 2
    edge_shift = (
        abs(down) + abs(first.height - second.height) / 2 + abs(math.sin(first.angle - second.angle)) * first.width / 2
    )
    return end_shift < first.height and edge_shift < 0.2 * first.height


def _compute_nms_score(line: Detection) -> float:
    """Return the sort key of `line`: its quality, raised for a long box, whose height and angle are more accurate."""
    return line.quality * (line.box.width / line.box.height) ** 0.15


def _is_same_row(first: Box, second: Box) -> bool:
    longer, shorter = (first, second) if first.width > second.width else (second, first)
    is_parallel = abs(math.sin(second.angle - first.angle)) < 0.3
    is_collinear = abs(longer.measure_offset(shorter)[1]) < 0.3 * first.height
    is_similar = 1 / _MAX_ROW_HEIGHT_RATIO < second.height / first.height < _MAX_ROW_HEIGHT_RATIO
    return is_similar and is_parallel and is_collinear and longer.measure_gap(shorter) < _MAX_GAP * first.height


def _join_boxes(box: Box, extension: Box) -> Box:
    """Return a box from the first to the last endpoint of `box` and `extension`, with the height of `box`."""
    ends = [
        Box(*source.transform_point(side * source.width / 2, 0), 0, 0)
        for source in (box, extension)
        for side in (-1, 1)
    ]
    first, *_, last = sorted(ends, key=lambda end: box.measure_offset(end)[0])
    if first.measure_distance(last) < box.width + box.height / 2:
        return box
    angle = math.atan2(last.y - first.y, last.x - first.x)
    return Box((first.x + last.x) / 2, (first.y + last.y) / 2, first.measure_distance(last), box.height, angle)


def _compute_overlap_fraction(box: Box, better: Box) -> float:
    """Return the fraction of `box` that `better` covers: 0 if `better` is much taller, and partial if it is smaller."""
    if better.height > _MAX_DUPLICATE_HEIGHT_RATIO * box.height:
        return 0.0
    overlap = box.measure_overlap(better) * min(1.0, better.width / box.width)
    return overlap * min(1.0, _MAX_DUPLICATE_HEIGHT_RATIO * better.height / box.height)
