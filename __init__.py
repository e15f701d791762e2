"""Low-energy OCR for drone video. docs/api.md describes the names below; every other module is internal."""

from __future__ import annotations

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signscout.api import Scanner, answer, read, read_all, read_files, read_picture
    from signscout.api_index import Index, check, find, open_check
    from signscout.api_watch import watch
    from signscout.formats.sign import Sign, Word
    from signscout.pipeline.errors import InputError, PartialResultWarning

__version__ = "1.4.0"
__all__ = ["Index", "InputError", "PartialResultWarning", "Scanner", "Sign", "Word"]
__all__ += ["answer", "check", "find", "open_check", "read", "read_all", "read_files", "read_picture", "watch"]
_MODULE_BY_NAME = {
    **dict.fromkeys(("Index", "check", "find", "open_check"), "api_index"),
    "watch": "api_watch",
    "InputError": "pipeline.errors",
    "PartialResultWarning": "pipeline.errors",
    "Sign": "formats.sign",
    "Word": "formats.sign",
}

logging.getLogger("signscout").addHandler(logging.NullHandler())  # silent unless the host configures logging


def __getattr__(name: str) -> Any:
    """Return the public object `name`, imported on first use because imports are metered."""
    if name not in __all__:
        raise AttributeError(f"module 'signscout' has no attribute {name!r}")
    return getattr(importlib.import_module(f"signscout.{_MODULE_BY_NAME.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
