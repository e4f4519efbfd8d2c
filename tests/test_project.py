"""The project's structure: one-way imports, a light start, and a public API that resolves."""

import ast
from pathlib import Path

import pytest
import typer.main
from scenery import python

import toonfit
from toonfit.cli import build_app

ROOT = Path(__file__).parents[1]
LEVELS = {"features": 0, "landmarks": 1, "inference": 2, "transfer": 3, "recognition": 3}
APP_LEVEL = 4


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def commands_in(group, path=()):
    for name, command in group.commands.items():
        yield (*path, name)
        if hasattr(command, "commands"):
            yield from commands_in(command, (*path, name))


@pytest.mark.parametrize("layer", LEVELS)
def test_imports_run_one_way(layer):
    paths = list((ROOT / layer).rglob("*.py"))
    assert paths
    for path in paths:
        for name in imported_by(path):
            package, _, rest = name.partition(".")
            if package == "toonfit" and (other := rest.partition(".")[0]) != layer:
                assert LEVELS.get(other, APP_LEVEL) < LEVELS[layer], f"{path} imports {name}"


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
