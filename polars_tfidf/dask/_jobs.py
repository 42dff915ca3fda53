"""The two jobs, `fit` and `transform`, as task graphs."""

# mypy: allow-untyped-calls

import hashlib
import json
import os
import re
import warnings
from copy import copy
from functools import partial
from itertools import batched
from pathlib import PurePath
from typing import Any, Unpack

import polars as pl
lazy from distributed import Client

from polars_tfidf._columns import DOC
from polars_tfidf._input.corpus import parse_text_columns, read_corpus
from polars_tfidf._io.paths import PathLike, StorageOptions, check_options_are_used
from polars_tfidf._io.urls import FilePath, Url
from polars_tfidf._model.model import Model, collect_corpus_statistics, get_model_state
from polars_tfidf._model.serialization import serialize_config
from polars_tfidf._model.state import ModelConfig, ModelState
from polars_tfidf._progress import check_progress
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._typing import Names, Text
from polars_tfidf._weighting.config import Options, WeightingConfig, document_options
from polars_tfidf._weighting.statistics import merge_term_statistics
from polars_tfidf.dask import _files
from polars_tfidf.dask._cluster import (
    check_on_workers,
    create_task,
    resolve_client,
    wait_for_futures,
)
from polars_tfidf.dask._files import File, list_inputs, list_outputs
from polars_tfidf.dask._job_validation import JobValidator
from polars_tfidf.dask._listing import (
    Files,
    parse_output_directory,
    parse_sources,
    source_matches_any_path,
)

_FAN_IN = 8
_STEM_BYTES = 78  # Keeps an output's name under 100 bytes, so its temporary name contains it.


@document_options
def fit(
    files: Files,
    text: Text = "text",
    *,
    doc: Names | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    client: Client | None = None,
    progress: bool = False,
    storage_options: StorageOptions = None,
    **options: Unpack[Options],
) -> Model:
    """Fit a model as `pt.fit` does, with one task per file and a tree reduction of the counts.

    Parameters
    ----------
    files
        A file, directory or glob, or a list of them, read as `pl.scan_parquet` reads it. They may
        be URLs. A key may not occur in two files.
    text, doc, by, tokenizer, progress
        As for `pt.fit`.
    client
        A `distributed.Client`; by default the current one.
    storage_options
        fsspec's options for the URLs, such as credentials. They are sent to the workers.
    {options}

    Examples
    --------
    >>> from polars_tfidf import dask
    >>> pl.DataFrame({"id": [1, 2], "text": ["red fox", "red"]}).write_parquet("day1.parquet")
    >>> dask.fit(["day1.parquet"], doc="id", min_df=2, client=client).terms.rows()
    [('red', 2, 1.0)]
    """
    check_progress(progress)
    weighting = WeightingConfig.from_options(options)
    sources = parse_sources(files, storage_options)
    check_options_are_used(storage_options, *sources)
    inputs = list_inputs(sources)
    client = resolve_client(client)
    read = partial(read_corpus, text=text, doc=doc, by=by, tokenizer=tokenizer)
    corpus = inputs[0].read(read, footer_only=True)
    _check_row_separable(text, inputs)
    config = ModelConfig.from_corpus(corpus, text, weighting)
    JobValidator(client, inputs, corpus.keys).check_keys(outputs=[], indices={}, document_count=0)

    def collect_statistics(scan: pl.LazyFrame) -> pl.DataFrame:
        return collect_corpus_statistics(read(scan), weighting)

    level = [create_task(File.read)(file, collect_statistics) for file in inputs]
    # Progress tracks these small results, so that workers can free statistics once merged.
    lengths = list(map(create_task(len), level))
    merge = create_task(partial(_merge_statistics, corpus.keys.group_aliases))
    while len(level) > 1:
        level = [merge(*batch) for batch in batched(level, _FAN_IN, strict=False)]
    total, *futures = client.compute([*level, *lengths])
    wait_for_futures(futures, "Fitting", progress)
    return Model(ModelState.from_statistics(total.result(), config))


