"""The kernel for `Chars`. Slicing n-grams from UTF-8 bytes saves 34% of `tfidf`."""

import polars as pl

from polars_tfidf._columns import CODE, DOC, TERM, TEXT
from polars_tfidf._execution.batching import count_by_sorting, rebatch_by_bytes
from polars_tfidf._execution.kernels.base import Kernel
from polars_tfidf._execution.packed_ngrams import MAX_PACKED_SIZE, pack_ngrams
from polars_tfidf._execution.term_encoding import TermEncoder, map_distinct_terms
from polars_tfidf._frame_ops import (
    add_row_index,
    apply_expressions,
    group_by_sorted,
    interleave_terms,
)
from polars_tfidf._tokenizers import Chars
from polars_tfidf._tokenizers.normalization import is_non_ascii

_SLICE_BYTES = 32_768
# The byte width of a UTF-8 character, indexed by the high four bits of its first byte.
_WIDTHS = pl.lit(pl.Series([1] * 8 + [0] * 4 + [2, 2, 3, 4]))
_BYTES, _SIZE, _START, _OFFSET = map(pl.col, ("bytes", "size", "start", "offset"))
_ALL_STARTS = pl.int_ranges(_SIZE)
_TEXT_SIZE = TEXT.str.len_bytes().cast(pl.Int64).fill_null(0)


class CharKernel(Kernel[Chars]):
    """Computes character n-grams from byte offsets, without a list of characters."""

    def __init__(self, tokenizer: Chars) -> None:
        super().__init__(tokenizer)
        low, high = tokenizer.ngram_range
        self.can_pack_characters = low == high <= MAX_PACKED_SIZE and not tokenizer.within_words

    def tokenize_streaming(self, texts: pl.LazyFrame, encoder: TermEncoder) -> pl.LazyFrame:
        """With `within_words`, slice each distinct word once, which saves 45% of `tfidf`."""
        spans = self._explode_spans(self._normalize(texts))
        if self.can_pack_characters and encoder.encode_packed:  # Saves 25% of `model.to_sparse`.
            size = self.tokenizer.ngram_sizes[0]
            return encoder.encode_packed(pack_ngrams(spans, size), size)
        if not self.tokenizer.within_words:
            return encoder.encode(self._slice_ngrams(spans))

        def slice_words(words: pl.LazyFrame) -> pl.LazyFrame:
            codes = encoder.encode(
                self._slice_ngrams(words.select(text=TERM).with_row_index("row"))
            )
            return group_by_sorted(codes, "row").agg(CODE).select(CODE.list.drop_nulls())

        rows = map_distinct_terms(spans.rename({"text": "term"}), slice_words)
        return rows.explode("code", empty_as_null=True)

    def tokenize_out_of_core(self, texts: pl.LazyFrame, encoder: TermEncoder) -> pl.LazyFrame:
        """Return partial counts per chunk, since n-grams take 100 times the memory of the text."""
        chars = self.tokenizer
        rows = self._normalize(texts)
        rows = rows if chars.within_words else self._explode_spans(rows)
        offsets = pl.int_ranges(0, _TEXT_SIZE.clip(1), _SLICE_BYTES)
        size = (_TEXT_SIZE - _OFFSET).clip(0, _SLICE_BYTES)
        rows = rebatch_by_bytes(rows.with_columns(offset=offsets).explode("offset"), chars, size)
        # Each chunk of eight slices is counted as a temporary document.
        chunks = add_row_index(rows.rename({"doc": "parent_doc", "block": "parent_block"}), "doc")
        chunk_id = DOC - (_OFFSET // _SLICE_BYTES % 8).cast(pl.UInt32)
        chunks = chunks.with_columns(chunk_id, block=chunk_id // 8)
        if chars.within_words:
            start, stop = map(_find_word_boundary, (_OFFSET, _OFFSET + size))
            text = TEXT.cast(pl.Binary).bin.slice(start, stop - start).cast(pl.String)
            ngrams = self._slice_ngrams(self._explode_spans(chunks.with_columns(text)))
        else:
            ngrams = self._slice_ngrams(chunks, pl.int_ranges(_OFFSET, _OFFSET + size))
        counts = count_by_sorting(encoder.encode(ngrams.drop("offset"))).drop("doc", "block")
        return counts.rename({"parent_doc": "doc", "parent_block": "block"})

    def _normalize(self, texts: pl.LazyFrame) -> pl.LazyFrame:
        return apply_expressions(texts, self.term_expressions[:-1])

    def _explode_spans(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return one row per span of normalized `text`. No n-gram crosses a span boundary."""
        rows = rows.with_columns(self.tokenizer.extract_spans(TEXT))
        return rows.explode("text", empty_as_null=True) if self.tokenizer.within_words else rows

    def _slice_ngrams(self, spans: pl.LazyFrame, starts: pl.Expr = _ALL_STARTS) -> pl.LazyFrame:
        """Return a row with a `term` for each n-gram that begins at a byte offset in `starts`."""
        sizes = self.tokenizer.ngram_sizes
        ends = [_START, *(pl.col(f"end{n}") for n in range(1, sizes[-1] + 1))]

        def slice_ngram(n: int) -> pl.Expr:
            fits = ends[n] <= _SIZE
            if self.tokenizer.within_words and n == sizes[0]:  # A shorter word is one term.
                fits = fits | (_START == 0)
            return _BYTES.bin.slice(pl.when(fits).then(_START), ends[n] - _START).cast(pl.String)

        size = TEXT.str.len_bytes().cast(pl.Int64)
        rows = (
            spans.with_columns(text=self.tokenizer.pad_span(TEXT))
            .with_columns(bytes=TEXT.cast(pl.Binary), size=size, is_wide=is_non_ascii(TEXT))
            .with_columns(start=starts)
            .drop("text")
            .explode("start", empty_as_null=True)
            .with_columns(end1=_skip_character(_START))
            .filter((ends[1] > _START).fill_null(True))
        )
        for n in range(1, sizes[-1]):
            rows = rows.with_columns(_skip_character(ends[n]).alias(f"end{n + 1}"))
        ngrams = interleave_terms(rows, list(map(slice_ngram, sizes)))
        return ngrams.drop("bytes", "size", "is_wide", *(end.meta.output_name() for end in ends))


def _skip_character(offset: pl.Expr) -> pl.Expr:
    """Advance `offset` by one character: by 0 bytes inside a character, and 1 past the end."""
    first_byte = _BYTES.bin.get(offset, null_on_oob=True).fill_null(0)
    return offset + pl.when("is_wide").then(_WIDTHS.gather(first_byte // 16)).otherwise(1)


def _find_word_boundary(offset: pl.Expr) -> pl.Expr:
    """Return 0 if `offset` is 0, and else the offset of the next space or of the end of `text`."""
    space = offset + TEXT.cast(pl.Binary).bin.slice(offset).bin.find(b" ")
    return pl.when(offset == 0).then(0).otherwise(space.fill_null(_TEXT_SIZE))
