"""Seeded synthetic image sets, one for each kind of text, and the fraction of each that is reported exactly.

python -m signscout.evaluate.kinds [KIND...] [--count 50] [--weights DIR] [--misses]

They are independent of the training generator, and use DejaVu, which is held out from training.
"""

from __future__ import annotations

import argparse
import math
import random
import string
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from signscout.model.weights import load_networks
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.interface import Networks

Sample = tuple[Image.Image, str]  # black text on white, and its ground truth
_SIZE = 960, 540
_FONTS = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono-Bold", "DejaVuSerif", "DejaVuSerif-Bold"
_WORDS = "PUMP VALVE STORE NORTH GATE HOTEL GARAGE EXIT DOCK LIFT TANK BOILER OFFICE MUSEUM WATER DRAIN FIRE YARD CITY"
_ACCENTED = "Tür Küche Außer Señal Défense Entrée Größe Café Zavřete Černá Estação Frühstück Ångström Château Škoda Día"
_FOREIGN = "ОПАСНО ВЫХОД Запасной ВХОДИТЬ Склад Щитовая ΕΞΟΔΟΣ ΚΙΝΔΥΝΟΥ Προσοχή"
_SEGMENTS = "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg"


def sample_words(rng: random.Random, count: int = 1, pool: str = _WORDS) -> str:
    return " ".join(rng.sample(pool.split(), count))


def fill_template(rng: random.Random, *templates: str) -> str:
    """Return one of `templates`, with each 9 a random digit and each A a capital except I and O, which codes avoid."""
    pools = {"9": string.digits, "A": "ABCDEFGHJKLMNPQRSTUVWXYZ"}
    return "".join(rng.choice(pools.get(symbol, symbol)) for symbol in rng.choice(templates))


def choose_font(rng: random.Random, min_size: int = 30, max_size: int = 56) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts/ttf", f"{rng.choice(_FONTS)}.ttf")
    return ImageFont.truetype(path, rng.randint(min_size, max_size))


def render_text(text: str, font: ImageFont.FreeTypeFont, spacing: float = 0.4) -> Sample:
    image = Image.new("L", _SIZE, 255)
    ImageDraw.Draw(image).multiline_text((480, 270), text, 0, font, "mm", spacing * font.size, "center")
    return image, " ".join(text.split())


def _draw_bordered(rng: random.Random, text: str) -> Sample:
    image, text = render_text(text, font := choose_font(rng))
    left, top, right, bottom = Image.eval(image, lambda level: 255 - level).getbbox() or (0, 0, 0, 0)
    margin, canvas = rng.uniform(0.2, 0.7) * font.size, Image.new("L", _SIZE, rng.randint(60, 200))
    edges = round(left - margin), round(top - margin), round(right + margin), round(bottom + margin)
    canvas.paste(image.crop(edges), edges[:2])
    ImageDraw.Draw(canvas).rectangle(edges, None, rng.choice((0, 0, 230)), rng.randint(2, 4))
    return canvas, text


def _draw_column(rng: random.Random) -> Sample:
    text = sample_words(rng) if rng.random() < 0.4 else fill_template(rng, "AAAU9999999", "A99", "AA999")
    return render_text("\n".join(text), choose_font(rng, 28, 38), rng.uniform(0.12, 0.3))[0], text


def _draw_dot_matrix(rng: random.Random) -> Sample:
    text, pitch = fill_template(rng, "LOT 9999", "EXP 99-99", "B9999 A9"), rng.randint(9, 27)
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 10)
    dots, image = Image.new("1", (70, 12)), Image.new("L", (3 * _SIZE[0], 3 * _SIZE[1]), 255)
    ImageDraw.Draw(dots).text((0, 0), text, 1, font)
    for y, x in (np.argwhere(np.array(dots)) * pitch + 600).tolist():
        ImageDraw.Draw(image).ellipse((x, y, x + 0.8 * pitch, y + 0.8 * pitch), 0)
    return image.reduce(3), text


def _draw_seven_segment(rng: random.Random) -> Sample:
    text = fill_template(rng, "99.99", "999.9", "9.999", "9999")
    half = rng.randint(20, 60)
    image = Image.new("L", _SIZE, 255)
    draw, width, stroke = ImageDraw.Draw(image), half * rng.uniform(0.8, 1.1), round(half * rng.uniform(0.14, 0.26))
    x = 250.0
    draw.rectangle((x - half, 270 - 1.6 * half, x + 7 * width, 270 + 1.6 * half), rng.randint(110, 210))
    ends = dict(zip("abcdefg", ("0010", "1011", "1112", "0212", "0102", "0001", "0111")))
    for digit in text:
        if digit == ".":
            draw.circle((x - 0.35 * width, 270 + half), 0.6 * stroke, 0)
            continue
        for name in _SEGMENTS.split()[int(digit)]:
            start, end = np.array(list(map(int, ends[name]))).reshape(2, 2) * (width, half) + (x, 270 - half)
            draw.line((*(start + 0.1 * (end - start)), *(end - 0.1 * (end - start))), 0, stroke)
        x += 1.7 * width
    return image, text


