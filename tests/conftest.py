import logging
import os
import runpy
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the CLI does: idle BLAS threads spin, and double the CPU time
# Test this checkout, whichever signscout is installed.
runpy.run_path(str(Path(__file__).parent.parent / "main.py"))

from signscout.model.weights import load_networks
from signscout.tests.support import ROOMS, encode_video, render_rooms_flight

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("seeded")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="session", autouse=True)
def _isolate_session(tmp_path_factory):
    """Session-scoped, so that it also applies to the fixtures that a module shares."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SIGNSCOUT_METER", raising=False)
        patch.delenv("SIGNSCOUT_EFFORT", raising=False)
        patch.setenv("SIGNSCOUT_CACHE", str(tmp_path_factory.mktemp("cache")))  # a downloaded model changes results
        patch.setattr("signscout.cli.scan_job.process_time", lambda: 0.0)  # exclude earlier tests' CPU time
        yield


@pytest.fixture(autouse=True)
def _isolate_test(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIGNSCOUT_CACHE", str(tmp_path / "cache"))
    yield
    log = logging.getLogger("signscout")  # undo the CLI's logging configuration
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def networks():
    return load_networks("onnx")


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """A case directory: three room signs in nine seconds, with a keyframe each second."""
    directory = tmp_path_factory.mktemp("rooms")
    encode_video(directory / "video.mp4", render_rooms_flight())
    (directory / "questions.txt").write_text("; ".join(ROOMS))
    (directory / "truth.txt").write_text(" ".join(f"{key}: {' '.join(words or '-')};" for key, words in ROOMS.items()))
    return directory


@pytest.fixture
def inputs(case):
    return case / "video.mp4", case / "questions.txt"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def browse(browser):
    """Opens a file in a new browser context. The test fails on a page error, or on any request but for a video."""
    contexts, errors = [], []

    def open_page(path="report.html", **device):
        contexts.append(browser.new_context(**{"viewport": {"width": 1200, "height": 800}, **device}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        # A missing file is a video's, or else its request is an error too.
        page.on("console", lambda message: "ERR_FILE_NOT_FOUND" in message.text or errors.append(message.text))
        page.on("request", lambda request: request.resource_type in ("document", "media") or errors.append(request.url))
        page.goto(Path(path).absolute().as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
