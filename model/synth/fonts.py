"""Rasterizes each glyph of the usable fonts once, so that typesetting a line only copies bitmaps."""

from __future__ import annotations

import io
import pickle
import random
import re
import string
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from fontTools.ttLib import TTFont
from PIL import ImageFont

from signscout.model.alphabet import PICTOGRAM, UNKNOWN
from signscout.model.characters import COMPONENTS_BY_CHARACTER

CAP_PX = 28  # the cap height at which every glyph is rasterized
# The letters of each script, with the frequent Russian and Greek letters oversampled.
CYRILLIC, GREEK = "абвгдежзийклмнопрстуфхцчшщыьэюя" + "оооееааииннттсрвлкмдп", "αβγδεζηθικλμνξοπρστυφχψω" + "αοιετσν"
_CHARACTERS = (COMPONENTS_BY_CHARACTER.keys() - {" ", PICTOGRAM, UNKNOWN}) | set(
    CYRILLIC + GREEK + (CYRILLIC + GREEK).upper()
)
# Fonts used only for non-Latin scripts, each with its first and last code point.
_NON_LATIN_FONTS = (
    ("wqy-microhei.ttc", 0x4E00, 0x7000),
    ("wqy-microhei.ttc", 0x3041, 0x30F6),
    ("NanumGothicBold.ttf", 0xAC00, 0xD000),
    ("NanumMyeongjo.ttf", 0xAC00, 0xD000),
    ("KacstOne-Bold.ttf", 0xFE8D, 0xFEF4),
    ("Lohit-Devanagari.ttf", 0x0905, 0x0939),
    ("Waree-Bold.ttf", 0x0E01, 0x0E2E),
)
STYLES_PER_FAMILY = 12
_BENCHMARK_FAMILIES = "liberation|dejavu|free(sans|serif|mono)|arimo|tinos|cousine"  # never trained on
_EXCLUDED_FAMILIES = re.compile(_BENCHMARK_FAMILIES + "|math|sym|initial|keyboard|hair|^drm|^aem|nanum|waree|lohit")


class Glyph(NamedTuple):
    bitmap: np.ndarray
    left: int
    top: int  # relative to the baseline, so usually negative
    advance: float


class LazyGlyphs(dict[str, Glyph]):
    """Renders each glyph on first access, because a line needs few of a font's hundreds."""

    def __init__(self, render_glyph: Callable[[str], Glyph]) -> None:
        self._render_glyph = render_glyph

    def __missing__(self, character: str) -> Glyph:
        return self.setdefault(character, self._render_glyph(character))


class Font(NamedTuple):
    family: str
    glyphs: LazyGlyphs
    characters: str  # the characters that have a glyph
    space: float
    helvetica_similarity: float = 1.0  # at most 1
    capitals_only: bool = False  # its lower-case glyphs are capitals or small capitals

    def replace_glyphs(self, render_glyph: Callable[[str], Glyph]) -> Font:
        return self._replace(glyphs=LazyGlyphs(render_glyph))

    @property
    def held_out(self) -> bool:
        """Whether the font's family is among the one in twelve reserved for validation."""
        return zlib.crc32(self.family.encode()) % 12 == 0


@lru_cache(256)
def _load_face(source: Path | bytes, size: float) -> ImageFont.FreeTypeFont:
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)


def _rasterize_glyph(source: Path | bytes, size: float, character: str) -> Glyph:
    face = _load_face(source, size)
    mask, (left, top) = face.getmask2(character, "L", anchor="ls")
    bitmap = np.frombuffer(bytes(mask), np.uint8).reshape(mask.size[::-1])
    return Glyph(bitmap if bitmap.size else np.zeros((1, 1), np.uint8), left, top, face.getlength(character))


def _read_code_points(source: Path | bytes) -> set[int]:
    with TTFont(io.BytesIO(source) if isinstance(source, bytes) else source, lazy=True, fontNumber=0) as file:
        return set(file.getBestCmap() or ())


def _rasterize_font(source: Path | bytes, family: str) -> Font | None:
    characters = _CHARACTERS.intersection(map(chr, _read_code_points(source)))
    if not characters.issuperset(string.ascii_letters + string.digits):
        return None
    reference_cap_px = -_load_face(source, 100).getbbox("H", anchor="ls")[1]
    if reference_cap_px < 30:
        return None
    size = CAP_PX * 100 / reference_cap_px
    glyphs = LazyGlyphs(partial(_rasterize_glyph, source, size))
    characters -= {character for character in characters if character.isascii() and not glyphs[character].bitmap.any()}
    if not characters.issuperset(string.ascii_letters + string.digits):
        return None
    space = float(np.clip(_load_face(source, size).getlength(" "), 0.28 * CAP_PX, 0.9 * CAP_PX))
    font = Font(family, glyphs, "".join(sorted(characters)), space)
    lower, upper = _compute_glyph_descriptors(font, "abdehr"), _compute_glyph_descriptors(font, "ABDEHR")
    return font._replace(capitals_only=bool((lower * upper).sum(1).mean() > 0.72))


