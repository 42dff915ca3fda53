"""The occurrences of candidate keywords, and the weight that each adds to its count."""

from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from polars_tfidf._columns import CODE, DOC, HAS_CODE, TERM, TEXT
from polars_tfidf._execution import ExecutionStrategy
from polars_tfidf._frame_ops import apply_expressions, is_run_start
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._tokenizers import Phrases, Tokenizer
from polars_tfidf._tokenizers.english import NON_NOUN_SUFFIX

# An occurrence's weight is the product of a factor for each end and one for its kind.
_UNLIKELY = 0.4  # An end within a phrase or next to a verb, or a last word that is no noun.
_NAME_END = 0.8  # A capitalized word next to a lowercase one.
_BEFORE_LINKER = 0.7
_BEFORE_PUNCTUATION = 1.25
_NAME = 1.5  # All words but linkers are capitalized.
_PARTIAL_NAME = 0.3  # In English, it ends with a capitalized word, and is not a name.
_MODIFIER = 0.4  # In English, it is one word that another follows, and is not a name.
_LINKED = 0.7  # It has a linker, and is not a name.
_MIN_FRAGMENT_WEIGHT = 0.2  # For an occurrence that is not a term of the tokenizer.
_MIN_NAME_WEIGHT = 0.9  # Only a whole name reaches it without being a term.
_MIN_CHUNK_WEIGHT = 0.15  # For a term that is part of a phrase longer than `max_words`.

# The gap markers of `Phrases.mark_gaps`, with the factors of the words before and after them.
_GAP_FACTORS = frozendict(
    {
        "||": (1.0, 1.0),
        "|<": (1.0, _UNLIKELY),
        ">|": (_UNLIKELY, 1.0),
        "><": (_UNLIKELY, _UNLIKELY),
        "!!": (_BEFORE_PUNCTUATION, 1.0),
        "": (1.0, 1.0),  # From a text without tokens.
    }
)

_INDEX = pl.row_index()
_LENGTH = pl.col("length")  # A number of tokens.
_WEIGHT = pl.col("occurrence_weight")
_IS_TERM = pl.col("is_term")
_IS_WORD = pl.col("is_word")
_IS_LINKER = pl.col("is_linker")
_IS_CAPITALIZED = pl.col("is_capitalized")


def list_occurrences(corpus: Corpus, strategy: ExecutionStrategy) -> pl.LazyFrame:
    """Return one row per occurrence of a candidate, and at least one row per document.

    Besides `doc`, the keys and the column weight `count`, the columns are:

    - `term`: the surface form.
    - `code`: the tokenizer's term for it. Null in a row that only represents its document.
    - `key`: what all forms of one keyword share. For strings, its words between spaces.
    - `position`: the number of words before it in its document.
    - `occurrence_weight`: higher if it is likely to be a whole noun phrase.
    - `is_term`: whether the tokenizer emits it, so that it counts toward df.
    - `is_sufficient`: whether it makes a candidate without a second occurrence.
    """
    tokenizer = corpus.tokenizer
    rows = strategy.assign_document_ids(corpus)
    rows = rows if corpus.is_weighted else rows.with_columns(count=1)
    steps = [tokenizer.preprocess_text(TEXT), tokenizer.normalize_text(TEXT)]
    rows = apply_expressions(rows, [*corpus.preparation_steps, *steps])
    if isinstance(tokenizer, Phrases):
        return _list_word_sequences(rows, tokenizer, strategy)
    rows = _list_terms(rows, tokenizer, strategy)
    return rows.with_columns(key=" " + CODE + " " if corpus.term_dtype == pl.String else CODE)


def sum_preceding_rows(value: pl.Expr) -> pl.Expr:
    """Return the exclusive cumulative sum of `value` within each document."""
    value = value.cast(pl.Int64).fill_null(0)
    before = value.cum_sum() - value
    return before - pl.when(is_run_start(DOC)).then(before).forward_fill()


