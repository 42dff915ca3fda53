"""Base class of the drop-in vectorizers: converts documents and analyzers for Polars."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import polars as pl
import sklearn
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text

from polars_tfidf._columns import TERM
from polars_tfidf._frame_ops import group_by_sorted
from polars_tfidf._tokenizers import Chars, Tokenizer, Words
from polars_tfidf._tokenizers.words import SKLEARN_PATTERN
from polars_tfidf._validation import is_table

_ANALYSIS_METHODS = (
    *("build_analyzer", "build_preprocessor", "build_tokenizer", "decode"),
    *("_word_ngrams", "_char_ngrams", "_char_wb_ngrams", "_white_spaces"),
)
_DOCUMENTS_PER_CHUNK = 2_000  # Tokens take far less memory in Polars than as Python objects.


class DropInMixin(BaseEstimator):  # type: ignore[misc]
    """A mixin that must follow the scikit-learn class among a vectorizer's bases."""

    # scikit-learn records and checks its version only in the pickles of its own classes.
    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_sklearn_version": sklearn.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("_sklearn_version", sklearn.__version__)) != sklearn.__version__:
            warning = sklearn.exceptions.InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=version,
            )
            warnings.warn(warning, stacklevel=2)
        super().__setstate__(state)

    def _reject_table(self, documents: Any) -> None:
        """Raise for a table: iterating over one yields its columns or their names, not texts."""
        if isinstance(documents, np.ndarray):  # A custom analyzer may accept rows as documents.
            is_rejected = documents.shape[1:] == (1,) and self._get_native_tokenizer() is not None
        else:
            is_rejected = is_table(documents)
        if is_rejected:
            raise ValueError(
                f"{type(self).__name__} expects an iterable of texts, got a two-dimensional "
                f'{type(documents).__name__}. Pass one column, such as frame["text"]. In a '
                'ColumnTransformer, select it with a scalar: "text", not ["text"].'
            )

    def _get_native_tokenizer(self) -> Tokenizer | None:
        """Return the tokenizer that is equivalent to the analyzer, or None."""
        is_overridden = any(
            name in vars(self)
            or getattr(type(self), name) is not getattr(text.CountVectorizer, name)
            for name in _ANALYSIS_METHODS
        )
        if is_overridden or callable(self.analyzer) or self.preprocessor is not None:
            return None
        options: dict[str, Any] = {
            "ngram_range": self.ngram_range,
            "lowercase": bool(self.lowercase),
            "strip_accents": self.strip_accents,
            "sklearn_exact": True,
        }
        try:
            if self.analyzer != "word":
                return Chars(within_words=self.analyzer == "char_wb", **options)
            if self.tokenizer is None and self.token_pattern == SKLEARN_PATTERN:
                return Words(stop_words=self.get_stop_words(), **options)
        except ValueError, TypeError:  # scikit-learn allows more, such as n-grams of size 0.
            pass
        return None

    def _read_texts(self, documents: Any) -> tuple[pl.Series | None, Iterable[Any]]:
        """Decode `documents`. Return a String Series, or None if impossible, and the values."""
        if self.input != "content":
            documents = map(self.decode, documents)
        elif isinstance(documents, pl.Series) and documents.dtype == pl.String:
            return None if documents.has_nulls() else documents, documents
        values = documents.tolist() if getattr(documents, "ndim", 0) == 1 else documents
        values = values if isinstance(values, list) else list(values)
        if values and isinstance(values[0], bytes):
            values = list(map(self.decode, values))
        return to_string_series(values, null_count=0), values

    def _copy_with(self, **attributes: str | Callable[..., Any]) -> Any:
        duplicate: Any = copy.copy(self)
        vars(duplicate).update(vars(self), **attributes)
        return duplicate


def to_string_series(values: list[Any], null_count: int) -> pl.Series | None:
    """Return a String Series, or None unless `values` are strings and `null_count` nulls."""
    if not isinstance(next((value for value in values if value is not None), ""), str):
        return None
    try:
        series = pl.Series(values, dtype=pl.String)
    except TypeError, UnicodeError:  # Another type, or a lone surrogate.
        return None
    return series if series.null_count() == null_count else None


def to_list_series(analyzed: Iterator[Iterable[Any]]) -> pl.Series | Iterable[Iterable[Any]]:
    """Return the token lists as a Series, or as Python objects if a token is not a string."""
    chunks = [pl.Series(dtype=pl.List(pl.String))]
    while True:
        flat_tokens: list[Any] = []
        offsets = [0]
        for tokens in islice(analyzed, _DOCUMENTS_PER_CHUNK):
            flat_tokens += tokens
            flat_tokens.append(None)  # Keeps an empty document.
            offsets.append(len(flat_tokens))
        if not flat_tokens:
            return pl.concat(chunks)
        if (strings := to_string_series(flat_tokens, null_count=len(offsets) - 1)) is None:
            converted = pl.concat(chunks).list.drop_nulls().to_list()
            return chain(
                converted, (flat_tokens[a : b - 1] for a, b in pairwise(offsets)), analyzed
            )
        row_indices = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        rows = pl.LazyFrame({"term": strings, "row": row_indices})
        chunks.append(group_by_sorted(rows, "row").agg(TERM).collect(engine="in-memory")["term"])
