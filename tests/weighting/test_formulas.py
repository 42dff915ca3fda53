"""Weighting schemes, compared with a NumPy reference and with other libraries."""

import itertools

import bm25s
import numpy as np
import polars as pl
import pytest
from nltk.text import TextCollection
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from support import (
    EXECUTION_MODES,
    ROOT,
    assert_close,
    assert_tables_equal,
    generate_sentences,
    make_keyed_frame,
    make_text_frame,
    run_in_mode,
    to_dense,
)

import polars_tfidf as pt

TEXTS = generate_sentences()
TOKENS = [CountVectorizer().build_analyzer()(text) for text in TEXTS]
TERMS = sorted({token for tokens in TOKENS for token in tokens})
COUNTS = np.array([[tokens.count(term) for term in TERMS] for tokens in TOKENS], float)

TFS = [
    "raw",
    "binary",
    "sublinear",
    "frequency",
    "log1p",
    "max",
    "augmented",
    "log_average",
    pt.BM25(1.2, 0.6),
]
IDFS = [
    "smooth",
    "unsmoothed",
    "classic",
    "shifted",
    "add_one",
    "log1p",
    "max",
    "probabilistic",
    "lucene",
    "robertson",
    None,
]
NORMS = ["l2", "l1", "max", None, pt.Pivoted(), pt.Pivoted(0.4, 7), "l2"]
SCHEMES = [
    {"tf": tf, "idf": idf, "norm": norm, "log_base": base, "min_df": min_df}
    for tf, idf, norm, base, min_df in itertools.islice(
        zip(*map(itertools.cycle, (TFS, IDFS, NORMS, [np.e, 2, 10, 2, 10], [1, 3])), strict=False),
        33,
    )
]


@np.errstate(all="ignore")
def compute_reference_weights(tf, idf, norm, log_base, min_df=1, c=COUNTS):
    def log(x):
        return np.log(x) / np.log(log_base)

    n = len(COUNTS)
    df = (COUNTS > 0).sum(0)
    length = c.sum(1, keepdims=True)
    distinct = (c > 0).sum(1, keepdims=True)
    largest = c.max(1, keepdims=True)
    tf_values = {
        "raw": c,
        "binary": c**0,
        "sublinear": 1 + log(c),
        "frequency": c / length,
        "log1p": log(1 + c),
        "max": c / largest,
        "augmented": 0.5 + 0.5 * c / largest,
        "log_average": (1 + log(c)) / (1 + log(length / distinct)),
        pt.BM25(1.2, 0.6): c / (c + 1.2 * (0.4 + 0.6 * length / COUNTS.sum(1).mean())),
    }[tf]
    idf_values = {
        "smooth": log((1 + n) / (1 + df)) + 1,
        "unsmoothed": log(n / df) + 1,
        "classic": log(n / df),
        "shifted": log(n / (1 + df)),
        "add_one": log((1 + n) / (1 + df)),
        "log1p": log(1 + n / df),
        "max": log(df.max() / (1 + df)),
        "probabilistic": np.maximum(0, log((n - df) / df)),
        "lucene": log(1 + (n - df + 0.5) / (df + 0.5)),
        "robertson": np.maximum(0, log((n - df + 0.5) / (df + 0.5))),
        None: 1,
    }[idf]
    weights = np.where(c > 0, tf_values * idf_values, 0)[:, df >= min_df]
    divisor = {
        "l2": np.sqrt((weights**2).sum(1)),
        "l1": abs(weights).sum(1),
        "max": abs(weights).max(1),
        None: np.ones(len(c)),
        pt.Pivoted(): 0.75 * df.sum() / n + 0.25 * distinct[:, 0],
        pt.Pivoted(0.4, 7): 0.6 * 7 + 0.4 * distinct[:, 0],
    }[norm]
    return np.nan_to_num(weights / divisor[:, None])


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_weighting_schemes_match_across_entry_points(scheme, tmp_path):
    frame = make_text_frame(TEXTS)
    expected = compute_reference_weights(**scheme)
    counts = pt.count_terms(frame)
    pt.fit(frame, **scheme).save(tmp_path / "model")
    model = pt.Model.load(tmp_path / "model")
    for mode in EXECUTION_MODES:
        assert_close(to_dense(run_in_mode(mode, pt.tfidf, frame, **scheme)), expected)
        assert_close(to_dense(run_in_mode(mode, pt.weigh, counts, **scheme)), expected)
        assert_close(to_dense(run_in_mode(mode, model.transform, frame)), expected)
        assert_close(to_dense(run_in_mode(mode, model.weigh, counts)), expected)
    from_stats = pt.Model.from_stats(pt.term_stats(counts), tokenizer=pt.Words(), **scheme)
    assert_close(from_stats.to_sparse(frame), expected)
    # New text is weighted with the statistics of the training corpus.
    assert_close(model.to_sparse(frame.head(3)), compute_reference_weights(**scheme, c=COUNTS[:3]))


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_weighting_schemes_apply_per_group(scheme):
    frame = make_keyed_frame()
    group_weights = [
        pt.tfidf(group, doc="id", **scheme).select(pl.lit(lang, pl.String).alias("lang"), pl.all())
        for (lang,), group in frame.group_by("lang")
    ]
    assert_tables_equal(
        pt.tfidf(frame.lazy(), doc="id", by="lang", **scheme), pl.concat(group_weights)
    )
    model = pt.fit(frame, doc="id", by="lang", **scheme)
    assert_tables_equal(model.transform(frame.lazy()), pl.concat(group_weights))


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_expr_formulas_match_weigh(scheme):
    keys = {"doc": "id", "by": "lang"}
    base = {"log_base": scheme["log_base"]}
    product = pt.expr.tf(scheme["tf"], **keys, **base) * pt.expr.idf(scheme["idf"], **keys, **base)
    counts = pt.count_terms(make_keyed_frame(), **keys)
    weights = counts.with_columns(pt.expr.normalize(product, scheme["norm"], **keys))
    assert_tables_equal(
        weights, pt.weigh(counts, **keys, **{**scheme, "min_df": 1}).drop("df", "idf")
    )


