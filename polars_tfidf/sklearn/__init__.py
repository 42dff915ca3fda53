"""A pipeline step for `Model`, and drop-in scikit-learn vectorizers that count with Polars.

Needs the `sklearn` extra. `TfidfTransformer` reads no text, so it is scikit-learn's own class.

Examples
--------
>>> from polars_tfidf.sklearn import TfidfVectorizer
>>> TfidfVectorizer().fit_transform(["red fox", "red"]).toarray().round(2).tolist()
[[0.81, 0.58], [0.0, 1.0]]
"""

# ruff: noqa: E402
from polars_tfidf._dependencies import require_extra

require_extra("sklearn")

from sklearn.feature_extraction.text import TfidfTransformer

from polars_tfidf.sklearn._drop_in import CountVectorizer, HashingVectorizer, TfidfVectorizer
from polars_tfidf.sklearn._vectorizer import Vectorizer

__all__ = [
    "CountVectorizer",
    "HashingVectorizer",
    "TfidfTransformer",
    "TfidfVectorizer",
    "Vectorizer",
]

# Pickles record a class's module, so give them the public one.
for _estimator in (CountVectorizer, HashingVectorizer, TfidfVectorizer, Vectorizer):
    _estimator.__module__ = __name__
