"""Estimates camera motion from anchor words: high-confidence words whose text is unique in the frame."""

from __future__ import annotations

from collections import Counter
from typing import Sequence

from signscout.pipeline.box import Box
from signscout.pipeline.tracking.motion import Motion, MotionFit
from signscout.pipeline.tracking.tracks import WordTrack
from signscout.pipeline.vision.frame_result import FrameResult

# The gating distance: a fraction of the predicted displacement, which allows for parallax, plus a number of heights.
_PARALLAX, _GATING_HEIGHTS = 0.35, 3.0
_REGULARIZATION = 0.25  # as a fraction of the frame: closer words barely constrain scale and rotation
_MAX_HYPOTHESES = 8


def match_anchor_tracks(tracks: Sequence[WordTrack], result: FrameResult) -> dict[WordTrack, Box]:
    """Return the box in `result` of each high-confidence track whose text is unique both in `tracks` and there."""
    anchors, counts = result.find_anchor_words(), Counter(track.word.normalized_text for track in tracks)
    unique = (track for track in tracks if track.word.is_high_confidence and counts[track.word.normalized_text] == 1)
    return {track: anchors[track.word.normalized_text] for track in unique if track.word.normalized_text in anchors}


def estimate_camera_motion(anchors: dict[WordTrack, Box], result: FrameResult) -> Motion | None:
    """Return the consensus motion of `anchors`, or None if none moved. Static words may be an overlay."""
    pairs = [(track.box, box) for track, box in anchors.items() if track.box.measure_distance(box) > box.height]
    shifts = (Motion(1, complex(after.x - before.x, after.y - before.y)) for before, after in pairs[:_MAX_HYPOTHESES])
    consensus = ([pair for pair in pairs if is_near_prediction(*pair, shift)] for shift in shifts)
    estimator = MotionFit(_REGULARIZATION * max(result.size))
    inliers = max(consensus, key=lambda group: sum(box.width / box.height for box, _ in group), default=[])
    for before, after in inliers:
        estimator.add(before, after)
    return estimator.motion if pairs else None


def is_near_prediction(before: Box, after: Box, camera: Motion) -> bool:
    """Return whether `after` is within the gating distance of where the motion `camera` maps `before`."""
    expected = camera.transform_box(before)
    return (
        expected.measure_distance(after)
        < _PARALLAX * before.measure_distance(expected) + _GATING_HEIGHTS * before.height
    )
