"""The Yokogawa WT310 and WT310E: sets the meter up and runs its integrator."""

from __future__ import annotations

import logging
import re
import time

from signscout.power.meter import Meter, MeterError, Sample, parse_positive
from signscout.power.visa import Link

DEFAULTS = {"mode": "DC", "volts": "15", "amps": "2", "baud": "9600"}  # a Pi's 5 V supply, which peaks near 1 A
_RATES = {0.1: "100MS", 0.25: "250MS", 0.5: "500MS", 1: "1S", 2: "2S", 5: "5S", 10: "10S", 20: "20S"}
_BAUDS = (1200, 2400, 4800, 9600, 19200, 38400, 57600)
# Short forms in one message, since a serial line is slow. Reading EESR clears it, so the wait is for a new update.
_SAMPLE = ":STAT:EESR?;:COMM:WAIT 1;:NUM:NORM:VAL?;:STAT:COND?"
_SAMPLE_BYTES, _SETUP_BYTES = 120, 1000  # both ways, with a margin
_OVER_RANGE = 0b1_1100_0000  # condition bits 6-8
_INF, _NAN = 9.9e37, 9.91e37  # the sentinel values that the meter may write
_MIN_RANGE_FRACTION = 0.01  # at half of this, the RMS and VMEAN modes integrate nothing
_MAX_SAMPLE_ATTEMPTS = 5  # updates without data, after a change of range
log = logging.getLogger("signscout")


