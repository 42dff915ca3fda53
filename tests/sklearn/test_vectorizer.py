"""`Vectorizer`, a model as a step of a scikit-learn pipeline."""

import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import assert_close, force_strategy, generate_sentences, make_one_shot_source

import polars_tfidf as pt
from polars_tfidf.sklearn import Vectorizer

TEXTS = [None, "Red foxes, red", "", "old hen", None, "red hen", None]
EXPECTED = TfidfVectorizer().fit_transform([text or "" for text in TEXTS]).toarray()
NEWS = pl.DataFrame(
    {"doc": [1, 0] * 20, "title": generate_sentences(seed=1), "body": generate_sentences()}
)


def assert_transforms_to(expected, vectorizer, make_input):
    assert_close(clone(vectorizer).fit_transform(make_input()).toarray(), expected)
    assert_close(vectorizer.fit(make_input()).transform(make_input()).toarray(), expected)


@pytest.mark.parametrize(
    "make_input",
    [
        lambda: TEXTS,
        lambda: iter(TEXTS),
        lambda: [np.nan if text is None else text for text in TEXTS],
        lambda: np.array(TEXTS)[:, None],
        lambda: pd.Series(TEXTS, dtype="string").to_numpy(),
        lambda: pl.Series(TEXTS, dtype=pl.Categorical),
        lambda: pl.DataFrame({"*": TEXTS}),
        lambda: pl.LazyFrame({"doc": TEXTS}),
        lambda: pd.Series(TEXTS, index=range(7, 0, -1)),
        lambda: pd.Series(TEXTS, dtype="category"),
        lambda: pd.DataFrame(TEXTS, dtype="string"),
        lambda: pd.DataFrame({"^a$": TEXTS}, dtype=object),
    ],
)
def test_vectorizer_keeps_every_row_of_each_container(make_input):
    assert_transforms_to(EXPECTED, Vectorizer(), make_input)


@pytest.mark.parametrize("make_container", [list, pd.Series, pl.Series])
def test_vectorizer_accepts_token_lists(make_container):
    tokens = [(text and text.lower().replace(",", "").split()) or None for text in TEXTS]
    assert_transforms_to(EXPECTED, Vectorizer(), lambda: make_container(tokens))
    assert Vectorizer().fit(make_container(tokens)).transform(make_container([None])).shape == (
        1,
        4,
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("body", {"tokenizer": pt.Words(stemmer="english", ngram_range=(1, 2)), "min_df": 2}),
        ({"title": 3, "body": 0.5}, {**pt.presets.BM25, "max_features": 5}),
        (["title", "body"], {"tokenizer": pt.Chars(), "norm": pt.Pivoted(), "max_df": 0.5}),
        (pl.col("body") + pl.col("doc").cast(pl.String), {"tf": "augmented", "log_base": 2}),
        (pl.concat_str(pl.selectors.string()), {"vocabulary": ["red", "zebra", "fox"]}),
    ],
)
@pytest.mark.parametrize("mode", ["in_memory", "streaming"])
def test_vectorizer_equals_model_and_ignores_a_doc_column(text, options, mode):
    model = pt.fit(NEWS.with_row_index(), text, doc="index", **options)
    expected = model.to_sparse(NEWS).toarray()
    vectorizer = Vectorizer(text, **options)
    with force_strategy(mode):
        assert_transforms_to(expected, vectorizer, lambda: NEWS)
    assert_transforms_to(expected, vectorizer, lambda: pd.DataFrame(NEWS.to_dict(as_series=False)))
    assert vectorizer.model_.terms.equals(model.terms)
    assert vectorizer.get_feature_names_out().tolist() == model.terms["term"].to_list()
    assert_close(pickle.loads(pickle.dumps(vectorizer)).transform(NEWS).toarray(), expected)


@pytest.mark.parametrize(
    "tokenizer", [None, pt.Words(stemmer="english"), pt.Phrases(max_words=1), pt.Chars()], ids=repr
)
def test_vectorizer_pickle_holds_no_pruned_term_and_no_private_module(tokenizer):
    texts = ["red fox confidentialsurname", "red fox"]
    pickled = pickle.dumps(Vectorizer(tokenizer=tokenizer, min_df=2, **pt.presets.BM25).fit(texts))
    strings = [value for _, value, _ in pickletools.genops(pickled) if isinstance(value, str)]
    modules = {string for string in strings if string.startswith("polars")}
    assert modules == {"polars_tfidf", "polars_tfidf.sklearn"}
    assert b"confidentialsurname" not in pickled


