"""Precision and recall of `near_duplicates` on generated, seeded sets of labeled documents.

Also the time and memory of comparing a batch with a reference.
"""

import random
import re
import string
import tempfile
from itertools import combinations
from pathlib import Path

import polars as pl
from rapidfuzz.distance import Indel

import polars_tfidf as pt
from benchmarks import corpora
from benchmarks.measure import (
    format_duration,
    measure_in_subprocess,
    print_header,
    print_row,
    time_interleaved,
)

CONFIGURATIONS = {
    "Defaults": {},
    "Words, raw counts, 0.9": {"tokenizer": pt.Words(), "tf": "raw", "min_score": 0.9},
}
MODEL_OPTIONS = {
    "tokenizer": pt.Words(min_length=1, cjk_pairs=True, ngram_range=(1, 2)),
    "tf": "sublinear",
    "min_df": 2,
}
BATCH_SIZE = 10_000
SAMPLE_SIZE = 2000
TOKENS_PER_EDIT = 50
MIN_TOKEN_COUNT = 8
MAX_SENTENCE_TOKEN_COUNT = 20
MIN_REPLACEABLE_WORD_COUNT = 25
MIN_LONG_TOKEN_COUNT = 100
MIN_CJK_TOKEN_COUNT = 20
NATURAL_COPY_SIMILARITY = 0.9
CJK = "\u3040-\u30ff\u4e00-\u9fff"
TOKEN = re.compile(rf"[{CJK}]\s*|[^\s{CJK}]+\s*")  # A word or a CJK character, with its spaces.
CONTRASTS = [
    [".5 mg", "5 mg", "5 ml"],
    ["1/2", "1.2", "12"],
    ["5%", "5", "$5"],
    ["x < 5", "x > 5", "x != 5"],
    ["👍", "👎", "✅"],
    ["USD", "EUR", "GBP"],
    ["can", "cannot", "isn't"],
    ["fats", "water", "alcohol"],
]


def run_suite(arguments) -> None:
    columns = [f"{name}: precision, recall, time" for name in CONFIGURATIONS]
    print_header("Corpus", "Documents", "Rows", "True pairs", *columns)
    for source in arguments.corpus:
        texts = corpora.load_corpus(source, arguments.column)["text"]
        for kind, documents in sample_documents(texts, arguments.seed).items():
            frame = generate_labeled_set(documents, random.Random(arguments.seed))
            cells = [format_result(frame, options) for options in CONFIGURATIONS.values()]
            print_row(Path(source).stem, kind, len(frame), count_true_pairs(frame), *cells)
    measure_reference(200_000 if arguments.quick else 1_000_000)