def _draw_curved(rng: random.Random) -> Sample:
    text, font, radius, side = (
        sample_words(rng, 3),
        choose_font(rng, 30, 42),
        rng.uniform(220, 900),
        rng.choice((-1, -1, 1)),
    )
    image = Image.new("L", _SIZE, 255)
    for index, character in enumerate(text):
        angle = (font.getlength(text[:index]) + (font.getlength(character) - font.getlength(text)) / 2) / radius
        mask = Image.new("L", (100, 100))
        ImageDraw.Draw(mask).text((50, 50), character, 255, font, "mm")
        position = round(430 + radius * math.sin(angle)), round(220 + side * (80 + radius * (math.cos(angle) - 1)))
        image.paste(0, position, mask.rotate(side * math.degrees(angle), Image.Resampling.BICUBIC))
    return image, text


def _draw_rotated(rng: random.Random) -> Sample:
    image, text = render_text(f"{sample_words(rng, 2)}\n{fill_template(rng, '99', '999')}", choose_font(rng, 28, 44))
    return image.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, fillcolor=255), text


def _draw_perspective(rng: random.Random) -> Sample:
    image, text = render_text(sample_words(rng, 2), choose_font(rng, 44, 64))
    yaw = rng.choice((-1, 1)) * rng.uniform(0.7, 1.1)
    centred = np.array([[1, 0, -480], [0, 1, -270], [0, 0, 1]])
    homography = np.array([[math.cos(yaw), 0, 0], [rng.uniform(-0.2, 0.2), 1, 0], [math.sin(yaw) / 900, 0, 1]])
    warped = cv2.warpPerspective(
        np.array(image), np.linalg.inv(centred) @ homography @ centred, _SIZE, borderValue=(255,)
    )
    return Image.fromarray(warped), text


def _draw_letter_spaced(rng: random.Random) -> Sample:
    text, font, image = sample_words(rng), choose_font(rng), Image.new("L", _SIZE, 255)
    gap = rng.uniform(0.2, 0.5) * font.size
    for index, character in enumerate(text):
        ImageDraw.Draw(image).text((250 + font.getlength(text[:index]) + index * gap, 270), character, 0, font, "lm")
    return image, text


def _draw_faint_blurred(rng: random.Random) -> Sample:
    image, text = render_text(sample_words(rng, 2), font := choose_font(rng))
    blurred = cv2.blur(np.array(image), (round(rng.uniform(0.15, 0.35) * font.size), 1))
    return Image.fromarray(cv2.convertScaleAbs(blurred, alpha=0.12, beta=150)), text


def _draw_plate(rng: random.Random) -> Sample:
    return render_text(fill_template(rng, "9AAA999", "A-99-99", "AA99AAA"), choose_font(rng, 36, 64))


def _sample_illumination(rng: random.Random, kind: str) -> np.ndarray:
    """Return each pixel's gain under a hard shadow whose edge crosses the text, or under flicker bands."""
    rows, columns = np.ogrid[-278:262, -480:480]
    distances = rows - rng.uniform(-10, 10) - (kind == "shadows") * rng.uniform(-0.05, 0.05) * columns
    edges = distances / 4 if kind == "shadows" else 2 * np.sin(2 * np.pi * distances / rng.uniform(25, 60))
    return ((shadow_gain := rng.uniform(0.25, 0.5)) + (1 - shadow_gain) * (0.5 + edges).clip(0, 1))[..., None]


def _draw_boxed_digit(rng: random.Random) -> Sample:
    image, text = render_text(fill_template(rng, "AAAU 999999 9"), font := choose_font(rng, 28, 48))
    right, padding = 480 + font.getlength(text) / 2, rng.uniform(0.08, 0.16) * font.size
    edges = right - font.getlength(text[-1]) - padding, 270 - 0.55 * font.size, right + padding, 270 + 0.55 * font.size
    ImageDraw.Draw(image).rectangle(edges, None, 0, rng.randint(2, 3))
    return image, text


def _draw_stacked_letters(rng: random.Random) -> Sample:
    """Draw a plate on which two half-height letters share one character cell."""
    prefix, letters, suffix = fill_template(rng, "9|AA|9999", "|AA|99999", "999|AA|99", "9999|AA|").split("|")
    image, font = Image.new("L", _SIZE, 255), choose_font(rng, 56, 110)
    draw, small_font = ImageDraw.Draw(image), font.font_variant(size=round(0.46 * font.size))
    draw.text((430 - 0.26 * font.size, 270), prefix, 0, font, "rm")
    draw.text((430 + 0.26 * font.size, 270), suffix, 0, font, "lm")
    for letter, side in zip(letters, (-1, 1)):
        draw.text((430, 270 + side * 0.21 * font.size), letter, 0, small_font, "mm")
    return image, prefix + letters + suffix


