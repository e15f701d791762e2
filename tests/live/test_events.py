"""The events of a file: their order, their ids and their fields, and the register's statuses."""

import json
import re
import threading
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

import signscout
from signscout.evaluate.live.servers import wait_until
from signscout.live.register import LiveRegister
from signscout.live.signs import Sample, SignEvents, SignOptions
from signscout.model.weights import load_networks
from signscout.pipeline.box import Region
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.tests.live.support import RATE, BackgroundWatch, serve_http, summarize_events
from signscout.tests.scripted import FRAME_SIZE, make_frame_result, make_sign
from signscout.tests.support import STORED, encode_video, run_command


def test_a_sign_gets_new_in_its_first_sample_and_end_under_the_same_id(gate_video):
    events = list(signscout.watch(gate_video, fps=RATE, name="gate", register=["kte 4172"], pattern="[A-Z]{3}-[0-9]+"))
    assert summarize_events(events, "text", "code", "status") == [
        ("online", None, None, None),
        ("new", "KTE-4172", "kte 4172", "seen"),
        ("end", "KTE-4172", "kte 4172", "seen"),
        ("new", "MAX-8093", "MAX-8093", "unexpected"),
        ("end", "MAX-8093", "MAX-8093", "unexpected"),
        ("offline", None, None, None),
    ]
    assert (events[1]["last_s"], events[2]["last_s"]) == (1.0, 2.5)
    assert events[1]["id"] == events[2]["id"] != events[3]["id"] == events[4]["id"]
    assert [(event["sequence"], event["camera"]) for event in events] == [(n, "gate") for n in range(1, 7)]
    assert all(datetime.fromisoformat(event["seen_at"]).tzinfo for event in events)
    assert list(Path().iterdir()) == []


def test_a_restart_appends_to_the_log_with_new_ids_and_sequence_numbers(gate_video, capsys):
    for _ in range(2):
        assert run_command("watch", gate_video, "--fps", RATE, "--end", 2, "-o", "log.jsonl") == 0
    events = list(map(json.loads, Path("log.jsonl").read_text().splitlines()))
    assert [event["sequence"] for event in events] == list(range(1, 9))
    assert len({event["id"] for event in events if event["event"] == "new"}) == 2
    assert (events[0]["gap_s"], events[4]["gap_s"] > 0, capsys.readouterr().out) == (None, True, "")


def test_events_keep_the_fields_of_the_stored_log(gate_video, capsys):
    Path("allowed.csv").write_text("Plate\nKTE-4172\n")
    assert run_command("watch", gate_video, "--fps", RATE, "--register", "allowed.csv", "--crops", "crops") == 0
    events = list(map(json.loads, capsys.readouterr().out.splitlines()))
    stored = list(map(json.loads, (STORED / "events-1.jsonl").read_text().splitlines()))
    for event, stored_event in zip(events, stored, strict=True):
        assert {name: type(event[name]) for name in stored_event} == {k: type(v) for k, v in stored_event.items()}
    assert Path(events[1]["crop"]).read_bytes().startswith(b"\xff\xd8")
    assert len(list(Path("crops").iterdir())) == 2


def test_only_reports_just_the_signs_that_show_a_code(gate_video):
    events = signscout.watch(gate_video, fps=RATE, register=["MAX-8093"], pattern="MAX-[0-9]+", only=True)
    assert {event["text"] for event in events if event["id"]} == {"MAX-8093"}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"name": "gate/#"}, "name must be"),
        ({"stall_timeout": 0}, "stall_timeout must be"),
        ({"mqtt": "http://user:secret@127.0.0.1"}, "--mqtt must start with"),
        ({"webhook": "http://user:sec/ret@127.0.0.1"}, "percent-encode"),
        ({"mavlink": "flight.tlog"}, "--mavlink must be a connection"),
        ({"register": "absent.csv"}, "absent.csv"),
        ({"output": "absent/log.jsonl"}, "cannot write"),
        ({"source_options": {"video_size": "1x1"}}, "needs a URL"),
    ],
)
def test_a_bad_argument_raises_before_iteration_and_creates_no_file(gate_video, keywords, message):
    with pytest.raises(signscout.InputError, match=message) as error:
        signscout.watch(gate_video, **keywords)
    assert not re.search("sec/?ret", str(error.value))
    assert list(Path().iterdir()) == []


