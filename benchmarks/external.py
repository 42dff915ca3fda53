"""Run a peer library in a worker process, under another Python version or with other packages.

The worker runs this module too, so it uses only the standard library and Python 3.13 syntax.
"""

import copy
import os
import pickle
import subprocess
import sys
import time
import weakref
from pathlib import Path


class ExternalJob:
    """The job that `setup(*arguments)` returns, in a worker that lives as long as this object.

    uv finds or installs `python` and `packages`. `setup` is pickled by name, so the worker must be
    able to import its module: see `external_peers`. Arguments and results must be built-in types.
    """

    def __init__(self, setup, *arguments, python: str, packages: list[str]):
        from uv import find_uv_bin

        command = [find_uv_bin(), "run", "--quiet", "--no-project", "--isolated"]
        command += [f"--python={python}", *(f"--with={package}" for package in packages)]
        self._process = subprocess.Popen(
            [*command, "python", "-m", __name__],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        weakref.finalize(self, self._process.communicate)  # Closes stdin, which ends the worker.
        self._description = f"{', '.join(packages)} on Python {python}"
        self._name = None
        self._send_request((setup, arguments))

    def __getitem__(self, name: str) -> "ExternalJob":  # noqa: UP037
        """Select one job, if `setup` returned a dict of them."""
        selected = copy.copy(self)
        vars(selected).update(_name=name, _owner=self)  # The owner keeps the worker alive.
        return selected

    def __call__(self):
        """Run the job and return its result."""
        return self._send_request(("result", self._name))

    def measure_duration(self) -> float:
        """Run the job, and return the seconds that the worker measured."""
        return self._send_request(("duration", self._name))

    def _send_request(self, request):
        try:
            _write_message(request, self._process.stdin)
            return pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError) as error:
            message = f"The worker for {self._description} exited. Its error is on stderr."
            raise RuntimeError(message) from error


def _write_message(message, stream) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _serve_requests() -> None:
    requests = sys.stdin.buffer
    with os.fdopen(os.dup(1), "wb") as responses:
        os.dup2(2, 1)  # Anything that the peer prints goes to stderr.
        setup, arguments = pickle.load(requests)
        jobs = setup(*arguments)
        _write_message(None, responses)
        while requests.peek(1):
            request, name = pickle.load(requests)
            job = jobs if name is None else jobs[name]
            if request == "result":
                _write_message(job(), responses)
            else:
                start = time.perf_counter()
                job()
                _write_message(time.perf_counter() - start, responses)


if __name__ == "__main__":
    _serve_requests()
