"""Checks before a job starts: each key is in one input, and no document is written twice."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import polars as pl
lazy from distributed import Client

from polars_tfidf._columns import WEIGHT_COLUMNS, is_string_dtype
from polars_tfidf._input.keys import Keys
from polars_tfidf._io.urls import FilePath
from polars_tfidf.dask._cluster import check_on_workers, compute_tasks, create_task
from polars_tfidf.dask._files import File

type InputIndices = dict[FilePath, int]  # For each output path, the index of its input.

_KEYS_PER_BUCKET = 20_000_000
_MAX_LISTED_FILES = 20


class JobValidator:
    """Validates the inputs of one job against each other and against existing outputs."""

    def __init__(self, client: Client, inputs: Sequence[File], keys: Keys) -> None:
        check_on_workers(client, inputs[0].check_versions)
        self._client = client
        self._inputs = inputs
        self._keys = keys
        tasks = [create_task(File.read)(file, _count_rows, footer_only=True) for file in inputs]
        self.row_offsets = [0, *accumulate(compute_tasks(client, tasks))]

    def check_outputs(
        self, outputs: Sequence[FilePath], existing: Sequence[File], fingerprint: str
    ) -> list[File]:
        """Reject a document that is in two inputs, or in an `existing` file other than its output.

        That includes a file that will be replaced, since a job may be interrupted.
        Return the outputs of another model, all of which this job replaces.
        """
        indices = {path: i for i, path in enumerate(outputs)}
        schema = _normalize_schema(zip(self._keys.names, self._keys.dtypes, strict=True))
        schema.update({} if self._keys.doc else {"doc": pl.Int64()})
        tasks = [create_task(_summarize_output)(file, file.path in indices) for file in existing]
        summaries = zip(existing, compute_tasks(self._client, tasks), strict=True)
        tables = [(file, summary) for file, summary in summaries if summary]
        outdated = [file for file, (_, _, stored) in tables if stored != fingerprint]
        _reject_outputs(
            [file for file in outdated if file.path not in indices],
            "were written with another model, or do not record their model, so their weights may "
            "have another scale. To replace them, include their inputs in `files`",
        )
        _reject_outputs(
            [file for file, (keys, _, _) in tables if keys != schema and file.path not in indices],
            f"do not have this job's keys, {schema}, so they may contain the same documents",
        )
        comparable = [file for file, (keys, _, _) in tables if keys == schema]
        document_count = sum(count for _, (keys, count, _) in tables if keys == schema)
        self.check_keys(comparable, indices, document_count)
        if not self._keys.doc:
            self._check_row_indices(comparable, indices)
        return outdated

    def check_keys(self, outputs: list[File], indices: InputIndices, document_count: int) -> None:
        """Reject a key that is in two inputs, or in one of `outputs` that another input wrote."""
        input_count = len(self._inputs)
        if not self._keys.doc or (input_count == 1 and all(f.path in indices for f in outputs)):
            return
        files = [*self._inputs, *outputs]
        # Equal keys hash to the same bucket, so no worker needs all keys in memory.
        bucket_count = (self.row_offsets[-1] + document_count) // _KEYS_PER_BUCKET + 1
        read = create_task(File.read, nout=bucket_count)
        partition = partial(_partition_keys, self._keys, bucket_count)
        partitions = [read(file, partial(partition, i)) for i, file in enumerate(files)]
        compare = create_task(partial(_find_shared_keys, self._keys, input_count))
        results = compute_tasks(self._client, map(compare, *partitions, strict=True))
        shared_keys = {pair: key for result in results for pair, key in result.items()}
        conflicts = {}
        for (first, other), key in sorted(shared_keys.items()):
            if other < input_count:
                raise ValueError(
                    f"The key {key} is in both {files[first].path} and {files[other].path}. "
                    "Put each document's rows in one file, or add a distinguishing column to `doc`."
                )
            if indices.get(files[other].path) != first:
                conflicts[other] = key
        example = next(iter(conflicts.values()), None)
        _reject_outputs([files[i] for i in conflicts], f"contain input keys, such as {example}")

    def _check_row_indices(self, outputs: list[File], indices: InputIndices) -> None:
        """Reject an output with a row index that this job assigns to another output."""
        starts = self.row_offsets
        tasks = [create_task(File.read)(file, _get_doc_range) for file in outputs]
        conflicts = []
        for file, (low, high) in zip(outputs, compute_tasks(self._client, tasks), strict=True):
            i = indices.get(file.path)
            if i is None or low < starts[i] or max(low, starts[i + 1]) < min(high + 1, starts[-1]):
                conflicts.append(file)
        _reject_outputs(
            conflicts,
            "have other row indices than this job assigns, since inputs were removed, moved, "
            "added or resized. Adding files in any order requires `doc`",
        )


def _reject_outputs(outputs: Sequence[File], reason: str) -> None:
    if outputs:
        names = [str(output.path) for output in outputs[:_MAX_LISTED_FILES]]
        if len(outputs) > len(names):
            names.append(f"and {len(outputs) - len(names)} more")
        raise ValueError(
            f"Nothing was written, because these outputs {reason}. "
            "Remove them, or use another `out_dir`:\n" + "\n".join(names)
        )


def _count_rows(scan: pl.LazyFrame) -> int:
    return int(scan.select(pl.len()).collect().item())


def _get_doc_range(scan: pl.LazyFrame) -> tuple[int, ...]:
    return scan.select(low=pl.min("doc"), high=pl.max("doc")).collect().row(0)


def _normalize_schema(columns: Iterable[tuple[str, pl.DataType]]) -> dict[str, pl.DataType]:
    return {name: pl.String() if is_string_dtype(dtype) else dtype for name, dtype in columns}


def _summarize_output(file: File, will_be_replaced: bool) -> tuple[object, int, str | None] | None:
    """Return the key schema, document count and fingerprint of a non-empty table of weights."""

    def summarize_scan(scan: pl.LazyFrame) -> tuple[object, int]:
        if not set(scan.collect_schema()) > set(WEIGHT_COLUMNS):
            return None, 0
        keys = scan.drop(WEIGHT_COLUMNS)
        return _normalize_schema(keys.collect_schema().items()), _count_rows(keys.unique())

    try:
        schema, document_count = file.read(summarize_scan)
        return (schema, document_count, file.read_fingerprint()) if document_count else None
    except ValueError:
        if will_be_replaced:  # A rerun repairs a corrupt output.
            return None
        raise


def _partition_keys(keys: Keys, count: int, index: int, scan: pl.LazyFrame) -> list[pl.DataFrame]:
    """Split the distinct keys of the file at `index` into `count` hash buckets."""
    schema = pl.Schema(_normalize_schema(zip(keys.aliases, keys.dtypes, strict=True)))
    distinct = scan.select(keys.aliased_columns).cast(schema).unique()
    bucket = pl.struct(keys.aliases).hash() % count
    rows = distinct.with_columns(file=pl.lit(index, pl.UInt32), bucket=bucket).collect()
    buckets = rows.partition_by("bucket", as_dict=True, include_key=False)
    return [buckets.get((i,), rows.drop("bucket").clear()) for i in range(count)]


def _find_shared_keys(keys: Keys, input_count: int, *frames: pl.DataFrame) -> dict[Any, Any]:
    """Return one shared key for each (input index, later file index) pair that has any."""
    rows = pl.concat(frames).lazy().with_columns(first=pl.min("file").over(keys.aliases))
    shared = rows.filter(pl.col("first") != pl.col("file"), pl.col("first") < input_count)
    examples = shared.unique(["first", "file"]).collect()
    pairs = examples.select("first", "file").rows()
    return dict(zip(pairs, examples.select(keys.columns).rows(named=True), strict=True))
