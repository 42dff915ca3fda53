"""Parsing and validation of term lists, and the dtypes in which terms and keys are compared."""

from collections.abc import Iterable, Mapping

import polars as pl

from polars_tfidf._assertions import build_assertion
from polars_tfidf._columns import TERM, is_string_dtype
from polars_tfidf._forks import check_not_forked
from polars_tfidf._tokenizers import Tokenizer, Tokens
from polars_tfidf._validation import get_type_name, is_table

# The minimum fraction of terms that stemming must change for a list to count as unstemmed.
# A stemmer changes 35 to 65% of English words, and under 5% of their stems. In Russian, the worst
# of nine languages measured, it changes 88% of the words and 25% of the stems.
_UNSTEMMED_THRESHOLDS = frozendict(english=0.15, porter=0.15)
_DEFAULT_UNSTEMMED_THRESHOLD = 0.5
_STEM = pl.col("stem")
_UNSTEMMED_ERROR = "Vocabulary term '{}' can never occur: it is converted to '{}'. Pass stems."


def select_decoded_term(dtype: pl.DataType) -> pl.Expr:
    """Select `term`, casting categories to String so that they join and sort as text."""
    return TERM.cast(pl.String) if is_string_dtype(dtype) else TERM


def get_widest_dtype(dtype: pl.DataType) -> pl.DataType:
    """Return the widest dtype of the same kind as `dtype`."""
    if is_string_dtype(dtype):
        return pl.String()
    return pl.Int128() if dtype.is_integer() else pl.Float64() if dtype.is_float() else dtype


def get_common_dtype(left: pl.DataType, right: pl.DataType, description: str) -> pl.DataType:
    """Return a dtype in which the keys of two tables can be compared."""
    if right != pl.Null and left != pl.Null and get_widest_dtype(left) != get_widest_dtype(right):
        raise TypeError(
            f"The dtypes of {description} differ: {left} and {right}. Cast one of them."
        )
    return get_widest_dtype(right if left == pl.Null else left)


def parse_terms(terms: object, parameter_name: str) -> pl.Series:
    """Validate the distinct `terms` of `parameter_name`, and return them in order."""
    check_not_forked()  # This can be the call's first Polars operation.
    if isinstance(terms, str | bytes) or is_table(terms) or not isinstance(terms, Iterable):
        raise TypeError(
            f"`{parameter_name}` must be a list or Series of terms, got {get_type_name(terms)}."
        )
    try:
        if isinstance(terms, Mapping):
            terms = sorted(terms, key=terms.__getitem__)
        elif isinstance(terms, set | frozenset):
            terms = sorted(terms)
        series = pl.Series("term", terms if isinstance(terms, pl.Series) else list(terms))
    except TypeError as error:
        raise TypeError(f"The terms in `{parameter_name}` must all be of one type.") from error
    if series.has_nulls() or series.dtype == pl.Object:
        raise ValueError(f"`{parameter_name}` contains a null or a Python object. Remove it.")
    if len(duplicates := series.filter(series.is_duplicated())):
        raise ValueError(
            f"`{parameter_name}` has {duplicates[0]!r} more than once. Deduplicate it."
        )
    return series.cast(pl.String) if is_string_dtype(series.dtype) else series


def cast_terms(terms: pl.Series, dtype: pl.DataType, parameter_name: str) -> pl.Series:
    """Cast `terms` losslessly for comparison with a term column of `dtype`."""
    dtype = pl.String() if is_string_dtype(dtype) else dtype
    if terms.dtype == dtype or terms.is_empty():
        return terms.cast(dtype)
    if terms.dtype.is_numeric() and dtype.is_numeric():
        converted = terms.cast(dtype, strict=False)
        if (converted == terms).all(ignore_nulls=False):
            return converted
    raise TypeError(
        f"`{parameter_name}` is {terms.dtype}, but the terms are {dtype}. Cast one of them."
    )


def normalize_vocabulary(vocabulary: pl.Series, tokenizer: Tokenizer) -> pl.Series:
    """Normalize `vocabulary` like the text, and raise if `tokenizer` cannot emit a term."""
    if vocabulary.dtype == pl.String:
        term = tokenizer.normalize_vocabulary(pl.lit(vocabulary))
        vocabulary = pl.select(term.unique(maintain_order=True)).to_series()
    for term in find_impossible_terms(vocabulary, tokenizer).head(1):
        raise ValueError(
            f"Vocabulary term {term!r} can never occur: {_describe_tokens(term, tokenizer)}. "
            "Use the tokenizer's normalized form, remove it, or change the tokenizer."
        )
    return vocabulary


