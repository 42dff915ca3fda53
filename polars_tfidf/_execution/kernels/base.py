"""The generic kernel, which works for every tokenizer."""

from functools import cached_property

import polars as pl

from polars_tfidf._columns import TEXT
from polars_tfidf._execution.term_encoding import TermEncoder
from polars_tfidf._frame_ops import apply_expressions
from polars_tfidf._tokenizers import Tokenizer


class Kernel[T: Tokenizer]:
    """Runs a tokenizer for each strategy. A subclass computes the same terms faster."""

    can_pack_bigrams = False  # Whether `tokenize_streaming` accepts a bigram encoder.
    can_pack_characters = False  # Whether `tokenize_streaming` uses `encoder.encode_packed`.
    is_streaming_preferred = False  # Whether `tokenize_streaming` is faster in memory too.

    def __init__(self, tokenizer: T) -> None:
        self.tokenizer = tokenizer

    @cached_property
    def term_expressions(self) -> list[pl.Expr]:
        """The steps that turn `text` into the list of its terms."""
        steps = [self.tokenizer.preprocess_text(TEXT), self.tokenizer.normalize_text(TEXT)]
        return [*steps, self.tokenizer.extract_terms(TEXT).alias("text")]

    @cached_property
    def in_memory_expressions(self) -> list[pl.Expr]:
        """The equivalent of `term_expressions` for a small input on the in-memory engine."""
        return self.term_expressions

    def tokenize_streaming(self, texts: pl.LazyFrame, encoder: TermEncoder) -> pl.LazyFrame:
        """Replace each `text` with one row per term's `code`, or with one null if it has none."""
        return encoder.encode_lists(apply_expressions(texts, self.term_expressions), "text")

    def tokenize_out_of_core(self, texts: pl.LazyFrame, encoder: TermEncoder) -> pl.LazyFrame:
        """Tokenize without forking the stream. A subclass may return partial sums in `count`."""
        return encoder.encode_lists(apply_expressions(texts, self.term_expressions), "text")
