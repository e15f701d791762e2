"""Writes the HTML report of `find`, with each hit's image."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from signscout.catalog.search import LoadedHit
from signscout.catalog.store import Store
from signscout.catalog.thumbnails import load_thumbnails
from signscout.formats.files import ShortNames
from signscout.report.figures import Figure, ImageRegistry, Outline
from signscout.report.page import write_page


def write_hits_report(path: Path, title: str, store: Store, hits: Sequence[LoadedHit], total: int) -> None:
    """Write `hits` to `path`. `total` is the hit count before truncation."""
    image_registry = ImageRegistry()
    thumbnails = load_thumbnails(store, {loaded.id: loaded.sign for loaded in hits})

    def build_figure(loaded: LoadedHit) -> Figure | None:
        outlines = (
            Outline.from_box(word.box, "code" if word in loaded.words else "beside") for word in loaded.sign.words
        )
        return image_registry.create_figure([thumbnails[loaded.id]], outlines) if loaded.id in thumbnails else None

    rows, names = (
        [(loaded.hit, build_figure(loaded)) for loaded in hits],
        ShortNames(loaded.hit.video for loaded in hits),
    )
    write_page(path, "hits.html", title=title, total=total, rows=rows, image_registry=image_registry, names=names)
