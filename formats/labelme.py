"""Serializes an image's word labels as LabelMe JSON."""

from __future__ import annotations

import json
from typing import NamedTuple, Sequence

from signscout.pipeline.box import Box

ILLEGIBLE = "###"  # ICDAR's convention
NO_TEXT_FLAG = "no text"  # a checkbox in LabelMe; until it is set, a draft without shapes is not trained on
CAP_HEIGHT_FRACTION = 0.72  # of the height of an upper-case word's outline, as people draw it
_VERSION = "5.5.0"  # LabelMe's early releases warn if a file has no version


class Label(NamedTuple):
    text: str
    confidence: float
    box: Box


def compute_outline(box: Box) -> list[tuple[float, float]]:
    """Return the corners of the outline from which training recovers `box`, whose height is the cap height."""
    return box._replace(height=box.height / CAP_HEIGHT_FRACTION).compute_corners()


def format_labelme(image_name: str, size: tuple[int, int], labels: Sequence[Label]) -> str:
    """Return the JSON for `labels` in the adjacent file `image_name`. LabelMe requires `imageData` even so."""
    width, height = size

    def build_shape(label: Label) -> dict[str, object]:
        corners = ((min(max(x, 0), width - 1), min(max(y, 0), height - 1)) for x, y in compute_outline(label.box))
        return {
            "label": label.text,
            "points": [[round(float(x), 1), round(float(y), 1)] for x, y in corners],
            "group_id": None,
            "description": f"confidence {label.confidence:.2f}",
            "shape_type": "polygon",
            "flags": {},
        }

    image_fields = {"imagePath": image_name, "imageData": None, "imageHeight": height, "imageWidth": width}
    document: dict[str, object] = {
        "version": _VERSION,
        "flags": {} if labels else {NO_TEXT_FLAG: False},
        "shapes": list(map(build_shape, labels)),
        **image_fields,
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
