import io
import os
import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.feature_extraction import text as sklearn_text
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from support import (
    ROOT,
    SKLEARN_CASES,
    assert_close,
    force_strategy,
    generate_sentences,
    get_case_parameters,
)

from polars_tfidf import sklearn as polars_sklearn
from polars_tfidf.sklearn import _drop_in

TEXTS = generate_sentences()
DROP_INS = "CountVectorizer", "TfidfVectorizer", "HashingVectorizer"
EXPECTED_ERRORS = {
    "no_documents": "empty vocabulary",
    "no_tokens": "empty vocabulary",
    "pattern_two_groups": "More than 1 capturing group",
    "all_pruned": "After pruning, no terms remain",
    "min_df_int_zero": "The 'min_df' parameter",
    "vocabulary_df0_unsmoothed_used": "contains infinity",
    "vocabulary_duplicate": "Duplicate term in vocabulary: 'aa'",
}


def run_vectorizer(module, name, parameters, fit, transform):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            vectorizer = getattr(module, name)(**parameters)
            matrices = [vectorizer.fit_transform(fit()), vectorizer.transform(transform())]
            vocabulary = getattr(vectorizer, "vocabulary_", None)
            metadata = [type(vocabulary), vocabulary, sorted(vars(vectorizer))]
            metadata += [(type(m), m.dtype, m.indices.dtype, m.nnz) for m in matrices]
        except Exception as error:
            matrices = []
            metadata = [type(error), str(error)]
    return matrices, [*metadata, *(str(warning.message) for warning in caught)]


def assert_matches_sklearn(parameters, fit, transform=None):
    """Assert that each drop-in has scikit-learn's results or error, and its warnings."""
    for name in DROP_INS:
        if parameters.keys() - getattr(sklearn_text, name)().get_params().keys():
            continue
        (actual, metadata), (expected, expected_metadata) = (
            run_vectorizer(m, name, parameters, fit, transform or fit)
            for m in (polars_sklearn, sklearn_text)
        )
        assert metadata == expected_metadata
        for a, b in zip(actual, expected, strict=True):
            a = a.sorted_indices()
            b = b.sorted_indices()
            assert a.shape == b.shape
            assert np.array_equal(a.indptr, b.indptr) and np.array_equal(a.indices, b.indices)
            atol = 1e-6 if a.dtype == "f4" else 1e-12
            np.testing.assert_allclose(a.data, b.data, atol=atol, rtol=0)


@pytest.mark.parametrize("case", SKLEARN_CASES, ids=lambda case: case["name"])
def test_drop_in_matches_sklearn_on_edge_cases(case):
    fit = case["fit"]
    parameters = get_case_parameters(case)
    assert_matches_sklearn(parameters, lambda: fit, lambda: case.get("transform", fit))

    def compute_weights():
        with warnings.catch_warnings(action="ignore"):
            vectorizer = polars_sklearn.TfidfVectorizer(**parameters).fit(fit)
            matrix = vectorizer.transform(case.get("transform", fit)).todok()
        terms = vectorizer.get_feature_names_out()
        return {(row, terms[column]): weight for (row, column), weight in matrix.items()}

    if case.get("error"):
        with pytest.raises(ValueError, match=re.escape(EXPECTED_ERRORS[case["name"]])):
            compute_weights()
    else:
        assert compute_weights() == pytest.approx(
            {(d, t): w for d, t, w in case["expected"]}, abs=1e-12
        )


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"ngram_range": (1, 2), "stop_words": "english", "min_df": 2, "max_df": 0.5},
        {"analyzer": "char_wb", "ngram_range": (2, 4), "strip_accents": "unicode", "binary": True},
        {"analyzer": "char", "dtype": np.float32, "stop_words": ["x"]},
        {"vocabulary": {"red": 1, "Zebra": 0}, "stop_words": ["don't"]},
        {"ngram_range": (0, 1)},
        {"ngram_range": (2, 1)},
        {"min_df": 5, "max_df": 2},
        {"min_df": 10**6, "max_df": 1.0},
        {"max_features": 1},
        {"tokenizer": str.split, "preprocessor": str.upper},
        {"strip_accents": str.title},
        {"analyzer": lambda text: iter(text.split())},
        {"analyzer": lambda text: [len(word) for word in text.split()]},
        {"analyzer": lambda text: [(word, 1) for word in text.split()]},
        {"analyzer": lambda text: text.encode().split()},
        {"analyzer": lambda text: [None]},
    ],
    ids=lambda parameters: " ".join(parameters),
)
@pytest.mark.parametrize("size", [40, 6000])
def test_drop_in_matches_sklearn_across_parameters(parameters, size):
    texts = generate_sentences(size)
    assert_matches_sklearn(parameters, lambda: texts, lambda: generate_sentences(9, seed=1))


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_features": 1},
        {"n_features": 2**31 - 1, "norm": "l1", "ngram_range": (1, 2)},
        {"n_features": 0},
        {"n_features": 3, "binary": True, "norm": None},  # Signs cancel, and leave stored zeros.
        {"n_features": 7, "alternate_sign": False, "dtype": np.float32},
        *({"n_features": 2, "norm": None, "dtype": dtype} for dtype in (np.int8, bool, np.uint8)),
        {"n_features": 5, "dtype": np.int64},
    ],
    ids=str,
)
@pytest.mark.parametrize("mode", ["in_memory", "streaming"])
@pytest.mark.parametrize("batch_bytes", [10**6, 100], ids=["whole", "batched"])
def test_hashing_vectorizer_matches_sklearn(parameters, mode, batch_bytes, monkeypatch):
    monkeypatch.setattr(_drop_in, "_BATCH_BYTES_PER_THREAD", batch_bytes)
    with force_strategy(mode):
        assert_matches_sklearn(parameters, lambda: [*TEXTS, "red " * 300, "", "." * 10**4, *TEXTS])


