"""Runs the manual's install lines in new environments, each followed by `doctor`, and the video tests on the oldest.

python -m delivery.pythons build/pi [3.11 3.13 3.14]
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from signscout.delivery.interpreters import find_python
from signscout.delivery.modules import ROOT
from signscout.formats.extras import read_extras

# The page whose first `sh` block under "Install" is run. Raspberry Pi OS has 3.11 (Bookworm) or 3.13 (Trixie).
_PAGE_BY_VERSION = {"3.11": "docs/pi.md", "3.13": "docs/pi.md", "3.14": "README.md"}
_OLDEST_VERSION = "3.11"  # also gets the extras and the tests, which `make test` covers on the newest
_SKIPPED_EXTRAS = ("dev", "torch", "train")  # a CUDA build of torch is several GB
_TESTS = "tests/test_api.py tests/catalog/test_index.py tests/cli/test_main_command.py tests/query"


def run_checked(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def require_python(version: str, cache_directory: Path) -> Path:
    python = find_python(version, cache_directory)
    return python or sys.exit(f"this needs python{version} on the PATH, or micromamba to install it")


def copy_checkout(destination: Path) -> Path:
    """Copy the sources to `destination` and return it, since pip writes build files beside what it installs."""
    ignore = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, destination, ignore=ignore)


def _read_install_lines(page: str) -> str:
    match = re.search(r"(?ms)^## Install$.*?^```sh\n(.*?)^```", (ROOT / page).read_text())
    return match[1] if match else sys.exit(f"{page} has no sh block under its heading Install")


def _check_installation(version: str, cache_directory: Path, scratch: Path) -> None:
    for name in ("python3", f"python{version}"):
        (scratch / name).symlink_to(require_python(version, cache_directory).resolve())
    environment = {**os.environ, "PATH": f"{scratch}{os.pathsep}{os.environ['PATH']}", "PIP_QUIET": "1"}
    lines = [_read_install_lines(_PAGE_BY_VERSION[version])]
    if version == _OLDEST_VERSION:
        extras = ",".join(extra for extra in read_extras() if extra not in _SKIPPED_EXTRAS)
        lines += [f".venv/bin/pip install -c constraints.txt '.[{extras}]' hypothesis pytest", ".venv/bin/pip check"]
        lines += [f".venv/bin/python -m pytest -q {_TESTS}"]
    checkout = copy_checkout(scratch / "checkout")
    subprocess.run(["bash", "-eux", "-c", "\n".join(lines)], cwd=checkout, env=environment, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, help="stores the interpreters between runs")
    parser.add_argument("versions", nargs="*", default=list(_PAGE_BY_VERSION))
    arguments = parser.parse_args()
    for version in arguments.versions:
        with tempfile.TemporaryDirectory() as directory:
            _check_installation(version, arguments.cache, Path(directory))


if __name__ == "__main__":
    main()
