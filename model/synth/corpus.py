"""The fonts, words and photos that synthetic images are rendered from, as model/sources/fetch unpacks them."""

from __future__ import annotations

import itertools
import random
import re
import string
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

from signscout.model.synth.camera import convert_to_uint8, sample_smooth_noise
from signscout.model.synth.fonts import Font, load_glyphs, load_pillow_font

# The sampling weight of each word in SCOWL's lists, which are grouped by word frequency.
_WORD_LISTS = {"words.10": 12, "words.20": 6, "words.35": 1, "words.40": 1, "words.50": 1, "upper.35": 8}
_WORD_LISTS |= {"upper.40": 4, "upper.50": 2, "proper-names.50": 2, "contractions.10": 6, "contractions.35": 3}
MAX_WORD_LENGTH = 14
# Narrow, DIN-like, monospaced and machine-readable families, in which codes are mostly printed.
_CODE_FAMILIES = re.compile(
    "ocr|osp|osifont|routed|roadgeek|barlow|oswald|bebas|league|share|b612|overpass|saira|pathway|antonio|archivo"
    "|pragati|sofia|encode|rajdhani|teko|khand|fjalla|staatliches|abel|jetbrains|inconsolata|gudea|ropa|nimbus|heros"
)
_HANDWRITING_FAMILIES = re.compile(
    "annie|architects|augie|bad$|balsamiq|caveat|cedarville|chilanka|comic|covered|delicious|delius|farsan|finger|gaegu"
    "|gloria|gochi|grandstander|handlee|indie|itim|kalam|mansalva|neucha|patrick|permanent|playpen|poor|reenie|rock$"
    "|schoolbell|shadows|shantell|short|sriracha|sue$|swanky|the$|yusei"
)
_WEIGHTED_LETTER_POOL = string.ascii_lowercase + 2 * "eeeaaiioottnnsrrlhdcu"


class Corpus:
    """Fonts, words and photos. With `held_out`, it has only the font families that are reserved for validation."""

    def __init__(self, directory: Path, held_out: bool = False) -> None:
        fonts, self.non_latin_fonts, self.pictograms = load_glyphs(directory)
        self.fonts = [font for font in fonts if font.held_out == held_out]
        style_counts = Counter(font.family for font in self.fonts)
        # Favour Helvetica-like fonts, as real signs do, and keep families with many styles from dominating.
        weights = (font.helvetica_similarity**2 / style_counts[font.family] ** 0.5 for font in self.fonts)
        self._cumulative_weights = list(itertools.accumulate(weights))
        plain = [font for font in self.fonts if font.helvetica_similarity > 0.45]
        self.code_fonts = [font for font in plain if _CODE_FAMILIES.match(font.family)] or plain
        self.handwriting_fonts = [font for font in self.fonts if _HANDWRITING_FAMILIES.match(font.family)] or plain
        self.words_by_length = _read_words(directory / "debian/usr/share/dict/scowl")
        self.photos = _read_photos(directory / "debian/usr/share/backgrounds")
        self.grey_photos = [cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY) for photo in self.photos]

    def add_backgrounds(self, photos: list[np.ndarray]) -> None:
        """Add `photos`, which must contain no text, to the background images."""
        self.photos += photos
        self.grey_photos += [cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY) for photo in photos]

    def sample_font(self, rng: random.Random) -> Font:
        return rng.choices(self.fonts, cum_weights=self._cumulative_weights)[0]


class BuiltinCorpus(Corpus):
    """A corpus that needs no download: Pillow's default font, random words and noise textures."""

    def __init__(self) -> None:
        rng, font = random.Random("pocket"), load_pillow_font()
        self.fonts, self._cumulative_weights, self.pictograms = [font], [1.0], [font.glyphs["*"]]
        self.code_fonts, self.handwriting_fonts, self.non_latin_fonts = [font], [font], []
        lengths = range(1, MAX_WORD_LENGTH + 1)
        self.words_by_length = {
            n: ["".join(rng.choices(_WEIGHTED_LETTER_POOL, k=n)) for _ in range(500)] for n in lengths
        }
        self.photos, self.grey_photos = [], []
        textures = (sample_smooth_noise(rng, (320, 480, 3), size, size) for size in (6, 20, 60))
        self.add_backgrounds([convert_to_uint8(128 + 50 * texture) for texture in textures])


def _read_words(directory: Path) -> dict[int, list[str]]:
    by_length: dict[int, list[str]] = defaultdict(list)
    for name, weight in _WORD_LISTS.items():
        for path in (directory / f"english-{name}", directory / f"american-{name}"):
            for word in path.read_text("utf-8").split() if path.exists() else []:
                if word.isascii() and ("contractions" in name or "'" not in word):
                    by_length[len(word)] += [word] * weight
    return by_length


def _read_photos(directory: Path) -> list[np.ndarray]:
    photos = []
    for path in sorted(directory.rglob("*.jpg")):
        photo = cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_2)
        assert photo is not None
        photos += [cv2.resize(photo, size, interpolation=cv2.INTER_AREA) for size in ((960, 640), (480, 320))]
    return photos
