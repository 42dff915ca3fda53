import numpy as np
import polars as pl
import pytest
import scipy.sparse
from polars.testing import assert_frame_equal
from sklearn.feature_extraction.text import CountVectorizer
from support import (
    ENGINES,
    assert_close,
    assert_tables_equal,
    generate_sentences,
    make_keyed_frame,
    make_text_frame,
    make_unreadable_source,
)

import polars_tfidf as pt
from polars_tfidf._execution.selection import MAX_IN_MEMORY_ROWS

SPECIAL_NAMES = ["*", "^a$", "a", "null", "doc", "doc_term", "term", "row", "value", "0", ""]


def test_to_wide_and_to_sparse_sort_by_key_and_term():
    table = pl.DataFrame(
        {"doc": [9, 2, 9, 9, None], "term": [10, 2, 2, 2, None], "count": [1, 2, 3, 4, 0]}
    )
    wide = pt.to_wide(table, value="count")
    assert (wide.columns, wide.rows()) == (["doc", "2", "10"], [(None, 0, 0), (2, 2, 0), (9, 7, 1)])
    transposed = pt.to_wide(table.lazy(), value="count", transpose=True)
    assert (transposed.columns, transposed.rows()) == (
        ["term", "null", "2", "9"],
        [(2, 0, 2, 7), (10, 0, 0, 1)],
    )
    matrix, docs, terms = pt.to_sparse(table, value="count")
    assert matrix.toarray().tolist() == [[0, 0], [2, 0], [7, 1]]
    assert (docs["doc"].to_list(), terms.to_list()) == ([None, 2, 9], [2, 10])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("terms", [["red", "unseen", "id", "fox"], ["red"], []])
@pytest.mark.parametrize("row_count", [0, 120])
def test_to_wide_lazy_with_terms_equals_eager(terms, row_count, engine):
    weights = pt.tfidf(make_keyed_frame().head(row_count), doc="id", by="lang")
    keys = {"doc": "id", "by": "lang"}
    wide = pt.to_wide(weights, terms=terms, **keys)
    assert wide.columns == ["lang", "id", *(t.replace("id", "id_term") for t in terms)]
    assert_frame_equal(pt.to_wide(weights.lazy(), terms=terms, **keys).collect(engine=engine), wide)
    if terms:
        assert_close(
            pt.to_sparse(weights, terms=terms, **keys).matrix, wide.drop("lang", "id").to_numpy()
        )


def test_to_wide_accepts_any_term_as_a_column_name():
    counts = pt.count_terms(pl.DataFrame({"text": [SPECIAL_NAMES, [], ["*"]]}))
    wide = pt.to_wide(counts, value="count", terms=SPECIAL_NAMES)
    assert wide.columns == ["doc", *(t + "_term" * t.startswith("doc") for t in SPECIAL_NAMES)]
    assert_frame_equal(
        pt.to_wide(counts.lazy(), value="count", terms=SPECIAL_NAMES).collect(), wide
    )
    assert_tables_equal(pt.from_matrix(wide), counts)
    assert_tables_equal(pt.from_matrix(wide.lazy()), counts)


def test_to_wide_transposed_accepts_any_key_as_a_column_name():
    table = pl.DataFrame({"doc": SPECIAL_NAMES, "term": "x", "weight": 1.0})
    expected = ["term", *(k + "_doc" * (k == "term") for k in sorted(SPECIAL_NAMES))]
    assert pt.to_wide(table, transpose=True).columns == expected
    colliding = pl.DataFrame({"doc": [None, "null"], "term": "x", "weight": 1.0})
    with pytest.raises(ValueError, match="Two columns would be named 'null'"):
        pt.to_wide(colliding, transpose=True)


def test_to_wide_rejects_too_many_cells():
    diagonal = pl.select(doc=pl.int_range(30_000)).with_columns(term="doc", weight=1.0)
    with pytest.raises(ValueError, match=r"to_sparse.*max_features"):
        pt.to_wide(diagonal)
    tall = pl.select(doc=pl.int_range(600_000)).with_columns(term=0, weight=1.0)
    with pytest.raises(pl.exceptions.PolarsError, match=r"to_sparse.*max_features"):
        pt.to_wide(tall.lazy(), terms=range(1000)).collect()
    assert pt.to_sparse(diagonal).matrix.shape == (30_000, 30_000)


