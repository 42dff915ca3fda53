"""TF-IDF as a lazy Polars query. Start at `tfidf`."""

import inspect

from polars_tfidf import expr, presets
from polars_tfidf._analysis.distinctive_terms import distinctive_terms
from polars_tfidf._analysis.keywords import keywords
from polars_tfidf._analysis.top_terms import top_terms
from polars_tfidf._api import count_terms, term_stats, tfidf, weigh
from polars_tfidf._matrix.from_matrix import from_matrix
from polars_tfidf._matrix.to_matrix import Sparse, to_sparse, to_wide
from polars_tfidf._model.model import Model, fit
from polars_tfidf._search.index import SearchIndex
from polars_tfidf._similarity.fuzzy_join import fuzzy_join
from polars_tfidf._similarity.near_duplicates import near_duplicates
from polars_tfidf._similarity.neighbors import similar
from polars_tfidf._tokenizers import Chars, Phrases, Tokens, Words
from polars_tfidf._tokenizers.stop_words import stop_words
from polars_tfidf._weighting.config import Options
from polars_tfidf._weighting.formulas import BM25, Pivoted
lazy from polars_tfidf import plot as plot

__version__ = "0.3.0"

__all__ = [
    "BM25",
    "Chars",
    "Model",
    "Options",
    "Phrases",
    "Pivoted",
    "SearchIndex",
    "Sparse",
    "Tokens",
    "Words",
    "count_terms",
    "distinctive_terms",
    "expr",
    "fit",
    "from_matrix",
    "fuzzy_join",
    "keywords",
    "near_duplicates",
    "presets",
    "similar",
    "stop_words",
    "term_stats",
    "tfidf",
    "to_sparse",
    "to_wide",
    "top_terms",
    "weigh",
]


def _set_public_module(*classes: type) -> None:
    """Make pickles name this module, which stays wherever the classes' code moves."""
    for cls in classes:
        for member in vars(cls).values():  # doctest skips a method of another module.
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function) and function.__module__ == cls.__module__:
                function.__module__ = __name__
        cls.__module__ = __name__


_set_public_module(Chars, Model, Options, Phrases, SearchIndex, Sparse, Tokens, Words)
_set_public_module(BM25, Pivoted)
