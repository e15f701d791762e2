"""Runs a command, and writes its CPU seconds and peak kilobytes to a file: `python -I -S THIS FILE COMMAND...`.

Linux starts a child's peak memory at its parent's size. This parent is a few megabytes, where `bench` is forty.
"""

import os
import signal
import sys


def main(usage_path: str, *command: str) -> int:
    if not (child := os.fork()):
        for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(signal_number, signal.SIG_DFL)
        try:
            os.execvp(command[0], command)
        except OSError as error:
            sys.exit(f"cannot run {command[0]}: {error.strerror}")
    _, status, usage = os.wait4(child, 0)
    with open(usage_path, "w") as file:
        print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
