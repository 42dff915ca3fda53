"""How tokenizers with `text_rules=1` differ, so that models in format 1 keep their terms.

They keep ignorable characters, line ends and the dot of İ, and parse stop words differently.
"""

import polars as pl


def strip_byte_order_mark(text: pl.Expr) -> pl.Expr:
    return text.str.strip_prefix("\ufeff")


def get_format_1_stop_tokens(table: pl.DataFrame) -> pl.Series:
    """Return each `word`, and the `tokens` of those with punctuation ("won" for "won't")."""
    punctuated = table.filter(pl.col("word").str.contains(r"\W"))
    return table["word"].append(punctuated["tokens"].explode())
