"""The terms with the highest keyness in each group of documents."""

from dataclasses import replace

import polars as pl

from polars_tfidf._columns import CODE, COUNT, DOC, HAS_CODE, TERM, TOTAL, parse_names
from polars_tfidf._execution import ExecutionStrategy, TermCounts, select_text_strategy
from polars_tfidf._input.corpus import read_corpus
from polars_tfidf._input.keys import Keys
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._typing import Names, Text
from polars_tfidf._validation import check_positive_integer, get_column_dtype, get_schema
from polars_tfidf._weighting.keyness import Keyness, keyness
from polars_tfidf._weighting.ranking import select_top_rows

_SCORE = pl.col("score")


def distinctive_terms[Frame: (pl.DataFrame, pl.LazyFrame)](
    frame: Frame,
    text: Text = "text",
    *,
    group: Names,
    k: int = 10,
    method: Keyness = "log_odds",
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
) -> Frame:
    """Find the `k` terms that best distinguish each group from the other groups.

    A file scan is streamed, and only each group's term counts are kept in memory.

    Parameters
    ----------
    frame, text, tokenizer
        As for `tfidf`.
    group
        The column or columns whose values are compared, such as a label. Null is a group too.
    method
        "log_odds" and "log_likelihood" are positive where a group uses a term more than the rest
        do, and negative where less. "ctfidf" is BERTopic's c-TF-IDF (class-based TF-IDF).
    by
        Columns that split the table into corpora. Groups are compared only within one.

    Returns
    -------
    The columns by..., group..., `term`, `count`, `score` and `rank`, with the groups in order of
    appearance. Ties are broken by term. A group without terms has one row, with a null term.
    With a stemmer, `term` is the most frequent surface form of each stem in the corpus.

    Examples
    --------
    >>> frame = pl.DataFrame({"stars": [5, 5, 1], "text": ["fine tea", "fine", "stale tea"]})
    >>> pt.distinctive_terms(frame, group="stars", k=1).select("stars", "term", "count").rows()
    [(5, 'fine', 2), (1, 'stale', 1)]
    """
    check_positive_integer("k", k)
    keys: Keys = _parse_keys(get_schema(frame), group, by)
    score = keyness(method, by=keys.group_aliases)
    # Rows are counted separately, because grouping them first would materialize all the text.
    corpus = read_corpus(frame, text, None, keys.names, tokenizer, use_row_index=True, reserved=())
    stemming_tokenizer = corpus.tokenizer if corpus.tokenizer.stemmer_name else None
    if stemming_tokenizer:
        corpus = replace(corpus, tokenizer=replace(stemming_tokenizer, stemmer=None))  # type: ignore[call-arg]
    counts = select_text_strategy(corpus, can_stream=True).count_terms(corpus)
    summed = _sum_groups(counts)
    if stemming_tokenizer:
        summed = _merge_by_stem(summed, keys, stemming_tokenizer)
    scored = summed.with_columns(score)
    ranked = select_top_rows(_select_candidates(scored, k), k, _SCORE, ExecutionStrategy())
    table = ranked.select(*keys.columns, TERM.cast(counts.term_dtype), COUNT, _SCORE, "rank")
    return counts.strategy.match_laziness(frame, table)


def _parse_keys(schema: pl.Schema, group: Names, by: Names | None) -> Keys:
    """Validate `group` and `by`, and return keys that treat each group as a document."""
    if not (names := parse_names(group, "group")):
        raise ValueError(f"`group` must name at least one column to compare, got {group!r}.")
    for name in names:
        get_column_dtype(schema, name, "Pass the column to compare as `group`.")
        if (*names, *parse_names(by, "by")).count(name) > 1:
            raise ValueError(f"Column {name!r} appears more than once in `group` and `by`.")
    return Keys.from_schema(schema, names, by, reserved=("term", "count", "score", "rank"))


def _sum_groups(counts: TermCounts) -> pl.LazyFrame:
    """Return a counts table in which each group is one document."""
    keys = counts.keys.aliases
    count = COUNT.cast(pl.Float64 if counts.is_fractional else pl.Int64)
    summed = counts.rows.group_by(*keys, CODE).agg(count.sum(), DOC.min())
    summed = summed.with_columns(DOC.min().over(keys), counts.encoder.decoded_term)
    return summed.filter(HAS_CODE | (pl.len().over(DOC) == 1))


def _merge_by_stem(rows: pl.LazyFrame, keys: Keys, tokenizer: Tokenizer) -> pl.LazyFrame:
    """Sum the terms that share a stem, under the most frequent of them in each corpus."""
    rows = rows.with_columns(
        stem=tokenizer.stem_term(TERM), total=COUNT.sum().over(*keys.group_aliases, TERM)
    )
    surface_form = TERM.sort_by(-TOTAL, TERM).first().over(*keys.group_aliases, "stem")
    return rows.with_columns(surface_form).group_by(*keys.aliases, DOC, TERM).agg(COUNT.sum())


def _select_candidates(scored: pl.LazyFrame, k: int) -> pl.LazyFrame:
    """Keep each group's top `k` rows and their ties. Sorting only these saves up to 21% of time."""
    return scored.filter(_SCORE.top_k(min(int(k), 2**32 - 1)).min().over(DOC) <= _SCORE)
