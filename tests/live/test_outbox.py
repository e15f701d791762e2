"""The outbox's durability and limit, and the limit of the crops."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from signscout import InputError
from signscout.live.crops import CropDirectory
from signscout.live.events import build_notice
from signscout.live.outbox import Outbox
from signscout.tests.support import STORED

PATH = Path("gate.outbox")


def open_outbox(*sinks, limit_bytes=2**20):
    return closing(Outbox(PATH, "gate", sinks, limit_bytes))


def append_notices(outbox, count):
    outbox.append_events([build_notice("dropped", 1e9, reason="x" * 1000)] * count)


def drain_events(outbox, sink):
    events = []
    while event := outbox.peek_event(sink, 0):
        outbox.acknowledge_event(sink, event.fields["sequence"])
        events.append(event)
    return events


def list_sequences(events):
    return [event.fields["sequence"] for event in events]


def test_each_sink_resumes_at_its_own_cursor_even_after_a_run_without_it(caplog):
    with open_outbox("mqtt", "output") as outbox:
        append_notices(outbox, 3)
        outbox.acknowledge_event("mqtt", 1)
        drain_events(outbox, "output")
    with open_outbox("output", "webhook") as outbox:
        append_notices(outbox, 1)
        assert list_sequences(drain_events(outbox, "output")) == list_sequences(drain_events(outbox, "webhook")) == [4]
    assert "retains 2 events for mqtt" in caplog.text
    with open_outbox("mqtt") as outbox:
        assert list_sequences(drain_events(outbox, "mqtt")) == [2, 3, 4]


def test_a_full_outbox_drops_the_oldest_events_and_reports_their_exact_count():
    with open_outbox("mqtt", "output", limit_bytes=100_000) as outbox:
        for _ in range(50):
            append_notices(outbox, 10)
            assert len(drain_events(outbox, "output")) == 10
        *delivered, notice = drain_events(outbox, "mqtt")
    assert list_sequences(delivered) == list(range(501 - len(delivered), 501))
    assert (notice.fields["sink"], notice.fields["count"]) == ("mqtt", 500 - len(delivered))
    assert len(delivered) > 30
    assert PATH.stat().st_size < 150_000


def test_a_second_process_cannot_share_an_outbox():
    with open_outbox("mqtt"):
        pass
    with open_outbox("mqtt"), pytest.raises(InputError, match="another `watch` process is using it"):
        open_outbox("mqtt")


@pytest.mark.parametrize("stored_name", ["flights-3.db", "signs-1.json"])
def test_another_file_is_refused_and_unchanged(stored_name):
    shutil.copy(STORED / stored_name, PATH)
    with pytest.raises(InputError, match="not an outbox|not a database"):
        open_outbox("mqtt")
    assert PATH.read_bytes() == (STORED / stored_name).read_bytes()


def test_a_stored_outbox_of_a_killed_run_delivers_its_events_and_ends_its_sign():
    shutil.copy(STORED / "gate-1.outbox", PATH)
    with open_outbox("mqtt") as outbox:
        events = drain_events(outbox, "mqtt")
    assert [event.fields["event"] for event in events] == ["online", "new", "end", "offline"]
    assert (events[2].sign.sign.text, events[2].thumbnail.jpeg[:2]) == ("KTE-4172", b"\xff\xd8")
    with closing(sqlite3.connect(PATH)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="upgrade signscout"):
        open_outbox("mqtt")


def test_the_oldest_crops_of_this_camera_are_deleted_and_counted():
    deleted_counts, foreign_names = [], {"holiday.jpg", "gate_2_20310517T142600-abcdef-0.jpg"}
    for name in foreign_names:
        Path(name).write_bytes(bytes(5000))
    crops = CropDirectory(Path(), "gate", 1000, deleted_counts.append)
    paths = []
    for index in range(30):
        paths.append(Path(crops.save_crop(f"20310517T142600-abcdef-{index}", bytes(100))))
        os.utime(paths[-1], (index, index))
    assert set(os.listdir()) == foreign_names | {path.name for path in paths[sum(deleted_counts) :]}
    assert 20 <= sum(deleted_counts) <= 21
