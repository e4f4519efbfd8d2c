"""Set up .venv beside this file, then run the demo or the tests. It needs only Python 3.11 or newer.

python3 bootstrap.py demo [toonfit demo's options]
python3 bootstrap.py test [pytest's options]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
TASKS = {"demo": (".", ["toonfit", "demo"]), "test": (".[dev]", ["pytest"])}  # what to install, and what to run


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        print(__doc__, file=sys.stderr)
        return 2
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is the one that old Pythons meet)
        sys.exit(f"toonfit needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    requirement, command = TASKS[sys.argv[1]]
    if not any(SCRIPTS.glob("pip*")):
        venv.create(SCRIPTS.parent, with_pip=True, symlinks=os.name != "nt")

    print(f"Installing toonfit in {SCRIPTS.parent}. The first time takes a few minutes.", flush=True)
    # Strict mode links the source folders into one package, which is how mypy and editors find them.
    editable = ["--editable", requirement, "--config-settings", "editable_mode=strict"]
    status = _module("pip", "install", "--quiet", "--disable-pip-version-check", *editable) or _module(
        *command, *sys.argv[2:]
    )
    if not status and sys.argv[1] == "demo":
        print(f"To use it on your own pictures: {SCRIPTS / 'toonfit'} run DRAWINGS PHOTOS -o OUT")
    return status


def _module(*arguments: str) -> int:
    return subprocess.call([SCRIPTS / "python", "-m", *arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
