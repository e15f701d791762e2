"""Positions from --telemetry, from GoPro's GPS track, and from the caller of `Scanner.add`."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

import signscout
from signscout.formats.geotag_history import GeotagHistory
from signscout.formats.gpmf import parse_gpmf_fixes
from signscout.formats.position_log import read_position_log
from signscout.formats.telemetry import Route
from signscout.scanning import create_settings
from signscout.tests.scripted import make_tracked_sign, make_tracked_word
from signscout.tests.support import SHARED, needs_shared, render_sign, run_command

START_UNIX_S = 1936794360  # 2031-05-17T14:26:00Z. Each log moves a degree north each second from then
SECONDS = range(20)


def encode_tlog():
    encoder, data = mavlink.MAVLink(None, 1, 1), b""
    for second in SECONDS:
        position = encoder.global_position_int_encode(0, (10 + second) * 10**7, -202_500_000, 30_500, 2500, 0, 0, 0, 0)
        for message in (encoder.heartbeat_encode(2, 3, 0, 0, 0), position):
            data += struct.pack(">Q", (START_UNIX_S + second) * 10**6) + message.pack(encoder)
    return data + data[:13]  # it was cut off within a packet


GPX_POINT = '<trkpt lat="{}" lon="-20.25"><ele>30.5</ele><time>2031-05-17T14:26:{:02}Z</time></trkpt>'
GPX_POINTS = "".join(GPX_POINT.format(10 + second, second) for second in SECONDS)
LOGS = {
    "track.gpx": f'<gpx version="1.1"><trk><trkseg>{GPX_POINTS}</trkseg></trk></gpx>'.encode("utf-8-sig"),
    "flight.tlog": encode_tlog(),
    "unix.csv": "".join(
        ["Timestamp,Lat,Lng,Altitude (m)\n", *(f"{START_UNIX_S + n},{10 + n},-20.25,30.5\n" for n in SECONDS)]
    ).encode(),
    "excel.CSV": "".join(
        [
            "time;latitude;longitude;alt\r\n",
            *(f"2031-05-17 16:26:{n:02}+02:00;{10 + n},0;-20,25;30,5\r\n" for n in SECONDS),
        ]
    ).encode("utf-16"),
}


def copy_video(source, path="dated.mp4", creation_time="2031-05-17T14:26:05Z", gpmf_payloads=()):
    with av.open(str(source)) as original, av.open(path, "w") as copy:
        copy.metadata["creation_time"] = creation_time
        stream = copy.add_stream_from_template(original.streams.video[0])
        if gpmf_payloads:
            track = copy.add_data_stream("bin_data")
            track.time_base, track.metadata["handler_name"] = Fraction(1, 1000), "\tGoPro MET"
        for packet in (packet for packet in original.demux(video=0) if packet.size):
            packet.stream = stream
            copy.mux(packet)
        for second, payload in enumerate(gpmf_payloads):
            packet = av.Packet(payload)
            packet.stream, packet.time_base, packet.pts, packet.dts, packet.duration = track, 1, second, second, 1
            copy.mux(packet)
    return Path(path)


needs_recent_av = pytest.mark.skipif(int(av.__version__.split(".")[0]) < 16, reason="this av cannot write the clip")


@needs_recent_av
@pytest.mark.parametrize("name", LOGS)
def test_each_log_format_is_aligned_by_date_or_by_offset_and_interpolated(inputs, name):
    Path(name).write_bytes(LOGS[name])
    route = Route(copy_video(inputs[0]), create_settings(telemetry=name))
    assert route.find_position(1.5)[:4] == (16.5, -20.25, 30.5, "sea level")
    route = Route(Path("dated.mp4"), create_settings(telemetry=name, telemetry_offset=-4))
    assert [route.find_position(1), route.find_position(6)[0]] == [None, 12]
    assert route.find_timestamp(6) == "2031-05-17T14:26:02+00:00"


@needs_recent_av
def test_a_log_of_another_time_gives_a_warning_and_no_position(inputs, caplog):
    Path("track.gpx").write_bytes(LOGS["track.gpx"])
    route = Route(copy_video(inputs[0], creation_time="2031-05-17T16:26:00Z"), create_settings(telemetry="track.gpx"))
    assert route.find_position(1) is None
    assert "+7200 s from the first position" in caplog.text


def test_read_and_an_existing_index_take_their_positions_from_the_log(inputs):
    Path("log.csv").write_text("time_s,lat,lon\n" + "".join(f"{n},{10 + n},20\n" for n in SECONDS))
    signs = signscout.read_all(inputs[0], telemetry="log.csv", end=2).signs
    assert [(sign.latitude, sign.longitude) for sign in signs] == [(10 + signs[0].best_s, 20)]
    for options in ([], ["--telemetry", "log.csv", "--telemetry-offset", 3]):
        assert run_command("index", inputs[0], "--end", 2, *options) == 0
    (hit,) = signscout.Index().find("LIBRARY")
    assert hit.sign.latitude == 13 + hit.sign.best_s


def test_a_position_is_interpolated_across_the_antimeridian_but_not_across_an_outage():
    Path("log.csv").write_text("time,lat,lon\n0,1,179\n4,1,-179\n5,,\n60,2,-179\n")
    position_log = read_position_log(Path("log.csv"))
    assert [position_log.find_position(3).longitude, position_log.find_position(30)] == [-179.5, None]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "time,lat\n1,2\n", "no column named longitude"),
        ("a.csv", "time,lat,lon\n1,2,3\n2,nan,3\n", "row 3: 'nan' is not a number"),
        ("a.csv", "time,lat,lon\n1936794360000,2,3\n", "time must be in seconds"),
        ("a.csv", "time,lat,lon\n1,105000000,202500000\n", "has no position"),
        ("a.gpx", "<gpx><trk>", "not valid GPX"),
        ("a.tlog", "not a log at all", "has no position"),
        ("a.kml", "<kml/>", "must end in one of"),
    ],
)
def test_a_bad_log_is_refused_before_the_scan(name, content, message, capsys):
    Path(name).write_text(content)
    assert run_command("read", "absent.mp4", "--telemetry", name) == 2
    assert message in capsys.readouterr().err


def encode_gpmf(**items):
    def encode_item(key, value):
        return struct.pack(">4sxBH", key.encode(), 1, len(value)) + value + bytes(-len(value) % 4)

    return encode_item("DEVC", encode_item("STRM", b"".join(encode_item(*item) for item in items.items())))


def encode_gps5(second, fix):
    samples = b"".join(
        struct.pack(">5i", (100 + 10 * second + n) * 10**6, -202_500_000, 31_400, 0, 0) for n in range(10)
    )
    scales = struct.pack(">5i", 10**7, 10**7, 1000, 1000, 100)
    return encode_gpmf(GPSF=struct.pack(">I", fix), GPSU=b"3105171230%02d.000" % second, SCAL=scales, GPS5=samples)


@needs_recent_av
def test_a_gopro_track_gives_the_nearest_sample_and_the_gps_time_while_it_has_a_fix(inputs):
    route = Route(copy_video(inputs[0], gpmf_payloads=[encode_gps5(second, 3 * (second < 4)) for second in range(9)]))
    assert (route.find_position(2.5), route.find_position(8)) == ((12.5, -20.25, None, None, None), None)
    assert route.find_timestamp(2.5) == "2031-05-17T12:30:02+00:00"


@needs_shared
def test_a_real_karma_flight_has_its_position():
    position = Route(SHARED / "containers/gopro_karma_drone.mp4").find_position(2)
    assert position == pytest.approx((33.12541, -117.33109, 15.64, "sea level", 1.93), abs=0.01)


def test_gps9_is_parsed_and_a_payload_truncated_anywhere_gives_no_wrong_fix():
    sample = struct.pack(">7i2H", 105_000_000, -202_500_000, 31_400, 0, 0, 11459, 51_960_000, 150, 3)
    scales = struct.pack(">9i", 10**7, 10**7, 1000, 1000, 100, 1, 1000, 100, 1)
    payload = encode_gpmf(GPSA=b"MSLV", SCAL=scales, GPS9=sample)
    ((position, timestamp),) = parse_gpmf_fixes(payload)
    assert (position, timestamp.timestamp()) == ((10.5, -20.25, 31.4, "sea level", None), START_UNIX_S)
    assert not any(parse_gpmf_fixes(payload[:length]) for length in range(len(payload)))


def test_a_scanner_gives_each_sign_the_position_of_its_best_frame():
    scanner = signscout.Scanner()
    for time_s, lines in enumerate([(), ("LIBRARY",), ()]):
        scanner.add(render_sign(*lines), time_s, position=(10 + time_s, -20.25, 30.5))
    for position in [(91, 0), (1,), "12", (1, float("nan")), (1, 2, "3"), 5]:
        with pytest.raises(signscout.InputError, match="position must be"):
            scanner.add(render_sign(), 3, position=position)
    (sign,) = scanner.finish()
    assert (sign.latitude, sign.longitude, sign.altitude_m, sign.altitude_above) == (11, -20.25, 30.5, "sea level")


def test_the_history_retains_the_best_frame_of_a_sign_that_stays_visible():
    history, sign = GeotagHistory(), make_tracked_sign(make_tracked_word("EXIT", time_s=1))
    for time_s in range(3000):
        history.add_frame(time_s, None, f"t{time_s}", [sign])
    assert [history.find_timestamp(time_s) for time_s in (1, 2, 2999)] == ["t1", None, "t2999"]
