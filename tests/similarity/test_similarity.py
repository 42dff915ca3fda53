import math
from functools import partial

import bm25s
import numpy as np
import polars as pl
import pytest
import sparse_dot_topn
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from support import (
    ENGINES,
    assert_close,
    assert_tables_equal,
    generate_sentences,
    make_keyed_frame,
    make_text_frame,
    to_dense,
)

import polars_tfidf as pt
from polars_tfidf._similarity import jobs, products, top_k
from polars_tfidf._similarity.top_k import TopKIndex

WEIGHTING_OPTIONS = [
    *(options for name, options in vars(pt.presets).items() if name.isupper()),
    *({"norm": norm} for norm in ("l1", "max", None, pt.Pivoted())),
    *({"idf": idf} for idf in ("probabilistic", "robertson", "max")),
]


def compute_top_k(scores, k, min_score=None):
    """Return (row, column, score, rank) of the best positive scores. Columns break ties."""
    matches = []
    for row, row_scores in enumerate(scores):
        rounded = row_scores.round(10)
        for rank, column in enumerate(np.argsort(-rounded, kind="stable")[:k], 1):
            if rounded[column] > 0 and rounded[column] >= (min_score or 0):
                matches.append((row, column, row_scores[column], rank))
    return matches


def assert_matches(result, expected):
    ranking = [(row, column, rank) for row, column, _, rank in expected]
    assert result.drop("score").rows() == ranking
    assert_close(result["score"], [score for _, _, score, _ in expected])


@pytest.mark.parametrize("min_score", [None, -1, 0.5, 0.7, 0.9, 1.0])
@pytest.mark.parametrize(
    ("texts", "options"),
    [
        (generate_sentences(900, max_length=9), {}),
        (generate_sentences(900, max_length=5), {"tf": "binary", "idf": None}),
        (["red fox"] * 600 + generate_sentences(300, max_length=4), {}),
        (generate_sentences(200), {"norm": "max"}),
        (generate_sentences(60, max_length=99), {"idf": "shifted"}),
    ],
    ids=["common", "ties", "duplicates", "other norm", "negative"],
)
def test_similar_equals_brute_force(texts, options, min_score):
    weights = pt.tfidf(make_text_frame(texts), **options)
    scores = to_dense(weights) @ to_dense(weights).T
    similar = partial(
        pt.similar, min_score=min_score, metric="dot" if "norm" in options else "cosine"
    )
    subset = weights.filter(pl.col("doc") < 50)
    assert_matches(similar(subset, weights, k=999), compute_top_k(scores[:50], 999, min_score))
    np.fill_diagonal(scores, 0)
    for k in (1, 4):
        assert_matches(similar(weights, k=k), compute_top_k(scores, k, min_score))


@pytest.mark.parametrize("options", WEIGHTING_OPTIONS, ids=str)
def test_similar_and_fuzzy_join_score_cosine_for_every_weighting(options):
    texts = make_text_frame([f"n{i} {text}" for i, text in enumerate(generate_sentences(30))])
    weights = pt.tfidf(texts, tokenizer=pt.Words(), **options)
    scores = cosine_similarity(to_dense(weights))
    assert_matches(pt.similar(weights, weights, k=3), compute_top_k(scores, 3))
    left = texts[:10].with_row_index()
    right = texts[10:].with_row_index()
    joined = pt.fuzzy_join(
        left, right, left_on="text", min_score=None, tokenizer=pt.Words(), **options
    )
    result = joined.select("index", "index_right", "score", rank=1)
    assert_matches(result, compute_top_k(scores[:10, 10:], 1))


@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e200, 4e307])
def test_similar_extreme_weights_give_cosine_or_raise(scale):
    weight = [3 * scale, 4 * scale, scale]
    weights = pl.DataFrame({"doc": [0, 0, 1], "term": ["a", "b", "b"], "weight": weight})
    assert_close(pt.similar(weights)["score"], [0.8, 0.8])
    with pytest.raises(ValueError, match="Rescale the weights"):
        pt.similar(weights, metric="dot")


def test_similar_rejects_unknown_metric():
    with pytest.raises(ValueError, match="'cosine', 'dot'"):
        pt.similar(pt.tfidf(make_text_frame(["red"])), metric="l2")


