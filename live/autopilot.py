"""Receives the craft's position from an autopilot over MAVLink, and reconnects when the link fails."""

from __future__ import annotations

import logging
import re
import threading
import time
from collections import deque
from contextlib import closing
from typing import Any, NoReturn

from pymavlink import mavutil

from signscout.formats.position import Position
from signscout.formats.position_log import convert_mavlink_position
from signscout.live.backoff import generate_retry_delays
from signscout.pipeline.errors import InputError

_CONNECTION_PATTERN = re.compile(r"(udp|udpin|udpout|tcp):[\w.-]+:\d{1,5}|(/dev/[^,]+|COM\d+)(,\d+)?")
_MAX_AGE_S = 2.0  # a higher value bridges longer outages of the link, with a larger position error
_MAX_FIXES = 1000
_REQUESTED_INTERVAL_US = 200_000
_RECEIVE_TIMEOUT_S, _SILENCE_WARNING_S = 0.5, 10.0
_SYSTEM_ID = 254  # not 255, whose heartbeats an autopilot takes for its ground station's, in its failsafe
log = logging.getLogger("signscout")


class Autopilot:
    def __init__(self, connection: str) -> None:
        # pymavlink would replay a log file, or execute a program, that `connection` names.
        if not _CONNECTION_PATTERN.fullmatch(connection):
            examples = "udpin:0.0.0.0:14550, tcp:127.0.0.1:5760 or /dev/serial0,57600"
            raise InputError(f"--mavlink must be a connection such as {examples}, got {connection!r}")
        self._connection = connection
        self._fixes: deque[tuple[float, Position]] = deque(maxlen=_MAX_FIXES)  # with their arrival times
        self._vehicle_id: int | None = None
        self._has_warned = False

    def find_position(self, unix_s: float) -> Position | None:
        """Return the position that arrived nearest to `unix_s`, or None if there is none within `_MAX_AGE_S`."""
        fix = min(self._fixes.copy(), key=lambda fix: abs(fix[0] - unix_s), default=None)
        return fix[1] if fix and abs(fix[0] - unix_s) <= _MAX_AGE_S else None

    def receive_positions(self, stop: threading.Event) -> None:
        """Store the autopilot's positions until `stop` is set."""
        retry_delays = generate_retry_delays()
        while not stop.is_set():
            try:
                with closing(self._open_link()) as link:
                    self._receive_messages(link, stop)
            except (OSError, OverflowError, ValueError) as error:
                self._warn_once(str(error))
                stop.wait(next(retry_delays))

    def _open_link(self) -> Any:
        def raise_disconnected() -> NoReturn:
            raise ConnectionError("the connection was closed")

        component_id = mavutil.mavlink.MAV_COMP_ID_ONBOARD_COMPUTER
        link = mavutil.mavlink_connection(
            self._connection, source_system=_SYSTEM_ID, source_component=component_id, retries=1
        )
        link.handle_eof = link.handle_disconnect = raise_disconnected  # pymavlink's own print to stdout, and spin
        return link

    def _receive_messages(self, link: Any, stop: threading.Event) -> None:
        fix_s, requested_s = time.monotonic(), 0.0
        while not stop.is_set():
            message = link.recv_match(type="GLOBAL_POSITION_INT", blocking=True, timeout=_RECEIVE_TIMEOUT_S)
            now_s = time.monotonic()
            if message and (position := convert_mavlink_position(message)):
                self._vehicle_id = self._vehicle_id or message.get_srcSystem()  # a link may carry several craft
                if message.get_srcSystem() == self._vehicle_id:
                    self._fixes.append((time.time(), position))
                    fix_s, self._has_warned = now_s, False
            elif not message and now_s > requested_s + 1:
                requested_s = now_s
                _request_positions(link)
            if now_s > fix_s + _SILENCE_WARNING_S:
                self._warn_once(f"no GPS fix for {_SILENCE_WARNING_S:g} s")

    def _warn_once(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("signs get no position from the autopilot at %s: %s", self._connection, reason)


def _request_positions(link: Any) -> None:
    """Ask for GLOBAL_POSITION_INT, which ArduPilot sends only on request. The heartbeat opens a `udpout` link."""
    mavlink = mavutil.mavlink
    link.mav.heartbeat_send(mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0)
    if link.target_system:
        parameters = mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, _REQUESTED_INTERVAL_US, 0, 0, 0, 0, 0
        command = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL
        link.mav.command_long_send(link.target_system, link.target_component, command, 0, *parameters)