def weigh_matrix(counts, preset):
    return to_dense(pt.weigh(pt.from_matrix(counts), **preset))


def test_sklearn_preset():
    expected = TfidfVectorizer().fit_transform(TEXTS)
    assert_close(to_dense(pt.tfidf(make_text_frame(TEXTS), **pt.presets.SKLEARN)), expected)


def test_tidytext_preset():
    """The values of "Can calculate TF-IDF", in tidytext's tests/testthat/test-tf-idf.R."""
    texts = ["the quick brown fox jumped jumped", "over the lazy brown dog dog"]
    weights = pt.tfidf(make_text_frame(texts), **pt.presets.TIDYTEXT)
    first = to_dense(weights, terms=["the", "quick", "brown", "fox", "jumped"])[0]
    assert_close(first, [0, np.log(2) / 6, 0, np.log(2) / 6, np.log(2) / 3])


def test_quanteda_preset():
    """Features E, F and H of the first example at quanteda.io/reference/dfm_tfidf.html."""
    counts = [[45, 78, 146], [0, 2, 10], *[[0, 0, 0]] * 3, [0, 0, 2]]
    expected = [[35.01681, 37.2154579, 43.95038], [0, 0.9542425, 3.0103]]
    expected += [*[[0, 0, 0]] * 3, [0, 0, 0.60206]]
    np.testing.assert_allclose(weigh_matrix(counts, pt.presets.QUANTEDA), expected, atol=5e-6)


def test_spark_preset():
    """The example in the docstring of pyspark.mllib.feature.IDF, without its unused first term."""
    weights = weigh_matrix([[1, 0, 2], [1, 2, 3], [1, 0, 0]], pt.presets.SPARK)
    assert weights.round(4).tolist() == [[0, 0, 0.5754], [0, 1.3863, 0.863], [0, 0, 0]]


def test_textbook_preset():
    """The example at cnblogs.com/yhll/p/9831731.html: one article of 10,000 words in 1,000."""
    counts = (np.arange(1000)[:, None] < [99, 59, 19, 999, 1]).astype(int)  # The df of each term.
    counts[0] = [100, 100, 200, 500, 9_100]
    weights = weigh_matrix(counts, pt.presets.TEXTBOOK)[0, :4]
    np.testing.assert_allclose(weights, [0.01, 0.01221, 0.034, 0], rtol=1e-3, atol=1e-12)


def test_tfidf_plan_omits_unused_statistics():
    default_plan = pt.tfidf(make_text_frame(TEXTS).lazy()).explain(optimized=False)
    bm25_plan = pt.tfidf(make_text_frame(TEXTS).lazy(), **pt.presets.BM25).explain(optimized=False)
    assert [name for name in (*pt.expr.Sizes._fields, "largest_df") if name in default_plan] == []
    assert [name for name in pt.expr.Sizes._fields if name in bm25_plan] == [
        "length",
        "mean_length",
    ]


@pytest.fixture(scope="module")
def gensim_output():
    """Count matrices and gensim's weights for them, from tests/data/gensim/generate.py."""
    with np.load(ROOT / "tests" / "data" / "gensim" / "weights.npz") as arrays:
        return dict(arrays)


def compute_tfidf(counts, **options):
    terms = [f"term{index}" for index in range(counts.shape[1])]
    texts = [" ".join(np.repeat(terms, row)) for row in counts]
    return to_dense(pt.tfidf(make_text_frame(texts), **options), terms=terms)


def test_gensim_preset_matches_gensim(gensim_output):
    weights = compute_tfidf(gensim_output["counts"], **pt.presets.GENSIM)
    assert_close(weights, gensim_output["default"])


@pytest.mark.parametrize("letters", list(map("".join, itertools.product("nblaL", "nfp", "ncu"))))
def test_tfidf_matches_gensim_smart_schemes(letters, gensim_output):
    options = {
        "tf": dict(
            zip("nblaL", ["raw", "binary", "sublinear", "augmented", "log_average"], strict=True)
        )[letters[0]],
        "idf": {"n": None, "f": "classic", "p": "probabilistic"}[letters[1]],
        "norm": {"n": None, "c": "l2", "u": pt.Pivoted()}[letters[2]],
    }
    weights = compute_tfidf(gensim_output["smart_counts"], log_base=2, **options)
    assert_close(weights, gensim_output[letters])


def test_nltk_preset_matches_nltk():
    corpus = TextCollection(TOKENS)
    expected = [
        [corpus.tf_idf(term, tokens) if tokens else 0 for term in TERMS] for tokens in TOKENS
    ]
    assert_close(to_dense(pt.tfidf(make_text_frame(TEXTS), **pt.presets.NLTK)), expected)


@pytest.mark.parametrize(("method", "k1", "b"), [("lucene", 1.5, 0.75), ("robertson", 0.9, 0.4)])
def test_bm25_matches_bm25s(method, k1, b):
    retriever = bm25s.BM25(method=method, k1=k1, b=b, dtype="float64")
    retriever.index(TOKENS, show_progress=False)
    options = (
        pt.presets.BM25
        if method == "lucene"
        else {"tf": pt.BM25(k1, b), "idf": method, "norm": None}
    )
    expected = np.array([retriever.get_scores([term]) for term in TERMS]).T
    assert_close(to_dense(pt.tfidf(make_text_frame(TEXTS), **options)), expected)
