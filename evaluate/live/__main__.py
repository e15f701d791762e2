"""Measures `signscout watch` against mosquitto and GStreamer's RTSP server, on Linux. A size of 0 skips its part.

python -m signscout.evaluate.live build/live
python -m signscout.evaluate.live build/live --outage-labels 0 --hours 0     # only the latency and the idle CPU use
"""

from __future__ import annotations

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from signscout.evaluate.live.scenes import Label, draw_frames, encode_frames, generate_codes, load_frames
from signscout.evaluate.live.servers import Broker, RtspCamera, Subscriber, wait_until

_FULL_HD, _RATE = (1920, 1080), 25
_CAMERA_OUTAGE_S, _STALL_TIMEOUT_S = 5.0, 3.0


@contextmanager
def run_watch(directory: Path, *arguments: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, str(Path(__file__).absolute().parents[2]), "watch", "--quiet", *map(str, arguments)]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_usage(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Return the CPU seconds and the resident megabytes of `process`."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def load_empty_scene(cache: Path, gop_length: int) -> list[bytes]:
    """Return eight GOPs of an empty 1080p scene."""
    images = draw_frames([], 8 * gop_length, _FULL_HD, 0)
    return load_frames(cache / f"empty-{gop_length}.h264", encode_frames(images, _RATE, gop_length))


def play_until_online(camera: RtspCamera, subscriber: Subscriber, frames: list[bytes], rate: float) -> None:
    def is_online() -> bool:
        camera.play_frames(frames, rate)
        return subscriber.list_availability()[-1:] == ["online"]

    wait_until(is_online)


def measure_latency(cache: Path, directory: Path, label_count: int, gop_length: int) -> str:
    """Time each label from when its first frame leaves the camera to when its `new` event reaches the subscriber."""
    rng, period = np.random.default_rng(0), 2 * _RATE
    starts = period * np.arange(label_count) + _RATE + rng.integers(0, _RATE // 2 + 1, label_count)
    labels = [
        Label(code, range(start, start + 30), 0.2 + 0.3 * (index % 3), rng.uniform(0.2, 0.8))
        for index, (code, start) in enumerate(zip(generate_codes(label_count, rng), starts))
    ]
    images = draw_frames(labels, period * (label_count + 2), _FULL_HD, 32)
    frames = load_frames(cache / f"latency-{label_count}-{gop_length}.h264", encode_frames(images, _RATE, gop_length))
    with Broker(directory) as broker, closing(Subscriber(broker.port)) as subscriber, RtspCamera() as camera:
        with run_watch(directory, camera.url, "--mqtt", broker.url):
            play_until_online(camera, subscriber, frames[:_RATE], _RATE)
            sent_s = camera.play_frames(frames, _RATE)
        events = subscriber.list_events()
    received_s = {event["text"]: event["received_s"] for event in reversed(events) if event["event"] == "new"}
    latencies_s = [received_s.get(label.code, np.inf) - sent_s[label.frames.start] for label in labels]
    median_s, high_s, max_s = np.percentile(latencies_s, [50, 95, 100], method="higher")
    counts = f"{np.isfinite(latencies_s).sum()} of {label_count} labels, {len(received_s)} distinct texts"
    return f"median {median_s:.2f} s, 95th percentile {high_s:.2f} s, maximum {max_s:.2f} s; {counts}"


def measure_idle_cpu(cache: Path, directory: Path, duration_s: int, gop_length: int) -> str:
    frames = load_empty_scene(cache, gop_length)
    with Broker(directory) as broker, closing(Subscriber(broker.port)) as subscriber, RtspCamera() as camera:
        with run_watch(directory, camera.url, "--mqtt", broker.url) as process:
            play_until_online(camera, subscriber, frames[:gop_length], _RATE)
            start_cpu_s, _ = read_usage(process)
            camera.play_frames([frames[index % len(frames)] for index in range(duration_s * _RATE)], _RATE)
            cpu_s, memory_mb = read_usage(process)
        gap_count = sum(event["event"] == "dropped" for event in subscriber.list_events())
    return f"{(cpu_s - start_cpu_s) / duration_s:.1%} of one core and {memory_mb:.0f} MB, with {gap_count} gaps"


def measure_outages(cache: Path, directory: Path, label_count: int, broker_outage_s: int) -> str:
    """Show four labels every 1.5 s while the camera dies and hangs, the broker stops, and `watch` is killed."""
    rate, codes = 10, generate_codes(label_count, np.random.default_rng(1))
    labels = [
        Label(code, range(start, start + 12), 0.25 + 0.5 * (index % 2), 0.25 + 0.5 * (index // 2 % 2))
        for index, code in enumerate(codes)
        for start in [rate + 15 * (index // 4)]
    ]
    images = draw_frames(labels, labels[-1].frames.stop + rate, (640, 360), 16)
    frames = load_frames(cache / f"outages-{label_count}.h264", encode_frames(images, rate, 5))
    (directory / "register.csv").write_text("\n".join(["Code", *codes]))
    pause_s = max(8.0, (len(frames) / rate - broker_outage_s - 2 * _CAMERA_OUTAGE_S) / 5)
    with Broker(directory) as broker, closing(Subscriber(broker.port)) as subscriber, RtspCamera() as camera:
        arguments = camera.url, "--mqtt", broker.url, "--register=register.csv", f"--stall-timeout={_STALL_TIMEOUT_S}"
        outages_s = []  # a time within each gap that is caused in the video
        with ThreadPoolExecutor() as executor:
            with run_watch(directory, *arguments) as process:
                play_until_online(camera, subscriber, frames[:rate], rate)
                playback = executor.submit(camera.play_frames, frames, rate)
                time.sleep(pause_s)
                camera.stop()
                time.sleep(_CAMERA_OUTAGE_S)
                outages_s.append(time.time())
                camera.start()
                time.sleep(pause_s)
                broker.stop()
                time.sleep(broker_outage_s / 2)
                process.kill()
                outages_s.append(time.time())
            with run_watch(directory, *arguments):
                time.sleep(broker_outage_s / 2)
                broker.start()
                time.sleep(pause_s)
                camera.is_frozen = True
                time.sleep(_CAMERA_OUTAGE_S)
                outages_s.append(time.time())
                camera.is_frozen = False
                sent_s = playback.result()
                play_until_online(camera, subscriber, frames[:rate], rate)
        with closing(sqlite3.connect(directory / "camera.outbox")) as outbox:
            (stored_count,) = outbox.execute("SELECT sequence FROM state").fetchone()
        with suppress(TimeoutError):
            wait_until(lambda: subscriber.list_events()[-1]["sequence"] == stored_count, 10)
        events = subscriber.list_events()
    spans_s = {label.code: (sent_s[label.frames[0]], sent_s[label.frames[-1]]) for label in labels}
    return summarize_outages(events, stored_count, outages_s, spans_s)


def summarize_outages(
    received: list[dict[str, Any]], stored_count: int, outages_s: list[float], spans_s: dict[str, tuple[float, float]]
) -> str:
    """`spans_s` has the times at which each code was visible."""
    events = list({event["sequence"]: event for event in received}.values())
    is_ordered = [event["sequence"] for event in events] == list(range(1, stored_count + 1))
    gaps_s, online_s = [], 0.0
    for event in events:
        if event["event"] == "online":
            online_s = datetime.fromisoformat(event["seen_at"]).timestamp()
            gaps_s.append((online_s - (event["gap_s"] or 0), online_s))
        elif event["event"] == "dropped" and "gap_s" in event:
            gaps_s.append((online_s + event["first_s"], online_s + event["last_s"]))

    def is_in_gap(first_s: float, last_s: float) -> bool:
        return any(start_s <= last_s and first_s <= end_s for start_s, end_s in gaps_s)

    seen = {event["code"] for event in events if event["status"] == "seen"}
    missed = spans_s.keys() - {event["code"] for event in events}
    new_ids, end_ids = ({event["id"] for event in events if event["event"] == name} for name in ("new", "end"))
    return (
        f"{len(events)} of {stored_count} stored events arrived, {'in' if is_ordered else 'NOT in'} order, with "
        f"{len(received) - len(events)} duplicates; {len(new_ids - end_ids)} signs have no end; "
        f"{sum(is_in_gap(time_s, time_s) for time_s in outages_s)} of {len(outages_s)} caused gaps were reported, "
        f"and {sum(event['event'] == 'dropped' for event in events)} from lag; of {len(spans_s)} labels, {len(seen)} "
        f"were seen and {len(missed)} missed, {sum(not is_in_gap(*spans_s[code]) for code in missed)} outside a gap"
    )


def measure_memory(cache: Path, directory: Path, hours: float) -> str:
    """Pipe `hours` of 160 x 64 video at 2 fps, with a new label every 15 s, into a log, an index and crops."""
    codes = generate_codes(round(hours * 240), np.random.default_rng(2))
    labels = [Label(code, range(index, index + 1), 0.5, 0.5) for index, code in enumerate(codes, 1)]
    images = draw_frames(labels, 1 + len(labels), (160, 64), 12)
    empty_frame, *label_frames = load_frames(cache / f"memory-{len(codes)}.h264", encode_frames(images, 1, 1))
    log_path, memory_mb, cpu_s, started_s = directory / "log.jsonl", {}, 0.0, time.monotonic()
    arguments = "-", "--fps=2", "-o", log_path, "--db=index.db", "--crops=crops"
    with run_watch(directory, *arguments, stdin=subprocess.PIPE) as process:

        def write_frames() -> None:
            assert process.stdin
            with process.stdin:
                process.stdin.writelines(3 * frame + 27 * empty_frame for frame in label_frames)

        threading.Thread(target=write_frames, daemon=True).start()
        while process.poll() is None:
            # Progress is measured by the crops, since the pipe buffers hours of such small frames.
            if (crop_count := len(list(directory.glob("crops/*.jpg")))) < len(codes):
                cpu_s, memory_mb[8 * crop_count // len(codes)] = read_usage(process)
            time.sleep(0.5)
    events = [json.loads(line) for line in log_path.read_text().splitlines()]
    levels = " ".join(f"{level:.1f}" for level in memory_mb.values())
    read_count = len({event["text"] for event in events if event["event"] == "end"} & set(codes))
    return (
        f"{events[-1]['last_s'] / 3600:.2f} h in {time.monotonic() - started_s:.0f} s ({cpu_s:.0f} CPU s), "
        f"{read_count} of {len(codes)} labels; MB after each eighth: {levels}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, help="stores the encoded scenes between runs")
    parser.add_argument("--latency-labels", type=int, default=40, help="each takes 2 s")
    parser.add_argument("--idle-s", type=int, default=30)
    parser.add_argument("--gop-length", type=int, default=25, help="of the 1080p scenes, which have 25 fps")
    parser.add_argument("--outage-labels", type=int, default=500, help="four take 1.5 s")
    parser.add_argument("--broker-outage-s", type=int, default=60)
    parser.add_argument("--hours", type=float, default=8.0)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    parts: dict[str, tuple[Any, ...]] = {
        "latency": (measure_latency, arguments.latency_labels, arguments.gop_length),
        "empty scene": (measure_idle_cpu, arguments.idle_s, arguments.gop_length),
        "outages": (measure_outages, arguments.outage_labels, arguments.broker_outage_s),
        "memory": (measure_memory, arguments.hours),
    }
    for name, (measure, size, *options) in parts.items():
        if size:
            with tempfile.TemporaryDirectory(dir=arguments.cache.absolute()) as directory:
                summary = measure(arguments.cache, Path(directory), size, *options)
            print(f"{name}: {summary} (load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)", flush=True)


if __name__ == "__main__":
    main()
