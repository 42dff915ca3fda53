"""Parsing of the text and blocking arguments of `fuzzy_join` into pairs of columns."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_tfidf._columns import parse_names
from polars_tfidf._input.corpus import parse_text_columns
from polars_tfidf._model.state import ModelState
from polars_tfidf._typing import AnyFrame, Names, Text


class TextPair(NamedTuple):
    """A left text, its right counterpart and their weight. The weights of all pairs sum to 1."""

    left: Text
    right: Text
    weight: float


def parse_text_pairs(
    on: Text | None, left_on: Text | None, right_on: Text | None, state: ModelState | None
) -> list[TextPair]:
    """Pair the text columns by position. Several columns against a single one form one pair."""
    if on is not None and not (left_on is None and right_on is None):
        raise TypeError("`on` names the text of both tables. Pass it, or `left_on` and `right_on`.")
    default = state.config.text if on is None and state else on
    if (left_on := default if left_on is None else left_on) is None:
        raise TypeError("Name the text to compare with on=, or with left_on= and right_on=.")
    right_on = left_on if right_on is None else right_on
    left = _list_columns(left_on)
    right = _list_columns(right_on)
    if len(left) == 1 or len(right) == 1:
        return [TextPair(left_on, right_on, 1)]
    if len(left) != len(right):
        raise ValueError(
            f"`left_on` and `right_on` must have the same number of columns, got {len(left)} and "
            f"{len(right)}. Combine columns with pl.concat_str(..., separator=' ', "
            "ignore_nulls=True)."
        )
    dicts = [text for text in (left_on, right_on) if isinstance(text, Mapping)]
    weights = np.array([list(text.values()) for text in dicts] or [[1] * len(left)], float)
    weights /= weights.sum(axis=1, keepdims=True)
    if not np.allclose(weights[0], weights[-1], atol=0):
        raise ValueError(
            f"`left_on` and `right_on` must have the same weights in the same order, got {left_on} "
            f"and {right_on}. Pass one of them as a list."
        )
    pairs = map(TextPair, left, right, weights[0].tolist(), strict=True)
    return [pair for pair in pairs if pair.weight]


def _list_columns(text: Text) -> list[str | pl.Expr]:
    """Validate `text` and return its columns, including those of weight 0."""
    columns = parse_text_columns(text)
    return list(text) if isinstance(text, Mapping) else [column for column, _ in columns]


def get_score_names(left: AnyFrame, pairs: list[TextPair]) -> list[str]:
    """Return `score_<left column>` for each of several pairs."""
    if len(pairs) == 1:
        return []
    names = [f"score_{_get_output_name(left, pair.left)}" for pair in pairs]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"Two text columns would both have the score column {name!r}. "
                "Name one of them with `alias`, as in pl.col('name').alias('other')."
            )
    return names


def _get_output_name(frame: AnyFrame, text: Text) -> str:
    return text if isinstance(text, str) else frame.lazy().select(text).collect_schema().names()[0]


def parse_blocking_columns(
    by: Names | None, left_by: Names | None, right_by: Names | None, model_by: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the left and the right blocking columns, starting with those for `model_by`."""
    if by is not None and not (left_by is None and right_by is None):
        raise TypeError("`by` names columns of both tables. Pass it, or `left_by` and `right_by`.")
    left = parse_names(by, "by") if left_by is None else parse_names(left_by, "left_by")
    right = left if right_by is None else parse_names(right_by, "right_by")
    if len(left) != len(right):
        raise ValueError(
            "`left_by` and `right_by` must have the same number of columns, "
            f"got {left_by!r} and {right_by!r}."
        )
    pairs = list(zip(left, right, strict=True))
    leading = [next((pair for pair in pairs if name in pair), (name, name)) for name in model_by]
    pairs = leading + [pair for pair in pairs if pair not in leading]
    return tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)
