"""Order-preserving operations on frames."""

from collections.abc import Sequence
from functools import reduce

import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from polars_tfidf._assertions import attach_assertion
from polars_tfidf._columns import ROW, TEXT

MAX_ROWS = 4_000_000_000  # Row indices have 32 bits.
ROW_LIMIT_MESSAGE = f"A query takes {MAX_ROWS:,} rows at most. Split the table and merge its stats."


def add_row_index(rows: pl.LazyFrame, name: str = "row") -> pl.LazyFrame:
    """Add a UInt32 row index, with an assertion that it stays below `MAX_ROWS`."""
    index = attach_assertion(pl.col(name), pl.col(name) >= MAX_ROWS, ROW_LIMIT_MESSAGE)
    return rows.with_row_index(name).with_columns(index.cast(pl.UInt32))


def add_first_row_index(rows: pl.LazyFrame, /, **keys: Sequence[str | pl.Expr]) -> pl.LazyFrame:
    """Add `row`, and for each list of key columns the first `row` that has the same values."""
    return add_row_index(rows).with_columns(**{name: ROW.min().over(keys[name]) for name in keys})


def group_rows_by_document(rows: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """Add `doc`, the index of each key's first row, and sort by it. This buffers all rows."""
    return add_first_row_index(rows, doc=keys).drop("row").sort("doc", maintain_order=True)


def is_run_start(value: pl.Expr) -> pl.Expr:
    return value.ne_missing(value.shift(1))


def is_key_run_start(keys: Sequence[str]) -> pl.Expr:
    """Return whether a row is the first, or differs from the previous one in any of `keys`."""
    return pl.any_horizontal(pl.row_index() == 0, *(is_run_start(pl.col(key)) for key in keys))


def group_by_sorted(rows: pl.LazyFrame, name: str) -> LazyGroupBy:
    """Group by an ascending column, which streams and needs no hash table."""
    return rows.set_sorted(name).group_by(name, maintain_order=True)


def join_left(rows: pl.LazyFrame, table: pl.LazyFrame, on: Sequence[str]) -> pl.LazyFrame:
    """Left-join with `table` as the build side, so that `rows` streams in order."""
    return rows.join(
        table, on=on, how="left", nulls_equal=True, maintain_order="left", build_side="force_right"
    )


def apply_expressions(rows: pl.LazyFrame, steps: Sequence[pl.Expr]) -> pl.LazyFrame:
    return reduce(pl.LazyFrame.with_columns, (step for step in steps if step is not TEXT), rows)


def interleave_terms(rows: pl.LazyFrame, terms: Sequence[pl.Expr]) -> pl.LazyFrame:
    """Repeat each row once per expression in `terms`, with that value as `term`."""
    if len(terms) == 1:
        return rows.with_columns(term=terms[0])
    return rows.with_columns(term=pl.concat_arr(terms)).explode("term")


def sort_rows[Frame: (pl.DataFrame, pl.LazyFrame)](frame: Frame, *names: str) -> Frame:
    """Sort with a second key, which makes Polars use all threads and saves 16% of `to_sparse`."""
    return frame.sort(*names, pl.row_index())
