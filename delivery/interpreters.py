"""Finds or installs a Python interpreter of a specific version."""

import shutil
import subprocess
from pathlib import Path


def find_python(version: str, cache_directory: Path | None) -> Path | None:
    """Return Python `version` from the PATH, or else from conda-forge, installed under `cache_directory`."""
    if executable := shutil.which(f"python{version}"):
        # A version manager's shim may fail, or may select another interpreter in another directory.
        probe = subprocess.run([executable, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True)
        if not probe.returncode:
            return Path(probe.stdout.strip())
    if not cache_directory:
        return None
    prefix = cache_directory.absolute() / f"python{version}"
    if not (prefix / "bin/python").exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", f"python={version}"])
    return prefix / "bin/python" if (prefix / "bin/python").exists() else None
