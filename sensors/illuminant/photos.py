"""Finds and reads photographs, masks and truth files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from signscout.formats.files import read_text
from signscout.pipeline.errors import InputError
from signscout.sensors.arrays import convert_read_errors, read_archive
from signscout.sensors.illuminant.preprocessing import PixelSample, PreprocessingOptions, sample_pixels
from signscout.sensors.illuminant.white_balance import CameraColourMetadata

_RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw", ".3fr", ".iiq")
_TIFF_SUFFIXES = (".tif", ".tiff")
_SUFFIXES = (".png", *_TIFF_SUFFIXES, *_RAW_SUFFIXES)
_CUBE_CAMERA = re.compile(rb"Canon EOS (550D|REBEL T2i|Kiss X4)")  # three names of one camera
_RAW_SATURATION = 64_000  # of 65,535: sensors often clip a little below their stated level
_XYZ_FROM_SRGB = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


class Photo(NamedTuple):
    pixels: np.ndarray  # RGB
    preprocessing: PreprocessingOptions
    samples: list[PixelSample]
    camera: CameraColourMetadata | None  # None except for raw files

    def drop_pixels(self) -> Self:
        return self._replace(pixels=np.empty((0, 0, 3)))


def list_photos(paths: Sequence[Path], mask: Path | None = None) -> list[Path]:
    """Return `paths`, with each directory replaced by its images but `mask`, in natural order (2.png, 10.png)."""
    photo_paths = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or directory {path}")
        entries = _list_directory_images(path, mask) if path.is_dir() else [path]
        if not entries:
            raise InputError(f"{path} contains no PNG, TIFF or camera raw file; JPEG is unsupported: it is not linear")
        photo_paths += entries
    return photo_paths


def _list_directory_images(directory: Path, mask: Path | None) -> list[Path]:
    def build_sort_key(path: Path) -> tuple[list[str | int], str]:
        parts = re.split(r"(\d+)", path.stem.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name

    images = (path for path in directory.iterdir() if path.suffix.lower() in _SUFFIXES and path.name[0] != ".")
    return sorted((path for path in images if not (mask and path.resolve() == mask.resolve())), key=build_sort_key)


def choose_default_model(path: Path) -> str:
    if path.suffix.lower() not in _RAW_SUFFIXES:
        return "cube"
    with convert_read_errors(f"the raw file {path}"), path.open("rb") as file:
        return "cube" if _CUBE_CAMERA.search(file.read(2**16)) else "any"


def read_photo(path: Path, preprocessing: PreprocessingOptions) -> Photo:
    camera, suffix = None, path.suffix.lower()
    if suffix in _RAW_SUFFIXES:
        pixels, camera = _read_raw(path, preprocessing)
        preprocessing = preprocessing._replace(black_level=0, saturation=_RAW_SATURATION)
    else:
        pixels = _read_tiff(path) if suffix in _TIFF_SUFFIXES else _read_png(path)
    if pixels.shape[2:] == (4,):
        pixels = pixels[..., :3] * (pixels[..., 3:] > 0)
    return Photo(pixels, preprocessing, sample_pixels(pixels, preprocessing, str(path)), camera)


def _read_png(path: Path) -> np.ndarray:
    pixels = _decode_image(path, "image", cv2.IMREAD_UNCHANGED)
    return pixels[..., [2, 1, 0, 3]] if pixels.shape[2:] == (4,) else pixels[..., ::-1]


def _decode_image(path: Path, description: str, flags: int) -> np.ndarray:
    with convert_read_errors(f"the {description} {path}"):
        try:
            pixels = cv2.imdecode(np.memmap(path, mode="r"), flags)
        except cv2.error:
            pixels = None
        if pixels is None:
            raise ValueError("it is damaged, or is not an image")
    return pixels


def _read_tiff(path: Path) -> np.ndarray:
    """Return the pixels of the TIFF at `path`. OpenCV is not used, because it misreads planar TIFFs."""
    import tifffile

    with convert_read_errors(f"the image {path}"), tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.photometric not in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.MINISBLACK):
            raise InputError(f"{path} is not an RGB image")
        return np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()


def _read_raw(path: Path, preprocessing: PreprocessingOptions) -> tuple[np.ndarray, CameraColourMetadata]:
    """Return the raw file's upright sensor RGB, at half size to avoid demosaicing, and its colour metadata."""
    import rawpy

    black, saturation = (None if level is None else round(level) for level in preprocessing[:2])
    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            camera = _read_colour_metadata(raw)
            if saturation is not None:  # LibRaw expects it with the black level subtracted
                saturation -= min(raw.black_level_per_channel) if black is None else black
                if saturation <= 0:
                    raise InputError(f"{path} has no usable pixel: the saturation is not above its black level")
            pixels = raw.postprocess(
                half_size=True,
                output_color=rawpy.ColorSpace.raw,
                output_bps=16,
                gamma=(1, 1),
                user_wb=[1, 1, 1, 1],
                no_auto_bright=True,
                adjust_maximum_thr=0,
                user_black=black,
                user_sat=saturation,
            )
            return pixels, camera
    except (rawpy.LibRawError, OSError) as error:
        raise InputError(f"cannot read the raw file {path}: it is damaged, or LibRaw does not support it") from error


