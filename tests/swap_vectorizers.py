"""A pytest plugin that substitutes the drop-in vectorizers before scikit-learn's tests load."""

import sys

from sklearn.feature_extraction import text

from polars_tfidf import sklearn as polars_sklearn


class ModuleProxy:
    """A proxy for the tests to import. The real module must keep its original classes."""

    CountVectorizer = polars_sklearn.CountVectorizer
    TfidfVectorizer = polars_sklearn.TfidfVectorizer
    HashingVectorizer = polars_sklearn.HashingVectorizer

    def __getattr__(self, name):
        return getattr(text, name)


def pytest_configure():
    sys.modules[text.__name__] = ModuleProxy()


def pytest_collection_finish(session):
    sys.modules[text.__name__] = text
    tests = session.items[0].module
    swapped = tests.CountVectorizer, tests.TfidfVectorizer, tests.HashingVectorizer
    print("testing", *{vectorizer.__module__ for vectorizer in swapped})
