"""Parses the header of a Prophesee RAW file as OpenEB 5.1 does."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signscout.pipeline.errors import InputError

_START_BYTES = 2**20  # a camera writes the high bits of its time at least every few milliseconds
_VGA, _HD = (640, 480), (1280, 720)
# An old header has only the system_ID of the camera's board.
_BY_SYSTEM_ID = {
    **dict.fromkeys((21, 23, 25, 28, 29, 33, 34, 35, 41, 151, 153, 161, 162), ("evt2", _VGA)),
    **dict.fromkeys((26, 31, 39), ("evt2", _HD)),
    40: ("evt3", _VGA),
    **dict.fromkeys((30, 46, 48, 49, 50), ("evt3", _HD)),
}
_BY_EVT_FIELD = {"2.0": "evt2", "2.1": "evt21", "3.0": "evt3"}
_TIME_HIGH = 0b1000  # the type, in a word's top four bits


class RawHeader(NamedTuple):
    version: str  # "evt2" or "evt3"
    size: tuple[int, int] | None  # implied by the system_ID
    zero_us: int  # the camera's timestamp that Metavision treats as zero


def read_raw_header(path: Path) -> RawHeader:
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    header = re.match(rb"(?:%(?! end\s)[ -~\t\r\x80-\xff]*\n)*(?:% end\s*?\n)?", start)[0]  # type: ignore[index]
    fields = dict(re.findall(r"(?m)^% *(\S+) +(.*\S)", header.decode(errors="replace")))
    version, size = _identify_system(fields)
    evt = fields.get("evt", "")
    declared_version = fields.get("format", "").split(";")[0].lower() or _BY_EVT_FIELD.get(evt, evt)
    if not (version := declared_version or version):
        raise InputError(f"{path} does not say how its events are encoded; start it with the line % evt 2.0, or 3.0")
    if version not in ("evt2", "evt3"):
        name = version.upper().replace("EVT21", "EVT 2.1")
        raise InputError(f"{path} is in {name!a}, which cannot be read; convert it with metavision_file_to_hdf5")
    return RawHeader(version, size, _find_zero_us(start[len(header) :], version))


def _identify_system(fields: dict[str, str]) -> tuple[str, tuple[int, int] | None]:
    """Return the encoding and sensor size for the system_ID in `fields`. Only Prophesee's IDs are known."""
    is_prophesee = all(value == "Prophesee" for key, value in fields.items() if key.endswith("integrator_name"))
    system_id = fields.get("system_ID", "")
    return _BY_SYSTEM_ID.get(int(system_id), ("", None)) if is_prophesee and system_id.isdecimal() else ("", None)


def _find_zero_us(events: bytes, version: str) -> int:
    """Return the time of the first TIME_HIGH word in `events`. For EVT3, Metavision uses the period before it."""
    width = 4 if version == "evt2" else 2
    word_types, values = np.divmod(np.frombuffer(events, f"<u{width}", len(events) // width), 1 << 8 * width - 4)
    high = int(next(iter(values[word_types == _TIME_HIGH]), 0))
    return high << 6 if version == "evt2" else max(high - 1, 0) << 12
