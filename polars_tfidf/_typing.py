"""Type aliases that several packages share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray
lazy from scipy.sparse import csr_matrix

AnyFrame = pl.DataFrame | pl.LazyFrame
Names = str | Sequence[str]
Text = str | pl.Expr | Sequence[str | pl.Expr] | Mapping[str, float]  # The `text` parameter.
TextValues = str | pl.Series | Iterable[Any]  # Texts that are passed without a frame.

type Array = NDArray[Any]
type Matrix = csr_matrix[Any]
