import pytest

from signscout.tests.live.support import encode_scene


@pytest.fixture(autouse=True)
def _reuse_networks_and_shorten_delays(monkeypatch, networks):
    monkeypatch.setattr("signscout.scanning.load_networks", lambda *_: networks)
    monkeypatch.setattr("signscout.live.backoff._MAX_DELAY_S", 0.05)
    monkeypatch.setattr("signscout.live.backoff._FIRST_DELAY_S", 0.05)
    monkeypatch.setattr("signscout.live.delivery._POLL_INTERVAL_S", 0.02)
    monkeypatch.setattr("signscout.live.register._POLL_INTERVAL_S", 0.02)
    monkeypatch.setattr("signscout.live.watch._DRAIN_TIMEOUT_S", 60.0)  # a loaded machine must not end a test early
    monkeypatch.setattr("signscout.live.capture._MAX_LAG_S", 60.0)
    monkeypatch.delenv("SIGNSCOUT_MQTT_PASSWORD", raising=False)


@pytest.fixture(scope="session")
def plate_frames():
    """Two seconds of one plate."""
    return encode_scene(("KTE-4172", 2))


@pytest.fixture(scope="session")
def gate_video(tmp_path_factory):
    """A raw stream of two plates. The first has ended before the second appears."""
    path = tmp_path_factory.mktemp("gate") / "gate.h264"
    path.write_bytes(b"".join(encode_scene((None, 1), ("KTE-4172", 2), (None, 5), ("MAX-8093", 1))))
    return path
