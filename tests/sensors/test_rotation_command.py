"""Tests of `signscout rotation`: its windows, outputs and errors."""

import os
import tracemalloc
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

from signscout.sensors.rotation import event_files
from signscout.sensors.rotation.simulate import simulate_events, write_recording
from signscout.tests.sensors.rotation_support import EVENTS, OMEGAS, read_directory, read_velocities
from signscout.tests.support import run_command

HEADER = "window_id,t_start_us,t_end_us"


@pytest.fixture
def directory():
    write_recording(Path("in"), EVENTS)
    return Path("in")


def test_command_writes_two_deterministic_files_and_does_not_modify_its_input(directory):
    before = read_directory(directory)
    assert (
        run_command("rotation", directory, "out")
        == run_command("rotation", directory, "again", "--plot", "plot.png")
        == 0
    )
    assert read_directory("out") == read_directory("again") and read_directory(directory) == before
    assert sorted(read_directory("out")) == ["angular_velocity.csv", "motion_compensated_iwe.npz"]
    assert Path("out/angular_velocity.csv").read_text().startswith(f"{HEADER},wx_rad_s,wy_rad_s,wz_rad_s,event_count\n")
    assert read_velocities()[:, 3:6] == pytest.approx(OMEGAS, abs=0.15)
    assert read_velocities()[:, 6].tolist() == np.bincount(EVENTS.t_us // 20_000).tolist()
    with np.load("out/motion_compensated_iwe.npz") as images:
        layouts = {name: (planes.shape, planes.dtype.str) for name, planes in images.items()}
    assert layouts == dict.fromkeys(("positive", "negative"), ((3, 180, 240), "<f4"))
    assert cv2.imread("plot.png").std() > 10


def test_output_follows_the_row_order_of_a_spreadsheet_windows_file(directory):
    run_command("rotation", directory, "plain")
    text = "\ufefft_start_us;t_end_us;Window_ID\r\n40000;60000;7\r\n;;\r\n0; 20000.0;3\r\n"
    (directory / "windows.csv").write_text(text)
    assert run_command("rotation", directory, "out") == 0
    assert (
        read_velocities()[:, 0].tolist() == [7, 3]
        and (read_velocities()[:, 1:] == read_velocities("plain")[[2, 0], 1:]).all()
    )
    reordered, plain = (np.load(f"{name}/motion_compensated_iwe.npz")["negative"] for name in ("out", "plain"))
    assert (reordered == plain[[2, 0]]).all()


def test_untrusted_windows_are_reported_on_stderr_and_in_the_quality_file(capsys):
    parts = simulate_events(OMEGAS[:1]), simulate_events(OMEGAS[:2], signal=0, noise=30)
    write_recording(Path("in"), parts[0]._make(np.r_[signal, noise[30:]] for signal, noise in zip(*parts)))
    assert run_command("rotation", "in", "out", "--quality", "quality.csv") == 0
    assert capsys.readouterr().err.startswith("signscout: warning: window 1 cannot be trusted")
    assert [line[:4] for line in Path("quality.csv").read_text().splitlines()] == ["wind", "0,1,", "1,0,"]


def test_peak_memory_does_not_grow_with_the_recording_length(monkeypatch):
    monkeypatch.setattr(event_files, "_CHUNK_EVENTS", 2000)
    peaks = []
    for count in (3, 15):
        write_recording(Path(f"in{count}"), simulate_events([OMEGAS[0]] * count, signal=2000))
        tracemalloc.start()
        assert run_command("rotation", f"in{count}", "out") == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def make_event_editor(name, value):
    def edit_events(directory):
        with h5py.File(directory / "events.h5", "r+") as file:
            if value is None:
                del file[f"events/{name}"]
            else:
                file[f"events/{name}"][-5] = value

    return edit_events


def make_file_writer(name, text):
    return lambda directory: (directory / name).write_text(text)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (make_event_editor("p", None), "no one-dimensional dataset /events/p"),
        (make_event_editor("t_us", 3), "earlier than the previous event"),
        (make_event_editor("x", 240), "x = 240, outside the 240 x 180 sensor"),
        (make_event_editor("p", 2), "polarity 2"),
        (make_file_writer("events.h5", "text"), "cannot read in/events.h5"),
        (make_file_writer("windows.csv", f"{HEADER}\n0,0,100\n1,99,200"), "overlap"),
        (make_file_writer("windows.csv", f"{HEADER}\n0,50,50"), "is empty: it must end after"),
        (
            make_file_writer("windows.csv", f"{HEADER}\n0,0,20000\n1,90000,99000"),
            "window 1 (90000 to 99000 us) is empty",
        ),
        (make_file_writer("windows.csv", f"{HEADER}\n0,0,0.5"), "line 2"),
        (make_file_writer("windows.csv", f'{HEADER}\n0,0,"20000\n1,20000,40000'), "line 2: a quote is not closed"),
        (make_file_writer("windows.csv", HEADER), "no windows"),
        (make_file_writer("valid_mask.npy", ""), "not a two-dimensional NumPy array"),
        (lambda directory: np.save(directory / "valid_mask.npy", np.ones((260, 346), bool)), "gives 346 x 260"),
        (lambda directory: os.remove(directory / "calibration.yaml"), "has no calibration.yaml"),
    ],
)
def test_invalid_input_is_reported_and_existing_output_is_preserved(directory, corrupt, message, capsys, monkeypatch):
    monkeypatch.setattr(event_files, "_CHUNK_EVENTS", 4000)  # so that some windows finish before the error
    Path("out").mkdir()
    Path("out/angular_velocity.csv").write_text("earlier")
    corrupt(directory)
    assert run_command("rotation", directory, "out") == 2
    assert message in capsys.readouterr().err
    assert read_directory("out") == {"angular_velocity.csv": b"earlier"}


def test_no_output_replaces_an_input(directory, capsys):
    assert run_command("rotation", directory, "out", "--quality", directory / "windows.csv") == 2
    assert "one of the inputs" in capsys.readouterr().err
