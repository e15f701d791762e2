"""The wheel, the lock, the choice of interpreter and the doctor."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

from signscout.delivery import wheels
from signscout.delivery.pythons import copy_checkout
from signscout.formats.extras import read_extras
from signscout.model import weights
from signscout.tests.support import ROOMS, ROOT, read_answer_file, run_command, run_process

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
REQUIREMENTS = PYPROJECT["project"]["dependencies"] + [
    line for lines in read_extras().values() for line in lines if not line.startswith("signscout")
]


def test_installed_wheel_runs_the_main_command_and_adds_only_its_package(inputs):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target=site"]
    subprocess.run([*install, copy_checkout(Path("source").absolute())], check=True)
    assert [name for name in sorted(os.listdir("site")) if "dist-info" not in name] == ["bin", "signscout"]
    assert (
        run_process(*inputs, "--report", "report.html", entry="site/bin/signscout", PYTHONPATH="site").returncode == 0
    )
    assert read_answer_file() == ROOMS
    assert run_process("doctor", entry="site/bin/signscout", PYTHONPATH="site").returncode == 0
    Path("site/zxingcpp.py").write_text("raise ModuleNotFoundError(name='zxingcpp')")
    message = run_process("read", inputs[0], "--barcodes", entry="site/bin/signscout", PYTHONPATH="site").stderr
    assert '-m pip install "zxing-cpp>=' in message


def test_pyproject_lists_every_package():
    top_level = [path.parent for path in ROOT.glob("*/__init__.py") if path.parent.name not in ("delivery", "tests")]
    directories = [path.parent.relative_to(ROOT) for package in top_level for path in package.rglob("__init__.py")]
    expected = {".".join(["signscout", *directory.parts]) for directory in [Path(), *directories]}
    assert set(PYPROJECT["tool"]["setuptools"]["packages"]) == expected


@pytest.mark.parametrize("python", ["3.11", "3.13", "3.14"])
def test_lock_satisfies_pyproject_and_agrees_with_the_bundles_pins(python):
    def read_pins(name):
        text = (ROOT / name).read_text()
        assert "://" not in text and "\n-" not in text  # no package index
        pins = platform.select_requirements(text.splitlines())
        return {canonicalize_name(pin.name): str(pin.specifier)[2:] for pin in pins}

    platform = wheels.Platform(python, 0)
    lock = read_pins("constraints.txt")
    assert read_pins("requirements-pi.txt").items() <= lock.items(), "run `make lock`"
    for requirement in platform.select_requirements(REQUIREMENTS):
        version = lock.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"{requirement}: run `make lock`"


def test_notice_states_the_licence_of_every_dependency():
    names = {Requirement(line).name for line in REQUIREMENTS if line not in read_extras()["dev"]}
    notice = (ROOT / "NOTICE").read_text()
    assert [name for name in sorted(names) if not re.search(rf"(?im)^ +{name}  +\S", notice)] == []


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ({"python3": "3, 15", "python3.14": "3, 14", "python3.12": "3, 12"}, "python3.14"),
        ({"python3": "3, 13", "python3.11": "3, 11"}, "python3"),
        ({"python3": "3, 15", "python3.10": "3, 10"}, None),
    ],
)
def test_make_finds_the_newest_supported_interpreter(versions, expected):
    for name, version in versions.items():
        setup = f"import sys; sys.version_info = {version}; sys.executable = '{name}'; sys.modules['ensurepip'] = sys"
        Path(name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -c "{setup}; $2"\n')
        Path(name).chmod(0o755)
    for name in ("cut", "dirname"):
        Path(name).symlink_to(f"/usr/bin/{name}")
    result = subprocess.run([ROOT / "delivery/find-python"], env={"PATH": os.getcwd()}, capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == ((0, expected) if expected else (1, ""))


def test_manual_installs_only_extras_that_exist():
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
    extras = {extra for names in re.findall(r"pip install '\.\[(.*?)\]'", pages) for extra in names.split(",")}
    assert extras and extras <= read_extras().keys()


def test_only_heic_input_imports_pi_heif():
    Image.new("RGB", (64, 64)).save("photo.jpg")
    script = "import sys, signscout.cli.main as cli; cli.run_command_line(['read', 'photo.jpg'])"
    script += "; cli.run_command_line(['doctor']); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ("PIL.Image" in result.stdout.split(), "pi_heif" in result.stdout) == (True, False)


def test_doctor_passes_an_intact_installation_and_fails_damaged_weights(capsys, monkeypatch):
    assert run_command("doctor") == 0
    monkeypatch.setattr(weights, "read_weights_file", lambda *name: b"damaged")
    assert run_command("doctor") == 1
    assert "FAIL  weights" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "expected_status", "expected_message"), [("0x50005", 1, "now under"), ("0x80000", 0, "soft temperature")]
)
def test_doctor_reports_a_pis_throttling(flags, expected_status, expected_message, capsys, monkeypatch):
    Path("vcgencmd").write_text(f"#!/bin/sh\necho throttled={flags}\n")
    Path("vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    assert run_command("doctor") == expected_status
    assert expected_message in capsys.readouterr().out
