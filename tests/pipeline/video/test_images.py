"""Images as phones, cameras, scanners and editors save them."""

import io
import json
import random
import struct
import zlib
from contextlib import closing
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, TiffImagePlugin

import signscout
from signscout.formats.telemetry import Route
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.open_reader import open_reader
from signscout.report.images import to_bgr
from signscout.tests.pipeline.video.test_live import create_fifo
from signscout.tests.support import encode_video, render_sign, render_sign_frames, run_command, run_process, scan_video

TILE_PX, TRIAL_COUNT = 128, 60


def read_first_frame(path):
    with closing(open_reader(Path(path), Stats(), exact=True)) as reader:
        return reader.read_frame(0)


def read_texts(networks, path, **settings):
    return [(sign.text, sign.first_s) for sign in scan_video(networks, path, **settings).signs]


def draw_page(*lines):
    return Image.fromarray(render_sign(*lines, size=(320, 160)))


def pack_box(kind, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + kind + b"".join(parts)


def write_tiled_image(name, pixels):
    """Write `image` to `name` as a phone writes HEIC or AVIF: a grid of hidden tile items (ISO/IEC 23008-12)."""
    rows, columns = len(pixels) // TILE_PX, pixels.shape[1] // TILE_PX
    tiles = [tile for row in np.vsplit(pixels, rows) for tile in np.hsplit(row, columns)]
    brand, coding, setup = (b"heic", b"hvc1", b"hvcC") if name.endswith("heic") else (b"avif", b"av01", b"av1C")
    if brand == b"heic":
        video = encode_video("tiles.mp4", tiles, "libx265", "keyint=1:repeat-headers=0:info=0")
        with av.open(str(video)) as file:
            settings = file.streams.video[0].codec_context.extradata
            items = [bytes(packet) for packet in file.demux() if packet.size]
    else:
        items = []
        for tile in tiles:
            Image.fromarray(tile).save("tile.avif", speed=10)
            data = Path("tile.avif").read_bytes()
            settings = data[data.index(setup) + 4 :][:4]
            items.append(data[data.index(b"mdat") + 4 :])
    items.append(struct.pack(">4B2H", 0, 0, rows - 1, columns - 1, pixels.shape[1], len(pixels)))
    grid, version = len(items), bytes(4)

    def pack_header(start):
        starts = start + np.cumsum([0, *map(len, items)])
        locations = [struct.pack(">3H2I", n + 1, 0, 1, starts[n], len(item)) for n, item in enumerate(items)]
        kinds = [
            pack_box(b"infe", struct.pack(">B2xB2H", 2, n < grid, n, 0), coding if n < grid else b"grid", b"\0")
            for n in range(1, grid + 1)
        ]
        sizes = [pack_box(b"ispe", version, struct.pack(">2I", *size)) for size in ([TILE_PX] * 2, pixels.shape[1::-1])]
        uses = [struct.pack(">H3B", n, 2, 0x81, 2) for n in range(1, grid)] + [struct.pack(">H2B", grid, 1, 3)]
        properties = (
            pack_box(b"ipco", pack_box(setup, settings), *sizes),
            pack_box(b"ipma", version, struct.pack(">I", grid), *uses),
        )
        return pack_box(b"ftyp", brand, version, b"mif1", brand) + pack_box(
            b"meta",
            version,
            pack_box(b"hdlr", bytes(8), b"pict", bytes(13)),
            pack_box(b"pitm", version, struct.pack(">H", grid)),
            pack_box(b"iloc", version, struct.pack(">2BH", 0x44, 0, grid), *locations),
            pack_box(b"iinf", version, struct.pack(">H", grid), *kinds),
            pack_box(
                b"iref", version, pack_box(b"dimg", struct.pack(f">{grid + 1}H", grid, grid - 1, *range(1, grid)))
            ),
            pack_box(b"iprp", *properties),
        )

    Path(name).write_bytes(pack_header(len(pack_header(0)) + 8) + pack_box(b"mdat", *items))
    return Path(name)


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_tiled_image_is_read_completely_or_rejected(networks, name):
    data = write_tiled_image(name, render_sign("318", "KITCHEN", size=(384, 256))).read_bytes()
    assert read_texts(networks, name) == read_texts(networks, create_fifo(data)) == [("318 KITCHEN", 0)]
    Path(name).write_bytes(data[:200])
    with pytest.raises(signscout.InputError, match="cannot read the image"):
        read_texts(networks, name)


def test_tiff_pages_are_one_second_apart_and_overviews_are_skipped(networks):
    with TiffImagePlugin.AppendingTiffWriter(tiff := io.BytesIO()) as file:
        for text, subfile_type in (("318", 0), ("527", 1), ("204", 2), ("KITCHEN", 2)):
            draw_page(text).save(file, "TIFF", compression="tiff_lzw", tiffinfo={254: subfile_type})
            file.newFrame()
    Path("a.tif").write_bytes(tiff.getvalue())
    pages = [("318", 0), ("204", 1), ("KITCHEN", 2)]
    assert read_texts(networks, "a.tif") == read_texts(networks, create_fifo(Path("a.tif").read_bytes())) == pages
    assert read_texts(networks, "a.tif", start_s=1, end_s=1.5) == pages[1:2]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_truncated_image_yields_its_top_rows_and_is_marked_incomplete(name, capsys):
    noise = np.random.default_rng(0).integers(256, size=(160, 320, 3), dtype=np.uint8)
    Image.fromarray(np.vstack([draw_page("KITCHEN"), noise])).save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-9000])
    assert run_command("read", name, "--json") == 0
    listing = json.loads(capsys.readouterr().out)
    assert [sign["text"] for sign in listing["signs"]] == ["KITCHEN"]
    assert listing["shortfall"] == "the picture is damaged or cut short on page 1"


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "bmp", "gif", "webp", "heic"])
def test_random_image_corruption_yields_a_frame_or_a_one_line_error(suffix, recwarn):
    path, exif, rng, read_count = Path(f"a.{suffix}"), Image.Exif(), random.Random(suffix), 0
    exif[274], exif[34853] = 6, {1: "N", 2: (10.0, 30.0, 0.0), 3: "E", 4: (20.0, 15.0, 0.0)}
    if suffix == "heic":
        write_tiled_image(path.name, render_sign("318", size=(256, 128)))
    else:
        draw_page("318").resize((32, 16)).save(path, exif=exif.tobytes())
    original = path.read_bytes()
    for index in range(TRIAL_COUNT):
        data = bytearray(original)
        data[rng.randrange(min(400, len(data)))] ^= 1 << rng.randrange(8)
        path.write_bytes(data if index % 4 else original[: rng.randrange(1, len(data))])
        try:
            read_count += read_first_frame(path) is not None
            Route(path).find_timestamp(0)
        except signscout.InputError as error:
            assert "\n" not in str(error)
    assert read_count > TRIAL_COUNT / 10
    assert not [warning for warning in recwarn if warning.category is UserWarning]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "I;16"),
        ("a.tif", "F"),
        ("a.jpg", "CMYK"),
        ("a.tif", "1"),
        ("a.gif", "P"),
        ("a.ppm", "RGB"),
        ("a", "L"),
    ],
)
def test_every_pixel_format_is_read(networks, name, mode):
    grey = np.asarray(draw_page("KITCHEN").convert("L"))
    deep = {"I;16": grey.astype(np.uint16) * 16, "F": grey.astype(np.float32) / 255}
    image = (
        Image.fromarray(deep[mode]) if mode in deep else draw_page("KITCHEN").convert(mode, dither=Image.Dither.NONE)
    )
    image.save(name, None if "." in name else "JPEG")
    assert read_texts(networks, name) == [("KITCHEN", 0)]


