"""Checks without a Pi that the pins resolve, that the referee's commands work, and that Arm gives similar answers.

python -m delivery.check build/pi build/demo [--runtime torch]
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from signscout.delivery import bundle, wheels
from signscout.delivery.pythons import require_python, run_checked
from signscout.pipeline import defaults
from signscout.power import process
from signscout.power.bench import measure_solution

TOLERANCE = 0.02
_EMULATED_LIMIT_S = 3000
_CORTEX_A53 = "Features\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
_CORTEX_A53 += "CPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n"
_IMPORT_MODULES = """
import importlib, sys
sys.path.insert(0, sys.argv[1])
for module in sys.argv[2:]:
    try:
        importlib.import_module(module.replace(".__init__", ""))
    except ModuleNotFoundError as error:
        if error.name not in ("PIL", "jinja2", "markupsafe", "openpyxl", "zxingcpp"):  # optional in the bundle
            raise
"""


def _install_as_referee(solution: Path, cache: Path, scratch: Path) -> list[str]:
    """Install `solution` on a new Python 3.8 with Fedora 32's pip, import every module, and return its command."""
    run_checked(require_python("3.8", cache), "-m", "venv", scratch / "venv")
    python = scratch / "venv/bin/python3"
    run_checked(python, "-m", "pip", "install", "--quiet", "pip==19.3.1")
    run_checked(
        scratch / "venv/bin/pip3", "install", "--quiet", "--only-binary=:all:", "-r", solution / "requirements.txt"
    )
    modules = (path.relative_to(solution).with_suffix("").parts for path in solution.glob("signscout/**/*.py"))
    run_checked(python, "-I", "-B", "-c", _IMPORT_MODULES, solution, *map(".".join, modules))
    return [str(python), f"{solution}/"]


def install_arm_python(arm_wheels: list[Path], cache: Path, packages: Path) -> list[str]:
    """Install `arm_wheels` into `packages`, and return the command for Python on an emulated Cortex-A53."""
    root = cache / "arm64"
    if not (root / "usr/bin/python3.11").exists():
        run_checked(bundle.ROOT / "delivery/fetch-arm-python", root)
    options = [*wheels.BOOKWORM.format_pip_options(), "--no-compile", f"--target={packages}"]
    run_checked(sys.executable, "-m", "pip", "install", *options, *arm_wheels)
    emulator = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", str(root), "-E", f"PYTHONPATH={packages}"]
    return [*emulator, str(root / "usr/bin/python3.11")]


def _override_cpuinfo(python: list[str], directory: Path) -> list[str]:
    """Return `python` with an Arm /proc/cpuinfo. qemu exposes the host's, on which onnxruntime for Arm crashes."""
    root = python[python.index("-L") + 1]
    (directory / "proc").mkdir(parents=True)
    for entry in Path(root).iterdir():
        (directory / entry.name).symlink_to(entry)
    cores = (f"processor\t: {index}\n{_CORTEX_A53}\n" for index in range(os.cpu_count() or 1))
    (directory / "proc/cpuinfo").write_text("".join(cores))
    return [str(directory) if argument == root else argument for argument in python]


def _download_pins(runtime: str, scratch: Path) -> dict[wheels.Platform, list[Path]]:
    downloads = {}
    for platform in (wheels.REFEREE, wheels.BOOKWORM, *([wheels.TRIXIE] if runtime == "onnx" else [])):
        for meter in ("wt310", "none"):  # the runs use the last
            directory = scratch / platform.python / meter
            downloads[platform] = wheels.download_wheels(
                bundle.format_requirements(runtime, meter), platform, directory
            )
            if errors := wheels.find_unmet_requirements(downloads[platform], platform):
                sys.exit("\n".join(errors))
        print(
            f"aarch64, Python {platform.python}: {len(downloads[platform])} wheels, and no unmet requirement",
            flush=True,
        )
    return downloads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, help="stores the two interpreters between runs")
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--runtime", choices=("onnx", "torch"), default="onnx")
    arguments = parser.parse_args()
    if not shutil.which("qemu-aarch64"):
        sys.exit("this needs qemu-aarch64, from Debian's qemu-user")
    cache, failed = arguments.cache.absolute(), False
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as directory:
        scratch, solution = Path(directory), Path(directory, "solution")
        downloads = _download_pins(arguments.runtime, scratch)
        bundle.build_bundle(
            scratch / "solution.pyz", defaults.EFFORT, arguments.runtime, pythons=[[str(require_python("3.8", cache))]]
        )
        run_checked("unzip", "-q", scratch / "solution.pyz", "-d", solution)
        commands = {"Python 3.8": _install_as_referee(solution, cache, scratch)}
        referee_wheels = wheels.download_wheels(
            bundle.format_requirements(arguments.runtime), wheels.BOOKWORM, scratch / "old", wheels.REFEREE
        )
        for name, arm_wheels in (("the referee", referee_wheels), ("Bookworm", downloads[wheels.BOOKWORM])):
            python = _override_cpuinfo(
                install_arm_python(arm_wheels, cache, scratch / name), scratch / f"{name}'s root"
            )
            label = f"emulated Cortex-A53, {name}'s versions"
            commands[label] = [*python, f"{solution}/", f"--time-limit={_EMULATED_LIMIT_S}"]
        for case in arguments.cases:
            reference = measure_solution("checkout", process.OURS, case, 1)
            for name, command in commands.items():
                result = measure_solution(name, command, case, 1, _EMULATED_LIMIT_S)
                error = result.error or reference.error
                if not reference.correctness or abs(result.correctness - reference.correctness) > TOLERANCE:
                    error = error or f"not within {TOLERANCE} of a correctness above zero"
                summary = f"correctness {result.correctness:.3f}, against the checkout's {reference.correctness:.3f}"
                print(f"{result.case}, {name}: {summary}. {error or 'ok'}", flush=True)
                failed |= bool(error)
    sys.exit(failed)


if __name__ == "__main__":
    main()
