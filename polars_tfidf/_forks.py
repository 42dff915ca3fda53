"""Detection of forked processes, in which a Polars query would deadlock."""

import os
from pathlib import Path

_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC, among the flags in /proc/self/stat.
_IMPORT_THREAD = b"polars-ooc"  # Importing Polars starts it. No query waits for it.
_POOL_THREADS = (b"polars-", b"async-exec", b"tokio-", b"rayon-")  # A first query starts these.


def _read_thread_names(process: int | str) -> list[bytes]:
    """Return the thread names of `process`, or [] if /proc is unavailable."""
    try:
        return [path.read_bytes() for path in Path(f"/proc/{process}/task").glob("*/comm")]
    except OSError:
        return []


def _has_started_no_pool(thread_names: list[bytes]) -> bool:
    """Return whether these are the threads of a process in which Polars has run no query."""
    pool_names = (name for name in thread_names if not name.startswith(_IMPORT_THREAD))
    return bool(thread_names) and not any(name.startswith(_POOL_THREADS) for name in pool_names)


def _can_polars_run_at_import() -> bool:
    """Return False if this process is a fork of one that may have used Polars."""
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    except OSError:
        return True
    if not flags & _FORKED_WITHOUT_EXEC:
        return True
    # No thread survives a fork, so the process that has this one is the one that imported Polars.
    if any(name.startswith(_IMPORT_THREAD) for name in _read_thread_names("self")):
        return True
    names = _read_thread_names(os.getppid())
    return any(name.startswith(_IMPORT_THREAD) for name in names) and _has_started_no_pool(names)


# In any other process, a query would wait forever for threads that the fork did not copy.
_process_with_polars = os.getpid() if _can_polars_run_at_import() else None
_is_fork_safe = False


def _record_fork_safety() -> None:
    global _is_fork_safe
    _is_fork_safe = not is_forked_process() and _has_started_no_pool(_read_thread_names("self"))


def _register_child_process() -> None:
    """Allow queries in a fork of a process that only imported Polars, such as a "forkserver"."""
    global _process_with_polars
    _process_with_polars = os.getpid() if _is_fork_safe else None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_record_fork_safety, after_in_child=_register_child_process)


def is_forked_process() -> bool:
    return os.getpid() != _process_with_polars


def check_not_forked() -> None:
    if is_forked_process():
        raise RuntimeError(
            "This process is a fork of one that had used Polars, so a query would deadlock. "
            'Start workers with "spawn" or with joblib\'s default backend, or use Polars only '
            "after the fork."
        )
