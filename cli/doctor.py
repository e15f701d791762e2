"""Check the libraries and the weights, read a known clip, and report whether a Pi is throttled. It works offline.

example:
  signscout doctor
"""

from __future__ import annotations

import importlib
import os
import pkgutil
import platform
import shutil
import subprocess
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Callable

from signscout import __version__
from signscout.cli.options import add_runtime_option, create_parser
from signscout.cli.tables import format_table
from signscout.pipeline.errors import InputError

_EXPECTED_WORDS = ["ROOM", "137", "LIBRARY"]  # of doctor.mp4, which `python -m evaluate.clips cli/doctor.mp4` draws
_THROTTLE_FLAGS = ("under-voltage", "a capped clock", "throttling", "the soft temperature limit")  # bits 0-3, and 16-19


def main(argv: list[str]) -> int:
    parser = create_parser("doctor", __doc__)
    add_runtime_option(parser)
    runtime = parser.parse_args(argv).runtime
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it only takes effect if set before the import
    packages: tuple[str, ...] = ("numpy", "av", "cv2", "Levenshtein", "onnxruntime" if runtime == "onnx" else "torch")
    packages += ("PIL",) if find_spec("PIL") else ()  # the bundle does not require it
    checks: dict[str, Callable[[], str]] = {name: partial(_get_version, name) for name in packages}
    checks.update(
        {
            "weights": partial(_check_weights, runtime),
            "reading": partial(_check_recognition, runtime),
            "Pi": _check_throttling,
        }
    )
    rows = [("ok", "signscout", f"{__version__}, on Python {platform.python_version()}, {platform.machine()}")]
    for name, check in checks.items():
        try:
            rows.append(("ok", name, check()))
        except Exception as error:  # a broken installation can raise anything, and the other checks must still run
            rows.append(("FAIL", name, " ".join(str(error).split()) or type(error).__name__))
    print(format_table(rows, "<<<"))
    return 1 if any(row[0] == "FAIL" for row in rows) else 0


def _get_version(package: str) -> str:
    return importlib.import_module(package).__version__


def _check_weights(runtime: str) -> str:
    from signscout.model.weights import load_networks
    from signscout.model.weights.sources import describe_networks
    from signscout.scanning import create_settings

    settings = create_settings(effort="normal", runtime=runtime)
    load_networks(runtime, directory=settings.weights).build_stages(settings.effort)
    return ", ".join(describe_networks(settings))


def _check_recognition(runtime: str) -> str:
    from signscout.api import read

    with tempfile.TemporaryDirectory() as directory:
        video = Path(directory, "doctor.mp4")
        video.write_bytes(pkgutil.get_data("signscout.cli", "doctor.mp4") or b"")  # the package may be in a zip
        signs = read(video, effort="normal", time_limit=600, runtime=runtime)
        words = [word for sign in signs for word in sign.text.split()]
    if sorted(words) != sorted(_EXPECTED_WORDS):
        raise InputError(f"read {' '.join(words) or 'nothing'}, expected {' '.join(_EXPECTED_WORDS)}")
    return f"{' '.join(_EXPECTED_WORDS)}, from an H.264 frame"


def _check_throttling() -> str:
    if not shutil.which("vcgencmd"):
        return "no vcgencmd here, so throttling is not checked"
    reply = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, text=True, timeout=5)
    if "=" not in reply.stdout or reply.returncode:
        raise InputError(f"vcgencmd says: {reply.stdout}{reply.stderr} (is this user in the video group?)")
    flags = int(reply.stdout.partition("=")[2], 16)
    now, earlier = ([name for bit, name in enumerate(_THROTTLE_FLAGS) if flags >> shift + bit & 1] for shift in (0, 16))
    if now:
        raise InputError(f"now under {', '.join(now)}: check its supply and cooling before measuring")
    return f"not throttled now; since boot: {', '.join(earlier)}" if earlier else "not throttled since boot"
