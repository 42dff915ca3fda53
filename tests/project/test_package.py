import subprocess
import sys
from typing import get_args

from polars_tfidf._weighting import formulas


def test_import_loads_no_extra():
    program = """
import sys, polars as pl, polars_tfidf as pt
pt.to_wide(pt.fit(frame := pl.DataFrame({"text": ["red fox"]})).transform(frame))
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "polars_tfidf" in loaded
    assert {
        "scipy",
        "fsspec",
        "sklearn",
        "altair",
        "dask",
        "tqdm",
        "Stemmer",
        "sparse_dot_topn",
    }.isdisjoint(loaded)


def test_literal_types_list_every_scheme():
    for union, schemes in (
        (formulas.Tf, formulas._TF),
        (formulas.Idf, formulas._IDF),
        (formulas.Norm, formulas._NORM),
    ):
        assert {name for part in get_args(union) for name in get_args(part)} == set(schemes) - {
            None
        }
