"""Parsing and validation of the key columns, `by` and `doc`."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from polars_tfidf._assertions import build_assertion
from polars_tfidf._columns import WEIGHT_COLUMNS, apply_window, parse_names, select_column
from polars_tfidf._typing import AnyFrame, Names
from polars_tfidf._validation import check_reserved_names, get_column_dtype


@dataclass(frozen=True)
class Keys:
    """The columns that identify a group and a document. Without `doc`, each row is a document.

    Queries use aliases, so that these names cannot collide with internal ones or act as selectors.
    """

    by: tuple[str, ...] = ()
    doc: tuple[str, ...] = ()
    dtypes: tuple[pl.DataType, ...] = field(default=(), compare=False)

    @classmethod
    def from_schema(
        cls,
        schema: pl.Schema,
        doc: Names | None,
        by: Names | None,
        reserved: Collection[str] = WEIGHT_COLUMNS,
    ) -> Keys:
        """Validate `doc` and `by` against `schema` and the `reserved` result column names."""
        groups = parse_names(by, "by")
        documents = parse_names(doc, "doc")
        if doc is not None and not documents:
            raise ValueError(f"`doc` must name at least one column, got {doc!r}.")
        dtypes = [get_column_dtype(schema, name, "Check by=.") for name in groups]
        dtypes += [get_column_dtype(schema, name, "Name the key with doc=.") for name in documents]
        names = groups + documents
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"Column {name!r} appears twice in `doc` and `by`. List it once.")
        check_reserved_names(names, reserved, "key")
        return cls(groups, documents, tuple(dtypes))

    @classmethod
    def from_long_table(
        cls,
        schema: pl.Schema,
        doc: Names | None,
        by: Names | None,
        *reserved: str,
        require_single_key: bool,
    ) -> Keys:
        """Infer a missing `doc` from the columns before `term`."""
        if doc is None and "doc" not in schema:
            doc = get_leading_columns(schema, parse_names(by, "by")) or None
            if doc and len(doc) > 1 and require_single_key:
                raise ValueError(
                    f"The columns {doc} precede 'term', so the key is ambiguous. Pass the document "
                    "key as `doc`, and the columns that split the table into corpora as `by`."
                )
        return cls.from_schema(schema, "doc" if doc is None else doc, by, reserved)

    @property
    def names(self) -> tuple[str, ...]:
        return self.by + self.doc

    @cached_property
    def aliases(self) -> list[str]:
        return [f"key{i}" for i in range(len(self.names))]

    @property
    def group_aliases(self) -> list[str]:
        return self.aliases[: len(self.by)]

    @property
    def aliased_columns(self) -> list[pl.Expr]:
        """The input columns, renamed to their aliases."""
        return [select_column(n).alias(a) for n, a in zip(self.names, self.aliases, strict=True)]

    @property
    def columns(self) -> list[pl.Expr]:
        """The aliased columns, renamed to their input names."""
        return [pl.col(a).alias(n) for n, a in zip(self.names, self.aliases, strict=True)]

    @property
    def group_columns(self) -> list[pl.Expr]:
        return self.columns[: len(self.by)]


def get_leading_columns(schema: pl.Schema, excluded: Collection[str]) -> list[str]:
    """Return the columns before `term`, which are the keys in every result table."""
    names = schema.names()
    leading = names[: names.index("term")] if "term" in names else []
    if len(leading) > 1 and leading[0] == "index" and schema["index"] == pl.get_index_type():
        leading.pop(0)  # This is the default column of `with_row_index`.
    excluded = (*excluded, *WEIGHT_COLUMNS)
    return [name for name in leading if name not in excluded and schema[name] != pl.Object]


def is_count_column(schema: pl.Schema, value: str) -> bool:
    return value == "count" or schema[value].is_integer()


def assert_one_document_per_key(
    table: AnyFrame, keys: Keys, value: str, *, check_duplicate_terms: bool = True
) -> pl.LazyFrame:
    """Return `table` as a query that fails if `keys` would merge the weights of two documents."""
    rows = table.lazy()
    schema = table.collect_schema()
    if is_count_column(schema, value):  # Counts are additive, so documents may be merged.
        return rows
    for name in get_leading_columns(schema, (*keys.names, value)):
        column = select_column(name)
        varies = column.ne_missing(apply_window(column.first(), keys.names))
        message = (
            f"Rows with one value of {list(keys.names)} differ in {name!r}, so they mix several "
            f"documents' weights. Add {name!r} to `by` or `doc`, or drop it if it is not a key."
        )
        rows = rows.filter(~build_assertion(varies, message))
    if value != "weight" or not check_duplicate_terms:
        return rows
    hashes = (select_column(name).hash(seed) for seed, name in enumerate((*keys.names, "term")))
    repeats = (pl.sum_horizontal(hashes).reinterpret(signed=True).sort().diff() == 0).any()
    return rows.filter(~build_assertion(repeats, format_duplicate_weight_message(keys)))


def format_duplicate_weight_message(keys: Keys) -> str:
    return (
        f"A term has two weights under one value of {list(keys.names)}, so the key covers several "
        "documents. Add a column that distinguishes them to `doc` or `by`."
    )
