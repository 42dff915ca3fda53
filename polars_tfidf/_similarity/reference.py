"""Comparison of new rows with a `reference` table of earlier rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_tfidf._columns import DOC, HAS_CODE, WEIGHT, select_column
from polars_tfidf._execution import TermEncoder, select_text_strategy
from polars_tfidf._frame_ops import group_by_sorted
from polars_tfidf._input.corpus import Corpus, parse_text_columns, read_corpus
from polars_tfidf._model.state import ModelState
from polars_tfidf._progress import ProgressCallback
from polars_tfidf._similarity.jobs import Job
from polars_tfidf._similarity.linking import LinkRule
from polars_tfidf._similarity.vectorization import StackedTexts
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._typing import AnyFrame, Array, Text

_ROWS_PER_BATCH = 50_000
_CANDIDATE_BYTES = 8_000_000  # Candidates are buffered up to this size, and then compared.
_EPSILON = 1e-6  # Exceeds the rounding error of a sum of squares.


@dataclass(frozen=True)
class Reference:
    """The text, group and `label` columns of a reference, under internal names."""

    rows: pl.LazyFrame
    column_weights: dict[str, float]
    groups: list[str]
    tokenizer: Tokenizer

    @classmethod
    def from_corpus(cls, corpus: Corpus, text: Text, label: pl.Expr) -> Reference:
        texts = {
            f"text{index}": select_column(column) if isinstance(column, str) else column
            for index, (column, _) in enumerate(parse_text_columns(text))
        }
        schema = corpus.frame.collect_schema()
        if not all(value.meta.is_length_preserving(schema=schema) for value in texts.values()):
            raise ValueError(
                f"With `reference`, `text` must have a value for each row, got {text!s}. "
                "Filter, explode or group both frames first."
            )
        rows = corpus.frame.lazy().select(*corpus.keys.aliased_columns, label=label, **texts)
        weights = dict(zip(texts, corpus.column_weights, strict=True))
        return cls(rows, weights, corpus.keys.aliases, corpus.tokenizer)

    def read_corpus(self, rows: AnyFrame, group_count: int | None = None) -> Corpus:
        """Read a subset of the rows, with the first `group_count` group columns, or all."""
        groups = self.groups[:group_count]
        weights = self.column_weights
        return read_corpus(rows, weights, None, groups, self.tokenizer, use_row_index=True)


def link_to_reference(
    corpus: Corpus, reference: Reference, rule: LinkRule, advance: ProgressCallback
) -> Job[tuple[Array, pl.Series]]:
    """Return each row's first linked reference row, or -1, and the labels of the reference.

    The reference is read once, in batches.
    """
    state = rule.weighting
    assert isinstance(state, ModelState)
    terms = _collect_terms(corpus)
    labels = [pl.Series(dtype=reference.rows.collect_schema()["label"])]
    assert isinstance(corpus.frame, pl.DataFrame)
    links = np.full(len(corpus.frame), -1)
    buffer: list[pl.DataFrame] = []

    def compare_candidates() -> Job[None]:
        candidates = pl.concat(buffer)
        buffer.clear()
        if len(candidates):
            texts = StackedTexts.from_corpora(reference.read_corpus(candidates), corpus)
            first = yield from rule.find_first_links(texts, len(candidates))
            is_first = (links < 0) & (first >= 0)
            links[is_first] = candidates["row"].to_numpy()[first[is_first]]

    # Each comparison weighs the new rows again, so the buffer is at least as large as they are.
    buffer_bytes = max(_CANDIDATE_BYTES, corpus.rows.collect().estimated_size())
    for batch in reference.rows.with_row_index("row").collect_batches(chunk_size=_ROWS_PER_BATCH):
        labels.append(batch["label"])
        batch_corpus = reference.read_corpus(batch, len(state.config.by))
        buffer.append(batch[_select_candidates(batch_corpus, state, terms, rule.min_score)])
        if sum(candidates.estimated_size() for candidates in buffer) > buffer_bytes:
            yield from compare_candidates()
        advance(len(batch))
        yield
    if buffer:
        yield from compare_candidates()
    return links, pl.concat(labels)


def _collect_terms(corpus: Corpus) -> pl.Series:
    counts = select_text_strategy(corpus).count_terms(corpus)
    terms = counts.rows.filter(HAS_CODE).select(counts.encoder.decoded_term).unique()
    return counts.strategy.collect(terms).to_series()


def _select_candidates(
    corpus: Corpus, state: ModelState, terms: pl.Series, min_score: float
) -> pl.Series:
    """Return the rows whose unit vector, restricted to `terms`, has a norm of `min_score` or more.

    That norm bounds the row's cosine with any text that has only those terms.
    """
    # Encoded bigrams would be decoded twice. Leaving words unencoded saves a quarter of this step.
    encoder = TermEncoder() if corpus.tokenizer.emits_words else None
    counts = select_text_strategy(corpus).count_terms(corpus, encoder)
    is_shared = counts.encoder.decoded_term.is_in(terms.implode())
    squares = state.compute_weights(counts).select(
        DOC, total=WEIGHT**2, shared=WEIGHT**2 * is_shared
    )
    sums = group_by_sorted(squares, "doc").agg(pl.col("total", "shared").sum())
    is_candidate = pl.col("shared") >= pl.col("total") * (min_score**2 - _EPSILON)
    return counts.strategy.collect(sums.filter(is_candidate).select(DOC)).to_series()
