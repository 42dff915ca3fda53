"""Set up .venv in this clone, then run the example or the tests, or build the manual.

python3 run.py example [FILE COLUMN]
python3 run.py test [PYTEST OPTIONS]
python3 run.py docs [SPHINX OPTIONS]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Every page is read afresh, so that no warning hides in the cache of an earlier build.
SPHINX = ["-m", "sphinx", "--quiet", "--fresh-env", "--fail-on-warning", "--conf-dir", "docs"]
TASKS = {
    "example": ("[example]", None, [ROOT / "examples" / "keywords.py"]),
    "test": ("[test]", ROOT, ["-m", "pytest", "-q", "-n", "2"]),
    "docs": ("[docs]", ROOT, [*SPHINX, "--doctree-dir", "build/doctrees", ".", "build/site"]),
}
MIN_PYTHON = (3, 15)

if __name__ == "__main__":
    if sys.version_info < MIN_PYTHON:
        sys.exit(
            "polars_tfidf needs Python 3.15 or later, and this is Python "
            + sys.version.split()[0]
            + ". Install it, then run: python3.15 run.py"
        )
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extras, working_directory, command = TASKS[sys.argv[1]]
    check_version = [PYTHON, "-c", f"import sys; sys.exit(sys.version_info < {MIN_PYTHON})"]
    if not PYTHON.exists() or subprocess.call(check_version):
        venv.create(ROOT / ".venv", clear=True, with_pip=True)
    print("Installing into .venv ...", file=sys.stderr)
    install = [PYTHON, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e"]
    status = subprocess.call([*install, f".{extras}"], cwd=ROOT)
    status = status or subprocess.call([PYTHON, *command, *sys.argv[2:]], cwd=working_directory)
    if sys.argv[1] == "docs" and status == 0:
        print("Open", (ROOT / "build" / "site" / "index.html").as_uri())
    sys.exit(status)