def test_vectorizer_fit_transform_reads_its_input_once():
    source = make_one_shot_source(pl.DataFrame({"body": TEXTS}))
    assert_close(Vectorizer().fit_transform(source).toarray(), EXPECTED)


def test_vectorizer_transforms_another_container_type():
    frame = pl.DataFrame({"id": range(7), "body": TEXTS})
    assert_close(Vectorizer().fit(frame[["body"]]).transform(frame).toarray(), EXPECTED)
    assert_close(Vectorizer("body").fit(frame).transform(TEXTS).toarray(), EXPECTED)
    assert_close(Vectorizer().fit(TEXTS).transform("old hen").toarray(), EXPECTED[[3]])
    assert Vectorizer().fit(TEXTS).transform([]).shape == (0, 4)


@pytest.mark.parametrize("library", [pl, pd])
def test_vectorizer_works_in_a_column_transformer(library):
    frame = library.DataFrame({"title": TEXTS, "body": TEXTS, "stars": range(7)})
    steps = [
        ("one", Vectorizer(), "body"),
        ("listed", Vectorizer(), ["body"]),
        ("both", Vectorizer({"title": 2, "body": 1}), ["title", "body"]),
    ]
    columns = ColumnTransformer(steps, sparse_threshold=0).fit(frame)
    assert_close(columns.transform(frame), np.tile(EXPECTED, 3))
    assert columns.get_feature_names_out()[[0, -1]].tolist() == ["one__foxes", "both__red"]


@pytest.mark.parametrize("job_count", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_vectorizer_tokenizer_is_tunable_by_grid_search(job_count):
    frame = pl.DataFrame({"body": ["walked", "jumped", "walking", "jumping"], "id": range(4)})
    pipeline = make_pipeline(Vectorizer("body"), LogisticRegression())
    grid = {"vectorizer__tokenizer__stemmer": [None, "english"]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=job_count).fit(frame, [0, 1, 0, 1])
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]
    assert search.best_estimator_[0].model_.tokenizer == pt.Words(stemmer="english")


def test_vectorizer_get_params_and_set_params():
    words = pt.Words(stop_words="english", stemmer="english")
    vectorizer = Vectorizer("body", tokenizer=words, min_df=2)
    assert vectorizer.get_params(deep=False).keys() == {
        "text",
        "tokenizer",
        *pt.Options.__annotations__,
    }
    assert Vectorizer().set_params(**vectorizer.get_params()).tokenizer == words
    vectorizer.set_params(tokenizer__ngram_range=(2, 4), tokenizer=pt.Chars())
    assert (
        repr(vectorizer) == "Vectorizer(min_df=2, text='body', tokenizer=Chars(ngram_range=(2, 4)))"
    )
    assert repr(Vectorizer().fit(TEXTS)) == "Vectorizer()"


def test_vectorizer_uses_the_configured_sparse_interface():
    with sklearn.config_context(sparse_interface="sparray"):
        assert isinstance(Vectorizer().fit_transform(TEXTS), sparse.csr_array)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Vectorizer().fit(NEWS), ValueError, "`text` is required"),
        (
            lambda: Vectorizer().fit(pd.DataFrame({"text": ["a"], "b": [1]})),
            ValueError,
            "`text` is required",
        ),
        (
            lambda: Vectorizer("bdy").fit(pd.DataFrame({"body": ["a"]})),
            ValueError,
            "no column 'bdy'",
        ),
        (lambda: Vectorizer("a").fit(pd.DataFrame(columns=["a", "a"])), ValueError, "several"),
        (lambda: Vectorizer(["a", "b"]).fit(TEXTS), TypeError, "no column names"),
        (lambda: Vectorizer().fit(np.array([["a", "b"]])), TypeError, "no column names"),
        (lambda: Vectorizer().fit("red fox"), TypeError, "one string"),
        (lambda: Vectorizer().fit(["red", 7]), TypeError, "int and str"),
        (lambda: Vectorizer().fit(pd.Series([7])), TypeError, "String or List"),
        (lambda: Vectorizer().fit_transform([]), ValueError, "no documents"),
        (lambda: Vectorizer(tf="rw").fit(TEXTS), ValueError, "tf.*'rw'"),
        (lambda: Vectorizer().set_params(tokenizer__stemer="english"), TypeError, "Use stemmer"),
        (lambda: Vectorizer().transform(TEXTS), NotFittedError, "Call 'fit'"),
        (lambda: Vectorizer().get_feature_names_out(), NotFittedError, "Call 'fit'"),
    ],
)
def test_vectorizer_rejects_invalid_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.slow
def test_vectorizer_reads_pandas_without_pyarrow():
    program = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd
from polars_tfidf.sklearn import Vectorizer
frame = pd.DataFrame({"a": ["red fox", None], "b": pd.Categorical([None, "hen"])})
print(Vectorizer(["a", "b"]).fit_transform(frame).getnnz(axis=1))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[2 1]"


def test_vectorizer_requires_the_fitted_column_name():
    with pytest.raises(ValueError, match="no column 'body'"):
        Vectorizer().fit(NEWS.select("body")).transform(NEWS.select("title"))


def test_vectorizer_sets_nested_formula_options():
    vectorizer = Vectorizer(**pt.presets.BM25).set_params(tf__k1=2)
    assert (vectorizer.tf, vectorizer.get_params()["tf__b"]) == (pt.BM25(k1=2), 0.75)
    with pytest.raises(ValueError, match="has no options"):
        Vectorizer().set_params(tf__k1=2)


def test_vectorizer_with_an_expression_renders_html_and_clones():
    vectorizer = Vectorizer(pl.col("body").str.reverse())
    assert "reverse" in vectorizer._repr_html_()
    assert_close(clone(vectorizer).fit_transform(NEWS), vectorizer.fit_transform(NEWS))


@pytest.mark.parametrize("library", [pl, pd], ids=["polars", "pandas"])
@pytest.mark.parametrize("make_input", [list, pd.Series, lambda x: pl.LazyFrame({"body": x})])
def test_set_output_returns_a_dense_frame(library, make_input):
    vectorizer = clone(Vectorizer().set_output(transform=library.__name__))
    fitted_output = vectorizer.fit_transform(make_input(TEXTS))
    restored = pickle.loads(pickle.dumps(vectorizer))
    for output in (fitted_output, restored.transform(make_input(TEXTS))):
        assert isinstance(output, library.DataFrame)
        assert list(output.columns) == ["foxes", "hen", "old", "red"]
        assert_close(output.to_numpy(), EXPECTED)
    assert vectorizer.transform([]).shape == (0, 4)


@pytest.mark.parametrize("container", ["polars", "pandas"])
def test_set_output_treats_terms_as_literal_names(container):
    terms = ["", "*", "^.*$", "column_0"]
    output = Vectorizer().set_output(transform=container).fit_transform([[t] for t in terms])
    assert list(output.columns) == terms
    assert_close(output.to_numpy(), np.eye(4))


def test_set_output_overrides_the_global_configuration():
    with sklearn.config_context(transform_output="polars"):
        assert isinstance(Vectorizer().fit_transform(TEXTS), pl.DataFrame)
        assert sparse.issparse(Vectorizer().set_output(transform="default").fit_transform(TEXTS))


def test_set_output_keeps_the_pandas_index_in_a_column_transformer():
    frame = pd.DataFrame({"body": TEXTS, "size": range(7)}, index=list("gfedcba"))
    steps = [("series", Vectorizer(), "body"), ("frame", Vectorizer(), ["body"])]
    columns = ColumnTransformer(steps, remainder="passthrough")
    output = make_pipeline(columns).set_output(transform="pandas").fit_transform(frame)
    assert list(output.index) == list("gfedcba")
    assert list(output.columns[[0, 4, 8]]) == ["series__foxes", "frame__foxes", "remainder__size"]
    assert_close(output.to_numpy(), np.column_stack([EXPECTED, EXPECTED, range(7)]))


@pytest.mark.parametrize("container", ["polars", "pandas"])
def test_set_output_feeds_gradient_boosting(container):
    frame = pl.DataFrame({"body": ["red fox", "old hen"] * 3, "size": 1})
    columns = ColumnTransformer([("text", Vectorizer(), "body")], remainder="passthrough")
    classifier = HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=1)
    pipeline = make_pipeline(columns, classifier).set_output(transform=container)
    assert pipeline.fit(frame, [0, 1] * 3).predict(frame.reverse()).tolist() == [1, 0] * 3
    assert classifier.feature_names_in_[0] == "text__fox"


def test_set_output_rejects_too_many_cells():
    texts = pl.select(pl.format("w{}", pl.int_range(25_000))).to_series()
    with pytest.raises(ValueError, match=r"25,000 documents by 25,000 terms: .* 500,000,000 cells"):
        Vectorizer().set_output(transform="polars").fit_transform(texts)