KINDS: dict[str, Callable[[random.Random], Sample]] = {
    "accents": lambda rng: render_text(
        f"{sample_words(rng, 1, _ACCENTED)} {fill_template(rng, '99')}", choose_font(rng)
    ),
    "units": lambda rng: render_text(
        fill_template(rng, "99.9 kg", "+9°C", "-99°C", "99 €", "9,99 m", "9/9 bar"), choose_font(rng)
    ),
    "tags": lambda rng: _draw_bordered(
        rng, fill_template(rng, "AAA-9999", "A-99-99", "AA99 AAA", "99.99.2039", "A99A99")
    ),
    "posters": lambda rng: _draw_bordered(rng, f"{sample_words(rng, 2).title()}\n{sample_words(rng)}"),
    "small": lambda rng: render_text(fill_template(rng, "999", "A-999", "9999"), choose_font(rng, 11, 16)),
    "large": lambda rng: render_text(fill_template(rng, "999", "A99", "EXIT"), choose_font(rng, 120, 340)),
    "underscores": lambda rng: render_text(
        sample_words(rng) + fill_template(rng, "_99_A", "_9_") + sample_words(rng), choose_font(rng)
    ),
    "brackets": lambda rng: render_text(
        fill_template(rng, "(00) 999999999999", "(01)99999999(10)999"), choose_font(rng, 24, 40)
    ),
    "clocks": lambda rng: render_text(fill_template(rng, "19:59:59", "2039-09-19 19:09"), choose_font(rng, 20, 40)),
    "both-ways-up": lambda rng: render_text("".join(rng.choices("0689", k=3)), choose_font(rng)),
    "lone": lambda rng: render_text(fill_template(rng, "9", "A"), choose_font(rng)),
    "other-scripts": lambda rng: (render_text(sample_words(rng, 2, _FOREIGN), choose_font(rng, 30, 48))[0], ""),
    "columns": _draw_column,
    "dots": _draw_dot_matrix,
    "displays": _draw_seven_segment,
    "curved": _draw_curved,
    "turned": _draw_rotated,
    "perspective": _draw_perspective,
    "spaced": _draw_letter_spaced,
    "blurred": _draw_faint_blurred,
    "shadows": _draw_plate,
    "bands": _draw_plate,
    "boxed": _draw_boxed_digit,
    "stacked": _draw_stacked_letters,
}


def recognize_samples(kind: str, count: int, networks: Networks, settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield the expected and reported text of `count` images of `kind`, each with random colours and offset."""
    rng = random.Random(kind)
    for _ in range(count):
        image, text = KINDS[kind](rng)
        shade = np.array(image.filter(ImageFilter.GaussianBlur(0.6)), np.float32)[..., None] / 255
        shade = np.roll(shade, (rng.randrange(16), rng.randrange(16)), (0, 1))
        colours = [[rng.randint(*span) for _ in range(3)] for span in rng.sample([(0, 70), (170, 255)], 2)]
        pixels = (shade * colours[0] + (1 - shade) * colours[1]).astype(np.uint8)
        if kind in ("shadows", "bands"):
            pixels = (pixels * _sample_illumination(rng, kind)).astype(np.uint8)
        scan = FrameScanner(
            networks, settings._replace(effort=settings.effort.adapt_to_images()), Stats(), lambda: None
        )
        scan.update_tracks(scan.process_frame(Frame.from_image(pixels))[1])
        yield text, " ".join(sign.printed for sign in scan.finish_tracks().reported)


def is_exact(kind: str, text: str, reported: str) -> bool:
    """Return whether `reported` equals `text`, ignoring ambiguous spaces and a single letter's case."""
    if kind in ("columns", "stacked", "boxed"):
        return reported.replace(" ", "") == text.replace(" ", "")
    return (reported.upper() if kind == "lone" else reported) == text


def measure_accuracy(kind: str, count: int, networks: Networks, settings: Settings) -> float:
    return sum(is_exact(kind, *pair) for pair in recognize_samples(kind, count, networks, settings)) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each text that was not reported exactly")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    networks = load_networks("onnx", 1, arguments.weights)
    for kind in arguments.kinds:
        misses = [
            pair for pair in recognize_samples(kind, arguments.count, networks, Settings()) if not is_exact(kind, *pair)
        ]
        print(f"{kind:14} {1 - len(misses) / arguments.count:.2f}", *(misses if arguments.misses else ()))


if __name__ == "__main__":
    main()
