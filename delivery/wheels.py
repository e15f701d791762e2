"""Downloads the pinned wheels for a Pi, and checks that all of their dependencies are pinned."""

import subprocess
import sys
import zipfile
from email.parser import BytesParser
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename


class Platform(NamedTuple):
    python: str
    glibc_minor: int  # the newest manylinux_2_N tag that it accepts, or 0 if its pip supports none

    def format_pip_options(self) -> list[str]:
        tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, self.glibc_minor + 1))]
        platforms = [f"--platform={tag}_aarch64" for tag in tags]
        return [*platforms, f"--python-version={self.python}", "--only-binary=:all:", "--no-deps", "--quiet"]

    def select_requirements(self, lines: list[str]) -> list[Requirement]:
        """Return the requirements in `lines` that apply to this platform. pip would evaluate markers for the host."""
        environment = {"python_version": self.python, "python_full_version": f"{self.python}.0", "extra": ""}
        environment |= {"platform_machine": "aarch64", "platform_system": "Linux", "sys_platform": "linux"}
        requirements = [Requirement(line) for line in lines if line.strip() and not line.startswith("#")]
        return [entry for entry in requirements if not entry.marker or entry.marker.evaluate(environment)]


REFEREE, BOOKWORM, TRIXIE = Platform("3.8", 0), Platform("3.11", 36), Platform("3.13", 41)


def download_wheels(
    requirements: str, platform: Platform, directory: Path, pins_platform: Platform | None = None
) -> list[Path]:
    """Download the wheels for `platform` into `directory`, at the versions that `pins_platform` would select."""
    pins = [
        f"{pin.name}{pin.specifier}"
        for pin in (pins_platform or platform).select_requirements(requirements.splitlines())
    ]
    subprocess.run(
        [sys.executable, "-m", "pip", "download", f"-d{directory}", *platform.format_pip_options(), *pins], check=True
    )
    return sorted(directory.glob("*.whl"))


def find_unmet_requirements(wheels: list[Path], platform: Platform) -> list[str]:
    versions = dict(parse_wheel_filename(wheel.name)[:2] for wheel in wheels)
    errors = []
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            name = next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            metadata = BytesParser().parsebytes(archive.read(name))
        for requirement in platform.select_requirements(metadata.get_all("Requires-Dist", [])):
            version = versions.get(canonicalize_name(requirement.name))
            if version is None or version not in requirement.specifier:
                errors.append(f"{wheel.name} needs {requirement.name}{requirement.specifier}")
    return errors
