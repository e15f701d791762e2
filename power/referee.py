"""The referee's arithmetic."""

from __future__ import annotations

IDLE_WATTS = 0.000544746733 * 3600  # the referee's value for an idle Pi 3B+


def compute_net_energy_wh(gross_wh: float, seconds: float, idle_watts: float = IDLE_WATTS) -> float:
    return gross_wh - seconds * idle_watts / 3600


def compute_official_score(correctness: float, net_wh: float) -> float | None:
    """Return the referee's score, or None if `net_wh` is not positive, a case that the referee does not handle."""
    return round(correctness / net_wh, 5) if net_wh > 1e-12 else None


def format_power_csv(gross_wh: float, seconds: float, error: str = "", estimated: bool = False) -> str:
    """Return power.csv, whose `power` is watt-hours. The referee ignores the fourth column, which flags an estimate."""
    header, row = "power,time,error", f"{gross_wh:.9g},{seconds:.6f},{error}"
    return f"{header},source\n{row},estimate\n" if estimated else f"{header}\n{row}\n"
