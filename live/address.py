"""Parses the URLs of a camera, a broker and a webhook, and redacts them for messages."""

from __future__ import annotations

import re
from collections.abc import Collection
from urllib.parse import SplitResult, urlsplit

from signscout.pipeline.errors import InputError


def redact_url(url: str) -> str:
    """Return only the scheme, host and port of `url`. Cameras also take passwords in the path and in the query."""
    scheme, separator, remainder = url.partition("://")
    # With an @ after the authority, either side of it may be part of a password.
    match = re.fullmatch(r"(?:[^/?#]*@)?([\w.-]*|\[[\w:]*\])(:\d+)?(?:[/?#][^@]*)?", remainder)
    return f"{scheme}://{match[1] + (match[2] or '') if match else '...'}" if separator else "no scheme"


def parse_url(url: str, parameter_name: str, schemes: Collection[str]) -> SplitResult:
    """Return the parts of `url`. Raise InputError, without the password, unless it has a host and one of `schemes`."""
    try:
        parts = urlsplit(url)
        is_valid = (parts.port or parts.hostname) if parts.scheme == "udp" else (parts.port != 0 and parts.hostname)
    except ValueError:
        is_valid = False
    if url.partition("://")[0].lower() not in schemes:
        expected = ", ".join(f"{scheme}://" for scheme in schemes)
        raise InputError(f"{parameter_name} must start with one of {expected}, got {redact_url(url)}")
    if not is_valid or not url.isprintable():
        raise InputError(f"{parameter_name} has no valid host and port; percent-encode any /, ? or # in its password")
    return parts