def _read_colour_metadata(raw: Any) -> CameraColourMetadata:
    """Return the colour metadata of `raw`. LibRaw gives a matrix from XYZ, or for a DNG a daylight matrix to sRGB."""
    from_xyz, to_srgb, as_shot = raw.rgb_xyz_matrix[:3], raw.color_matrix[:, :3], np.array(raw.camera_whitebalance[:3])
    matrix = None
    if np.linalg.det(from_xyz):
        matrix = np.linalg.inv(from_xyz)
    elif np.linalg.det(to_srgb):
        matrix = _XYZ_FROM_SRGB @ to_srgb * raw.daylight_whitebalance[:3]
    return CameraColourMetadata(matrix, as_shot if (as_shot > 0).all() else None)


def read_mask(path: Path) -> np.ndarray:
    return _decode_image(path, "mask", cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH) > 0


def read_truth(path: Path, image_count: int) -> np.ndarray:
    """Return the lights in `path`, which must have a line of r, g and b for each of `image_count` images."""
    rows = []
    for line_number, line in enumerate(read_text(path, "truth file", limit_mb=16).rstrip().splitlines(), 1):
        fields = re.split(r"\s*[,;\s]\s*", line.strip())
        if line.startswith("#") or line_number == 1 and "".join(fields).lower() in ("rgb", "redgreenblue"):
            continue
        try:
            row = [float(field) for field in fields]
        except ValueError:
            row = []
        if len(row) != 3 or not all(0 < value < np.inf for value in row):
            raise InputError(f"{path}, line {line_number}: expected three positive numbers, r g b, not {line[:60]!r}")
        rows.append(row)
    if len(rows) != image_count:
        raise InputError(f"{path} has {len(rows)} lights, but there are {image_count} images; it needs a line for each")
    return np.array(rows)


def read_thumbnails(path: Path, preprocessing: PreprocessingOptions) -> tuple[Iterator[list[PixelSample]], np.ndarray]:
    """Return the pixel samples and the true light of each image in the .npz training set at `path`."""
    arrays = read_archive(path, "training set")
    images, truth = (arrays.get(name, np.empty(0)) for name in ("images", "truth"))
    has_valid_shape = images.ndim == 4 and truth.shape == (len(images), 3) and truth.dtype.kind in "iuf"
    if not has_valid_shape or not (np.isfinite(truth) & (truth > 0)).all():
        raise InputError(f"{path} must contain `images` (n, height, width, 3) and a positive `truth` (n, 3)")
    samples = (sample_pixels(image, preprocessing, f"image {n} of {path}") for n, image in enumerate(images, 1))
    return samples, truth.astype(float)
