"""Finds the modules that the bundle ships, by following the imports of its commands."""

import ast
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
_ENTRY_MODULES = ("cli.main", "cli.answer", "cli.read", "cli.doctor", "cli.profile")
_INDEX_MODULES = ("api_index", "catalog", "stock")  # the main command imports them only when its input is an index
_OFFLINE_MODULES = ("report.annotated_video", "report.draft_case")  # outputs of `read` that are for a workstation


def find_bundled_modules(runtime: str) -> list[Path]:
    """Return the source files that the bundle's commands can import on `runtime`, with their packages' __init__.py."""
    excluded = (*_INDEX_MODULES, *_OFFLINE_MODULES, *(["model.torch_runtime"] if runtime == "onnx" else []))
    excluded_prefixes = tuple(f"signscout.{name}." for name in excluded)
    paths, pending = set(), [f"signscout.{name}" for name in _ENTRY_MODULES]
    while pending:
        module = pending.pop()
        path = locate_module(module)
        if path and path not in paths and not f"{module}.".startswith(excluded_prefixes):
            paths.add(path)
            pending += [module.rpartition(".")[0], *_find_imports(ast.parse(path.read_bytes()))]
    return sorted(paths)


def locate_module(module: str) -> Path | None:
    """Return the source file of `module`, or None if that name is not a module of signscout."""
    package, *parts = module.split(".")
    candidates = (
        [ROOT.joinpath(*parts, "__init__.py"), ROOT / f"{'/'.join(parts)}.py"] if package == "signscout" else []
    )
    # On a case-insensitive file system, the class name `Sign` would otherwise match sign.py.
    return next((path for path in candidates if path.is_file() and module.islower()), None)


def _find_imports(node: ast.AST) -> Iterator[str]:
    """Yield each name that may be a module and that `node` imports at run time, inside functions too."""
    match node:
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=str(module), names=aliases):
            yield from (module, *(f"{module}.{alias.name}" for alias in aliases))
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _find_imports(child)
