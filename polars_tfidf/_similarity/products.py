"""Sparse top-k matrix products, computed in blocks of bounded time and memory."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy import sparse_dot_topn
lazy from scipy import sparse

from polars_tfidf._matrix.csr import get_entries, get_row_sizes, split_by_cost
from polars_tfidf._typing import Array, Matrix

_MATCHES_PER_BLOCK = 1_000_000
_MULTIPLICATIONS_PER_BLOCK = 100_000_000  # Ctrl-C takes effect only between blocks.
_COMMON_TERM_COUNT = 1000  # A float has about as many negative exponents.


class Matches(NamedTuple):
    """Parallel arrays of query indices, vector indices and scores."""

    query: Array = np.empty(0, np.int64)
    match: Array = np.empty(0, np.int64)
    score: Array = np.empty(0)

    @classmethod
    def concat(cls, chunks: Iterable[Matches]) -> Matches:
        return cls(*map(np.concatenate, zip(cls(), *chunks, strict=True)))

    def take(self, indices: Array | slice) -> Matches:
        return Matches(self.query[indices], self.match[indices], self.score[indices])

    def to_columns(self) -> list[pl.Series]:
        """Return `query`, `match`, `score` and `rank`. Each query's matches must be contiguous."""
        return [
            pl.Series("query", self.query.astype(np.uint32)),
            pl.Series("match", self.match.astype(np.uint32)),
            pl.Series("score", self.score),
            pl.Series("rank", rank_within_runs(self.query).astype(np.uint32) + 1),
        ]


class _UncopiedArray(np.ndarray):
    """Stops `sp_matmul_topn` from copying the indices, which it only reads, in every call."""

    def astype(self, dtype: Any, *_args: Any, **_options: Any) -> Any:
        return np.asarray(self, dtype)


def multiply_top_k(
    queries: Matrix, rows: Array, postings: Matrix, limit: int, threshold: float
) -> Iterator[tuple[Matches, Array]]:
    """Yield each row's `limit` best matches above `threshold`, and the rows that reach `limit`.

    `rows` has ascending indices into `queries`. `postings` has a column for each vector.
    """
    multiply = sparse_dot_topn.sp_matmul_topn
    postings = copy.copy(postings)
    postings.indices = postings.indices.view(_UncopiedArray)
    # A build without OpenMP warns if n_threads is above 1. The flag is in the package's __all__.
    max_threads = pl.thread_pool_size() if sparse_dot_topn._has_openmp_support else 1  # noqa: SLF001
    query, term, weight = get_entries(queries := queries[rows])
    df = get_row_sizes(postings, term)
    # The product visits the vectors of the last terms first. With rare terms last, the best
    # scores come early and few others enter its heap, which saves up to 25% of a search.
    order = (query * 2**32 - df).argsort(kind="stable")
    queries = sparse.csr_matrix((weight[order], term[order], queries.indptr), queries.shape)
    costs = np.bincount(query, df, len(rows)) / _MULTIPLICATIONS_PER_BLOCK
    # SciPy widens indices that exceed 32 bits. The product would truncate them by default.
    dtype = np.result_type(queries.indptr, postings.indptr)
    for block in split_by_cost(costs + limit / _MATCHES_PER_BLOCK):
        options = {"n_threads": min(max_threads, block.stop - block.start), "idx_dtype": dtype}
        product = multiply(queries[block], postings, limit, threshold, sort=True, **options)
        query, match, score = get_entries(product)
        truncated = rows[block][np.diff(product.indptr) == limit]
        yield Matches(rows[block][query], match, score), truncated


def rank_within_runs(values: Array) -> Array:
    """Return each item's zero-based offset in its run of equal `values`."""
    run_starts = np.arange(len(values))
    run_starts[1:] *= values[1:] != values[:-1]
    return np.arange(len(values)) - np.maximum.accumulate(run_starts)


def reorder_by_common_terms(postings: Matrix) -> tuple[Matrix, Array]:
    """Sort the columns by their most common terms. Also return each column's former index."""
    common = postings[(-np.diff(postings.indptr)).argsort(kind="stable")[:_COMMON_TERM_COUNT]]
    common.data.fill(1)
    order = (common.T @ 0.5 ** np.arange(common.shape[0])).argsort(kind="stable")
    return postings.T.tocsr()[order].T.tocsr(), order
