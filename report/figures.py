"""The figures of a page, with their outlines. All lengths are in pixels of the source frame."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

from signscout.pipeline.box import Box, Region

# In text heights, so that an outline never covers the text, however small.
_CLEARANCE, _STROKE = 0.35, 0.16
_BRACKET_FRACTION = 0.12  # the length of a slot's corner brackets, as a fraction of its shorter side


class Thumbnail(NamedTuple):
    region: Region  # in the frame
    jpeg: bytes


class Outline(NamedTuple):
    role: str  # code, item, beside or slot
    path: str  # SVG path data
    stroke: float

    @classmethod
    def from_box(cls, box: Box, role: str) -> Outline:
        if role != "slot":
            # Text has lines only above and below: its ends are less precise, so sides would cross characters.
            corners = box._replace(height=(1 + 2 * _CLEARANCE) * box.height).compute_corners()
            return cls(
                role, _format_polyline(corners[:2]) + _format_polyline(corners[2:]), round(_STROKE * box.height, 1)
            )
        # A slot has only corner brackets, because its sides would cross labels.
        length, x, y = _BRACKET_FRACTION * min(box.width, box.height), box.width / 2, box.height / 2
        corner = (x - length, y), (x, y), (x, y - length)
        brackets = ([box.transform_point(a * x, b * y) for x, y in corner] for a in (-1, 1) for b in (-1, 1))
        return cls(role, "".join(map(_format_polyline, brackets)), round(_STROKE * length, 1))


class Figure(NamedTuple):
    images: Sequence[int]  # ids in the ImageRegistry; later images are higher-resolution crops of the first
    full_region: Region  # displayed in the viewer
    preview_region: Region  # displayed inline
    outlines: Sequence[Outline]
    caption: str


class ImageRegistry:
    """Stores each image of a page once, however many figures use it."""

    def __init__(self) -> None:
        self.id_by_image: dict[Thumbnail, int] = {}

    def create_figure(
        self,
        images: Sequence[Thumbnail],
        outlines: Iterable[Outline],
        caption: str = "",
        preview_region: Region | None = None,
    ) -> Figure:
        image_ids = [self.id_by_image.setdefault(image, len(self.id_by_image)) for image in images]
        return Figure(image_ids, images[0].region, preview_region or images[0].region, list(outlines), caption)


def _format_polyline(points: Iterable[tuple[float, float]]) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
