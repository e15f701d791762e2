"""A SCPI link through PyVISA-py, on which every failure is a MeterError."""

from __future__ import annotations

import sys
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Iterator

from signscout.power.meter import MeterError


def _import_pyvisa() -> ModuleType:
    """Return PyVISA, without letting it import numpy, which would move that cost out of the measurement."""
    should_block_numpy = "numpy" not in sys.modules
    if should_block_numpy:
        sys.modules["numpy"] = None  # type: ignore[assignment]
    try:
        import pyvisa
    except ImportError as error:
        raise MeterError(
            "the WT310 needs PyVISA: install signscout's `meter` extra, or build the bundle with METER=wt310"
        ) from error
    finally:
        if should_block_numpy:
            del sys.modules["numpy"]
    return pyvisa


class Link:
    def __init__(self, resource: str, timeout_s: float, baud: int | None = None) -> None:
        self._visa, self._resource, self._timeout_ms = _import_pyvisa(), resource, round(timeout_s * 1000)
        self._baud, self.is_open = baud, False

    def open(self) -> None:
        with self._translate_errors("cannot be opened"):
            manager = self._visa.ResourceManager("@py")
            self._instrument = manager.open_resource(self._resource, open_timeout=self._timeout_ms)
            self._instrument.timeout = self._timeout_ms
            self._instrument.read_termination = self._instrument.write_termination = "\n"
            if self._baud:
                self._instrument.baud_rate = self._baud
                self._instrument.write("")  # ends any partial command that an interrupted program left on the line
        self.is_open = True

    def send_commands(self, *commands: str) -> None:
        for command in commands:
            with self._translate_errors(f"did not take {command}"):
                self._instrument.write(command)

    def send_query(self, query: str) -> str:
        with self._translate_errors(f"did not answer {query}"):
            return self._instrument.query(query).strip()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            with suppress(Exception):
                self._instrument.close()

    @contextmanager
    def _translate_errors(self, description: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # PyVISA-py's transports raise their own exception types, and plain Exception
            self.close()  # a late reply would be taken for the next query's
            raise MeterError(f"the meter at {self._resource} {description}: {' '.join(str(error).split())}") from error
