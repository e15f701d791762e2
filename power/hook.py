"""Starts a meter before a run's work and stops it afterwards. A meter error never stops the run."""

from __future__ import annotations

import logging
import threading
from contextlib import closing, contextmanager
from typing import Iterator

from signscout.power.meter import Meter, MeterError
from signscout.power.spec import create_meter

METER_TIMEOUT_S = 6.0  # for the start, and again for the stop, in addition to the meter's own latency
log = logging.getLogger("signscout")


@contextmanager
def meter_run(spec: str) -> Iterator[None]:
    try:
        meter = create_meter(spec)
    except MeterError as error:
        log.warning("%s; running unmetered", error)
        meter = None
    if meter is None:
        yield
        return
    started, finished = threading.Event(), threading.Event()
    # A driver can block beyond its own timeouts. A daemon thread does not block the exit.
    worker = threading.Thread(target=_measure_energy, args=(meter, started, finished), daemon=True)
    worker.start()
    if not started.wait(timeout_s := METER_TIMEOUT_S + meter.start_latency_s):
        log.warning("the meter has not started after %.0f s; going on without it", timeout_s)
    try:
        yield
    finally:
        finished.set()
        worker.join(METER_TIMEOUT_S + (meter.stop_latency_s if started.is_set() else 0))
        if worker.is_alive():
            log.warning("the meter did not stop in time, and may still be running")


def _measure_energy(meter: Meter, started: threading.Event, finished: threading.Event) -> None:
    with closing(meter):
        try:
            meter.start()
            started.set()
            finished.wait()
            energy_wh = meter.stop()
        except MeterError as error:
            log.warning("%s; this run is not measured", error)
        else:
            if energy_wh is not None:
                log.info("energy %.4g J (%.4g Wh); source: %s", energy_wh * 3600, energy_wh, meter.source)
        finally:
            started.set()
