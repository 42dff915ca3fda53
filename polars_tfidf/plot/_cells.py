"""Reduction of a long table to the data that a chart displays."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from polars_tfidf._columns import ROW, parse_names
from polars_tfidf._execution import collect_query
from polars_tfidf._frame_ops import add_first_row_index
from polars_tfidf._input.keys import Keys, get_leading_columns
from polars_tfidf._matrix.to_matrix import parse_cells
from polars_tfidf._typing import AnyFrame, Names
from polars_tfidf._validation import check_positive_integer, get_schema

MAX_MARKS = 5_000  # Altair's default row limit.

VALUE = pl.col("value")  # The value that a mark encodes.
KEY_INDEX = pl.col("key_index")  # Orders panels, rows or points; `rank` orders terms.


def check_mark_count(**sizes: int) -> None:
    for name, size in sizes.items():
        check_positive_integer(name, size)
    if math.prod(sizes.values()) > MAX_MARKS:
        names = " or ".join(f"`{name}` (got {size})" for name, size in sizes.items())
        raise ValueError(f"A chart is limited to {MAX_MARKS:,} marks. Reduce {names}.")


def read_chart_cells(
    table: AnyFrame,
    doc: Names | None,
    by: Names | None,
    value: str | None,
    terms: Iterable[Any] | None = None,
) -> tuple[pl.LazyFrame, Keys, str, pl.Series | None]:
    """Return the cells (keys, `term`, `value`), the keys, the value column's name and `terms`."""
    schema = get_schema(table)
    if value is None:
        value = next((name for name in ("weight", "score") if name in schema), "count")
    if doc is None and not has_document_key(schema, by):
        doc = by  # The table already has one row per group and term.
        by = None
    cells, keys, selected = parse_cells(table, doc, by, value, terms)
    if selected is not None and selected.is_empty():
        raise ValueError("`terms` is empty. Pass at least one term.")
    return cells, keys, value, selected


def has_document_key(schema: pl.Schema, by: Names | None = None) -> bool:
    return "doc" in schema or bool(get_leading_columns(schema, parse_names(by, "by")))


def is_truncated(table: AnyFrame) -> bool:
    """Whether `table` has only each document's top terms, so that a missing row is not a zero."""
    names = get_schema(table).names()
    return "rank" in names[names.index("term") :]


def divide_by_group_size(cells: pl.LazyFrame, keys: Keys) -> pl.LazyFrame:
    """With `by`, divide `value` by the group's document count, so that sums become means."""
    if not keys.by:
        return cells
    return cells.with_columns(VALUE / pl.struct(keys.aliases).n_unique().over(keys.group_aliases))


def add_key_index(cells: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """Add each key's `key_index`, and the number of keys as `key_count`."""
    cells = add_first_row_index(cells, key_index=keys)
    return cells.with_columns(key_count=(KEY_INDEX == ROW).sum())


def sum_first_keys(cells: pl.LazyFrame, keys: Sequence[str], n: int) -> pl.DataFrame:
    """Sum `value` by key and term, for the first `n` keys."""
    first = cells.filter(KEY_INDEX.le(KEY_INDEX.unique().bottom_k(n).max()))
    return collect_query(first.group_by("key_index", "key_count", *keys, "term").agg(VALUE.sum()))
