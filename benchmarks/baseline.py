"""The package as it was at a commit, to time beside the working tree in one process."""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

_ROOT = Path(__file__).parent.parent
_DIRECTORY = tempfile.TemporaryDirectory()


def import_baseline(commit: str):
    """It is imported under another name, so that the two share no module."""
    for name in _run_git("ls-tree", "-r", "--name-only", commit, "polars_tfidf").splitlines():
        path = Path(_DIRECTORY.name, _rename_package(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_rename_package(_run_git("show", f"{commit}:{name}")), encoding="utf-8")
    sys.path.append(_DIRECTORY.name)
    return importlib.import_module(_rename_package("polars_tfidf"))


def _rename_package(text: str) -> str:
    return text.replace("polars_tfidf", "baseline_tfidf")


def _run_git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=_ROOT, encoding="utf-8")
