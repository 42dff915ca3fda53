"""Write the models, indexes and scores in this directory with release 0.2.0 (commit 74146bc).

The files represent stored user data, so they are never regenerated with a later release.
Usage, in a checkout of that commit: PYTHONPATH=. python PATH/TO/generate.py
"""

from pathlib import Path

import polars as pl

import polars_tfidf as pt

OUTPUT_DIRECTORY = Path(__file__).parent
LEVEL = pl.Enum(["low", "mid", "high"])
COLUMNS = ["id", "lang", "level", "title", "text"]
ROWS = [
    (1, "en", "low", "Red foxes!", "The red foxes are running, and the red hen won't run."),
    (2, "en", "mid", "Café, tea", "Green tea\xadpots at the café in İzmir; red tea, type 2"),
    (3, "de", "high", "Füchse", "Die Füchse über der Straße, red\r\nHäuser und das Haus"),
    (4, "ja", "low", "東京", "東京都の緑茶 水 ｔｅａ"),
    (5, "en", None, None, ""),
    (6, "de", "high", "STRASSE", None),
    (7, "en", "low", "Route 12-3", "getUserName annual_report_2024.pdf C++ E42 #red Route 123"),
    (8, "en", "high", "Bank of England", "The Bank of England and WHO: Apollo 11, Node.js, tea"),
    (9, None, "low", "La société", "La société a annoncé https://t.co/x7K <b>tea</b> &amp; red"),
]
QUERIES = ["red tea", "fox cafe", "東京 水", "type 2", "annual_report_2024", "user", "route 12-3"]
TOKENIZERS = {
    "words": pt.Words(),
    "words_cased": pt.Words(lowercase=False, ngram_range=(1, 3)),
    "words_unicode_accents": pt.Words(strip_accents="unicode"),
    "words_ascii_accents": pt.Words(strip_accents="ascii"),
    "words_folded": pt.Words(fold=True, cjk_pairs=True),
    "words_pattern": pt.Words(pattern=r"#?(\w+)"),
    "words_uppercase_pattern": pt.Words(pattern=r"E\d+|tea"),
    "words_english": pt.Words(stop_words="english", stemmer="english"),
    "words_german": pt.Words(stop_words="german", stemmer="german"),
    "words_stop_list": pt.Words(stop_words=["The", "won't"]),
    "words_exact": pt.Words(sklearn_exact=True, strip_accents="unicode"),
    "chars": pt.Chars(),
    "chars_cased": pt.Chars(lowercase=False, strip_accents="ascii", ngram_range=(2, 4)),
    "chars_names": pt.Chars(within_words=True, fold=True, strip_punctuation=True),
    "chars_exact": pt.Chars(within_words=True, sklearn_exact=True),
    "phrases": pt.Phrases(),
    "phrases_french": pt.Phrases(stop_words="french", max_words=2, fold=True),
    "phrases_stemmed": pt.Phrases(stop_words=None, stemmer="english"),
}
COLUMN_WEIGHTS = {"title": 2.5, "text": 1}
TOKENS = pt.Tokens(stop_words=["The"], ngram_range=(1, 2))
SHARED_ARGUMENTS = {
    **{name: {"tokenizer": tokenizer} for name, tokenizer in TOKENIZERS.items()},
    "default": {},
    "tokens": {"text": "tokens", "tokenizer": TOKENS},
    "columns": {"text": COLUMN_WEIGHTS, "tf": pt.BM25(1.2, 0.5), "norm": pt.Pivoted(0.3, 5)},
    "pruned": {"min_df": 2, "max_df": 0.9, "max_features": 2, "log_base": 2, "tf": "sublinear"},
    "vocabulary": {"vocabulary": ["tea", "red", "zebra"], "idf": "smooth", "norm": "l1"},
}


def build_models(frame):
    models = {name: pt.fit(frame, doc="id", **own) for name, own in SHARED_ARGUMENTS.items()}
    models["by"] = pt.fit(frame, COLUMN_WEIGHTS, doc="id", by="lang", min_df=2)
    return models


def build_indexes(frame):
    indexes = {
        name: pt.SearchIndex(frame, doc="id", **own) for name, own in SHARED_ARGUMENTS.items()
    }
    kept = pt.SearchIndex(frame[:6], COLUMN_WEIGHTS, doc="id", keep=["level", "title"])
    indexes["keep"] = kept
    indexes["updated"] = kept.add(frame[5:]).remove([2, 3])
    indexes["numbered"] = pt.SearchIndex(frame[:6]).remove([5]).add(frame[6:]).remove([1, 8])
    indexes["compound_key"] = pt.SearchIndex(frame, doc=["lang", "id"]).remove(("de", 3))
    return indexes


def main():
    assert pt.__version__ == "0.2.0"
    frame = pl.DataFrame(ROWS, COLUMNS, schema_overrides={"level": LEVEL}, orient="row")
    frame = frame.with_columns(tokens=pl.col("text").str.split(" "))
    frame.write_parquet(OUTPUT_DIRECTORY / "input.parquet")
    weights = []
    for name, model in build_models(frame).items():
        model.save(OUTPUT_DIRECTORY / f"model_{name}.parquet")
        weights.append(model.transform(frame).with_columns(name=pl.lit(name)))
    pl.concat(weights, how="diagonal_relaxed").write_parquet(OUTPUT_DIRECTORY / "weights.parquet")
    hits = []
    for name, index in build_indexes(frame).items():
        index.save(OUTPUT_DIRECTORY / f"index_{name}.parquet")
        queries = [query.split() for query in QUERIES] if name == "tokens" else QUERIES
        found = index.search(queries).with_columns(pl.selectors.enum().cast(pl.String))
        hits.append(found.with_columns(name=pl.lit(name)))
    pl.concat(hits, how="diagonal").write_parquet(OUTPUT_DIRECTORY / "hits.parquet")


if __name__ == "__main__":
    main()