def load_pillow_font() -> Font:
    font = _rasterize_font(ImageFont.load_default(CAP_PX).font_bytes, "aileron")  # type: ignore[union-attr]
    assert font is not None
    return font


def _compute_glyph_descriptors(font: Font, characters: str = string.ascii_uppercase + string.digits) -> np.ndarray:
    """Return a 6 x 8 thumbnail of each of `characters` in `font`, as a zero-mean unit vector."""
    bitmaps = (font.glyphs[character].bitmap for character in characters)
    resized = [cv2.resize(bitmap, (6, 8), interpolation=cv2.INTER_AREA).ravel() for bitmap in bitmaps]
    thumbnails = np.stack(resized) * 1.0
    thumbnails -= thumbnails.mean(1, keepdims=True)
    return thumbnails / (np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-6)


def _find_font_families(corpus_directory: Path) -> dict[str, list[Path]]:
    families = defaultdict(list)
    for path in sorted([*corpus_directory.rglob("*.[ot]tf"), *corpus_directory.rglob("*.woff")]):
        if path.is_file() and (path.suffix != ".woff" or "fontsource" in path.parts):
            name = (TTFont(path, lazy=True)["name"].getBestFamilyName() or path.stem).lower()
            if not _EXCLUDED_FAMILIES.search(name.replace(" ", "")):
                # Grouped by first word, so that "Roboto Slab" is never validation data for a network trained on
                # "Roboto".
                families[re.split(r"[ -]", name)[0]].append(path)
    return families


def _rasterize_latin_fonts(corpus_directory: Path) -> list[Font]:
    helvetica = _rasterize_font(next(corpus_directory.rglob("NimbusSans-Regular.otf")), "nimbus")
    assert helvetica is not None
    reference, fonts = _compute_glyph_descriptors(helvetica), []
    for family, paths in _find_font_families(corpus_directory).items():
        random.Random(family).shuffle(paths)
        for path in paths[: max(STYLES_PER_FAMILY, len(paths) // 3)]:
            try:
                font = _rasterize_font(path, family)
            except OSError:  # FreeType cannot render a few of the fonts
                continue
            similarity = float((_compute_glyph_descriptors(font) * reference).sum(1).mean()) if font else 0.0
            if font and similarity > 0.2:  # below this, the Latin code points hold dingbats or non-Latin glyphs
                fonts.append(font._replace(helvetica_similarity=similarity))
    return fonts


def _rasterize_pictograms(corpus_directory: Path) -> list[Glyph]:
    path = next(corpus_directory.rglob("FontAwesome5Free-Solid-900.otf"))
    text_like = re.compile(
        r"^(ad|bold|italic|font|heading|underline|strikethrough|info|times|plus|minus|at)$|text|sign"
    )
    icons = [(code, name) for code, name in TTFont(path).getBestCmap().items() if not text_like.search(name)]
    # Arrows are oversampled: they are by far the most frequent pictograms on signs.
    codes = [code for code, name in icons for _ in range(8 if "arrow" in name else 1)]
    glyphs = (_rasterize_glyph(path, CAP_PX * 1.15, chr(code)) for code in codes)
    return [glyph for glyph in glyphs if glyph.bitmap.any()]


def _load_non_latin_font(corpus_directory: Path, name: str, first: int, last: int) -> Font:
    path = next(corpus_directory.rglob(name))
    characters = "".join(chr(code) for code in sorted(_read_code_points(path)) if first <= code <= last)
    return Font(path.stem, LazyGlyphs(partial(_rasterize_glyph, path, CAP_PX * 1.25)), characters, 0.4 * CAP_PX)


def load_glyphs(corpus_directory: Path) -> tuple[list[Font], list[Font], list[Glyph]]:
    """Return the Latin fonts, non-Latin fonts and pictograms in `corpus_directory`, where they are also cached."""
    cache, corpus_directory = corpus_directory / "glyph_cache.pickle", corpus_directory.resolve()
    if not cache.exists():
        non_latin_fonts = [_load_non_latin_font(corpus_directory, *script) for script in _NON_LATIN_FONTS]
        fonts, pictograms = _rasterize_latin_fonts(corpus_directory), _rasterize_pictograms(corpus_directory)
        cache.write_bytes(pickle.dumps((fonts, non_latin_fonts, pictograms)))
    return pickle.loads(cache.read_bytes())
