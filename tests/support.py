"""Corpora and comparisons that many tests share."""

import json
import random
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import polars_tfidf as pt
from polars_tfidf._execution import selection

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
ENGINES = ["streaming", "in-memory"]
# A mode is an execution strategy, forced whatever the input size, and optionally a Polars engine.
EXECUTION_MODES = ["in_memory", "streaming", "streaming, in-memory", "out_of_core"]
STRATEGIES = {
    "in_memory": selection.IN_MEMORY,
    "streaming": selection.STREAMING,
    "out_of_core": selection.OUT_OF_CORE,
}
SKLEARN_CASES = list(map(json.loads, (DATA / "sklearn_cases.jsonl").read_bytes().splitlines()))

_WORDS = "the The of and red fox Fox hen owl café CAFÉ naïve straße 42 x_1 a I 中文 οδος don't"


def generate_sentences(n=40, seed=0, max_length=25):
    generator = random.Random(seed)
    words = _WORDS.split() + [f"w{i}" for i in range(60)]
    probabilities = [1 / (rank + 3) for rank in range(len(words))]
    separators = [" "] * 6 + [", ", ".\n", "\t", "  ", "-"]
    return [
        "".join(
            w + generator.choice(separators)
            for w in generator.choices(words, probabilities, k=length)
        )
        for length in (generator.randrange(max_length) for _ in range(n))
    ]


def make_text_frame(texts):
    return pl.DataFrame({"text": texts}, schema={"text": pl.String})


def make_keyed_frame(n=120, seed=0):
    """Rows in three groups, whose keys stand alone, repeat side by side, and repeat far apart."""
    ids = [i // 2 if i < 20 else i if i < n - 20 else i % 15 + 5 for i in range(n)]
    groups = [["en", "de", None][i % 3] for i in ids]
    return pl.DataFrame({"id": ids, "lang": groups, "text": generate_sentences(n, seed)})


def run_in_mode(mode, function, frame, *args, **kwargs):
    strategy, _, engine = mode.partition(", ")
    with force_strategy(strategy):
        if strategy == "in_memory":
            return function(frame, *args, **kwargs)
        return function(frame.lazy(), *args, **kwargs).collect(engine=engine or "streaming")


def force_strategy(strategy):
    instance = STRATEGIES[strategy]
    return patch.multiple(selection, IN_MEMORY=instance, STREAMING=instance, OUT_OF_CORE=instance)


def assert_tables_equal(left, right, **options):
    left, right = left.lazy().collect(), right.lazy().collect()
    order = [~pl.selectors.float(), pl.selectors.float().round(6)]
    assert_frame_equal(left.sort(order), right.sort(order), rel_tol=1e-12, abs_tol=1e-12, **options)


def assert_close(actual, expected):
    actual, expected = (m.toarray() if hasattr(m, "toarray") else m for m in (actual, expected))
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)


def to_dense(table, **options):
    return pt.to_sparse(table, **options).matrix.toarray()


def extract_terms(texts, tokenizer=None, mode="in_memory"):
    counts = run_in_mode(mode, pt.count_terms, make_text_frame(texts), tokenizer=tokenizer)
    return sorted(counts["term"].drop_nulls())


def make_io_source(schema, read):
    """A lazy frame that calls `read` each time that Polars runs it."""

    def batches(with_columns, predicate, n_rows, batch_size):
        frame = read()
        frame = frame if n_rows is None else frame.head(n_rows)
        frame = frame if predicate is None else frame.filter(predicate)
        yield frame if with_columns is None else frame.select(with_columns)

    return register_io_source(batches, schema=schema)


def make_unreadable_source(schema):
    def read():
        raise AssertionError("The source was read.")

    return make_io_source(schema, read)


def make_one_shot_source(frame):
    remaining = [frame]
    return make_io_source(frame.schema, remaining.pop)


def convert_sklearn_parameters(parameters):
    """The table API's arguments for those of a TfidfVectorizer."""
    options = dict(parameters)
    normalization = {n: options.pop(n) for n in ("lowercase", "strip_accents") if n in options}
    normalization |= {"ngram_range": options.pop("ngram_range", (1, 1))}
    normalization |= {"sklearn_exact": options.pop("sklearn_exact", True)}
    if (analyzer := options.pop("analyzer", "word")) == "word":
        pattern, stop_words = options.pop("token_pattern", None), options.pop("stop_words", None)
        tokenizer = pt.Words(pattern=pattern, stop_words=stop_words, **normalization)
    else:
        tokenizer = pt.Chars(within_words=analyzer == "char_wb", **normalization)
    binary, sublinear = options.pop("binary", False), options.pop("sublinear_tf", False)
    smooth, use_idf = options.pop("smooth_idf", True), options.pop("use_idf", True)
    tf = "binary" if binary else "sublinear" if sublinear else "raw"
    idf = None if not use_idf else "smooth" if smooth else "unsmoothed"
    return {"tokenizer": tokenizer, "tf": tf, "idf": idf, **options}


def get_case_parameters(case):
    return {k: tuple(v) if k == "ngram_range" else v for k, v in case["params"].items()}
