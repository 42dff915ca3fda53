"""Validation of input tables of term counts and statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_tfidf._assertions import attach_assertion
from polars_tfidf._columns import COUNT, DF, HAS_TERM, TOTAL, WEIGHT_COLUMNS
from polars_tfidf._input.keys import Keys
from polars_tfidf._input.terms import select_decoded_term
from polars_tfidf._typing import AnyFrame, Names
from polars_tfidf._validation import get_column_dtype, get_numeric_dtype, get_schema, get_term_dtype


@dataclass(frozen=True)
class InputCounts:
    """`rows` has the key aliases, `code` and `count`, in any order and with duplicates."""

    rows: pl.LazyFrame
    keys: Keys
    term_dtype: pl.DataType
    is_fractional: bool
    is_eager: bool


def read_counts(
    table: AnyFrame, doc: Names | None, by: Names | None, reserved: Sequence[str] = WEIGHT_COLUMNS
) -> InputCounts:
    """Validate a long table's schema, and attach an assertion on the range of its counts."""
    schema = get_schema(table)
    keys = Keys.from_long_table(schema, doc, by, *reserved, require_single_key=True)
    term_dtype = get_term_dtype(schema)
    hint = 'Rename your column to "count", or add one: with_columns(count=1).'
    count_dtype = get_numeric_dtype(schema, "count", hint)
    is_fractional = count_dtype.is_float() or count_dtype.is_decimal()

    # Integers are exact in Float64 up to 2**53, and their sums cannot wrap.
    count = COUNT.cast(pl.Float64)
    limit = 1e250 if is_fractional else 1e15
    message = f"A count is negative, null, not finite or above {limit:g}. Fix or drop those rows."
    count = attach_assertion(count, ~count.is_between(0, limit).fill_null(False), message)
    code = pl.when(count > 0).then(select_decoded_term(term_dtype))
    rows = table.lazy().select(*keys.aliased_columns, code=code, count=count)
    term_dtype = pl.String() if term_dtype == pl.Null else term_dtype
    return InputCounts(rows, keys, term_dtype, is_fractional, isinstance(table, pl.DataFrame))


def read_stats(stats: AnyFrame, by: Names | None) -> tuple[pl.LazyFrame, Keys]:
    """Return the rows of `term_stats` tables, with additive columns for `check_token_totals`."""
    schema = get_schema(stats)
    hint = "Compute statistics with pt.term_stats(counts)."
    keys = Keys.from_schema(schema, None, by)
    term = select_decoded_term(get_column_dtype(schema, "term", hint))
    for name in ("df", "total"):
        get_numeric_dtype(schema, name, hint)
    df = DF.cast(pl.Float64)
    total = TOTAL.cast(pl.Float64)
    is_invalid = ~(df.is_finite() & total.is_finite() & (df % 1 == 0)).fill_null(False)
    message = f"Column 'df' must contain integers, and 'total' finite numbers. {hint}"
    df = cast_to_int64(attach_assertion(df, is_invalid, message))
    sums = {"df": df * HAS_TERM, "total": total * HAS_TERM, "documents": df * ~HAS_TERM}
    precision = 1e-15 if schema["total"].is_integer() else 1e-9
    precision = 1e-6 if schema["total"] == pl.Float32 else precision
    checks = {
        "declared_total": total * ~HAS_TERM,
        "tolerance": total.abs() * precision,
        "negative_rows": (DF < 0).cast(pl.Int64),
    }
    return stats.lazy().select(*keys.aliased_columns, term, **sums, **checks), keys


def check_token_totals(stats: pl.DataFrame, keys: Keys) -> None:
    """Raise if a group's totals prove that one of the summed tables lacks its null-term row."""
    sums = stats.group_by(*keys.group_aliases, corpus=pl.lit(0)).agg(pl.exclude("term").sum())
    excess = TOTAL - pl.col("declared_total")
    # Without a subtracted table, a deficit only means that terms were filtered out.
    excess = pl.when(pl.col("negative_rows") > 0).then(excess.abs()).otherwise(excess)
    for row in sums.filter(excess > pl.col("tolerance")).head(1).iter_rows(named=True):
        group = {name: row[alias] for name, alias in zip(keys.by, keys.group_aliases, strict=True)}
        raise ValueError(
            f"In stats{f' of the group {group}' if group else ''}, the terms' totals sum to "
            f"{row['total']:.15g}, but the rows with a null term sum to "
            f"{row['declared_total']:.15g}. Keep the rows with a null term, which hold the number "
            "of documents, and sum whole tables only."
        )


def cast_to_int64(total: pl.Expr) -> pl.Expr:
    message = "A sum of counts is too large for Int64. Cast the counts to Float64."
    return attach_assertion(total, total >= 2.0**63, message).cast(pl.Int64)