def _list_terms(
    rows: pl.LazyFrame, tokenizer: Tokenizer, strategy: ExecutionStrategy
) -> pl.LazyFrame:
    """Return the occurrences of the terms of `tokenizer`, which are its only candidates."""
    lists = {"code": tokenizer.extract_terms(TEXT)}
    if (surface_forms := tokenizer.extract_surface_forms(TEXT)) is not None:
        lists["term"] = surface_forms
    rows = rows.with_columns(**lists).drop("text").explode(list(lists), empty_as_null=True)
    rows = strategy.add_neighbor_columns(rows, position=sum_preceding_rows(HAS_CODE))
    surface_form = TERM if "term" in lists else CODE
    return rows.with_columns(
        term=surface_form, occurrence_weight=1.0, is_term=True, is_sufficient=True
    )


def _list_word_sequences(
    rows: pl.LazyFrame, phrases: Phrases, strategy: ExecutionStrategy
) -> pl.LazyFrame:
    """Return the occurrences of up to `max_words` consecutive tokens that contain no gap."""
    steps = _build_steps(phrases)
    rows = rows.with_columns(steps.tokens).explode("text").with_columns(delimiter=steps.delimiter)
    rows = rows.with_columns(**steps.token_columns)
    rows = strategy.add_neighbor_columns(rows, **steps.context_columns)
    rows = rows.drop("delimiter", *steps.token_columns)
    if steps.lookahead_columns:
        rows = strategy.add_neighbor_columns(rows, **steps.lookahead_columns)
    lengths = pl.int_ranges(1, _LENGTH + 1, dtype=pl.UInt8)
    rows = rows.filter(_LENGTH > 0).with_columns(length=lengths).explode("length")
    rows = rows.with_columns(**steps.sequence_columns)
    is_sufficient = _IS_TERM & (pl.col("is_whole") | (_WEIGHT >= _MIN_CHUNK_WEIGHT))
    rows = rows.with_columns(is_sufficient=is_sufficient | (_WEIGHT >= _MIN_NAME_WEIGHT))
    rows = rows.drop(*steps.lookahead_columns, *steps.context_columns.keys() - {"position"})
    rows = rows.filter(_IS_TERM | (_WEIGHT >= _MIN_FRAGMENT_WEIGHT) | (TERM == ""))
    return rows.with_columns(code=steps.term).with_columns(key=steps.key)


@dataclass(frozen=True)
class _Steps:
    """The expressions of `_list_word_sequences` in order, built once per tokenizer."""

    tokens: pl.Expr
    delimiter: pl.Expr  # The index of a gap marker or linker, and null for a word.
    token_columns: dict[str, pl.Expr]
    context_columns: dict[str, pl.Expr]
    lookahead_columns: dict[str, pl.Expr]
    sequence_columns: dict[str, pl.Expr]
    term: pl.Expr
    key: pl.Expr


@lru_cache(64)
def _build_steps(phrases: Phrases) -> _Steps:
    factors = _GAP_FACTORS | dict.fromkeys(phrases.linkers, (_BEFORE_LINKER, 1.0))
    end_factors, start_factors = map(pl.Series, zip(*factors.values(), strict=True))
    delimiter = pl.col("delimiter")
    token_columns = {
        "is_word": delimiter.is_null(),
        "is_linker": (delimiter >= len(_GAP_FACTORS)).fill_null(False),
        "is_capitalized": TEXT.str.contains(r"^\p{Lu}"),
        "end_factor": pl.lit(end_factors).gather(delimiter),
        "start_factor": pl.lit(start_factors).gather(delimiter),
    }
    offsets = range(1, phrases.max_words)
    return _Steps(
        tokens=phrases.mark_gaps(TEXT.fill_null("")).str.split(" "),
        delimiter=TEXT.cast(pl.Enum(list(factors)), strict=False).to_physical(),
        token_columns=token_columns,
        context_columns=_build_context_columns(phrases),
        lookahead_columns={
            f"{name}_{offset}": pl.col(name).shift(-offset)
            for name in ("text", "end_weight")
            for offset in offsets
        },
        sequence_columns=_build_sequence_columns(phrases),
        term=pl.when(TERM.str.len_chars() > 1).then(phrases.build_term(TERM)),
        key=phrases.build_merge_key(CODE),
    )


