"""Says how to install the optional libraries that a feature needs."""

from __future__ import annotations

import pkgutil
import shlex
import sys
from contextlib import contextmanager
from typing import Iterator

from signscout.pipeline.errors import InputError


def read_extras() -> dict[str, list[str]]:
    """Return each extra's requirements. A checkout, a wheel and the bundle all contain pyproject.toml."""
    import tomllib

    document = tomllib.loads((pkgutil.get_data("signscout", "pyproject.toml") or b"").decode())
    return document["project"]["optional-dependencies"]


def format_install_hint(extra: str) -> str:
    """Return a pip command for `extra`. It names the packages and this interpreter, so it works in any directory."""
    if sys.version_info < (3, 11):  # noqa: UP036  # the bundle, on the referee's Python
        return f"the extra `{extra}` needs Python 3.11 or later"
    python = f'"{sys.executable}"' if sys.platform == "win32" else shlex.quote(sys.executable)
    packages = " ".join(f'"{requirement}"' for requirement in read_extras()[extra])
    return f"for the extra `{extra}`, run {python} -m pip install {packages}"


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Convert a failed import to an InputError that begins with `purpose` and says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{purpose} needs the Python package {error.name}; {format_install_hint(extra)}") from error
