"""Text that is already split into a List column."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from polars_tfidf._columns import is_string_dtype
from polars_tfidf._tokenizers.base import Tokenizer, build_ngrams
from polars_tfidf._tokenizers.stop_words import drop_stop_words, list_stop_words, parse_stop_words


@dataclass(frozen=True, kw_only=True, repr=False)
class Tokens(Tokenizer):
    """Use the items of a List column as tokens. Null tokens are skipped.

    Parameters
    ----------
    stop_words
        A language or a collection of strings, compared exactly.
    ngram_range
        The smallest and largest number of tokens in a term.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": [["New York", "C++"]]})
    >>> pt.count_terms(frame, tokenizer=pt.Tokens())["term"].to_list()
    ['New York', 'C++']
    """

    reads_lists: ClassVar[bool] = True

    stop_words: Iterable[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_field("stop_words", parse_stop_words(self.stop_words))

    def extract_terms(self, text: pl.Expr) -> pl.Expr:
        tokens = drop_stop_words(text.list.drop_nulls(), list_stop_words(self.stop_words))
        return build_ngrams(tokens, self.ngram_sizes, " ")

    def get_text_dtype(self, dtype: pl.DataType) -> pl.DataType:
        inner = dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype
        assert isinstance(inner, pl.DataType)
        if is_string_dtype(inner):
            return pl.List(pl.String)
        if self != Tokens():
            raise TypeError(
                f"`stop_words` and `ngram_range` need strings, got tokens of dtype {inner}. "
                "Cast the column: pl.col(name).cast(pl.List(pl.String))."
            )
        return pl.List(inner)

    def can_emit(self, term: pl.Expr) -> pl.Expr:
        is_stop_word = term.is_in(list_stop_words(self.stop_words).implode())
        return self._has_min_tokens(term) & (self._is_ngram(term) | ~is_stop_word)
