"""Reading and writing a job's Parquet files. Polars receives only local paths, never a URL."""

import os
import re
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
lazy import distributed

from polars_tfidf._columns import select_column
from polars_tfidf._io import atomic
from polars_tfidf._io.urls import FilePath, Url
from polars_tfidf.dask._cluster import check_version, get_versions
from polars_tfidf.dask._listing import expand_sources, match_files, read_hive_values

type Query = Callable[..., pl.LazyFrame]

_RETRY_DELAYS = (0.05, 0.25, 1.0)  # In seconds.
_FINGERPRINT_KEY = "polars_tfidf_model"
_VERSION_FIELDS = (
    *("size", "ETag", "etag", "generation", "VersionId", "Content-MD5", "Digest"),
    *("mtime", "modify", "created", "LastModified", "Last-Modified", "modificationTime"),
)
_HINT = "The client and the workers must share their storage, at the same paths."


@dataclass(frozen=True)
class File:
    """One version of one file, with its schema and hive values in a scan of all the files."""

    path: FilePath
    version: tuple[Any, ...]
    schema: pl.Schema | None = None
    hive_values: pl.DataFrame = field(default_factory=pl.DataFrame)
    client_versions: dict[str, str] = field(default_factory=get_versions)

    def read[T](self, action: Callable[[pl.LazyFrame], T], footer_only: bool = False) -> T:
        """Return `action(scan)`. With `footer_only`, it may read only the schema and length."""
        return _retry(self.path, lambda: self._read(lambda p: action(self._scan(p)), footer_only))

    def read_fingerprint(self) -> str | None:
        """Return the fingerprint of the model that wrote this output, if it records one."""
        metadata = _retry(self.path, lambda: self._read(pl.read_parquet_metadata, footer_only=True))
        return metadata.get(_FINGERPRINT_KEY)

    def write(
        self, output: FilePath, marker: FilePath, fingerprint: str, query: Query, *args: object
    ) -> None:
        """Write `query(scan, *args)` to `output` atomically."""

        def sink_query(scan: pl.LazyFrame) -> None:
            check_marker(marker)
            with atomic.write_atomically(output) as temporary, _create_scratch_path() as scratch:
                local = temporary if isinstance(temporary, Path) else scratch
                query(scan, *args).sink_parquet(local, metadata={_FINGERPRINT_KEY: fingerprint})
                self.check_versions()
                check_marker(marker)  # It is removed if the job has failed or was superseded.
                if isinstance(temporary, Url):
                    temporary.call("write", lambda fs, path: fs.put_file(str(local), path))

        self.read(sink_query)

    def check_versions(self) -> None:
        """Raise unless the packages and the file have the versions that the client saw."""
        for package, actual in get_versions().items():  # A worker may join during the job.
            check_version("a worker", package, actual, self.client_versions[package])
        try:
            if _get_file_version(self.path) != self.version:
                raise ValueError(f"the file changed, or differs on a worker. Run again. {_HINT}")
        except FileNotFoundError:
            message = f"{self.path} was removed, or a worker cannot access it. {_HINT}"
            raise FileNotFoundError(message) from None

    def _read[T](self, function: Callable[[Path], T], footer_only: bool) -> T:
        """Return `function(local_path)`. A remote file is downloaded to disk, to bound memory."""
        self.check_versions()
        try:
            if isinstance(self.path, Path):
                return function(self.path)
            with _create_scratch_path() as local:
                if footer_only:  # A Parquet file ends with its footer's length and "PAR1".
                    end = max((self.version[0] or 0) - 8, 0)
                    length = int.from_bytes(self.path.read_bytes(end)[-8:-4], "little")
                    local.write_bytes(b"PAR1" + self.path.read_bytes(max(end - length, 0)))
                else:
                    self.path.call("read", lambda fs, path: fs.get_file(path, str(local)))
                return function(local)
        finally:
            self.check_versions()

    def _scan(self, local: Path) -> pl.LazyFrame:
        """Scan `local` with the job's schema. As in Polars, hive values replace stored ones."""
        scan = pl.scan_parquet(local, glob=False, hive_partitioning=False)
        if self.schema is None:
            return scan
        hive = self.hive_values
        stored = {name: dtype for name, dtype in self.schema.items() if name not in hive}
        stored |= {name: dtype for name, dtype in scan.collect_schema().items() if name in hive}
        scan = pl.scan_parquet(local, schema=stored, glob=False, hive_partitioning=False)
        if not hive.width:
            return scan
        return scan.with_columns(map(_build_literal, hive)).select(map(select_column, self.schema))


