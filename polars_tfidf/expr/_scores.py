"""The expressions that give each row a score: cosine similarity, and relevance to a query."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from polars_tfidf import presets
from polars_tfidf._columns import CODE, DOC, HAS_CODE, WEIGHT, select_columns
from polars_tfidf._execution import TermCounts, select_text_strategy
from polars_tfidf._frame_ops import group_by_sorted
from polars_tfidf._input.corpus import parse_text_values, read_corpus
from polars_tfidf._input.keys import Keys
from polars_tfidf._model.model import Model
from polars_tfidf._model.state import ModelConfig, ModelState
from polars_tfidf._search.index import DEFAULT_TOKENIZER
from polars_tfidf._search.queries import extract_query_terms, rewrites_queries
from polars_tfidf._search.query_weights import compute_query_weights
from polars_tfidf._tokenizers import Tokenizer, Tokens
from polars_tfidf._typing import Names, Text
from polars_tfidf._validation import get_type_name
from polars_tfidf._weighting.config import Options
from polars_tfidf._weighting.statistics import collect_term_statistics
from polars_tfidf.expr._adapter import TextWeights, Weighter, map_rows

_QUERY = "__polars_tfidf_query"


def compute_similarity(
    left: Text,
    right: Text,
    *,
    model: Model | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    **options: Unpack[Options],
) -> pl.Expr:
    """Compute the cosine similarity of each row's `left` and `right` text.

    Without a model, the texts of both sides are the documents of one corpus. A cosine is the same
    under every `norm`. It is null if either text is null, and 0 if they share no term. The other
    parameters are those of `compute_tfidf`.

    Examples
    --------
    >>> pairs = pl.DataFrame({"title": ["Red fox", "Owl"], "body": ["A red hen", "No match"]})
    >>> pairs.select(pt.expr.compute_similarity("title", "body").round(2))["title"].to_list()
    [0.38, 0.0]
    """
    weighter = Weighter.from_arguments(model, by, tokenizer, options)
    weighter = replace(weighter, weighting=replace(weighter.weighting, norm="l2"))

    def compute_cosines(batch: pl.DataFrame, left: TextWeights, right: TextWeights) -> pl.Series:
        corpus = weighter.read_corpus(*_stack_sides(batch, left, right, weighter))
        rows, counts = weighter.compute_weights(corpus)
        weights = counts.strategy.collect(rows.select(DOC, CODE, WEIGHT))
        split = weights["doc"].search_sorted(len(batch))
        right_rows = weights[split:].lazy().select(DOC - len(batch), CODE, other=WEIGHT)
        pairs = weights[:split].lazy().join(right_rows, on=["doc", "code"], maintain_order="left")
        products = pairs.select(DOC, WEIGHT * pl.col("other"))
        return _sum_by_row(products, len(batch), counts).clip(-1, 1)

    return map_rows(compute_cosines, weighter, left, right)


def _sum_by_row(products: pl.LazyFrame, row_count: int, counts: TermCounts) -> pl.Series:
    """Sum `weight` for each `doc`, by which `products` is ordered. An absent `doc` gets 0."""
    sums = group_by_sorted(products.filter(WEIGHT != 0), "doc").agg(WEIGHT.sum())
    indices, values = counts.strategy.collect(sums)
    return pl.zeros(row_count, eager=True).scatter(indices, values)


def _stack_sides(
    batch: pl.DataFrame, left: TextWeights, right: TextWeights, weighter: Weighter
) -> tuple[pl.DataFrame, TextWeights]:
    """Return one corpus: a row for each `left` text, and then a row for each `right` text."""
    both = weighter.read_corpus(batch, left | right)  # The sides must be of one kind.
    dtype = pl.List(both.term_dtype) if both.tokenizer.reads_lists else pl.String()
    # Sides with equal weights share their columns. Otherwise, each has nulls in the other's.
    right_names = left if [*left.values()] == [*right.values()] else right
    groups = select_columns(weighter.batch_groups)
    renamed = (
        pl.col(old).cast(dtype).alias(new) for old, new in zip(right, right_names, strict=True)
    )
    frames = [
        batch.select(*groups, pl.col(list(left)).cast(dtype)),
        batch.select(*groups, *renamed),
    ]
    return pl.concat(frames, how="diagonal"), left | right_names


def score_query(
    text: Text,
    query: str | Sequence[Any],
    *,
    model: Model | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    **options: Unpack[Options],
) -> pl.Expr:
    """Score each row's relevance to `query`, as `SearchIndex.search` does.

    `query` is a string or, if `text` holds token lists, a list of tokens. Without a model, the
    defaults are those of `SearchIndex`: BM25, and its tokenizer. With one, the scores are those of
    an index with the model's tokenizer, options and statistics. A null text gives a null, and a
    text without a term of the query gives 0. The other parameters are those of `compute_tfidf`.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["red fox", "old hen", None]})
    >>> frame.select(pt.expr.score_query("text", "Hen?").round(2))["text"].to_list()
    [0.0, 0.32, None]
    """
    defaults = presets.BM25 if model is None else {}
    weighter = Weighter.from_arguments(model, by, tokenizer, {**defaults, **options})
    queries = _parse_query(query)
    model_vector = _build_query_vector(weighter.state, queries, text) if weighter.state else None

    def compute_scores(batch: pl.DataFrame, text_weights: TextWeights) -> pl.Series:
        corpus = weighter.read_corpus(batch, text_weights)
        if model_vector is not None:
            vector = model_vector
            rows, counts = weighter.compute_weights(corpus)
        else:
            if tokenizer is None and not corpus.tokenizer.reads_lists:
                corpus = replace(corpus, tokenizer=DEFAULT_TOKENIZER)
            counts = select_text_strategy(corpus).count_terms(corpus)
            counts = replace(counts, rows=counts.strategy.collect(counts.rows).lazy())
            config = ModelConfig.from_corpus(corpus, text_weights, weighter.weighting)
            statistics = collect_term_statistics(counts)
            state = ModelState.from_statistics(statistics, config, allow_empty=True, sort=False)
            vector = _build_query_vector(state, queries, text)
            rows = state.compute_weights(counts)
        products = rows.select(DOC, WEIGHT * pl.lit(vector).gather(CODE))
        return _sum_by_row(products, len(batch), counts)

    return map_rows(compute_scores, weighter, text)


def _parse_query(query: object) -> pl.Series:
    """Return a Series of one string or one token list."""
    if isinstance(query, str):
        return parse_text_values(query, "`query`", expect_lists=False)
    if not isinstance(query, list | tuple | pl.Series):
        raise TypeError(
            f"`query` must be a string or a list of tokens, got {get_type_name(query)}. "
            "To compare two columns, use pt.expr.compute_similarity."
        )
    return parse_text_values([list(query)], "`query`", expect_lists=True)


def _build_query_vector(state: ModelState, query: pl.Series, text: Text) -> pl.Series:
    """Return the query's weight for each code of `state`, which identifies a group and a term."""
    tokenizer = state.config.tokenizer
    assert tokenizer is not None
    if query.dtype == pl.String and rewrites_queries(text, tokenizer):
        query = extract_query_terms(query, text, tokenizer)
        tokenizer = Tokens()
    if tokenizer.reads_lists == (query.dtype == pl.String):
        expected = "a list of tokens" if tokenizer.reads_lists else "a string"
        raise TypeError(f"`query` must be {expected}, as the text is, got {query.to_list()[0]!r}.")
    if query.dtype == pl.List(pl.Null):
        query = query.cast(pl.List(state.table.schema["term"]))
    by = state.config.by
    groups = state.group_sizes.with_columns(pl.lit(query).first().alias(_QUERY))
    groups = groups.select(*Keys(by).columns, _QUERY)
    corpus = read_corpus(groups, _QUERY, None, by, tokenizer, use_row_index=True)
    strategy = select_text_strategy(corpus)
    weights = compute_query_weights(state, corpus, strategy).filter(HAS_CODE)
    codes, values = strategy.collect(weights.select(CODE, WEIGHT))
    return pl.zeros(len(state.table), eager=True).scatter(codes, values)
