"""Selection of a model's terms from statistics, and lookup of their codes and statistics."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from polars_tfidf._columns import (
    CODE,
    CORPUS_COLUMNS,
    COUNT,
    DF,
    HAS_CODE,
    HAS_TERM,
    ROW,
    TERM,
    N,
    apply_window,
)
from polars_tfidf._execution import TermCounts, TermEncoder, collect_query
from polars_tfidf._frame_ops import add_first_row_index, join_left, sort_rows
from polars_tfidf._input.keys import Keys
from polars_tfidf._input.terms import check_unseen_terms, get_common_dtype, get_widest_dtype
from polars_tfidf._tokenizers import Tokenizer
from polars_tfidf._weighting import formulas
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.pruning import is_term_kept, resolve_df_limit
from polars_tfidf._weighting.statistics import add_corpus_columns

_GROUPED_TERM = pl.concat_str("group", TERM, separator=" ", ignore_nulls=True)


def select_terms(
    statistics: pl.DataFrame,
    groups: Sequence[str],
    weighting: WeightingConfig,
    tokenizer: Tokenizer | None,
    *,
    sort: bool,
) -> pl.DataFrame:
    """Return the group aliases, `term`, `df` and corpus columns, in matrix column order."""
    rows = add_corpus_columns(statistics.lazy(), groups)
    kept = rows.filter(HAS_TERM).filter(is_term_kept(weighting, groups, tokenizer))
    if (fixed := weighting.vocabulary) is None:
        kept = sort_rows(kept, *groups, "term") if sort else kept
    else:  # Every group gets every term of a fixed vocabulary, even with df 0.
        check_unseen_terms(fixed.filter(~fixed.is_in(statistics["term"].implode())), tokenizer)
        corpora = rows.select(*groups, *CORPUS_COLUMNS).unique([*groups, "n"]).sort(*groups, "n")
        terms = corpora.join(fixed.to_frame().lazy(), how="cross", maintain_order="left_right")
        kept = join_left(terms, kept.select(*groups, TERM, DF), [*groups, "term"])
    table = collect_query(kept.select(*groups, TERM, DF.fill_null(0), *CORPUS_COLUMNS))

    if len(unseen := table.filter(~weighting.idf_formula.is_finite())):
        raise ValueError(
            f"No document{' of one group' if groups else ''} has the vocabulary term "
            f"{unseen['term'][0]!r}, so its {weighting.idf} idf is infinite. "
            'Remove it from `vocabulary`, or use idf="smooth".'
        )
    return table


class Vocabulary:
    """A model's statistics by term code, which is a row index of the `select_terms` table.

    Expressions are built once and embed the table, so the cost of a call is independent of it.
    """

    def __init__(
        self, table: pl.DataFrame, by: tuple[str, ...], weighting: WeightingConfig
    ) -> None:
        self._table = table.with_columns(weighting.idf_formula).rechunk()
        self._keys = Keys(by)
        self._schema = table.schema
        by_code = {column.name: pl.lit(column).gather(CODE) for column in self._table}
        self._term = by_code["term"]
        self.idf = by_code["idf"]
        self._statistics = [by_code[name] for name in ("df", *weighting.mean_columns)]

    def get_encoder(self, term_dtype: pl.DataType) -> TermEncoder | None:
        """Check `term_dtype`, and return an encoder if a code depends on the term alone."""
        self._cast_to_common_dtype(TERM, term_dtype)
        return self._encoder if self._schema["term"] == pl.String and not self._keys.by else None

    def decode_terms(self, counts: TermCounts) -> pl.Expr:
        """Return the expression that decodes `code` in the weights of `counts`."""
        return self._term

    def attach_statistics(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame:
        return self.encode_terms(rows, counts).with_columns(self._statistics)

    def prune_terms(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame:
        if counts.encoder.is_fixed and counts.encoder.unknown_code is None:
            return rows
        return counts.strategy.drop_null_terms(rows.with_columns(COUNT * HAS_CODE))

    def encode_terms(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame:
        """Replace each code with the model's code, or null if the group lacks the term."""
        if (unknown_code := counts.encoder.unknown_code) is not None:
            return rows.with_columns(pl.when(CODE.ne(unknown_code)).then(CODE))
        if counts.encoder.is_fixed:
            return rows
        term = self._cast_to_common_dtype(counts.encoder.decoded_term, counts.term_dtype)
        rows = rows.with_columns(term, group=pl.lit(0, pl.UInt32)).drop("code")
        if groups := self._keys.group_aliases:
            columns = zip(self._keys.by, groups, counts.keys.dtypes, strict=False)
            keys = {
                f"by_{alias}": self._cast_to_common_dtype(pl.col(alias), dtype, name, alias)
                for name, alias, dtype in columns
            }
            rows = rows.drop("group").with_columns(**keys)
            rows = join_left(rows, self._groups.lazy(), list(keys)).drop(keys)
            rows = rows.with_columns(pl.col("group").fill_null(len(self._table)))
        if self._schema["term"] == pl.String:
            return self._encoder.encode(rows.with_columns(term=self._lookup_key))
        return join_left(rows, self._entries.lazy(), ["group", "term"]).drop("term")

    def _cast_to_common_dtype(
        self, value: pl.Expr, dtype: pl.DataType, name: str = "term", alias: str = "term"
    ) -> pl.Expr:
        """Cast `value`, of `dtype`, for comparison with the model's column `alias`."""
        subject = f"{name!r} in the model and in this frame"
        return value.cast(get_common_dtype(self._schema[alias], dtype, subject))

    @property
    def _lookup_key(self) -> pl.Expr:
        return _GROUPED_TERM if self._keys.by else TERM

    @cached_property
    def _entries(self) -> pl.DataFrame:
        """`term`, `group` and `code`. A group's ID is its first code; if unseen, the row count."""
        rows = self._table.lazy().with_columns(one=0)
        rows = add_first_row_index(rows, group=self._keys.group_aliases or ["one"])
        term = TERM.cast(get_widest_dtype(self._schema["term"]))
        return collect_query(rows.select(term, "group", code=ROW))

    @cached_property
    def _groups(self) -> pl.DataFrame:
        aliases = self._keys.group_aliases
        keys = {f"by_{a}": pl.col(a).cast(get_widest_dtype(self._schema[a])) for a in aliases}
        return self._table.select(**keys, group=self._entries["group"]).unique("group")

    @cached_property
    def _encoder(self) -> TermEncoder:
        entries = self._entries if self._keys.by else self._table
        return TermEncoder.from_terms(entries.select(self._lookup_key).to_series())


