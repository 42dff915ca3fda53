"""Checks that an extra is installed. Modules import its packages with `lazy import`."""

from importlib.util import find_spec

_EXTRA_MODULES = frozendict(
    cloud=("fsspec",),
    dask=("dask", "distributed"),
    plot=("altair",),
    progress=("tqdm",),
    similarity=("scipy", "sparse_dot_topn"),
    sklearn=("sklearn",),
    sparse=("scipy",),
    stem=("Stemmer",),
    stopwords=("bm25s", "stop_words"),
)


def require_extra(extra: str) -> None:
    """Raise an ImportError with the install command if a package of `extra` is missing."""
    for module in _EXTRA_MODULES[extra]:
        if find_spec(module) is None:
            raise ImportError(
                f'This needs {module}. In your clone of polars_tfidf, run: pip install ".[{extra}]"'
            )
