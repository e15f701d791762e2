"""Counts the instructions that a run takes on an emulated Cortex-A53, by library. It does not measure energy.

The run is the referee's: a bundle that was only unzipped, on packages that pip has compiled.

python -m delivery.count build/pi build/demo [--effort low --effort normal]
python -m delivery.count build/pi --watch build/live/empty-25.h264
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from signscout.cli.tables import format_table
from signscout.delivery import bundle, wheels
from signscout.delivery.check import install_arm_python
from signscout.delivery.pythons import run_checked
from signscout.evaluate.bench import find_case_files
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.video.container import Container

_LIBRARIES = {
    "FFmpeg": "libav|libsw",
    "onnxruntime": "onnxruntime",
    "OpenCV": "cv2|opencv",
    "Python": "bin/python",
    "other": "",
}
_DECODE_KEYFRAMES = """
import av, sys
with av.open(sys.argv[1]) as file:
    file.streams.video[0].codec_context.thread_count = 1
    for packet in file.demux(video=0):
        packet.is_keyframe and packet.decode()
"""


def count_by_library(report: str) -> Counter[str]:
    """Return the millions of instructions in the plugin's `report`, by library."""
    counts: Counter[str] = Counter()
    for count, _, path in (line.partition(" ") for line in report.splitlines()):
        counts[next(name for name, pattern in _LIBRARIES.items() if re.search(pattern, path))] += int(count)
    return Counter({name: round(counts[name] / 1e6) for name in _LIBRARIES})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, help="stores the Arm Python between runs")
    parser.add_argument("cases", type=Path, nargs="*")
    watch_help = "count `signscout watch` for each second of this raw H.264 stream, without its start-up"
    parser.add_argument("--watch", type=Path, action="append", default=[], metavar="FILE", help=watch_help)
    parser.add_argument("--effort", choices=EFFORTS, action="append", help="default: the bundle's own")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    rows = [("millions", "effort", *_LIBRARIES, "all", "keyframes alone", "ratio")]
    with tempfile.TemporaryDirectory(dir=arguments.cache.absolute()) as directory:
        scratch = Path(directory)
        plugin, report = scratch / "count.so", scratch / "report"
        run_checked("gcc", "-O2", "-shared", "-fPIC", bundle.ROOT / "delivery/count.c", "-o", plugin)
        pins = wheels.download_wheels(
            bundle.format_requirements("onnx"), wheels.BOOKWORM, scratch / "wheels", wheels.REFEREE
        )
        emulator, *python = install_arm_python(pins, arguments.cache.absolute(), scratch / "packages")
        emulator_options = [emulator, "-U", "PYTHONDONTWRITEBYTECODE", "-U", "PYTHONPYCACHEPREFIX"]
        compiler = [sys.executable] if sys.version_info[:2] == (3, 11) else [emulator, *python]
        bundle.build_bundle(scratch / "solution.pyz", pythons=[compiler])

        def count_instructions(*python_arguments: str | Path) -> Counter[str]:
            shutil.rmtree(scratch / "solution", ignore_errors=True)
            shutil.unpack_archive(scratch / "solution.pyz", scratch / "solution", "zip")
            report.write_text("")
            command = [*emulator_options, "-plugin", f"{plugin},report={report}", *python, *python_arguments]
            subprocess.run(command, cwd=scratch, stdout=subprocess.DEVNULL, check=True)
            return count_by_library(report.read_text())

        for index, case in enumerate(arguments.cases):
            video, questions, _ = (path.absolute() for path in find_case_files(case))
            solution_command = ("solution/", video, questions, "--quiet", "--time-limit=9000")
            if not index:
                count_instructions(*solution_command, "--end=0.1")  # compiles the packages and the standard library
            keyframe_total = count_instructions("-c", _DECODE_KEYFRAMES, video).total()
            for effort in arguments.effort or [bundle.EFFORT]:
                counts = count_instructions(*solution_command, f"--effort={effort}")
                cells = (f"{count:,}" for count in (*counts.values(), counts.total(), keyframe_total))
                rows.append((case.name, effort, *cells, f"{counts.total() / keyframe_total:.2f}"))
        for stream in arguments.watch:
            (scratch / "twice.h264").write_bytes(2 * stream.read_bytes())
            watch_command = (bundle.ROOT, "watch", "--quiet")
            count_instructions(*watch_command, stream.absolute(), "--end=0.1")
            once, twice = (count_instructions(*watch_command, path) for path in (stream.absolute(), "twice.h264"))
            with closing(Container(stream)) as container:
                rates = [(twice[name] - once[name]) / container.duration_s for name in _LIBRARIES]
            rows.append((f"{stream.name}, a second", "", *(f"{rate:,.0f}" for rate in (*rates, sum(rates))), "", ""))
    print(format_table(rows, "<<" + ">" * (len(rows[0]) - 2)))


if __name__ == "__main__":
    main()
