"""Expansion of a job's sources into the files and hive columns of `pl.scan_parquet`."""

import glob
import io
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from polars_tfidf._io.paths import PathLike, StorageOptions, parse_path
from polars_tfidf._io.urls import FilePath, Url, redact_url

type Files = PathLike | Iterable[PathLike]


def parse_sources(files: Files, storage_options: StorageOptions = None) -> list[FilePath]:
    """Parse one path, URL or glob, or a list of them."""
    is_list = isinstance(files, Iterable) and not isinstance(files, str | bytes)
    names: Any = files if is_list else [files]
    sources = []
    for name in names:
        if not isinstance(name, str | os.PathLike):
            raise TypeError(f"Expected a path, a URL or a glob, got {type(name).__name__}.")
        if isinstance(name, str) and re.match(r"\w+(://.*)?::\w", name):
            cause = "is unsupported, because a cache can return stale data"
            raise ValueError(f"The chained URL {redact_url(name)} {cause}. Use a direct URL.")
        sources.append(parse_path(name, storage_options))
    if len(set(map(type, sources))) > 1:
        raise ValueError("`files` must not mix paths and URLs. Pass only paths, or only URLs.")
    return sources


def parse_output_directory(out_dir: PathLike, storage_options: StorageOptions) -> FilePath:
    (directory,) = parse_sources([out_dir], storage_options)
    if isinstance(directory, Url) and "http" in directory.protocols:
        raise ValueError(f"`out_dir` must be a path or object store, got the HTTP URL {directory}.")
    if directory.is_file():
        raise NotADirectoryError(f"`out_dir` must be a directory, but {directory} is a file.")
    return directory.resolve()


def expand_sources(sources: Sequence[FilePath]) -> tuple[list[FilePath], list[str]]:
    """Return the files in scan order and, for a single directory, their relative paths."""
    files: list[FilePath] = []
    for source in sources:
        base, pattern = _split_glob(source)
        if not pattern:  # Among several sources, a missing file is reported when it is opened.
            files += [source] if len(sources) > 1 or source.exists() else []
            continue
        names = match_files(base, pattern)
        files += [base / name for name in names]
        if len(sources) == 1 and base == source:
            if len(path_by_suffix := {PurePosixPath(name).suffix: name for name in names}) > 1:
                raise ValueError(
                    f"The directory {source} has files with different suffixes, such as "
                    f"{[*path_by_suffix.values()]}. Pass a glob, such as {source}/**/*.parquet."
                )
            return files, names
    return files, []


def match_files(base: FilePath, pattern: str) -> list[str]:
    """Return the sorted relative paths of the non-empty files that match `pattern`."""
    if pattern.endswith("**") or not base.exists():  # In Polars, "**" matches only directories.
        return []
    if isinstance(base, Url):
        sizes = base.find_files(None if "**" in pattern else pattern.count("/") + 1)
        return sorted(n for n in sizes if sizes[n] != 0 and PurePosixPath(n).full_match(pattern))
    try:  # Polars raises for an invalid glob or an unreadable directory, which pathlib skips.
        pl.scan_parquet(Path(glob.escape(str(base)), pattern), schema={}).explain()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"Cannot list {base / pattern}: {error}") from error
    paths = filter(Path.is_file, base.glob(pattern, recurse_symlinks=True))
    return sorted(path.relative_to(base).as_posix() for path in paths if path.stat().st_size)


def read_hive_values(names: Sequence[str], schema: pl.Schema) -> tuple[pl.Schema, pl.DataFrame]:
    """Return the scan's schema, and a row of hive values for each relative path in `names`.

    Polars exposes hive values only as columns of rows, so it scans a local one-row placeholder
    for each partition. That also covers remote files and files without rows.
    """
    partitions = [tuple(part for part in name.split("/")[:-1] if "=" in part) for name in names]
    if not any(partitions):
        return schema, pl.DataFrame()
    indices = {partition: i for i, partition in enumerate(dict.fromkeys(partitions))}
    pl.DataFrame(schema=schema).clear(1).write_parquet(placeholder := io.BytesIO())
    with TemporaryDirectory() as root:
        for partition, i in indices.items():
            (directory := Path(root, f"{i:012}", *partition)).mkdir(parents=True)
            (directory / "part").write_bytes(placeholder.getvalue())
        try:
            rows = pl.read_parquet(root, glob=False)
        except pl.exceptions.PolarsError as error:
            reason = re.sub(rf"{re.escape(root)}.\d+.", "", str(error))
            raise ValueError(f"The hive partitions in `files` are invalid: {reason}") from None
        columns = pl.scan_parquet(root, schema={}, glob=False).collect_schema()
    values = pl.DataFrame([rows.get_column(name) for name in columns])
    return rows.schema, values[[indices[partition] for partition in partitions]]


def source_matches_any_path(source: FilePath, paths: Iterable[FilePath]) -> bool:
    """Return whether `source` will match one of `paths` once they exist."""
    base, pattern = _split_glob(source)
    names = (PurePosixPath(str(path).replace(os.sep, "/")) for path in paths)
    prefix = glob.escape(str(base.resolve()).replace(os.sep, "/"))
    return bool(pattern) and any(name.full_match(PurePosixPath(prefix, pattern)) for name in names)


def _split_glob(source: FilePath) -> tuple[FilePath, str]:
    """Return a directory and the pattern below it. The pattern of a file is empty."""
    if source.exists():
        return source, "" if source.is_file() else "**/*"
    parts: list[str] = []
    while re.search(r"[*?[]", str(source)) and not source.exists():
        parts.insert(0, source.name)
        source = source.parent
    return source, "/".join(parts)
