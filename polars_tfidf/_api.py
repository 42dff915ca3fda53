"""The table API: counts, TF-IDF weights and term statistics as long tables."""

from typing import Unpack

import polars as pl

from polars_tfidf._columns import (
    COUNT,
    DF,
    DOC,
    DOCUMENT_COUNT,
    HAS_TERM,
    IS_FIRST,
    ROW,
    TERM,
    TOTAL,
)
from polars_tfidf._execution import select_strategy, select_text_strategy
from polars_tfidf._frame_ops import add_first_row_index
from polars_tfidf._input.corpus import read_corpus
from polars_tfidf._input.counts import cast_to_int64, read_counts
from polars_tfidf._input.keys import Keys
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._typing import Names, Text
from polars_tfidf._weighting.config import Options, WeightingConfig, document_options
from polars_tfidf._weighting.weights import WEIGHT_OUTPUTS, CorpusStatistics, compute_weights


@document_options
def tfidf[Frame: (pl.DataFrame, pl.LazyFrame)](
    frame: Frame,
    text: Text = "text",
    *,
    doc: Names | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    **options: Unpack[Options],
) -> Frame:
    """Compute the TF-IDF weight of each term in each document, by default as scikit-learn does.

    Parameters
    ----------
    frame
        A DataFrame, or a LazyFrame to get a lazy result.
    text
        A String or List column, by name or as an expression; a list of them; or a dict such as
        `{"title": 3, "body": 1}`, whose weights multiply the counts.
    doc
        The column or columns that identify a document; rows that share a key are one document.
        None takes the column `doc` if there is one, and otherwise the row index from 0,
        which is only as stable as the order of the input.
    by
        Columns that split the table into corpora, each with its own document frequencies.
    tokenizer
        Defaults to `Words()` for text and `Tokens()` for lists. See also `Chars`.
    {options}

    Returns
    -------
    The document-term matrix in long form: by..., doc..., `term`, `count`, `df`, `idf` and
    `weight`. A document without terms has one row, with a null term and a weight of 0.

    Examples
    --------
    >>> weights = pt.tfidf(pl.DataFrame({"text": ["red fox", "red"]}))
    >>> weights.select("doc", "term", pl.col("weight").round(2)).rows()
    [(0, 'red', 0.58), (0, 'fox', 0.81), (1, 'red', 1.0)]
    """
    corpus = read_corpus(frame, text, doc, by, tokenizer)
    weighting = WeightingConfig.from_options(options).bind_corpus(corpus)
    counts = select_text_strategy(corpus).count_terms(corpus)
    weights = compute_weights(counts, CorpusStatistics(weighting, corpus.tokenizer), weighting)
    result = counts.to_result(weights, counts.encoder.decoded_term, *WEIGHT_OUTPUTS)
    return counts.strategy.match_laziness(frame, result)


def count_terms[Frame: (pl.DataFrame, pl.LazyFrame)](
    frame: Frame,
    text: Text = "text",
    *,
    doc: Names | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
) -> Frame:
    """Count each term in each document. The arguments are those of `tfidf`.

    Returns
    -------
    The columns by..., doc..., `term` and `count`. A document without terms has one row, with a
    null term and a count of 0.

    Examples
    --------
    >>> pt.count_terms(pl.DataFrame({"text": ["Red fox, red hen", ""]})).rows()
    [(0, 'red', 2), (0, 'fox', 1), (0, 'hen', 1), (1, None, 0)]
    """
    corpus = read_corpus(frame, text, doc, by, tokenizer)
    counts = select_text_strategy(corpus).count_terms(corpus)
    return counts.strategy.match_laziness(
        frame, counts.to_result(counts.rows, counts.encoder.decoded_term)
    )


@document_options
def weigh[Frame: (pl.DataFrame, pl.LazyFrame)](
    counts: Frame, *, doc: Names | None = None, by: Names | None = None, **options: Unpack[Options]
) -> Frame:
    """Compute TF-IDF weights from a counts table, from `count_terms` or any other source.

    Parameters
    ----------
    counts
        The key columns, `term` of any key type, and `count`. Repeated pairs are summed and
        zeros are dropped. A negative, null or non-finite count is an error.
    doc, by
        As for `tfidf`. Without a column `doc`, the key is the one column before `term`.
    {options}

    Examples
    --------
    >>> plays = pl.DataFrame({"user": ["ann", "ann"], "term": [7, 9], "count": [3, 4]})
    >>> pt.weigh(plays, doc="user").select("term", "weight").rows()
    [(7, 0.6), (9, 0.8)]
    """
    canonical = select_strategy(counts).canonicalize_counts(read_counts(counts, doc, by))
    weighting = WeightingConfig.from_options(options).bind_terms(canonical.term_dtype, None)
    weights = compute_weights(canonical, CorpusStatistics(weighting), weighting)
    result = canonical.to_result(weights, canonical.encoder.decoded_term, *WEIGHT_OUTPUTS)
    return canonical.strategy.match_laziness(counts, result)


def term_stats[Frame: (pl.DataFrame, pl.LazyFrame)](
    counts: Frame, *, doc: Names | None = None, by: Names | None = None
) -> Frame:
    """Aggregate a counts table into term statistics, which are additive across partitions.

    Returns
    -------
    The columns by..., `term`, `df` and `total`, sorted, with Enum terms in lexical order. The row
    with a null term holds the totals: `df` is the number of documents and `total` that of tokens.

    Examples
    --------
    >>> counts = pt.count_terms(pl.DataFrame({"text": ["red fox red", "red", ""]}))
    >>> pt.term_stats(counts).rows()
    [(None, 3, 4), ('fox', 1, 1), ('red', 2, 3)]
    """
    source = read_counts(counts, doc, by, reserved=("term", "count", "df", "total"))
    keys: Keys = source.keys
    groups = keys.group_aliases
    terms = (
        add_first_row_index(source.rows.rename({"code": "term"}), doc=keys.aliases)
        .with_columns(first=ROW == DOC)
        .group_by(*groups, "term")
        .agg(df=DOC.n_unique(), total=COUNT.sum(), documents=IS_FIRST.sum())
        .cache()
    )
    corpora = terms.group_by(*groups, corpus=pl.lit(0))
    totals = corpora.agg(df=DOCUMENT_COUNT.sum(), total=TOTAL.filter(HAS_TERM).sum())
    stats = pl.concat([totals, terms.filter(HAS_TERM)], how="diagonal").sort(*groups, "term")
    total = TOTAL if source.is_fractional else cast_to_int64(TOTAL)
    columns = (*keys.group_columns, TERM.cast(source.term_dtype), DF.cast(pl.Int64), total)
    return select_strategy(counts).match_laziness(counts, stats.select(columns))
