"""The k largest dot products of each query with a set of vectors."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._dependencies import require_extra
from polars_tfidf._matrix.csr import get_row_sizes
from polars_tfidf._progress import ProgressCallback, ignore_progress
from polars_tfidf._similarity import duplicates, max_score, ties
from polars_tfidf._similarity.common_terms import CommonTerms
from polars_tfidf._similarity.jobs import Job, run_job
from polars_tfidf._similarity.max_score_batch import PrunedBatch
from polars_tfidf._similarity.prefix_filter import PrefixFilter
from polars_tfidf._similarity.products import Matches, multiply_top_k, reorder_by_common_terms
from polars_tfidf._typing import Array, Matrix
from polars_tfidf._validation import check_number, check_positive_integer

MAX_PAIRS = 50_000_000
_MAX_UNLIMITED_K = 100  # Up to this k, a result is linear in its input and MAX_PAIRS is ignored.
_QUERIES_PER_BLOCK = 4096
_SAMPLE_SIZE = 64
_EXTRA_MATCHES = 8  # Fetched beyond k, so that few ties need a retry. Saves 23% of a first batch.
# The break-even point of each optimization, in passes over the postings within one call.
_PASSES_TO_INDEX = 50
_PASSES_TO_REORDER = 100
_PASSES_TO_DEDUPLICATE = 250


class _SearchPlan(NamedTuple):
    """The optimizations of one call. Queries that they do not complete are multiplied in full."""

    postings: Matrix
    vector_ids: Array | None = None  # Each column's vector, if `postings` is reordered.
    prefix_filter: PrefixFilter | None = None
    is_pruned: bool = False


def check_search_arguments(k: int, min_score: float | None) -> None:
    """Validate `k` and `min_score`, and that the `similarity` extra is installed."""
    check_positive_integer("k", k)
    if min_score is not None:
        check_number("min_score", min_score, -math.inf, math.inf)
    require_extra("similarity")


def parse_k(k: int | None, min_score: float | None, *, is_cosine: bool = True) -> int:
    """Validate `k` and `min_score`, and return the maximum number of matches per query."""
    if k is None and min_score is None:
        raise ValueError("`k=None` requires `min_score`, such as min_score=0.8, got None.")
    check_search_arguments(k := 2**32 if k is None else k, min_score)
    if is_cosine and min_score is not None and min_score > 1:
        raise ValueError(f"`min_score` must be at most 1, got {min_score}. Write 80% as 0.8.")
    return int(k)


def check_pair_count(pair_count: int, k: int) -> None:
    if k > _MAX_UNLIMITED_K + 1 and pair_count > MAX_PAIRS:  # A self-join adds 1 to k.
        raise ValueError(
            f"More than {MAX_PAIRS:,} pairs match, which is the limit. Raise `min_score`, drop "
            f"duplicates first with pt.near_duplicates, or pass k <= {_MAX_UNLIMITED_K}."
        )


def estimate_rounding_error(queries: Matrix) -> float:
    """Bound the relative error of a score, which grows with the number of terms in a query."""
    return max(ties.TIE_TOLERANCE, int(np.diff(queries.indptr).max(initial=0)) * math.ulp(1))


class TopKIndex:
    """An inverted index of the rows of a matrix. Searches return only positive scores."""

    def __init__(self, matrix: Matrix | sparse.csc_matrix[Any]) -> None:
        self.postings = matrix.T.tocsr()
        self._size = matrix.shape[0]

    def find_top_k(self, queries: Matrix, k: int, min_score: float | None) -> pl.DataFrame:
        """Return the columns `query`, `match`, `score` and `rank`."""
        matches = run_job(self.search(queries, k, min_score, ignore_progress))
        return pl.DataFrame(matches.to_columns())

    def search(
        self, queries: Matrix, k: int, min_score: float | None, advance: ProgressCallback
    ) -> Job[Matches]:
        """Find the `k` best matches of each query, sorted by query and descending score."""
        k = min(int(k), self._size)
        min_score = max(min_score or 0, 0)
        is_empty = not (self.postings.nnz and queries.nnz)
        if is_empty or queries.shape[0] == 1:
            advance(queries.shape[0])
            return Matches() if is_empty else self.search_single(queries, k, min_score)
        error = estimate_rounding_error(queries)
        originals = duplicates.find_first_duplicates(queries)
        threshold = min_score * (1 - error)
        search = self._search_originals(queries, originals, k, threshold, advance)
        matches = Matches.concat((yield from search))
        return _clamp_scores(duplicates.expand_to_duplicates(matches, originals), min_score, error)

    def search_single(
        self, query: Matrix, k: int, min_score: float = 0, is_allowed: Array | None = None
    ) -> Matches:
        """Search for one query with dynamic pruning, among the vectors that are allowed."""
        if not query.nnz:
            return Matches()
        error = estimate_rounding_error(query)
        threshold = min_score * (1 - error)
        match, score = max_score.search_single(
            self._common_terms, query.indices, query.data, k, threshold, is_allowed
        )
        order = (-score).argsort(kind="stable")
        matches = ties.order_ties(Matches(match * 0, match[order], score[order])).take(slice(k))
        return _clamp_scores(matches, min_score, error)

    def _search_originals(
        self, queries: Matrix, originals: Array, k: int, threshold: float, advance: ProgressCallback
    ) -> Job[list[Matches]]:
        """Search for the distinct queries in blocks, with progress and cancellation points."""
        index, vector_ids = self._drop_excess_duplicates(queries, k)
        copy_counts = np.bincount(originals)
        rows = np.flatnonzero(copy_counts)
        plan = index.plan_search(queries, rows, k, threshold)
        chunks = []
        pair_count = 0
        for block in np.array_split(rows, len(rows) // _QUERIES_PER_BLOCK + 1):
            for query, match, score in index.search_block(queries[block], k, threshold, plan):
                chunks.append(Matches(block[query], vector_ids[match], score))
                pair_count += int(copy_counts[block[query]].sum())
                check_pair_count(pair_count, k)
                yield
            advance(int(copy_counts[block].sum()))
        return chunks

    def plan_search(self, queries: Matrix, rows: Array, k: int, threshold: float) -> _SearchPlan:
        """Choose a prefix filter, MaxScore or reordered postings for these `rows` of `queries`."""
        passes = self.count_passes(queries)
        can_filter = threshold > 0 and passes >= _PASSES_TO_INDEX
        if can_filter and (prefix_filter := PrefixFilter.build(queries, self.postings, threshold)):
            return _SearchPlan(self.postings, prefix_filter=prefix_filter)
        if passes > _PASSES_TO_REORDER:  # Bounds are too loose for most cosines of two documents.
            sample = queries[rows[:: len(rows) // _SAMPLE_SIZE + 1]]
            _, is_complete = PrunedBatch(self._common_terms, sample, k, threshold).search()
            if self.count_passes(sample[~is_complete]) > self.count_passes(sample) / 2:
                return _SearchPlan(*reorder_by_common_terms(self.postings))
        return _SearchPlan(self.postings, is_pruned=True)

    def _drop_excess_duplicates(self, queries: Matrix, k: int) -> tuple[TopKIndex, Array]:
        """Return an index of each vector's first `k` duplicates, and their row indices in this one.

        With 15,000 duplicates of a vector, this makes a search 30 times as fast.
        """
        is_long_search = self.count_passes(queries) > _PASSES_TO_DEDUPLICATE
        if is_long_search and (self._earlier_duplicate_counts >= k).mean() > 0.1:
            vector_ids = np.flatnonzero(self._earlier_duplicate_counts < k)
            return TopKIndex(self.postings.T[vector_ids]), vector_ids
        return self, np.arange(self._size)

    def search_block(
        self, queries: Matrix, k: int, threshold: float, plan: _SearchPlan
    ) -> Iterator[Matches]:
        """Yield the matches of `queries` in chunks. An empty chunk is a cancellation point."""
        is_pending = np.full(queries.shape[0], plan.prefix_filter is None)
        if plan.prefix_filter is not None:
            chunks = []
            for matches, skipped_rows in plan.prefix_filter.find_matches(queries):
                is_pending[skipped_rows] = True
                chunks.append(ties.select_top_k(matches, k))
                check_pair_count(sum(len(chunk.query) for chunk in chunks), k)
                yield Matches()
            matches = Matches.concat(chunks)
            yield ties.select_top_k(matches.take(~is_pending[matches.query]), k)
        elif plan.is_pruned:
            matches, is_complete = PrunedBatch(self._common_terms, queries, k, threshold).search()
            is_pending = ~is_complete
            yield ties.select_top_k(matches, k, is_sorted=True)
        # Unused capacity costs time too, so the limit for a large k grows on demand.
        limit = k + _EXTRA_MATCHES if k <= 1000 else 128
        rows = np.flatnonzero(is_pending)
        yield from self._search_exhaustively(queries, rows, k, threshold, limit, plan)

    def count_passes(self, queries: Matrix) -> float:
        """Return the multiplications of an exhaustive search per entry of the postings."""
        return float(get_row_sizes(self.postings, queries.indices).sum() / self.postings.nnz)

    def _search_exhaustively(
        self, queries: Matrix, rows: Array, k: int, threshold: float, limit: int, plan: _SearchPlan
    ) -> Iterator[Matches]:
        """Fetch `limit` matches for each of `rows`, and retry the rows that need more."""
        for matches, truncated in multiply_top_k(queries, rows, plan.postings, limit, threshold):
            if plan.vector_ids is not None:
                matches = matches._replace(match=plan.vector_ids[matches.match])
            if limit <= k:
                next_limit = min(8 * limit, k + 1)
                retries = self._search_exhaustively(
                    queries, truncated, k, threshold, next_limit, plan
                )
            else:  # A row is complete unless the tie at rank k extends to its last match.
                scores = matches.score
                starts = matches.query.searchsorted(truncated)
                is_open = ties.is_tie(scores[starts + k - 1], scores[starts + limit - 1])
                truncated = truncated[is_open]
                best = scores[starts[is_open, None] + np.arange(k)]
                retries = ties.break_ties(queries, truncated, self.postings, best, limit, threshold)
            complete = matches.take(~np.isin(matches.query, truncated))
            yield ties.select_top_k(complete, k, is_sorted=True)
            yield from retries if len(truncated) else ()

    @cached_property
    def _common_terms(self) -> CommonTerms:
        return CommonTerms(self.postings)

    @cached_property
    def _earlier_duplicate_counts(self) -> Array:
        originals = duplicates.find_first_duplicates(self.postings.T.tocsr())
        return duplicates.count_earlier_duplicates(originals)


def _clamp_scores(matches: Matches, min_score: float, error: float) -> Matches:
    """Remove rounding error in place: no score is below `min_score`, and equal vectors score 1."""
    np.maximum(matches.score, min_score, out=matches.score)
    matches.score[abs(matches.score - 1) < error] = 1
    return matches
