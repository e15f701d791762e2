"""How a SPEC names a meter. Each driver is imported only when it is named."""

from __future__ import annotations

from signscout.power.meter import Meter, MeterError

SPECS = "wt310:VISA_RESOURCE[,OPTION=VALUE...], 'commands:START ; STOP' or estimate[:WATTS]"


def create_meter(spec: str) -> Meter:
    kind, _, rest = spec.strip().partition(":")
    if kind == "commands":
        from signscout.power.commands import CommandMeter

        return CommandMeter(rest)
    if kind == "estimate":
        from signscout.power.estimate import Estimate

        return Estimate(rest)
    if kind == "wt310" or rest.startswith(":"):
        from signscout.power.wt310 import Wt310

        return Wt310(rest if kind == "wt310" else spec.strip())
    raise MeterError(f"{spec!r} names no meter; use {SPECS}")
