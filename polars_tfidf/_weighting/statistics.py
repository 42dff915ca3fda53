"""Additive term statistics, and the corpus-level columns derived from them."""

from collections.abc import Sequence

import polars as pl

from polars_tfidf._columns import (
    COUNT_OR_TOKENS,
    DF,
    DOCUMENT_COUNT,
    HAS_CODE,
    IS_FIRST,
    apply_window,
)
from polars_tfidf._execution import TermCounts


def aggregate_term_statistics(rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame:
    """Return one row per group and term, with `df`, `total` and `documents`."""
    return (
        rows.group_by(*counts.keys.group_aliases, "code")
        .agg(COUNT_OR_TOKENS.cast(pl.Float64).sum(), df=pl.len(), documents=IS_FIRST.sum())
        .rename({"count": "total"}, strict=False)
        .with_columns(
            DF.cast(pl.Int64) * HAS_CODE, DOCUMENT_COUNT.cast(pl.Int64), counts.encoder.decoded_term
        )
    )


def collect_term_statistics(counts: TermCounts) -> pl.DataFrame:
    return counts.strategy.collect(aggregate_term_statistics(counts.rows, counts).drop("code"))


def merge_term_statistics(stats: pl.LazyFrame, groups: Sequence[str]) -> pl.LazyFrame:
    return stats.group_by(*groups, "term").agg(pl.all().sum())


def build_corpus_columns(
    groups: Sequence[str], *, documents: pl.Expr, tokens: pl.Expr, pairs: pl.Expr
) -> dict[str, pl.Expr]:
    """Return `CORPUS_COLUMNS` from each row's documents, tokens and document-term pairs."""
    n = apply_window(documents.sum(), groups)
    return {
        "n": n,
        "largest_df": apply_window(DF.max(), groups),
        "mean_length": apply_window(tokens.cast(pl.Float64).sum(), groups) / n,
        "mean_distinct": apply_window(pairs.sum(), groups) / n,
    }


def add_corpus_columns(stats: pl.LazyFrame, groups: Sequence[str]) -> pl.LazyFrame:
    """Add `CORPUS_COLUMNS` to a table of term statistics."""
    return stats.with_columns(
        **build_corpus_columns(groups, documents=DOCUMENT_COUNT, tokens=COUNT_OR_TOKENS, pairs=DF)
    )
