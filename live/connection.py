"""One connection to a source. A thread demuxes it into a bounded queue, so a slow frame does not block the camera."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from signscout.live.source import CorruptionCounter, Source, SourceError, SourceKind, open_container
from signscout.pipeline.errors import InputError, StopRequested
from signscout.pipeline.video.container import Container, Packet

# A larger queue absorbs longer processing delays without blocking the camera.
_MAX_QUEUE_BYTES, _MAX_QUEUE_PACKETS = 16 * 2**20, 1000


class ReceivedPacket(NamedTuple):
    packet: Packet
    monotonic_s: float  # its arrival, by time.monotonic
    unix_s: float  # its arrival, by time.time
    corruption_count: int  # of the demuxer, up to this packet


class Connection:
    container: Container  # set before the first packet is queued
    final_corruption_count = 0  # of the demuxer, once it has ended

    def __init__(self, source: Source) -> None:
        self._source, self.corruption = source, CorruptionCounter(Path(source.label))
        self._queue: deque[ReceivedPacket] = deque()
        self._queued_bytes, self._is_exhausted = 0, False
        self._error: Exception | None = None
        self._changed, self._closed = threading.Condition(), threading.Event()
        # A daemon, because a driver or a name lookup can block without a timeout.
        threading.Thread(target=self._receive_packets, name="signscout-source", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with self._changed:
            self._changed.notify_all()

    @property
    def is_empty(self) -> bool:
        return not self._queue

    def pop_packet(self, timeout_s: float) -> ReceivedPacket | None:
        """Return the next packet, or None after `timeout_s`. At the end, raise the source's error or EOFError."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._queue or self._is_exhausted, timeout_s):
                return None
            if not self._queue:
                raise self._error or EOFError
            self._queued_bytes -= self._queue[0].packet.size
            self._changed.notify_all()
            return self._queue.popleft()

    def _receive_packets(self) -> None:
        with ExitStack() as resources:
            try:
                self.container = open_container(self._source, self.corruption, self._check_closed, resources)
                is_paced, started_s = (
                    self._source.kind == SourceKind.FILE and self._source.is_realtime,
                    time.monotonic(),
                )
                while not self._closed.is_set() and (packet := self.container.read_packet()):
                    if is_paced:
                        self._closed.wait(started_s + packet.time_s - time.monotonic())
                    self._push_packet(ReceivedPacket(packet, time.monotonic(), time.time(), self.corruption.count))
            except InputError as error:
                self._error = SourceError(str(error))
            except Exception as error:
                self._error = error
            with self._changed:
                self._is_exhausted, self.final_corruption_count = True, self.corruption.count
                self._changed.notify_all()
            self._closed.wait()  # the decoder belongs to the container, which must stay open for the queued packets

    def _push_packet(self, received: ReceivedPacket) -> None:
        def has_capacity() -> bool:
            return self._queued_bytes < _MAX_QUEUE_BYTES and len(self._queue) < _MAX_QUEUE_PACKETS

        with self._changed:
            self._changed.wait_for(lambda: has_capacity() or self._closed.is_set())
            self._queue.append(received)
            self._queued_bytes += received.packet.size
            self._changed.notify_all()

    def _check_closed(self) -> None:
        if self._closed.is_set():
            raise StopRequested
