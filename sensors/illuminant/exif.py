"""Reads the camera's make and model from an image file's EXIF data."""

import io
import re
import struct
import warnings
from contextlib import suppress
from pathlib import Path

from PIL import TiffImagePlugin
from PIL.ExifTags import Base

from signscout.sensors.arrays import convert_read_errors

# EXIF has the TIFF layout. TIFF and most raw files start with it; in PNG, CR3 and RAF it follows a marker.
_TIFF_SIGNATURE = rb"II[*+]\0|MM\0[*+]|IIR[OS]|MMOR|IIU\0"
_MARKERS = (b"eXIf", b"CMT1", b"Exif\0\0")
_VENDOR_MAGIC = {b"IIRO": b"II*\0", b"IIRS": b"II*\0", b"IIU\0": b"II*\0", b"MMOR": b"MM\0*"}  # Olympus, Panasonic
_CAMERA_TAGS = (Base.Make, Base.Model, Base.UniqueCameraModel)
_EXIF_ERRORS = (OSError, OverflowError, SyntaxError, ValueError, struct.error)  # these leave the pixels readable


def read_camera_name(path: Path) -> str:
    """Return the make and model of the camera that wrote `path`, or an empty string if the file has neither."""
    with convert_read_errors(f"the image {path}"):
        data = path.read_bytes()
    if not re.match(_TIFF_SIGNATURE, data):
        blocks = (re.search(re.escape(marker) + rb"(?=II\*\0|MM\0\*)", data) for marker in _MARKERS)
        if not (block := next(filter(None, blocks), None)):
            return ""
        data = data[block.end() :]
    file, header = io.BytesIO(data), _VENDOR_MAGIC.get(data[:4], data[:4]) + data[4:16]
    make = model = unique_model = ""
    with suppress(*_EXIF_ERRORS), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of a damaged tag, and skips it
        tags = TiffImagePlugin.ImageFileDirectory_v2(header if b"+" in header[:4] else header[:8])  # + marks BigTIFF
        file.seek(tags.next)
        tags.load(file)
        make, model, unique_model = (_normalize_text(tags.get(tag, "")) for tag in _CAMERA_TAGS)
    model_has_make = model.lower().startswith(make.lower().partition(" ")[0])
    return (model if model_has_make else f"{make} {model}".strip()) or unique_model


def _normalize_text(value: object) -> str:
    return " ".join("".join(filter(str.isprintable, str(value))).split())
