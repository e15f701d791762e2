"""The referee's bundle, on both runtimes."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

from signscout.delivery import bundle, wheels
from signscout.delivery.modules import find_bundled_modules
from signscout.tests.support import ROOMS, ROOT, read_answer_file, run_process

# Imports every module of the unzipped bundle, with the installed package hidden, and prints the files that it loaded.
IMPORT_ALL = """
import importlib, pkgutil, sys
sys.path.insert(0, "solution")
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
import signscout
for module in pkgutil.walk_packages(signscout.__path__, "signscout."):
    print(importlib.import_module(module.name).__file__)
"""


def read_referee_pins(archive):
    return wheels.REFEREE.select_requirements(archive.read("requirements.txt").decode().splitlines())


def test_bundle_runs_zipped_and_unzipped_from_a_read_only_directory(inputs):
    bundle.build_bundle(Path("solution.pyz"))
    shutil.unpack_archive("solution.pyz", "solution", "zip")
    subprocess.run(["chmod", "-R", "a-w", "solution"], check=True)
    for entry in ("solution.pyz", "solution/"):
        assert run_process(*inputs, "--report", "report.html", "-o", "out.txt", entry=entry).returncode == 0
        assert read_answer_file("out.txt") == ROOMS
        os.remove("out.txt")
        result = run_process("profile", *inputs, "--meter", "estimate", "--runs", 1, "--min-seconds", 0.1, entry=entry)
        assert result.returncode == 0, result.stderr
    subprocess.run(["chmod", "-R", "u+w", "solution"], check=True)
    assert Path("solution/requirements.txt").read_text() == (ROOT / "requirements-pi.txt").read_text()


def test_bundle_is_closed_under_its_imports_and_names_a_missing_command(inputs):
    bundle.build_bundle(Path("solution.pyz"))
    shutil.unpack_archive("solution.pyz", "solution", "zip")
    result = subprocess.run([sys.executable, "-c", IMPORT_ALL], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    paths = [Path(line).absolute() for line in result.stdout.splitlines()]
    assert len(paths) == len(find_bundled_modules("onnx")) - 1  # all but the top package
    assert all(path.is_relative_to(Path("solution").absolute()) for path in paths)
    assert run_process("doctor", entry="solution/").returncode == 0
    assert "LIBRARY" in run_process("read", inputs[0], "--end", 1, entry="solution/").stdout
    result = run_process("index", inputs[0], entry="solution/")
    assert (result.returncode, "`signscout index` is not in the Pi's bundle" in result.stderr) == (2, True)


def test_every_bundled_module_is_valid_python_3_8():
    paths = sorted({ROOT / "main.py", ROOT / "__main__.py", *find_bundled_modules("torch")})
    for path in paths:
        ast.parse(path.read_bytes(), path, feature_version=(3, 8))
    # ruff also detects newer f-string syntax, and FA102 detects annotations that 3.8 would fail to evaluate.
    ruff = Path(sys.executable).with_name("ruff")
    options = "--isolated", "--no-cache", "--target-version=py38", "--select=FA102"
    result = subprocess.run([ruff, "check", *options, *paths], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_ruff_targets_python_3_8_for_every_bundled_module():
    targets = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["ruff"]["per-file-target-version"]
    globs = [re.split("[{}]", pattern.removeprefix("./")) for pattern, target in targets.items() if target == "py38"]
    patterns = [prefix + choice + suffix for prefix, choices, suffix in globs for choice in choices.split(",")]
    names = [path.relative_to(ROOT).as_posix() for path in find_bundled_modules("torch")]
    assert [name for name in names if not any(fnmatch(name, pattern) for pattern in patterns)] == []


@pytest.mark.parametrize(("runtime", "absent"), [("onnx", ("torch", ".pt")), ("torch", ("onnx",))])
def test_bundle_omits_other_commands_their_libraries_and_the_other_runtime(runtime, absent):
    bundle.build_bundle(Path("solution.pyz"), runtime=runtime)
    with zipfile.ZipFile("solution.pyz") as archive:
        listing = "\n".join(archive.namelist() + [pin.name for pin in read_referee_pins(archive)])
    absent += ("train", "synth", "quantize", "evaluate", "tests", "catalog/", "stock/", "biip", "pi-heif")
    assert [name for name in absent if name in listing] == []
    assert not any(name.startswith("pillow") for name in listing.splitlines())


def test_bundle_builds_without_libraries_and_runs_under_the_organisers_main(inputs):
    command = [sys.executable, "-S", "-m", "delivery.bundle", Path("solution.pyz").absolute()]
    subprocess.run(command, cwd=ROOT, check=True)
    shutil.unpack_archive("solution.pyz", "solution", "zip")
    Path("solution/__main__.py").write_text("import main\nmain.main()\n")
    assert run_process(*inputs, entry="solution/").returncode == 0
    assert read_answer_file() == ROOMS


@pytest.mark.parametrize(("runtime", "name"), [("onnx", "recognizer.onnx"), ("torch", "recognizer.json")])
def test_custom_weights_are_bundled_without_libraries_unless_they_are_invalid(runtime, name):
    def build_with_weights(data):
        path.write_bytes(data)
        command = [sys.executable, "-S", "-m", "delivery.bundle", Path("custom.pyz").absolute(), "--runtime", runtime]
        return subprocess.run([*command, "--weights", path.parent], cwd=ROOT, capture_output=True, text=True)

    path = Path(shutil.copytree(ROOT / "model/weights", "my weights"), name).absolute()
    original = path.read_bytes()
    mismatch = (original.replace(b"XYZ012", b"ZYX012"), "its alphabet" if runtime == "torch" else "checksum")
    for data, expected_message in ((original[: len(original) // 2], "damaged"), mismatch):
        result = build_with_weights(data)
        assert (result.returncode, expected_message in result.stderr, Path("custom.pyz").exists()) == (2, True, False)
    card = path.with_suffix(".json")
    path.write_bytes(original)
    card.write_bytes(custom_card := card.read_bytes().replace(b"multiply_adds", b"MULTIPLY_ADDS"))
    assert build_with_weights(path.read_bytes()).returncode == 0
    with zipfile.ZipFile("custom.pyz") as archive:
        assert archive.read("signscout/model/weights/recognizer.json") == custom_card


def test_unzipped_bundle_compiles_none_of_its_modules(inputs):
    bundle.build_bundle(Path("solution.pyz"), pythons=[[sys.executable]])
    shutil.unpack_archive("solution.pyz", "solution", "zip")
    log_lines = run_process(*inputs, entry="solution/", python=["-v"], PYTHONPYCACHEPREFIX="").stderr.splitlines()
    imports = [line for line in log_lines if line.startswith("# code object from") and "solution/" in line]
    assert len(imports) > 40
    assert all(".pyc" in line for line in imports)
    assert read_answer_file() == ROOMS


def test_bundle_uses_its_built_in_effort_and_runtime(inputs):
    bundle.build_bundle(Path("solution.pyz"), "normal", "torch")
    result = run_process(*inputs, entry="solution.pyz", python=["-X", "importtime"])
    assert read_answer_file() == ROOMS
    assert " 55 frames decoded" in result.stderr  # the main command's own default, medium, decodes 9
    assert "onnxruntime" not in result.stderr


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_only_a_bundle_for_the_wt310_pins_its_driver_and_no_pin_is_duplicated(runtime):
    names = {}
    for meter in ("none", "wt310"):
        lines = bundle.format_requirements(runtime, meter).splitlines()
        names[meter] = [pin.name for pin in wheels.REFEREE.select_requirements(lines)]
    assert {"PyVISA", "PyVISA-py", "pyserial", "pyusb"} <= set(names["wt310"]) - set(names["none"])
    assert len(names["wt310"]) == len(set(names["wt310"]))


def test_unpinned_dependency_is_reported():
    with zipfile.ZipFile("tool-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool-1.0.dist-info/METADATA", 'Requires-Dist: extra; python_version < "3.9"\n')
    paths = list(Path().glob("*.whl"))
    assert wheels.find_unmet_requirements(paths, wheels.REFEREE) == ["tool-1.0-py3-none-any.whl needs extra"]
    assert wheels.find_unmet_requirements(paths, wheels.TRIXIE) == []
