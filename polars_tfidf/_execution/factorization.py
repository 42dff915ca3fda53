"""Dense integer indices for the distinct rows of a table, for use as matrix coordinates."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_tfidf._execution.selection import collect_query
from polars_tfidf._frame_ops import add_first_row_index, is_key_run_start, sort_rows


def factorize_rows(table: pl.DataFrame) -> tuple[NDArray[np.uint32], pl.DataFrame]:
    """Return each row's index among the distinct rows, and those rows in order of appearance."""
    query = add_first_row_index(table.lazy(), first=table.columns).select("first")
    first_rows = collect_query(query, table).to_series().to_numpy()
    distinct_rows = np.flatnonzero(first_rows == np.arange(len(table), dtype=first_rows.dtype))
    indices = np.empty(len(table), np.uint32)
    indices[distinct_rows] = np.arange(len(distinct_rows))
    return indices[first_rows], table[distinct_rows]


def factorize_sorted(table: pl.DataFrame) -> tuple[NDArray[np.uint32], pl.DataFrame]:
    """Return each row's index among the sorted distinct rows, and those rows."""
    indices, distinct = factorize_rows(table)
    ordered = sort_rows(distinct.with_row_index("row"), *table.columns)
    ranks = np.empty(len(ordered), np.uint32)
    ranks[ordered["row"].to_numpy()] = np.arange(len(ordered))
    return ranks[indices], ordered.drop("row")


def factorize_keys(keys: pl.DataFrame) -> tuple[NDArray[np.uint32], pl.DataFrame]:
    """Compute `factorize_sorted` from the first row of each run, which halves `to_wide`'s time."""
    query = keys.lazy().select(is_key_run_start(keys.columns).arg_true())
    starts = collect_query(query, keys).to_series()
    ranks, distinct = factorize_sorted(keys[starts])
    # With polars[rt64] a row index is a uint64, which NumPy combines with an int64 into a float.
    return ranks.repeat(np.diff(starts.cast(pl.Int64).to_numpy(), append=len(keys))), distinct
