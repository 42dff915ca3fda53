"""The expressions that list each row's terms by rank."""

from typing import Unpack

import polars as pl

from polars_tfidf._analysis.keywords import keywords
from polars_tfidf._columns import HAS_TERM, TERM, WEIGHT
from polars_tfidf._execution import collect_query
from polars_tfidf._frame_ops import MAX_ROWS, group_by_sorted
from polars_tfidf._model.model import Model
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._tokenizers.stop_words import LANGUAGES
from polars_tfidf._typing import Names, Text
from polars_tfidf._validation import check_choice, check_positive_integer
from polars_tfidf._weighting.config import Options, document_options
from polars_tfidf._weighting.ranking import round_for_ranking
from polars_tfidf.expr._adapter import TextWeights, Weighter, map_rows

_ROW_KEY = "__polars_tfidf_row"


@document_options
def compute_tfidf(
    text: Text,
    *,
    model: Model | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    **options: Unpack[Options],
) -> pl.Expr:
    """Compute each row's TF-IDF vector, as a list of (`term`, `weight`) by descending weight.

    Each row is a document. Ties are broken by term. A null text gives a null, and a text without
    terms an empty list. The result has the name of the first text column.

    Parameters
    ----------
    text
        As for `tfidf`: a column name, an expression, a list of them, or a dict of weights.
    model
        Take the terms, idf, tokenizer and options from this model. The expression is then
        elementwise, and streams. A model that was fitted with `by` reads the columns of those
        names from the frame. Without a model, the column is the corpus.
    by
        Columns that split the rows into corpora. It equals `.over(by)`, and is faster for many
        groups.
    tokenizer
        Defaults to `Words()` for text and `Tokens()` for lists.
    {options}

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["red fox", "red", "", None]})
    >>> frame.select(pt.expr.compute_tfidf("text", idf=None, norm="l1"))["text"].to_list()[1:]
    [[{'term': 'red', 'weight': 1.0}], [], None]
    """
    weighter = Weighter.from_arguments(model, by, tokenizer, options)
    return _list_by_weight(text, pl.struct(TERM, WEIGHT), None, weighter)


def extract_top_terms(
    text: Text,
    k: int = 5,
    *,
    model: Model | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    **options: Unpack[Options],
) -> pl.Expr:
    """List each row's `k` highest-weighted terms, in the order of `top_terms`.

    The other parameters are those of `compute_tfidf`.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["red fox", "red hen", ""]})
    >>> frame.select(pt.expr.extract_top_terms("text", 1))["text"].to_list()
    [['fox'], ['hen'], []]
    """
    check_positive_integer("k", k)
    return _list_by_weight(text, TERM, k, Weighter.from_arguments(model, by, tokenizer, options))


def _list_by_weight(text: Text, item: pl.Expr, k: int | None, weighter: Weighter) -> pl.Expr:
    """List the `item` of each row's first `k` terms, by descending weight and by term."""
    items = item.sort_by("score", TERM, descending=[True, False]).filter(HAS_TERM)
    items = items if k is None else items.head(min(int(k), MAX_ROWS))

    def list_items(batch: pl.DataFrame, text_weights: TextWeights) -> pl.Series:
        rows, counts = weighter.compute_weights(weighter.read_corpus(batch, text_weights))
        rows = rows.with_columns(score=round_for_ranking(WEIGHT))
        documents = group_by_sorted(rows, "doc").agg(value=items)
        return counts.strategy.collect(documents.select("value")).to_series()

    return map_rows(list_items, weighter, text)


def extract_keywords(
    text: Text,
    k: int = 10,
    *,
    model: Model | None = None,
    by: Names | None = None,
    language: str = "english",
    tokenizer: Tokenizer | None = None,
) -> pl.Expr:
    """List each row's `k` best keyword phrases, in the order of `keywords`.

    `text` and `by` are as for `compute_tfidf`, and the other parameters as for `keywords`.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["The Central Bank is calm. A bank is a bank.", ""]})
    >>> frame.select(pt.expr.extract_keywords("text"))["text"].to_list()
    [['Central Bank', 'calm'], []]
    """
    check_positive_integer("k", k)
    check_choice("language", language, LANGUAGES)
    weighter = Weighter.from_arguments(model, by, tokenizer)
    if weighter.state:
        _ = weighter.state.with_unknown_terms.vocabulary  # Raises if common terms were pruned.
    # The row index must replace a model's own key, which `keywords` would read by default.
    doc = _ROW_KEY if weighter.state and weighter.state.config.doc else None

    def list_keywords(batch: pl.DataFrame, text_weights: TextWeights) -> pl.Series:
        table = keywords(
            batch.with_row_index(_ROW_KEY),
            text_weights,
            k=k,
            doc=doc,
            by=weighter.batch_groups,
            language=language,
            tokenizer=tokenizer,
            model=model,
        )
        lists = group_by_sorted(table.lazy(), doc or "doc").agg(TERM.drop_nulls())
        return collect_query(lists.select(TERM), table).to_series()

    return map_rows(list_keywords, weighter, text, term_cost=3)
