"""Reading and writing the whole content of a path, a URL or a binary file."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from polars_tfidf._io.atomic import remove_stale_files, write_atomically
from polars_tfidf._io.urls import FilePath, Url, redact_url

type PathLike = str | os.PathLike[str]
type FileTarget = PathLike | IO[bytes]
type FileSource = FileTarget | bytes
type StorageOptions = Mapping[str, Any] | None


def parse_path(name: PathLike, options: StorageOptions) -> FilePath:
    """Return `name` as a local path with `~` expanded, or as a URL."""
    if not isinstance(options, Mapping | None):
        raise TypeError(f"`storage_options` must be a dict, got {type(options).__name__}.")
    if not (scheme := re.match(r"([A-Za-z][\w+.:-]+):(//?)", text := os.fspath(name))):
        return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's fails on an unknown user.)
    if scheme[2] == "/":
        raise ValueError(f"A URL starts with {scheme[1]}://. Pass it as a str: Path drops a slash.")
    return Url.parse(text, options or {})


def check_options_are_used(options: StorageOptions, *paths: object) -> None:
    if options and not any(isinstance(path, Url) for path in paths):
        raise ValueError("`storage_options` requires a URL, such as s3://bucket/name. Omit it.")


def write_bytes(content: bytes, target: FileTarget, options: StorageOptions) -> None:
    """Write `content` to `target`, atomically if it is a path or a URL."""
    if isinstance(target, str) and target.endswith("/"):
        raise ValueError("The path must name a file, but it ends in a slash. Append a file name.")
    location = _parse_location(target, options, "write")
    if isinstance(location, Path | Url):
        path = location.resolve()
        if isinstance(path, Path) or not path.is_object_store:
            remove_stale_files(path.parent, [path.name])
        with write_atomically(path) as temporary:
            temporary.write_bytes(content)
    else:
        while content:  # An unbuffered file may accept only a prefix.
            content = content[location.write(content) or len(content) :]


def read_bytes(source: FileSource, options: StorageOptions) -> tuple[bytes, str]:
    """Return the content of `source`, and its name for error messages."""
    file = io.BytesIO(source) if isinstance(source, bytes | bytearray | memoryview) else source
    location = _parse_location(file, options, "read")
    if isinstance(location, Path | Url):
        return location.read_bytes(), str(location)
    name = getattr(file, "name", None) or getattr(file, "path", None)  # fsspec's files have `path`.
    return location.read(), redact_url(name) if isinstance(name, str) else "The input"


def _parse_location(file: FileTarget, options: StorageOptions, method: str) -> FilePath | IO[bytes]:
    """Return `file` as a path, a URL or a binary file that has `method`."""
    location = parse_path(file, options) if isinstance(file, str | os.PathLike) else file
    check_options_are_used(options, location)
    if isinstance(file, io.TextIOBase):
        raise TypeError(f'The file is open in text mode. Open it with mode "{method[0]}b".')
    if not (isinstance(location, Path | Url) or hasattr(file, method)):
        raise TypeError(f"Expected a path, a URL or a binary file, got {type(file).__name__}.")
    return location
