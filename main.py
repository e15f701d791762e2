"""The entry point of a signscout process. The organisers' own __main__.py is `import main; main.main()`."""

import os
import sys


def main() -> None:
    """Run the command line, and exit. A program that must continue calls `signscout.read` or `answer`."""
    from signscout.cli.main import run_and_exit

    run_and_exit(sys.argv[1:])


def _import_checkout() -> None:
    """Import this directory as `signscout`, whatever its name. A bundle instead has the package beside this file."""
    init_path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "__init__.py")
    if os.path.exists(init_path) and "signscout" not in sys.modules:
        from importlib.util import module_from_spec, spec_from_file_location

        spec = spec_from_file_location("signscout", init_path)
        assert spec and spec.loader
        sys.modules["signscout"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["signscout"])
        if getattr(sys.modules["__main__"].__spec__, "name", None) == "__main__":
            sys.modules["__main__"].__spec__ = None  # so that a spawned worker runs __main__.py, and imports this file


if not __package__:
    _import_checkout()
