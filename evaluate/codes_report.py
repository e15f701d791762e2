"""Writes the HTML report of `score` for a code table: each failure and each changed code, with its image."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from signscout.evaluate.codes import EXACT, CodeScore, compare_scores, format_counts
from signscout.formats.files import ShortNames
from signscout.pipeline.box import Region
from signscout.report.figures import Figure, ImageRegistry, Outline
from signscout.report.page import write_page
from signscout.report.thumbnails import crop_thumbnail, read_frames, render_page_thumbnail

_FULL_FRAME_PX = 960


def write_codes_report(
    path: Path, title: str, scores: Sequence[CodeScore], shipped_scores: Sequence[CodeScore] | None, fps: float | None
) -> None:
    """Write the page of `scores` to `path`. With `shipped_scores`, it starts with the codes that changed."""
    image_registry = ImageRegistry()

    def build_figure(score: CodeScore) -> Figure | None:
        """Return the nearest reading of `score`, or the first frame of its file if there is none."""
        for _, frame in read_frames(score.file, [score.sign.best_s if score.sign else 0.0], fps):
            if not score.sign:
                return image_registry.create_figure(
                    [crop_thumbnail(frame, Region(0, 0, *frame.size), _FULL_FRAME_PX)], []
                )
            outlines = (Outline.from_box(word.box, "code") for word in score.sign.words)
            return image_registry.create_figure([render_page_thumbnail(score.sign, frame)], outlines)
        return None

    fixed, broken = compare_scores(shipped_scores or scores, scores)
    pairs = zip(shipped_scores or scores, scores)
    failures = [(before, after) for before, after in pairs if EXACT not in (before.status, after.status)]
    sections = {"Broken by these weights": broken, "Failures": failures, "Fixed by these weights": fixed}
    write_page(
        path,
        "codes.html",
        title=title,
        summary=format_counts(scores),
        shipped_summary=format_counts(shipped_scores) if shipped_scores else "",
        sections={name: [(*pair, build_figure(pair[1])) for pair in section] for name, section in sections.items()},
        names=ShortNames(str(score.file) for score in scores),
        image_registry=image_registry,
    )
