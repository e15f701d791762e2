"""The sensor tools are independent of the OCR code and of each other."""

import shlex
import sys
import zipfile
from pathlib import Path

import pytest

from signscout.cli.main import SENSORS
from signscout.delivery import bundle
from signscout.tests.support import run_command, run_process
from signscout.tests.test_layout import MODULES, list_internal_imports

SHARED_MODULES = {
    "pipeline.errors",
    "formats.files",
    "cli.terminal",
    "cli.tables",
    "cli.options",
    "cli.sensors",
    "sensors.arrays",
}


def get_component(module):
    package, name, *_ = f"{module}.".split(".")
    if package in ("cli", "sensors") and name in SENSORS:
        return name
    return "all sensors" if "sensors" in (package, name) else "ocr"


def test_ocr_code_imports_no_sensor_and_sensors_import_only_shared_modules():
    assert {get_component(module) for module in MODULES} == {*SENSORS, "all sensors", "ocr"}
    for module in MODULES:
        external_imports = {
            imported for imported in list_internal_imports(module) if get_component(imported) != get_component(module)
        }
        assert external_imports <= (set() if get_component(module) == "ocr" else SHARED_MODULES), module


def test_bundle_excludes_the_sensors_and_their_commands_report_it():
    bundle.build_bundle(Path("solution.pyz"))
    with zipfile.ZipFile("solution.pyz") as archive:
        assert [name for name in archive.namelist() if any(word in name for word in ("sensors", *SENSORS))] == []
    result = run_process(SENSORS[0], "in", "out", entry="solution.pyz")
    assert result.returncode == 2
    assert f"`signscout {SENSORS[0]}` is not in the Pi's bundle" in result.stderr


def test_missing_extra_prints_the_pip_install_command(monkeypatch, capsys):
    for name in [name for name in sys.modules if name.startswith("signscout.sensors.rotation")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert run_command("rotation", "in", "out") == 2
    message, _, install_command = capsys.readouterr().err.partition(", run ")
    assert "yaml, which is not installed" in message
    assert shlex.split(install_command)[:4] == [sys.executable, "-m", "pip", "install"]
    assert "PyYAML>=6" in shlex.split(install_command)


@pytest.mark.parametrize("sensor", SENSORS)
def test_main_help_lists_each_sensor_command(sensor, capsys):
    with pytest.raises(SystemExit):
        run_command("--help")
    assert f"\n  {sensor} " in capsys.readouterr().out
