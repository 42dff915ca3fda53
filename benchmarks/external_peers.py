"""Setup functions for `ExternalJob`. Each runs in a worker, untimed, and returns the job to time.

A worker has neither Polars nor polars_tfidf, and may run Python 3.13.
"""

import math

SINGLE_QUERY_COUNT = 100


def prepare_gensim(texts: list[str], analyzer_options: dict, min_df: int):
    from gensim.corpora import Dictionary
    from gensim.models import TfidfModel
    from sklearn.feature_extraction.text import TfidfVectorizer

    analyze = TfidfVectorizer(**analyzer_options).build_analyzer()

    def compute_weights():
        dictionary = Dictionary()
        bags = [dictionary.doc2bow(analyze(text), allow_update=True) for text in texts]
        model = TfidfModel(
            dictionary=dictionary, wglobal=lambda df, n: math.log((1 + n) / (1 + df)) + 1
        )
        model.idfs = {i: idf for i, idf in model.idfs.items() if dictionary.dfs[i] >= min_df}
        return [model[bag] for bag in bags]

    return compute_weights


def prepare_yake_rust(texts: list[str], k: int):
    import yake_rust

    def extract_keywords():
        extractor = yake_rust.Yake(language="en", ngrams=3)
        return [[phrase for phrase, _ in extractor.get_n_best(text, n=k)] for text in texts]

    return extract_keywords


def prepare_bm25s(texts: list[str], queries: list[str], thread_count: int):
    """Return the jobs "build", "batch" and "single", with the Numba back end."""
    import bm25s

    def tokenize(values):
        return bm25s.tokenize(values, stopwords=None, show_progress=False)

    def build_index():
        index = bm25s.BM25(method="lucene", backend="numba")
        index.index(tokenize(texts), show_progress=False)
        return index

    def search(batch, threads):
        return index.retrieve(tokenize(batch), k=10, show_progress=False, n_threads=threads)

    index = build_index()
    search(queries[:2], thread_count)  # Compiles the kernels.
    return {
        "build": build_index,
        "batch": lambda: float(search(queries, thread_count).scores.sum()),
        "single": lambda: [search([query], 1) for query in queries[:SINGLE_QUERY_COUNT]],
    }
