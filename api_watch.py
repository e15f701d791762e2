"""The public Python surface of `signscout watch`."""

from __future__ import annotations

import os
import threading
from collections.abc import Generator
from typing import Any

from signscout.api import PathLike, parse_optional_path, reject_keywords
from signscout.live.watch import WatchRequest, watch_source
from signscout.pipeline.errors import InputError
from signscout.scanning import create_settings


def watch(
    source: PathLike, *, stop: threading.Event | None = None, **keywords: Any
) -> Generator[dict[str, Any], None, None]:
    """Return a generator of the events of `source`, as dicts. It ends with the source, or after `stop` is set."""
    reject_keywords("watch", keywords, "time_limit")
    if not isinstance(source, (str, os.PathLike)):
        raise InputError(f"source must be a URL or a path, got {type(source).__name__}; for frames, use a Scanner")
    values = {name: keywords.pop(name) for name in WatchRequest._fields if name in keywords}
    for name in values.keys() & {"output", "db", "crops", "mqtt_ca", "outbox"}:
        values[name] = parse_optional_path(values[name], name, [".jsonl"] if name == "output" else ())
    request = WatchRequest(source, **values)
    return watch_source(
        request, create_settings(**keywords, **request.build_scan_keywords()), stop or threading.Event()
    )