@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_hashing_vectorizer_batches_use_the_callers_sparse_interface(interface, monkeypatch):
    monkeypatch.setattr(_drop_in, "_BATCH_BYTES_PER_THREAD", 1)
    with sklearn.config_context(sparse_interface=interface):
        hashed = [
            module.HashingVectorizer(norm=None).transform(TEXTS)
            for module in (polars_sklearn, sklearn_text)
        ]
    assert type(hashed[0]) is type(hashed[1])


@pytest.mark.parametrize("texts", [["", "a"], ["", "red red", ""], ["zebra"], []], ids=str)
def test_drop_in_keeps_empty_documents_when_streaming(texts):
    with force_strategy("streaming"):
        assert_matches_sklearn({}, lambda: texts)
        assert_matches_sklearn({}, lambda: ["red fox"], lambda: texts * 30)


def test_tfidf_transformer_is_reexported():
    steps = make_pipeline(polars_sklearn.CountVectorizer(), polars_sklearn.TfidfTransformer())
    expected = sklearn_text.TfidfVectorizer().fit_transform(TEXTS)
    assert_close(steps.fit_transform(TEXTS).toarray(), expected.toarray())


@pytest.mark.parametrize("name", [*DROP_INS, "Vectorizer"])
def test_estimator_pickle_names_the_public_module(name):
    """Pickles of release 0.1.0 name this module too."""
    saved = pickle.dumps(getattr(polars_sklearn, name)(), protocol=0)
    assert f"cpolars_tfidf.sklearn\n{name}\n".encode() in saved


@pytest.mark.parametrize(
    "documents",
    [
        lambda: iter(TEXTS),
        lambda: tuple(TEXTS),
        lambda: np.array(TEXTS),
        lambda: np.array(TEXTS, dtype=object),
        lambda: np.array([TEXTS]),
        lambda: pd.Series(TEXTS, index=range(9, 49)),
        lambda: pl.Series(TEXTS),
        lambda: pl.Series(TEXTS, dtype=pl.Categorical),
        lambda: pl.Series([*TEXTS, None]),
        lambda: [text.encode() for text in TEXTS],
        lambda: [*TEXTS, b"red bytes"],
        lambda: [*TEXTS, b"\xff"],
        lambda: [*TEXTS, np.nan],
        lambda: [*TEXTS, None],
        lambda: [*TEXTS, 7],
        lambda: (text for text in [*generate_sentences(2100), "red \ud800x fox"]),
        lambda: ["red \U000323b0\U000323b1 \ua7cb\ua7cb"],  # New in Unicode 17 and 16.
        lambda: "one string",
        list,
    ],
)
@pytest.mark.parametrize("analyzer", ["word", "char"])
def test_drop_in_matches_sklearn_across_input_types(documents, analyzer):
    assert_matches_sklearn({"analyzer": analyzer}, documents)
    assert_matches_sklearn({"analyzer": analyzer}, lambda: TEXTS, documents)


@pytest.mark.parametrize("name", DROP_INS)
@pytest.mark.parametrize(
    "make_table",
    [
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        pa.table,
        pa.record_batch,
        lambda columns: pd.DataFrame(columns).assign(other="red"),
        lambda columns: pd.DataFrame(columns).to_numpy(),
    ],
)
def test_drop_in_rejects_tables(name, make_table):
    table = make_table({"body": TEXTS})
    vectorizer = getattr(polars_sklearn, name)()
    for method in (vectorizer.fit_transform, clone(vectorizer).fit(TEXTS).transform):
        with pytest.raises(ValueError, match=f"{name} expects an iterable.*Pass one column"):
            method(table)


