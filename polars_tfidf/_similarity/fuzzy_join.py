"""Record linkage: joining two tables on the cosine similarity of their text."""

from typing import Literal, Unpack

import numpy as np
import polars as pl

from polars_tfidf._columns import select_column
from polars_tfidf._execution import collect_query, select_text_strategy
from polars_tfidf._frame_ops import join_left
from polars_tfidf._input.corpus import Corpus, parse_text_columns, read_corpus
from polars_tfidf._model.model import Model, get_model_state
from polars_tfidf._model.state import ModelState
from polars_tfidf._progress import ProgressCallback, check_progress, open_progress_bar
from polars_tfidf._similarity.auto_threshold import find_links
from polars_tfidf._similarity.equal_texts import label_equal_texts, promote_equal_texts
from polars_tfidf._similarity.jobs import Job, run_or_defer
from polars_tfidf._similarity.join_arguments import (
    get_score_names,
    parse_blocking_columns,
    parse_text_pairs,
)
from polars_tfidf._similarity.one_to_one import match_one_to_one
from polars_tfidf._similarity.products import Matches
from polars_tfidf._similarity.records import TRIGRAMS, Records, TextColumn
from polars_tfidf._similarity.top_k import TopKIndex, parse_k
from polars_tfidf._similarity.vectorization import StackedTexts, get_right_column_names
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._typing import AnyFrame, Names, Text
from polars_tfidf._validation import (
    check_bool,
    check_choice,
    check_reserved_names,
    get_column_dtype,
    get_schema,
)
from polars_tfidf._weighting.config import Options, WeightingConfig, document_options


@document_options
def fuzzy_join[Frame: (pl.DataFrame, pl.LazyFrame)](
    left: Frame,
    right: AnyFrame,
    *,
    on: Text | None = None,
    left_on: Text | None = None,
    right_on: Text | None = None,
    by: Names | None = None,
    left_by: Names | None = None,
    right_by: Names | None = None,
    k: int | None = 1,
    min_score: float | Literal["auto"] | None = 0.8,
    how: Literal["inner", "left", "semi", "anti"] = "inner",
    one_to_one: bool = False,
    suffix: str = "_right",
    tokenizer: Tokenizer | None = None,
    model: Model | None = None,
    progress: bool = False,
    **options: Unpack[Options],
) -> Frame:
    """Join each left row to the right rows with the most similar text.

    Needs the `similarity` extra. The result has the columns of both tables, and `score`. Left rows
    keep their order. Among tied scores an equal text wins, and then the earlier right row.

    Parameters
    ----------
    left, right
        The tables. Without a `model`, document frequencies come from both.
    on, left_on, right_on
        The text of both, or of each: a column, an expression, a list of them, or a dict of columns
        and weights. `right_on` defaults to `left_on`. Several columns are compared by position:
        each adds `score_<left column>`, which is 0.5 if either value has no terms, and `score` is
        their weighted mean. Several columns against a single one are compared as one text.
    by, left_by, right_by
        Blocking columns of both, or of each, which must be equal. `right_by` defaults to
        `left_by`. Without a `model`, each group is a separate corpus.
    k
        The maximum matches per left row. None lists all. With that, or a `k` above 100, the limit
        is 50 million pairs.
    min_score
        The minimum score; equal texts score 1. "auto" instead links the candidates that stand out
        from a row's other neighbors, and prefers one with the same numbers and model number.
    how
        "left" also keeps the left rows that have no match. "semi" gives the left rows that have
        one and "anti" those that have none, with no other columns.
    one_to_one
        Match greedily by descending score, and use each row at most once.
    suffix
        Added to the name of a right column that the result has already.
    tokenizer
        `Chars(within_words=True, fold=True, strip_punctuation=True)` unless given.
    model
        Weigh by this model, so that no score depends on other rows. It sets the tokenizer and the
        options, adds its own `by`, and is the default for `on`. An unseen term counts as rare.
    progress
        Show a progress bar. Needs the `progress` extra.
    {options}

    Notes
    -----
    `norm` changes no cosine. Terms that `min_df`, `max_features` or `vocabulary` leave out still
    count in a text's length, so a rare word that one side lacks always lowers the score.

    Examples
    --------
    >>> orders = pl.DataFrame({"name": ["ACME Corp.", "Initech"]})
    >>> firms = pl.DataFrame({"name": ["Globex", "Acme Corp"]})
    >>> pt.fuzzy_join(orders, firms, on="name").drop("score").rows()
    [('ACME Corp.', 'Acme Corp')]
    >>> typed = pl.DataFrame({"name": ["Globex Corporation", "Initech"]})
    >>> pt.fuzzy_join(typed, firms, on="name", min_score="auto").drop("score").rows()
    [('Globex Corporation', 'Globex')]
    """
    if isinstance(min_score, str):
        check_choice("min_score", min_score, ("auto", None), " or a number up to 1")
    max_matches = parse_k(k, 0 if isinstance(min_score, str) else min_score)
    check_choice("how", how, ("inner", "left", "semi", "anti"))
    check_bool("one_to_one", one_to_one)
    check_progress(progress)
    if one_to_one and k != 1:
        raise ValueError(f"`one_to_one=True` requires k=1, got k={k}. Omit one of them.")
    if not isinstance(suffix, str) or not suffix:
        raise ValueError(f"`suffix` must be a non-empty string, such as '_right', got {suffix!r}.")

    weighting = WeightingConfig.from_options(options)
    state = None
    if model is not None:
        state = get_model_state(model).with_unknown_terms
        if conflicts := [*options, *(["tokenizer"] if tokenizer is not None else [])]:
            raise TypeError(f"`model` already sets `{conflicts[0]}`. Pass it to pt.fit instead.")
    source = state or (TRIGRAMS if tokenizer is None else tokenizer)
    text_pairs = parse_text_pairs(on, left_on, right_on, state)
    groups = parse_blocking_columns(by, left_by, right_by, state.config.by if state else ())

    def read_texts(left: AnyFrame, right: AnyFrame) -> list[StackedTexts]:
        return [
            StackedTexts.from_corpora(
                _read_side("left", left, pair.left, groups[0], source),
                _read_side("right", right, pair.right, groups[1], source),
            )
            for pair in text_pairs
        ]

    texts = read_texts(left, right)
    weightings = [state or text.bind_weighting(weighting) for text in texts]

    is_filter = how in ("semi", "anti")
    score_names: list[str] = [] if is_filter else get_score_names(left, text_pairs)
    scores: dict[str, pl.DataType] = dict.fromkeys(["score", *score_names], pl.Float64())
    schema: dict[str, pl.DataType] = dict(get_schema(left))
    right_schema = get_schema(right)
    right_columns = [name for name in right_schema if name not in groups[1]]
    names = get_right_column_names(right_columns, {*schema, *scores}, suffix)
    if not is_filter:
        check_reserved_names(schema, scores, "left column")
        schema |= {new: right_schema[old] for old, new in names.items()} | scores

    def compute() -> Job:
        # A second run of a lazy table might differ, so its texts are read from the collected rows.
        left_rows = left if isinstance(left, pl.DataFrame) else collect_query(left)
        right_rows = right if isinstance(right, pl.DataFrame) else collect_query(right)
        is_eager = isinstance(left, pl.DataFrame) and isinstance(right, pl.DataFrame)
        row_texts = texts if is_eager else read_texts(left_rows, right_rows)
        yield
        with open_progress_bar(progress, len(left_rows)) as advance:
            columns = [
                TextColumn.from_texts(text, config, len(left_rows), pair.weight)
                for text, config, pair in zip(row_texts, weightings, text_pairs, strict=True)
            ]
            yield
            limit = 1 if is_filter else max_matches
            job = _find_matches(
                Records.from_columns(tuple(columns)), limit, min_score, one_to_one, advance
            )
            del columns[len(score_names) :]  # Frees the vectors that only the search needs.
            matches: Matches = yield from job
        if is_filter:
            has_match = np.isin(np.arange(len(left_rows)), matches.query)
            return left_rows.filter(has_match if how == "semi" else ~has_match)
        renamed = right_rows.select(select_column(old).alias(new) for old, new in names.items())
        named_columns = dict(zip(score_names, columns, strict=True))
        return _gather_rows(left_rows, renamed, matches, named_columns, how == "left")

    return run_or_defer(left, compute, schema)


