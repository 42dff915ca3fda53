"""Snowball stemming."""

from functools import cache
from importlib.metadata import version

import polars as pl
lazy import Stemmer

from polars_tfidf._dependencies import require_extra

# For each PyStemmer release, the stemmers whose output differs from that of the previous release:
# on plain words, and only on words with an apostrophe.
_CHANGED_STEMMERS = frozendict() | {
    "2.2": ("", ""),
    "3.0": (
        "dutch english french german greek italian norwegian romanian spanish swedish yiddish",
        "turkish",
    ),
    "3.1": ("danish english finnish lithuanian", "estonian german italian norwegian"),
    "3.2": ("", "french"),
}


@cache
def get_stemmer_version() -> str:
    """Return the installed PyStemmer release. Stems differ between releases."""
    require_extra("stem")
    return ".".join(version("PyStemmer").split(".")[:2])


def check_stemmer_version(language: str, version: str, *, has_apostrophes: bool) -> None:
    """Raise unless the installed PyStemmer is known to stem `language` as `version` does."""
    installed = get_stemmer_version()
    releases = list(_CHANGED_STEMMERS)
    if version in releases and installed in releases:
        first, last = sorted(map(releases.index, (version, installed)))
        changes = (_CHANGED_STEMMERS[release] for release in releases[first + 1 : last + 1])
        changed = " ".join(names for change in changes for names in change[: 1 + has_apostrophes])
        if language not in changed.split():
            return
    if version != installed:
        raise ValueError(
            f"These terms were stemmed by PyStemmer {version}, whose {language} stemmer is not "
            f"known to equal that of the installed {installed}. Fit again, or run: "
            f'pip install "PyStemmer=={version}.*"'
        )


def stem_batch(language: str, words: pl.Series) -> pl.Series:
    """Stem `words`, calling the stemmer once per distinct word."""
    distinct = words.drop_nulls().unique()
    stemmer = Stemmer.Stemmer(language, 0)  # Threads cannot share one.
    stems = stemmer.stemWords(distinct.cast(pl.Binary).to_list())  # Bytes avoid two conversions.
    return words.replace(distinct, pl.Series(stems, dtype=pl.Binary).cast(pl.String))
