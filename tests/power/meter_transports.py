"""Connects a simulated meter: by RS-232 on a pseudo-terminal, or by a socket in place of USB and Ethernet."""

import os
import select
import socketserver
import termios
import threading
import time
import tty


class Socket:
    silent = dropped = False

    def __init__(self, meter):
        self._meter = meter
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve_connection)
        self._server.daemon_threads = True
        self.resource = f"TCPIP0::127.0.0.1::{self._server.server_address[1]}::SOCKET"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _serve_connection(self, connection, *_):
        for line in connection.makefile():
            if self.dropped:
                return
            if not self.silent and (reply := self._meter.handle_message(line)) is not None:
                connection.sendall(f"{reply}\n".encode("latin-1"))


class Serial:
    """Each byte takes ten bits' time, replies end in CR LF, and at the wrong speed no command is received."""

    def __init__(self, meter, baud):
        self._meter, self._baud, self.transferred_bytes = meter, baud, 0
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.resource = f"ASRL{os.ttyname(self._slave)}::INSTR"
        self._thread = threading.Thread(target=self._serve_port, daemon=True)
        self._thread.start()

    def close(self):
        self._thread.join(5)
        os.close(self._master)
        os.close(self._slave)

    def _serve_port(self):
        pending = b":INPUT:VOL"  # what an interrupted program left
        while not self._meter.closed:
            if select.select([self._master], [], [], 0.02)[0]:
                *lines, pending = (pending + os.read(self._master, 4096)).split(b"\n")
                is_baud_correct = termios.tcgetattr(self._slave)[5] == getattr(termios, f"B{self._baud}")
                for line in lines if is_baud_correct else ():
                    self._simulate_transfer(len(line) + 1)
                    if (reply := self._meter.handle_message(line.decode())) is not None:
                        self._simulate_transfer(len(reply) + 2)
                        os.write(self._master, f"{reply}\r\n".encode("latin-1"))

    def _simulate_transfer(self, count):
        self.transferred_bytes += count
        time.sleep(10 * count / self._baud)
