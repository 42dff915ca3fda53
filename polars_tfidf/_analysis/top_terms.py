"""The highest-ranked terms of each document."""

import polars as pl

from polars_tfidf._columns import HAS_TERM
from polars_tfidf._execution import ExecutionStrategy, select_strategy
from polars_tfidf._frame_ops import add_first_row_index
from polars_tfidf._input.keys import (
    Keys,
    assert_one_document_per_key,
    get_leading_columns,
    is_count_column,
)
from polars_tfidf._input.terms import select_decoded_term
from polars_tfidf._typing import Names
from polars_tfidf._validation import (
    check_positive_integer,
    get_numeric_dtype,
    get_schema,
    get_term_dtype,
)
from polars_tfidf._weighting.ranking import round_for_ranking, select_top_rows


def top_terms[Frame: (pl.DataFrame, pl.LazyFrame)](
    weights: Frame,
    k: int = 10,
    *,
    doc: Names | None = None,
    by: Names | None = None,
    value: str | None = None,
) -> Frame:
    """Keep the `k` rows with the largest `value` in each document. Ties are broken by term.

    `value` is the column `weight` or, in a table that has none, `score`.
    If `value` is a count column and `doc` omits key columns, counts are summed per key and term.

    Returns
    -------
    The input's columns and `rank`, from 1. A document without terms has one, with a null term.

    Examples
    --------
    >>> weights = pt.tfidf(pl.DataFrame({"text": ["red fox", "red hen"]}))
    >>> pt.top_terms(weights, 1).select("doc", "term", "rank").rows()
    [(0, 'fox', 1), (1, 'hen', 1)]
    """
    check_positive_integer("k", k)
    schema = get_schema(weights)
    if value is None:
        value = "score" if "score" in schema and "weight" not in schema else "weight"
    keys: Keys = Keys.from_long_table(schema, doc, by, "term", "rank", require_single_key=False)
    term = select_decoded_term(get_term_dtype(schema))
    get_numeric_dtype(schema, value, 'Pass the column to rank by, such as value="count".')

    # Positional aliases prevent collisions between input and internal column names.
    aliases = {name: f"column{i}" for i, name in enumerate(schema)}
    rows = assert_one_document_per_key(weights, keys, value)
    rows = rows.select(*(pl.nth(i).alias(alias) for i, alias in enumerate(aliases.values())), term)
    key_aliases = [aliases[name] for name in keys.names]
    if is_count_column(schema, value) and get_leading_columns(schema, (*keys.names, value)):
        rows = _sum_counts(rows, key_aliases, aliases[value])
    score = pl.col(aliases[value])
    score = round_for_ranking(score.fill_nan(None)) if schema[value].is_float() else score
    rows = add_first_row_index(rows, doc=key_aliases).drop("row")
    ranked = select_top_rows(rows, k, score, ExecutionStrategy())
    columns = (pl.col(alias).alias(name) for name, alias in aliases.items() if name != "rank")
    return select_strategy(weights).match_laziness(weights, ranked.select(*columns, "rank"))


def _sum_counts(rows: pl.LazyFrame, key_aliases: list[str], count: str) -> pl.LazyFrame:
    """Sum `count` by key and term. Other columns keep their value if it is unique, else null."""
    schema = rows.collect_schema()
    other_columns = [pl.col(name) for name in schema if name not in (*key_aliases, count, "term")]
    total = pl.col(count).cast(pl.Int64 if schema[count].is_integer() else pl.Float64).sum()
    summed = rows.group_by(*key_aliases, "term", maintain_order=True).agg(
        total, *(pl.when(other.n_unique() == 1).then(other.first()) for other in other_columns)
    )
    return summed.filter(HAS_TERM | (pl.len().over(key_aliases) == 1))
