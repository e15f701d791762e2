"""Positions from MAVLink packets on loopback."""

import socket
import time
from contextlib import closing, contextmanager

from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from signscout.evaluate.live.servers import find_free_port, wait_until
from signscout.live.autopilot import Autopilot
from signscout.tests.live.support import RATE, BackgroundWatch, repeat_in_background, serve_http

POSITION = (10.5, -20.25, 30.5, "sea level", 2.5)


def encode_position(latitude_e7=105_000_000, longitude_e7=-202_500_000, system_id=1):
    encoder = mavlink.MAVLink(None, system_id, 1)
    return encoder.global_position_int_encode(0, latitude_e7, longitude_e7, 30_500, 2500, 0, 0, 0, 0).pack(encoder)


@contextmanager
def connect_autopilot(connection):
    autopilot = Autopilot(connection)
    with repeat_in_background(autopilot.receive_positions):
        yield autopilot


def test_events_have_the_position_that_arrived_with_their_frame(plate_frames):
    port = find_free_port(socket.SOCK_DGRAM)

    def send_position(stop):
        with socket.socket(type=socket.SOCK_DGRAM) as peer:
            peer.sendto(encode_position(), ("127.0.0.1", port))
        stop.wait(0.05)

    def send_video(request):
        request.send_response(200)
        request.end_headers()
        request.wfile.write(b"".join(plate_frames))

    with (
        serve_http(send_video) as url,
        repeat_in_background(send_position),
        BackgroundWatch(url, fps=RATE, mavlink=f"udpin:127.0.0.1:{port}") as watch,
    ):
        event = watch.wait_for_event("new", latitude=10.5)
    assert (event["longitude"], event["altitude_m"], event["relative_altitude_m"]) == (-20.25, 30.5, 2.5)


def test_a_tcp_link_reconnects_silently_and_ignores_no_fix_and_other_craft(capsys):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with connect_autopilot(f"tcp:127.0.0.1:{server.getsockname()[1]}") as autopilot, server.accept()[0] as peer:
            peer.sendall(encode_position() + encode_position(0, 0) + encode_position(1, 1, system_id=2))
            peer.shutdown(socket.SHUT_WR)
            server.accept()[0].close()
    received_s = autopilot._fixes[-1][0]
    assert [autopilot.find_position(received_s + age_s) for age_s in (1, 3)] == [POSITION, None]
    assert capsys.readouterr().out == ""


def test_positions_are_requested_from_an_autopilot_that_sends_none_by_default(monkeypatch):
    monkeypatch.setattr("signscout.live.autopilot._RECEIVE_TIMEOUT_S", 0.05)
    port = find_free_port(socket.SOCK_DGRAM)
    with (
        closing(mavutil.mavlink_connection(f"udpin:127.0.0.1:{port}", source_system=1, source_component=1)) as craft,
        connect_autopilot(f"udpout:127.0.0.1:{port}") as autopilot,
    ):
        assert craft.recv_match(type="HEARTBEAT", blocking=True, timeout=60)
        craft.mav.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 0)
        command = craft.recv_match(type="COMMAND_LONG", blocking=True, timeout=60)
        assert (command.target_system, command.command, command.param1) == (1, 511, 33)
        craft.write(encode_position())
        assert wait_until(lambda: autopilot.find_position(time.time())) == POSITION