class Wt310(Meter):
    samples_while_running = True

    def __init__(self, spec: str) -> None:
        resource, *options = re.split(r",\s*(?=\w+=)", spec)  # a resource may have commas of its own
        settings = {**DEFAULTS, **dict(option.strip().split("=", 1) for option in options)}
        if not resource or settings.keys() - {*DEFAULTS, "rate"}:
            raise MeterError(f"give the meter as wt310:VISA_RESOURCE, with any of these: {', '.join(DEFAULTS)}, rate")
        self._mode = settings["mode"].upper()
        self._volts, self._amps, baud = (parse_positive(settings[name], name) for name in ("volts", "amps", "baud"))
        if baud not in _BAUDS:
            raise MeterError(f"baud must be one of {', '.join(map(str, _BAUDS))}, as set on the meter, got {baud:g}")
        is_serial = resource.upper().startswith("ASRL")
        byte_s = 10 / baud if is_serial else 0.0
        fastest = min(rate for rate in _RATES if rate >= _SAMPLE_BYTES * byte_s)  # that the line can keep up with
        self.resolution_s = parse_positive(settings["rate"], "rate") if "rate" in settings else fastest
        if self._mode not in ("DC", "RMS", "VMEAN") or self.resolution_s not in _RATES:
            raise MeterError(f"mode must be DC, RMS or VMEAN, and rate one of {', '.join(map(str, _RATES))} seconds")
        if self.resolution_s < fastest:
            log.warning("at %g baud some updates will be missed; the energy is still right, but raise baud=", baud)
        self.source = f"WT310 at {resource}"
        self.start_latency_s = _SETUP_BYTES * byte_s
        self.stop_latency_s = 2 * (self.resolution_s + _SAMPLE_BYTES * byte_s)
        self._link = Link(resource, 2 + self.resolution_s + self.start_latency_s, int(baud) if is_serial else None)
        self._recorded: dict[str, str] = {}
        self._warned = False

    def start(self) -> None:
        if not self._link.is_open:
            self._link.open()
            self._identify_meter()
        self._reset_integrator()
        if not self._recorded:
            self._configure_meter()
        self._link.send_commands(":INTEGRATE:START")
        time.sleep(0.2)  # commands sent straight after a start can fail
        self._raise_errors()
        if self._query_state() != "STAR":
            raise MeterError("the meter's integrator did not start")

    def read_sample(self) -> Sample:
        for _ in range(_MAX_SAMPLE_ATTEMPTS):
            reply, now_s = self._link.send_query(_SAMPLE), time.monotonic()
            _, *values, condition = self._parse_numbers(reply.replace(";", ","), 5)
            amps, watts, energy_wh = values
            if int(condition) & _OVER_RANGE or any(abs(value) >= _INF and value != _NAN for value in values):
                raise MeterError(
                    f"the meter is over its range of {self._volts:g} V, {self._amps:g} A; raise volts= or amps="
                )
            if all(abs(value) < _INF for value in values):
                self._check_current(amps)
                return Sample(now_s, watts, energy_wh)
        raise MeterError("the meter has no data (NAN); check its wiring")

    def stop(self) -> float:
        try:
            self.read_sample()  # the update that includes the end of the run
        finally:
            if self._link.is_open:
                self._link.send_commands(":INTEGRATE:STOP")
        energy_wh = self.read_sample().energy_wh
        self._raise_errors()
        return energy_wh

    def close(self) -> None:
        try:
            if self._link.is_open:
                if self._query_state() == "STAR":
                    self._link.send_commands(":INTEGRATE:STOP")
                self._link.send_commands(":COMMUNICATE:REMOTE OFF")  # unlocks the front panel
        except MeterError as error:
            log.warning("%s", error)
        self._link.close()

    def get_settings(self) -> dict[str, str]:
        """Return the settings as the meter reports them."""
        return dict(self._recorded)

    def _identify_meter(self) -> None:
        self._identity = self._link.send_query("*IDN?").strip('"')
        if not re.match(r"YOKOGAWA,\s*WT3[13]\d", self._identity, re.IGNORECASE):
            self._link.close()
            raise MeterError(f"{self.source} is no WT310: it says {self._identity!r}")
        self.source = self.source.replace("WT310", self._identity.split(",")[1].strip(), 1)
        self._link.send_commands(":SYST:COMM:COMM WT300", "*CLS", ":STAT:QMES ON", ":COMM:HEAD OFF", ":COMM:VERB ON")

    def _reset_integrator(self) -> None:
        """Reset from any state. A running integrator rejects a reset, and a stopped one still locks the settings."""
        if self._query_state() == "STAR":
            self._link.send_commands(":INTEGRATE:STOP")
        self._link.send_commands(":INTEGRATE:RESET")

    def _configure_meter(self) -> None:
        """Set and verify every setting that affects a measurement, since the previous user may have changed it."""
        amps = f"{self._amps:g}A" if self._amps >= 0.5 else f"{self._amps * 1000:g}MA"
        # By its name in the record: the header, the argument, and the expected reply.
        settings: dict[str, tuple[str, str, float | str]] = {
            "hold": (":HOLD", "OFF", 0),
            "max_hold": (":MEAS:MHOL", "OFF", 0),
            "averaging": (":MEAS:AVER:STAT", "OFF", 0),
            "scaling": (":INP:SCAL:STAT", "OFF", 0),
            "mode": (":INP:MODE", self._mode, self._mode),
            "crest_factor": (":INP:CFAC", "3", 3),  # before the ranges, which depend on it
            "auto_volts": (":INP:VOLT:AUTO", "OFF", 0),  # nothing is measured while a range switches
            "auto_amps": (":INP:CURR:AUTO", "OFF", 0),
            "volts": (":INP:VOLT:RANG", f"{self._volts:g}V", self._volts),
            "amps": (":INP:CURR:RANG", amps, self._amps),
            "rate": (":RATE", _RATES[self.resolution_s], self.resolution_s),
        }
        self._link.send_commands(
            *(f"{header} {argument}" for header, argument, _ in settings.values()),
            ":INTEG:MODE NORM",
            ":INTEG:TIM 0,0,0",
            ":NUM:FORM ASC",
            *(f":NUM:NORM:ITEM{item_number} {item},1" for item_number, item in enumerate(("I", "P", "WH"), 1)),
            ":NUM:NORM:NUM 3",
            ":STAT:FILT1 FALL",  # an event when an update ends
        )
        replies = {name: self._link.send_query(f"{header}?") for name, (header, _, _) in settings.items()}
        for name, (_, argument, expected) in settings.items():
            if (replies[name] if isinstance(expected, str) else self._parse_numbers(replies[name], 1)[0]) != expected:
                raise MeterError(f"the meter did not take {argument} for {name}: it has {replies[name]}")
        self._raise_errors()
        self._recorded = {"identity": self._identity, **replies}

    def _query_state(self) -> str:
        return self._link.send_query(":INTEGRATE:STATE?").upper()[:4]

    def _raise_errors(self) -> None:
        errors: list[str] = []
        while len(errors) < 32 and (error := self._link.send_query(":STATUS:ERROR?")).split(",")[0].strip("+0 "):
            errors.append(error)
        if errors:
            raise MeterError(f"the meter reports {'; '.join(errors)}")

    def _check_current(self, amps: float) -> None:
        if abs(amps) < _MIN_RANGE_FRACTION * self._amps and not self._warned:
            self._warned = True
            log.warning("the current, %.3g A, is too small for the meter's %g A range; lower amps=", amps, self._amps)

    @staticmethod
    def _parse_numbers(reply: str, count: int) -> list[float]:
        try:
            if len(numbers := [float(field) for field in reply.split(",")]) == count:
                return numbers
        except ValueError:
            pass
        raise MeterError(f"expected {count} numbers from the meter, got {reply[:80]!r}")
