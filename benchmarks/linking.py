"""`near_duplicates` and `fuzzy_join`: their speed and quality, beside their peers'."""

import random
import re
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process, utils
from rensa import RMinHash, RMinHashLSH
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import (
    format_duration,
    format_speedup,
    measure_in_subprocess,
    print_header,
    print_row,
    time_interleaved,
)

JACCARD = 0.8  # Two sets of one size with a cosine of 0.9 have a Jaccard similarity of 0.82.


def run_suite(arguments) -> None:
    print_header(
        "near_duplicates at 0.9",
        "Rows",
        "Against scikit-learn with sparse_dot_topn",
        "Against rensa",
        "Pairs at 0.9 that MinHash misses",
        f"Pairs at a Jaccard of {JACCARD} that it misses",
    )
    for source in arguments.corpus:
        print_row(
            Path(source).stem,
            *_compare_deduplication(corpora.load_corpus(source, arguments.column)),
        )
    size = 100_000 if arguments.quick else 1_000_000
    print_header("near_duplicates of one cluster", "Rows", "Time", "Peak memory")
    for name, has_variants in (("Copies", False), ("Near-copies", True)):
        seconds, peak = measure_in_subprocess(_deduplicate_one_cluster, size, has_variants)
        print_row(name, size, format_duration(seconds), f"{peak:.0f} MB")

    _compare_joins(_load_names(arguments.names), size)
    if arguments.labelled:
        matching = pl.read_parquet(Path(arguments.labelled) / "matching.parquet")
        _report_quality(matching)
        _report_unrelated_links(matching, 60 if arguments.quick else None)


def _compare_deduplication(frame) -> list[object]:
    texts = frame["text"].to_list()
    exact = pt.Words(sklearn_exact=True)
    deduplicate = partial(pt.near_duplicates, frame, tokenizer=exact, tf="raw")  # As the peers.
    clusters = deduplicate()["cluster"].n_unique()
    assert clusters <= _count_peer_clusters(texts)  # The peer sees only a row's 50 best matches.
    predicted = _find_minhash_pairs(texts)
    words = _build_word_sets(texts)

    def pairs(min_score, **options) -> set[tuple[int, int]]:
        weights = pt.tfidf(frame.select("text"), tokenizer=exact, **options)
        pair_table = pt.similar(weights, k=None, min_score=min_score)["doc", "doc_right"]
        return {(a, b) for a, b in pair_table.rows() if a < b}

    # No cosine of two sets is below their Jaccard similarity.
    overlapping = {
        (a, b)
        for a, b in pairs(JACCARD, tf="binary", idf=None)
        if len(words[a] & words[b]) / len(words[a] | words[b]) >= JACCARD
    }
    return [
        len(frame),
        format_speedup(deduplicate, lambda: _count_peer_clusters(texts), seconds=8),
        format_speedup(deduplicate, lambda: _find_minhash_pairs(texts), seconds=8),
        *(
            f"{len(expected - predicted):,} of {len(expected):,}"
            for expected in (pairs(0.9), overlapping)
        ),
    ]


def _count_peer_clusters(texts) -> int:
    pairs = find_top_k_with_peer(TfidfVectorizer().fit_transform(texts), 50, 0.9)
    return connected_components(pairs, directed=False)[0]


def _build_word_sets(texts) -> list[set[str]]:
    find = re.compile(r"\w\w+").findall
    return [set(find(text.lower())) for text in texts]


def _find_minhash_pairs(texts) -> set[tuple[int, int]]:
    """128 hashes in 16 bands. A candidate counts if its estimate reaches the threshold."""
    hashes = RMinHash.from_token_sets(_build_word_sets(texts), 128, 0)
    index = RMinHashLSH(JACCARD, 128, 16)
    index.insert_many(hashes)
    candidates = (
        (a, b) for a, predicted in enumerate(index.query_all(hashes)) for b in predicted if a < b
    )
    return {(a, b) for a, b in candidates if index.is_similar(hashes[a], hashes[b])}


def _deduplicate_one_cluster(size, has_variants) -> None:
    notice = pl.lit("Your parcel is on its way and should be with you by noon, says driver ")
    texts = pl.select(text=notice + (pl.int_range(10, size + 10) * has_variants).cast(pl.String))
    assert pt.near_duplicates(texts, tokenizer=pt.Words(), idf=None)["cluster"].n_unique() == 1


def _load_names(source) -> pl.DataFrame:
    if source:
        return corpora.load_corpus(source)
    return corpora.generate_zipf_text(60_000, 2).select(pl.col("text") + " ltd")


def _compare_joins(names, size) -> None:
    texts = names["text"].to_list()
    trigrams = pt.Chars(within_words=True)
    print_header("Self-join of names, k=5", "Rows", "Time", "Peak memory", "Matches")
    for min_score in (0.8, 0.5, None):
        score_sum = _self_join(names, min_score, trigrams)["score"].sum()
        assert np.isclose(
            score_sum, join_with_sklearn(texts, min_score).sum(), rtol=2e-2
        )  # A self-join doubles df.
        times = format_speedup(
            lambda s=min_score: _self_join(names, s),
            lambda s=min_score: join_with_sklearn(texts, s),
            seconds=8,
        )
        peak = measure_in_subprocess(_self_join, names, min_score)[1]
        matches = len(_self_join(names, min_score))
        print_row(f"min_score={min_score}", len(names), times, f"{peak:.0f} MB", matches)

    print_header("Join of names and their misspellings", "Rows in each", "Time", "Relative time")
    sides = [generate_name_variants(names["text"], len(names), seed) for seed in (1, 2)]
    join = partial(pt.fuzzy_join, *sides, on="text")
    jobs = {min_score: partial(join, min_score=min_score) for min_score in (None, 0.8, "auto")}
    times = time_interleaved(jobs, seconds=8)
    for min_score, seconds in times.items():
        ratio = f"{seconds / times[None]:.2f}"
        print_row(f"min_score={min_score!r}", len(names), format_duration(seconds), ratio)

    print_header("Join of two lists of names at 0.8", "Rows in each", "Time", "Peak memory")
    sides = [generate_name_variants(names["text"], size, seed) for seed in (1, 2)]
    for one_to_one in (False, True):
        seconds, peak = measure_in_subprocess(_join_tables, *sides, one_to_one)
        print_row(f"one_to_one={one_to_one}", size, format_duration(seconds), f"{peak:.0f} MB")


