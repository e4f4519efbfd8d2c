"""The project's structure: one-way imports, a light start, and a public API that resolves."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import typer.main
from scenery import python

import toonfit
from toonfit.cli import build_app

ROOT = Path(__file__).parents[1]
# From the bottom up. A module may import from its own level and those below.
LEVELS = [
    {"base"},
    {"features"},
    {"landmarks"},
    {"inference"},
    {"transfer", "recognition"},
    {"progress", "parallel"},
    {"io"},
    {"store"},
    {"viz"},
    {"pipeline", "exports", "evaluation", "classify", "search", "regions", "sketch"},
    {"cli", "review"},
    {"__main__"},
]
LEVEL_OF = {package: level for level, packages in enumerate(LEVELS) for package in packages}
SOURCE_FOLDERS = ("base", "features", "landmarks", "inference", "transfer", "recognition", "app")
MOST_LOOSE_MODULES = 8


@cache
def modules():
    """The syntax tree of each source module, by its name within toonfit."""
    paths = [path.relative_to(ROOT) for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.py")]
    names = [".".join(path.with_suffix("").parts).removeprefix("app.").removesuffix(".__init__") for path in paths]
    return {name: ast.parse((ROOT / path).read_text("utf-8")) for name, path in zip(names, paths, strict=True)}


def imported_by(tree):
    """The modules of toonfit that a module imports anywhere: also in functions and under TYPE_CHECKING."""
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports must be absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for name in (name.removeprefix("toonfit.") for name in names if name.startswith("toonfit.")):
            if name in toonfit.__all__ and name not in modules():
                name = f"{getattr(toonfit, name).__module__}.{name}".removeprefix("toonfit.")
            yield from [module for module in (name, name.rpartition(".")[0]) if module in modules()][:1]


def package_of(module):
    return module.partition(".")[0]


def commands_in(group, path=()):
    for name, command in group.commands.items():
        yield (*path, name)
        if hasattr(command, "commands"):
            yield from commands_in(command, (*path, name))


def test_imports_run_one_way():
    assert {package_of(name) for name in modules()} - {"__init__"} == LEVEL_OF.keys()
    upward = [
        f"{name} imports {other}"
        for name, tree in modules().items()
        for other in imported_by(tree)
        if LEVEL_OF[package_of(other)] > LEVEL_OF[package_of(name)]
    ]
    assert not upward, "\n".join(upward)


def test_imports_form_no_cycle():
    TopologicalSorter({name: set(imported_by(tree)) for name, tree in modules().items()}).prepare()  # or CycleError


def test_imports_in_functions_and_for_types_are_seen():
    code = "if TYPE_CHECKING:\n  from toonfit.base import arrays\ndef f():\n  from toonfit import ToonfitError"
    assert set(imported_by(ast.parse(code))) == {"base.arrays", "base.errors"}


def test_app_has_few_loose_modules():
    assert len(list((ROOT / "app").glob("*.py"))) <= MOST_LOOSE_MODULES


def test_each_class_name_is_defined_once():
    homes = defaultdict(list)
    for name, tree in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(name)
    assert not {name: where for name, where in homes.items() if len(where) > 1}


def test_help_imports_nothing_heavy():
    code = (
        "import atexit, sys, toonfit.cli\n"
        "atexit.register(lambda: print(sorted({'numpy', 'cv2', 'PIL', 'rich'} & sys.modules.keys())))\n"
        "toonfit.cli.main()"
    )
    output = python(code, "--help").stdout
    assert "localize" in output and output.endswith("[]\n")


@pytest.mark.parametrize("path", list(commands_in(typer.main.get_command(build_app()))), ids=" ".join)
def test_each_command_has_an_example_in_its_help(command, path):
    status, output, _ = command(*path, "--help")
    assert status == 0 and f"toonfit {' '.join(path)}" in output.partition("Example")[2]


@pytest.mark.parametrize("name", toonfit.__all__)
def test_each_public_name_loads(name):
    assert getattr(toonfit, name).__name__.endswith(name)
