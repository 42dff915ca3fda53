"""`ModelState`, the interface through which other packages use a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from polars_tfidf._columns import HAS_TERM, select_column
from polars_tfidf._execution import ExecutionStrategy, TermCounts, collect_query
from polars_tfidf._input.corpus import Corpus, parse_text_columns, parse_text_values, read_corpus
from polars_tfidf._input.keys import Keys
from polars_tfidf._model.vocabulary import OpenVocabulary, Vocabulary, select_terms
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._typing import AnyFrame, Names, Text, TextValues
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.statistics import add_corpus_columns
from polars_tfidf._weighting.weights import compute_weights

_NULL_DTYPES = (pl.Null, pl.List(pl.Null))


@dataclass(frozen=True)
class ModelConfig:
    """The input columns, tokenizer and weighting options of a model."""

    text: Text | None  # None once a model that was fitted on an expression is saved.
    doc: tuple[str, ...] | None
    by: tuple[str, ...]
    tokenizer: Tokenizer | None
    weighting: WeightingConfig
    lists_as_given: bool = False  # Whether a List column bypasses the tokenizer.
    n_docs: int | None = None  # In all groups, even those that kept no term. None in format 1.

    @classmethod
    def from_corpus(cls, corpus: Corpus, text: Text, weighting: WeightingConfig) -> ModelConfig:
        """Record the arguments of a fit, with `text` as column names where possible."""
        sources = [(_simplify_text(source), weight) for source, weight in parse_text_columns(text)]
        if isinstance(text, str | pl.Expr):
            text = sources[0][0]
        elif all(isinstance(source, str) for source, _ in sources):  # A dict is serializable.
            text = {str(name): sum(w for n, w in sources if n == name) for name, _ in sources}
        else:
            text = list(text)
        weighting = weighting.bind_corpus(corpus)
        return cls(text, corpus.keys.doc or None, corpus.keys.by, corpus.tokenizer, weighting)


def _simplify_text(text: str | pl.Expr) -> str | pl.Expr:
    return text.meta.output_name() if isinstance(text, pl.Expr) and text.meta.is_column() else text


@dataclass(frozen=True, eq=False)
class ModelState:
    """A fitted model: `read_corpus`, `count_terms` and `compute_weights` apply it, in order."""

    table: pl.DataFrame  # One row per group and term. See `select_terms`.
    config: ModelConfig
    empty_groups: pl.DataFrame | None = None  # A null-term row per fully pruned group.
    keeps_unknown: bool = False

    @classmethod
    def from_statistics(
        cls,
        statistics: pl.DataFrame,
        config: ModelConfig,
        allow_empty: bool = False,
        *,
        sort: bool = True,
    ) -> ModelState:
        """Fit on term statistics. With `sort=False`, terms keep the order of `statistics`."""
        groups = Keys(config.by).group_aliases
        table = select_terms(statistics, groups, config.weighting, config.tokenizer, sort=sort)
        if not allow_empty:
            _check_not_empty(table, statistics, config)
        config = replace(config, n_docs=int(statistics["documents"].sum()))
        return cls(table, config, _find_empty_groups(statistics, table, groups) if groups else None)

    @property
    def table_with_empty_groups(self) -> pl.DataFrame:
        if self.empty_groups is None:
            return self.table
        return pl.concat([self.table, self.empty_groups])

    @property
    def group_sizes(self) -> pl.DataFrame:
        return self.table.select(*Keys(self.config.by).group_aliases, "n").unique()

    def __reduce__(self) -> tuple[object, ...]:
        # Omit the cached properties.
        return ModelState, (self.table, self.config, self.empty_groups, self.keeps_unknown)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        config = self.config
        if not self.keeps_unknown:
            return Vocabulary(self.table, config.by, config.weighting)
        table = self.table_with_empty_groups
        return OpenVocabulary(table, config.by, config.weighting, config.n_docs)

    @cached_property
    def with_unknown_terms(self) -> ModelState:
        """A copy that gives out-of-vocabulary terms the idf of df 1 instead of dropping them."""
        return replace(self, keeps_unknown=True)

    def read_corpus(
        self,
        frame: AnyFrame | TextValues,
        text: Text | None,
        doc: Names | None,
        use_row_index: bool = False,
    ) -> Corpus:
        """Parse the input. `text` and `doc` default to those of the fit."""
        config = self.config
        text = config.text if text is None else text
        if text is None:
            raise ValueError(
                "This model was fitted on an expression, which a model file does not store. "
                "Pass the same expression as `text`."
            )
        if config.tokenizer is None:
            raise ValueError(
                "This model has no tokenizer, so it cannot read text. Pass the tokenizer of the "
                "counts to Model.from_stats as `tokenizer`, or use model.weigh."
            )
        is_list = config.tokenizer.reads_lists
        if not isinstance(frame, AnyFrame):
            frame, text = _convert_to_frame(frame, text, config.by, is_list)
            use_row_index = True
        # A batch without any token has a null dtype, so it takes the dtype of the model's terms.
        if is_list and isinstance(text, str) and frame.collect_schema().get(text) in _NULL_DTYPES:
            frame = frame.with_columns(select_column(text).cast(pl.List(self.table.schema["term"])))
        doc = config.doc if doc is None and not use_row_index else doc
        read = partial(read_corpus, frame, text, doc, config.by, config.tokenizer)
        return read(use_row_index=use_row_index, lists_as_given=config.lists_as_given)

    def count_terms(self, corpus: Corpus, strategy: ExecutionStrategy) -> TermCounts:
        """Count the terms of `corpus`, with the model's term codes where possible."""
        encoder = self.vocabulary.get_encoder(corpus.term_dtype)
        # Document sizes include out-of-vocabulary terms. For the length, one code for all suffices.
        if encoder and (sizes := set(self.config.weighting.document_sizes)):
            encoder = encoder.with_unknown_code(len(self.table)) if sizes == {"length"} else None
        return strategy.count_terms(corpus, encoder)

    def compute_weights(self, counts: TermCounts) -> pl.LazyFrame:
        """Weigh `counts`. `vocabulary.decode_terms(counts)` decodes the result's `code` column."""
        return compute_weights(counts, self.vocabulary, self.config.weighting)


