"""Tokenization of queries: the index's text expressions, and fast paths for short strings."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from polars_tfidf._columns import TEXT
from polars_tfidf._execution import TermEncoder, fold_string, select_strategy
from polars_tfidf._frame_ops import apply_expressions
from polars_tfidf._input.corpus import parse_text_columns
from polars_tfidf._tokenizers import Tokenizer, Words
from polars_tfidf._tokenizers.character_classes import MAY_BE_CJK
from polars_tfidf._tokenizers.selection import terms
from polars_tfidf._tokenizers.stop_words import drop_stop_words
from polars_tfidf._typing import Text

_EXPLODED_TERMS = TEXT.explode().alias("term")
_ASCII_PART_BOUNDARY = re.compile("_|[a-z][A-Z]|[0-9A-Z][A-Z][a-z]")
# An expression that calls only these methods selects or concatenates text, and changes no term.
_NEUTRAL_METHODS = {
    *("alias", "cast", "strict_cast", "fill_null", "coalesce", "concat_horizontal", "format"),
    *("join", "field_by_name", "when", "then", "otherwise", "is_null", "is_not_null"),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class _AsciiWords(Tokenizer):
    """The equivalent of `words` for ASCII text. Omitting the Unicode steps halves a search."""

    words: Words

    def preprocess_text(self, text: pl.Expr) -> pl.Expr:
        return self.words.preprocess_text(text)

    def normalize_text(self, text: pl.Expr) -> pl.Expr:
        return text.str.to_lowercase() if self.words.lowercase else text

    def extract_terms(self, normalized: pl.Expr) -> pl.Expr:
        tokens = normalized.str.extract_all(_build_ascii_pattern(self.words))
        return self.words.build_terms(drop_stop_words(tokens, self.words.stop_tokens))


_get_ascii_words = lru_cache(64)(_AsciiWords)


def _build_ascii_pattern(words: Words) -> str:
    return f"[0-9A-Za-z_]{{{words.min_length},}}"


def split_ascii_query(text: str, tokenizer: Tokenizer) -> list[str] | None:
    """Return the words of `text` if they are its terms. This avoids the overhead of a query.

    Stop words are included, since no vocabulary contains one.
    """
    simplified = simplify_tokenizer(tokenizer, text)
    if not isinstance(simplified, _AsciiWords):
        return None
    words = simplified.words
    if words.stemmer or words.split_identifiers or words.ngram_range != (1, 1):
        return None
    return re.findall(_build_ascii_pattern(words), text.lower() if words.lowercase else text)


def simplify_tokenizer(tokenizer: Tokenizer, text: str) -> Tokenizer:
    """Return a tokenizer that gives the same terms for `text` in fewer steps."""
    if not isinstance(tokenizer, Words) or tokenizer.word_pattern is None or tokenizer.has_cleaning:
        return tokenizer
    if not _may_have_identifier(text):
        tokenizer = tokenizer.without_identifier_parts
    if text.isascii():
        return _get_ascii_words(words=tokenizer)
    has_no_cjk = tokenizer.cjk_pairs and not re.search(MAY_BE_CJK, text)
    return tokenizer.without_cjk_pairs if has_no_cjk else tokenizer


def _may_have_identifier(text: str) -> bool:
    """Whether `text` has an underscore, or an uppercase letter that may start a part of a word."""
    if text.isascii():
        return bool(_ASCII_PART_BOUNDARY.search(text))
    inner_characters = "".join(word[1:] for word in text.split())
    return "_" in text or inner_characters.lower() != inner_characters


def encode_single_query(text: str, tokenizer: Tokenizer, encoder: TermEncoder) -> list[int]:
    """Return the codes of the in-vocabulary terms of `text`."""
    is_folding = (
        isinstance(tokenizer, Words) and tokenizer.fold and not tokenizer.preserves_line_ends
    )
    needs_original = getattr(tokenizer, "has_cleaning", False) or _may_have_identifier(text)
    folded = fold_string(text) if is_folding and not needs_original else None
    text = text if folded is None else folded
    frame = pl.Series("text", [text]).to_frame()
    strategy = select_strategy(frame)
    steps = strategy.build_term_expressions(simplify_tokenizer(tokenizer, text))
    term_lists = apply_expressions(frame.lazy(), steps if folded is None else steps[-1:])
    codes = strategy.collect(encoder.encode(term_lists.select(_EXPLODED_TERMS))).to_series()
    return [code for code in codes.to_list() if code is not None]


def rewrites_queries(text: Text | None, tokenizer: Tokenizer | None) -> bool:
    """Whether `text` has an expression that must be applied to queries too."""
    return text is not None and bool(_find_rewriting_expressions(text, tokenizer))


def extract_query_terms(queries: pl.Series, text: Text, tokenizer: Tokenizer) -> pl.Series:
    """Return each query's terms as the expressions in `text` rewrite it, and as it was typed.

    The typed terms are needed because an expression may cut off a prefix or extract a JSON field.
    """
    variants = [
        _apply_expression(expression, name, queries)
        for expression in _find_rewriting_expressions(text, tokenizer)
        for name in dict.fromkeys(expression.meta.root_names())
    ]
    if not tokenizer.reads_lists:
        variants.append(queries)
    union, *others = (pl.select(terms(pl.lit(v), tokenizer)).to_series() for v in variants)
    for other in others:
        union = union.list.concat(other.list.set_difference(union))
    return union


def _find_rewriting_expressions(text: Text, tokenizer: Tokenizer | None) -> list[pl.Expr]:
    """Return the expressions in `text` that are row-wise, read strings and can change a term."""
    ignores_case = getattr(tokenizer, "lowercase", False)
    ignores_case &= not any(
        getattr(tokenizer, name, None) for name in ("split_identifiers", "replace")
    )
    neutral_methods = _NEUTRAL_METHODS | ({"to_lowercase"} if ignores_case else set())
    expressions = []
    for source, _ in parse_text_columns(text):
        if isinstance(source, str) or set(re.findall(r"\.(\w+)\(", str(source))) <= neutral_methods:
            continue
        schema = pl.Schema(dict.fromkeys(source.meta.root_names(), pl.String()))
        with suppress(pl.exceptions.PolarsError):
            schema.to_frame(eager=False).select(source).collect_schema()
            if source.meta.is_row_separable(schema=schema):
                expressions.append(source)
    return expressions


def _apply_expression(expression: pl.Expr, query_column: str, queries: pl.Series) -> pl.Series:
    """Evaluate `expression` with `queries` in `query_column` and "" in its other input columns.

    A query on which it fails, such as one that is not JSON, gives a null.
    """
    inputs = dict.fromkeys(expression.meta.root_names(), "") | {query_column: queries}
    query = pl.LazyFrame(inputs).select(text=expression)
    try:
        return query.collect(engine="in-memory").to_series()
    except pl.exceptions.PolarsError:
        if len(queries) < 2:
            return pl.Series("text", [None] * len(queries), query.collect_schema()["text"])
        rows = (queries[[index]] for index in range(len(queries)))
        return pl.concat(_apply_expression(expression, query_column, row) for row in rows)
