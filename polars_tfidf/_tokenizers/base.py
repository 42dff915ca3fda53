"""The tokenizer interface and n-gram construction."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, ClassVar, Self

import polars as pl

from polars_tfidf._validation import check_option_names, is_integer

MAX_NGRAM = 32
# Noncharacters are reserved for internal use.
_DELIMITER = "\ufdd0\uffff"
_MATCH_TAG = "\ufdd1\uffff"


@dataclass(frozen=True, kw_only=True, repr=False)
class Tokenizer(ABC):
    """The base of all tokenizers. A subclass must define only `extract_terms`."""

    reads_lists: ClassVar[bool] = False  # Whether the text is a List column instead of a String.
    emits_characters: ClassVar[bool] = False  # Whether terms are character n-grams.
    emits_words: ClassVar[bool] = False  # Whether terms are n-grams of pattern matches.

    ngram_range: tuple[int, int] = (1, 1)

    def __new__(cls, *args: object, **options: object) -> Self:
        check_option_names(options, [field.name for field in fields(cls)], cls.__name__)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        sizes = self.ngram_range
        is_pair = isinstance(sizes, tuple | list) and len(sizes) == 2
        if not (is_pair and all(map(is_integer, sizes)) and 1 <= sizes[0] <= sizes[1] <= MAX_NGRAM):
            raise ValueError(
                f"`ngram_range` must be (low, high) with 1 <= low <= high <= {MAX_NGRAM}, "
                f"such as (1, 2), got {sizes!r}."
            )
        self._set_field("ngram_range", (int(sizes[0]), int(sizes[1])))

    def __repr__(self) -> str:
        arguments = []
        for field in fields(self):
            if (value := getattr(self, field.name)) != field.default and field.repr:
                is_long = field.name == "stop_words" and isinstance(value, tuple) and len(value) > 5
                value = dict(value) if field.name == "replace" else value
                arguments.append(
                    f"{field.name}={f'<{len(value)} words>' if is_long else repr(value)}"
                )
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def has_same_options(self, other: object) -> bool:
        """Compare all but the version fields, in which a loaded tokenizer can differ."""
        get_options = attrgetter(*(field.name for field in fields(self) if field.repr))
        return type(other) is type(self) and get_options(self) == get_options(other)

    def _set_field(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def ngram_sizes(self) -> range:
        return range(self.ngram_range[0], self.ngram_range[1] + 1)

    def preprocess_text(self, text: pl.Expr) -> pl.Expr:
        """Apply the steps that need the original text. They run once, before `normalize_text`."""
        return text

    def normalize_text(self, text: pl.Expr) -> pl.Expr:
        """Apply case and accent normalization to `text`."""
        return text

    @abstractmethod
    def extract_terms(self, text: pl.Expr) -> pl.Expr:
        """Return a List(String) of the n-grams of normalized `text`, none null or empty."""

    def get_text_dtype(self, dtype: pl.DataType) -> pl.DataType:
        """Return the dtype to which a text column of `dtype` is cast."""
        return pl.String()

    def can_emit(self, term: pl.Expr) -> pl.Expr:
        """Return False for each string `term` that no text can produce."""
        return term.is_not_null()

    def normalize_vocabulary(self, term: pl.Expr) -> pl.Expr:
        """Apply to a user's `term` the normalization that leaves its appearance unchanged."""
        return term

    def stem_term(self, term: pl.Expr) -> pl.Expr:
        """Stem each word of `term`."""
        return term

    @property
    def stemmer_name(self) -> str | None:
        return getattr(self, "stemmer", None)

    @property
    def term_validator(self) -> Tokenizer:
        """The tokenizer whose `can_emit` accepts every term that this one has counted."""
        return self

    def extract_surface_forms(self, text: pl.Expr) -> pl.Expr | None:
        """Return a list parallel to `extract_terms`, or None if each term is its surface form."""
        return None

    def _has_min_tokens(self, term: pl.Expr) -> pl.Expr:
        return term.str.count_matches(" ", literal=True) >= self.ngram_range[0] - 1

    def _is_ngram(self, term: pl.Expr) -> pl.Expr:
        return term.str.contains(" ", literal=True) & (self.ngram_range[1] > 1)


def build_ngrams(items: pl.Expr, sizes: range, separator: str) -> pl.Expr:
    """Return the n-grams of each list of strings, ordered by start position."""
    if sizes[-1] == 1:
        return items
    shifted = [pl.element().shift(-i) for i in range(sizes[-1])]
    joined = [pl.concat_str(shifted[:n], separator=separator) for n in sizes]
    terms = pl.concat_arr(joined).explode() if len(joined) > 1 else joined[0]
    return items.list.eval(terms).list.drop_nulls()


def mask_text(condition: pl.Expr, text: pl.Expr) -> pl.Expr:
    """Return `text` if `condition`, else "". A regex would still scan the bytes under a null."""
    return pl.when(condition).then(text).otherwise(pl.lit(""))


def bind_once(value: pl.Expr, transform: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Return `transform(value)`, with `value` planned and evaluated only once."""
    fields = pl.struct(value=value).struct.with_fields(result=transform(pl.field("value")))
    return fields.struct.field("result")


def map_matches(text: pl.Expr, pattern: str, transform: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Replace each match of `pattern` in `text` with the result of `transform`."""
    delimited = text.str.replace_all(pattern, f"{_DELIMITER}{_MATCH_TAG}${{0}}{_DELIMITER}")
    is_match = pl.element().str.starts_with(_MATCH_TAG)
    match = mask_text(is_match, pl.element()).str.strip_prefix(_MATCH_TAG)
    segment = pl.when(is_match).then(transform(match)).otherwise(pl.element())
    return delimited.str.split(_DELIMITER).list.eval(segment).list.join("")
