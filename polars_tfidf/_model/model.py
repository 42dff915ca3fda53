"""`Model`, and `fit`, which creates one from text."""

import io
from dataclasses import replace
from html import escape
from threading import Lock
from typing import Any, Literal, Self, TypedDict, Unpack, cast, overload

import polars as pl

from polars_tfidf._columns import CODE, DF, DOC, DOCUMENT_COUNT, TERM, TEXT, WEIGHT, N
from polars_tfidf._execution import (
    TermCounts,
    collect_query,
    is_repeatable,
    select_strategy,
    select_text_strategy,
)
from polars_tfidf._forks import check_not_forked, is_forked_process
from polars_tfidf._input.corpus import Corpus, read_corpus
from polars_tfidf._input.counts import check_token_totals, read_counts, read_stats
from polars_tfidf._input.keys import Keys
from polars_tfidf._input.terms import check_counted_terms
from polars_tfidf._io.paths import FileSource, FileTarget, StorageOptions
from polars_tfidf._matrix.csr import collect_weight_matrix
from polars_tfidf._matrix.to_matrix import build_dense_columns, check_dense_size, pivot_lazily
from polars_tfidf._model.serialization import load_model, save_model
from polars_tfidf._model.state import ModelConfig, ModelState
from polars_tfidf._progress import ProgressCallback, check_progress, open_progress_bar
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._tokenizers.selection import check_tokenizer
from polars_tfidf._typing import AnyFrame, Matrix, Names, Text, TextValues
from polars_tfidf._validation import check_choice, check_positive_integer, check_reserved_names
from polars_tfidf._weighting.config import Options, WeightingConfig, document_options
from polars_tfidf._weighting.ranking import round_for_ranking, select_top_rows
from polars_tfidf._weighting.statistics import (
    add_corpus_columns,
    collect_term_statistics,
    merge_term_statistics,
)
from polars_tfidf._weighting.weights import WEIGHT_OUTPUTS


class _Keywords(TypedDict, total=False):
    doc: Names | None
    k: int | None
    unknown: Literal["drop", "keep"]


