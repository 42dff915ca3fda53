"""Result schemas are independent of the input size and the Polars runtime."""

import polars as pl
import pytest
from support import generate_sentences, make_text_frame

import polars_tfidf as pt

INDEX_COLUMNS = {"doc", "doc_right", "query", "rank"}
CALLS = {
    "count_terms": pt.count_terms,
    "tfidf": pt.tfidf,
    "weigh": lambda frame: pt.weigh(pt.count_terms(frame)),
    "term_stats": lambda frame: pt.term_stats(pt.count_terms(frame)),
    "terms": lambda frame: pt.fit(frame).terms,
    "transform": lambda frame: pt.fit(frame).transform(frame),
    "top_terms": lambda frame: pt.top_terms(pt.tfidf(frame)),
    "to_wide": lambda frame: pt.to_wide(pt.tfidf(frame), terms=["red"]),
    "from_matrix": lambda frame: pt.from_matrix(frame.select(red=pl.col("text").str.len_bytes())),
    "similar": lambda frame: pt.similar(pt.tfidf(frame).filter(pl.col("doc") < 9)),
    "fuzzy_join": lambda frame: pt.fuzzy_join(frame.head(9), frame, left_on="text"),
    "search": lambda frame: pt.SearchIndex(frame).search(["red"]),
    "expr.df": lambda frame: pt.count_terms(frame).select(pt.expr.df(), pt.expr.n_docs()),
    "expr.df of rows": lambda frame: pt.count_terms(frame).select(pt.expr.df(count=None)),
}


@pytest.mark.every_case
@pytest.mark.parametrize("name", CALLS)
def test_result_schema_is_independent_of_input_size(name):
    small = make_text_frame(generate_sentences())
    large = make_text_frame(generate_sentences(500) * 40)
    first, *others = (CALLS[name](f).lazy().collect().schema for f in (small, small.lazy(), large))
    assert others == [first, first]
    assert all(first[column] == pl.UInt32 for column in INDEX_COLUMNS.intersection(first))
    assert pl.UInt64 not in first.values()
