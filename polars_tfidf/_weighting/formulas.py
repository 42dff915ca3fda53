"""Term frequency, inverse document frequency and norms, as expressions over a counts table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from polars_tfidf._assertions import attach_assertion
from polars_tfidf._columns import apply_window, select_column, select_columns
from polars_tfidf._typing import Names
from polars_tfidf._validation import check_choice, check_number


@dataclass(frozen=True)
class BM25:
    """BM25 term frequency: `k1` controls saturation, and `b` document length normalization.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["red red"]})
    >>> pt.tfidf(frame, tf=pt.BM25(k1=2), idf=None, norm=None)["weight"].to_list()
    [0.5]
    """

    k1: float = 1.5
    b: float = 0.75

    def __post_init__(self) -> None:
        _validate_and_cast_fields(self, k1=(0, 1e9), b=(0, 1))


@dataclass(frozen=True)
class Pivoted:
    """Pivoted normalization: divide by `(1 - slope) * pivot + slope * U`, for U distinct terms.

    `pivot` defaults to the mean U of the corpus.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["red fox"]})
    >>> pt.tfidf(frame, norm=pt.Pivoted(slope=0.5, pivot=6))["weight"].to_list()
    [0.25, 0.25]
    """

    slope: float = 0.25
    pivot: float | None = None

    def __post_init__(self) -> None:
        _validate_and_cast_fields(self, slope=(0, 1))
        if self.pivot is not None:
            _validate_and_cast_fields(self, pivot=(1e-9, 1e18))


Tf = (
    Literal["raw", "binary", "sublinear", "frequency", "log1p", "max", "augmented", "log_average"]
    | BM25
)
Idf = (
    Literal["smooth", "unsmoothed", "classic", "shifted", "add_one", "log1p", "max"]
    | Literal["probabilistic", "lucene", "robertson"]
    | None
)
Norm = Literal["l2", "l1", "max"] | Pivoted | None
type LogFunction = Callable[[pl.Expr], pl.Expr]


class Sizes(NamedTuple):
    """Document size statistics for the formulas. Each defaults to the column of its name.

    Examples
    --------
    >>> counts = pl.DataFrame({"count": [1], "words": [4]})
    >>> sizes = pt.expr.Sizes(length=pl.col("words"))
    >>> counts.select(pt.expr.tf("frequency", sizes=sizes)).item()
    0.25
    """

    length: pl.Expr = pl.col("length")  # The document's token count.
    distinct: pl.Expr = pl.col("distinct")  # Its number of distinct terms.
    largest: pl.Expr = pl.col("largest")  # Its largest term count.
    mean_length: pl.Expr = pl.col("mean_length")
    mean_distinct: pl.Expr = pl.col("mean_distinct")


# The comments name each formula's source; docs/formulas.md has the references.
_TF: frozendict[str, Callable[[pl.Expr, Sizes, LogFunction], pl.Expr]] = frozendict(
    raw=lambda count, size, log: count,  # SMART n
    binary=lambda count, size, log: count.sign(),  # SMART b
    sublinear=lambda count, size, log: 1 + log(count),  # SMART l
    frequency=lambda count, size, log: count / size.length,  # NLTK
    log1p=lambda count, size, log: log(1 + count),  # Kosnac
    max=lambda count, size, log: count / size.largest,  # "augmented" without the offset
    augmented=lambda count, size, log: 0.5 + 0.5 * count / size.largest,  # SMART a
    log_average=lambda count, size, log: (  # SMART L
        (1 + log(count)) / (1 + log(size.length / size.distinct)).replace(0, 1)
    ),
)

type _IdfFormula = Callable[[pl.Expr, pl.Expr, pl.Expr, LogFunction], pl.Expr]
_IDF: frozendict[str | None, _IdfFormula] = frozendict(
    {
        "smooth": lambda n, df, max_df, log: log((1 + n) / (1 + df)) + 1,  # scikit-learn
        "unsmoothed": lambda n, df, max_df, log: log(n / df) + 1,  # scikit-learn
        "classic": lambda n, df, max_df, log: log(n / df),  # SMART f
        "shifted": lambda n, df, max_df, log: log(n / (1 + df)),  # The textbook idf
        "add_one": lambda n, df, max_df, log: log((1 + n) / (1 + df)),  # Spark
        "log1p": lambda n, df, max_df, log: log(1 + n / df),  # As in BERTopic
        "max": lambda n, df, max_df, log: log(max_df / (1 + df)),  # Kosnac
        "probabilistic": lambda n, df, max_df, log: log((n - df) / df).clip(0),  # SMART p
        "lucene": lambda n, df, max_df, log: log(1 + (n - df + 0.5) / (df + 0.5)),  # bm25s
        "robertson": lambda n, df, max_df, log: log((n - df + 0.5) / (df + 0.5)).clip(0),  # bm25s
        None: lambda n, df, max_df, log: df * 0 + 1,  # SMART n
    }
)

_NORM: frozendict[str | None, Callable[[pl.Expr], pl.Expr]] = frozendict(
    {
        "l2": lambda weight: (weight * weight).sum().sqrt(),  # scikit-learn
        "l1": lambda weight: weight.abs().sum(),  # scikit-learn
        "max": lambda weight: weight.abs().max(),  # scikit-learn
        None: lambda weight: pl.lit(1.0),
    }
)

DOCUMENT_SIZES: frozendict[str, Callable[[pl.Expr], pl.Expr]] = frozendict(
    length=lambda count: cast_to_float(count).sum(),
    distinct=lambda count: (count > 0).sum(),
    largest=lambda count: cast_to_float(count).max(),
)


def tf(
    scheme: Tf = "raw",
    *,
    count: str | pl.Expr = "count",
    doc: Names = "doc",
    by: Names | None = None,
    log_base: float = math.e,
    sizes: Sizes | None = None,
) -> pl.Expr:
    """Compute term frequency: the count, scaled by `scheme`. A count of 0 gives 0.

    Document lengths are windows over `doc` and `by`, unless `sizes` supplies them.

    Examples
    --------
    >>> counts = pl.DataFrame({"doc": [0, 0], "count": [1, 3]})
    >>> counts.select(pt.expr.tf("frequency"))["tf"].to_list()
    [0.25, 0.75]
    """
    c = cast_to_float(count)
    log = _build_logarithm(log_base)
    size = sizes or _build_size_windows(count, doc, by)
    if isinstance(scheme, BM25):
        # As in bm25s, without the factor k1 + 1, which changes no ranking.
        scaled = c / (c + scheme.k1 * (1 - scheme.b + scheme.b * size.length / size.mean_length))
    else:
        check_choice("tf", scheme, _TF, also=" or pt.BM25()")
        scaled = _TF[scheme](c, size, log)
    return (scaled if scheme == "raw" else pl.when(c > 0).then(scaled).otherwise(0)).alias("tf")


def df(
    *,
    term: str = "term",
    count: str | pl.Expr | None = "count",
    doc: Names | None = None,
    by: Names | None = None,
) -> pl.Expr:
    """Compute document frequency: the number of distinct values of `doc` that have the term.

    If `doc` is None, the key is the column "doc". If that is absent, each row is a document.
    Rows with a count of 0 are ignored, and a null term gets null. With `count=None` and no
    `doc`, every row counts, which is faster, and the result is UInt32 instead of Int64.

    Examples
    --------
    >>> counts = pl.DataFrame({"term": ["red", "fox", "red", None], "count": [1, 1, 3, 0]})
    >>> counts.select(pt.expr.df())["df"].to_list()
    [2, 1, 2, None]
    """
    has_term = select_column(term).is_not_null()
    key = [_select_optional("doc")] if doc is None else select_columns(doc)
    if count is None and doc is None:
        frequency = apply_window(pl.len(), by, term).cast(pl.UInt32)
    else:
        occurs = has_term if count is None else _parse_expression(count) > 0
        is_first = _is_first_distinct(occurs, select_column(term), *select_columns(by), *key)
        is_first = is_first | ~_has_column("doc") if doc is None else is_first
        frequency = broadcast_aggregation(pl.Expr.sum, [occurs & is_first], by, term).cast(pl.Int64)
    return pl.when(has_term).then(frequency).alias("df")


def n_docs(*, doc: Names = "doc", by: Names | None = None) -> pl.Expr:
    """Count N, the number of distinct documents in the corpus or in each `by` group.

    Examples
    --------
    >>> pl.DataFrame({"doc": [7, 7, None]}).select(pt.expr.n_docs()).item()
    2
    """
    document_count = _is_first_distinct(*select_columns(doc)).sum()
    return apply_window(document_count, by).cast(pl.Int64).alias("n_docs")


_document_frequency = df  # The parameter `df` of `idf` shadows the function.


def idf(
    scheme: Idf = "smooth",
    *,
    df: str | pl.Expr | None = None,
    n: str | pl.Expr | None = None,
    largest_df: str | pl.Expr | None = None,
    doc: Names | None = None,
    by: Names | None = None,
    log_base: float = math.e,
) -> pl.Expr:
    """Compute inverse document frequency. Omitted inputs are window expressions over `by`.

    Examples
    --------
    >>> stats = pl.DataFrame({"df": [1, 100]})
    >>> stats.select(pt.expr.idf("classic", df="df", n=pl.lit(100), log_base=10))["idf"].to_list()
    [2.0, 0.0]
    """
    check_choice("idf", scheme, _IDF)
    frequency = cast_to_float(_document_frequency(doc=doc, by=by) if df is None else df)
    document_count = cast_to_float(
        n_docs(doc="doc" if doc is None else doc, by=by) if n is None else n
    )
    if largest_df is None:
        largest = broadcast_aggregation(pl.Expr.max, [frequency], by)
    else:
        largest = cast_to_float(largest_df)
    return _IDF[scheme](document_count, frequency, largest, _build_logarithm(log_base)).alias("idf")


def magnitude(weight: str | pl.Expr, norm: Norm = "l2", *, sizes: Sizes | None = None) -> pl.Expr:
    """Aggregate a document's weights into the divisor of `norm`, which is never 0.

    Examples
    --------
    >>> weights = pl.DataFrame({"doc": [0, 0], "weight": [3, 4]})
    >>> weights.group_by("doc").agg(pt.expr.magnitude("weight")).rows()
    [(0, 5.0)]
    """
    if isinstance(norm, Pivoted):
        # Singhal, Buckley and Mitra (1996), as in gensim's SMART u.
        sizes = sizes or Sizes()
        pivot = sizes.mean_distinct.first() if norm.pivot is None else norm.pivot
        # With a model, the mean is null for a document whose terms are all out of vocabulary.
        divisor = ((1 - norm.slope) * pivot + norm.slope * sizes.distinct.first()).fill_null(1)
    else:
        check_choice("norm", norm, _NORM, also=" or pt.Pivoted()")
        divisor = _NORM[norm](cast_to_float(weight))
    return divisor.replace(0, 1).alias("magnitude")


def normalize(
    weight: str | pl.Expr = "weight",
    norm: Norm = "l2",
    *,
    count: str | pl.Expr = "count",
    doc: Names = "doc",
    by: Names | None = None,
) -> pl.Expr:
    """Scale each document's weights by `norm`. Zeros stay zero, and a null becomes zero.

    Examples
    --------
    >>> weights = pl.DataFrame({"doc": [0, 0, 1], "weight": [1, 3, 0]})
    >>> weights.select(pt.expr.normalize("weight", "l1"))["weight"].to_list()
    [0.25, 0.75, 0.0]
    """

    def aggregate(weight: pl.Expr, *sizes: pl.Expr) -> pl.Expr:
        return magnitude(weight, norm, sizes=Sizes(*sizes))

    sizes = _build_size_windows(count, doc, by) if isinstance(norm, Pivoted) else ()
    divisor = broadcast_aggregation(aggregate, [cast_to_float(weight), *sizes], by, doc)
    scaled = cast_to_float(weight) / divisor
    scaled = scaled if norm is None else _assert_unique_terms(scaled, by, doc)
    return scaled.fill_null(0).alias("weight")


def broadcast_aggregation(
    aggregate: Callable[..., pl.Expr], values: list[pl.Expr], *keys: Names | None
) -> pl.Expr:
    """Return `aggregate(*values).over(keys)`, with nested windows evaluated on the whole table.

    A plain `over` evaluates them per group: an idf inside a norm would be computed per document.
    """
    if not (key_columns := select_columns(*keys)):
        return aggregate(*values)
    fields = [pl.element().struct.field(str(i)) for i in range(len(values) + len(key_columns))]
    window = aggregate(*fields[: len(values)]).over(fields[len(values) :])
    return _pack_struct(*values, *key_columns).implode().list.eval(window).explode()


def cast_to_float(value: str | pl.Expr) -> pl.Expr:
    """Cast to Float64: narrow integers overflow in sums and squares, and Float32 is imprecise."""
    return _parse_expression(value).cast(pl.Float64)


def _build_size_windows(count: str | pl.Expr, doc: Names, by: Names | None) -> Sizes:
    """Return the document sizes as windows over `by` and `doc`, and their means over `by`."""

    def broadcast(size: str, *keys: Names) -> pl.Expr:
        return broadcast_aggregation(DOCUMENT_SIZES[size], [_parse_expression(count)], by, *keys)

    return Sizes(
        length=broadcast("length", doc),
        distinct=_assert_unique_terms(broadcast("distinct", doc), by, doc),
        largest=_assert_unique_terms(broadcast("largest", doc), by, doc),
        mean_length=broadcast("length") / n_docs(doc=doc, by=by),
        mean_distinct=broadcast("distinct") / n_docs(doc=doc, by=by),
    )


def _assert_unique_terms(value: pl.Expr, by: Names | None, doc: Names) -> pl.Expr:
    """Return `value`, with an assertion that no term has two rows in one document."""
    is_duplicate = ~_is_first_distinct(_select_optional("term"), *select_columns(by, doc))
    has_term = pl.any_horizontal(False, _select_optional("term").is_not_null())
    message = (
        f"A term has multiple rows for one value of doc={doc!r}. Sum them first: "
        'group_by(*keys, "term").agg(pl.col("count").sum()).'
    )
    return attach_assertion(value, is_duplicate & has_term, message)


def _pack_struct(*values: pl.Expr) -> pl.Expr:
    return pl.struct(value.alias(str(i)) for i, value in enumerate(values))


def _is_first_distinct(*values: pl.Expr) -> pl.Expr:
    return _pack_struct(*values).is_first_distinct()


def _select_optional(name: str) -> pl.Expr:
    """Select the column `name`, or no column if the table lacks it."""
    return pl.selectors.by_name(name, require_all=False).as_expr()


def _has_column(name: str) -> pl.Expr:
    """Return whether the table has the column `name`. An empty selector leaves only False."""
    return pl.any_horizontal(False, _select_optional(name).is_null() | True)


def _parse_expression(value: str | pl.Expr) -> pl.Expr:
    return select_column(value) if isinstance(value, str) else value


def _validate_and_cast_fields(scheme: BM25 | Pivoted, **ranges: tuple[float, float]) -> None:
    """Check each field against its inclusive range, and convert it to a Python float."""
    for name, (low, high) in ranges.items():
        check_number(name, getattr(scheme, name), low, high)
        # Arithmetic between a NumPy scalar and an expression would become a Python UDF.
        object.__setattr__(scheme, name, float(getattr(scheme, name)))


def _build_logarithm(base: float) -> LogFunction:
    check_number("log_base", base, 1.001, 1e9)
    return lambda value: value.log(float(base))
