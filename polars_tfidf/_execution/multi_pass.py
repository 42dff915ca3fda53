"""Reading a source in several passes, so that only its non-contiguous documents are buffered."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import polars as pl

from polars_tfidf._assertions import build_assertion
from polars_tfidf._columns import ROW, TEXT
from polars_tfidf._frame_ops import add_row_index, is_key_run_start, is_run_start, join_left

_MAX_RUN_LENGTH = 4096  # A document with more rows is treated as non-contiguous.
_KEY_HASH, _TEXT_HASH, _IS_START = map(pl.col, ("key_hash", "text_hash", "is_start"))
_TEMPORARY_COLUMNS = ("row", "reread_hash", "key_hash", "text_hash")
_SOURCE_CHANGED = (
    "The source changed while it was read: two passes over it returned different rows. "
    "Retry when it is not being modified or, if it has a random step, sink it to a file first."
)
_ORDER_PRESERVING_NODES = {
    *("Scan", "DataFrameScan", "Cache", "Union", "HConcat", "Slice", "Filter"),
    *("Select", "SimpleProjection", "HStack", "MapFunction"),
}
_NONDETERMINISTIC_FUNCTIONS = {
    *("shuffle", "sample", "ListFunction.Sample", "rank"),
    *("unique", "value_counts", "mode", "top_k", "top_k_by"),
}
_OPERAND_ATTRIBUTES = (
    *("input", "expr", "left", "right", "predicate", "truthy", "falsy", "arguments"),
    *("by", "idx", "function", "partition_by", "order_by", "evaluation"),
)


def split_noncontiguous_documents(
    rows: pl.LazyFrame, batched: pl.LazyFrame, keys: Sequence[str]
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """Return the rows of contiguous documents, and the other rows with a separate `doc` each."""
    key_hash = pl.struct(keys).hash()
    first_pass = rows.select(key_hash=key_hash, is_start=is_key_run_start(keys)).cache()
    # A key hash collision routes both documents to the buffered path; the result is unchanged.
    runs = first_pass.filter(_IS_START | (_KEY_HASH.shift(_MAX_RUN_LENGTH) == _KEY_HASH))
    repeated = runs.select(_KEY_HASH).sort(_KEY_HASH).filter(~is_run_start(_KEY_HASH)).unique()

    run_ids = first_pass.select(doc=_IS_START.cum_sum().cast(pl.UInt32))
    passes = [batched.with_columns(reread_hash=key_hash), first_pass.select(_KEY_HASH), run_ids]
    # Each assertion is a filter, which the optimizer cannot remove.
    key_mismatch = build_assertion(
        (pl.col("reread_hash") != _KEY_HASH).fill_null(True), _SOURCE_CHANGED
    )
    reread = add_row_index(pl.concat(passes, how="horizontal_extend")).filter(~key_mismatch)

    # A join with an empty table reads nothing, so if no key repeats, the text is read once.
    texts = reread.join(repeated, on="key_hash", how="semi", build_side="force_right")
    texts = texts.select(ROW, text_hash=TEXT.hash()).cache()
    text_mismatch = build_assertion((TEXT.hash() != _TEXT_HASH).fill_null(False), _SOURCE_CHANGED)
    contiguous = join_left(reread, texts, ["row"]).filter(_TEXT_HASH.is_null() ^ text_mismatch)
    fragments = reread.join(texts, on="row", maintain_order="left", build_side="force_right")
    fragments = fragments.filter(~text_mismatch).with_columns(doc=ROW)
    return contiguous.drop(_TEMPORARY_COLUMNS), fragments.drop(_TEMPORARY_COLUMNS)


def is_repeatable(rows: pl.LazyFrame) -> bool:
    """Return whether every run gives the same rows. The passes detect a false positive."""
    try:
        return _can_detect_nondeterminism() and _is_plan_deterministic(rows)
    except Exception, pl.exceptions.PanicException:  # A Python node, or a changed interface.
        return False


@cache
def _can_detect_nondeterminism() -> bool:
    """Test known nondeterministic plans, which a renamed Polars attribute would silently hide."""
    rows = pl.LazyFrame({"a": [1, 2], "b": [[1], [2]]})
    column = pl.col("a")
    shuffled = column.shuffle()
    expressions = [
        *(column.sample(1), column.rank("random"), column.unique(), column.mode(), column.top_k(1)),
        *(shuffled.abs(), shuffled.cast(pl.String), shuffled + column, column + shuffled),
        pl.when(shuffled > 1).then(column),
        pl.when(column > 1).then(shuffled),
        pl.when(column > 1).then(column).otherwise(shuffled),
        *(shuffled.first(), column.sort_by(shuffled), column.gather(shuffled)),
        *(shuffled.over(column), column.sum().over(shuffled)),
        pl.col("b").list.sample(1),
        column.map_batches(abs, pl.Int64),
    ]
    return not any(_is_plan_deterministic(rows.select(expression)) for expression in expressions)


def _is_plan_deterministic(rows: pl.LazyFrame) -> bool:
    plan = rows._ldf.visit()  # Polars has no public view of a plan. Its GPU engine uses this one.
    return _is_node_deterministic(plan, plan.get_node())


def _is_node_deterministic(plan: Any, node: int) -> bool:
    """Return whether `node` and all its inputs produce the same ordered rows on every run."""
    plan.set_node(node)
    step = plan.view_current_node()
    return (
        type(step).__name__ in _ORDER_PRESERVING_NODES
        and getattr(step, "maintain_order", True)
        and all(_is_expression_deterministic(plan, output.node) for output in plan.get_exprs())
        and all(_is_node_deterministic(plan, child) for child in plan.get_inputs())
    )


def _is_expression_deterministic(plan: Any, node: int) -> bool:
    """Return whether the expression has no Python, plugin or nondeterministic function."""
    try:
        expression = plan.view_expression(node)
    except NotImplementedError as error:  # Python functions and some native ones have no view.
        return not any(word in str(error) for word in ("anonymous", "plugin"))
    if str(getattr(expression, "function_data", [""])[0]) in _NONDETERMINISTIC_FUNCTIONS:
        return False
    values = (getattr(expression, name, None) for name in _OPERAND_ATTRIBUTES)
    operands = (item for value in values for item in (value if type(value) is list else [value]))
    children = (getattr(operand, "node", operand) for operand in operands)
    return all(_is_expression_deterministic(plan, n) for n in children if type(n) is int)
