"""Options that reproduce the weights of other tools. `docs/formulas.md` lists the differences.

Each preset is a `frozendict`. Use `|` to derive other options from one.

Examples
--------
>>> frame = pl.DataFrame({"text": ["red fox", "red hen"]})
>>> pt.tfidf(frame, **pt.presets.GENSIM)["weight"].to_list()
[0.0, 1.0, 0.0, 1.0]
>>> pt.tfidf(frame, **pt.presets.GENSIM | {"idf": None, "norm": "l1"})["weight"].to_list()
[0.5, 0.5, 0.5, 0.5]
"""

from typing import Unpack, cast

from polars_tfidf._weighting import formulas
from polars_tfidf._weighting.config import Options


def _freeze_options(**options: Unpack[Options]) -> Options:
    """Return a frozendict, typed as `Options` so that type checkers accept `**preset`."""
    return cast(Options, frozendict(options))


SKLEARN = _freeze_options(tf="raw", idf="smooth", norm="l2")
GENSIM = _freeze_options(tf="raw", idf="classic", norm="l2", log_base=2)
NLTK = _freeze_options(tf="frequency", idf="classic", norm=None)
TIDYTEXT = NLTK
QUANTEDA = _freeze_options(tf="raw", idf="classic", norm=None, log_base=10)
SPARK = _freeze_options(tf="raw", idf="add_one", norm=None)
TEXTBOOK = _freeze_options(tf="frequency", idf="shifted", norm=None, log_base=10)
BM25 = _freeze_options(tf=formulas.BM25(), idf="lucene", norm=None)
