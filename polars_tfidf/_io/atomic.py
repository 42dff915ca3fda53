"""Atomic replacement of a local or remote file, and cleanup after killed writers."""

import os
import re
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from polars_tfidf._io.urls import FilePath, Url

if sys.platform != "win32":  # Windows needs no lock: it cannot delete an open file.
    import fcntl

_TEMPORARY_NAME = re.compile(r"\.(.*)\.([0-9a-f]{32})\.tmp", re.DOTALL)


@contextmanager
def write_atomically(target: FilePath) -> Iterator[FilePath]:
    """Yield the path to write to. `target` changes only if the block succeeds."""
    if isinstance(target, Url) and target.is_object_store:
        yield target
        return
    check_writable(target := target.resolve())
    with ExitStack() as stack:
        while True:
            temporary = generate_temporary_path(target)
            stack.callback(_discard_file, temporary)
            if isinstance(temporary, Url):
                break
            temporary.touch(0o600 if target.exists() else 0o666)
            with suppress(FileNotFoundError):
                file = stack.enter_context(temporary.open("rb+"))
                with suppress(OSError):  # Without lock support, cleanup skips the file too.
                    if sys.platform != "win32":
                        fcntl.flock(file, fcntl.LOCK_EX)
            if temporary.exists():  # A concurrent cleanup can remove it before it is locked.
                break
        yield temporary
        if isinstance(temporary, Path):
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()
        replace_file(temporary, target)


def check_writable(target: FilePath) -> None:
    """Raise unless `target` can be created or overwritten. A rename would ignore its mode."""
    if isinstance(target, Url):
        if target.get_info().get("type") == "directory":
            raise IsADirectoryError(f"Cannot write {target}: it is a directory. Name a file.")
    elif not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: its directory does not exist. Create it.")
    elif target.exists() and not target.is_file():
        error_type = IsADirectoryError if target.is_dir() else OSError
        raise error_type(f"Cannot write {target}: it is not a regular file. Name a file.")
    # `access` is always true for root, so the mode is checked too.
    elif target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {target}: it is read-only. Change its mode or path.")


def replace_file(source: FilePath, target: FilePath) -> None:
    """Move `source` over `target`. A local `target` keeps its group and mode."""
    if isinstance(source, Url):
        assert isinstance(target, Url)
        source.replace(target)
        return
    assert isinstance(target, Path)
    with suppress(FileNotFoundError):
        status = target.stat()
        with suppress(PermissionError, AttributeError):  # Only members may set a group.
            os.chown(source, -1, status.st_gid)
        source.chmod(status.st_mode & 0o777)
    source.replace(target)


def generate_temporary_path(target: FilePath) -> FilePath:
    """Return a unique sibling of `target`. The UUID in its name records the creation time."""
    match = _TEMPORARY_NAME.fullmatch(target.name)  # A staged output keeps its final name's prefix.
    prefix = _shorten_name(match[1] if match else target.name)
    return target.parent / f".{prefix}.{uuid.uuid7().hex}.tmp"


def remove_stale_files(directory: FilePath, names: Iterable[str], timeout: float = 3600) -> None:
    """Remove temporary files of `names`: local if unlocked, remote after `timeout` seconds."""
    prefixes = set(map(_shorten_name, names))
    with suppress(OSError):  # Write permission does not imply permission to list.
        for path in directory.iterdir():
            if not ((match := _TEMPORARY_NAME.fullmatch(path.name)) and match[1] in prefixes):
                continue
            key = uuid.UUID(match[2])
            if isinstance(path, Path):
                with suppress(OSError), path.open("rb+") as file:
                    if sys.platform == "win32":
                        file.close()
                    else:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()
            elif not timeout or key.version != 7 or key.time / 1000 + timeout <= time.time():
                _discard_file(path)


def _discard_file(path: FilePath) -> None:
    with suppress(OSError):
        path.unlink(missing_ok=True)


def _shorten_name(name: str) -> str:
    """Return the first 100 bytes of `name` without glob characters, which fsspec's `mv` expands."""
    return re.sub(r"[*?[]", "_", name.encode(errors="ignore")[:100].decode(errors="ignore"))
