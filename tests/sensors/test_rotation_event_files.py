"""Tests of the event file formats that `signscout rotation` reads."""

import os
from functools import partial
from pathlib import Path

import faery
import h5py
import hdf5plugin
import numpy as np
import pytest

from signscout import InputError
from signscout.sensors.rotation import ecf, event_files
from signscout.sensors.rotation.simulate import write_recording
from signscout.tests.sensors.rotation_support import DISTORTION, EVENTS, MATRIX, OMEGAS, read_directory, read_velocities
from signscout.tests.support import run_command

PROPHESEE_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)


@pytest.fixture
def directory():
    write_recording(Path("in"), EVENTS)
    return Path("in")


def write_text_recording(events):
    Path("text").mkdir()
    np.savetxt("text/events.txt", np.c_[43 + events.t_us / 1e6, events.x, events.y, events.p > 0], "%.9f %d %d %d")
    Path("text/calib.txt").write_text(f"200 201 122 88 {DISTORTION.replace(',', '')}\n")


def test_event_camera_dataset_text_files_are_read(capsys):
    write_text_recording(EVENTS)
    assert run_command("rotation", "text", "out") == 2
    assert "--window-ms" in capsys.readouterr().err
    assert run_command("rotation", "text", "out", "--window-ms", 20) == 0
    assert read_velocities()[:, 3:6] == pytest.approx(OMEGAS, abs=0.15)
    assert (read_velocities()[0, 1], read_velocities()[:, 6].sum()) == (43e6 + EVENTS.t_us[0], len(EVENTS.x))
    with open("text/events.txt", "a") as file:
        file.write("44.0 12")
    assert run_command("rotation", "text", "out", "--window-ms", 20) == 2
    assert f"line {len(EVENTS.x) + 1}: expected seconds" in capsys.readouterr().err


def test_text_times_in_microseconds_are_rejected(capsys):
    write_text_recording(EVENTS)
    np.savetxt("text/events.txt", np.c_[EVENTS.t_us, EVENTS.x, EVENTS.y, EVENTS.p], "%d")
    assert run_command("rotation", "text", "out", "--window-ms", 20) == 2
    assert "look like microseconds" in capsys.readouterr().err


def write_with_faery(path, **options):
    events = np.rec.fromarrays([EVENTS.t_us, EVENTS.x, EVENTS.y, EVENTS.p > 0], faery.EVENTS_DTYPE).view(np.ndarray)
    faery.events_stream_from_array(events.astype(faery.EVENTS_DTYPE), (240, 180)).to_file(
        path, zero_t0=False, **options
    )


def write_dsec(path):
    with h5py.File(path, "w") as file:
        file["t_offset"] = offset_us = EVENTS.t_us[0] - 70_000
        columns = EVENTS.x, EVENTS.y, EVENTS.t_us - offset_us, EVENTS.p > 0
        for name, column, dtype in zip("xytp", columns, ("u2", "u2", "u4", "u1")):
            file.create_dataset(f"events/{name}", data=column.astype(dtype), **hdf5plugin.Blosc("zstd"))


def write_prophesee(path):
    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = "240x180"
        file["CD/events"] = np.rec.fromarrays([EVENTS.x, EVENTS.y, EVENTS.p > 0, EVENTS.t_us], PROPHESEE_EVENT)


