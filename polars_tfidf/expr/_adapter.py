"""The adapter that evaluates a query of the table API as an expression with one value per row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from polars_tfidf._columns import parse_names, select_column, select_columns
from polars_tfidf._execution import TermCounts, select_text_strategy
from polars_tfidf._forks import check_not_forked
from polars_tfidf._input.corpus import Corpus, parse_text_columns, read_corpus
from polars_tfidf._model.model import Model, get_model_state
from polars_tfidf._model.state import ModelState
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._tokenizers.selection import check_tokenizer
from polars_tfidf._typing import Names, Text
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.weights import CorpusStatistics, compute_weights

type TextWeights = dict[str, float]  # The names of a batch's text columns, with their weights.

_TERMS_PER_BATCH = 1_500_000  # A fifth of this takes up to 15% more time.
_BYTES_PER_WORD = 6


@dataclass(frozen=True)
class Weighter:
    """Weighs the rows of a batch: by a model's `state` or, if that is None, as their own corpus."""

    state: ModelState | None
    tokenizer: Tokenizer | None
    weighting: WeightingConfig
    by: tuple[str, ...]

    @classmethod
    def from_arguments(
        cls,
        model: Model | None,
        by: Names | None = None,
        tokenizer: Tokenizer | None = None,
        options: Mapping[str, Any] = frozendict(),
    ) -> Weighter:
        """Validate the arguments of a public expression."""
        check_not_forked()
        check_tokenizer(tokenizer)
        weighting = WeightingConfig.from_options(options)
        groups = parse_names(by, "by")
        if model is None:
            return cls(None, tokenizer, weighting, groups)
        state = get_model_state(model)
        config = state.config
        if config.tokenizer is None:
            raise ValueError("`model` has no tokenizer. Pass `tokenizer` to Model.from_stats.")
        conflicts = list(options)
        if tokenizer is not None and not tokenizer.has_same_options(config.tokenizer):
            conflicts.append("tokenizer")
        if groups not in ((), config.by):
            conflicts.append("by")
        if conflicts:
            raise ValueError(
                f"`{conflicts[0]}` cannot be combined with `model`, which has its own options: "
                f"{model!r}. Omit `{conflicts[0]}` here, or pass it to pt.fit."
            )
        return cls(state, config.tokenizer, config.weighting, config.by)

    @property
    def batch_groups(self) -> tuple[str, ...]:
        """The names of the `by` columns in a batch. A model finds them by their original names."""
        return self.by if self.state else tuple(f"group{i}" for i in range(len(self.by)))

    def read_corpus(self, batch: pl.DataFrame, text: TextWeights) -> Corpus:
        """Parse `batch`, so that `doc` is the index of its row."""
        if self.state is None:
            return read_corpus(batch, text, None, self.batch_groups, self.tokenizer)
        return self.state.read_corpus(batch, text, None, use_row_index=True)

    def resolve_text_dtype(self, dtype: pl.DataType) -> pl.DataType:
        """Return `dtype` or, for a column without any token, the dtype of the model's lists."""
        reads_lists = self.tokenizer is not None and self.tokenizer.reads_lists
        if self.state and reads_lists and dtype in (pl.Null, pl.List(pl.Null)):
            return pl.List(self.state.table.schema["term"])
        return dtype

    def compute_weights(self, corpus: Corpus) -> tuple[pl.LazyFrame, TermCounts]:
        """Return the rows `doc`, `code`, `term` and `weight`, in `doc` order, and the counts."""
        strategy = select_text_strategy(corpus)
        if self.state is None:
            weighting = self.weighting.bind_corpus(corpus)
            counts = strategy.count_terms(corpus)
            rows = compute_weights(counts, CorpusStatistics(weighting, corpus.tokenizer), weighting)
            return rows.with_columns(counts.encoder.decoded_term), counts
        counts = self.state.count_terms(corpus, strategy)
        rows = compute_weights(counts, self.state.vocabulary, self.weighting)
        return rows.with_columns(self.state.vocabulary.decode_terms(counts)), counts