def list_inputs(sources: Sequence[FilePath]) -> list[File]:
    """Return the files of `pl.scan_parquet(sources)`, in its order."""
    paths, relative_paths = expand_sources(sources)
    if not paths:
        raise FileNotFoundError(f"No file matches `files`, got {list(map(str, sources))}.")
    paths = [path.resolve() for path in paths]
    path, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path} is listed twice in `files`. List each file once.")
    files = _stat_files(paths)
    schema = files[0].read(pl.LazyFrame.collect_schema, footer_only=True)
    schema, hive = read_hive_values(relative_paths, schema)
    return [File(file.path, file.version, schema, hive.slice(i, 1)) for i, file in enumerate(files)]


def list_outputs(directory: FilePath) -> list[File]:
    names = match_files(directory, "**/*")
    return _stat_files([directory / name for name in names if name.lower().endswith(".parquet")])


@contextmanager
def claim_directory(
    directory: FilePath, outputs: Sequence[FilePath], validated: Sequence[File]
) -> Iterator[FilePath]:
    """Yield the job's marker file. Removing the other markers stops the jobs that own them."""
    if isinstance(directory, Path):
        directory.mkdir(parents=True, exist_ok=True)
    elif not directory.is_object_store:  # On an object store, this would create a bucket.
        directory.call("create", lambda fs, path: fs.makedirs(path, exist_ok=True))
    marker = directory / f".job-{uuid.uuid4().hex}"
    marker.write_bytes(b"")  # Polars skips empty files, so the directory stays readable.
    try:
        for path in directory.iterdir():
            if re.fullmatch(r"\.job-[0-9a-f]{32}", path.name) and path != marker:
                path.unlink(missing_ok=True)
        current = {file.path: file.version for file in list_outputs(directory)}
        if current != {file.path: file.version for file in validated}:
            raise ValueError(f"Another job wrote to {directory}. Run one job at a time.")
        yield marker
    finally:
        if marker.exists():  # Otherwise the temporary files belong to a later job.
            marker.unlink(missing_ok=True)
            atomic.remove_stale_files(directory, [output.name for output in outputs], timeout=0)


@contextmanager
def stage_outputs(
    outputs: Sequence[FilePath], outdated: Sequence[File], marker: FilePath
) -> Iterator[Sequence[FilePath]]:
    """Yield the paths to write, such that new outputs never coexist with `outdated` ones."""
    if not outdated:
        yield outputs
        return
    for output in outputs:
        atomic.check_writable(output)
    staged = list(map(atomic.generate_temporary_path, outputs))
    try:
        yield staged
        check_marker(marker)
        for file in outdated:  # Polars skips an empty file, and it keeps the permissions.
            with atomic.write_atomically(file.path) as temporary:
                temporary.write_bytes(b"")
        for source, target in zip(staged, outputs, strict=True):
            atomic.replace_file(source, target)
    finally:
        for path in set(staged).intersection(marker.parent.iterdir()):
            path.unlink(missing_ok=True)


def check_marker(marker: FilePath) -> None:
    if not marker.exists():
        cause = f"a worker cannot access `out_dir` {marker.parent}, or a later job is writing to it"
        raise FileNotFoundError(f"{cause}. {_HINT}")


@contextmanager
def _create_scratch_path() -> Iterator[Path]:
    """Yield a path in the worker's local directory, which Dask removes if the worker is killed."""
    parent = None
    with suppress(ValueError):  # Raised on the client.
        parent = distributed.get_worker().local_directory
    with TemporaryDirectory(dir=parent) as directory:
        yield Path(directory, "file.parquet")


def _stat_files(paths: Sequence[FilePath]) -> list[File]:
    with ThreadPoolExecutor(max_workers=8) as pool:  # Each remote file takes a request.
        return list(pool.map(lambda p: File(p, _retry(p, lambda: _get_file_version(p))), paths))


def _get_file_version(path: FilePath) -> tuple[Any, ...]:
    """Return the size and other attributes that change with the content. A copy can keep mtime."""
    if isinstance(path, Url):
        return tuple(map(path.call("read", lambda fs, name: fs.info(name)).get, _VERSION_FIELDS))
    with path.open("rb") as file:  # Opening makes NFS refresh the attributes that it caches.
        status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _build_literal(value: pl.Series) -> pl.Expr:
    exact = value.to_physical() if value.dtype.is_temporal() else value  # Preserves nanoseconds.
    return pl.lit(exact.item()).cast(value.dtype).alias(value.name)


def _retry[T](path: FilePath, function: Callable[[], T]) -> T:
    """Return `function()`, retrying after read errors. The final error names `path`."""
    try:
        for create_task in _RETRY_DELAYS:
            with suppress(OSError, pl.exceptions.ComputeError):
                return function()
            time.sleep(create_task)
        return function()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).rstrip(".")
        raise ValueError(f"Cannot process {path}: {cause}. Repair or exclude the file.") from error
    except (ValueError, TypeError) as error:
        raise ValueError(f"In {path}: {error}") from error
