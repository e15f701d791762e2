"""Precompiles the bundle's modules. The referee only unzips, so its metered run would otherwise compile them."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path


def compile_bytecode(files: Mapping[str, bytes], python: Sequence[str]) -> dict[str, bytes]:
    """Return the __pycache__ files that `python` compiles from `files`. They are hash-based, as unzip alters mtimes."""
    with tempfile.TemporaryDirectory() as directory:
        for name in (name for name in files if name.endswith(".py")):
            Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, name).write_bytes(files[name])
        options = ("-q", "--invalidation-mode", "checked-hash", "-d", "solution")
        subprocess.run([*python, "-E", "-m", "compileall", *options, directory], check=True)
        paths = sorted(Path(directory).rglob("*.pyc"))
        return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
