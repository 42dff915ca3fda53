"""Expressions: one value per row of text, and the formulas over a counts table.

`compute_tfidf`, `extract_top_terms`, `extract_keywords`, `compute_similarity`, `score_query`,
`encode_document`, `encode_query` and `terms` read text, and work in `with_columns` and `filter`.
The others are the formulas of term frequency, inverse document frequency and norms. The library
builds its own queries from them, so a custom formula can reuse any.

Examples
--------
>>> frame = pl.DataFrame({"text": ["red fox", "red hen red"]})
>>> frame.with_columns(top=pt.expr.extract_top_terms("text", 1)).rows()
[('red fox', ['fox']), ('red hen red', ['red'])]
>>> counts = pt.count_terms(frame)
>>> weight = pt.expr.normalize(pl.col("count").sqrt() * pt.expr.idf())
>>> counts.with_columns(weight=weight.round(2)).rows()
[(0, 'red', 1, 0.58), (0, 'fox', 1, 0.81), (1, 'red', 2, 0.71), (1, 'hen', 1, 0.7)]
"""

from polars_tfidf._tokenizers.selection import terms
from polars_tfidf._weighting.formulas import (
    BM25,
    Pivoted,
    Sizes,
    df,
    idf,
    magnitude,
    n_docs,
    normalize,
    tf,
)
from polars_tfidf._weighting.keyness import keyness
from polars_tfidf.expr._ranked_terms import compute_tfidf, extract_keywords, extract_top_terms
from polars_tfidf.expr._scores import compute_similarity, score_query
from polars_tfidf.expr._vectors import encode_document, encode_query

__all__ = [
    "BM25",
    "Pivoted",
    "Sizes",
    "compute_similarity",
    "compute_tfidf",
    "df",
    "encode_document",
    "encode_query",
    "extract_keywords",
    "extract_top_terms",
    "idf",
    "keyness",
    "magnitude",
    "n_docs",
    "normalize",
    "score_query",
    "terms",
    "tf",
]