class Model:
    """A vocabulary with its statistics and options, from `fit`, `from_stats` or `load`.

    A model is immutable, picklable and thread-safe.

    Examples
    --------
    >>> pt.fit(pl.DataFrame({"text": ["red fox", "red hen"]}))
    Model(terms=3, documents=2, tokenizer=Words(), tf='raw', idf='smooth', norm='l2')
    """

    __slots__ = ("_state",)  # Read it with `get_model_state`, which checks for a fork.

    def __init__(self, state: ModelState | None = None, /, **options: object) -> None:
        if options or not isinstance(state, ModelState):
            raise TypeError("Make a model with pt.fit, pt.Model.from_stats or pt.Model.load.")
        self._state: ModelState = state

    @classmethod
    @document_options
    def from_stats(
        cls,
        stats: AnyFrame,
        *,
        by: Names | None = None,
        tokenizer: Tokenizer | None = None,
        **options: Unpack[Options],
    ) -> Model:
        """Build a model from a `term_stats` table, or from several concatenated, which it sums.

        Parameters
        ----------
        stats, by
            The statistics, and their group columns.
        tokenizer
            The tokenizer of the counts. Without it, the model can weigh counts but not text.
        {options}

        Examples
        --------
        >>> days = [pl.DataFrame({"text": [text]}) for text in ("red fox", "red hen")]
        >>> stats = pl.concat(pt.term_stats(pt.count_terms(day)) for day in days)
        >>> pt.Model.from_stats(stats).terms.select("term", "df").rows()
        [('fox', 1), ('hen', 1), ('red', 2)]
        """
        weighting = WeightingConfig.from_options(options)
        check_tokenizer(tokenizer)
        rows, keys = read_stats(stats, by)
        statistics = collect_query(merge_term_statistics(rows, keys.group_aliases))
        check_token_totals(statistics, keys)
        statistics = statistics.filter((DF != 0) | (DOCUMENT_COUNT != 0))
        totals = add_corpus_columns(statistics.lazy(), keys.group_aliases)
        invalid = collect_query(totals.filter(~DF.is_between(0, N)).select("term", DF, N))
        for term, df, document_count in invalid.head(1).rows():
            raise ValueError(
                f"`stats` has df {df} for the term {term!r}, but {document_count} documents. Keep "
                "the rows with a null term, which hold the document count, and sum whole tables."
            )
        if tokenizer is not None:
            check_counted_terms(statistics["term"].drop_nulls().unique().sort(), tokenizer)
        weighting = weighting.bind_terms(statistics.schema["term"], tokenizer)
        config = ModelConfig("text", None, keys.by, tokenizer, weighting)
        return cls(ModelState.from_statistics(statistics, config))

    @property
    def terms(self) -> pl.DataFrame:
        """The columns by..., `term`, `df` and `idf`, in the order of `to_sparse`'s columns.

        Examples
        --------
        >>> pt.fit(pl.DataFrame({"text": ["red fox"]})).terms.rows()
        [('fox', 1, 1.0), ('red', 1, 1.0)]
        """
        state = get_model_state(self)
        idf = state.config.weighting.idf_formula
        return state.table.select(*Keys(state.config.by).columns, "term", DF, idf)

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The tokenizer, or None if the model was built from statistics without one.

        Examples
        --------
        >>> pt.fit(pl.DataFrame({"text": ["red fox"]})).tokenizer
        Words()
        """
        return get_model_state(self).config.tokenizer

    @property
    def options(self) -> Options:
        """All the weighting options, as `fit` takes them.

        Examples
        --------
        >>> pt.fit(pl.DataFrame({"text": ["red fox"]}), tf="binary").options["tf"]
        'binary'
        """
        weighting = get_model_state(self).config.weighting
        options = {name: getattr(weighting, name) for name in Options.__annotations__}
        vocabulary = None if weighting.vocabulary is None else weighting.vocabulary.to_list()
        return cast(Options, options | {"vocabulary": vocabulary})

    @property
    def n_docs(self) -> int:
        """The number of training documents, summed over all groups.

        Examples
        --------
        >>> pt.fit(pl.DataFrame({"text": ["red fox", ""]})).n_docs
        2
        """
        state = get_model_state(self)
        return state.config.n_docs or int(state.group_sizes["n"].sum())

    @overload
    def transform(
        self, frame: pl.LazyFrame, text: Text | None = ..., **kwargs: Unpack[_Keywords]
    ) -> pl.LazyFrame: ...
    @overload
    def transform(
        self, frame: pl.DataFrame | TextValues, text: Text | None = ..., **kwargs: Unpack[_Keywords]
    ) -> pl.DataFrame: ...
    def transform(
        self,
        frame: AnyFrame | TextValues,
        text: Text | None = None,
        *,
        doc: Names | None = None,
        k: int | None = None,
        unknown: Literal["drop", "keep"] = "drop",
    ) -> AnyFrame:
        """Weigh new text as `tfidf` does, but by this model's terms and idf.

        `frame` may also be a string, or a list or Series of texts: each is then a document.
        `text` and `doc` default to those of `fit`. Out-of-vocabulary terms are dropped before
        normalization, or with `unknown="keep"` get a `df` of 0 and the idf of df 1. With `k`, the
        result is that of `top_terms`: each document's `k` highest-weighted terms, with `rank`.
        A file scan streams in bounded memory, with or without `k`.

        Examples
        --------
        >>> model = pt.fit(pl.DataFrame({"text": ["red fox"]}))
        >>> weights = model.transform(["old fox", "zebra"])
        >>> weights.select("doc", "term", "weight").rows()
        [(0, 'fox', 1.0), (1, None, 0.0)]
        """
        check_choice("unknown", unknown, ("drop", "keep"))
        state = get_model_state(self)
        state = state.with_unknown_terms if unknown == "keep" else state
        corpus = state.read_corpus(frame, text, doc)
        counts = state.count_terms(corpus, select_text_strategy(corpus, can_stream=True))
        query = _build_result(state, counts, k)
        return query if isinstance(frame, pl.LazyFrame) else counts.strategy.collect(query)

    def weigh[Frame: (pl.DataFrame, pl.LazyFrame)](
        self, counts: Frame, *, doc: Names | None = None
    ) -> Frame:
        """Weigh a counts table as `pt.weigh` does, but by this model's terms and idf.

        Examples
        --------
        >>> model = pt.fit(pl.DataFrame({"text": ["red fox"]}))
        >>> model.weigh(pl.DataFrame({"doc": [7], "term": ["fox"], "count": [3]})).rows()
        [(7, 'fox', 3, 1, 1.0, 1.0)]
        """
        state = get_model_state(self)
        strategy = select_strategy(counts)
        canonical = strategy.canonicalize_counts(read_counts(counts, doc, state.config.by))
        return canonical.strategy.match_laziness(counts, _build_result(state, canonical))

    def to_sparse(self, frame: AnyFrame | TextValues, text: Text | None = None) -> Matrix:
        """Return a SciPy CSR matrix with one row per input row or text, regardless of keys.

        Columns follow `terms`. Needs the `sparse` extra.

        Examples
        --------
        >>> model = pt.fit(pl.DataFrame({"text": ["red fox"]}))
        >>> model.to_sparse(["red", "zebra"]).toarray().tolist()
        [[0.0, 1.0], [0.0, 0.0]]
        """
        state = get_model_state(self)
        corpus = state.read_corpus(frame, text, None, use_row_index=True)
        counts = state.count_terms(corpus, select_text_strategy(corpus))
        weights = state.compute_weights(counts)
        return collect_weight_matrix(weights, counts.strategy, len(state.table))

    @overload
    def to_wide(
        self, frame: pl.LazyFrame, text: Text | None = ..., *, prefix: str = ...
    ) -> pl.LazyFrame: ...
    @overload
    def to_wide(
        self, frame: pl.DataFrame | TextValues, text: Text | None = ..., *, prefix: str = ...
    ) -> pl.DataFrame: ...
    def to_wide(
        self, frame: AnyFrame | TextValues, text: Text | None = None, *, prefix: str = "tfidf_"
    ) -> AnyFrame:
        """Return dense features, with one row per input row or text, in order, regardless of keys.

        Each term has a Float64 column, named `prefix` plus the term, in the order of `terms`. With
        `by`, the groups share one column per distinct term. A lazy frame gives a lazy result.

        Examples
        --------
        >>> model = pt.fit(pl.DataFrame({"text": ["red fox"]}))
        >>> model.to_wide(["red", "zebra"]).to_dicts()
        [{'tfidf_fox': 0.0, 'tfidf_red': 1.0}, {'tfidf_fox': 0.0, 'tfidf_red': 0.0}]
        """
        if not isinstance(prefix, str):
            raise TypeError(f'`prefix` must be a string, or "" for none, got {prefix!r}.')
        state = get_model_state(self)
        corpus = state.read_corpus(frame, text, None, use_row_index=True)
        terms, column_indices = _index_distinct_terms(state)
        names = [f"{prefix}{term}" for term in terms]
        counts = state.count_terms(corpus, select_text_strategy(corpus))
        column_index = pl.lit(column_indices).gather(CODE)
        cells = state.compute_weights(counts).select(key0=DOC, term=column_index, value=WEIGHT)
        if isinstance(corpus.frame, pl.LazyFrame):
            columns = pl.int_range(len(names), eager=True).alias("term")
            keys = Keys(doc=("doc",))
            return pivot_lazily(
                cells, keys, columns, names, allow_duplicates=True, include_keys=False
            )
        row_count = len(corpus.frame)
        check_dense_size(row_count, len(names))
        entries = cells.select(TERM * row_count + pl.col("key0"), "value").drop_nulls()
        offsets, values = map(pl.Series.to_numpy, counts.strategy.collect(entries))
        features = build_dense_columns(names, row_count, offsets, values)
        return pl.DataFrame(dict(zip(names, features, strict=True)))  # A dict keeps the name "".

    def save(self, path: FileTarget, *, storage_options: StorageOptions = None) -> None:
        """Write one Parquet file to a path, a URL or an open binary file.

        A failed write leaves an existing file at the path or URL intact. A URL needs the `cloud`
        extra, and `storage_options` are passed to fsspec.

        Examples
        --------
        >>> pt.fit(pl.DataFrame({"text": ["red fox"]})).save("model.parquet")
        >>> pl.read_parquet("model.parquet")["term"].to_list()
        ['fox', 'red']
        """
        save_model(get_model_state(self), path, storage_options)

    @classmethod
    def load(cls, path: FileSource, *, storage_options: StorageOptions = None) -> Model:
        """Read what `save` wrote, from a path, a URL, an open binary file or bytes.

        Nothing in the file is executed.

        Examples
        --------
        >>> pt.fit(pl.DataFrame({"text": ["red fox"]})).save("model.parquet")
        >>> pt.Model.load("model.parquet").terms["term"].to_list()
        ['fox', 'red']
        """
        check_not_forked()
        return cls(load_model(path, storage_options))

    def __getstate__(self) -> tuple[bytes, Text | None]:
        """Return the model file, and `text`, which the file omits if it is an expression."""
        self.save(file := io.BytesIO())
        return file.getvalue(), get_model_state(self).config.text

    def __setstate__(self, pickled: tuple[bytes, Text | None]) -> None:
        # The first use raises instead: an error while unpickling makes multiprocessing.Pool hang.
        if is_forked_process():
            return
        content, text = pickled
        state = load_model(content, None)
        self._state = replace(state, config=replace(state.config, text=text))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        state = get_model_state(self)
        fields: dict[str, object] = {"terms": len(state.table), "documents": self.n_docs}
        if state.config.by:
            fields |= {"by": list(state.config.by), "groups": len(state.group_sizes)}
        fields |= {"tokenizer": self.tokenizer} | state.config.weighting.describe_options()
        return f"Model({', '.join(f'{name}={value!r}' for name, value in fields.items())})"

    def _repr_html_(self) -> str:
        def format_row(tag: str, cells: Any) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

        top_terms = self.terms.top_k(5, by="df").sort("df", descending=True)
        rows = top_terms.with_columns(pl.col("idf").round(3)).rows()
        body = format_row("th", top_terms.columns) + "".join(format_row("td", row) for row in rows)
        table = f"<table><caption>Most frequent terms</caption>{body}</table>"
        return f"<div><code>{escape(repr(self))}</code>{table}</div>"


def get_model_state(model: object) -> ModelState:
    """Return the state of a `model` argument. Raise if Polars would hang in this process."""
    if not isinstance(model, Model):
        raise TypeError(f"`model` must be a pt.Model, got {type(model).__name__}. See Model.load.")
    check_not_forked()
    return model._state  # noqa: SLF001 (the class is defined in this module)


def _index_distinct_terms(state: ModelState) -> tuple[pl.Series, pl.Series]:
    """Return the distinct terms of all groups, and for each code the index of its term in them."""
    terms = state.table["term"]
    distinct = terms.unique(maintain_order=True)
    if state.config.by and state.config.weighting.vocabulary is None:
        distinct = distinct.sort()
    return distinct, terms.replace_strict(distinct, pl.int_range(len(distinct), eager=True))


def _build_result(state: ModelState, counts: TermCounts, k: int | None = None) -> pl.LazyFrame:
    """Build the public weights table, limited to each document's top `k` terms if `k` is set."""
    weights = state.compute_weights(counts)
    term = state.vocabulary.decode_terms(counts)
    if k is None:
        return counts.to_result(weights, term, *WEIGHT_OUTPUTS)
    check_positive_integer("k", k)
    check_reserved_names(counts.keys.names, ["rank"], "key")
    top = select_top_rows(weights.with_columns(term), k, round_for_ranking(WEIGHT), counts.strategy)
    return counts.to_result(top, TERM, *WEIGHT_OUTPUTS, pl.col("rank"))


