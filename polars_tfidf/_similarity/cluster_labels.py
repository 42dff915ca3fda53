"""The values of the column `cluster`: keys, row indices, or the clusters of an earlier run."""

import polars as pl

from polars_tfidf._columns import select_column
from polars_tfidf._input.keys import Keys
from polars_tfidf._input.terms import get_common_dtype
from polars_tfidf._typing import Array


def build_key(keys: Keys) -> tuple[pl.Expr, pl.DataType]:
    """Return the expression and the dtype of a row's label: its key, or else its index."""
    if not keys.doc:
        return pl.int_range(pl.len(), dtype=pl.UInt32), pl.UInt32()
    if len(keys.doc) == 1:
        return select_column(keys.doc[0]), keys.dtypes[0]
    dtype = pl.Struct(dict(zip(keys.doc, keys.dtypes, strict=True)))
    return pl.struct(map(select_column, keys.doc)), dtype


def build_reference_label(keys: Keys, schema: pl.Schema) -> pl.Expr:
    """Return a reference row's label: its `cluster` from an earlier run, or else its key."""
    key, dtype = build_key(keys)
    if "cluster" in schema and schema["cluster"] != dtype:
        raise TypeError(
            f"Column 'cluster' in `reference` must be {dtype} for doc={list(keys.doc) or None}, "
            f"got {schema['cluster']}. Pass the `doc` of the earlier run, or cast or drop it."
        )
    if not keys.doc:  # `label_clusters` fills in the row index, which would not stream here.
        return pl.col("cluster") if "cluster" in schema else pl.lit(None, dtype)
    for name, key_dtype in zip(keys.doc, keys.dtypes, strict=True):
        if name not in schema:
            raise ValueError(
                f"`reference` must have the `doc` column {name!r}, got {schema.names()}."
            )
        if schema[name] != key_dtype:
            get_common_dtype(key_dtype, schema[name], f"{name!r} in `frame` and `reference`")
    return pl.coalesce("cluster", key.cast(dtype)) if "cluster" in schema else key.cast(dtype)


def label_clusters(
    rows: pl.DataFrame, keys: Keys, first_rows: Array, reference_labels: pl.Series | None
) -> pl.Series:
    """Return the label of each of `first_rows`, which index the reference followed by `rows`."""
    labels = rows.select(build_key(keys)[0]).to_series()
    earlier = labels.clear() if reference_labels is None else reference_labels
    if not keys.doc:
        earlier = earlier.fill_null(pl.int_range(len(earlier), dtype=pl.UInt32, eager=True))
        # A filtered reference may have labels beyond its row count, which must not be reused.
        labels += max(len(earlier), int(earlier.to_numpy().max(initial=0)) + bool(len(earlier)))
    else:
        new_rows = pl.Series(first_rows[first_rows >= len(earlier)] - len(earlier)).unique().sort()
        _check_distinct_labels(labels[new_rows], earlier, keys)
    return pl.concat([earlier, labels]).gather(first_rows).alias("cluster")


def _check_distinct_labels(new: pl.Series, earlier: pl.Series, keys: Keys) -> None:
    """Raise if the label of a new cluster is also that of another cluster."""
    table = new.to_frame("label")
    reused = earlier.to_frame("label").join(table, "label", "semi", nulls_equal=True)
    if len(repeated := pl.concat([table.filter(pl.col("label").is_duplicated()), reused])):
        raise ValueError(
            f"doc={list(keys.doc)} has the value {repeated.item(0, 0)!r} in rows that are not "
            "duplicates, so their clusters would merge. Add columns to `doc` until it is unique."
        )