def map_rows(
    compute: Callable[..., pl.Series], weighter: Weighter, *texts: Text, term_cost: int = 1
) -> pl.Expr:
    """Return the expression whose values are `compute(batch, *text_weights)`.

    `batch` is a DataFrame of the `weighter.batch_groups` and the columns of `texts`, each of which
    is described by one `TextWeights`. `compute` returns one value per row of `batch`, and the
    value is replaced with null where all columns of a text are null. While Polars resolves the
    schema, `compute` runs on an empty batch, which validates the input dtypes and gives the
    result's. With a model, the expression is elementwise and a batch has a bounded size:
    a `term_cost` above 1 divides that size, for a `compute` that needs more memory per term.
    """
    sources: dict[str, pl.Expr] = {}
    text_weights: list[TextWeights] = []
    for text in texts:
        text_weights.append({})
        columns = parse_text_columns(text)
        if isinstance(text, Mapping):  # A column of weight 0 can be non-null, and name the result.
            columns = list(text.items())
        for source, weight in columns:
            if not isinstance(source, str | pl.Expr):
                raise TypeError(f"`text` must list column names or expressions, got {source!r}.")
            name = f"__polars_tfidf_text{len(sources)}"
            sources[name] = select_column(source) if isinstance(source, str) else source
            text_weights[-1][name] = weight
    names = [*sources, *weighter.batch_groups]
    evaluate = partial(_evaluate_batch, compute, weighter, text_weights, term_cost)

    def resolve_expression(inputs: Sequence[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        schema = pl.Schema()
        columns = []
        for name, (column, dtype) in zip(names, inputs, strict=True):
            schema[name] = weighter.resolve_text_dtype(dtype) if name in sources else dtype
            value = column if schema[name] == dtype else column.cast(schema[name])
            columns.append(value.alias(name))
        result_dtype = compute(schema.to_frame(), *text_weights).dtype
        fields = pl.struct(columns)  # Unlike separate inputs, a struct broadcasts literals.
        values = fields.map_batches(evaluate, result_dtype, is_elementwise=bool(weighter.state))
        return values.alias(inputs[0][0].meta.output_name(raise_if_undetermined=False) or "")

    return pl.pipe_with_dtype([*sources.values(), *select_columns(weighter.by)], resolve_expression)


def _evaluate_batch(
    compute: Callable[..., pl.Series],
    weighter: Weighter,
    text_weights: Sequence[TextWeights],
    term_cost: int,
    fields: pl.Series,
) -> pl.Series:
    frame = fields.struct.unnest()
    names = [name for text in text_weights for name in text]
    tokenizer = weighter.tokenizer if weighter.state else None
    batches = _split_by_term_count(frame, names, tokenizer, term_cost) if tokenizer else [frame]
    values = pl.concat([compute(batch, *text_weights) for batch in batches])
    if not any(frame[name].has_nulls() for name in names):
        return values
    has_texts = (pl.any_horizontal(pl.col(list(text)).is_not_null()) for text in text_weights)
    return frame.select(pl.when(*has_texts).then(values)).to_series()


def _split_by_term_count(
    frame: pl.DataFrame, names: Sequence[str], tokenizer: Tokenizer, term_cost: int
) -> Iterator[pl.DataFrame]:
    """Yield slices of similar term counts, since Polars bounds only the rows of a batch."""
    bytes_per_term = 1 if tokenizer.emits_characters else _BYTES_PER_WORD
    sizes = pl.sum_horizontal(
        pl.col(name).cast(pl.List(dtype.inner)).list.len().cast(pl.Float64)
        if isinstance(dtype := frame.schema[name], pl.List | pl.Array)
        else pl.col(name).cast(pl.String).str.len_bytes() / bytes_per_term
        for name in names
    )
    term_counts = (sizes + 1) * len(tokenizer.ngram_sizes)
    batch_ids = term_counts.cum_sum() * term_cost // _TERMS_PER_BATCH
    offset = 0
    for length in frame.select(batch_ids.unique_counts()).to_series().to_list() or [0]:
        yield frame.slice(offset, length)
        offset += length
