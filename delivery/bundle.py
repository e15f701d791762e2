"""Builds the entry that the referee unzips: run-time code, weights and pinned requirements.

python -m delivery.bundle solution.pyz --effort normal
"""

import argparse
import re
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

from signscout.delivery.bytecode import compile_bytecode
from signscout.delivery.custom_weights import read_custom_weights
from signscout.delivery.interpreters import find_python
from signscout.delivery.modules import ROOT, find_bundled_modules
from signscout.pipeline import defaults
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.errors import InputError

EFFORT = "low"  # the highest correctness per instruction; see docs/maintainers/measurements.md
_TOP_LEVEL_FILES = ("__main__.py", "main.py", "LICENSE", "NOTICE")
_DATA_PATTERNS = ("pyproject.toml", "cli/*.mp4", "report/templates/*", "model/weights/*.bin", "model/weights/*.json")
_WEIGHTS_BY_RUNTIME = {"onnx": "model/weights/*.onnx", "torch": "model/weights/*.pt"}
_DEFAULTS_MODULE = "signscout/pipeline/defaults.py"
_ONNXRUNTIME_PIN = r"(onnxruntime|coloredlogs|flatbuffers|humanfriendly|mpmath|packaging|protobuf|pyreadline3|sympy)=="


def format_requirements(runtime: str, meter: str = "none") -> str:
    """Return the text of requirements.txt for a bundle with `runtime` and the driver of `meter`."""
    pins = (ROOT / "requirements-pi.txt").read_text().splitlines(keepends=True)
    if runtime != "onnx":
        pins = [pin for pin in pins if not re.match(_ONNXRUNTIME_PIN, pin)]
    for name in (name for name in (runtime, meter) if name not in ("onnx", "none")):
        pins += (ROOT / f"delivery/requirements-{name}.txt").read_text().splitlines(keepends=True)
    return "".join(dict.fromkeys(pins))  # the referee's pip rejects a duplicate pin


def build_bundle(
    path: Path,
    effort: str = EFFORT,
    runtime: str = defaults.RUNTIME,
    meter: str = "none",
    weights: Path | None = None,
    pythons: Sequence[Sequence[str]] = (),
) -> None:
    """Write the bundle to `path`, with bytecode for each interpreter command in `pythons`."""
    patterns = (*_DATA_PATTERNS, _WEIGHTS_BY_RUNTIME[runtime])
    sources = find_bundled_modules(runtime) + [source for pattern in patterns for source in sorted(ROOT.glob(pattern))]
    files = {f"signscout/{source.relative_to(ROOT).as_posix()}": source.read_bytes() for source in sources}
    if weights:
        files = {name: data for name, data in files.items() if not re.match(r"signscout/model/weights/.*json", name)}
        files |= {
            f"signscout/model/weights/{name}": data for name, data in read_custom_weights(weights, runtime).items()
        }
    files.update({name: (ROOT / name).read_bytes() for name in _TOP_LEVEL_FILES})
    files["requirements.txt"] = format_requirements(runtime, meter).encode()
    for name, value in (("EFFORT", effort), ("ANSWER_EFFORT", effort), ("RUNTIME", runtime), ("PROGRESS", False)):
        setting = f"{name} = {value!r}".encode()
        files[_DEFAULTS_MODULE] = re.sub(f"(?m)^{name} = .*".encode(), setting, files[_DEFAULTS_MODULE])
    for python in pythons:
        files.update(compile_bytecode(files, python))
    with zipfile.ZipFile(path, "w") as bundle:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # without a timestamp, so that the build is reproducible
            entry.external_attr = 0o100644 << 16
            bundle.writestr(entry, data, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--effort", choices=EFFORTS, default=EFFORT)
    parser.add_argument("--runtime", choices=_WEIGHTS_BY_RUNTIME, default=defaults.RUNTIME)
    parser.add_argument("--meter", choices=("none", "wt310"), default="none", help="also pin what its driver needs")
    parser.add_argument("--weights", type=Path, metavar="DIR", help="your own networks, in place of the shipped ones")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where to install Python 3.8, if there is none")
    arguments = parser.parse_args()
    if not (referee_python := find_python("3.8", arguments.work)):
        hint = (
            "install python3.8 or micromamba" if arguments.work else "install python3.8, or pass --work for micromamba"
        )
        print(f"warning: the bundle has no bytecode for 3.8, so the referee's run compiles; {hint}", file=sys.stderr)
    pythons = [[str(python)] for python in (referee_python, sys.executable) if python]
    try:
        build_bundle(arguments.path, arguments.effort, arguments.runtime, arguments.meter, arguments.weights, pythons)
    except InputError as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
