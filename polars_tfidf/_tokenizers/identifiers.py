"""Splitting of snake_case and camelCase identifiers."""

import polars as pl

from polars_tfidf._tokenizers.base import map_matches

_ATTACHED = r"[\p{Mn}\p{Mc}\p{Default_Ignorable_Code_Point}--\u200b]"
_LOWER = rf"\p{{Ll}}{_ATTACHED}*"
# The two sides of each case boundary: "get|User", and "HTTP|Header" or "utf8|Decoder".
_CASE_BOUNDARIES = (
    (_LOWER, r"\p{Lu}"),
    (rf"[\p{{Lu}}\d]{_ATTACHED}*", rf"\p{{Lu}}{_ATTACHED}*{_LOWER}\p{{Ll}}"),
)
_ONE_LETTER_PREFIX = rf"(?:^| ){_ATTACHED}*{_LOWER}(\p{{Lu}})"  # The "i" of "iPhone" is dropped.
_BOUNDARY = "|".join(["_", *(left + right for left, right in _CASE_BOUNDARIES)])


def insert_identifier_parts(text: pl.Expr, letter_class: str) -> pl.Expr:
    """Insert the parts of each identifier in `text` after it, separated by spaces."""
    character = f"[{letter_class}{_ATTACHED}]"
    return map_matches(text, f"{character}*(?:{_BOUNDARY}){character}*", _append_parts)


def _append_parts(identifier: pl.Expr) -> pl.Expr:
    parts = identifier.str.replace_all("_", " ", literal=True)
    parts = parts.str.replace_all(_ONE_LETTER_PREFIX, " ${1}")
    for left, right in _CASE_BOUNDARIES:
        parts = parts.str.replace_all(f"({left})({right})", "${1} ${2}")
    return identifier + " " + parts + " "
