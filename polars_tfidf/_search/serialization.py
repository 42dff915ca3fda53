"""Saving and loading a search index. `docs/search.md` describes the format."""

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._io.container import FileFormat
from polars_tfidf._io.paths import FileSource, FileTarget, StorageOptions
from polars_tfidf._matrix.csr import sort_terms
from polars_tfidf._model.serialization import deserialize_config, serialize_config
from polars_tfidf._model.state import ModelConfig
from polars_tfidf._search.document_store import (
    DocumentStore,
    build_aliased_frame,
    build_named_frame,
)

_FORMAT = FileFormat("search index", "SearchIndex", version=2)


def save_index(
    documents: DocumentStore,
    config: ModelConfig,
    needs_expression: bool,
    target: FileTarget,
    storage_options: StorageOptions,
) -> None:
    # Unsorted terms would leak the order in which documents were added and removed.
    terms, order = sort_terms(documents.terms)
    counts = documents.counts.T[order.to_numpy()].T.tocsr()
    vocabulary = config.weighting.vocabulary
    columns = {
        **{values.name: values for values in build_aliased_frame(documents.table)},
        "size": pl.Series(np.diff(counts.indptr), dtype=pl.UInt32),
        "code": pl.Series(counts.indices, dtype=pl.UInt32),
        "count": pl.Series(counts.data),
        "term": terms,
        "vocabulary": documents.terms.clear() if vocabulary is None else vocabulary,
    }
    header = {
        "settings": serialize_config(config),
        "columns": documents.table.columns,
        "next_number": documents.next_id,
        "needs_expression": needs_expression,
    }
    row = pl.DataFrame({name: values.implode() for name, values in columns.items()})
    _FORMAT.save(row, header, target, storage_options)


def load_index(
    source: FileSource, storage_options: StorageOptions
) -> tuple[DocumentStore, ModelConfig, bool]:
    """Return the documents, the configuration, and whether queries need the text expression."""
    row, header = _FORMAT.load(source, storage_options)
    columns = {values.name: values.explode(empty_as_null=False) for values in row}
    config = deserialize_config(header["settings"], columns["vocabulary"])
    names = header["columns"]
    table = build_named_frame((columns[f"column{i}"] for i in range(len(names))), names)
    starts = np.cumulative_sum(columns["size"].to_numpy(), dtype=np.int64, include_initial=True)
    arrays = columns["count"].to_numpy(writable=True), columns["code"].to_numpy(), starts
    counts = sparse.csr_matrix(arrays, (len(table), len(columns["term"]))).tocsc()
    keys = config.doc or ("doc",)
    documents = DocumentStore(table, keys, columns["term"], counts, header["next_number"])
    return documents, config, header.get("needs_expression", False)