def track_events(frames, register=None):
    """Return the events of `frames`, a list of scripted words for each second."""
    scanner, events = FrameScanner(load_networks("onnx"), Settings(), Stats(), lambda: None), []
    scanner.area, signs = Region(0, 0, *FRAME_SIZE), SignEvents("run", SignOptions(Settings(), register))
    for time_s, words in enumerate(frames):
        events += signs.end_tracks(scanner.update_tracks(make_frame_result(time_s, words)))
        events += signs.update_visible(scanner.get_visible_tracks(), Sample(Frame(time_s, ()), f"t{time_s}", None))
    return [event.fields for event in [*events, *signs.end_tracks(scanner.finish_tracks())]]


def test_a_change_of_text_is_one_update():
    events = track_events([make_sign("DOCK")] * 2 + [make_sign("DOCK", "CLOSED")] * 2)
    assert summarize_events(events, "id", "text", "seen_at") == [
        ("new", "run-0", "DOCK", "t0"),
        ("update", "run-0", "DOCK CLOSED", "t2"),
        ("end", "run-0", "DOCK CLOSED", "t2"),
    ]


def test_a_sign_that_never_reaches_high_confidence_gets_its_new_with_its_end():
    events = track_events([make_sign("WORKSHOP", confidence=0.8)] * 3)
    assert summarize_events(events, "last_s") == [("new", 2.0), ("end", 2.0)]


def test_when_two_signs_merge_each_id_gets_one_end():
    top, middle, bottom = (make_sign(text, y=y) for text, y in (("LOADING", 100), ("DOCK", 160), ("CLOSED", 220)))
    events = track_events([top + bottom, top + middle + bottom])
    assert [event["event"] for event in events] == ["new", "new", "end", "update", "end"]
    assert {events[2]["id"], events[4]["id"]} == {"run-0", "run-1"}
    assert events[4]["text"] == "LOADING DOCK CLOSED"


def test_an_allowed_plate_does_not_give_its_status_to_the_next_plate_at_its_position():
    frames = [make_sign("CALIFORNIA REPUBLIC", plate) for plate in ("7ABC123", "7ABC123", "5XYZ789", "5XYZ789")]
    events = track_events(frames, LiveRegister(["7ABC123"], None, None, None))
    assert (events[0]["code"], events[0]["status"]) == ("7ABC123", "seen")
    assert {(event["code"], event["status"]) for event in events if event["last_s"] >= 2} == {("5XYZ789", "unexpected")}


def test_a_changed_register_updates_an_open_sign_and_a_broken_one_is_ignored(plate_frames, caplog):
    def send_video(request):
        request.send_response(200)
        request.end_headers()
        with suppress(OSError):
            while not finished.wait(0.05):
                request.wfile.write(b"".join(plate_frames[:5]))

    finished, path = threading.Event(), Path("allowed.csv")
    path.write_text("Plate\nMAX-8093\n")
    with serve_http(send_video) as url, BackgroundWatch(url, fps=RATE, register=path, stall_timeout=60) as watch:
        sign_id = watch.wait_for_event("new", status="unexpected")["id"]
        path.write_text("Plate\nMAX-8093\nKTE-4172\n")
        watch.wait_for_event("update", id=sign_id, status="seen")
        path.unlink()
        wait_until(lambda: "continuing with the previous register" in caplog.text)
    finished.set()
    assert watch.wait_for_event("end", id=sign_id)["status"] == "seen"


def test_a_barcode_keeps_one_id_while_it_moves():
    zxingcpp = pytest.importorskip("zxingcpp")
    symbol = zxingcpp.write_barcode_to_image(zxingcpp.create_barcode("PL4810", zxingcpp.BarcodeFormat.QRCode), scale=4)
    images = [cv2.copyMakeBorder(np.array(symbol), 10, 10, 2 * n, 200 - 2 * n, 0, value=255) for n in range(60)]
    video = encode_video("qr.mp4", [cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) for image in images])
    events = [event for event in signscout.watch(video, barcodes=True, register=["PL4810"]) if event.get("symbology")]
    assert summarize_events(events, "id", "status") == [(name, events[0]["id"], "seen") for name in ("new", "end")]
