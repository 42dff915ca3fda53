"""Character n-grams."""

from dataclasses import dataclass, replace
from typing import ClassVar

import polars as pl

from polars_tfidf._tokenizers.base import build_ngrams
from polars_tfidf._tokenizers.normalization import SPACE, TextTokenizer
from polars_tfidf._validation import check_bool

# Word separators, with or without a space. Other punctuation can occur inside a word.
_SEPARATOR = r"[,;:|–—、。，；：\p{Ps}\p{Pe}]"
_PUNCTUATION = r"[\p{P}`´]"
# Punctuation is significant in 2.5, 12-3, .5, -5 and C#. The placeholder matches between digits.
_SIGNIFICANT = r"(?:\d|(?:^|\s)[.-]\d+)(?:{}\d+)+|(?:^|\s)[.-]\d+|[\p{{L}}\p{{M}}]#\B"


@dataclass(frozen=True, kw_only=True, repr=False)
class Chars(TextTokenizer):
    """Split text into overlapping character n-grams.

    Parameters
    ----------
    ngram_range
        The smallest and largest number of characters in a term.
    within_words
        Pad each word with spaces and keep n-grams inside it, as scikit-learn's `char_wb` does.
    strip_punctuation
        Drop punctuation, so that "J.K.L." equals "JKL". That of "2.5", "12-3" and "C#" stays.
    lowercase, strip_accents, fold, sklearn_exact, remove, replace
        As for `Words`.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["Fox"]})
    >>> pt.count_terms(frame, tokenizer=pt.Chars(within_words=True))["term"].to_list()
    [' fo', 'fox', 'ox ']
    """

    emits_characters: ClassVar[bool] = True

    ngram_range: tuple[int, int] = (3, 3)
    within_words: bool = False
    strip_punctuation: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bool("within_words", self.within_words)
        self._check_flag("strip_punctuation", sklearn_exact=False)

    def extract_terms(self, text: pl.Expr) -> pl.Expr:
        if not self.within_words:
            return build_ngrams(self.extract_spans(text).str.split(""), self.ngram_sizes, "")
        word = self.pad_span(pl.element())
        terms = build_ngrams(word.str.split(""), self.ngram_sizes, "")
        if self.ngram_sizes[0] > 3:  # A short word counts once, whole.
            is_short = word.str.len_chars() < self.ngram_sizes[0]
            terms = pl.when(is_short).then(pl.concat_list(word)).otherwise(terms)
        return self.extract_spans(text).list.eval(terms).list.eval(pl.element().explode())

    def extract_spans(self, text: pl.Expr) -> pl.Expr:
        """Return the spans that n-grams cannot cross: a list of words, or the whole text."""
        text = self.compose_characters(text)
        if self.within_words:
            return text.str.extract_all(f"[^{SPACE}]+")
        return text.str.replace_all(f"[{SPACE}]{{2,}}", " ")

    def normalize_text(self, text: pl.Expr) -> pl.Expr:
        text = super().normalize_text(text)
        return _strip_punctuation(text, self.text_rules) if self.strip_punctuation else text

    def can_emit(self, term: pl.Expr) -> pl.Expr:
        length = term.str.len_chars()
        is_possible = length.is_between(*self.ngram_range)
        if self.within_words:
            is_possible |= term.str.contains("^ .+ $") & (length < self.ngram_range[0])
            is_possible &= term.str.contains(r"^ ?\S* ?$")
        # Punctuation stripping depends on neighboring characters, which a term lacks.
        normalized = replace(self, strip_punctuation=False).normalize_and_compose("_" + term)
        return is_possible & (normalized == "_" + term)

    @property
    def preserves_line_ends(self) -> bool:
        return not self.within_words

    def pad_span(self, span: pl.Expr) -> pl.Expr:
        return " " + span + " " if self.within_words else span


def _strip_punctuation(text: pl.Expr, text_rules: int) -> pl.Expr:
    """Replace separators with spaces, and remove other punctuation unless it is significant."""
    between_digits = f"{_PUNCTUATION}+" if text_rules > 2 else r"[\p{P}--\p{Pd}]"
    stripped = (
        text.str.replace_all(rf"(\D){_SEPARATOR}+", "${1} ")
        .str.replace_all(rf"{_SEPARATOR}+(\D)", " ${1}")
        .str.replace_all(f"({_SIGNIFICANT.format(between_digits)})|{_PUNCTUATION}", "${1}")
        .str.strip_chars()
    )
    return stripped.str.replace_all(r"\p{Pd}+", "-")
