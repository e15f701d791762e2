"""Times each command and API call on a small input and on one ten times as large, and prints the table.

python -m signscout.evaluate.timings build/timings
"""

import argparse
import compileall
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np

from signscout.evaluate import scale
from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.evaluate.flights import make_flight

_ROOT = Path(__file__).absolute().parent.parent
_SIZES = {"small": 1, "large": 10}
_PHOTO_COUNT, _FLIGHT_COUNT, _AISLE_COUNT = 20, 100, 10  # of the small input
# Grouped by input. A job that contains "(" is an API call. Each job may use the outputs of earlier ones.
_JOBS = {
    "A 720p flight of 11 s": [
        "flight.mp4 questions.txt",
        "read flight.mp4",
        "read flight.mp4 --barcodes",
        "read flight.mp4 --report out.html",
        "read flight.mp4 -o out.mp4",
        "watch flight.mp4 --register rooms.csv --db out-watch.db --outbox out.outbox",
        "check rooms.csv flight.mp4",
        "score truth.txt answers.txt",
        "bench case",
        "profile flight.mp4 questions.txt --meter estimate --runs 1 -o out-profile",
        "doctor",
        "read('flight.mp4')",
        "read_all('flight.mp4')",
        "answer('flight.mp4', ['LAB'])",
        "watch('flight.mp4')",
        "Scanner().add(frame, time_s)",
    ],
    "20 photos of 1600 x 1200": [
        "read photos",
        "read photos --crops out --labels out-labels",
        "score codes.csv photos",
        "finetune codes.csv photos -o out-weights --steps 50",
        "index photos --db out.db",
        "read_files('photos')",
        "read_picture('photos/0/0.jpg')",
        "Index('out-api.db').add('photos')",
    ],
    "An index of 18,000 signs": [
        "index photos/0 --db out-flights.db",
        "find SKU-7463343",
        "find --pattern SKU-12[0-9]+",
        "find QTY",
        "find QTY --json",
        "flights.db --ask SKU-7463343",
        "check flights.db flights.db",
        "find('QTY', 'flights.db')",
        "Index().answer(['SKU-7463343'])",
    ],
    "That index, and 100,000 registered codes": [
        "check register.csv flights.db -o out.csv",
        "check register.csv flights.db -o out.xlsx",
        "check register.csv flights.db --report out.html",
        "check('register.csv', 'flights.db')",
        "open_check('register.csv', 'flights.db')",
    ],
    "An index of 2,000 locations and their items": [
        "check locations.csv locations.db --column Location --item Pallet -o out.csv",
        "index locations.db --db out-merged.db",
    ],
    "400,000 events; 60 linear images; 720 sound scenes": [
        "rotation events out-rotation",
        "illuminant train linear/train -o out-camera.model",
        "illuminant linear/train --model any -o out-lights.txt",
        "sounds train night -o ../out-night.model --quick",
        "sounds predict ../out-night.model night -o out-events.csv",
    ],
}
# A job that contains one of these has a constant cost, repeats another job's scan, or takes minutes on the large input.
_SMALL_ONLY: tuple[str, ...] = ("score truth", "doctor", "read_picture(", "bench", "profile", "check rooms", "read(")
_SMALL_ONLY += ("answer('", "watch(", "read_files(", ".add('photos')", "out.mp4", "finetune", "sounds train")
# The Python code of the API calls that need more than one expression.
_SCRIPT_BY_JOB = {
    "Scanner().add(frame, time_s)": """
import av
scanner = Scanner()
for frame in av.open('flight.mp4').decode(video=0):
    scanner.add(frame.to_ndarray(), frame.time, yuv420=True)
scanner.finish()""",
    "open_check('register.csv', 'flights.db')": """
with open_check('register.csv', 'flights.db') as result:
    for row in result.codes: pass""",
}


def make_inputs(directory: Path, size: int, flight_directory: Path) -> None:
    """Write the inputs of `_JOBS`, `size` times as large as the small ones, with the case in `flight_directory`."""
    shutil.copytree(flight_directory, directory / "case")
    for name in ("questions.txt", "truth.txt"):
        shutil.copy(flight_directory / name, directory)
    _loop_video(flight_directory / "video.mp4", directory / "flight.mp4", size)
    (directory / "rooms.csv").write_text("Code\n204\n318\n")
    _write_photos(directory, _PHOTO_COUNT * size)
    for sensor, name in (("rotation", "events"), ("illuminant", "linear"), ("sounds", "night")):
        draw = [sys.executable, "-m", f"sensors.{sensor}.simulate", str(directory.absolute() / name), f"--size={size}"]
        subprocess.run(draw, cwd=_ROOT, check=True)
    scale.make_code_index(directory, _FLIGHT_COUNT * size)
    scale.make_location_index(directory, _AISLE_COUNT * size)
    shutil.copyfile(directory / f"register-{100_000 * size}.csv", directory / "register.csv")


