"""Timing, peak memory and tables."""

import math
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.external import ExternalJob


def time_interleaved(jobs: dict, seconds: float = 4, rounds: int = 9) -> dict[str, float]:
    """The best time of each job. They alternate, so that machine noise affects all equally.

    From the second round on, timing ends once a job has had `seconds`.
    """
    times = {name: [] for name in jobs}
    for round_count in range(1, rounds + 1):
        for name, job in jobs.items():
            times[name].append(_time_call(job))
        if round_count > 1 and max(map(sum, times.values())) > seconds:
            break
    return {name: min(durations) for name, durations in times.items()}


def _time_call(job) -> float:
    if isinstance(job, ExternalJob):  # Its worker's time excludes the communication.
        return job.measure_duration()
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def measure_in_subprocess(function, *arguments) -> tuple[float, float]:
    """Seconds and peak megabytes of a call in a new process. The memory needs Linux."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_call, function, arguments).result()


def _measure_call(function, arguments) -> tuple[float, float]:
    # Unlike getrusage, VmHWM does not inherit the parent's peak.
    return _time_call(lambda: function(*arguments)), get_resident_megabytes("VmHWM")


def get_resident_megabytes(field: str = "VmRSS") -> float:
    status = Path("/proc/self/status")
    if not status.exists():
        return math.nan
    return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def format_speedup(job, peer, calls: int = 1, digits: int = 1, **limits) -> str:
    """Our time for one of `calls`, and how many times faster than the peer that is."""
    times = time_interleaved({"polars_tfidf": job, "peer": peer}, **limits)
    seconds = times["polars_tfidf"]
    return f"{format_duration(seconds / calls)}, **{times['peer'] / seconds:.{digits}f}×**"