def transform(
    model: Model,
    files: Files,
    out_dir: PathLike,
    *,
    text: Text | None = None,
    doc: Names | None = None,
    client: Client | None = None,
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> list[Any]:
    """Write `model.transform` of each file to a file in `out_dir`, and return their paths.

    An output's name depends only on its input's path, and it is written atomically, so a retry or
    a rerun replaces it. Without a key, rows are numbered across all the files. A job that would
    duplicate a document in `out_dir`, or mix the weights of two models, fails before it writes.

    `files` and `out_dir` may be URLs, and `storage_options` are fsspec's for both. The outputs are
    then strings, without any credentials of the URL; otherwise they are `Path` objects.

    Examples
    --------
    >>> from polars_tfidf import dask
    >>> pl.DataFrame({"text": ["red fox"]}).write_parquet("day1.parquet")
    >>> model = dask.fit("day*.parquet", client=client)
    >>> outputs = dask.transform(model, "day*.parquet", "weights", client=client)
    >>> pl.read_parquet(outputs).height
    2
    """
    check_progress(progress)
    state = get_model_state(model)
    sources = parse_sources(files, storage_options)
    directory = parse_output_directory(out_dir, storage_options)
    check_options_are_used(storage_options, *sources, directory)
    inputs = list_inputs(sources)
    client = resolve_client(client)
    outputs = [directory / _build_output_name(file.path) for file in inputs]
    for source in sources:
        if source_matches_any_path(source, outputs):
            raise ValueError(f"`out_dir` {directory} is inside the input {source}. Use another.")
    keys = inputs[0].read(partial(state.read_corpus, text=text, doc=doc), footer_only=True).keys
    _check_row_separable(state.config.text if text is None else text, inputs)
    validator = JobValidator(client, inputs, keys)
    existing = list_outputs(directory)
    fingerprint = _compute_fingerprint(state)
    outdated = validator.check_outputs(outputs, existing, fingerprint)

    # As a task's result the model reaches each worker once, and survives the loss of a worker.
    shared = create_task(copy)(model)
    offsets = [None] * len(inputs) if keys.doc else validator.row_offsets
    with (
        _files.claim_directory(directory, outputs, existing) as marker,
        _files.stage_outputs(outputs, outdated, marker) as targets,
    ):
        check_on_workers(client, _files.check_marker, marker)
        write = create_task(File.write)
        tasks = [
            write(file, target, marker, fingerprint, _transform_scan, shared, text, doc, offset)
            for file, target, offset in zip(inputs, targets, offsets, strict=False)
        ]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It contains the model.
            futures = client.compute(tasks)
        wait_for_futures(futures, "Transforming", progress)
    return [str(output) if isinstance(output, Url) else output for output in outputs]


def _check_row_separable(text: Text | None, inputs: list[File]) -> None:
    """Reject an expression whose value for one file depends on the rows of another."""
    for expr, _ in parse_text_columns(text) if text is not None and len(inputs) > 1 else ():
        if isinstance(expr, pl.Expr) and not expr.meta.is_row_separable(schema=inputs[0].schema):
            raise ValueError(
                f"`text` must be elementwise, because each file is read separately, got {expr}. "
                "Write it to a column first, or pass is_elementwise=True to map_batches."
            )


def _compute_fingerprint(state: ModelState) -> str:
    """Hash what determines the weights. Polars' own hashes change between its versions."""
    config = serialize_config(state.config)
    relevant = {name: config[name] for name in ("by", "tokenizer", "options")}
    digest = hashlib.sha256(json.dumps(relevant, sort_keys=True).encode())
    for batch in state.table.sort(pl.all()).iter_slices(10_000):
        digest.update(ascii(batch.rows()).encode())
    return digest.hexdigest()


def _build_output_name(path: FilePath) -> str:
    """Return the input's stem and a hash of its whole path, since stems are not unique."""
    stem = re.sub(r"[*?[]", "_", PurePath(path.name).stem)  # Polars would expand a glob.
    stem = os.fsencode(stem)[:_STEM_BYTES].decode(errors="ignore")
    return f"{stem}-{hashlib.sha256(os.fsencode(str(path))).hexdigest()[:12]}.parquet"


def _merge_statistics(groups: list[str], *statistics: pl.DataFrame) -> pl.DataFrame:
    return merge_term_statistics(pl.concat(statistics).lazy(), groups).collect()


def _transform_scan(
    scan: pl.LazyFrame, model: Model, text: Text | None, doc: Names | None, offset: int | None
) -> pl.LazyFrame:
    """Return the weights. Row indices start at `offset`, as Int64 because they can exceed 2**32."""
    weights = model.transform(scan, text, doc=doc)
    return weights if offset is None else weights.with_columns(DOC.cast(pl.Int64) + offset)
