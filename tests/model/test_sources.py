"""Weights format 4, `signscout download`, hub ids and `builtin`. The hub is a server on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from signscout.model.weights import load_networks
from signscout.model.weights.sources import DEFAULT_HUB_ID, apply_weights, describe_networks, get_model_directory
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.errors import InputError
from signscout.pipeline.scan import FrameScanner
from signscout.pipeline.settings import Settings
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.tests.support import ROOT, render_sign

FORMAT_4 = ROOT / "tests/stored/weights-4"  # its large recognizer is tiny and untrained, and outputs only blanks
COMMIT = "a" * 40


@pytest.fixture(autouse=True)
def _isolate_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SIGNSCOUT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def hub(monkeypatch):
    """Serve the files of the yielded dict as DEFAULT_HUB_ID, and refuse every other repository."""
    files = {path.name: path.read_bytes() for path in FORMAT_4.iterdir()} | {"README.md": b"not a network"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            if "/tree/" in path:
                entries = ({"type": "file", "path": name, "size": len(files[name]), "oid": COMMIT} for name in files)
                body = json.dumps(list(entries)).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": DEFAULT_HUB_ID, "sha": COMMIT, "siblings": siblings}).encode()
            else:
                body = files.get(path.rpartition("/")[2], b"")
            self.send_response(200 if DEFAULT_HUB_ID in path else 403)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", os.path.abspath("hub-home"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "30")
        yield files
        server.shutdown()


def run_download(*arguments):
    """Run the command in a new process, because huggingface_hub reads its endpoint on import."""
    return subprocess.run([sys.executable, ROOT, "download", *arguments], capture_output=True, text=True)


def select_directory(weights, effort="normal", runtime="onnx"):
    return apply_weights(Settings(EFFORTS[effort], runtime=runtime), weights).weights


def test_a_download_is_used_by_default_and_survives_a_damaged_update(hub):
    assert select_directory(None) is None
    result, directory = run_download(), get_model_directory(DEFAULT_HUB_ID)
    assert (result.returncode, result.stdout.strip()) == (0, str(directory)), result.stderr
    assert sorted(os.listdir(directory)) == sorted(os.listdir(FORMAT_4))
    assert [select_directory(None, effort) for effort in EFFORTS] == [None, None, directory, directory]
    assert select_directory("builtin") is select_directory(None, runtime="torch") is None
    assert select_directory(DEFAULT_HUB_ID, "low") == directory

    hub.update({name: data[:999] for name, data in hub.items() if name.endswith(".onnx")})
    result = run_download()
    assert result.returncode == 2 and "damaged" in result.stderr
    assert os.listdir(directory.parent) == [directory.name]
    assert len(load_networks("onnx", 1, directory).build_stages(EFFORTS["normal"])) == 2


def test_a_refused_download_names_the_reason_and_leaves_no_model(hub):
    result = run_download("other/model")
    assert result.returncode == 2 and "cannot download other/model" in result.stderr and "403" in result.stderr
    assert not get_model_directory("other/model").exists()


@pytest.mark.parametrize("weights", ["missing", "models/missing", "../missing", "a/b/c", Path("a/b"), 7])
def test_a_missing_directory_is_not_taken_for_a_hub_id(weights):
    Path("models").mkdir()
    with pytest.raises(InputError, match="weights must be a directory"):
        select_directory(weights)


@pytest.mark.parametrize(("effort", "expected_count"), [("low", 0), ("medium", 1)])
def test_format_4_runs_its_large_recognizer_on_a_code_above_low(effort, expected_count):
    settings, stats = Settings(EFFORTS[effort], weights=FORMAT_4), Stats()
    scanner = FrameScanner(load_networks("onnx", 1, FORMAT_4), settings, stats, lambda: None)
    _, result = scanner.process_frame(Frame.from_image(render_sign("K4821")))
    assert [word.text for word in result.words] == ["K4821"]
    assert min(1, stats.counts["lines read by the large recognizer"]) == expected_count
    assert sum(name.startswith("weights-4/large_recognizer") for name in describe_networks(settings)) == expected_count


def test_low_does_not_load_the_large_recognizer():
    directory = Path(shutil.copytree(FORMAT_4, "weights"))
    for path in directory.glob("*.onnx"):
        path.write_bytes(b"damaged")
    networks = load_networks("onnx", 1, directory)
    assert len(networks.build_stages(EFFORTS["low"])) == 1
    with pytest.raises(InputError, match="damaged"):
        networks.build_stages(EFFORTS["medium"])
