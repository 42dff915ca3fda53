"""Decomposition of dot products into the contribution of each shared term."""

import numpy as np
import polars as pl

from polars_tfidf._columns import TERM
from polars_tfidf._matrix.csr import get_entries, split_by_cost
from polars_tfidf._typing import Matrix

_ENTRIES_PER_BLOCK = 4_000_000


def explain_scores(
    queries: Matrix, documents: Matrix, query: pl.Series, match: pl.Series, terms: pl.Series
) -> pl.Series:
    """Return each pair's shared terms with their contributions to its score, largest first.

    A pair is row `query` of `queries` and row `match` of `documents`. `terms` names the columns.
    """
    queries = queries.copy()
    queries.sum_duplicates()
    query_rows = query.to_numpy()
    document_rows = match.to_numpy()
    sizes = np.diff(queries.indptr)[query_rows] + np.diff(documents.indptr)[document_rows]
    blocks = split_by_cost(sizes / _ENTRIES_PER_BLOCK) or [slice(0)]  # No pairs need a dtype.
    products = (queries[query_rows[b]].multiply(documents[document_rows[b]]) for b in blocks)
    return pl.concat(_list_contributions(block, terms) for block in products)


def _list_contributions(products: Matrix, terms: pl.Series) -> pl.Series:
    pair, code, score = get_entries(products.tocsr())
    table = pl.DataFrame({"pair": pair, "term": terms.gather(code), "score": score})
    ordered = table.sort("pair", "score", TERM, descending=[False, True, False])
    pairs = ordered.group_by("pair", maintain_order=True)
    return pairs.agg(terms=pl.struct(TERM, "score"))["terms"]
