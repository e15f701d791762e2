"""Runs the commands and the Python examples of the manual, in the order of each page.

A fenced `sh` or `python` block is run, and an indented command is only parsed. A command must exit with 0, unless its
line ends in `# exits 1`. Each line of a `text` block right after one must be a line of the real output, except for the
last digit of a confidence and a few pixels of a box, which may differ between processors.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from signscout.cli.main import COMMANDS, SENSORS, run_command_line
from signscout.delivery import bundle
from signscout.evaluate.flights import make_flight
from signscout.evaluate.rack import make_rack
from signscout.tests.support import ROOT

PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]
SLOW_PAGES = ["docs/finetune.md", "docs/sensors/sounds.md"]
# Installation and demo-generation commands, which the `installed` fixture replaces.
SETUP_COMMAND = re.compile(
    r"(make|pip3?|git|cd|source|sudo|\.|python3[.\d]* -m venv|\.venv/bin/\w+) "
    r"|python -m signscout\.evaluate\.(rack|flights) "
)
BLOCK = re.compile(r"(?ms)^```(sh|python)\n(.*?)^```\n(?:\s*^```text\n(.*?)^```)?")

# Fakes of the Pi's camera tools, which play the demo rack video.
RPICAM_VID = """
import sys, av
assert "--width" in sys.argv and "--height" in sys.argv, "the real one would record at 640 x 480"
with av.open("build/stock/rack.mp4") as source:
    with av.open(sys.stdout.buffer, "w", format="mpegts" if "mpegts" in sys.argv else "h264") as pipe:
        add_stream = getattr(pipe, "add_stream_from_template", pipe.add_stream)  # av 12 has only the second
        stream = add_stream(template=source.streams.video[0])
        for packet in source.demux():
            if packet.size and packet.pts * packet.time_base < 3:
                packet.stream = stream
                pipe.mux(packet)
"""
PICAMERA2 = """
import av
class Picamera2:
    def create_video_configuration(self, main):
        return main
    def configure(self, main):
        self.size, self.format = main["size"], {"YUV420": "yuv420p"}[main["format"]]
    def start(self):
        self.file = av.open("build/stock/rack.mp4")
        self.frames = self.file.decode(video=0)
    def capture_arrays(self, names):
        frame = next(self.frames)
        image = frame.reformat(*self.size, format=self.format).to_ndarray()
        return [image for _ in names], {"SensorTimestamp": round((1000 + frame.time) * 1e9)}
    def stop(self):
        self.file.close()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A directory with `site` (this checkout, as if installed), `bin` (for PATH) and `work` (the initial files)."""
    directory = tmp_path_factory.mktemp("manual")
    for name in ("site", "bin"):
        (directory / name).mkdir()
    (directory / "site/signscout").symlink_to(ROOT)
    (directory / "site/picamera2.py").write_text(PICAMERA2)
    (directory / "site/rpicam_vid.py").write_text(RPICAM_VID)
    for name, module in {
        "python": "",
        "python3": "",
        "signscout": "-m signscout",
        "rpicam-vid": "-m rpicam_vid",
    }.items():
        (directory / "bin" / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {module} "$@"\n')
        (directory / "bin" / name).chmod(0o755)
    make_flight(directory / "work/build/demo")
    make_rack(directory / "work/build/stock")
    bundle.build_bundle(directory / "work/solution.pyz")
    return directory


def parse_steps(language, block):
    """Return the arguments and the expected exit status of each command in `block`."""
    if language == "python":
        return [(["python", "-c", block], 0)]
    lines = [line for line in block.replace("\\\n", "").splitlines() if line.strip() and not SETUP_COMMAND.match(line)]
    return [(["bash", "-o", "pipefail", "-c", line], int(line.endswith("# exits 1"))) for line in lines]


def matches_line(actual, expected):
    def matches_token(first, second):
        if all(re.fullmatch(r"(\d+,){3}\d+", word) for word in (first, second)):
            return all(abs(int(a) - int(b)) <= 6 for a, b in zip(first.split(","), second.split(",")))
        are_confidences = all(re.fullmatch(r"[01]\.\d\d", word) for word in (first, second))
        return abs(float(first) - float(second)) < 0.025 if are_confidences else first == second

    return len(actual.split()) == len(expected.split()) and all(map(matches_token, actual.split(), expected.split()))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search((ROOT / page).read_text())])
def test_the_documented_commands_run_and_print_the_documented_output(installed, page):
    if page in SLOW_PAGES and not os.environ.get("SIGNSCOUT_TEST_ALL_PAGES"):
        pytest.skip("its examples render many photos or train a model; set SIGNSCOUT_TEST_ALL_PAGES=1 to run them")
    shutil.copytree(installed / "work", Path(), dirs_exist_ok=True)
    paths = {"PATH": f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(installed / "site")}
    for language, block, expected in BLOCK.findall((ROOT / page).read_text()):
        printed = []
        for arguments, status in parse_steps(language, block):
            result = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | paths, timeout=900)
            assert (result.returncode, "Traceback" in result.stderr) == (status, False), (
                f"{arguments[-1]}\n{result.stderr}"
            )
            printed += (result.stdout + result.stderr).splitlines()
        assert [
            line for line in expected.splitlines() if not any(matches_line(actual, line) for actual in printed)
        ] == [], printed


def test_every_link_in_the_manual_resolves_to_a_file_and_an_anchor():
    def list_anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in (ROOT / name for name in ["CHANGELOG.md", *PAGES]):
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def list_example_arguments(text):
    """Return the arguments of each `signscout` command that is an indented line of `text`, or follows a pipe in one."""
    commands = re.findall(r"(?m)^ {2,}(?:\S.* \| )?signscout ((?!COMMAND|\[).*)", text.replace("\\\n", ""))
    return [shlex.split(command.partition(" > ")[0], comments=True) for command in commands]


def test_every_example_in_the_manual_and_the_help_has_valid_arguments(monkeypatch, capsys):
    def run_until_parsed(arguments):
        with pytest.raises(SystemExit) as exit_info:
            run_command_line(arguments)
        return exit_info.value.code

    for name in ("parse_args", "parse_intermixed_args"):
        parse = getattr(argparse.ArgumentParser, name)
        monkeypatch.setattr(argparse.ArgumentParser, name, lambda *args, parse=parse: parse(*args) and sys.exit(0))
    for command in ([], *([name] for name in (*COMMANDS, *SENSORS))):
        run_until_parsed([*command, "--help"])
    texts = [capsys.readouterr().out, *((ROOT / page).read_text() for page in PAGES)]
    examples = [arguments for text in texts for arguments in list_example_arguments(text)]
    assert len(examples) > 50
    assert [arguments for arguments in examples if run_until_parsed(arguments)] == []
