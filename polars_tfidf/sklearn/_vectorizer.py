"""`Vectorizer`: a `Model` as a step of a pipeline."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted

from polars_tfidf._execution import select_text_strategy
from polars_tfidf._forks import check_not_forked
from polars_tfidf._input.corpus import (
    Corpus,
    parse_text_columns,
    parse_text_values,
    read_corpus,
    replace_missing_with_none,
)
from polars_tfidf._matrix.csr import collect_weight_matrix
from polars_tfidf._matrix.to_matrix import check_dense_size
from polars_tfidf._model.model import Model, collect_corpus_statistics, get_model_state
from polars_tfidf._model.state import ModelConfig, ModelState
from polars_tfidf._tokenizers import Tokenizer, Words
from polars_tfidf._tokenizers.selection import check_tokenizer
from polars_tfidf._typing import AnyFrame, Matrix, Text
from polars_tfidf._validation import get_column_dtype, is_table
from polars_tfidf._weighting.config import Options, WeightingConfig, document_options
from polars_tfidf._weighting.formulas import Idf, Norm, Tf
from polars_tfidf._weighting.statistics import collect_term_statistics

_NESTED_PARAMETERS = ("tokenizer", "tf", "norm")
_SEQUENCES = (list, tuple, np.ndarray)


@document_options
class Vectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Convert text to a sparse document-term matrix, with one row per input row, in order.

    It reads a Polars or pandas frame, a Series, a list or an array. A null is an empty text.
    After `set_output(transform="polars")` or `"pandas"`, the output is a dense frame instead.

    Parameters
    ----------
    text
        A column, a list of columns, a dict of columns and their weights, or an expression.
        It may be None if the input has only one column.
    tokenizer
        As for `tfidf`. A grid search can set its options, such as `tokenizer__stemmer`.
    {options}

    Attributes
    ----------
    model_ : Model
        The fitted model. Its `terms` are the columns of the matrix.

    Examples
    --------
    >>> from polars_tfidf.sklearn import Vectorizer
    >>> vectorizer = Vectorizer(tokenizer=pt.Words(stemmer="english"))
    >>> vectorizer.fit_transform(["red foxes", "fox", None]).toarray().round(2).tolist()
    [[0.61, 0.8], [1.0, 0.0], [0.0, 0.0]]
    >>> vectorizer.get_feature_names_out().tolist()
    ['fox', 'red']
    >>> vectorizer.set_output(transform="polars").transform(["foxes"]).to_dicts()
    [{'fox': 1.0, 'red': 0.0}]
    """

    model_: Model

    def __init__(
        self,
        text: Text | None = None,
        *,
        tokenizer: Tokenizer | None = None,
        tf: Tf = "raw",
        idf: Idf = "smooth",
        norm: Norm = "l2",
        log_base: float = math.e,
        min_df: int | float = 1,
        max_df: int | float = 1.0,
        max_features: int | None = None,
        vocabulary: Iterable[Any] | None = None,
    ) -> None:
        self.text = text
        self.tokenizer = tokenizer
        self.tf = tf
        self.idf = idf
        self.norm = norm
        self.log_base = log_base
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.vocabulary = vocabulary

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary and document frequencies."""
        corpus, config = self._read_training_data(X)
        statistics = collect_corpus_statistics(corpus, config.weighting)
        self.model_ = Model(ModelState.from_statistics(statistics, config))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Run `fit` and `transform`, reading and counting the text only once."""
        corpus, config = self._read_training_data(X)
        strategy = select_text_strategy(corpus)
        counts = strategy.count_terms(corpus)
        counts = replace(counts, rows=strategy.collect(counts.rows).lazy())
        state = ModelState.from_statistics(collect_term_statistics(counts), config)
        self.model_ = Model(state)
        matrix = collect_weight_matrix(state.compute_weights(counts), strategy, len(state.table))
        return self._convert_output(matrix)

    def transform(self, X: Any) -> Any:
        """Return the weights as a CSR matrix or a frame. Out-of-vocabulary terms are dropped."""
        check_is_fitted(self)
        fitted_on = get_model_state(self.model_).config.text
        return self._convert_output(self.model_.to_sparse(*read_samples(X, self.text, fitted_on)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the term of each column, as a string."""
        check_is_fitted(self)
        return np.array(list(map(str, self.model_.terms["term"].to_list())), dtype=object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters and, if `deep`, nested ones such as `tokenizer__stemmer`."""
        params: dict[str, Any] = super().get_params(deep)
        if isinstance(self.text, pl.Expr):  # scikit-learn's HTML view cannot compare a bare one.
            params["text"] = [self.text]
        for owner in _NESTED_PARAMETERS:
            if deep and is_dataclass(value := params[owner]):
                names = [field.name for field in fields(value) if field.repr]
                params |= {f"{owner}__{name}": getattr(value, name) for name in names}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `tokenizer__name` changes a copy of the tokenizer, or of `Words()`."""
        for owner in _NESTED_PARAMETERS:
            nested = [name for name in params if name.startswith(f"{owner}__")]
            if options := {name.partition("__")[2]: params.pop(name) for name in nested}:
                check_not_forked()  # A tokenizer checks its options with Polars.
                value = params.get(owner, getattr(self, owner))
                if owner == "tokenizer":
                    check_tokenizer(value := Words() if value is None else value)
                if not is_dataclass(value) or isinstance(value, type):
                    raise ValueError(f"Cannot set `{nested[0]}`: {owner}={value!r} has no options.")
                params[owner] = replace(value, **options)
        super().set_params(**params)
        return self

    def __getstate__(self) -> Any:
        if hasattr(self, "model_"):
            check_not_forked()  # Saving the model needs the thread pool of Polars.
        return super().__getstate__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags

    def _read_training_data(self, X: Any) -> tuple[Corpus, ModelConfig]:
        check_not_forked()
        if isinstance(X, str):
            raise TypeError("`X` must be a frame, or a list or Series of texts, got one string.")
        options = {name: getattr(self, name) for name in Options.__annotations__}
        weighting = WeightingConfig.from_options(options)
        frame, text = read_samples(X, self.text)
        corpus = read_corpus(frame, text, None, None, self.tokenizer, use_row_index=True)
        return corpus, ModelConfig.from_corpus(corpus, text, weighting)

    def _convert_output(self, matrix: Matrix) -> Any:
        """Return the configured sparse type, or dense data, whose columns scikit-learn names."""
        container = _get_output_config("transform", self)["dense"]
        if container == "default":
            is_array = get_config()["sparse_interface"] == "sparray"
            return sparse.csr_array(matrix) if is_array else matrix
        check_dense_size(*matrix.shape)
        dense = matrix.toarray(order="F")  # Frames store columns, so they need no transpose.
        # Given an array, scikit-learn would let Polars rename the column of an empty term.
        return pl.DataFrame(dense, orient="row") if container == "polars" else dense


def read_samples(X: Any, text: Text | None, fitted_on: Text | None = None) -> tuple[AnyFrame, Text]:
    """Return a frame with one row per sample, and the `text` argument for it."""
    if isinstance(X, AnyFrame):
        names = X.collect_schema().names()
        return X, _infer_text_column(names, fitted_on) if text is None else text
    if hasattr(X, "iloc") and is_table(X):
        names = list(map(str, X.columns))
        text = _infer_text_column(names, fitted_on) if text is None else text
        columns = [
            _to_series(X.iloc[:, _get_column_index(name, names)], f"Column {name!r}").alias(name)
            for name in _get_root_names(text) or names
        ]
        return pl.DataFrame({column.name: column for column in columns}), text
    if isinstance(X, np.ndarray) and X.shape[1:] == (1,):
        X = X[:, 0]
    text = "text" if text is None else text
    if len(names := _get_root_names(text)) > 1 or is_table(X):
        raise TypeError(
            f"`X` is a {type(X).__name__}, which has no column names. Pass one column of texts and "
            "leave text=None, or pass a Polars or pandas frame and name its columns as text=."
        )
    return _to_series(X, "X").to_frame(names[0] if names else "text"), text


def _infer_text_column(names: Sequence[str], fitted_on: Text | None) -> str:
    """Return the column of the fit, or the only one. Input without a frame is named "text"."""
    if isinstance(fitted_on, str) and (fitted_on in names or fitted_on != "text"):
        return fitted_on
    if len(names) != 1:
        raise ValueError(
            f"`text` is required, because `X` has the columns {list(names)}. Pass it as in "
            'Vectorizer("body"), Vectorizer(["title", "body"]) or Vectorizer({"title": 3}).'
        )
    return names[0]


def _get_root_names(text: Text) -> list[str]:
    """Return the columns that `text` reads, or an empty list if it contains a selector."""
    names: list[str] = []
    for source, _ in parse_text_columns(text):
        if isinstance(source, pl.Expr) and source.meta.has_multiple_outputs():
            return []
        names += source.meta.root_names() if isinstance(source, pl.Expr) else [source]
    return list(dict.fromkeys(names))


def _get_column_index(name: str, names: list[str]) -> int:
    get_column_dtype(pl.Schema(dict.fromkeys(names, pl.String())), name, "Check `text`.")
    if names.count(name) > 1:
        raise ValueError(f"`X` has several columns named {name!r}. Rename all but one.")
    return names.index(name)


def _to_series(values: Any, argument: str) -> pl.Series:
    if hasattr(values, "notna"):
        is_numeric = values.dtype.kind in "biuf"  # An expression may cast it to String.
        values = values.to_numpy(object, na_value=None).tolist()
        if is_numeric:
            return pl.Series(values)
    elif isinstance(values, _SEQUENCES):
        values = replace_missing_with_none(values)
    else:
        return parse_text_values(values, argument, expect_lists=False)
    first = next((value for value in values if value is not None), None)
    if first is None:  # The Null dtype is valid for both strings and token lists.
        return pl.Series(values)
    return parse_text_values(values, argument, expect_lists=isinstance(first, _SEQUENCES))
