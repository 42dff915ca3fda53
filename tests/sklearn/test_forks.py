"""The drop-in in a forked child, where a Polars query would hang."""

import os
import subprocess
import sys

import pytest

# Each program runs in a new interpreter, because what was imported before the fork matters.
PRELUDE = """
import multiprocessing, os, signal, sys
from sklearn.feature_extraction.text import TfidfVectorizer as SklearnTfidf

TEXTS = [f"red fox w{i % 500}" for i in range(3000)]

def use_polars():
    import polars as pl
    for engine in ("streaming", "in-memory"):
        pl.LazyFrame({"text": TEXTS}).group_by("text").len().collect(engine=engine)

def fit_vectorizer(**parameters):
    from polars_tfidf.sklearn import TfidfVectorizer
    return TfidfVectorizer(**parameters).fit(TEXTS)

def matches_sklearn(vectorizer, texts=TEXTS):
    return abs(vectorizer.transform(texts) - SklearnTfidf().fit_transform(TEXTS)).max() < 1e-12

def uses_python_analyzer(vectorizer):
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
    vectorizer.transform(TEXTS)
    sys.setprofile(None)
    return "_analyze" in called

def assert_in_fork(check):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(0 if check() else 1)
    assert os.waitpid(child, 0)[1] == 0
"""
FITTED_BEFORE = """
import polars as pl
vectorizer = fit_vectorizer()
series = pl.Series(TEXTS)
tied_vocabulary = fit_vectorizer(max_features=100).vocabulary_
categories = series.cast(pl.Categorical)
inputs = (TEXTS, series, categories)
assert_in_fork(lambda: all(matches_sklearn(vectorizer, texts) for texts in inputs))
assert_in_fork(lambda: matches_sklearn(fit_vectorizer()))
assert_in_fork(lambda: matches_sklearn(fit_vectorizer(tokenizer=str.split, token_pattern=None)))
assert_in_fork(lambda: fit_vectorizer(max_features=100).vocabulary_ == tied_vocabulary)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(matches_sklearn, [vectorizer]).get(30)
assert matches_sklearn(vectorizer) and not uses_python_analyzer(vectorizer)
"""
OTHER_ESTIMATORS = """
import pickle, pytest
from sklearn.feature_extraction.text import HashingVectorizer as SklearnHashing
from polars_tfidf.sklearn import HashingVectorizer, Vectorizer
estimator = Vectorizer().fit(TEXTS)
saved = pickle.dumps(estimator)
hashed = SklearnHashing().transform(TEXTS)
assert_in_fork(lambda: abs(HashingVectorizer().transform(TEXTS) - hashed).max() < 1e-12)
for call in (
    estimator.fit, estimator.fit_transform, estimator.transform, estimator.get_feature_names_out,
    lambda texts: pickle.loads(saved).transform(texts),
    lambda _: pickle.dumps(estimator),
    lambda _: estimator.set_params(tokenizer__stop_words="english"),
):
    assert_in_fork(lambda: pytest.raises(RuntimeError, call, TEXTS).match('"spawn"'))
"""
IMPORTED_AFTER = """
assert_in_fork(
    lambda: matches_sklearn(vectorizer := fit_vectorizer()) and not uses_python_analyzer(vectorizer)
)
use_polars()
assert_in_fork(lambda: matches_sklearn(fit_vectorizer()))
"""


def run_program(program):
    result = subprocess.run(
        [sys.executable, "-c", PRELUDE + program], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_estimators_in_a_fork_after_polars_was_used():
    run_program(FITTED_BEFORE + OTHER_ESTIMATORS)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can detect an earlier fork.")
def test_drop_in_imported_after_a_fork_matches_sklearn():
    run_program(IMPORTED_AFTER)