def _write_photos(directory: Path, photo_count: int) -> None:
    """Write `photo_count` photos of a label to photos/ in `directory`, and their codes to codes.csv."""
    rng, rows = random.Random(7), ["file,code\n"]
    for index in range(photo_count):
        canvas = cv2.resize(np.random.default_rng(index).integers(90, 200, (12, 16, 3), np.uint8), (1600, 1200))
        code, path = f"P-{rng.randrange(10**5)}", directory / f"photos/{index // 20}/{index}.jpg"
        label = paint_sign([code, "KEEP DRY"], rng.uniform(25, 70))
        photo = paste_sign(canvas, label, rng.uniform(400, 1200), rng.uniform(300, 900), rng.gauss(0, 5))
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), photo)
        rows.append(f"{path.name},{code}\n")
    (directory / "codes.csv").write_text("".join(rows))


def _loop_video(video: Path, output_path: Path, loop_count: int) -> None:
    with av.open(str(output_path), "w") as output, av.open(str(video)) as source:
        stream, length = output.add_stream_from_template(source.streams.video[0]), source.streams.video[0].duration or 0
        for loop_index in range(loop_count):
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux(video=0)):
                packet.pts = packet.dts = (packet.pts or 0) + loop_index * length
                packet.stream = stream
                output.mux(packet)


def _build_arguments(job: str) -> list[str]:
    """Return the arguments with which Python runs `job`. An API call's result is iterated, to run a generator."""
    if "(" not in job:
        return ["-m", "signscout", *shlex.split(job)]
    script = _SCRIPT_BY_JOB.get(job, f"for _ in {job}: pass")
    return ["-c", f"from signscout import {job.partition('(')[0]}\n{script}"]


def time_job(job: str, directory: Path) -> str:
    """Run `job` in `directory`. Return its wall seconds, CPU seconds including workers, and peak process MB."""
    measure = [sys.executable, "-I", "-S", str(_ROOT / "power/resource_usage.py"), "figures"]
    environment, start = {**os.environ, "PYTHONPATH": str(directory.parent.absolute())}, time.monotonic()
    completed = subprocess.run(
        [*measure, sys.executable, *_build_arguments(job)],
        cwd=directory,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    # A fine-tuning whose weights are rejected has still done all its work.
    if re.search(b"Traceback|error: (?!no weights were written)", completed.stderr):
        raise RuntimeError(f"{job} failed: {completed.stderr.decode()}")
    cpu_s, peak_kb = map(float, (directory / "figures").read_text().split())
    return f"{time.monotonic() - start:.1f} | {cpu_s:.1f} | {peak_kb / 1024:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path, help="for the inputs, which are generated once")
    parser.add_argument("--only", default="", metavar="TEXT", help="time only the jobs that contain TEXT")
    parser.add_argument("--skip", action="append", default=[], metavar="TEXT", help="skip the jobs that contain TEXT")
    arguments = parser.parse_args()
    directory = arguments.directory
    if not (directory / "flight/truth.txt").exists():
        make_flight(directory / "flight", stops=3, seed=7)
    for name, size in _SIZES.items():
        if not (directory / name / "register.csv").exists():
            shutil.rmtree(directory / name, ignore_errors=True)
            make_inputs(directory / name, size, directory / "flight")
        for path in (directory / name).glob("out*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copyfile(directory / name / "flights.db", directory / name / "out-flights.db")
    (directory / "signscout").unlink(missing_ok=True)
    (directory / "signscout").symlink_to(_ROOT)  # so that this checkout is timed, whichever is installed
    for package in (init_file.parent for init_file in _ROOT.glob("[a-z]*/__init__.py")):
        compileall.compile_dir(package, quiet=1)  # as pip does, or with PYTHONDONTWRITEBYTECODE every job would compile
    print("| Job | Wall s | CPU s | MB | Ten times: wall s | CPU s | MB |", "|---" * 7 + "|", sep="\n")
    for title, jobs in _JOBS.items():
        print(f"| **{title}** |" + " |" * 6)
        for job in (job for job in jobs if arguments.only in job and not any(text in job for text in arguments.skip)):
            small = time_job(job, directory / "small")
            large = " | |" if any(text in job for text in _SMALL_ONLY) else time_job(job, directory / "large")
            print(f"| `{job}` | {small} | {large} |", flush=True)


if __name__ == "__main__":
    main()