def _convert_to_frame(
    texts: TextValues, text: Text, by: tuple[str, ...], reads_lists: bool
) -> tuple[pl.DataFrame, Text]:
    """Return `texts` as a frame, and `text` for it. Several column names collapse into one."""
    sources = [source for source, _ in parse_text_columns(text)]
    names = {n for s in sources for n in ([s] if isinstance(s, str) else s.meta.root_names())}
    are_names = all(isinstance(source, str) for source in sources)
    if by or not (len(names) == 1 or are_names):
        raise TypeError(f"This model reads the columns {[*by, *sorted(names)]}. Pass a frame.")
    expect_lists = are_names and reads_lists
    series = parse_text_values(texts, "Without a Polars frame, the text", expect_lists=expect_lists)
    return (series.to_frame(*names), text) if len(names) == 1 else (series.to_frame("text"), "text")


def _find_empty_groups(
    statistics: pl.DataFrame, table: pl.DataFrame, groups: Sequence[str]
) -> pl.DataFrame:
    """Return a null-term row with the corpus columns of each group whose terms were all pruned."""
    corpora = add_corpus_columns(statistics.lazy(), groups).unique(groups)
    empty = corpora.join(table.lazy(), on=groups, how="anti", nulls_equal=True)
    empty = empty.filter(pl.col("largest_df") > 0).with_columns(term=None, df=0).sort(groups)
    return collect_query(empty.select(table.columns).cast(table.schema), statistics)


def _check_not_empty(table: pl.DataFrame, statistics: pl.DataFrame, config: ModelConfig) -> None:
    """Raise an error that names the cause if a fit has no terms or no mean document length."""
    weighting = config.weighting
    tokenizer = config.tokenizer
    if weighting.mean_columns and (table["mean_length"] == 0).any():
        raise ValueError("A corpus has no tokens, so no mean length. Remove it, or add documents.")
    if len(table):
        return
    cause = "the documents contain no tokens. Check the text column and the tokenizer."
    if statistics.is_empty():
        cause = "there are no documents. Fit on at least one row."
    elif len(terms := statistics.filter(HAS_TERM)):
        cause = (
            f"df ranges from {terms['df'].min()!s} to {terms['df'].max()!s}, and "
            f"min_df={weighting.min_df} with max_df={weighting.max_df} prunes all terms. "
            "Lower min_df or raise max_df."
        )
    elif getattr(tokenizer, "min_length", 1) > 1 and not getattr(tokenizer, "pattern", None):
        cause = (
            f"{tokenizer!r} finds none. A word needs at least two characters by default and must "
            "not be a stop word. Pass `min_length=1` to pt.Words to keep single characters."
        )
    raise ValueError(f"No term is left: {cause}")
