"""Estimates the energy above idle from CPU time, without a meter."""

from __future__ import annotations

import time

from signscout.power.meter import Meter, parse_positive

DEFAULT_WATTS_PER_CORE = "0.8"  # a Pi 3B+ draws 1.9 W when idle, and 5.1 W with its four cores busy


class Estimate(Meter):
    def __init__(self, watts: str) -> None:
        self.watts_per_core = parse_positive(
            watts or DEFAULT_WATTS_PER_CORE, "the watts of a busy core, as in estimate:0.8,"
        )
        self.source = f"estimate, not a measurement: CPU seconds x {self.watts_per_core:g} W, above idle"
        self._started_s = 0.0

    def start(self) -> None:
        self._started_s = time.process_time()

    def stop(self) -> float:
        return self.estimate_energy_wh(time.process_time() - self._started_s)

    def estimate_energy_wh(self, cpu_s: float) -> float:
        return cpu_s * self.watts_per_core / 3600

    def get_settings(self) -> dict[str, str]:
        return {"watts_a_core": f"{self.watts_per_core:g}"}