def measure_reference(reference_count: int) -> None:
    """Compare a batch, a third of it copies, with a reference. Times include loading the files."""
    reference = corpora.generate_zipf_text(reference_count, 12).select("text")
    copies = reference.sample(BATCH_SIZE // 3, seed=0).select(text="RT " + pl.col("text"))
    originals = corpora.generate_zipf_text(BATCH_SIZE - len(copies), 12, seed=1).select("text")
    print_header(f"{BATCH_SIZE:,} new rows, {reference_count:,} earlier", "Time", "Peak memory")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        reference.write_parquet(directory / "reference.parquet")
        pl.concat([originals, copies]).write_parquet(directory / "batch.parquet")
        model = pt.fit(pl.scan_parquet(directory / "reference.parquet"), **MODEL_OPTIONS)
        model.save(directory / "model.parquet")
        jobs = {"`model` and `reference`": deduplicate_batch, "All rows": deduplicate_all_rows}
        for label, job in jobs.items():
            seconds, megabytes = measure_in_subprocess(job, directory)
            print_row(label, format_duration(seconds), f"{megabytes:,.0f} MB")


def deduplicate_batch(directory: Path) -> None:
    pt.near_duplicates(
        pl.read_parquet(directory / "batch.parquet"),
        model=pt.Model.load(directory / "model.parquet"),
        reference=pl.scan_parquet(directory / "reference.parquet"),
    )


def deduplicate_all_rows(directory: Path) -> None:
    paths = [directory / "reference.parquet", directory / "batch.parquet"]
    pt.near_duplicates(pl.read_parquet(paths))


def sample_documents(texts: pl.Series, seed: int) -> dict[str, list[str]]:
    """Sample short, long and CJK documents. A kind with fewer than 200 is omitted."""
    text = pl.col("text")
    token_count = text.str.count_matches(TOKEN.pattern)
    is_cjk = text.str.count_matches(f"[{CJK}]") > token_count / 2
    predicates = {
        "short": ~is_cjk & token_count.is_between(MIN_TOKEN_COUNT, MIN_LONG_TOKEN_COUNT - 1),
        "long": ~is_cjk & (token_count >= MIN_LONG_TOKEN_COUNT),
        "CJK": is_cjk & (token_count >= MIN_CJK_TOKEN_COUNT),
    }
    frame = texts.unique(maintain_order=True).to_frame("text")
    kinds = {kind: frame.filter(predicate)["text"] for kind, predicate in predicates.items()}
    return {
        kind: random.Random(seed).sample(documents.to_list(), min(len(documents), SAMPLE_SIZE))
        for kind, documents in kinds.items()
        if len(documents) >= 200
    }


def generate_labeled_set(documents: list[str], generator: random.Random) -> pl.DataFrame:
    """Return `text` and `label`. Only a document and its edited copy share a label."""
    tokenized = [TOKEN.findall(document) for document in documents]
    template_count = len(documents) // 20
    originals = tokenized[template_count:]
    for template in tokenized[:template_count]:
        originals += fill_template(template, tokenized, generator)
    rows = [("".join(tokens), label) for label, tokens in enumerate(originals)]
    for label in generator.sample(range(len(originals)), len(originals) // 3):
        rows.append(
            (edit_document(originals[label], generator.choice(tokenized), generator), label)
        )
    generator.shuffle(rows)
    return pl.DataFrame(rows, schema=["text", "label"], orient="row")


def fill_template(template, documents, generator) -> list[list[str]]:
    """Return three distinct documents that share the tokens of `template`.

    Half of all templates get an order number. Other sentences differ in a digit, a letter or one of
    `CONTRASTS`, and longer texts in a passage from other documents, half as long as `template`.
    """
    if generator.random() < 0.5:
        fields = [[f" order {value} "] for value in generator.sample(range(10, 100_000), 3)]
    elif len(template) <= MAX_SENTENCE_TOKEN_COUNT:
        values = generator.choice([string.digits, string.ascii_uppercase, *CONTRASTS])
        fields = [[f" {value} "] for value in generator.sample(values, 3)]
    else:
        fields = [[], [], []]
        for field in fields:
            while (missing_count := len(template) // 2 - len(field)) > 0:
                field.extend([" ", *generator.choice(documents)[:missing_count]])
    index = generator.randrange(len(template))
    return [template[:index] + field + template[index:] for field in fields]


def edit_document(tokens, vocabulary, generator) -> str:
    """Apply one random edit for every `TOKENS_PER_EDIT` tokens, and at least one.

    Words are replaced only from `MIN_REPLACEABLE_WORD_COUNT` words on, where a CJK character counts
    as half a word. In a shorter text, a typo repeats a CJK character instead of replacing it.
    A changed number would make a distinct record, so a word is inserted before it instead.
    """
    tokens = list(tokens)
    edits = ["typo", "insert", "delete", "prefix", "format"]
    word_count = len(tokens) - len(re.findall(f"[{CJK}]", "".join(tokens))) / 2
    if word_count >= MIN_REPLACEABLE_WORD_COUNT:
        edits.append("replace")
    for _ in range(max(1, len(tokens) // TOKENS_PER_EDIT)):
        index = generator.randrange(len(tokens))
        token = tokens[index]
        match generator.choice(edits):
            case "typo" | "replace" if re.search(r"\d", token):
                tokens.insert(index, generator.choice(["about ", "only "]))
            case "typo" if "replace" not in edits and re.match(f"[{CJK}]", token):
                tokens.insert(index, token)
            case "replace":
                tokens[index] = generator.choice(vocabulary[:-1])
            case "typo":
                offset = generator.randrange(len(token.rstrip()) or 1)
                tokens[index] = (
                    token[:offset] + generator.choice(vocabulary)[0] + token[offset + 1 :]
                )
            case "insert":
                tokens.insert(index, generator.choice(vocabulary[:-1]))
            case "delete":
                del tokens[index]
            case "prefix":
                tokens.insert(0, generator.choice(["UPDATE: ", "Fwd: ", "RT "]))
            case "format":
                tokens[index] = f"{token.upper().rstrip()},  "
    return "".join(tokens)


def count_true_pairs(frame: pl.DataFrame) -> int:
    return len(frame) - frame["label"].n_unique()


def score_clusters(frame: pl.DataFrame) -> tuple[float, float]:
    """Return the precision and recall of the pairs of rows that share a `cluster`.

    A corpus has copies of its own. A pair from two source documents is not scored if they have
    over 30 tokens and a token-level edit similarity of `NATURAL_COPY_SIMILARITY` or more.
    """
    true_count = 0
    false_count = 0
    for cluster in frame.filter(pl.len().over("cluster") > 1).partition_by("cluster"):
        for left, right in combinations(cluster["label", "text"].rows(), 2):
            if left[0] == right[0]:
                true_count += 1
            elif not is_natural_copy(left[1], right[1]):
                false_count += 1
    return true_count / max(true_count + false_count, 1), true_count / count_true_pairs(frame)


def is_natural_copy(left: str, right: str) -> bool:
    tokens = [[token.strip() for token in TOKEN.findall(text.lower())] for text in (left, right)]
    return len(tokens[0]) > 30 and Indel.normalized_similarity(*tokens) >= NATURAL_COPY_SIMILARITY


def format_result(frame: pl.DataFrame, options: dict) -> str:
    precision, recall = score_clusters(pt.near_duplicates(frame, **options))
    seconds = time_interleaved({"call": lambda: pt.near_duplicates(frame, **options)}, rounds=2)[
        "call"
    ]
    return f"{precision:.3f}, {recall:.3f}, {format_duration(seconds)}"