@pytest.mark.parametrize("layout", ["16-bit planes", "float"])
def test_tiff_layouts_unsupported_by_pillow_are_read_by_ffmpeg(networks, layout):
    rgb = np.asarray(draw_page("KITCHEN"))
    if layout == "float":
        cv2.imwrite("a.tif", rgb.astype(np.float32) / 255, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    else:
        planes = np.moveaxis(rgb.astype(np.uint16) * 257, 2, 0)
        pytest.importorskip("tifffile").imwrite("a.tif", planes, photometric="rgb", planarconfig="separate")
    assert read_texts(networks, "a.tif") == [("KITCHEN", 0)]


@pytest.mark.parametrize("subfile_type", [0, 1])
def test_tiff_pages_skipped_by_ffmpeg_log_a_warning_but_overviews_do_not(networks, caplog, subfile_type):
    with pytest.importorskip("tifffile").TiffWriter("a.tif") as file:
        for text, kind in (("KITCHEN", 0), ("LIBRARY", subfile_type)):
            file.write(np.asarray(draw_page(text)) / np.float32(255), photometric="rgb", subfiletype=kind)
    assert read_texts(networks, "a.tif") == [("KITCHEN", 0)]
    assert ("only the first page" in caplog.text) == (subfile_type == 0)


def test_animation_and_mjpeg_are_videos_but_a_photo_with_a_preview_is_an_image(networks):
    draw_page("318").save("a.gif", save_all=True, append_images=[draw_page("204")], duration=2000)
    assert read_texts(networks, "a.gif") == [("318", 0), ("204", 2)]
    images = render_sign_frames(3, "318", size=(192, 96)) + render_sign_frames(3, "204", size=(192, 96))
    encode_video("a.mjpeg", images, codec="mjpeg", pix_fmt="yuvj420p").rename("stream")
    assert [text for text, _ in read_texts(networks, "stream")] == ["318", "204"]
    draw_page("318").save("a.mpo", save_all=True, append_images=[draw_page("204")])
    assert read_texts(networks, "a.mpo") == [("318", 0)]


def test_camera_raw_file_warns_that_only_its_preview_was_read(networks, caplog):
    draw_page("318").save("a.dng", "TIFF")
    assert read_texts(networks, "a.dng") == [("318", 0)]
    assert "only a preview was read" in caplog.text


def test_video_scan_imports_no_image_library(inputs):
    imported = run_process(*inputs, "--end", 1, python=["-X", "importtime"]).stderr
    assert "av.container" in imported
    assert "PIL" not in imported and "heif" not in imported


@pytest.mark.parametrize(
    ("name", "mode", "foreground"),
    [("a.png", "RGBA", 0), ("a.png", "RGBA", 255), ("a.png", "LA", 0), ("a.png", "P", 0), ("a.webp", "RGBA", 255)],
)
def test_text_on_a_transparent_background_is_read(name, mode, foreground):
    alpha = 255 - render_sign("KITCHEN", foreground=(0, 0, 0), background=(255, 255, 255))[..., 0]
    alpha[alpha == alpha[0, 0]] = 0  # the background
    Image.fromarray(np.dstack([np.full((*alpha.shape, 3), foreground, np.uint8), alpha])).convert(mode).save(name)
    assert [sign.text for sign in signscout.read(name)] == ["KITCHEN"]


@pytest.mark.parametrize(
    ("name", "orientation"), [*(("a.jpg", n) for n in range(1, 9)), ("a.png", 6), ("a.webp", 8), ("a.tif", 6)]
)
def test_exif_orientation_is_applied(name, orientation):
    exif, pixels = Image.Exif(), np.full((32, 64, 3), 255, np.uint8)
    exif[274], pixels[:16, :16] = orientation, 0
    Image.fromarray(pixels).save(name, exif=exif)
    with Image.open(name) as image:
        upright = np.asarray(ImageOps.exif_transpose(image))[..., 0]
    assert np.array_equal(read_first_frame(name).planes[0] > 128, upright > 128)


def test_a_48_megapixel_photo_is_read():
    cv2.imwrite("big.jpg", cv2.resize(render_sign("KITCHEN", size=(640, 480))[..., 0], (8000, 6000)))
    assert [sign.text for sign in signscout.read("big.jpg")] == ["KITCHEN"]


def test_oversized_image_is_rejected_from_its_header(monkeypatch):
    header = b"IHDR" + struct.pack(">IIBBBBB", 16000, 16000, 8, 2, 0, 0, 0)
    Path("huge.png").write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    )
    monkeypatch.delattr(av, "open")
    with pytest.raises(signscout.InputError, match="16000 x 16000 .* 70 megapixels"):
        signscout.read("huge.png")


@pytest.mark.parametrize(
    "name", ["a.jpg", "a.png", "alpha.png", "grey.png", "a.bmp", "a.gif", "yuv420p", "yuvj420p", "yuv420p10le"]
)
def test_report_image_preserves_shadows_and_highlights(name):
    pixels = np.repeat(np.array([12, 243], np.uint8), 32)[None, :, None].repeat(32, 0).repeat(3, 2)
    if "." in name:
        Image.fromarray(pixels).convert({"alpha.png": "RGBA", "grey.png": "L"}.get(name, "RGB")).save(name)
    bgr, _ = to_bgr(read_first_frame(name if "." in name else encode_video("a.mp4", [pixels], pix_fmt=name)), 64)
    assert bgr[16, [8, 56], 1].tolist() == pytest.approx([12, 243], abs=3)