def _self_join(names, min_score, tokenizer=None):
    return pt.fuzzy_join(names, names, on="text", k=5, min_score=min_score, tokenizer=tokenizer)


def _join_tables(left, right, one_to_one):
    return pt.fuzzy_join(left, right, on="text", one_to_one=one_to_one)


def generate_name_variants(names: pl.Series, size: int, seed: int) -> pl.DataFrame:
    """Names with the first word of another before them. `seed` shuffles them and drops letters."""
    indices = np.random.default_rng(0).integers(len(names), size=(2, size))
    combined = names.str.split(" ").list.first().gather(indices[0]) + " " + names.gather(indices[1])
    offsets = pl.Series(np.random.default_rng(seed).integers(40, size=size))
    misspelled = combined.str.head(offsets) + combined.str.slice(offsets + 1)
    return misspelled.to_frame("text").sample(fraction=1, shuffle=True, seed=seed)


def join_with_sklearn(texts, min_score):
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(texts)
    return find_top_k_with_peer(vectors, 5, min_score)


def find_top_k_with_peer(vectors, k, min_score=None):
    threads = pl.thread_pool_size()
    return sp_matmul_topn(vectors, vectors.T.tocsr(), k, min_score, sort=True, n_threads=threads)


def _report_quality(matching) -> None:
    """A task's figures count pairs. Those of a family of tasks are the means of its tasks'."""
    families = {}
    for (name,), task in matching.partition_by("task", as_dict=True).items():
        left, right = (task.filter(side=side) for side in ("left", "right"))
        expected = set(left.select("id", "matches").explode("matches").drop_nulls().rows())
        families.setdefault(name.split("/")[0], []).append((left, right, expected))

    def report(name, link, min_score, **options) -> None:
        means = (
            np.mean(
                [
                    _compute_metrics(link(a, b, min_score, **options), expected)
                    for a, b, expected in tasks
                ],
                0,
            )
            for tasks in families.values()
        )
        print_row(name, min_score, *(" / ".join(f"{x:.2f}" for x in mean) for mean in means))

    print_header("Precision / recall / F1", "Threshold", *families)
    report("fuzzy_join, with details", _link_with_fuzzy_join, "auto", on={"text": 2, "detail": 1})
    for min_score in ("auto", 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3):
        report("fuzzy_join", _link_with_fuzzy_join, min_score)
        report("fuzzy_join, one to one", _link_with_fuzzy_join, min_score, one_to_one=True)
    for min_score in (0.8, 0.5):
        report("scikit-learn's trigrams", _link_with_sklearn, min_score)
    for min_score in (0.9, 0.8, 0.7, 0.6):
        report("RapidFuzz's token_set_ratio", _link_with_rapidfuzz, min_score)


def _report_unrelated_links(matching, sample_size) -> None:
    """Join the left table of each task to the right table of each other task."""
    tables = matching.partition_by("task", "side", as_dict=True)
    pairs = list(permutations(sorted(matching["task"].unique()), 2))
    if sample_size:
        pairs = random.Random(0).sample(pairs, sample_size)
    shares = {}
    for left_task, right_task in pairs:
        left = tables[left_task, "left"]
        links = _link_with_fuzzy_join(left, tables[right_task, "right"], "auto")
        shares[f"{left_task} to {right_task}"] = len(links) / len(left)
    print_header(f'"auto" on {len(pairs)} pairs of different tasks', "Left rows linked")
    print_row("Mean", f"{np.mean(list(shares.values())):.1%}")
    print_row("Pairs above 5%", sum(share > 0.05 for share in shares.values()))
    for name in sorted(shares, key=shares.get, reverse=True)[:10]:
        print_row(name, f"{shares[name]:.1%}")


def _compute_metrics(predicted, expected) -> tuple[float, float, float]:
    hits = len(expected.intersection(predicted))
    return (
        hits / max(len(predicted), 1),
        hits / len(expected),
        2 * hits / (len(predicted) + len(expected)),
    )


def _link_with_fuzzy_join(left, right, min_score, on="text", **options):
    joined = pt.fuzzy_join(left, right, on=on, min_score=min_score, **options)
    return joined["id", "id_right"].rows()


def _link_with_sklearn(left, right, min_score):
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3))
    vectors = vectorizer.fit_transform([*left["text"], *right["text"]])
    scores = (vectors[: len(left)] @ vectors[len(left) :].T).toarray()
    return _select_best_links(left, right, scores, min_score)


def _link_with_rapidfuzz(left, right, min_score):
    texts = left["text"].to_list(), right["text"].to_list()
    options = {"scorer": fuzz.token_set_ratio, "processor": utils.default_process, "workers": -1}
    return _select_best_links(left, right, process.cdist(*texts, **options), 100 * min_score)


def _select_best_links(left, right, scores, min_score):
    rows = np.flatnonzero(scores.max(1) >= min_score)
    return list(zip(left["id"][rows], right["id"][scores.argmax(1)[rows]], strict=True))
