"""`SearchIndex`: its arguments and result tables."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from polars_tfidf import presets
from polars_tfidf._columns import parse_names, select_columns
from polars_tfidf._execution import collect_query
from polars_tfidf._forks import check_not_forked
from polars_tfidf._input.corpus import Corpus, parse_text_values, read_corpus
from polars_tfidf._io.paths import FileSource, FileTarget, StorageOptions
from polars_tfidf._model.state import ModelConfig
from polars_tfidf._search.document_store import (
    DocumentStore,
    build_named_frame,
    parse_keys,
    select_kept_columns,
)
from polars_tfidf._search.queries import rewrites_queries
from polars_tfidf._search.scorer import Scorer
from polars_tfidf._search.serialization import load_index, save_index
from polars_tfidf._similarity.top_k import check_search_arguments
from polars_tfidf._tokenizers import Tokenizer, Words
from polars_tfidf._typing import AnyFrame, Array, Names, Text, TextValues
from polars_tfidf._validation import (
    check_bool,
    check_positive_integer,
    check_reserved_names,
    get_column_dtype,
    get_schema,
)
from polars_tfidf._weighting.config import Options, WeightingConfig, document_options

_RESULT_COLUMNS = ("query", "score", "rank")
DEFAULT_TOKENIZER = Words(fold=True, cjk_pairs=True, min_length=1, split_identifiers=True)


@document_options
class SearchIndex:
    """Rank documents against queries, by BM25 by default. Needs the `similarity` extra.

    An index is immutable: `add` and `remove` return a new one, and threads may share it.

    Parameters
    ----------
    frame, text, doc, tokenizer
        As for `tfidf`. Queries are read as the documents are, by the same text expression and
        tokenizer. The default for strings is
        `Words(fold=True, cjk_pairs=True, min_length=1, split_identifiers=True)`.
    keep
        Columns that are returned with each hit, and that `filter` can read.
    tf : default BM25(k1=1.5, b=0.75)
    idf : default "lucene"
    norm : default None
        These three are `presets.BM25`; `help(pt.tfidf)` lists the others.
        Pass `**presets.SKLEARN` for cosine TF-IDF.
    log_base : default e
    min_df, max_df : default 1 and 1.0
    max_features : default None
    vocabulary : default None
        As for `tfidf`. Pruning is applied again after each update.

    Examples
    --------
    >>> index = pt.SearchIndex(pl.DataFrame({"text": ["red fox", "old hen"]}))
    >>> index
    SearchIndex(documents=2, terms=4, tf=BM25(k1=1.5, b=0.75), idf='lucene', norm=None)
    """

    def __init__(
        self,
        frame: AnyFrame,
        text: Text = "text",
        *,
        doc: Names | None = None,
        keep: Names | None = None,
        tokenizer: Tokenizer | None = None,
        **options: Unpack[Options],
    ) -> None:
        check_not_forked()
        check_search_arguments(1, None)
        corpus = read_corpus(frame, text, doc, None, tokenizer, reserved=_RESULT_COLUMNS)
        if tokenizer is None and not corpus.tokenizer.reads_lists:
            corpus = replace(corpus, tokenizer=DEFAULT_TOKENIZER)
        weighting = WeightingConfig.from_options({**presets.BM25, **options})
        config = ModelConfig.from_corpus(corpus, text, weighting)
        kept_names = (name for name in parse_names(keep, "keep") if name not in corpus.keys.doc)
        documents = _read_documents(corpus, text, tuple(dict.fromkeys(kept_names)), first_id=0)
        self._documents = documents
        self._scorer = Scorer(documents, config, allow_empty=documents.terms.is_empty())
        self._needs_expression = rewrites_queries(config.text, config.tokenizer)

    @classmethod
    def _from_documents(
        cls, documents: DocumentStore, config: ModelConfig, needs_expression: bool
    ) -> SearchIndex:
        index = cls.__new__(cls)
        # A removal must succeed even if it leaves too few documents for `min_df`.
        scorer = Scorer(documents, config, allow_empty=True)
        vars(index).update(_documents=documents, _scorer=scorer, _needs_expression=needs_expression)
        return index

    def __reduce__(self) -> tuple[object, ...]:
        buffer = io.BytesIO()
        self.save(buffer)
        return partial(SearchIndex.load, text=self._config.text), (buffer.getvalue(),)

    @property
    def _config(self) -> ModelConfig:
        return self._scorer.state.config

    def __repr__(self) -> str:
        config = self._config
        sizes = {"documents": len(self._documents.table), "terms": len(self._scorer.state.table)}
        optional_fields = {
            "doc": list(config.doc or ()),
            "keep": list(self._documents.kept_columns),
            "tokenizer": config.tokenizer != DEFAULT_TOKENIZER and config.tokenizer,
        }
        fields = [*sizes.items(), *config.weighting.describe_options().items()]
        fields += [(name, value) for name, value in optional_fields.items() if value]
        return f"SearchIndex({', '.join(f'{name}={value!r}' for name, value in fields)})"

    def search(
        self,
        queries: TextValues | AnyFrame,
        k: int = 10,
        *,
        text: str | None = None,
        filter: pl.Expr | None = None,
        explain: bool = False,
    ) -> pl.DataFrame:
        """Return the `k` highest-scoring documents for each query. Ties are broken by key.

        There is no query syntax: quotes, AND, OR, `-` and `*` are ordinary text.

        Parameters
        ----------
        queries
            A string, a list or Series of them, or a frame with a query in each row.
        text
            The column of that frame that holds the queries; by default "text".
        filter
            An expression over the key and the kept columns. Only documents for which it is true
            are ranked. It does not change scores.
        explain
            Add `terms`, a list of (term, score) that sums to the score, largest first.

        Returns
        -------
        The columns `query` (its index, from 0), doc..., keep..., `score` and
        `rank`. A frame's other columns replace `query`, and a column of the index that
        has one of their names gets the suffix `_right`. Only positive scores are listed.

        Examples
        --------
        >>> index = pt.SearchIndex(pl.DataFrame({"text": ["red fox", "old hen"]}))
        >>> index.search(["Hen?", "zebra"]).select("query", "doc", "rank").rows()
        [(0, 1, 1)]
        """
        check_not_forked()
        check_positive_integer("k", k)
        if self._needs_expression and self._config.text is None:
            raise ValueError(
                "This index was built on a text expression that also applies to queries, and its "
                "file does not hold it. Pass it when loading: SearchIndex.load(path, text=...)."
            )
        check_bool("explain", explain)
        texts, labels = self._read_queries(queries, text)
        table = self._documents.table
        names = _build_result_names(
            [] if labels is None else labels.columns, table.columns, explain
        )
        mask = None if filter is None else _evaluate_filter(table, filter)

        weights = self._scorer.weigh_queries(texts)
        query, match, score, rank = self._scorer.find_top_k(weights, int(k), mask)
        columns = [query] if labels is None else labels[query].get_columns()
        columns += [*table[match], score, rank]
        columns += [self._scorer.explain(weights, query, match)] if explain else []
        return build_named_frame(columns, names)

    def _read_queries(self, queries: Any, text: Any) -> tuple[pl.Series, pl.DataFrame | None]:
        """Return the query texts, and the other columns if `queries` is a frame that has any."""
        labels = None
        expect_lists = self._config.tokenizer is not None and self._config.tokenizer.reads_lists
        if isinstance(queries, AnyFrame):
            text = "text" if text is None else text
            if not isinstance(text, str):
                raise TypeError(f"With a frame, `text` must be a column name, got {text!r}.")
            get_column_dtype(get_schema(queries), text, "Name the column of queries with text=.")
            frame = queries if isinstance(queries, pl.DataFrame) else collect_query(queries)
            other_names = [name for name in frame.columns if name != text]
            texts = frame.get_column(text)
            labels = frame.select(select_columns(other_names)) if other_names else None
        elif text is not None:
            raise TypeError(f"text={text!r} needs `queries` to be a Polars frame. Omit `text`.")
        else:
            if (
                expect_lists and self._needs_expression
            ):  # The expression splits strings into tokens.
                queries = list(queries) if isinstance(queries, Iterator) else queries
                expect_lists = not any(isinstance(query, str) for query in queries)
            texts = parse_text_values(queries, "queries", expect_lists=expect_lists)
        if expect_lists and texts.dtype in (pl.Null, pl.List(pl.Null)):
            texts = texts.cast(pl.List(self._documents.terms.dtype))
        return texts, labels

    def add(self, frame: AnyFrame, text: Text | None = None) -> SearchIndex:
        """Return a new index with these documents added. An existing key is replaced.

        In an index without keys, they get the next IDs. `text` defaults to that of the index.

        Examples
        --------
        >>> index = pt.SearchIndex(pl.DataFrame({"text": ["red fox"]}))
        >>> index.add(pl.DataFrame({"text": ["old hen"]})).search("hen")["doc"].to_list()
        [1]
        """
        check_not_forked()
        config = self._config
        if (text := config.text if text is None else text) is None:
            raise ValueError(
                "This index was built on an expression, which its file does not hold. "
                "Pass the same expression as text=."
            )
        corpus = read_corpus(frame, text, config.doc, None, config.tokenizer, reserved=())
        if corpus.keys.doc and not config.doc:
            raise ValueError(
                "This index assigns its own IDs, so it would ignore the column 'doc'. "
                "Drop that column, or build the index with doc='doc'."
            )
        added = _read_documents(corpus, text, self._documents.kept_columns, self._documents.next_id)
        if self._needs_expression and config.text is None:
            config = replace(config, text=text)
        return self._from_documents(
            self._documents.add_documents(added), config, self._needs_expression
        )

    def remove(self, keys: Iterable[Any] | AnyFrame | Any) -> SearchIndex:
        """Return a new index without these documents. Unknown keys are ignored.

        `keys` is a key, a list or Series of them, or a frame with the key columns. A key of
        several columns is a tuple. In an index without keys, an ID is never reused.

        Examples
        --------
        >>> index = pt.SearchIndex(pl.DataFrame({"text": ["red fox", "red hen"]}))
        >>> index.remove([0]).search("red")["doc"].to_list()
        [1]
        """
        check_not_forked()
        key_table = parse_keys(keys, self._documents.key_table.schema)
        if (remaining := self._documents.remove_documents(key_table)) is self._documents:
            return self
        return self._from_documents(remaining, self._config, self._needs_expression)

    def save(self, target: FileTarget, *, storage_options: StorageOptions = None) -> None:
        """Write one Parquet file to a path, a URL or an open binary file, as `Model.save` does.

        It holds the keys, kept columns and term counts, and nothing of a removed document.

        Examples
        --------
        >>> pt.SearchIndex(pl.DataFrame({"text": ["red fox"]})).save("index.parquet")
        """
        check_not_forked()
        save_index(self._documents, self._config, self._needs_expression, target, storage_options)

    @classmethod
    def load(
        cls, source: FileSource, *, text: Text | None = None, storage_options: StorageOptions = None
    ) -> SearchIndex:
        """Read what `save` wrote, from a path, a URL, an open binary file or bytes.

        Nothing in the file is executed, so it holds no expression. If the index was built on one,
        pass it again as `text`.

        Examples
        --------
        >>> pt.SearchIndex(pl.DataFrame({"text": ["red fox"]})).save("index.parquet")
        >>> pt.SearchIndex.load("index.parquet").search("fox")["doc"].to_list()
        [0]
        """
        check_not_forked()
        check_search_arguments(1, None)
        documents, config, needs_expression = load_index(source, storage_options)
        if text is not None:
            config = replace(config, text=text)
            if needs_expression and not rewrites_queries(text, config.tokenizer):
                raise ValueError(f"`text` must be the expression of this index, got {text!r}.")
            needs_expression = rewrites_queries(text, config.tokenizer)
        return cls._from_documents(documents, config, needs_expression)


def _read_documents(
    corpus: Corpus, text: Text, keep: tuple[str, ...], first_id: int
) -> DocumentStore:
    """Count the terms of `corpus`, and attach the columns named in `keep`."""
    if not keep:
        return DocumentStore.from_corpus(corpus, first_id)
    frame = corpus.frame
    doc = corpus.keys.doc
    for name in keep:
        get_column_dtype(get_schema(frame), name, "It is named in keep=.")
    check_reserved_names(keep, _RESULT_COLUMNS if doc else (*_RESULT_COLUMNS, "doc"), "kept column")
    if isinstance(frame, pl.LazyFrame):  # A second pass might give other rows.
        names = list(dict.fromkeys([*doc, *keep, *corpus.source_columns]))
        frame = collect_query(frame.select(select_columns(names)))
        corpus = read_corpus(
            frame, text, doc or None, None, corpus.tokenizer, use_row_index=not doc, reserved=()
        )
    kept = select_kept_columns(frame, doc, keep)
    return DocumentStore.from_corpus(corpus, first_id).with_kept_columns(kept, keep)


def _build_result_names(labels: list[str], index_columns: list[str], explain: bool) -> list[str]:
    """Return the result's column names, or raise if two would be equal."""
    names = [*(labels or ["query"]), *(f"{n}_right" if n in labels else n for n in index_columns)]
    names += ["score", "rank", "terms"] if explain else ["score", "rank"]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"The result would have two columns named {duplicates[0]!r}. "
            "Rename that column of the queries or of the indexed frame."
        )
    return names


def _evaluate_filter(table: pl.DataFrame, condition: pl.Expr) -> Array:
    """Return a Boolean mask of the documents for which `condition` is true."""
    if not isinstance(condition, pl.Expr):
        raise TypeError(f"`filter` must be an expression, got {condition!r}.")
    try:
        values = collect_query(table.lazy().select(condition), table)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"`filter` is invalid for the index's columns {table.columns}: {cause}. "
            "It can read the key and the columns named in keep=."
        ) from None
    is_boolean = values.width == 1 and values.dtypes[0] in (pl.Boolean, pl.Null)
    if not is_boolean or len(values) not in (1, len(table)):
        raise ValueError(
            f"`filter` must give one Boolean for each of {len(table)} documents, "
            f"got {len(values)} rows of {values.dtypes}. Compare a column with a value."
        )
    mask = values.to_series().alias("mask")
    mask = mask.cast(pl.Boolean).fill_null(False) if mask.has_nulls() else mask
    return np.broadcast_to(mask.to_numpy(), len(table))
