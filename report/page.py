"""Renders the HTML templates. Each page is one file, which loads nothing but a flight's own video."""

from __future__ import annotations

import base64
import hashlib
import pkgutil
from pathlib import Path
from typing import IO, Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from signscout.formats.files import replace_all_atomically
from signscout.formats.sign_list import format_position, format_time


def write_page(path: Path, template: str, **values: Any) -> None:
    with replace_all_atomically() as open_temporary, open_temporary(path) as file:
        render_template(file, template, **values)


def render_template(file: IO[str], template: str, **values: Any) -> None:
    templates = Environment(
        loader=FunctionLoader(_read_template),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["read_template"] = _read_template
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters.update(
        base64=_encode_base64,
        sha256=_compute_sha256,
        clock=format_time,
        position=format_position,
        grouped="{:,}".format,
        date=lambda iso: iso.replace("T", " "),
    )
    file.writelines(templates.get_template(template).generate(values))


def _read_template(name: str) -> str:
    """Return the template `name`, even from a zip, without CRs, which browsers drop before hashing a script."""
    return (pkgutil.get_data("signscout.report", f"templates/{name}") or b"").decode().replace("\r", "")


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _compute_sha256(text: str) -> str:
    return _encode_base64(hashlib.sha256(text.encode()).digest())