@document_options
def fit(
    frame: AnyFrame,
    text: Text = "text",
    *,
    doc: Names | None = None,
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    progress: bool = False,
    **options: Unpack[Options],
) -> Model:
    """Learn the vocabulary and document frequencies. A file scan streams in bounded memory.

    Parameters
    ----------
    frame, text, doc, by, tokenizer
        As for `tfidf`. The model stores them.
    progress
        Show a progress bar. Needs the `progress` extra.
    {options}

    Examples
    --------
    >>> model = pt.fit(pl.DataFrame({"text": ["red fox", "red hen"]}), min_df=2)
    >>> model.terms.rows()
    [('red', 2, 1.0)]
    """
    check_progress(progress)
    corpus = read_corpus(frame, text, doc, by, tokenizer)
    config = ModelConfig.from_corpus(corpus, text, WeightingConfig.from_options(options))
    has_total = progress and (isinstance(frame, pl.DataFrame) or is_repeatable(frame))
    row_count = frame.lazy().select(pl.len()).collect().item() if has_total else None
    with open_progress_bar(progress, row_count, "Fitting") as advance:
        corpus = _attach_progress(corpus, advance) if progress else corpus
        statistics = collect_corpus_statistics(corpus, config.weighting)
    return Model(ModelState.from_statistics(statistics, config))


def collect_corpus_statistics(corpus: Corpus, weighting: WeightingConfig) -> pl.DataFrame:
    """Return the additive term statistics of `corpus`, streaming it if possible."""
    corpus = replace(corpus, needs_term_counts=weighting.max_features is not None)
    strategy = select_text_strategy(corpus, can_stream=True)
    return collect_term_statistics(strategy.count_terms(corpus))


def _attach_progress(corpus: Corpus, advance: ProgressCallback) -> Corpus:
    """Make `corpus` report its input rows to `advance`. A row has one text per text column."""
    lock = Lock()
    pending_count = 0

    def count_batch(batch: pl.Series) -> pl.Series:
        nonlocal pending_count
        with lock:
            rows, pending_count = divmod(pending_count + len(batch), len(corpus.column_weights))
            advance(rows)
        return batch

    expression = TEXT.map_batches(count_batch, return_dtype=pl.self_dtype(), is_elementwise=True)
    return replace(corpus, progress_expression=expression)
