"""Selection of the tokenizer for a column, and the `terms` expression."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_tfidf._columns import is_string_dtype, select_column
from polars_tfidf._tokenizers.base import Tokenizer, bind_once
from polars_tfidf._tokenizers.tokens import Tokens
from polars_tfidf._tokenizers.words import Words
from polars_tfidf._validation import check_positive_integer


def check_tokenizer(tokenizer: object) -> None:
    if tokenizer is not None and not isinstance(tokenizer, Tokenizer):
        raise TypeError(
            f"`tokenizer` must be pt.Words(), pt.Phrases(), pt.Chars() or pt.Tokens(), got "
            f"{tokenizer!r}. To use a custom function, put its tokens in a List column and "
            "pass that as the text."
        )


def select_tokenizer(tokenizer: Tokenizer | None, dtype: pl.DataType) -> Tokenizer:
    """Return `tokenizer` if it can read `dtype`, or the default for `dtype` if it is None."""
    check_tokenizer(tokenizer)
    is_list = isinstance(dtype, pl.List | pl.Array)
    if not is_list and not is_string_dtype(dtype):
        raise TypeError(
            f"`text` must be a String or List column, got {dtype}. "
            "Name another column, or cast this one: pl.col(name).cast(pl.String)."
        )
    if tokenizer is None:
        return Tokens() if is_list else Words()
    if is_list != tokenizer.reads_lists and dtype != pl.Null:
        hint = "pt.Tokens(), or list.join(' ')" if is_list else "pt.Words(), or str.split(' ')"
        raise TypeError(f"{tokenizer!r} cannot read a {dtype} column. Use {hint} on the text.")
    return tokenizer


def terms(
    text: str | pl.Expr | Sequence[str | pl.Expr] | Mapping[str, int] = "text",
    tokenizer: Tokenizer | None = None,
) -> pl.Expr:
    """Return the terms of each row as a List column, ordered by start position.

    Counting a list gives that row's `count_terms`, so a null text gives an empty list. One column
    keeps its name, as in any expression. The terms of several go into one list named `terms`, and
    an integer weight repeats the terms of its column.

    Examples
    --------
    >>> frame = pl.DataFrame({"body": ["The red fox", None]})
    >>> frame.select(pt.expr.terms("body", pt.Words(stop_words="english")))["body"].to_list()
    [['red', 'fox'], []]
    """
    check_tokenizer(tokenizer)
    if isinstance(text, Mapping):
        for name, repeat_count in text.items():
            if repeat_count != 0:
                check_positive_integer(f"text[{name!r}]", repeat_count)
        text = [name for name, repeat_count in text.items() for _ in range(int(repeat_count))]
    if isinstance(text, list | tuple) and text:
        return pl.concat_list(terms(column, tokenizer) for column in text).alias("terms")
    if not isinstance(text, str | pl.Expr):
        raise TypeError(
            f"`text` must be a column name, an expression or a list of them, got {text!r}."
        )

    def tokenize_column(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        selected = select_tokenizer(tokenizer, dtype)
        text = values.cast(selected.get_text_dtype(dtype))

        def extract_terms(text: pl.Expr) -> pl.Expr:
            return selected.extract_terms(selected.normalize_text(text))

        # Binding disables common subexpression elimination, so plain text is not bound.
        preprocessed = selected.preprocess_text(text)
        is_plain = preprocessed is text
        lists = extract_terms(text) if is_plain else bind_once(preprocessed, extract_terms)
        return lists.fill_null([]).alias(values.meta.output_name())

    # This runs while Polars plans the query, and leaves only native expressions in it.
    return (select_column(text) if isinstance(text, str) else text).pipe_with_dtype(tokenize_column)
