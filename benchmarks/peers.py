"""The same TF-IDF in each library. Each takes a frame and a cell, and gives a job to time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import polars_tfidf as pt
from benchmarks.external import ExternalJob
from benchmarks.external_peers import prepare_gensim

WORD = r"[\p{L}\p{N}_]{2,}"


@dataclass(frozen=True)
class Cell:
    name: str
    analyzer: str = "word"
    ngram_range: tuple[int, int] = (1, 1)
    stop_words: str | None = None
    min_df: int = 1
    doc: str | None = None
    matching: bool = False  # polars_tfidf folds and pairs CJK; the peers keep their defaults.

    def build_tokenizer(self, package=pt, **options):
        if self.matching and not options:
            options = {"fold": True, "cjk_pairs": True}
        if self.analyzer == "word":
            return package.Words(
                ngram_range=self.ngram_range, stop_words=self.stop_words, **options
            )
        within_words = self.analyzer == "char_wb"
        return package.Chars(ngram_range=self.ngram_range, within_words=within_words, **options)

    def build_vectorizer(self):
        from sklearn.feature_extraction.text import TfidfVectorizer

        names = "analyzer", "ngram_range", "stop_words", "min_df"
        return TfidfVectorizer(**{name: getattr(self, name) for name in names})


def prepare_polars_tfidf(frame, cell, package=pt, **options):
    def compute_weights():
        tokenizer = cell.build_tokenizer(package, **options)
        return package.tfidf(
            frame.lazy(), doc=cell.doc, tokenizer=tokenizer, min_df=cell.min_df
        ).collect()

    return compute_weights


def prepare_sklearn(frame, cell):
    texts = frame["text"].to_list()
    vectorizer = cell.build_vectorizer
    vectorizer()
    return lambda: vectorizer().fit_transform(texts)


def start_gensim(frame, cell):
    options = {name: getattr(cell, name) for name in ("analyzer", "ngram_range", "stop_words")}
    arguments = frame["text"].to_list(), options, cell.min_df
    packages = ["gensim", "scikit-learn"]
    return ExternalJob(prepare_gensim, *arguments, python="3.13", packages=packages)


def prepare_duckdb(frame, cell):
    import duckdb
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    low, high = cell.ngram_range
    sizes = f"unnest(range({low}, {high + 1})) sizes(n)"
    if cell.analyzer == "word":
        stop = f"[w FOR w IN span IF w NOT IN {tuple(ENGLISH_STOP_WORDS)}]"
        spans = f"SELECT id, regexp_extract_all(lower(text), '{WORD}') AS span FROM corpus"
        spans = f"SELECT id, {stop} AS span FROM ({spans})" if cell.stop_words else spans
        terms = f"[array_to_string(span[i : i + n - 1], ' ') FOR i IN range(1, len(span) - n + 2)]"  # noqa: F541
        terms = "span" if high == 1 else terms
    elif cell.analyzer == "char":
        text = r"regexp_replace(lower(text), '[\s\p{Z}]{2,}', ' ', 'g')"
        spans = f"SELECT id, string_split({text}, '') AS span FROM corpus"
        letters = " || ".join(f"span[i + {i}]" for i in range(high))
        terms = f"[{letters} FOR i IN range(1, len(span) - n + 2)]"
    else:
        words = r"unnest(regexp_extract_all(lower(text), '[^\s\p{Z}]+'))"
        spans = f"SELECT id, ' ' || {words} || ' ' AS span FROM corpus"
        terms = "[substr(span, i, n) FOR i IN range(1, len(span) - n + 2)]"
    query = f"""
        WITH terms AS (SELECT id, unnest({terms}) AS term FROM ({spans}), {sizes}),
        counts AS (SELECT id, term, count(*) AS count FROM terms GROUP BY ALL),
        stats AS (
            SELECT term, count(*) AS df,
                ln((1 + (SELECT count(*) FROM corpus)) / (1 + count(*))) + 1 AS idf
            FROM counts GROUP BY term HAVING df >= {cell.min_df}
        ),
        raw AS (SELECT *, count * idf AS weight FROM counts JOIN stats USING (term)),
        norms AS (SELECT id, sqrt(sum(weight * weight)) AS norm FROM raw GROUP BY id)
        SELECT id, term, count, df, idf, weight / norm AS weight FROM raw JOIN norms USING (id)
    """
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.register("frame", frame.to_arrow())
    connection.execute("CREATE TABLE corpus AS FROM frame")
    return lambda: connection.sql(query).pl()


def build_plain_query(frame: pl.LazyFrame, cell: Cell, documents: int) -> pl.LazyFrame:
    """What a Polars user would write by hand. It loses empty documents and cuts at marks."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    text = pl.col("text").str.to_lowercase()
    term = pl.col("term")
    weight = pl.col("weight")
    sizes = range(cell.ngram_range[0], cell.ngram_range[1] + 1)
    if cell.analyzer == "char_wb":
        words = frame.select("id", term=text.str.extract_all(r"\S+")).explode("term")
        words = words.with_columns(term=" " + term + " ")
        starts = [pl.int_ranges(term.str.len_chars().cast(pl.Int64) - n + 1) for n in sizes]
        parts = [
            words.with_columns(i=i).explode("i").select("id", term.str.slice("i", n))
            for n, i in zip(sizes, starts, strict=True)
        ]
    else:
        is_word = cell.analyzer == "word"
        letters = text.str.replace_all(r"\s\s+", " ").str.split("")
        units = frame.select("id", term=text.str.extract_all(WORD) if is_word else letters)
        units = units.explode("term")
        if cell.stop_words:
            units = units.filter(~term.is_in(list(ENGLISH_STOP_WORDS)))
        parts = [
            units.with_columns(
                pl.concat_str([term.shift(-i) for i in range(n)], separator=" " * is_word)
            ).filter(pl.col("id") == pl.col("id").shift(1 - n))
            if n > 1
            else units
            for n in sizes
        ]
    return (
        pl.concat(parts)
        .group_by("id", "term")
        .len("count")
        .with_columns(df=pl.len().over("term"))
        .filter(pl.col("df") >= cell.min_df)
        .with_columns(idf=((1 + documents) / (1 + pl.col("df"))).log() + 1)
        .with_columns(weight=pl.col("count") * pl.col("idf"))
        .with_columns(weight / (weight * weight).sum().over("id").sqrt())
    )


def prepare_plain_polars(frame, cell):
    build_plain_query(frame.lazy(), cell, len(frame))
    return lambda: build_plain_query(frame.lazy(), cell, len(frame)).collect()


def sort_weights(result) -> np.ndarray:
    """The non-zero weights of any of the results above."""
    if isinstance(result, pl.DataFrame):
        weights = result["weight"].to_numpy()
    elif isinstance(result, list):
        weights = np.array([weight for document in result for _, weight in document])
    else:
        weights = result.data
    return np.sort(weights[weights != 0])


LIBRARIES = {
    "polars_tfidf": prepare_polars_tfidf,
    "scikit-learn": prepare_sklearn,
    "gensim": start_gensim,
    "DuckDB": prepare_duckdb,
    "plain Polars": prepare_plain_polars,
}
