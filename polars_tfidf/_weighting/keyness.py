"""Keyness: how strongly a term distinguishes a group of documents."""

from typing import Literal, NamedTuple

import polars as pl

from polars_tfidf._assertions import attach_assertion
from polars_tfidf._columns import HAS_TERM, select_columns
from polars_tfidf._typing import Names
from polars_tfidf._validation import check_choice
from polars_tfidf._weighting.formulas import broadcast_aggregation, cast_to_float, n_docs

Keyness = Literal["log_odds", "log_likelihood", "ctfidf"]


def keyness(
    method: Keyness = "log_odds",
    *,
    count: str | pl.Expr = "count",
    doc: Names = "doc",
    by: Names | None = None,
) -> pl.Expr:
    """Score how strongly a term distinguishes its `doc`, as `distinctive_terms` does.

    `doc` may name a whole group, such as a label. Rows that share `doc` and `term` are summed,
    and each gets the score of the sum. A null term scores 0.

    Examples
    --------
    >>> counts = pl.DataFrame({"doc": [0, 0, 1, 1], "term": [*"abab"], "count": [9, 1, 1, 9]})
    >>> counts.select(pt.expr.keyness("log_likelihood").round(1))["score"].to_list()
    [14.7, -14.7, -14.7, 14.7]
    """
    check_choice("method", method, _KEYNESS)
    if not select_columns(doc):
        raise ValueError("`doc` is empty. Pass at least one column name.")
    message = "`count` must be non-null and between 0 and 1e100. Correct or drop the other rows."
    c = cast_to_float(count)
    c = attach_assertion(c, ~c.is_between(0, 1e100).fill_null(False), message) * HAS_TERM
    levels: list[list[Names]] = [[doc, "term"], [doc], ["term"], []]
    sums = [broadcast_aggregation(pl.Expr.sum, [c], by, *keys) for keys in levels]
    sums += [n_docs(doc=doc, by=by)] if method == "ctfidf" else []
    # The formulas reference each sum repeatedly. As a struct field, it is computed once.
    packed = pl.struct(map(pl.Expr.alias, sums, _Counts._fields, strict=False))
    score = _KEYNESS[method](_Counts(*map(pl.field, _Counts._fields)))
    return packed.struct.with_fields(score=score).struct.field("score")


class _Counts(NamedTuple):
    """The contingency counts of a term and a group."""

    c: pl.Expr  # The term's count in the group.
    length: pl.Expr  # The group's token count.
    total: pl.Expr  # The term's count in the corpus.
    tokens: pl.Expr  # The corpus's token count.
    groups: pl.Expr  # The number of groups, including empty ones.

    def mask_degenerate(self, score: pl.Expr) -> pl.Expr:
        """Return `score`, or 0 where the group or the term has none or all of the tokens."""
        limit = self.tokens * (1 - 1e-12)  # Float sums differ in their last bits.
        is_valid = (margin.is_between(0, limit, "none") for margin in (self.length, self.total))
        return pl.when(*is_valid).then(score).otherwise(0)


def _score_log_odds(n: _Counts) -> pl.Expr:
    """Return the z-score of Monroe, Colaresi and Quinn (2008), one-vs-rest as in FightingWords.

    The prior is the whole corpus, as in tidylo. A weaker prior favors common words such as "said".
    """
    inside = n.c + n.total
    outside = (n.total - n.c) + n.total
    odds_inside = inside / (n.length + n.tokens - inside)
    odds_outside = outside / (n.tokens - n.length + n.tokens - outside)
    return n.mask_degenerate((odds_inside / odds_outside).log() / (1 / inside + 1 / outside).sqrt())


def _score_log_likelihood(n: _Counts) -> pl.Expr:
    """Return the G² of Dunning (1993) over all four cells, as in SciPy, signed as in quanteda."""

    def score_cell(row_total: pl.Expr, column_total: pl.Expr, excess: pl.Expr) -> pl.Expr:
        # log1p keeps the precision that log(observed / expected) loses in a large corpus.
        expected = row_total * column_total / n.tokens
        value = (expected + excess) * (excess / expected).log1p()
        return pl.when(value.is_finite()).then(value).otherwise(0)  # An empty cell adds 0.

    other_groups = n.tokens - n.length
    other_terms = n.tokens - n.total
    excess = n.c - n.length * n.total / n.tokens
    inside = score_cell(n.length, n.total, excess) + score_cell(n.length, other_terms, -excess)
    outside = score_cell(other_groups, n.total, -excess)
    outside += score_cell(other_groups, other_terms, excess)
    return n.mask_degenerate(2 * (inside + outside).abs() * excess.sign())


def _score_ctfidf(n: _Counts) -> pl.Expr:
    """Return c-TF-IDF as in BERTopic, except that the floored mean length is at least 1."""
    mean_length = (n.tokens / n.groups).floor().clip(1)
    return pl.when(n.c > 0).then(n.c / n.length * (mean_length / n.total).log1p()).otherwise(0)


_KEYNESS = frozendict(
    log_odds=_score_log_odds, log_likelihood=_score_log_likelihood, ctfidf=_score_ctfidf
)
