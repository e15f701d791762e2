"""Imports follow the layer order and have no cycles."""

import ast
import graphlib

import pytest

from signscout.tests.support import ROOT

# A module may import only from its own row and the rows below it. Packages in one row are independent.
LAYERS = [
    ["delivery"],
    ["__main__"],
    ["main"],
    ["cli"],
    ["sensors"],
    ["api_index", "api_watch"],
    ["api"],
    ["power"],
    ["model.finetune"],
    ["evaluate", "quantize"],
    ["live"],
    ["stock"],
    ["catalog"],
    ["report"],
    ["scanning"],
    ["model"],
    ["query"],
    ["formats"],
    ["pipeline.video_scan"],
    ["pipeline.scan"],
    ["pipeline.barcodes"],
    ["pipeline.tracking"],
    ["pipeline.vision"],
    ["pipeline.video"],
    ["pipeline"],
]
SOURCES = [
    path.relative_to(ROOT)
    for path in [
        *ROOT.glob("*.py"),
        *(path for init_file in ROOT.glob("[a-z]*/__init__.py") for path in init_file.parent.rglob("*.py")),
    ]
]
MODULES = {".".join(path.with_suffix("").parts).removesuffix(".__init__"): path for path in SOURCES}


def list_imports(module):
    names = set()
    for node in ast.walk(ast.parse((ROOT / MODULES[module]).read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                qualified_name = f"{node.module}.{alias.name}"
                names.add(qualified_name if qualified_name.removeprefix("signscout.") in MODULES else node.module)
        elif isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
    return names


def list_internal_imports(module):
    return {name.removeprefix("signscout.") for name in list_imports(module) if name.startswith("signscout.")}


def find_layer(module):
    rows = [(name, row) for row, names in enumerate(LAYERS) for name in names if f"{module}.".startswith(f"{name}.")]
    return max(rows, key=lambda row: len(row[0]))


def test_modules_import_only_from_lower_layers():
    pairs = [
        (module, imported) for module in MODULES.keys() - {"__init__"} for imported in list_internal_imports(module)
    ]
    assert len(pairs) > 100
    crossing = [(importer, imported) for importer, imported in pairs if find_layer(importer) != find_layer(imported)]
    assert [
        (importer, imported) for importer, imported in crossing if find_layer(imported)[1] <= find_layer(importer)[1]
    ] == []


def test_the_import_graph_has_no_cycles():
    assert len(
        list(graphlib.TopologicalSorter({name: list_internal_imports(name) for name in MODULES}).static_order())
    ) == len(MODULES)


@pytest.mark.parametrize("module", [name for name in MODULES if name.startswith("pipeline")])
def test_the_pipeline_needs_no_torch(module):
    assert not any(name.startswith("torch") for name in list_imports(module))


def find_transitive_imports(module):
    modules, pending = set(), [module]
    while pending:
        modules.add(name := pending.pop())
        pending += list_internal_imports(name) - modules
    return modules


@pytest.mark.parametrize("module", ["cli.read", "cli.doctor", "cli.profile", "api"])
def test_scanning_a_file_needs_neither_the_index_nor_the_stock_check(module):
    assert [name for name in find_transitive_imports(module) if name.startswith(("catalog", "stock"))] == []


def test_features_scan_files_only_through_the_scanning_module():
    features = [name for name in MODULES if name.startswith(("cli.", "api", "catalog.", "stock."))]
    assert [name for name in features if "pipeline.video_scan" in list_internal_imports(name)] == []


def test_each_test_directory_mirrors_a_package():
    directories = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").rglob("test_*.py")}
    assert [directory for directory in directories if not (ROOT / directory / "__init__.py").exists()] == []
