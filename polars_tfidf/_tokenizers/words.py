"""Words and word n-grams."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar

import polars as pl
lazy import Stemmer

from polars_tfidf._dependencies import require_extra
from polars_tfidf._tokenizers import character_classes as classes
from polars_tfidf._tokenizers.base import build_ngrams
from polars_tfidf._tokenizers.format_1 import get_format_1_stop_tokens
from polars_tfidf._tokenizers.identifiers import insert_identifier_parts
from polars_tfidf._tokenizers.normalization import TextTokenizer
from polars_tfidf._tokenizers.patterns import check_required_letters, count_capture_groups
from polars_tfidf._tokenizers.stemming import check_stemmer_version, get_stemmer_version, stem_batch
from polars_tfidf._tokenizers.stop_words import (
    add_punctuation_variants,
    check_no_phrases,
    drop_stop_words,
    list_stop_words,
    parse_stop_words,
    remove_stop_words_from_text,
)
from polars_tfidf._validation import check_choice, check_positive_integer

SKLEARN_PATTERN = r"(?u)\b\w\w+\b"
_DELIMITER = "\ufdd0\U0010fffe\ufdd7\uffff"  # Noncharacters are reserved for internal use.
# Matches a regex's escapes and classes, and captures its non-ASCII text without a quantifier.
_LITERAL_TEXT = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|([A-Za-z]?[^\x00-\x7f]+)(?![?*+{])")


@dataclass(frozen=True, kw_only=True, repr=False)
class Words(TextTokenizer):
    """Split text into words: runs of two or more letters, digits or underscores.

    Parameters
    ----------
    pattern
        A Polars regex that matches a token instead. One capture group selects the token.
    min_length
        The minimum number of characters in a word. With 1 and `cjk_pairs`, single characters
        are emitted in addition to the pairs.
    split_identifiers
        Emit the parts of snake_case and camelCase names, in addition to the whole name.
    remove
        Any of "urls", "emails", "html", "mentions" and "numbers", to remove from the original text.
    replace
        A dict of Polars regexes and their replacements, applied in order after `remove`.
    lowercase
        Whether to lowercase the text first.
    strip_accents
        "unicode" drops combining accents; "ascii" also drops all that is not ASCII.
    fold
        For matching: ignore case, accents, ligatures and widths, and keep the marks that
        distinguish words, as in kana and Indic scripts.
    cjk_pairs
        Split runs of Chinese, Japanese and Korean characters into overlapping bigrams.
    stop_words
        A language, such as "english", or a collection of words, which are normalized like the text.
    stemmer
        A Snowball language, such as "english". Needs the `stem` extra.
    ngram_range
        The smallest and largest number of words in a term.
    sklearn_exact
        Reproduce scikit-learn on all text: do not compose accents, split words at combining
        marks and invisible characters, and take stop words as given.

    Examples
    --------
    >>> words = pt.Words(stop_words="english", ngram_range=(1, 2))
    >>> pt.count_terms(pl.DataFrame({"text": ["The red fox"]}), tokenizer=words)["term"].to_list()
    ['red', 'red fox', 'fox']
    """

    emits_words: ClassVar[bool] = True

    pattern: str | None = None
    cjk_pairs: bool = False
    min_length: int = 2
    split_identifiers: bool = False
    stop_words: Iterable[str] | None = None
    stemmer: str | None = None
    stemmer_version: str | None = field(default=None, repr=False)  # A model stores it.

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flag("cjk_pairs", pattern=None, strip_accents=None, sklearn_exact=False)
        self._check_flag("split_identifiers", pattern=None, sklearn_exact=False)
        check_positive_integer("min_length", self.min_length)
        self._set_field("min_length", int(self.min_length))
        if self.pattern is not None and self.min_length != 2:
            raise ValueError(
                f"min_length={self.min_length} contradicts pattern={self.pattern!r}. "
                "Set the length in the pattern."
            )
        self._set_field("stop_words", parse_stop_words(self.stop_words))
        if self.stemmer is not None and self.stemmer_version is None:
            require_extra("stem")
            check_choice("stemmer", self.stemmer, Stemmer.algorithms())
            self._set_field("stemmer_version", get_stemmer_version())
        _ = self.selects_group, self.stop_tokens  # Validates `pattern` and `stop_words`.
        if self.pattern is not None and self.text_rules > 2:
            normalizer = Words(
                lowercase=self.lowercase, strip_accents=self.strip_accents, fold=self.fold
            )
            check_required_letters(self.pattern, normalizer)

    def preprocess_text(self, text: pl.Expr) -> pl.Expr:
        text = super().preprocess_text(text)
        if not self.split_identifiers:
            return text
        letters = f"[{self.letter_class}--{classes.CJK}]" if self.cjk_pairs else self.letter_class
        return insert_identifier_parts(text, letters)

    def extract_terms(self, text: pl.Expr) -> pl.Expr:
        return self.build_terms(self.filter_tokens(self.extract_tokens(text)))

    def extract_tokens(self, text: pl.Expr) -> pl.Expr:
        """Split `text` into tokens, after removing compound stop words such as "won't"."""
        word_class = rf"[\w--{classes.UNSPACED_SCRIPT}]" if self.cjk_pairs else r"\w"
        text = self.compose_characters(text)
        text = remove_stop_words_from_text(text, self.compound_stop_words, word_class)
        return self._split_tokens(text)

    def _split_tokens(self, text: pl.Expr) -> pl.Expr:
        if not self.has_custom_pattern:
            return self.split_at_spaces(text.str.replace_all(self.separator_pattern, " "))
        if not self.selects_group:
            return text.str.extract_all(self._regex)
        # extract_all ignores groups, and matching a match again would lose its context.
        delimited = text.str.replace_all(self._regex, _DELIMITER + "${1}" + _DELIMITER)
        return delimited.str.split(_DELIMITER).list.gather_every(2, offset=1)

    def split_at_spaces(self, words: pl.Expr) -> pl.Expr:
        if self.cjk_pairs:
            words = classes.split_cjk_runs(words, with_unigrams=self.min_length == 1)
        return words.str.split(" ")

    def filter_tokens(self, tokens: pl.Expr) -> pl.Expr:
        """Remove stop words and tokens shorter than `min_length`."""
        return drop_stop_words(self._drop_short_tokens(tokens), self.stop_tokens)

    def _drop_short_tokens(self, tokens: pl.Expr) -> pl.Expr:
        is_word = pl.element().str.len_chars() >= self.min_length
        if self.cjk_pairs and self.min_length > 1:  # Unlike `contains`, `find` skips nulls.
            is_word |= pl.when(~is_word).then(pl.element()).str.find(classes.CJK).is_not_null()
        return tokens if self.has_custom_pattern else tokens.list.eval(pl.element().filter(is_word))

    def build_terms(self, words: pl.Expr) -> pl.Expr:
        """Stem a list of words and return its n-grams."""
        stems = words.list.eval(self.stem_word(pl.element())) if self.stemmer else words
        return build_ngrams(stems, self.ngram_sizes, " ")

    def stem_word(self, word: pl.Expr, *, has_apostrophes: bool = False) -> pl.Expr:
        has_apostrophes |= self.has_custom_pattern
        check_stemmer_version(
            str(self.stemmer), str(self.stemmer_version), has_apostrophes=has_apostrophes
        )
        stems = partial(stem_batch, str(self.stemmer))
        return word.map_batches(stems, pl.String, is_elementwise=True)

    def stem_term(self, term: pl.Expr, *, has_apostrophes: bool = False) -> pl.Expr:
        if self.stemmer is None:
            return term
        if self.has_custom_pattern and self.ngram_range == (1, 1):  # A token can contain a space.
            return self.stem_word(term)
        stem = self.stem_word(pl.element(), has_apostrophes=has_apostrophes)
        return term.str.split(" ").list.eval(stem).list.join(" ")

    def extract_surface_forms(self, text: pl.Expr) -> pl.Expr | None:
        return replace(self, stemmer=None).extract_terms(text) if self.stemmer else None

    def can_emit(self, term: pl.Expr) -> pl.Expr:
        return self._has_min_tokens(term) & self.has_round_trip(term, self._is_ngram(term))

    def has_round_trip(self, term: pl.Expr, is_ngram: pl.Expr) -> pl.Expr:
        """Return whether tokenizing `term` produces `term`."""
        if self.stemmer:
            # A stem can be empty, equal a stop word, and gain or lose accents.
            words = replace(self, stemmer=None, stop_words=None, strip_accents=None, fold=False)
            words = replace(words, cjk_pairs=False, min_length=min(self.min_length, 2))
            if words.has_custom_pattern:
                return words.normalize_and_compose(term) == words.compose_characters(term)
            padded = "__" + term.str.replace_all(" ", " __", literal=True)
            return words.has_round_trip(words.compose_characters(padded), is_ngram)
        if not self.has_custom_pattern:
            is_emitted = self.extract_terms(self.normalize_text(term)).list.contains(term)
            if self.cjk_pairs and self.min_length == 1:  # An n-gram's pairs would be split again.
                is_emitted |= is_ngram & self.without_cjk_pairs.has_round_trip(term, is_ngram)
            return is_emitted
        is_normalized = self.normalize_and_compose(term) == term
        if self.selects_group:  # The capture group needs its surrounding text.
            return is_normalized & (is_ngram | ~term.is_in(self.stop_tokens.implode()))
        # A pattern can require a neighboring character, and need not match an n-gram's spaces.
        texts = (term, "_" + term, term + "_", "_" + term + "_")
        matches = (self.extract_terms(text).list.contains(term) for text in texts)
        return is_normalized & pl.any_horizontal(is_ngram, *matches)

    @cached_property
    def without_cjk_pairs(self) -> Words:
        return replace(self, cjk_pairs=False)

    @cached_property
    def without_identifier_parts(self) -> Words:
        return replace(self, split_identifiers=False)

    @property
    def has_custom_pattern(self) -> bool:
        is_sklearn_default = self.sklearn_exact and self.pattern == SKLEARN_PATTERN
        return self.pattern is not None and not is_sklearn_default

    @property
    def preserves_line_ends(self) -> bool:
        return self.has_custom_pattern

    @cached_property
    def _regex(self) -> str:
        """The pattern, with its literal text normalized like a vocabulary term."""

        def normalize_literal(match: re.Match[str]) -> str:
            return pl.select(self.normalize_vocabulary(pl.lit(match[1] or ""))).item() or match[0]

        pattern = str(self.pattern)
        return _LITERAL_TEXT.sub(normalize_literal, pattern) if self.cleans else pattern

    @cached_property
    def selects_group(self) -> bool:
        return self.pattern is not None and count_capture_groups(self.pattern) > 0

    @property
    def letter_class(self) -> str:
        return classes.build_letter_class(self.unicode_version)

    @property
    def word_pattern(self) -> str | None:
        """A regex that matches every word, or None if the options need more than a regex.

        With `cjk_pairs` it also matches single characters, and does not split CJK runs.
        """
        if self.has_custom_pattern or len(self.compound_stop_words) or self.min_length > 2:
            return None
        marks = "" if self.sklearn_exact else classes.build_mark_class(self.unicode_version)
        quantifier = "*" if self.cjk_pairs or self.min_length == 1 else "+"
        return f"{self.letter_class}[{self.letter_class}{marks}]{quantifier}"

    @property
    def separator_pattern(self) -> str:
        """A regex for separators other than a space, and for marks that follow no letter."""
        if self.sklearn_exact:
            return f"[^{self.letter_class} ]"
        mark = classes.build_mark_class(self.unicode_version)
        return f"(?:[^{self.letter_class}{mark} ]|(?:^| ){mark}){mark}*"

    @property
    def stop_tokens(self) -> pl.Series:
        return self._stop_lists[0]

    @property
    def compound_stop_words(self) -> pl.Series:
        """The stop words that are not one token, which are removed before splitting."""
        return self._stop_lists[1]

    @cached_property
    def _stop_lists(self) -> tuple[pl.Series, pl.Series]:
        """The normalized `stop_tokens` and `compound_stop_words`."""
        words = list_stop_words(self.stop_words)
        if self.sklearn_exact or words.is_empty():
            return words, words.clear()
        word = pl.col("word")
        tokens = pl.col("tokens")
        table = words.to_frame("word").select(word.str.replace_all(r"^[\s\ufeff]+|\s+$", ""))
        words = table.select(word=self.normalize_and_compose(word)).to_series()
        if self.cleans:
            words = add_punctuation_variants(words.str.strip_chars())
        table = words.to_frame().with_columns(
            tokens=self._drop_short_tokens(self._split_tokens(word))
        )
        is_one_token = tokens.list.len().eq(1) & tokens.list.contains(word)
        check_no_phrases(table.filter(word.str.contains(r"\S\s+\S"), ~is_one_token)["word"])
        if not self.cleans:
            return get_format_1_stop_tokens(table), words.clear()
        return words, table.filter(tokens.list.len() > 0, ~is_one_token, word != "")["word"]