def check_counted_terms(terms: pl.Series, tokenizer: Tokenizer) -> None:
    """Raise if the `terms` of a statistics table cannot have come from `tokenizer`."""
    impossible = find_impossible_terms(terms, tokenizer.term_validator)
    for term in [*impossible.head(1), *_find_first_unstemmed_word(terms, tokenizer)["term"]]:
        raise ValueError(
            f"The statistics contain {term!r}, but {_describe_tokens(term, tokenizer)}. "
            "Pass the tokenizer that produced the counts, and do not mix tokenizers."
        )


def check_unseen_terms(terms: pl.Series, tokenizer: Tokenizer | None) -> None:
    """Raise if the vocabulary `terms` that a fit did not encounter are unstemmed words."""
    for word, stem in _find_first_unstemmed_word(terms, tokenizer).rows():
        raise ValueError(_UNSTEMMED_ERROR.format(word, stem))


def build_stemming_assertion(vocabulary: pl.Series, tokenizer: Tokenizer | None) -> pl.Expr:
    """Build an assertion over a corpus's distinct terms that `vocabulary` consists of stems.

    Only the corpus distinguishes the word "dogs" (only "dog" occurs) from the stem "releas".
    """
    unstemmed = _find_unstemmed_terms(vocabulary, tokenizer, margin=0)
    missing_stems = unstemmed.filter(~_STEM.is_in(vocabulary.implode())).unique("stem")
    if missing_stems.is_empty():
        return pl.lit(True)
    is_missing_stem = TERM.is_in(missing_stems["stem"].implode())
    is_matched = TERM.is_in(unstemmed["term"].implode())
    message = pl.format(
        _UNSTEMMED_ERROR, TERM.replace(missing_stems["stem"], missing_stems["term"]), TERM
    )
    return ~build_assertion(is_missing_stem & (is_missing_stem.sum() > is_matched.sum()), message)


def find_impossible_terms(terms: pl.Series, tokenizer: Tokenizer) -> pl.Series:
    """Return the `terms` that `tokenizer` cannot emit."""
    if terms.dtype != pl.String:
        return terms.clear() if tokenizer == Tokens() else terms
    return terms.to_frame("term").lazy().filter(~tokenizer.can_emit(TERM)).collect().to_series()


def _describe_tokens(term: object, tokenizer: Tokenizer) -> str:
    if not isinstance(term, str) or tokenizer.reads_lists:
        return f"{tokenizer!r} never emits it"
    tokenize = tokenizer.extract_terms(tokenizer.normalize_text(TERM))
    terms = pl.DataFrame({"term": term}).select(tokenize).item()
    return f"{tokenizer!r} converts it to {', '.join(map(repr, terms.head(8))) or 'no terms'}"


def _find_first_unstemmed_word(terms: pl.Series, tokenizer: Tokenizer | None) -> pl.DataFrame:
    """Return the first word of `terms` with its stem, or no rows if the words look like stems."""
    words = terms.str.split(" ").explode().unique().sort() if terms.dtype == pl.String else terms
    return _find_unstemmed_terms(words, tokenizer, margin=len(words) ** 0.5).head(1)


def _find_unstemmed_terms(
    terms: pl.Series, tokenizer: Tokenizer | None, margin: float
) -> pl.DataFrame:
    """Return each `term` that differs from its `stem`, or no rows if `terms` look like stems."""
    table = terms.to_frame("term").with_columns(stem=TERM)
    if tokenizer is None or tokenizer.stemmer_name is None:
        return table.clear()
    unstemmed = table.with_columns(stem=tokenizer.stem_term(TERM)).filter(_STEM != TERM)
    fraction = _UNSTEMMED_THRESHOLDS.get(tokenizer.stemmer_name, _DEFAULT_UNSTEMMED_THRESHOLD)
    return unstemmed if len(unstemmed) >= fraction * len(terms) + margin else unstemmed.clear()
