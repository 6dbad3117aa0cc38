"""Set up .venv in the checkout and run the demo or the tests: python3 scripts/run.py demo|test [ARGUMENTS]"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python")
TASKS = {
    "demo": (".", ["edf_audit", "demo"]),
    "test": (".[test,study,lint]", ["pytest", "--numprocesses", "auto"]),
}


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    requirement, command = TASKS[sys.argv[1]]
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print("Installing into .venv", file=sys.stderr)
    install = [PYTHON, "-m", "pip", "install", "--quiet"]
    failed = subprocess.call([*install, "--editable", requirement], cwd=ROOT)
    if sys.argv[1] == "test" and sys.version_info >= (3, 15):  # the tests fit pyGAM, which works past its cap
        forced = ["--ignore-requires-python", "--no-deps", "pygam>=0.12", "progressbar2", "python-utils"]
        failed = failed or subprocess.call([*install, *forced])
    return failed or subprocess.call([PYTHON, "-m", *command, *sys.argv[2:]], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