class OpenVocabulary(Vocabulary):
    """A vocabulary that keeps an out-of-vocabulary term, with df 0 and the idf of df 1.

    A group that is not in `table` has only such terms, and the statistics of the whole fit.
    """

    def __init__(
        self,
        table: pl.DataFrame,
        by: tuple[str, ...],
        weighting: WeightingConfig,
        n_docs: int | None,
    ) -> None:
        groups = Keys(by).group_aliases
        _check_pruned_terms_are_rare(table, groups, weighting)
        super().__init__(table.with_columns(DF.clip(1)), by, weighting)
        corpora = table.select(weighting.corpus_columns)
        if groups:
            pooled = _pool_corpus_statistics(table, groups, n_docs).select(corpora.columns)
            corpora = pl.concat([corpora, pooled.cast(corpora.schema)], rechunk=True)
        df = pl.when(HAS_CODE).then(pl.lit(self._table["df"]).gather("model_code").fill_null(0))
        self._statistics = [df.alias("df"), *(pl.lit(values).gather("group") for values in corpora)]
        self.idf = formulas.idf(
            weighting.idf, df=DF.clip(1), n=N, largest_df="largest_df", log_base=weighting.log_base
        )

    def get_encoder(self, term_dtype: pl.DataType) -> None:
        self._cast_to_common_dtype(TERM, term_dtype)

    def decode_terms(self, counts: TermCounts) -> pl.Expr:
        return counts.encoder.decoded_term

    def attach_statistics(self, rows: pl.LazyFrame, counts: TermCounts) -> pl.LazyFrame:
        rows = self.encode_terms(rows.with_columns(input_code=CODE), counts)
        rows = rows.with_columns(model_code=CODE, code="input_code")
        return rows.with_columns(self._statistics).drop("input_code", "model_code")


def _pool_corpus_statistics(
    table: pl.DataFrame, groups: Sequence[str], n_docs: int | None
) -> pl.DataFrame:
    """Return one row of corpus columns, pooled over all groups. `n_docs` is None in format 1."""
    corpora = table.unique(groups, maintain_order=True)
    n_docs = n_docs or int(corpora["n"].sum())
    largest_df = table.group_by(TERM).agg(DF.sum())["df"].max()
    return corpora.select(
        (pl.col("mean_length", "mean_distinct") * N).sum() / n_docs,
        pl.max_horizontal(pl.col("largest_df").max(), pl.lit(largest_df)),
        n=pl.lit(n_docs),
    )


def _check_pruned_terms_are_rare(
    table: pl.DataFrame, groups: Sequence[str], weighting: WeightingConfig
) -> None:
    """Raise if the fit can have pruned a term with df above 1, which would look like a new one."""
    min_documents = resolve_df_limit(weighting.min_df)
    max_documents = resolve_df_limit(weighting.max_df)
    largest_df = pl.col("largest_df")
    pruned_df_sum = (pl.col("mean_distinct") * N).round() - apply_window(DF.sum(), groups)
    is_possible = (pruned_df_sum > 1) & (largest_df > 1)
    is_full = apply_window(HAS_TERM.sum(), groups) >= float(weighting.max_features or "inf")
    # Format 1 does not record a vocabulary, so there it shows as pruning without another cause.
    lacks_top_term = HAS_TERM & (apply_window(DF.max(), groups) < largest_df)
    is_unexplained = (min_documents <= 1) | lacks_top_term
    causes = {
        f"max_df={weighting.max_df}": largest_df > max_documents,
        f"min_df={weighting.min_df}": is_possible & (min_documents > 2),
        f"max_features={weighting.max_features}": is_possible & is_full,
    }
    if weighting.vocabulary is not None:  # It overrides the other options.
        causes = {"vocabulary": pl.lit(True)}
    causes.setdefault("vocabulary", is_possible & is_unexplained)
    flags = table.lazy().select(cause.any().alias(option) for option, cause in causes.items())
    for option in (column.name for column in collect_query(flags, table) if column.item()):
        raise ValueError(
            f"This model was fitted with {option}, so it may have pruned common terms, which "
            "would now be weighed as rare ones. Fit without max_df, max_features and vocabulary, "
            "and with min_df=2 at most. Drop common words as stop words."
        )
