"""Builds the figures of a check's row from one frame or thumbnail, cropped and sized so that their text is legible."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from signscout.pipeline.box import Box, Region
from signscout.report.figures import Figure, ImageRegistry, Outline, Thumbnail
from signscout.stock.code_observations import ImageReference

if TYPE_CHECKING:
    from signscout.pipeline.video.frame import Frame

# In text heights. A label's margin must cover a part that was not read: a container's owner code may be before its
# serial, after a wide gap, or on the line above.
_LABEL_MARGINS, _WORD_MARGINS = (11.0, 3.5), (1.5, 1.0)  # along the text, and across it
_MAX_PREVIEW_WIDTH = 28  # a wider location is scaled down to this
_CLOSE_UP_WIDTH = 40  # a wider location also gets close-ups of its label and item
_DEFAULT_FRAME_WIDTH = 40  # for a frame in which no text was recognized
_LOCATION_ASPECT, _LOCATION_SCALE = 16 / 10, 1.25


class SizedFigure(NamedTuple):
    figure: Figure
    width_in_text_heights: int  # of its preview, from which stock.css derives a legible size
    is_printed: bool = True


class DecodedFrame(NamedTuple):
    frame: Frame
    image: Thumbnail  # the whole frame
    scale: float  # of `image`


def build_frame_figure(
    registry: ImageRegistry, image: Thumbnail, boxes: Sequence[Box], caption: str, text_height_px: float | None
) -> SizedFigure:
    """Return a figure of the whole frame `image`, with the neighbouring codes at `boxes` outlined."""
    figure = registry.create_figure([image], [Outline.from_box(box, "beside") for box in boxes], caption)
    return _measure_figure(figure, text_height_px or image.region.width / _DEFAULT_FRAME_WIDTH)


def build_observation_figures(
    registry: ImageRegistry, decoded: DecodedFrame, reference: ImageReference
) -> list[SizedFigure]:
    """Return the figures of the code, or of the location and its item, that `reference` finds in `decoded`."""
    from signscout.report.thumbnails import LEGIBLE_PX, centre_region, crop_legible_thumbnail

    frame, location_box = decoded.frame, reference.location_box
    outlines = [Outline.from_box(location_box, "slot")] if location_box else []
    images, close_ups = [decoded.image], []
    for role, boxes in (("code", reference.boxes), ("item", reference.item_boxes)):
        if boxes:
            outlines += [Outline.from_box(box, role) for box in boxes]
            text_height_px = _measure_text_height(boxes)
            region = _compute_bounds(boxes, _WORD_MARGINS if location_box else _LABEL_MARGINS, decoded.image.region)
            close_ups.append((region, text_height_px))
            if decoded.scale < 1 and decoded.scale * text_height_px < LEGIBLE_PX:
                images.append(crop_legible_thumbnail(frame, region, text_height_px))
    previews = close_ups
    if location_box:
        bounds = _compute_bounds([location_box, *reference.boxes, *reference.item_boxes], (0, 0), decoded.image.region)
        width = _LOCATION_SCALE * max(bounds.width, _LOCATION_ASPECT * bounds.height)
        overview = centre_region(bounds, width, width / _LOCATION_ASPECT, frame.size)
        text_height_px = min(height for _, height in close_ups)
        previews = [(overview, max(text_height_px, overview.width / _MAX_PREVIEW_WIDTH))]
        if overview.width > _CLOSE_UP_WIDTH * text_height_px:
            previews += close_ups
    return [
        _measure_figure(registry.create_figure(images, outlines, preview_region=region), text_height_px)
        for region, text_height_px in previews
    ]


def build_thumbnail_figure(
    registry: ImageRegistry, thumbnail: Thumbnail, boxes_by_role: dict[str, Sequence[Box]], has_valid_boxes: bool
) -> SizedFigure:
    """Return a figure of an index's `thumbnail`. If `has_valid_boxes`, it is outlined and cropped to the label."""
    boxes = [box for role_boxes in boxes_by_role.values() for box in role_boxes]
    if has_valid_boxes:
        outlines = [Outline.from_box(box, role) for role, role_boxes in boxes_by_role.items() for box in role_boxes]
        region = _compute_bounds(boxes, _LABEL_MARGINS, thumbnail.region)
        figure = registry.create_figure([thumbnail], outlines, preview_region=region)
    else:
        figure = registry.create_figure([thumbnail], [])
    return _measure_figure(figure, _measure_text_height(boxes))


def _measure_figure(figure: Figure, text_height_px: float) -> SizedFigure:
    return SizedFigure(figure, round(figure.preview_region.width / max(1.0, text_height_px)))


def _measure_text_height(boxes: Sequence[Box]) -> float:
    return max(boxes, key=lambda box: box.width).height


def _compute_bounds(boxes: Sequence[Box], margins: tuple[float, float], limits: Region) -> Region:
    """Return the region around `boxes` with `margins`, clipped to `limits`. If they do not overlap, return `limits`."""
    along, across = (2 * margin * _measure_text_height(boxes) for margin in margins)
    padded_boxes = (box._replace(width=box.width + along, height=box.height + across) for box in boxes)
    xs, ys = zip(*(corner for box in padded_boxes for corner in box.compute_corners()))
    left, right = max(limits.left, round(min(xs))), min(limits.left + limits.width, round(max(xs)))
    top, bottom = max(limits.top, round(min(ys))), min(limits.top + limits.height, round(max(ys)))
    return Region(left, top, right - left, bottom - top) if left < right and top < bottom else limits
