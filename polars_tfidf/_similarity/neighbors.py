"""Nearest neighbors of the documents in a weights table."""

from typing import Literal

import numpy as np
import polars as pl
lazy from scipy import sparse

from polars_tfidf._columns import ROW, TERM
from polars_tfidf._execution import collect_query, factorize_rows, factorize_sorted
from polars_tfidf._frame_ops import add_first_row_index
from polars_tfidf._input.keys import Keys, assert_one_document_per_key
from polars_tfidf._input.terms import get_common_dtype
from polars_tfidf._progress import ignore_progress
from polars_tfidf._similarity import vectorization
from polars_tfidf._similarity.explanation import explain_scores
from polars_tfidf._similarity.jobs import Job, run_or_defer
from polars_tfidf._similarity.products import rank_within_runs
from polars_tfidf._similarity.top_k import TopKIndex, parse_k
from polars_tfidf._typing import AnyFrame, Matrix, Names
from polars_tfidf._validation import (
    check_choice,
    check_reserved_names,
    get_numeric_dtype,
    get_schema,
    get_term_dtype,
)

_RESULT_SCHEMA = {"score": pl.Float64(), "rank": pl.UInt32()}
_IDF_TOLERANCE = 1e-6  # A table may have been stored as Float32.


def similar[Frame: (pl.DataFrame, pl.LazyFrame)](
    left: Frame,
    right: AnyFrame | None = None,
    *,
    doc: Names | None = None,
    right_doc: Names | None = None,
    by: Names | None = None,
    k: int | None = 10,
    min_score: float | None = None,
    metric: Literal["cosine", "dot"] = "cosine",
    explain: bool = False,
) -> Frame:
    """Find the `k` most similar documents for each document.

    Needs the `similarity` extra. Only positive scores are listed, and ties are broken by key.

    Parameters
    ----------
    left, right
        Weights tables. Without `right`, `left` is compared with itself, and no document is its
        own match. A term with two values of `idf` in one group raises an error.
    doc, right_doc
        Their keys: by default the column `doc`, or else the one before `term`. `right_doc`
        defaults to `doc`.
    by
        Compare within these groups only.
    k, min_score
        The maximum matches per document, and the minimum score. `k=None` lists all pairs that
        reach `min_score`. With that, or a `k` above 100, the limit is 50 million pairs.
    metric
        "cosine" is the same under every norm. "dot" takes the weights as they are.
    explain
        Add `terms`: the shared terms with their contributions to `score`, largest first.

    Examples
    --------
    >>> weights = pt.tfidf(pl.DataFrame({"text": ["red fox", "old hen", "fox, red"]}))
    >>> pt.similar(weights).to_dicts()[0]
    {'doc': 0, 'doc_right': 2, 'score': 1.0, 'rank': 1}
    """
    max_matches = parse_k(k, min_score, is_cosine=metric == "cosine")
    check_choice("metric", metric, ("cosine", "dot"))
    if right is None and right_doc is not None:
        raise ValueError(f"right_doc={right_doc!r} requires `right`. Pass both or neither.")
    keys, term_dtype = _parse_weights_table(left, doc, by)
    right_doc = doc if right_doc is None else right_doc
    right_keys, right_dtype = _parse_weights_table(left if right is None else right, right_doc, by)
    casts = vectorization.cast_to_common_groups(keys, right_keys)
    common_dtype = get_common_dtype(term_dtype, right_dtype, "'term' in left and right")
    casts.append(TERM.cast(common_dtype))
    result_dtype = term_dtype if term_dtype == right_dtype else common_dtype
    result_schema: dict[str, pl.DataType] = dict(_RESULT_SCHEMA)
    if explain:
        check_reserved_names(keys.names, ["terms"], "key")
        result_schema["terms"] = pl.List(pl.Struct({"term": result_dtype, "score": pl.Float64}))
    used_names = set(keys.names).union(result_schema)
    names = vectorization.get_right_column_names(right_keys.doc, used_names)
    dtypes = keys.dtypes + right_keys.dtypes[len(keys.by) :]
    schema = dict(zip(keys.names + tuple(names.values()), dtypes, strict=True))

    def compute() -> Job:
        docs, entries = _index_documents(left, keys)
        right_docs, right_entries = (
            (docs, entries.clear()) if right is None else _index_documents(right, right_keys)
        )
        offset = 0 if right is None else len(docs)
        sides = (entries, right_entries.with_columns(ROW + offset))
        entries = pl.concat(side.select(*casts, ROW, "weight", "idf") for side in sides)
        yield
        _check_consistent_idf(entries, keys.group_aliases)
        matrix, terms = _build_weight_matrix(entries, keys.group_aliases, offset + len(right_docs))
        _check_weight_range(matrix, metric)
        matrix = vectorization.normalize_rows(matrix) if metric == "cosine" else matrix
        yield
        index = TopKIndex(matrix if right is None else matrix[offset:])
        limit = max_matches + (right is None)  # In a self-join, a document finds itself too.
        matches = yield from index.search(matrix[: len(docs)], limit, min_score, ignore_progress)
        if right is None:
            matches = matches.take(matches.query != matches.match)
            matches = matches.take(rank_within_runs(matches.query) < min(max_matches, len(docs)))
        pairs = pl.DataFrame(matches.to_columns())
        del matches
        pairs = pairs.sort(docs["first_row"].gather(pairs["query"]), maintain_order=True)
        if explain:
            terms = terms.cast(result_dtype)
            explanation = explain_scores(
                matrix, matrix, pairs["query"], pairs["match"] + offset, terms
            )
            pairs = pairs.with_columns(explanation)
        neighbors = right_docs[pairs["match"]][right_keys.aliases[len(keys.by) :]]
        neighbors.columns = list(names.values())
        result = docs[pairs["query"]].select(keys.columns)
        return result.hstack(neighbors).hstack(pairs[list(result_schema)])

    return run_or_defer(left, compute, schema | result_schema)


