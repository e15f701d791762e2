"""A meter that the user's own two commands start and stop, such as by a GPIO pin or over ssh."""

from __future__ import annotations

import re
import shlex
import subprocess
import tempfile

from signscout.power.meter import Meter, MeterError

TIMEOUT_S = 5.0


class CommandMeter(Meter):
    source = "the stop command's output"

    def __init__(self, commands: str) -> None:
        lexer = shlex.shlex(commands, posix=True, punctuation_chars=";")
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            tokens = list(lexer)
        except ValueError as error:
            raise MeterError(f"cannot split the meter's commands: {error}") from error
        if tokens.count(";") != 1 or ";" in (tokens[0], tokens[-1]):
            raise MeterError(f"the meter must have the form 'commands:START ; STOP', got {commands!r}")
        self._start, self._stop = tokens[: tokens.index(";")], tokens[tokens.index(";") + 1 :]

    def start(self) -> None:
        _run_command(self._start)

    def stop(self) -> float | None:
        """Return the watt-hours on the stop command's last output line, or None if that line is not a number."""
        last_line = _run_command(self._stop).strip().rpartition("\n")[2].strip()
        return float(last_line) if re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", last_line) else None

    def get_settings(self) -> dict[str, str]:
        return {"start": shlex.join(self._start), "stop": shlex.join(self._stop)}


def _run_command(command: list[str]) -> str:
    # Files, not pipes: a command may leave a logger running, which would hold a pipe open.
    with tempfile.TemporaryFile("w+", errors="replace") as output, tempfile.TemporaryFile(
        "w+", errors="replace"
    ) as errors:
        try:
            result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, timeout=TIMEOUT_S)
        except OSError as error:
            raise MeterError(f"cannot run {command[0]}: {error.strerror}") from error
        except subprocess.TimeoutExpired as error:
            raise MeterError(f"{command[0]} did not finish in {TIMEOUT_S:g} s") from error
        output.seek(0)
        errors.seek(0)
        if result.returncode:
            raise MeterError(f"{command[0]} failed with status {result.returncode} {errors.read()[-200:]}".strip())
        return output.read()
