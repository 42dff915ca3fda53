"""Sparse matrices: construction from long tables, term counting and access to entries."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._columns import CODE, COUNT, DOC, HAS_CODE, WEIGHT
from polars_tfidf._dependencies import require_extra
from polars_tfidf._execution import (
    ExecutionStrategy,
    TermEncoder,
    factorize_rows,
    select_text_strategy,
)
from polars_tfidf._frame_ops import sort_rows
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._typing import Array, Matrix


def build_csr(entries: pl.DataFrame, column_count: int, *, sort_indices: bool = False) -> Matrix:
    """Build a CSR matrix from row index, column index and value columns, sorted by row index.

    Values default to 1, and duplicates are not summed. A null column index marks an empty row.
    """
    require_extra("sparse")
    row_count = entries.item(-1, 0) + 1 if len(entries) else 0
    rows, columns, *values = entries.drop_nulls() if entries.to_series(1).has_nulls() else entries
    dtype = _get_index_dtype(max(len(rows), row_count, column_count))
    indptr = _concatenate_chunks(rows, dtype).searchsorted(np.arange(row_count + 1, dtype=dtype))
    data = values[0].to_numpy(writable=True) if values else np.ones(len(rows), np.uint32)
    arrays: tuple[Array, Array, Array]
    arrays = (data, _concatenate_chunks(columns, dtype), indptr.astype(dtype))
    matrix: Matrix = sparse.csr_matrix(arrays, shape=(row_count, column_count))
    if sort_indices:
        matrix.sort_indices()
    return matrix


def _concatenate_chunks(values: pl.Series, dtype: type[np.integer[Any]]) -> Array:
    """Convert `values` to `dtype` in one copy. `to_numpy` would rechunk in another."""
    chunks = [chunk.to_numpy() for chunk in values.get_chunks()]
    return np.concatenate(chunks, dtype=dtype, casting="unsafe")


def _get_index_dtype(max_index: int) -> type[np.int32 | np.int64]:
    return np.int32 if max_index < 2**31 else np.int64


def collect_weight_matrix(weights: pl.LazyFrame, strategy: ExecutionStrategy, width: int) -> Matrix:
    """Collect `weights` into a matrix with one row per `doc` and one column per `code`."""
    return build_csr(strategy.collect(weights.select(DOC, CODE, WEIGHT)), width, sort_indices=True)


def collect_count_entries(
    corpus: Corpus, encoder: TermEncoder | None = None
) -> tuple[pl.DataFrame, TermEncoder]:
    """Return `doc`, `code` and `count`, or for in-memory unigrams one row per token, uncounted.

    Leaving those to the matrix's own sort saves up to 20% of `fit_transform`.
    """
    strategy = select_text_strategy(corpus)
    encoder = encoder or strategy.select_encoder(corpus)
    are_unigrams = corpus.tokenizer.emits_words and corpus.tokenizer.ngram_sizes[-1] == 1
    fits_in_memory = are_unigrams and isinstance(corpus.frame, pl.DataFrame)
    if encoder.is_integer and fits_in_memory and not corpus.is_weighted:
        tokens = strategy.tokenize(strategy.assign_document_ids(corpus), corpus, encoder)
        return strategy.collect(tokens.select(DOC, CODE)), encoder
    counts = strategy.count_terms(corpus, encoder)
    return strategy.collect(counts.rows.select(DOC, CODE, COUNT)), encoder


def build_token_matrix(corpus: Corpus) -> tuple[Any, pl.Series]:
    """Return a keyless corpus's count matrix, with duplicates, and each column's term or null."""
    entries, encoder = collect_count_entries(corpus)
    column_indices, terms = factorize_terms(entries["code"], encoder)
    return build_csr(entries.with_columns(code=column_indices), len(terms)), terms


def factorize_terms(codes: pl.Series, encoder: TermEncoder) -> tuple[pl.Series, pl.Series]:
    """Return the column index of each code, and the term of each column, or null if unused."""
    if encoder.all_terms is not None:
        return codes, codes.to_frame().select(encoder.all_terms).to_series()
    indices, distinct = factorize_rows(codes.to_frame())
    column_indices = codes.to_frame().select(pl.when(HAS_CODE).then(pl.Series("code", indices)))
    return column_indices.to_series(), distinct.select(encoder.decoded_term).to_series()


def sort_terms(terms: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the sorted non-null terms, and the original index of each."""
    ordered = sort_rows(terms.to_frame("term").with_row_index("index").drop_nulls(), "term")
    return ordered["term"], ordered["index"]


def sum_duplicates_to_csc(matrix: Any) -> Any:
    """Convert CSR to CSC, a counting sort that makes duplicates adjacent, and sum them."""
    by_term = matrix.tocsc()
    by_term.sum_duplicates()
    return by_term


def get_entries(matrix: Matrix) -> tuple[Array, Array, Array]:
    """Return the row index, column index and value of each stored entry."""
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    return rows, matrix.indices[: len(rows)], matrix.data[: len(rows)]


def get_row_sizes(matrix: Matrix, rows: Array) -> Array:
    """Return the number of stored entries in each of `rows`."""
    sizes: Array = matrix.indptr[rows + 1] - matrix.indptr[rows]
    return sizes


def split_by_cost(costs: Array) -> list[slice]:
    """Split items into consecutive slices whose `costs` sum to about 1."""
    starts = np.flatnonzero(np.diff(costs.cumsum().astype(int), prepend=-1))
    return [slice(*bounds) for bounds in pairwise([*starts.tolist(), len(costs)])]
