"""Drone positions and timestamps. Each cue follows the layout of its drone model."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import av
import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

import signscout
from signscout.formats.ownership import SUBTITLE_SIGNATURE
from signscout.formats.position import parse_position
from signscout.formats.telemetry import Route
from signscout.tests.support import render_sign, run_command

SEA, GROUND = "sea level", "take-off"
DIALECTS = {  # cue, altitude, altitude reference, height above take-off
    "Mavic 3": ("[latitude: 10.5] [longitude: -20.25] [rel_alt: -2.400 abs_alt: 30.5] </font>", 30.5, SEA, -2.4),
    "Air 2S": ("[focal_len : 240] [latitude: 10.500000] [longitude: -20.250000] [altitude: 17.0]", 17, GROUND, 17),
    "Mavic 2": ("[ct : 5174] [latitude : 10.500000] [longtitude : -20.250000] [altitude: 117.0]", 117, SEA, None),
    "early Mavic 2": ("[ct : 5174] [latitude : 10.500000] [longtitude : -20.250000] </font>", None, None, None),
    "Mavic Pro": ("HOME(-21.0,11.0) 2017.08.05 14:11:51\nGPS(-20.25,10.5,16) BAROMETER:1.9\nISO:100", 1.9, GROUND, 1.9),
    "older": ("HOME(-21.0,11.0) 2017.8.5 14:11:51\nGPS(-20.25,10.5,16) Hb:1.9 Hs:2.1", 1.9, GROUND, 1.9),
    "Mini": ("F/2.8, SS 30, GPS (-20.25, 10.5, 17), D 221.21m, H 20.70m, H.S n/a, V.S n/a", 20.7, GROUND, 20.7),
    "Phantom 4": (
        "GPS (-20.25, 10.5, 15), HOME (-21.0, 11.0, -57.98m), D 6.7m, H 85.80m, H.S 0m/s",
        85.8,
        GROUND,
        85.8,
    ),
    "Phantom 4 RTK": ("EV 0, RTK (-20.25, 10.5, 25), HOME (-21.0, 11.0, 90.00m), D 50.00m, H 40.00m", 40, GROUND, 40),
    "Matrice 300": ("2022.06.21 16:06:17\nGPS(10.5,-20.25,0.0M) BAROMETER:0.3M", 0.3, GROUND, 0.3),
    "Autel EVO": (
        "HOME(-21.0, 11.0) 2031.5.17 14:26:00\nGPS(W: -20.-2500, N: 10.5000, 31) ReH:12 \nISO:100",
        31,
        SEA,
        12,
    ),
    "Autel": (
        "HOME(W: 21.0, N: 11.0) 2025-08-27 13:21:35\nGPS(W: 20.25, N: 10.5, 174.21m)\nISO:100",
        174.21,
        SEA,
        None,
    ),
}
# A degree north each second, with no fix from 4 s on.
ROUTE = "".join(
    f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n},999\n[latitude: {(10 + n) * (n < 4)}.0] [longitude: {20 * (n < 4)}.0] "
    f"[rel_alt: {n}.0]\n\n"
    for n in range(9)
)


def read_and_assert_positions(video):
    signs = list(signscout.read(video))
    assert [(sign.latitude, sign.longitude) for sign in signs] == [(10 + signs[0].best_s, 20), (13, 20), (None, None)]
    return signs


@pytest.mark.parametrize("model", DIALECTS)
def test_each_drone_models_cue_gives_its_position(model):
    assert parse_position(DIALECTS[model][0]) == (10.5, -20.25, *DIALECTS[model][1:])


@pytest.mark.parametrize(
    "cue", ["GPS (n/a, n/a, 0), H 1.0m", "GPS(0.0000,0.0000,0)", "GPS(20.1,95.0,9)", "[iso : 100]"]
)
def test_without_a_fix_there_is_no_position(cue):
    assert parse_position(cue) is None


@pytest.mark.parametrize(
    ("suffix", "encoding", "newline"), [("SRT", "utf-8-sig", "\r\n"), ("srt", "utf-16", "\n"), ("SRT", "ascii", "\r")]
)
def test_a_sidecar_gives_positions_in_any_encoding_and_newline_style(inputs, suffix, encoding, newline):
    Path(f"a.{suffix}").write_bytes(ROUTE.replace("\n", newline).encode(encoding))
    sign = read_and_assert_positions(shutil.copy(inputs[0], "a.MP4"))[1]
    assert (sign.altitude_m, sign.altitude_above, sign.relative_altitude_m) == (3, GROUND, 3)


@pytest.mark.parametrize("model", DIALECTS)
def test_a_truncated_sidecar_gives_correct_values_or_none(inputs, model):
    video, (cue, altitude_m, _, relative_m) = Path(shutil.copy(inputs[0], "a.mp4")), DIALECTS[model]
    for length in range(len(cue) + 1):
        Path("a.SRT").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{cue[:length]}" + "\0" * (length % 2))
        if position := Route(video).find_position(0):
            assert position[:2] == (10.5, -20.25)
            assert {position.altitude_m, position.relative_altitude_m} <= {altitude_m, relative_m, None}
    assert position, "the complete cue gave no position"


def test_a_sidecar_without_positions_warns_unless_signscout_wrote_it(inputs, caplog):
    video = Path(shutil.copy(inputs[0], "a.mp4"))
    Path("a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nLAT 10.5 LON -20.25\n\n")
    assert Route(video).find_position(0) is None
    Path("a.srt").write_text(Path("a.srt").read_text() + SUBTITLE_SIGNATURE)
    assert Route(video).find_position(0) is None
    assert [message[:24] for message in caplog.messages] == ["a.srt gives no position:"]


@pytest.mark.parametrize(
    ("cue", "tags", "seen_at"),
    [
        ("SrtCnt : 1\n2022-08-07 23:59:59,774,808", {"creation_time": "2001-01-01T00:00:00Z"}, "2022-08-08T00:00:01"),
        (DIALECTS["older"][0], {}, "2017-08-05T14:11:52"),
        (DIALECTS["Mini"][0], {"creation_time": "2024-05-17T14:26:37Z"}, "2024-05-17T14:26:38+00:00"),
        ("", {"com.apple.quicktime.creationdate": "2024-05-17T14:26:37-0330"}, "2024-05-17T14:26:38-03:30"),
        ("2022-13-45 10:00:00", {"creation_time": "1970-01-01T00:00:05Z"}, None),
    ],
)
def test_the_date_comes_from_the_subtitles_or_else_the_container(cue, tags, seen_at):
    with av.open("a.mp4", "w", options={"movflags": "use_metadata_tags"}) as file:
        file.metadata.update(tags)
        stream = file.add_stream("libx264", 10, width=64, height=64)
        file.mux(stream.encode(av.VideoFrame(64, 64)) + stream.encode(None))
    Path("a.SRT").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{cue}\n\n")
    assert Route(Path("a.mp4")).find_timestamp(1.5) == seen_at


def test_a_photo_gives_its_timestamp_and_height_above_take_off():
    exif = Image.Exif()
    exif[34853] = {1: "N", 2: (10.0, 30.0, 0.0), 3: "E", 4: (20.0, 15.0, 0.0), 6: 112.5}
    exif[34665] = {36867: "2024:05:17 14:26:37", 36881: "+02:00"}
    xmp = b'http://ns.adobe.com/xap/1.0/\0<rdf:Description drone-dji:RelativeAltitude="+5.20"/>'
    Image.new("RGB", (8, 8)).save("a.jpg", exif=exif, extra=b"\xff\xe1" + (len(xmp) + 2).to_bytes(2, "big") + xmp)
    route = Route(Path("a.jpg"))
    assert (route.find_position(0), route.find_timestamp(0)) == (
        (10.5, 20.25, 112.5, SEA, 5.2),
        "2024-05-17T14:26:37+02:00",
    )


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mov_text"), ("a.mkv", "srt")])
def test_an_embedded_subtitle_track_gives_positions(inputs, name, codec):
    Path("route.srt").write_text(ROUTE)
    command_line = ["ffmpeg", "-v", "error", "-i", inputs[0], "-i", "route.srt", "-c:v", "copy", "-c:s", codec, name]
    subprocess.run(command_line, check=True)
    read_and_assert_positions(name)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_exif_gps_tags_give_a_photos_position(name):
    exif = Image.Exif()
    exif[34853] = {1: "S", 2: (10.0, 30.0, 36.0), 3: "W", 4: (20.0, 15.0, 0.0), 5: b"\x01", 6: 12.5}
    Image.fromarray(render_sign("KITCHEN")).save(name, exif=exif.tobytes())
    (sign,) = signscout.read(name)
    assert (sign.latitude, sign.longitude, sign.altitude_m, sign.altitude_above) == (-10.51, -20.25, -12.5, SEA)


def test_every_format_has_the_position(inputs, capsys):
    shutil.copy(inputs[0], "a.MP4")
    Path("a.SRT").write_text(ROUTE)
    for suffix in ("json", "jsonl", "csv", "srt", "geojson"):
        assert run_command("read", "a.MP4", "--start", "3", "-o", f"signs.{suffix}") == 0
    assert "1 of the signs have no geometry" in capsys.readouterr().err
    features = json.loads(Path("signs.geojson").read_text())["features"]
    assert [feature["geometry"] for feature in features] == [{"type": "Point", "coordinates": [20, 13]}, None]
    rows = [
        features[0]["properties"],
        json.loads(Path("signs.json").read_text())["signs"][0],
        json.loads(Path("signs.jsonl").read_text().splitlines()[0]),
        next(csv.DictReader(Path("signs.csv").read_text().splitlines())),
    ]
    assert [[float(row[name]) for name in ("latitude", "longitude", "altitude_m")] for row in rows] == [[13, 20, 3]] * 4
    run_command("read", "a.MP4", "--start", "3")
    for text in (capsys.readouterr().out, Path("signs.srt").read_text()):
        assert "13.000000, 20.000000, 3.0 m above take-off" in text


def test_an_autel_ass_sidecar_gives_position_and_timestamp(inputs):
    cue = r"HOME(W: 21.0, N: 11.0) 2031-05-17 14:26:0{0}\NGPS(W: 20.25, N: 1{0}.5, 31.40m)\NISO:100"
    events = (f"Dialogue: 0,0:00:0{n}.00,0:00:0{n + 1}.00,Default,,0,0,0,,{cue.format(n)}\r\n" for n in range(3))
    Path("a.ASS").write_text("[Script Info]\n\n[Events]\nFormat: Layer, Start, End, Text\n" + "".join(events))
    Path("a.srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\nLIBRARY\n\n{SUBTITLE_SIGNATURE}")  # signscout's output
    route = Route(Path(shutil.copy(inputs[0], "a.MP4")))
    assert (route.find_position(2.1), route.find_timestamp(2.1)) == (
        (12.5, -20.25, 31.4, SEA, None),
        "2031-05-17T14:26:02",
    )


@pytest.mark.parametrize(
    ("details", "seen_at"),
    [
        ({36867: "2024:05:17 14:26:37", 36881: "-05:00", 36880: "+09:00"}, "2024-05-17T14:26:37-05:00"),
        ({36868: "2024:05:17 14:26:37", 36882: "+02:00", 36880: "+09:00"}, "2024-05-17T14:26:37+02:00"),
        ({36880: "+09:00"}, None),
    ],
)
def test_a_photos_timestamp_is_never_its_modification_time(details, seen_at):
    exif = Image.Exif()
    exif[306], exif[34665] = "2030:01:01 08:00:00", details
    Image.new("RGB", (8, 8)).save("a.jpg", exif=exif)
    assert Route(Path("a.jpg")).find_timestamp(0) == seen_at


@pytest.mark.parametrize(("reference", "altitude_m"), [(0, 12.5), (1, -12.5), (2, 12.5), (3, -12.5)])
def test_the_exif_altitude_reference_sets_the_sign_of_the_altitude(reference, altitude_m):
    exif = Image.Exif()
    exif[34853] = {1: "N", 2: (10.0, 0.0, 0.0), 3: "E", 4: (20.0, 0.0, 0.0), 5: bytes([reference]), 6: 12.5}
    Image.new("RGB", (8, 8)).save("a.jpg", exif=exif)
    assert Route(Path("a.jpg")).find_position(0).altitude_m == altitude_m


def test_an_unknown_exif_altitude_is_none():
    exif = Image.Exif()
    exif[34853] = {1: "N", 2: (10.0, 30.0, 0.0), 3: "E", 4: (20.0, 15.0, 0.0), 6: IFDRational(0, 0)}
    Image.new("RGB", (8, 8)).save("a.jpg", exif=exif)
    assert Route(Path("a.jpg")).find_position(0) == (10.5, 20.25, None, None, None)
