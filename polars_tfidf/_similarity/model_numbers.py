"""Comparison of the numbers and model numbers in pairs of texts."""

import numpy as np
import polars as pl

from polars_tfidf._columns import TEXT
from polars_tfidf._execution import collect_query
from polars_tfidf._similarity.records import TRIGRAMS
from polars_tfidf._typing import Array

_MAX_OCCURRENCES = 3  # A token that more candidates have, such as "1080p", identifies none of them.
# Each run of digits is enclosed in angle brackets, so that "a<100>" is not found in "a<1000>".
_MARKED = TEXT.str.replace_all(r"[^\p{L}\d\s]", "").str.replace_all(r"\d+", "<$0>")
_IS_MODEL_NUMBER = pl.element().str.contains(r"[a-z]<|>[a-z]|\d{6}") & (
    pl.element().str.count_matches(r"\w") >= 4
)


def compare_numbers(texts: pl.Series, left_rows: Array, right_rows: Array) -> tuple[Array, Array]:
    """Compare the pairs of `texts` at `left_rows` and `right_rows`.

    Return how many of a pair's two texts have a number that the other lacks, and whether one has a
    rare model number that occurs in the other, ignoring spaces and punctuation.
    """
    has_digit = texts.str.contains(r"\d").fill_null(value=False).to_numpy()
    mismatch_counts = (has_digit[left_rows] != has_digit[right_rows]).astype(np.int64)
    shares_model_number = np.zeros(len(left_rows), bool)
    pairs = np.flatnonzero(has_digit[left_rows] & has_digit[right_rows])
    if not len(pairs):
        return mismatch_counts, shares_model_number
    rows, indices = np.unique([left_rows[pairs], right_rows[pairs]], return_inverse=True)
    tokens = _extract_tokens(texts[rows])
    left, right = (tokens[side] for side in indices)

    shared_counts = left["numbers"].list.set_intersection(right["numbers"]).list.len()
    mismatch_counts[pairs] = sum(
        (side["numbers"].list.len() > shared_counts).to_numpy() for side in (left, right)
    )
    sides = (
        side.lazy().select("codes", other["compact"], pair=pairs, row=left_rows[pairs])
        for side, other in ((left, right), (right, left))
    )
    is_shared = pl.col("compact").str.contains(pl.col("codes"), literal=True)
    shared = pl.concat(sides).explode("codes").filter(is_shared)
    is_rare = pl.col("pair").n_unique().over("row", "codes") <= _MAX_OCCURRENCES
    shares_model_number[collect_query(shared.filter(is_rare).select("pair"))["pair"]] = True
    return mismatch_counts, shares_model_number


def _extract_tokens(texts: pl.Series) -> pl.DataFrame:
    """Return each text's distinct `numbers`, its model numbers (`codes`) and its `compact` form."""
    normalized = texts.to_frame("text").lazy().select(text=TRIGRAMS.normalize_text(TEXT))
    numbers = TEXT.str.extract_all(r"\d+").list.unique()
    return collect_query(
        normalized.select(numbers=numbers, text=_MARKED).select(
            "numbers",
            codes=TEXT.str.extract_all(r"\S*<\S+").list.filter(_IS_MODEL_NUMBER),
            compact=TEXT.str.replace_all(r"\s", ""),
        )
    )
