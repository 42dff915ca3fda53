"""Validation of arguments and schemas."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import polars as pl

from polars_tfidf._forks import check_not_forked
from polars_tfidf._typing import AnyFrame

_WORDS_OPTIONS = ("stop_words", "ngram_range", "lowercase", "strip_accents", "stemmer")
# The equivalent of each parameter that users know from scikit-learn or bm25s.
_OPTION_EQUIVALENTS = frozendict(
    sublinear_tf='tf="sublinear"',
    binary='tf="binary"',
    smooth_idf='idf="smooth" or idf="unsmoothed"',
    use_idf="idf=None to turn idf off",
    token_pattern="tokenizer=pt.Words(pattern=...)",
    analyzer="tokenizer=pt.Words() or tokenizer=pt.Chars()",
    preprocessor="an expression as the text, such as pl.col('text').str.replace_all(...)",
    k1="tf=pt.BM25(k1=...)",
    b="tf=pt.BM25(b=...)",
    **{name: f"tokenizer=pt.Words({name}=...)" for name in _WORDS_OPTIONS},
)


def check_option_names(
    names: Iterable[str],
    valid_names: Collection[str],
    owner: str = "this call",
    similar_names: Iterable[str] = (),
) -> None:
    """Raise for an invalid name, and suggest its equivalent or the closest known name."""
    for name in names:
        if name not in valid_names:
            candidates = {*valid_names, *similar_names} - {name}
            closest = difflib.get_close_matches(name, candidates, n=1, cutoff=0.7)
            suggestion = _OPTION_EQUIVALENTS.get(name, "".join(closest))
            hint = f"Use {suggestion}" if suggestion else "Remove it, or see help() for its options"
            raise TypeError(f"`{name}` is not an option of {owner}. {hint}.")


def check_reserved_names(names: Iterable[str], reserved: Collection[str], role: str) -> None:
    """Raise if one of `names` is a `reserved` result column. `role` is, for example, "key"."""
    for name in names:
        if name in reserved:
            raise ValueError(
                f"The {role} {name!r} has the name of a result column. "
                f"Rename it first: frame.rename({{{name!r}: {name + '_1'!r}}})."
            )


def get_type_name(value: object) -> str:
    """Return the type name of `value` with its library, such as "a pandas DataFrame"."""
    library = type(value).__module__.partition(".")[0]
    return type(value).__name__ if library == "builtins" else f"a {library} {type(value).__name__}"


def is_table(value: object) -> bool:
    """Whether `value` is a frame or a matrix of any library."""
    return isinstance(value, pl.LazyFrame) or len(getattr(value, "shape", ())) > 1


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_choice(name: str, value: object, choices: Collection[object], also: str = "") -> None:
    if not isinstance(value, str | None) or value not in choices:
        formatted = ", ".join(map(repr, choices))
        raise ValueError(f"`{name}` must be one of {formatted}{also}, got {value!r}.")


def check_positive_integer(name: str, value: Any) -> None:
    if not is_integer(value) or value < 1:
        raise ValueError(f"{name} must be an integer of at least 1, got {value!r}.")


def check_number(name: str, value: Any, low: float, high: float) -> None:
    if not isinstance(value, Real) or isinstance(value, bool) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, got {value!r}.")


def check_bool(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, got {value!r}.")


def get_schema(frame: object) -> pl.Schema:
    """Return the schema of `frame`, or raise if it is not a Polars frame."""
    check_not_forked()  # Every call that takes a frame starts here.
    if isinstance(frame, AnyFrame):
        return frame.collect_schema()
    is_pandas = get_type_name(frame) == "a pandas DataFrame"
    hint = "pl.from_pandas(frame)" if is_pandas else 'pl.DataFrame({"text": texts})'
    raise TypeError(
        f"Expected a Polars DataFrame or LazyFrame, got {get_type_name(frame)}. Use {hint}."
    )


def get_column_dtype(schema: pl.Schema, name: str, hint: str) -> pl.DataType:
    """Return the dtype of the column `name`, or raise with `hint` if it is missing."""
    if not isinstance(name, str) or name not in schema:
        raise ValueError(f"There is no column {name!r}; the frame has {schema.names()}. {hint}")
    if schema[name] == pl.Object:
        raise TypeError(f"Column {name!r} holds Python objects. Convert it to a Polars dtype.")
    return schema[name]


def get_numeric_dtype(schema: pl.Schema, name: str, hint: str) -> pl.DataType:
    dtype = get_column_dtype(schema, name, hint)
    if not dtype.is_numeric() and dtype not in (pl.Boolean, pl.Null):
        raise TypeError(f"Column {name!r} must be numeric, got {dtype}. Cast it first.")
    return dtype


def get_term_dtype(schema: pl.Schema) -> pl.DataType:
    hint = 'Start from pt.count_terms or pt.tfidf, or rename your column to "term".'
    return get_column_dtype(schema, "term", hint)