def _gather_rows(
    left: pl.DataFrame,
    right: pl.DataFrame,
    matches: Matches,
    columns: dict[str, TextColumn],
    keep_unmatched: bool,
) -> pl.DataFrame:
    """Return the two rows of each match, its `score`, and its score in each of `columns`."""
    scores = [pl.Series(name, column.compute_scores(matches)) for name, column in columns.items()]
    pairs = pl.DataFrame([*matches.to_columns(), *scores])
    if keep_unmatched:
        rows = pl.LazyFrame().select(query=pl.int_range(len(left), dtype=pl.UInt32))
        joined = join_left(rows, pairs.lazy().with_row_index(), ["query"])
        pairs = collect_query(joined.sort("query", "index"))
    # Series.gather would read a name such as "^price$" as a selector.
    matched = right.select(pl.all().gather(pairs["match"]))
    return left[pairs["query"]].hstack([*matched, *map(pairs.get_column, ["score", *columns])])


def _find_matches(
    records: Records,
    k: int,
    min_score: float | Literal["auto"] | None,
    one_to_one: bool,
    advance: ProgressCallback,
) -> Job[Matches]:
    """Return at most `k` matches per left row, sorted by left row and rank."""
    labels = label_equal_texts(records)
    if min_score == "auto":
        return (yield from find_links(records, labels, k, one_to_one, advance))
    if one_to_one:
        return (yield from match_one_to_one(records, labels, min_score, advance))
    search = TopKIndex(records.right).search(records.left, k, min_score, advance)
    del records
    return promote_equal_texts((yield from search), labels, k)


def _read_side(
    side: str, frame: AnyFrame, text: Text, by: tuple[str, ...], source: Tokenizer | ModelState
) -> Corpus:
    """Parse and validate the text of one table. `source` supplies the tokenizer."""
    schema = get_schema(frame)
    for column, _ in parse_text_columns(text):
        if isinstance(column, str):
            get_column_dtype(schema, column, f"Name the {side} table's text with {side}_on=.")
    for name in by:
        get_column_dtype(schema, name, f"Check by=, or name the {side} table's with {side}_by=.")
    if isinstance(source, ModelState):  # Building its query validates the term and group dtypes.
        groups = zip(by, source.config.by, strict=False)
        renamed = frame.lazy().with_columns(select_column(old).alias(new) for old, new in groups)
        corpus = source.read_corpus(renamed, text, None, use_row_index=True)
        source.compute_weights(source.count_terms(corpus, select_text_strategy(corpus)))
        source = corpus.tokenizer
    return read_corpus(frame, text, None, by, source, use_row_index=True)
