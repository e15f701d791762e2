"""A pipe as a file object for FFmpeg.

A thread drains it, so that the camera does not block while a frame is processed.
"""

from __future__ import annotations

import os
import queue
import select
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

from signscout.pipeline.errors import InputError, StopRequested
from signscout.pipeline.video.source import STDIN

# More chunks, of up to 64 kB each, absorb longer processing delays without blocking the writer.
_CHUNK_BYTES, _MAX_CHUNKS = 2**16, 256
_POLL_INTERVAL_S = 0.1
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY" if sys.platform == "win32" else "O_NONBLOCK")
_MIN_BLOCKED_S = 0.01  # a shorter wait may be only thread scheduling


class Pipe:
    def __init__(self, path: Path, check_stop: Callable[[], None]) -> None:
        """Open `path`. `check_stop` is polled while waiting for data; if it raises StopRequested, that is EOF."""
        try:
            descriptor = os.dup(0) if path == STDIN else os.open(path, _OPEN_FLAGS)
        except OSError as error:
            raise InputError(f"cannot read the video {path}: {error.strerror}") from error
        if os.isatty(descriptor):
            os.close(descriptor)
            raise InputError(f"{path} is a terminal; pipe a video into it, or give a file's name")
        self._check_stop, self._buffer, self._is_eof = check_stop, b"", False
        self._chunks: queue.Queue[bytes] = queue.Queue(_MAX_CHUNKS)
        self.last_blocked_s = time.monotonic()  # monotonic time of the last read that blocked
        threading.Thread(target=self._drain_descriptor, args=(descriptor,), daemon=True).start()

    def close(self) -> None:
        self._is_eof = True
        with suppress(queue.Empty):
            self._chunks.get_nowait()  # unblocks the reader thread if the queue is full

    def read(self, size: int) -> bytes:
        buffered = self.peek(1)
        self._buffer = buffered[size:]
        return buffered[:size]

    def peek(self, size: int) -> bytes:
        """Return at least the next `size` bytes, or fewer at EOF, without consuming them."""
        chunks, byte_count = [self._buffer], len(self._buffer)
        while byte_count < size and (chunk := self._read_chunk()):
            chunks.append(chunk)
            byte_count += len(chunk)
        self._buffer = b"".join(chunks)
        return self._buffer

    def has_index_at_end(self) -> bool:
        """Return whether this is an MP4 whose media data (mdat) precedes its index (moov)."""
        offset = 0
        while offset < _CHUNK_BYTES:
            header = self.peek(offset + 8)[offset : offset + 8]
            if header[4:] not in (b"ftyp", b"free", b"wide", b"skip", b"uuid"):
                return header[4:] == b"mdat"
            offset += max(8, int.from_bytes(header[:4], "big"))
        return False

    def _read_chunk(self) -> bytes:
        requested_s = time.monotonic()
        while not self._is_eof:
            try:
                self._check_stop()
                chunk = self._chunks.get(timeout=_POLL_INTERVAL_S)
            except queue.Empty:
                continue
            except StopRequested:  # cannot propagate through FFmpeg; the scan's next check raises it again
                chunk = b""
            if time.monotonic() - requested_s > _MIN_BLOCKED_S:
                self.last_blocked_s = time.monotonic()
            self._is_eof = not chunk
            return chunk
        return b""

    def _drain_descriptor(self, descriptor: int) -> None:
        with open(descriptor, "rb", buffering=0) as file, suppress(OSError):
            while not self._is_eof:
                # On Windows, `select` accepts only sockets, so the read blocks.
                is_ready = sys.platform == "win32" or select.select([file], [], [], _POLL_INTERVAL_S)[0]
                if is_ready and (chunk := file.read(_CHUNK_BYTES)) is not None:
                    if not chunk:
                        break
                    self._chunks.put(chunk)
        if not self._is_eof:
            self._chunks.put(b"")
