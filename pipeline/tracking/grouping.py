"""Layout analysis: groups one frame's words into signs, and sorts a sign's words into reading order."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Sequence

from signscout.pipeline.box import Box
from signscout.pipeline.grid import Grid
from signscout.pipeline.tracking.tracks import SignTrack
from signscout.pipeline.vision.word_recognition import WordRecognition

# The maximum gap within a sign, in heights. The second applies to stacked lines or to a similar background (a
# container's owner and number), the third to both (a door plate's number and name). Higher values split fewer signs,
# and merge more adjacent ones.
_MAX_GAP, _MAX_WIDE_GAP, _MAX_PLATE_GAP = 1.7, 2.6, 4.0
_MAX_LUMA_DIFFERENCE = 0.15  # as a fraction of the brighter background's luma
_MAX_HEIGHT_RATIO = 3.0  # doubled for lines that nearly touch
_MIN_LINK_CONFIDENCE = 0.1  # a word below this may join a sign, but never links two signs


def group_into_signs(
    matched: list[SignTrack], new_words: list[WordRecognition]
) -> list[tuple[list[SignTrack], list[WordRecognition]]]:
    """Return `matched` signs and `new_words` clustered by adjacency (union-find). Words alone get a new sign."""
    members = [(track.box, track.word, node) for node, sign in enumerate(matched) for track in sign.tracks]
    members += [(word.box, word, node) for node, word in enumerate(new_words, len(matched))]
    grid = Grid((member[0], member) for member in members if member[1].confidence > _MIN_LINK_CONFIDENCE)
    parents = list(range(len(matched) + len(new_words)))

    def find_root(node: int) -> int:
        while parents[node] != node:
            parents[node] = node = parents[parents[node]]
        return node

    for box, word, node in members if len(parents) > 1 else ():
        for neighbour_box, neighbour, neighbour_node in grid.find_near(box, _MAX_PLATE_GAP * box.height):
            lumas = word.background_luma, neighbour.background_luma
            if find_root(node) != find_root(neighbour_node) and _is_adjacent(box, neighbour_box, *lumas):
                if word.confidence > _MIN_LINK_CONFIDENCE or node >= len(matched):
                    parents[find_root(node)] = find_root(neighbour_node)
                if word.confidence <= _MIN_LINK_CONFIDENCE:
                    break
    groups: dict[int, tuple[list[SignTrack], list[WordRecognition]]] = defaultdict(lambda: ([], []))
    for node, sign in enumerate(matched):
        groups[find_root(node)][0].append(sign)
    for node, word in enumerate(new_words, len(matched)):
        groups[find_root(node)][1].append(word)
    return [(signs or [SignTrack()], words) for signs, words in groups.values()]


def arrange_in_lines(boxes: Sequence[Box]) -> list[list[int]]:
    """Return the indices of `boxes` as lines from the top, each from left to right along the dominant angle."""
    x, y = (sum(box.width * component(box.angle) for box in boxes) for component in (math.cos, math.sin))
    axes = Box(0, 0, 0, 0, math.atan2(y, x))
    offsets = [axes.measure_offset(box) for box in boxes]
    lines: list[list[int]] = []
    for index in sorted(range(len(boxes)), key=offsets.__getitem__):
        box, (along, down) = boxes[index], offsets[index]
        for line in sorted(lines, key=lambda line: abs(offsets[line[-1]][1] - down))[:3]:
            last, (last_along, last_down) = boxes[line[-1]], offsets[line[-1]]
            is_beside = along - last_along > (last.width + box.width) / 4
            is_level = abs(down - last_down) < 0.55 * max(last.height, box.height)
            if _is_continuation(last, box) or (is_beside and is_level):
                line.append(index)
                break
        else:
            lines.append([index])
    return sorted(lines, key=lambda line: min(offsets[index][1] for index in line))


def _is_continuation(first: Box, second: Box) -> bool:
    """Return whether `second` starts where `first` ends, on a straight or a curved baseline."""
    mean_angle = first.angle + math.remainder(second.angle - first.angle, math.tau) / 2
    end = Box(*first.transform_point(first.width / 2, 0), 0, 0, mean_angle)
    along, down = end.measure_offset(Box(*second.transform_point(-second.width / 2, 0), 0, 0))
    return -first.height < along < _MAX_GAP * first.height and abs(down) < min(first.height, second.height) / 2


def _is_adjacent(first: Box, second: Box, first_luma: float, second_luma: float) -> bool:
    small, large = sorted((first.height, second.height))
    gap = first.measure_gap(second) / math.sqrt(small * large)
    alignment = math.cos(first.angle - second.angle)
    if large > _MAX_HEIGHT_RATIO * small * (2 if gap < 1 else 1) or alignment < 0.8:
        return alignment > 0 and large < 1.2 * small and _is_continuation(first, second)
    is_stacked = abs(first.measure_offset(second)[0]) < (first.width + second.width) / 2
    is_similar_luma = abs(first_luma - second_luma) <= _MAX_LUMA_DIFFERENCE * max(first_luma, second_luma)
    return gap < (_MAX_GAP, _MAX_WIDE_GAP, _MAX_PLATE_GAP)[is_stacked + is_similar_luma]
