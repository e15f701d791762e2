"""Times a long flight's report in Chromium, and `read -o annotated.mp4` beside FFmpeg's transcodes.

python -m signscout.evaluate.report_timings page build/long-flight
python -m signscout.evaluate.report_timings transcode flight.mp4
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from signscout.evaluate.clips import paint_sign, paste_sign, write_clip
from signscout.report.annotated_video import ENCODER_OPTIONS

_SIGN_COUNT, _DURATION_S, _FRAME_RATE, _WIDTH, _HEIGHT, _SPACING_PX = 500, 300, 10, 1280, 720, 300
_READ_COMMAND = [sys.executable, str(Path(__file__).parent.parent), "read", "--quiet"]
# Resolves, with the time since navigation, once the video's first seek is displayed and the page is painted.
_WAIT_FOR_PLAYER = """async () => {
  while (!player.isReady || player.video.seeking) await new Promise((resolve) => setTimeout(resolve, 20));
  await new Promise(requestAnimationFrame);
  return [performance.now() / 1000, signs.length];
}"""


def _render_long_flight() -> Iterator[np.ndarray]:
    """Yield a steady pan along `_SIGN_COUNT` signs on a textured wall, so that thumbnails have a realistic size."""
    noise = np.random.default_rng(0).normal(170, 14, (_HEIGHT // 6, _WIDTH // 6, 3)).astype(np.uint8)
    background = np.tile(cv2.resize(noise, (_WIDTH, _HEIGHT)), (1, 2, 1))
    signs = [paint_sign([f"RACK {100 + index}"], 22) for index in range(_SIGN_COUNT)]
    for left in np.linspace(0, _SIGN_COUNT * _SPACING_PX - _WIDTH, _DURATION_S * _FRAME_RATE).astype(int):
        image = background[:, left % _WIDTH :][:, :_WIDTH].copy()
        for index in range(left // _SPACING_PX, min(_SIGN_COUNT, (left + _WIDTH) // _SPACING_PX + 1)):
            paste_sign(image, signs[index], (index + 0.5) * _SPACING_PX - left, 140 + 220 * (index % 3))
        yield image


def time_page(directory: Path) -> None:
    video, report = directory / "video.mp4", directory.absolute() / "report.html"
    if not video.exists():
        directory.mkdir(parents=True, exist_ok=True)
        write_clip(video, _render_long_flight(), _FRAME_RATE, _FRAME_RATE // 2)
    subprocess.run([*_READ_COMMAND, video, "--report", report], check=True, stdout=subprocess.DEVNULL)
    time_opening(report)


def time_opening(report: Path) -> None:
    """Print the wall time that `report` takes to open, and the CPU time of all the browser's processes."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        session = browser.new_browser_cdp_session()

        def measure_cpu_s() -> float:
            return sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])

        for width in (1280, 390) * 2:
            with browser.new_context(viewport={"width": width, "height": 800}) as context:
                page = context.new_page()
                before_s = measure_cpu_s()
                page.goto(report.as_uri())
                wall_s, sign_count = page.evaluate(_WAIT_FOR_PLAYER)
                timings = f"ready in {wall_s:.2f} s, {measure_cpu_s() - before_s:.2f} CPU s"
            print(f"{width} px: {sign_count} signs, {report.stat().st_size / 1e6:.1f} MB, {timings}", flush=True)


def time_transcodes(video: Path) -> None:
    ffmpeg = ["ffmpeg", "-v", "error", "-i", str(video), "-an"]
    same_options = [part for name, value in ENCODER_OPTIONS.items() for part in (f"-{name}", value)]
    commands = {
        "ffmpeg with its defaults": ffmpeg,
        "ffmpeg with the same encoder settings": [*ffmpeg, *same_options],
        "signscout read -o annotated.mp4": [*_READ_COMMAND, str(video), "-o"],
        "signscout read -o signs.json": [*_READ_COMMAND, str(video), "-o"],
    }
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as directory:
            before_s = sum(os.times()[2:4])
            subprocess.run([*command, Path(directory, f"output{Path(name).suffix or '.mp4'}")], check=True)
            print(f"{name}: {sum(os.times()[2:4]) - before_s:.1f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=("page", "transcode"))
    parser.add_argument("path", type=Path, help="the directory for the drawn flight, or the video to transcode")
    arguments = parser.parse_args()
    (time_page if arguments.benchmark == "page" else time_transcodes)(arguments.path)


if __name__ == "__main__":
    main()
