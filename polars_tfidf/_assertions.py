"""Assertions on values that are evaluated when a lazy query runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

_ASSERTION_MESSAGE = re.compile(r"<<polars_tfidf: (.*?)>>")


def attach_assertion(value: pl.Expr, is_invalid: pl.Expr, message: str) -> pl.Expr:
    """Return `value`, and make the query fail with `message` if any row `is_invalid`."""
    # Polars has no assertion node, but a failed cast quotes the name of its field.
    field = f"<<polars_tfidf: {message}>>"
    flag = pl.struct((-is_invalid.cast(pl.Int8)).alias(field)).cast(pl.Struct({field: pl.UInt8}))
    return value + flag.struct.field(field)


def build_assertion(is_invalid: pl.Expr, message: str | pl.Expr) -> pl.Expr:
    """Return False, and make the query fail with `message` if any row `is_invalid`."""
    if isinstance(message, str):
        return attach_assertion(pl.lit(0), is_invalid, message) != 0
    quoted = pl.when(is_invalid).then("<<polars_tfidf: " + message + ">>")
    return quoted.cast(pl.UInt8).is_not_null()


@contextmanager
def translate_assertion_errors() -> Iterator[None]:
    """Raise a failed assertion as a ValueError that contains only its message."""
    try:
        yield
    except pl.exceptions.InvalidOperationError as error:
        if match := _ASSERTION_MESSAGE.search(str(error).partition("\n")[0]):
            raise ValueError(match[1]) from None
        raise