WRITERS = {
    "evt2.raw": partial(write_with_faery, version="evt2"),
    "evt3.raw": partial(write_with_faery, version="evt3"),
    "cd.dat": write_with_faery,
    "dv.aedat4": write_with_faery,
    "dsec.h5": write_dsec,
    "metavision.hdf5": write_prophesee,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_event_format_gives_the_same_output_as_events_h5(directory, name, capsys):
    WRITERS[name](name)
    flags = "--calibration", directory / "calibration.yaml", "--windows", directory / "windows.csv"
    assert run_command("rotation", directory, "plain") == run_command("rotation", name, "out", *flags) == 0
    assert read_directory("out") == read_directory("plain")
    Path(name).write_bytes(np.random.default_rng(0).bytes(5000))
    assert run_command("rotation", name, "out", *flags) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def write_raw_file(header, version, high):
    """Write a RAW file by the specification, with an event before the first TIME_HIGH and one 5 us after it."""
    if version == 2:
        words = np.array([1 << 28 | 9 << 11 | 9, 8 << 28 | high, 1 << 28 | 5 << 22 | 600 << 11 | 400], "<u4")
    else:
        words = np.array([9, 2 << 12 | 9, 8 << 12 | high, 6 << 12 | 5, 400, 2 << 12 | 1 << 11 | 600], "<u2")
    Path("a.raw").write_bytes(f"% Date 2019-07-25 11:12:30\n{header}\n".encode() + words.tobytes())
    return Path("a.raw")


@pytest.mark.parametrize(
    ("header", "version", "high", "size", "t_us"),
    [
        ("% system_ID 21", 2, 900_000, (640, 480), 5),
        ("% integrator_name Prophesee\n% system_ID 39", 2, 2**28 - 9, (1280, 720), 5),
        ("% system_ID 49", 3, 3000, (1280, 720), 4101),
        ("% evt 3.0\n% system_ID 39", 3, 2, (1280, 720), 4101),
        ("% format EVT3;height=720;width=800\n% end", 3, 4090, (800, 720), 4101),
    ],
)
def test_raw_file_has_the_same_encoding_size_and_times_as_in_metavision(header, version, high, size, t_us):
    path = write_raw_file(header, version, high)
    events = np.concatenate([np.transpose(chunk) for chunk in event_files.read_events(path, lambda fraction: None)])
    assert (event_files.read_sensor_size(path), events.tolist()) == (size, [[600, 400, t_us, 1]])


@pytest.mark.parametrize("header", ["% system_ID 7", "% integrator_name Other\n% system_ID 21"])
def test_raw_file_of_unknown_encoding_is_rejected(header):
    with pytest.raises(InputError, match="how its events are encoded"):
        event_files.read_sensor_size(write_raw_file(header, 2, 1))


def test_single_event_file_in_a_directory_is_used_and_its_header_gives_the_size(directory, capsys):
    os.remove(directory / "events.h5")
    write_with_faery(directory / "a.raw")
    (directory / "calibration.yaml").write_text(f"K: [{MATRIX}]\nD: [{DISTORTION}]")
    assert run_command("rotation", directory, "out") == 0
    (directory / "calibration.yaml").write_text(f"K: [{MATRIX}]\nD: []\nresolution: [640, 480]")
    assert run_command("rotation", directory, "out") == 2
    (directory / "a.raw").write_bytes(b"% evt 2.1\n" + bytes(64))
    assert run_command("rotation", directory, "out") == 2
    (directory / "b.dat").touch()
    assert run_command("rotation", directory, "out") == 2
    for line, message in zip(
        capsys.readouterr().err.splitlines(), ["gives 240 x 180", "EVT 2.1", "several"], strict=True
    ):
        assert message in line


def build_ecf_events(layout):
    """Return events that use every run and delta code, in a pattern that makes the encoder choose `layout`."""
    index = np.arange(139)
    t_us = 2**33 + np.cumsum(np.where(index < 20, 0, np.where(index % 30, index % 3 // 2, 70_000)))
    x = 1000 + index * 2 if layout == "masked" else 2000 - index * 13
    return x, index * 14 if layout == "yxp" else np.minimum(700 + index // 40, 702), t_us, (index < 130) * 1


@pytest.mark.parametrize("layout", ["yxp", "xp", "masked"])
def test_ecf_chunks_from_the_prophesee_encoder_are_decoded(layout):
    with np.load(Path(__file__).with_name("ecf-chunks.npz")) as chunks:
        chunk = chunks[layout].tobytes()
    with h5py.File("a.hdf5", "w") as file:
        events = file.create_dataset(
            "CD/events", (139 + 100,), PROPHESEE_EVENT, chunks=(139,), compression=0x8ECF, allow_unknown_filter=True
        )
        for start in (0, 139):
            events.id.write_direct_chunk((start,), chunk)
    first, second = event_files.read_events(Path("a.hdf5"), lambda fraction: None)
    assert np.array_equal(first, build_ecf_events(layout)) and np.array_equal(second, first.select_subset(slice(100)))
    with pytest.raises(ValueError, match="truncated"):
        ecf.decode_chunk(chunk[:-1], 139)
