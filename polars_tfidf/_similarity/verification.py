"""Verification of links, one pair at a time, so that no other row affects the result."""

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._execution import factorize_rows
from polars_tfidf._matrix.csr import split_by_cost
from polars_tfidf._similarity.alignment import build_pair_verifier
from polars_tfidf._similarity.blocking import (
    CONTEXT_COLUMNS,
    extract_identifiers,
    extract_words,
    is_short_text,
)
from polars_tfidf._similarity.clustering import PairVerifier
from polars_tfidf._typing import Array

_ENTRIES_PER_BLOCK = 4_000_000


def prepare_pair_verification(
    candidates: pl.DataFrame, weights: dict[str, float], *, aligns_words: bool
) -> tuple[Array, PairVerifier]:
    """Return a block ID per row, and a verifier that depends only on the two rows of a pair.

    If either text is short, all identifiers must be equal. In any pair, no context may have a
    different number in each text. Blocks only save time: the verifier rejects any pair across them.
    """
    columns = list(weights)
    rows = candidates.select("cluster", is_short=is_short_text(columns)).with_row_index("row")
    identifiers = extract_identifiers(candidates, columns, is_short=pl.lit(True))
    signatures = identifiers.group_by("row").agg(signature=pl.col("token").str.join(" "))
    rows = rows.join(signatures, "row", "left", maintain_order="left")
    signature_ids = factorize_rows(rows.select("signature"))[0]
    is_short = rows["is_short"].to_numpy()
    numbers = (
        extract_identifiers(candidates, columns, is_short=pl.lit(False))
        .unpivot(CONTEXT_COLUMNS, index=["row", "cluster", "token"])
        .select("row", "cluster", "token", context=pl.struct("variable", "value").hash())
        .unique()
    )
    verifiers = [_build_number_verifier(numbers, len(rows))]
    if aligns_words:
        verifiers.append(build_pair_verifier(extract_words(candidates, weights)))

    def verify_pairs(left: Array, right: Array) -> Array:
        is_valid: Array = signature_ids[left] == signature_ids[right]
        is_valid |= ~(is_short[left] | is_short[right])
        for verify in verifiers:
            is_valid[is_valid] = verify(left[is_valid], right[is_valid])
        return is_valid

    return _assign_blocks(rows, numbers), verify_pairs


def _assign_blocks(rows: pl.DataFrame, numbers: pl.DataFrame) -> Array:
    """Block a candidate cluster on the contexts in which each of its rows has exactly one number.

    If all its texts are short, block it on all identifiers too.
    """
    cluster_sizes = pl.lit(rows.select(pl.len().over("cluster")).to_series()).gather("row")
    fields = numbers.filter(pl.len().over("row", "context") == 1)
    fields = fields.filter(pl.len().over("cluster", "context") == cluster_sizes)
    keys = fields.sort("context").group_by("row").agg(pl.col("token").str.join(" "))
    signature = pl.when(pl.col("is_short").all().over("cluster")).then("signature")
    rows = rows.join(keys, "row", "left", maintain_order="left")
    return factorize_rows(rows.select("cluster", "token", signature))[0]


def _build_number_verifier(numbers: pl.DataFrame, row_count: int) -> PairVerifier:
    """Return a verifier that rejects two rows if, in one context, each has a number of its own."""
    value_ids, values = factorize_rows(numbers.select("context", "token"))
    context_ids, contexts = factorize_rows(values.select("context"))
    entries = (np.ones(len(numbers)), (numbers["row"].to_numpy(), value_ids))
    row_values = sparse.csr_matrix(entries, (row_count, len(values)))
    entries = (np.ones(len(values)), (np.arange(len(values)), context_ids))
    value_contexts = sparse.csr_matrix(entries, (len(values), len(contexts)))
    sizes = np.diff(row_values.indptr)

    def verify_pairs(left: Array, right: Array) -> Array:
        is_valid = np.ones(len(left), bool)
        for block in split_by_cost((sizes[left] + sizes[right]) / _ENTRIES_PER_BLOCK):
            difference = row_values[left[block]] - row_values[right[block]]
            left_only = difference.maximum(0) @ value_contexts
            right_only = difference.minimum(0) @ value_contexts
            is_valid[block] = left_only.multiply(right_only).getnnz(axis=1) == 0
        return is_valid

    return verify_pairs
