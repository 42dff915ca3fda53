"""The kernel for `Words`. It splits at the byte level, and folds common characters by a table."""

import re
from functools import cache, cached_property

import polars as pl

from polars_tfidf._columns import ROW, TERM, TEXT
from polars_tfidf._execution.kernels.base import Kernel
from polars_tfidf._execution.kernels.cjk import flag_cjk_runs, pair_cjk_runs, slice_cjk_runs
from polars_tfidf._execution.term_encoding import TermEncoder, map_distinct_terms
from polars_tfidf._frame_ops import add_row_index, apply_expressions, interleave_terms
from polars_tfidf._tokenizers import Words, normalization
from polars_tfidf._tokenizers.base import mask_text
from polars_tfidf._tokenizers.character_classes import CJK
from polars_tfidf._tokenizers.normalization import contains_non_ascii, is_non_ascii
from polars_tfidf._tokenizers.stop_words import drop_stop_words

# A character outside the folding table, which is small because Polars rebuilds it for each batch.
_UNCOMMON_CHARACTER = (
    r"[^\x00-\u017f\u01a0-\u01b0\u0218-\u021b\u0386-\u03ce\u0400-\u045f\u0490\u0491\u05d0-\u06d5"
    r"\u0900-\u0e7f\u1ea0-\u1ef9\u2010-\u2027\u2500-\u27bf\u3000-\u30ff\uff01-\uff20"
    r"\u4e00-\u9fff\uac00-\ud7a3]"
)
_UNNORMALIZED = (
    rf"[\p{{Changes_When_Lowercased}}\p{{Unassigned}}{normalization.IGNORABLE_OR_DOTTED_I}--A-Z]"
)
# Row masks for the Unicode steps. They are columns, since Polars reevaluates a nested expression.
_MASKS = ("is_candidate", "needs_normalizing", "needs_regex")
_IS_CANDIDATE, _NEEDS_NORMALIZING, _NEEDS_REGEX = map(pl.col, _MASKS)
_SPLIT_AT_SPACES = TEXT.str.split(" ")


