"""Top-k selection within each document."""

import polars as pl

from polars_tfidf._columns import DOC, TERM
from polars_tfidf._execution import ExecutionStrategy
from polars_tfidf._frame_ops import is_run_start

_INDEX = pl.int_range(pl.len())
_RANK = (_INDEX - pl.when(is_run_start(DOC)).then(_INDEX).forward_fill() + 1).cast(pl.UInt32)


def select_top_rows(
    rows: pl.LazyFrame, k: int, score: pl.Expr, strategy: ExecutionStrategy
) -> pl.LazyFrame:
    """Keep each document's `k` highest-scoring rows, and add `rank`. Ties are broken by term."""
    rows = strategy.sort(rows, [DOC, score, TERM], descending=[False, True, False], nulls_last=True)
    ranked = strategy.add_neighbor_columns(rows, rank=_RANK)
    return ranked.filter(pl.col("rank") <= min(int(k), 2**32 - 1))


def round_for_ranking(score: pl.Expr) -> pl.Expr:
    """Round `score` to 37 significant bits, so that last-bit differences between batches tie."""
    score = score.cast(pl.Float64)
    scaled = score * (2.0**16 + 1)
    return pl.when(scaled.is_finite()).then(scaled - (scaled - score)).otherwise(score)