@pytest.mark.parametrize("name", DROP_INS)
@pytest.mark.parametrize("make_table", [pl.DataFrame, pd.DataFrame])
def test_drop_in_requires_scalar_selector_in_column_transformer(name, make_table):
    table = make_table({"body": TEXTS})
    vectorizer = getattr(polars_sklearn, name)()
    with pytest.raises(ValueError, match="ColumnTransformer, select it with a scalar"):
        ColumnTransformer([("text", vectorizer, ["body"])]).fit(table)
    matrix = ColumnTransformer([("text", vectorizer, "body")]).fit_transform(table)
    assert matrix.shape[0] == len(TEXTS)


def test_drop_in_reads_file_objects():
    def open_files():
        return [io.BytesIO(b"caf\xe9"), io.StringIO("a\ud800 red")]

    parameters = {"input": "file", "encoding": "latin-1"}
    assert_matches_sklearn(parameters, open_files)
    assert polars_sklearn.CountVectorizer(**parameters).fit(open_files()).vocabulary_ == {
        "café": 0,
        "red": 1,
    }


def test_count_vectorizer_subclass_keeps_its_preprocessor():
    class Reversing(polars_sklearn.CountVectorizer):
        def build_preprocessor(self):
            return lambda text: text[::-1]

    assert Reversing().fit(["red"]).vocabulary_ == {"der": 0}


def test_tfidf_vectorizer_skips_the_python_analyzer_for_plain_text():
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
    try:
        polars_sklearn.TfidfVectorizer().fit(TEXTS).transform(TEXTS)
    finally:
        sys.setprofile(None)
    assert "_count_vocab" in called
    assert "_analyze" not in called


@pytest.mark.parametrize("size", [40, 6000])
def test_tfidf_vectorizer_sorts_vocabulary_and_entries_by_term(size):
    texts = generate_sentences(size)
    vectorizer = polars_sklearn.TfidfVectorizer()
    reference = sklearn_text.TfidfVectorizer()
    terms = vectorizer.inverse_transform(vectorizer.fit_transform(texts)[:40])
    expected = reference.fit(texts).inverse_transform(reference.transform(texts[:40]))
    assert list(map(list, terms)) == list(map(list, expected))
    assert list(vectorizer.vocabulary_.items()) == sorted(reference.vocabulary_.items())


@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_drop_in_uses_the_configured_sparse_interface(interface):
    with sklearn.config_context(sparse_interface=interface):
        assert_matches_sklearn({}, lambda: TEXTS)


@pytest.mark.parametrize("name", DROP_INS)
def test_drop_in_pickle_warns_on_sklearn_version_mismatch(name, monkeypatch):
    def collect_load_warnings(module):
        vectorizer = getattr(module, name)().fit(TEXTS)
        with warnings.catch_warnings(action="error"):
            assert vars(pickle.loads(pickle.dumps(vectorizer))).keys() == vars(vectorizer).keys()
        with monkeypatch.context() as patch:
            for owner in (sklearn, sklearn.base):
                patch.setattr(owner, "__version__", "1.0.0")
            saved = pickle.dumps(vectorizer)
        with pytest.warns(InconsistentVersionWarning) as caught:
            pickle.loads(saved)
        return [str(warning.message) for warning in caught]

    assert collect_load_warnings(polars_sklearn) == collect_load_warnings(sklearn_text)


def test_tfidf_vectorizer_matches_sklearn_in_a_grid_search():
    table = pd.DataFrame({"body": TEXTS})
    labels = np.arange(len(TEXTS)) % 2

    def run_grid_search(module):
        columns = ColumnTransformer([("text", module.TfidfVectorizer(), "body")])
        pipeline = Pipeline([("columns", columns), ("model", LogisticRegression())])
        grid = GridSearchCV(
            pipeline, {"columns__text__min_df": [1, 3]}, cv=2, scoring="neg_log_loss"
        )
        return pickle.loads(pickle.dumps(clone(grid).fit(table, labels)))

    assert_close(
        run_grid_search(polars_sklearn).predict_proba(table),
        run_grid_search(sklearn_text).predict_proba(table),
    )


@pytest.mark.slow
def test_drop_in_passes_the_sklearn_test_suite(tmp_path):
    command = ["-m", "pytest", "-q", "-p", "swap_vectorizers", "-p", "no:cacheprovider", "--pyargs"]
    result = subprocess.run(
        [sys.executable, *command, "sklearn.feature_extraction.tests.test_text"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT)])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert "testing polars_tfidf.sklearn\n" in result.stdout