def _parse_weights_table(
    table: AnyFrame, doc: Names | None, by: Names | None
) -> tuple[Keys, pl.DataType]:
    """Validate `table`, and return its keys and the dtype of its terms."""
    schema = get_schema(table)
    keys = Keys.from_long_table(
        schema, doc, by, "term", "weight", *_RESULT_SCHEMA, require_single_key=True
    )
    get_numeric_dtype(schema, "weight", "Start from pt.tfidf or pt.weigh.")
    return keys, get_term_dtype(schema)


def _index_documents(table: AnyFrame, keys: Keys) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the documents sorted by key, and the weights with their document's index as `row`."""
    weight = pl.col("weight").cast(pl.Float64).fill_null(0)
    has_idf = "idf" not in keys.names and get_schema(table).get("idf", pl.Null).is_numeric()
    idf = (pl.col("idf") if has_idf else pl.lit(None)).cast(pl.Float64)
    validated = assert_one_document_per_key(table, keys, "weight")
    entries = collect_query(validated.select(*keys.aliased_columns, TERM, weight, idf=idf), table)
    rows, docs = factorize_sorted(entries.select(keys.aliases))
    indexed = add_first_row_index(pl.LazyFrame({"doc": rows}), first_row=["doc"])
    first_rows = collect_query(indexed.filter(pl.col("first_row") == ROW).sort("doc"), entries)
    return docs.with_columns(first_rows["first_row"]), entries.with_columns(row=rows)


def _build_weight_matrix(
    entries: pl.DataFrame, groups: list[str], row_count: int
) -> tuple[Matrix, pl.Series]:
    """Return the document-term matrix and each column's term. Groups share no column."""
    entries = entries.filter(TERM.is_not_null(), pl.col("weight") != 0)
    columns, terms = factorize_rows(entries.select(*groups, "term"))
    coordinates = (entries["row"].to_numpy(), columns)
    matrix = sparse.csr_matrix((entries["weight"].to_numpy(), coordinates), (row_count, len(terms)))
    return matrix, terms["term"]


def _check_consistent_idf(entries: pl.DataFrame, groups: list[str]) -> None:
    """Raise if a term has two idf values in one group: the vectors are then not comparable."""
    terms = entries.lazy().group_by(*groups, "term").agg(low=pl.min("idf"), high=pl.max("idf"))
    differs = pl.col("high") - pl.col("low") > _IDF_TOLERANCE * pl.col("high").abs()
    conflicts = collect_query(terms.filter(TERM.is_not_null(), differs), entries)
    if len(conflicts):
        term, low, high = conflicts.sort("term").select(TERM, "low", "high").row(0)
        raise ValueError(
            f"The term {term!r} has an idf of both {low:.7g} and {high:.7g}, so these "
            "weights are on different scales. Weigh all documents with one model: "
            "model = pt.fit(...), then model.transform(...). If they were weighed with by=, pass "
            "it here too. If the weights do not come from that idf, drop the column 'idf'."
        )


def _check_weight_range(matrix: Matrix, metric: str) -> None:
    magnitudes = abs(matrix.data[matrix.data != 0])
    if not np.isfinite(magnitudes).all():
        raise ValueError("Column 'weight' contains NaN or infinity. Fix or drop those rows.")
    if metric == "dot" and ((magnitudes < 1e-150) | (magnitudes > 1e150)).any():
        raise ValueError(
            "With metric='dot', weights above 1e150 overflow and those below 1e-150 underflow. "
            "Rescale the weights, or use metric='cosine'."
        )