def _build_context_columns(phrases: Phrases) -> dict[str, pl.Expr]:
    """Return what the adjacent tokens say of the sequences that start or end with a token."""
    is_gap = ~(_IS_WORD | _IS_LINKER)
    capitalization = pl.when(~_IS_LINKER).then(_IS_CAPITALIZED)
    start = _build_end_factor(
        pl.col("start_factor").shift(1), capitalization.forward_fill().shift(1)
    )
    end = _build_end_factor(
        pl.col("end_factor").shift(-1), capitalization.backward_fill().shift(-1)
    )
    if phrases.is_english:  # `_build_sequence_columns` cancels _PARTIAL_NAME for a name.
        non_noun = pl.when(TEXT.str.contains(NON_NOUN_SUFFIX)).then(_UNLIKELY).otherwise(1.0)
        end *= pl.when(_IS_CAPITALIZED).then(_PARTIAL_NAME).otherwise(non_noun)

    def count_tokens_before(is_stop: pl.Expr) -> pl.Expr:
        distance = pl.when(is_stop).then(_INDEX).backward_fill() - _INDEX
        return distance.clip(0, phrases.max_words + 1).cast(pl.UInt8)

    word_count = count_tokens_before(~_IS_WORD)
    offset = _INDEX - pl.when(~_IS_WORD).then(_INDEX + 1).forward_fill()
    max_length = count_tokens_before(is_gap).clip(0, phrases.max_words)
    return {
        "text": pl.when(~is_gap).then(TEXT),
        "position": sum_preceding_rows(_IS_WORD),
        "start_weight": start,
        "end_weight": end,
        # The gap that starts a document yields an empty sequence, which represents the document.
        "length": pl.when(_IS_WORD).then(max_length).otherwise(is_run_start(DOC)),
        "word_count": word_count,
        "name_length": count_tokens_before(~(_IS_CAPITALIZED | _IS_LINKER)),
        "starts_term": _IS_WORD & (offset % phrases.max_words == 0),
        "is_whole": (offset == 0) & (word_count <= phrases.max_words),
    }


def _build_end_factor(delimiter_factor: pl.Expr, is_neighbor_capitalized: pl.Expr) -> pl.Expr:
    """Return the factor for one side of a token, from the delimiter and the word on that side."""
    is_within_name = _IS_CAPITALIZED & is_neighbor_capitalized
    word_factor = pl.when(_IS_CAPITALIZED).then(_NAME_END).otherwise(_UNLIKELY)
    factor = pl.coalesce(delimiter_factor, word_factor)
    return pl.when(~_IS_WORD).then(0.0).when(is_within_name).then(_UNLIKELY).otherwise(factor)


def _build_sequence_columns(phrases: Phrases) -> dict[str, pl.Expr]:
    """Return the columns of the sequence of `length` tokens that starts in each row."""
    offsets = range(1, phrases.max_words)
    word_count = pl.col("word_count")
    words = (pl.when(offset < _LENGTH).then(f"text_{offset}") for offset in offsets)
    end_weights = (
        pl.when(offset + 1 == _LENGTH).then(f"end_weight_{offset}") for offset in offsets
    )
    kind_factor = (
        pl.when(pl.col("name_length") >= _LENGTH)
        .then(_NAME / _PARTIAL_NAME if phrases.is_english else _NAME)
        .when(word_count < _LENGTH)
        .then(_LINKED)
        .when(_LENGTH == 1, word_count > 1)
        .then(_MODIFIER if phrases.is_english else 1.0)
        .otherwise(1.0)
    )
    end_weight = pl.coalesce(*end_weights, "end_weight")
    return {
        "term": pl.concat_str(TEXT, *words, separator=" ", ignore_nulls=True),
        "occurrence_weight": pl.col("start_weight") * end_weight * kind_factor,
        "is_term": pl.col("starts_term") & (word_count.clip(0, phrases.max_words) == _LENGTH),
    }