@pytest.mark.parametrize("idf", ["smooth", "classic"])  # Under "classic", one of the two is 0.
def test_similar_rejects_inconsistent_idf(idf):
    texts = make_text_frame(["red fox", "red hen", "red owl", "old cat"]).with_row_index("doc")
    a = pt.tfidf(texts[:2], idf=idf)
    b = pt.tfidf(texts[2:], idf=idf)
    shop = pl.lit("x").alias("shop")
    grouped = pt.tfidf(texts.with_columns(shop=pl.col("doc") // 2), by="shop", idf=idf)
    for call in (
        lambda: pt.similar(a, b),
        lambda: pt.similar(a.lazy(), b, metric="dot").collect(),
        lambda: pt.similar(a.with_columns(shop), b.with_columns(shop), by="shop"),
        lambda: pt.similar(pl.concat([a, b])),
        lambda: pt.similar(a.drop("idf"), pl.concat([a, b])),
        lambda: pt.similar(grouped, doc=["shop", "doc"]),
    ):
        with pytest.raises(ValueError, match=r"'red' has an idf of both .* pt\.fit"):
            call()


def test_similar_accepts_consistent_idf():
    a = make_text_frame(["red fox", "old hen"])
    b = make_text_frame(["red owl", "big cat"])
    model = pt.fit(pl.concat([a, b]))
    left = model.transform(a)
    right = model.transform(b)
    expected = pt.similar(left, right)
    assert expected.select("doc", "doc_right").rows() == [(0, 0)]
    assert pt.similar(left.drop("idf"), right).equals(expected)
    assert pt.similar(left.cast({"idf": pl.Float32}), right).equals(expected)
    assert_close(pt.similar(pt.tfidf(a), pt.tfidf(b))["score"], [0.5])


def test_top_k_preserves_64_bit_indices(monkeypatch):
    """SciPy widens indices beyond 2^31 entries, which a test cannot allocate."""
    multiply = sparse_dot_topn.sp_matmul_topn
    dtypes = set()

    def record_call(*args, **options):
        dtypes.add(options["idx_dtype"])
        return multiply(*args, **options)

    monkeypatch.setattr(sparse_dot_topn, "sp_matmul_topn", record_call)
    matrix = csr_matrix(np.eye(3))
    index = TopKIndex(matrix)
    index.postings.indptr = index.postings.indptr.astype(np.int64)
    result = index.find_top_k(matrix, 1, None)
    assert result.rows() == [(i, i, 1, 1) for i in range(3)]
    assert result.dtypes == [pl.UInt32, pl.UInt32, pl.Float64, pl.UInt32]
    assert dtypes == {np.dtype(np.int64)}


@pytest.mark.parametrize("k", [1, 3, 1100, 10**9])
@pytest.mark.parametrize("min_score", [None, 0.7])
def test_top_k_breaks_large_ties_by_index_and_keeps_better_matches(k, min_score):
    rng = np.random.default_rng(0)
    levels = rng.choice([0.7, 0.8 - 1e-11, 0.8], 1500, p=[0.2, 0.7, 0.1])
    levels[-2:] = 0.8 + 1e-11
    noisy = levels * (1 + rng.uniform(0, 1e-15, 1500))
    index = TopKIndex(csr_matrix(np.column_stack([noisy, np.sqrt(1 - noisy**2)])))
    expected = [(j, r + 1) for r, j in enumerate(np.argsort(-levels, kind="stable")[:k])]
    for query_count in (1, 3):
        result = index.find_top_k(csr_matrix([[1.0, 0]] * query_count), k, min_score)
        assert result.select("match", "rank").rows() == expected * query_count
        assert_close(result["score"], levels[result["match"]])


def test_top_k_compares_duplicates_once(monkeypatch):
    multiply = sparse_dot_topn.sp_matmul_topn
    shapes = set()

    def record_call(queries, postings, *args, **options):
        shapes.add((queries.shape[0], postings.shape[1]))
        return multiply(queries, postings, *args, **options)

    monkeypatch.setattr(sparse_dot_topn, "sp_matmul_topn", record_call)
    texts = make_text_frame(["red fox"] * 500).with_row_index()
    assert pt.similar(pt.tfidf(texts), k=2)["doc_right"].to_list() == [1, 2, 0, 2] + [0, 1] * 498
    assert (
        pt.fuzzy_join(texts, texts, left_on="text", k=3)["index_right"].to_list() == [0, 1, 2] * 500
    )
    assert pt.SearchIndex(texts).search(["fox"] * 600, k=3)["doc"].to_list() == [0, 1, 2] * 600
    assert shapes == {(1, 3)}


@pytest.mark.parametrize("n", [50_000, 70_001])
def test_similar_long_duplicates_score_one(n):
    weights = pl.DataFrame({"doc": 0, "term": range(n), "weight": 1.0})
    assert pt.similar(weights, weights, min_score=1.0).rows() == [(0, 0, 1, 1)]


@pytest.mark.parametrize("engine", ENGINES)
def test_similar_lazy_result_supports_pushdowns(engine):
    weights = pt.tfidf(make_text_frame(generate_sentences()).with_row_index("*"), doc="*")
    eager = pt.similar(weights, doc="*")
    lazy = pt.similar(weights.lazy(), doc="*")
    for step in (
        lambda pairs: pairs.head(25).filter(pl.col("rank") == 2).select("score"),
        lambda pairs: pairs.filter(pl.col("rank") == 2).head(3).drop("rank"),
        lambda pairs: pairs.select(pl.len()),
    ):
        assert step(lazy).collect(engine=engine).equals(step(eager))


@pytest.mark.parametrize("function", ["similar", "fuzzy_join"])
def test_run_or_defer_yields_after_each_block(function, monkeypatch):
    """After Ctrl-C, Polars requests no further batch, so each batch is a cancellation point."""
    multiply = sparse_dot_topn.sp_matmul_topn
    sources = []
    blocks = []

    def count_call(*args, **options):
        blocks[-1] += 1
        return multiply(*args, **options)

    monkeypatch.setattr(sparse_dot_topn, "sp_matmul_topn", count_call)
    monkeypatch.setattr(products, "_MULTIPLICATIONS_PER_BLOCK", 100)
    monkeypatch.setattr(jobs, "register_io_source", lambda read, schema: sources.append(read))
    texts = make_text_frame(generate_sentences(100)).lazy()
    if function == "similar":
        pt.similar(pt.tfidf(texts))
    else:
        pt.fuzzy_join(texts, texts, left_on="text")
    blocks.append(0)
    for _ in sources[0](None, None, None, None):
        blocks.append(0)
    assert max(blocks) == 1
    assert sum(blocks) > 10


def test_similar_within_groups_and_in_any_row_order():
    weights = pt.tfidf(make_keyed_frame(), doc="id", by="lang", tf="binary", idf=None)
    shuffled = weights.sample(fraction=1, shuffle=True, seed=1)
    result = pt.similar(shuffled, doc="id", by="lang", k=3)
    assert result.columns == ["lang", "id", "id_right", "score", "rank"]
    assert_tables_equal(
        result.drop("lang"),
        pl.concat(pt.similar(part, doc="id", k=3) for part in weights.partition_by("lang")),
    )
    order = shuffled["id"].unique(maintain_order=True)
    assert (
        result["id"]
        .unique(maintain_order=True)
        .equals(order.filter(order.is_in(result["id"].implode())))
    )


def test_similar_between_tables_with_other_keys():
    left = pt.tfidf(
        make_text_frame(["red", ""]).with_columns(name=pl.Series(["a", "b"])), doc="name"
    )
    right = pt.tfidf(make_text_frame(["hen", "red"])).cast({"term": pl.Categorical})
    result = pt.similar(left.lazy(), right, doc="name", right_doc="doc").collect()
    assert result.to_dicts() == [{"name": "a", "doc": 1, "score": 1.0, "rank": 1}]
    for pair in ((left.clear(), right), (left, right.clear())):
        assert pt.similar(*pair, doc="name", right_doc="doc").equals(result.clear())


QUERIES = ["red fox", "The THE hen", "w3 zebra", "zebra", "", "café w1 w2 w7"]


@pytest.mark.parametrize("k", [1, 5, 10**12])
@pytest.mark.parametrize("lazy", [False, True])
def test_search_equals_bm25s(k, lazy):
    texts = generate_sentences(200)
    analyze = TfidfVectorizer().build_analyzer()
    reference = bm25s.BM25(method="lucene", dtype="float64")
    reference.index(list(map(analyze, texts)), show_progress=False)
    scores = np.array([reference.get_scores(analyze(query) or ["zebra"]) for query in QUERIES])
    frame = make_text_frame(texts).lazy() if lazy else make_text_frame(texts)
    index = pt.SearchIndex(frame, tokenizer=pt.Words(fold=True, cjk_pairs=True))
    assert_matches(index.search(QUERIES, k), compute_top_k(scores, k))
    assert_matches(index.search(QUERIES[0], k), compute_top_k(scores[:1], k))


@pytest.mark.parametrize("k", [1, 4, 1001])
def test_top_k_is_unchanged_by_reordering(k, monkeypatch):
    texts = generate_sentences(700, max_length=5)  # Short texts produce many ties.
    weights = to_dense(pt.tfidf(make_text_frame(texts), tf="binary", idf=None, norm=None))
    index = TopKIndex(csr_matrix(weights))
    queries = csr_matrix(weights[:40])
    for passes in (math.inf, 0):
        monkeypatch.setattr(top_k, "_PASSES_TO_REORDER", passes)
        assert_matches(
            index.find_top_k(queries, k, None), compute_top_k(weights[:40] @ weights.T, k)
        )


def test_search_by_cosine_with_keys():
    texts = generate_sentences(99)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    documents = vectorizer.fit_transform(texts)
    frame = make_text_frame(texts).with_row_index("id").reverse()
    options = {**pt.presets.SKLEARN, "tf": "sublinear"}
    index = pt.SearchIndex(frame, doc="id", tokenizer=pt.Words(ngram_range=(1, 2)), **options)
    result = index.search(pl.Series(QUERIES))
    assert result.columns == ["query", "id", "score", "rank"]
    assert_matches(
        result, compute_top_k((vectorizer.transform(QUERIES) @ documents.T).toarray(), 10)
    )
    for queries in ("zebra", [], [None]):
        assert index.search(queries).equals(result.clear())


def test_search_among_token_lists():
    index = pt.SearchIndex(pl.DataFrame({"text": [[1, 2], [2, 3]]}))
    assert index.search([[3], [], [1, 9]]).select("query", "doc").rows() == [(0, 1), (2, 0)]
