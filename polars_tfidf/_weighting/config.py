"""Declaration, documentation and validation of the weighting options."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from textwrap import indent
from typing import Any, TypedDict

import polars as pl

from polars_tfidf._columns import CORPUS_COLUMNS, COUNT, WEIGHT
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._input.terms import cast_terms, normalize_vocabulary, parse_terms
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._validation import (
    check_number,
    check_option_names,
    check_positive_integer,
    is_integer,
)
from polars_tfidf._weighting import formulas
from polars_tfidf._weighting.formulas import DOCUMENT_SIZES, Idf, Norm, Sizes, Tf

# A misspelled named parameter ends up in `**options`, so these names are suggested too.
_COMMON_PARAMETERS = ("text", "doc", "by", "tokenizer", "model", "progress", "min_score")

_OPTIONS_DOC = """\
tf : default "raw"
    Term frequency: "raw", "binary", "sublinear", "frequency", "log1p", "max",
    "augmented", "log_average" or `BM25(k1, b)`.
idf : default "smooth"
    Inverse document frequency: "smooth", "unsmoothed", "classic", "shifted", "add_one",
    "log1p", "max", "probabilistic", "lucene", "robertson" or None.
norm : default "l2"
    "l2", "l1", "max", `Pivoted(slope, pivot)` or None. Applied after pruning.
log_base : default e
    The base of every logarithm in tf and idf.
min_df, max_df : default 1 and 1.0
    Inclusive bounds on document frequency. An int is a document count, a float a fraction.
max_features : default None
    Then keep this many terms, by descending total count. Ties are broken by term.
vocabulary : default None
    Keep exactly these terms, and ignore the three limits above."""


def document_options[F: Callable[..., Any]](function: F) -> F:
    """Replace the line `{options}` in the docstring of `function` with the option descriptions."""
    lines = (function.__doc__ or "").split("\n")
    function.__doc__ = "\n".join(
        indent(_OPTIONS_DOC, line.removesuffix("{options}")) if "{options}" in line else line
        for line in lines
    )
    return function


class Options(TypedDict, total=False):
    """The keyword options of `tfidf`, `weigh` and `fit`; `help(pt.tfidf)` describes each.

    Examples
    --------
    >>> options = pt.Options(tf="binary", idf=None, norm=None)
    >>> pt.tfidf(pl.DataFrame({"text": ["red red"]}), **options)["weight"].to_list()
    [1.0]
    """

    tf: Tf
    idf: Idf
    norm: Norm
    log_base: float
    min_df: int | float
    max_df: int | float
    max_features: int | None
    vocabulary: Iterable[Any] | None


@dataclass(frozen=True, eq=False)
class WeightingConfig:
    """Validated weighting options, and the expressions built from them."""

    tf: Tf = "raw"
    idf: Idf = "smooth"
    norm: Norm = "l2"
    log_base: float = math.e
    min_df: int | float = 1
    max_df: int | float = 1.0
    max_features: int | None = None
    vocabulary: pl.Series | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> WeightingConfig:
        """Validate the keyword options of a public function."""
        check_option_names(options, Options.__annotations__, similar_names=_COMMON_PARAMETERS)
        if (vocabulary := options.get("vocabulary")) is not None:
            options = {**options, "vocabulary": parse_terms(vocabulary, "vocabulary")}
        return cls(**options)

    def __post_init__(self) -> None:
        _ = self._required_columns  # Building the formulas validates their names.
        for name, limit in (("min_df", self.min_df), ("max_df", self.max_df)):
            if is_integer(limit):
                check_positive_integer(f"`{name}`, as a document count,", limit)
            else:
                check_number(f"`{name}`, as a fraction of the documents,", limit, 0, 1)
        if is_integer(self.min_df) == is_integer(self.max_df) and self.min_df > self.max_df:
            raise ValueError(f"min_df={self.min_df} exceeds max_df={self.max_df}. Swap them.")
        if self.max_features is not None:
            check_positive_integer("max_features", self.max_features)
        if self.vocabulary is not None and self.vocabulary.is_empty():
            raise ValueError("`vocabulary` is empty. Pass at least one term, or None for all.")

    def bind_corpus(self, corpus: Corpus) -> WeightingConfig:
        """Return the config, validated against the column weights and terms of `corpus`."""
        if min(corpus.column_weights) < 1 and self.tf in ("sublinear", "log_average"):
            raise ValueError(
                f"tf={self.tf!r} takes the logarithm of a count, which is negative below 1. Scale "
                f"the weights in `text` to at least 1, got {min(corpus.column_weights)}."
            )
        return self.bind_terms(corpus.term_dtype, corpus.tokenizer)

    def bind_terms(self, dtype: pl.DataType, tokenizer: Tokenizer | None) -> WeightingConfig:
        """Return the config with its vocabulary cast to `dtype` and normalized by `tokenizer`."""
        if self.vocabulary is None:
            return self
        terms = cast_terms(self.vocabulary, dtype, "vocabulary")
        terms = normalize_vocabulary(terms, tokenizer) if tokenizer else terms
        return replace(self, vocabulary=terms)

    @property
    def has_pruning(self) -> bool:
        has_min_df = self.min_df != (1 if is_integer(self.min_df) else 0)
        has_max_df = self.max_df != 1 or is_integer(self.max_df)
        return self.needs_term_table or has_min_df or has_max_df

    @property
    def needs_term_table(self) -> bool:
        """Whether pruning needs one row per term, rather than only each term's df."""
        return self.max_features is not None or self.vocabulary is not None

    @property
    def mean_columns(self) -> list[str]:
        return [name for name in self.corpus_columns if name.startswith("mean")]

    def describe_options(self) -> dict[str, object]:
        """Return `tf`, `idf`, `norm` and the non-default options, except `vocabulary`."""
        changed = [f.name for f in fields(self)[:-1] if repr(vars(self)[f.name]) != repr(f.default)]
        return {name: getattr(self, name) for name in ("tf", "idf", "norm", *changed)}

    @cached_property
    def tf_formula(self) -> pl.Expr:
        return formulas.tf(self.tf, log_base=self.log_base, sizes=Sizes())

    @cached_property
    def idf_formula(self) -> pl.Expr:
        return formulas.idf(
            self.idf, df="df", n="n", largest_df="largest_df", log_base=self.log_base
        )

    @cached_property
    def _magnitude(self) -> pl.Expr:
        return formulas.magnitude(WEIGHT, self.norm)

    def build_norm_formula(self, is_fractional: bool) -> pl.Expr:
        """Return the norm. L2 rescales fractional weights, whose squares can over- or underflow."""
        if not (is_fractional and self.norm == "l2"):
            return self._magnitude
        largest = formulas.magnitude(WEIGHT, "max")
        return largest * formulas.magnitude(WEIGHT / largest)

    @cached_property
    def _required_columns(self) -> list[str]:
        """The columns that the formulas reference. Other statistics are not computed."""
        expressions = (self.tf_formula, self.idf_formula, self._magnitude)
        return [name for expression in expressions for name in expression.meta.root_names()]

    @cached_property
    def document_sizes(self) -> dict[str, pl.Expr]:
        sizes = DOCUMENT_SIZES.items()
        return {name: size(COUNT) for name, size in sizes if name in self._required_columns}

    @cached_property
    def corpus_columns(self) -> list[str]:
        return [name for name in CORPUS_COLUMNS if name == "n" or name in self._required_columns]
