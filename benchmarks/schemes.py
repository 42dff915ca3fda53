"""The scikit-learn estimators, the cost of each scheme and of stemming, and BM25 beside bm25s."""

from pathlib import Path

import bm25s
from sklearn.feature_extraction import text as sklearn_text

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import format_speedup, print_header, print_row, time_interleaved
from polars_tfidf import sklearn as drop_in

SCHEMES = [
    *({"tf": tf} for tf in ("sublinear", "frequency", "augmented", "log_average", pt.BM25())),
    *({"idf": idf} for idf in ("max", "probabilistic", "lucene")),
    *({"norm": norm} for norm in ("l1", "max", pt.Pivoted())),
]


def run_suite(arguments) -> None:
    frames = {Path(s).stem: corpora.load_corpus(s, arguments.column) for s in arguments.corpus}
    print_header(
        "Corpus",
        "Drop-in `fit_transform`",
        "Drop-in `transform`",
        "With a callable",
        "BM25 against bm25s",
    )
    for name, frame in frames.items():
        print_row(name, *_compare_with_peers(frame))
    print_header(
        "Corpus",
        "`HashingVectorizer`",
        "`Vectorizer.fit_transform` against `fit`, `to_sparse`",
        "`Vectorizer.fit`, `transform` against the same",
    )
    for name, frame in frames.items():
        print_row(name, _compare_hashing(frame), *_compare_vectorizer(frame))
    print_header("Corpus", "Slowest scheme", "Its cost", "Cost of stemming")
    for name, frame in frames.items():
        print_row(name, *_measure_option_costs(frame))


def _compare_with_peers(frame) -> list[str]:
    texts = frame["text"].to_list()
    fitted = [module.TfidfVectorizer().fit(texts) for module in (drop_in, sklearn_text)]
    assert abs(fitted[0].transform(texts) - fitted[1].transform(texts)).max() < 1e-12

    def fit_transform(**parameters):
        return [
            lambda m=m: m.TfidfVectorizer(**parameters).fit_transform(texts)
            for m in (drop_in, sklearn_text)
        ]

    return [
        format_speedup(*fit_transform()),
        format_speedup(*(lambda v=v: v.transform(texts) for v in fitted)),
        format_speedup(*fit_transform(analyzer=str.split)),
        format_speedup(
            lambda: pt.tfidf(frame, **pt.presets.BM25), lambda: build_bm25s_index(texts)
        ),
    ]


def _compare_hashing(frame) -> str:
    texts = frame["text"].to_list()
    jobs = [lambda m=m: m.HashingVectorizer().transform(texts) for m in (drop_in, sklearn_text)]
    assert abs(jobs[0]() - jobs[1]()).max() < 1e-12
    return format_speedup(*jobs)


def _compare_vectorizer(frame) -> list[str]:
    def fit_and_convert():
        return pt.fit(frame).to_sparse(frame)

    vectorizer = drop_in.Vectorizer("text")
    assert abs(vectorizer.fit_transform(frame) - fit_and_convert()).max() < 1e-12
    return [
        format_speedup(lambda: vectorizer.fit_transform(frame), fit_and_convert),
        format_speedup(lambda: vectorizer.fit(frame).transform(frame), fit_and_convert),
    ]


def tokenize_for_bm25s(texts):
    return bm25s.tokenize(texts, stopwords=None, show_progress=False)


def build_bm25s_index(texts):
    index = bm25s.BM25(method="lucene", dtype="float64")
    index.index(tokenize_for_bm25s(texts), show_progress=False)
    return index


def _measure_option_costs(frame) -> list[str]:
    variants = [{}, {"tokenizer": pt.Words(stemmer="english")}, *SCHEMES]
    jobs = {
        str(options): lambda options=options: pt.tfidf(frame, **options) for options in variants
    }
    times = time_interleaved(jobs)
    default = times.pop("{}")
    stemming = times.pop(str(variants[1]))
    slowest = max(times, key=times.get)
    return [f"`{slowest}`", f"{times[slowest] / default:.2f}", f"{stemming / default:.2f}"]
