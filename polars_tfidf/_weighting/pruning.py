"""Vocabulary pruning by `min_df`, `max_df`, `max_features` and `vocabulary`."""

from collections.abc import Sequence

import polars as pl

from polars_tfidf._columns import CODE, COUNT, DF, HAS_TERM, TERM, TOTAL, N, apply_window
from polars_tfidf._execution import TermCounts
from polars_tfidf._frame_ops import join_left
from polars_tfidf._input.terms import build_stemming_assertion
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._validation import is_integer
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.statistics import add_corpus_columns, aggregate_term_statistics


def is_term_kept(
    weighting: WeightingConfig, groups: Sequence[str], tokenizer: Tokenizer | None
) -> pl.Expr:
    """Return whether a term passes pruning, over statistics that have the corpus columns."""
    if weighting.vocabulary is not None:
        is_listed = TERM.is_in(weighting.vocabulary.implode())
        return is_listed & build_stemming_assertion(weighting.vocabulary, tokenizer)
    kept = DF.is_between(resolve_df_limit(weighting.min_df), resolve_df_limit(weighting.max_df))
    if weighting.max_features is None:
        return kept
    frequency = DF if weighting.tf == "binary" else TOTAL
    order = pl.struct(~(kept & HAS_TERM), size=-frequency, term=TERM)
    return kept & (apply_window(order.rank("ordinal"), groups) <= float(weighting.max_features))


def drop_pruned_terms(
    rows: pl.LazyFrame, counts: TermCounts, weighting: WeightingConfig, tokenizer: Tokenizer | None
) -> pl.LazyFrame:
    """Drop the rows of pruned terms. A document that loses every term keeps a null-term row."""
    if not weighting.has_pruning:
        return rows
    groups = counts.keys.group_aliases
    kept = is_term_kept(weighting, groups, tokenizer)
    if weighting.needs_term_table:
        rows = rows.cache()
        terms = add_corpus_columns(aggregate_term_statistics(rows, counts), groups)
        rows = join_left(rows, terms.select(*groups, CODE, kept=kept), [*groups, "code"])
        kept = pl.col("kept")
    mask_pruned = pl.when(kept).then
    rows = rows.with_columns(mask_pruned(CODE), mask_pruned(DF), mask_pruned(COUNT).otherwise(0))
    return counts.strategy.drop_null_terms(rows)


def resolve_df_limit(limit: float) -> pl.Expr:
    return pl.lit(float(limit)) if is_integer(limit) else float(limit) * N
