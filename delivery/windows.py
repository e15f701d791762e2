"""Installs signscout on Windows CPython under Wine, and runs tests/delivery/windows_checks.py there.

python -m delivery.windows build/windows
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement

from signscout.delivery.modules import ROOT
from signscout.delivery.pythons import copy_checkout, run_checked

_WINDOWS_ONLY = ("colorama", "psutil")  # pip evaluates markers for the host, so it would omit these
# The override selects the ucrtbase.dll that comes with Python, and disables the prompts to install Mono and Gecko.
_WINE_SETTINGS = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree=;mshtml="}


def _install_signscout(prefix: Path, scratch: Path) -> None:
    """Install Python, the locked libraries and this checkout into `prefix`. Unchanged libraries are reused."""
    if not (prefix / "python.exe").exists():
        python = f"python={(ROOT / '.python-version').read_text().strip()}"
        run_checked("micromamba", "create", "-qy", "-p", prefix, "--platform=win-64", "-c", "conda-forge", python)
    (prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # platform.uname() would call a function that Wine 8 lacks
    lock = (ROOT / "constraints.txt").read_text()
    installed_lock, target = prefix / "constraints.txt", prefix / "Lib/site-packages"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", f"--target={target}", "--no-compile"]
    install += ["--platform=win_amd64", "--only-binary=:all:", "--no-build-isolation", "--no-warn-conflicts"]
    checkout = copy_checkout(scratch / "checkout")
    if installed_lock.exists() and installed_lock.read_text() == lock:
        run_checked(*install, "--no-deps", checkout)
        return
    pins = [Requirement(line) for line in lock.splitlines() if line.startswith(_WINDOWS_ONLY)]
    packages = [f"{checkout}[barcodes,stock]", "pytest", *(f"{pin.name}{pin.specifier}" for pin in pins)]
    run_checked(*install, "--constraint", ROOT / "constraints.txt", *packages)
    installed_lock.write_text(lock)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, help="stores Python, the libraries and Wine's prefix between runs")
    cache = parser.parse_args().cache.absolute()
    if not (shutil.which("wine") and shutil.which("micromamba")):
        sys.exit("this needs micromamba, and Debian's wine and wine64")
    environment = {**os.environ, **_WINE_SETTINGS, "WINEPREFIX": str(cache / "wine")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # the libraries are installed without bytecode
    with tempfile.TemporaryDirectory() as directory:
        _install_signscout(cache / "python", Path(directory))
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=environment, check=True)
        shutil.copy(ROOT / "tests/delivery/windows_checks.py", directory)
        command = ["wine", str(cache / "python/python.exe"), "-m", "pytest", "-q", "windows_checks.py"]
        # Under Wine, Python does not start if its output is redirected to a file, so the output goes through a pipe.
        pipeline = ["bash", "-o", "pipefail", "-c", '"$@" </dev/null 2>&1 | cat', "bash", *command]
        sys.exit(subprocess.run(pipeline, cwd=directory, env=environment).returncode)


if __name__ == "__main__":
    main()