class WordKernel(Kernel[Words]):
    """Applies the Unicode steps only to the rows that need them."""

    def __init__(self, words: Words) -> None:
        super().__init__(words)
        max_size = words.ngram_sizes[-1]
        # With a custom pattern, a word may contain a space and so equal a bigram.
        self.can_pack_bigrams = max_size == 2 and not words.has_custom_pattern
        self.is_streaming_preferred = words.cjk_pairs and max_size == 1 and not words.stemmer
        self._with_unigrams = words.min_length == 1

    @cached_property
    def in_memory_expressions(self) -> list[pl.Expr]:
        """Pass the regex as a column, which Polars caches. This saves 28% on 200 short texts."""
        words = self.tokenizer
        if words.word_pattern is None:
            return self.term_expressions
        texts = words.compose_characters(TEXT).append(None)  # Polars takes one row for a literal.
        tokens = texts.str.extract_all(pl.repeat(words.word_pattern, pl.len() + 1)).head(pl.len())
        if words.cjk_pairs:
            tokens = words.filter_tokens(words.split_at_spaces(tokens.list.join(" ")))
        else:
            tokens = drop_stop_words(tokens, words.stop_tokens)
        return [words.preprocess_text(TEXT), words.normalize_text(TEXT), words.build_terms(tokens)]

    def tokenize_streaming(self, texts: pl.LazyFrame, encoder: TermEncoder) -> pl.LazyFrame:
        """Build n-grams from one row per word, which saves up to 33% of `tfidf` against lists."""
        words = self.tokenizer
        sizes = words.ngram_sizes
        rows = self._tokenize_to_rows(texts if sizes[-1] == 1 else add_row_index(texts))
        if words.stemmer:
            stem = words.stem_word(TERM)
            if sizes[-1] == 1:
                return map_distinct_terms(rows, lambda terms: encoder.encode(terms.select(stem)))
            rows = map_distinct_terms(rows, lambda terms: terms.select(stem))
        if sizes[-1] == 1:
            return encoder.encode(rows)
        shifts = range(1, sizes[-1])
        following = {f"next{i}": pl.when(ROW.shift(-i) == ROW).then(TERM.shift(-i)) for i in shifts}
        ngrams = [pl.concat_str(TERM, *list(following)[: n - 1], separator=" ") for n in sizes]
        if encoder.packs_bigrams:
            rows = encoder.encode(rows).rename({"code": "term"})
            ngrams = [TERM, TERM + (pl.col("next1") + 1) * 2**32][sizes[0] - 1 :]
            encoder = TermEncoder()
        rows = interleave_terms(rows.with_columns(**following), ngrams)
        return encoder.encode(rows.drop("row", *following))

    def tokenize_out_of_core(self, texts: pl.LazyFrame, encoder: TermEncoder) -> pl.LazyFrame:
        lists = self._tokenize_to_lists(texts).with_columns(self.tokenizer.build_terms(TERM))
        return encoder.encode_lists(lists, "term")

    def _tokenize_to_lists(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Replace `text` with `term`, the list of its words without the stop words."""
        words = self.tokenizer
        if words.has_custom_pattern or len(words.compound_stop_words):
            rows = apply_expressions(
                rows, [words.preprocess_text(TEXT), words.normalize_text(TEXT)]
            )
            return _split_text(rows, words, words.extract_tokens(TEXT))
        rows = apply_expressions(rows, self._separator_steps).drop(_MASKS, strict=False)
        rows = pair_cjk_runs(rows, with_unigrams=self._with_unigrams) if words.cjk_pairs else rows
        return _split_text(rows, words)

    def _tokenize_to_rows(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return one row per word, and one with a null `term` for a text without words."""
        if not self._can_slice_cjk:
            return self._tokenize_to_lists(rows).explode("term", empty_as_null=True)
        rows = apply_expressions(rows, self._separator_steps).drop(_MASKS, strict=False)
        rows = flag_cjk_runs(rows, with_unigrams=self._with_unigrams)
        # With its flag, a run of one character passes the length filter.
        rows = _split_text(rows, self.tokenizer.without_cjk_pairs)
        rows = rows.explode("term", empty_as_null=True)
        return slice_cjk_runs(rows, with_unigrams=self._with_unigrams)

    @cached_property
    def _can_slice_cjk(self) -> bool:
        """Stop words are dropped before the runs are sliced, so none may contain CJK."""
        has_runs = self.tokenizer.cjk_pairs and self.tokenizer.word_pattern is not None
        return has_runs and not self.tokenizer.stop_tokens.str.contains(CJK).any()

    @cached_property
    def _separator_steps(self) -> list[pl.Expr]:
        """The steps that normalize `text` and replace each separator with a space."""
        words = self.tokenizer
        nonletter = rf"[^\x00-\x7f[{words.letter_class}--{normalization.MAY_COMPOSE}]]"
        lowercase = words.lowercase and not words.strip_accents  # Stripping can yield capitals.
        candidates = None if words.strip_accents else _IS_CANDIDATE
        replaced = mask_text(_NEEDS_REGEX, TEXT).str.replace_all(words.separator_pattern, " ")
        return [
            words.preprocess_text(TEXT),
            *self._build_normalization_steps(nonletter),  # A final sigma depends on separators.
            _replace_ascii_separators(lowercase=lowercase),
            contains_non_ascii(TEXT, nonletter, candidates).alias("needs_regex"),
            words.compose_characters(TEXT, _NEEDS_REGEX),
            pl.when(_NEEDS_REGEX).then(replaced).otherwise(TEXT),
        ]

    def _build_normalization_steps(self, nonletter: str) -> list[pl.Expr]:
        """Normalize non-ASCII text. A row that may then match `nonletter` `is_candidate`."""
        if self.tokenizer.strip_accents:
            return [self.tokenizer.normalize_text(TEXT)]
        special = _UNCOMMON_CHARACTER if self.tokenizer.fold else _UNNORMALIZED
        default = TEXT
        if self.tokenizer.fold:  # Table lookup saves 35% of `tfidf` against normalizing each row.
            table = _build_folding_table()
            folded = TEXT.str.replace_many(table["text"].to_list(), table["folded"].to_list())
            default = pl.when(is_non_ascii(TEXT)).then(folded).otherwise(TEXT)
            # A common character, such as ½, can fold to a string that matches.
            nonletter += "".join(table.filter(pl.col("folded").str.contains(nonletter))["text"])
        normalized = self.tokenizer.normalize_text(mask_text(_NEEDS_NORMALIZING, TEXT))
        return [
            contains_non_ascii(TEXT, f"[{nonletter}{special}]").alias("is_candidate"),
            contains_non_ascii(TEXT, special, _IS_CANDIDATE).alias("needs_normalizing"),
            pl.when(_NEEDS_NORMALIZING).then(normalized).otherwise(default),
        ]


def _split_text(
    rows: pl.LazyFrame, words: Words, tokens: pl.Expr = _SPLIT_AT_SPACES
) -> pl.LazyFrame:
    return rows.with_columns(term=words.filter_tokens(tokens)).drop("text")


def _replace_ascii_separators(*, lowercase: bool) -> pl.Expr:
    """Replace each ASCII non-word byte of `text` with a space, and optionally lowercase A-Z."""
    byte = pl.element()
    lowered = byte | 32  # The only bit in which the ASCII cases differ.
    is_letter = lowered.is_between(ord("a"), ord("z"))
    is_kept = byte.is_between(ord("0"), ord("9")) | (byte == ord("_")) | (byte > 127)
    replaced = pl.when(is_letter).then(lowered if lowercase else byte).when(is_kept).then(byte)
    octets = TEXT.cast(pl.Binary).cast(pl.List(pl.UInt8))
    return octets.list.eval(replaced.otherwise(ord(" "))).cast(pl.Binary).cast(pl.String)


def fold_string(text: str) -> str | None:
    """Fold `text`, or return None for an uncommon character. This saves a third of a search."""
    is_uncommon = re.search(_UNCOMMON_CHARACTER, text)
    return None if is_uncommon else text.translate(_build_translation_table()).lower()


@cache
def _build_translation_table() -> dict[int, str]:
    return str.maketrans(dict(_build_folding_table().rows()))


@cache
def _build_folding_table() -> pl.DataFrame:
    """Return the common characters that folding changes, as `text`, with their `folded` forms."""
    # Folding does not change Hangul and the ideographs, which lie between the two ranges.
    table = pl.DataFrame({"text": list(map(chr, [*range(0x80, 0x3100), *range(0xFF00, 0xFFF0)]))})
    table = table.filter(~TEXT.str.contains(_UNCOMMON_CHARACTER))
    table = table.with_columns(folded=Words(fold=True).normalize_text(TEXT).str.normalize("NFC"))
    return table.filter(pl.col("folded") != TEXT)
