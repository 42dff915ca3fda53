"""Keywords beside YAKE and yake-rust: agreement with labeled keyphrases, and speed."""

import re
from functools import partial
from pathlib import Path
from statistics import mean

import polars as pl
import Stemmer
import yake

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.external import ExternalJob
from benchmarks.external_peers import prepare_yake_rust
from benchmarks.measure import format_duration, print_header, print_row, time_interleaved

K = 10
SAMPLE_BYTES = 2e6  # The peers take each text alone, so their time grows with its size.
YAKE_LANGUAGES = frozendict(english="en", french="fr", portuguese="pt")


def run_suite(arguments) -> None:
    if arguments.labelled:
        _report_quality(Path(arguments.labelled))
    peers = ["yake-rust"] if arguments.quick else ["yake-rust", "YAKE"]
    print_header("Corpus", "MB", "`keywords`", *peers)
    for source in arguments.corpus:
        frame = corpora.load_corpus(source, arguments.column)
        frame = frame.filter(pl.col("text").str.len_bytes().cum_sum() <= SAMPLE_BYTES)
        jobs = {"polars_tfidf": partial(pt.keywords, frame), "yake-rust": _start_yake_rust(frame)}
        if "YAKE" in peers:
            jobs["YAKE"] = partial(_extract_with_yake, frame)
        times = time_interleaved(jobs)
        library_time = times.pop("polars_tfidf")
        megabytes = frame["text"].str.len_bytes().sum() / 1e6
        others = (
            f"{format_duration(time)}, **{time / library_time:.0f}×**" for time in times.values()
        )
        print_row(Path(source).stem, f"{megabytes:.1f}", format_duration(library_time), *others)


def _report_quality(directory: Path) -> None:
    datasets = _load_datasets(directory)
    methods = {
        "`keywords`": lambda frame, language: _group_keywords(
            pt.keywords(frame, k=K, language=language)
        ),
        "`top_terms` of single words": _extract_top_words,
        "YAKE": _extract_with_yake,
    }
    print_header(f"F@{K}", *datasets, "Mean")
    for name, method in methods.items():
        scores = [_score_dataset(method, frame) for frame in datasets.values()]
        print_row(name, *(f"{100 * score:.1f}" for score in [*scores, mean(scores)]))


def _load_datasets(directory: Path) -> dict[str, pl.DataFrame]:
    """Return Inspec's validation part and each data set of keyphrases.parquet, by name."""
    inspec = pl.read_parquet(directory / "inspec.parquet").filter(split="validation")
    text = pl.col("title") + ". " + pl.col("text")
    others = pl.read_parquet(directory / "keyphrases.parquet")
    return {
        "Inspec": inspec.with_columns(text=text, language=pl.lit("english")),
        **{frame["dataset"][0]: frame for frame in others.partition_by("dataset")},
    }


def _score_dataset(method, frame: pl.DataFrame) -> float:
    language = frame["language"][0]
    stemmer = Stemmer.Stemmer("porter" if language == "english" else language)
    predicted = method(frame.select("text"), language)
    compute_f1 = partial(_compute_f1, stemmer)
    return mean(map(compute_f1, predicted, frame["keyphrases"].to_list(), strict=True))


def _compute_f1(stemmer, predicted: list[str], gold: list[str]) -> float:
    """Precision is over K, however few phrases were found."""

    def stem_phrase(phrase: str) -> tuple[str, ...]:
        return tuple(stemmer.stemWords(re.findall(r"\w+", phrase.lower())))

    expected = set(map(stem_phrase, gold))
    return 2 * len(expected.intersection(map(stem_phrase, predicted))) / (K + len(expected))


def _extract_top_words(frame: pl.DataFrame, language: str) -> list[list[str]]:
    weights = pt.tfidf(frame, tokenizer=pt.Words(stop_words=language))
    return _group_keywords(pt.top_terms(weights, K))


def _group_keywords(table: pl.DataFrame) -> list[list[str]]:
    return table.group_by("doc").agg(pl.col("term").drop_nulls()).sort("doc")["term"].to_list()


def _extract_with_yake(frame: pl.DataFrame, language: str = "english") -> list[list[str]]:
    extractor = yake.KeywordExtractor(lan=YAKE_LANGUAGES[language], n=3, top=K)
    return [[phrase for phrase, _ in extractor.extract_keywords(text)] for text in frame["text"]]


def _start_yake_rust(frame: pl.DataFrame) -> ExternalJob:
    texts = frame["text"].to_list()
    return ExternalJob(prepare_yake_rust, texts, K, python="3.14", packages=["yake-rust"])
