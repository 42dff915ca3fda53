"""Search beside bm25s and tantivy, and loading and updating an index beside building it."""

import io
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import tantivy

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.external import ExternalJob
from benchmarks.external_peers import SINGLE_QUERY_COUNT, prepare_bm25s
from benchmarks.measure import (
    format_duration,
    format_speedup,
    print_header,
    print_row,
    time_interleaved,
)
from benchmarks.schemes import build_bm25s_index, tokenize_for_bm25s


def run_suite(arguments) -> None:
    frames = {
        Path(s).stem: corpora.load_corpus(s, arguments.column).head(100_000)
        for s in arguments.corpus
    }
    print_header("Documents", "Job", "polars_tfidf", "bm25s with Numba", "tantivy")
    for size in (100_000,) if arguments.quick else (100_000, 1_000_000):
        _compare_search(_resize_corpus(next(iter(frames.values())), size))
    print_header("Against a build", "Load", "Add 1%", "Time of a filtered query over a plain one")
    for name, frame in frames.items():
        print_row(name, *_compare_updates(frame))
    if arguments.cranfield:
        _report_cranfield(Path(arguments.cranfield))


def _search_bm25s(index, queries, threads=0):
    return index.retrieve(tokenize_for_bm25s(queries), k=10, show_progress=False, n_threads=threads)


def _sample_queries(frame) -> list[str]:
    return frame["text"].sample(500, seed=0).str.head(60).to_list()


def _resize_corpus(frame, size) -> pl.DataFrame:
    """Extend the corpus with documents that join halves of two random ones."""
    words = frame["text"].str.split(" ")
    indices = np.random.default_rng(0).integers(len(frame), size=(2, max(size - len(frame), 0)))
    first = pl.col("first")
    second = pl.col("second")
    halves = first.list.head(first.list.len() // 2 + 1), second.list.tail(second.list.len() // 2)
    pairs = pl.DataFrame({"first": words.gather(indices[0]), "second": words.gather(indices[1])})
    generated = pairs.select(text=pl.concat_list(halves).list.join(" "))
    return pl.concat([frame.select("text").head(size), generated], rechunk=True)


def _compare_search(frame) -> None:
    """Each library has its default tokenizer and uses every core."""
    texts = frame["text"].to_list()
    queries = _sample_queries(frame)
    index = pt.SearchIndex(frame)
    jobs = {
        "build": lambda: pt.SearchIndex(frame),
        "batch": lambda: index.search(queries),
        "single": lambda: [index.search(query) for query in queries[:SINGLE_QUERY_COUNT]],
    }
    arguments = texts, queries, pl.thread_pool_size()
    packages = ["bm25s", "numba", "scipy"]
    bm25s_jobs = ExternalJob(prepare_bm25s, *arguments, python="3.15", packages=packages)
    exact = pt.SearchIndex(frame, tokenizer=pt.Words(sklearn_exact=True))
    assert np.isclose(exact.search(queries)["score"].sum(), bm25s_jobs["batch"](), rtol=1e-4)
    tantivy_jobs = _prepare_tantivy(*arguments)
    labels = {"build": "Build", "batch": f"{len(queries):,} queries", "single": "One query"}
    for name, label in labels.items():
        libraries = enumerate(library[name] for library in (jobs, bm25s_jobs, tantivy_jobs))
        seconds, *peer_times = time_interleaved(dict(libraries), seconds=3).values()
        call_count = SINGLE_QUERY_COUNT if name == "single" else 1
        ratios = (f"**{peer_time / seconds:.1f}×**" for peer_time in peer_times)
        print_row(f"{len(frame):,}", label, format_duration(seconds / call_count), *ratios)


def _prepare_tantivy(texts, queries, thread_count) -> dict:
    """Use an in-memory index without positions, and skip the hit count so that it can prune."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", index_option="freq")
    schema = builder.build()

    def build_index():
        index = tantivy.Index(schema)
        writer = index.writer(num_threads=thread_count)
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        writer.wait_merging_threads()
        index.reload()
        return index

    def search(text):
        query = index.parse_query(" ".join(re.findall(r"\w+", text.lower())), ["text"])
        return searcher.search(query, 10, count=False).hits

    def search_batch():
        with ThreadPoolExecutor(thread_count) as pool:
            return list(pool.map(search, queries))

    index = build_index()
    searcher = index.searcher()
    return {
        "build": build_index,
        "batch": search_batch,
        "single": lambda: list(map(search, queries[:SINGLE_QUERY_COUNT])),
    }


def _compare_updates(frame) -> list[str]:
    """Each job ends with a query, so that no work can be put off."""
    index = pt.SearchIndex(frame)
    file = io.BytesIO()
    index.save(file)
    new = frame.sample(fraction=0.01, seed=0)
    query = frame["text"][0][:60]
    queries = frame["text"].sample(100, seed=0).str.head(60)
    half = pl.col("doc") < len(frame) // 2

    def build():
        return pt.SearchIndex(frame).search(query)

    times = time_interleaved(
        {
            "plain": lambda: [index.search(q) for q in queries],
            "filtered": lambda: [index.search(q, filter=half) for q in queries],
        }
    )
    return [
        format_speedup(lambda: pt.SearchIndex.load(file.getvalue()).search(query), build),
        format_speedup(lambda: index.add(new).search(query), build),
        f"{times['filtered'] / times['plain']:.2f}",
    ]


def _report_cranfield(directory) -> None:
    docs, queries, judgments = (
        pl.read_parquet(directory / f"cranfield_{n}.parquet") for n in ("docs", "queries", "qrels")
    )
    relevant = dict(judgments.filter("relevant").group_by("query_id").agg("doc_id").rows())
    hits = pt.SearchIndex(docs, doc="id").search(queries["text"])
    result = hits.group_by("query", maintain_order=True).agg("id")["id"].to_list()
    indices = _search_bm25s(
        build_bm25s_index(docs["text"].to_list()), queries["text"].to_list()
    ).documents
    discounts = 1 / np.log2(np.arange(2, 12))

    def compute_ndcg(rankings) -> str:
        gains = [
            np.isin(ranking, relevant[query])
            @ discounts[: len(ranking)]
            / discounts[: len(relevant[query])].sum()
            for query, ranking in zip(queries["id"], rankings, strict=True)
        ]
        return f"{np.mean(gains):.4f}"

    print_header("Cranfield", "polars_tfidf", "bm25s")
    print_row(
        "nDCG@10, binary relevance",
        compute_ndcg(result),
        compute_ndcg(docs["id"].to_numpy()[indices]),
    )