@pytest.mark.parametrize(
    "make_matrix", [list, np.array, np.matrix, scipy.sparse.csr_matrix, scipy.sparse.coo_array]
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_from_matrix_accepts_dense_and_sparse_input(make_matrix):
    matrix = make_matrix([[3, 0], [0, 0], [1, 2]])
    assert pt.from_matrix(matrix).rows() == [(0, 0, 3), (1, None, 0), (2, 0, 1), (2, 1, 2)]
    named = pt.from_matrix(matrix, terms=np.array(["fox", "hen"]), doc=["z", "y", "x"])
    assert named.rows() == [("z", "fox", 3), ("y", None, 0), ("x", "fox", 1), ("x", "hen", 2)]


def test_from_matrix_inverts_to_sparse():
    counts = pt.count_terms(make_keyed_frame(), doc="id", by="lang")
    matrix, docs, terms = pt.to_sparse(counts, doc="id", by="lang", value="count")
    assert_tables_equal(pt.from_matrix(matrix, doc=docs, terms=terms), counts)


def test_from_matrix_accepts_a_frame_without_keys_or_terms():
    wide = pl.DataFrame({"fox": [0.5, 0.0], "hen": [True, False]})
    assert pt.from_matrix(wide).rows() == [(0, "fox", 0.5), (0, "hen", 1.0), (1, None, 0.0)]
    assert (
        pt.from_matrix(make_unreadable_source(wide.schema)).collect_schema()["count"] == pl.Float64
    )
    counts = pt.count_terms(make_text_frame(["", ""]))
    assert_tables_equal(pt.from_matrix(pt.to_wide(counts, value="count")), counts)


@pytest.mark.parametrize("shuffle", [False, True])
def test_to_sparse_round_trips_a_large_table(shuffle):
    texts = generate_sentences(1500) * 12
    counts = pt.count_terms(make_text_frame(texts))
    assert len(counts) > MAX_IN_MEMORY_ROWS
    table = counts.sample(fraction=1, shuffle=shuffle, seed=0)
    matrix, _, terms = pt.to_sparse(table, value="count")
    assert_close(matrix, CountVectorizer().fit_transform(texts))
    assert_tables_equal(pt.from_matrix(matrix.tocsc() if shuffle else matrix, terms=terms), counts)
    lazy = pt.to_wide(table.lazy(), value="count", terms=terms[::-1])
    assert_close(lazy.collect().drop("doc").to_numpy(), matrix[:, ::-1])


@pytest.mark.parametrize("sparse_format", ["coo", "csr", "csc", "lil"])
@pytest.mark.parametrize("doc", [None, ["a", "b", "c", "a"]])
def test_from_matrix_sums_duplicates_and_drops_explicit_zeros(sparse_format, doc):
    arrays = np.array([200, 0, 200, 0, 5], np.uint8), [1, 0, 1, 0, 0], [0, 3, 3, 4, 5]
    matrix = scipy.sparse.csr_array(arrays, shape=(4, 2))
    matrix = (
        matrix.astype(int).tolil() if sparse_format == "lil" else matrix.asformat(sparse_format)
    )
    rows = [(0, 1, 400), (1, None, 0), (2, None, 0), (3, 0, 5)]
    expected = rows if doc is None else [(doc[row], term, count) for row, term, count in rows]
    assert set(pt.from_matrix(matrix, doc=doc).rows()) == set(expected)


def test_from_matrix_shares_no_memory_with_its_input():
    matrix = scipy.sparse.csr_array(np.array([[3, 0], [0, 0], [1, 2]]))
    counts = pt.from_matrix(matrix)
    indices = matrix.indices.copy()
    matrix.data[:] = 9
    assert counts.rows() == [(0, 0, 3), (1, None, 0), (2, 0, 1), (2, 1, 2)]
    assert (matrix.indices == indices).all()
