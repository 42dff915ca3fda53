"""CJK bigrams as byte slices, which saves 20% against a regex match per character."""

import polars as pl

from polars_tfidf._columns import TERM, TEXT
from polars_tfidf._frame_ops import apply_expressions
from polars_tfidf._tokenizers.base import mask_text
from polars_tfidf._tokenizers.character_classes import CJK, CJK_GRAPHEME, MAY_BE_CJK, split_cjk_runs
from polars_tfidf._tokenizers.normalization import contains_non_ascii

# Token prefixes. They are separators, so no word contains one, and they sort before all words.
_RUN_FLAG = "\x01"
_PAIR_FLAG = "\x02"
_WIDTH = 3  # The byte width of every character in _FIXED_WIDTH.
_FIXED_WIDTH = rf"[{CJK}&&[\u3005-\u30ff\u4e00-\u9fff\uac00-\ud7a3]]"
_IRREGULAR = rf"{_FIXED_WIDTH}\p{{M}}|[{MAY_BE_CJK}--{_FIXED_WIDTH}]"
_HAS_RUN, _IS_IRREGULAR, _IS_RUN = map(pl.col, ("has_run", "is_irregular", "is_run"))
_FLAGGED_RUNS = mask_text(_HAS_RUN, TEXT).str.replace_all(
    f"{_FIXED_WIDTH}+", f" {_RUN_FLAG}${{0}} "
)
_DETECT_RUNS = contains_non_ascii(TEXT, MAY_BE_CJK).alias("has_run")
_SIZE = TERM.str.len_bytes().cast(pl.Int64)
_IS_FLAGGED = TERM < "0"


def pair_cjk_runs(rows: pl.LazyFrame, *, with_unigrams: bool) -> pl.LazyFrame:
    """Apply `split_cjk_runs` to only the texts that may contain a CJK run."""
    pairs = split_cjk_runs(mask_text(_HAS_RUN, TEXT), with_unigrams=with_unigrams)
    steps = [_DETECT_RUNS, pl.when(_HAS_RUN).then(pairs).otherwise(TEXT)]
    return apply_expressions(rows, steps).drop("has_run")


def flag_cjk_runs(rows: pl.LazyFrame, *, with_unigrams: bool) -> pl.LazyFrame:
    """Delimit and flag each CJK run or, in a `text` with rare characters or marks, each pair."""
    pairs = split_cjk_runs(mask_text(_IS_IRREGULAR, TEXT), with_unigrams=with_unigrams)
    pairs = pairs.str.replace_all(f"{CJK_GRAPHEME}+", _PAIR_FLAG + "${0}")
    is_irregular = contains_non_ascii(TEXT, _IRREGULAR, _HAS_RUN).alias("is_irregular")
    text = pl.when(_IS_IRREGULAR).then(pairs).when(_HAS_RUN).then(_FLAGGED_RUNS).otherwise(TEXT)
    rows = apply_expressions(rows, [_DETECT_RUNS, is_irregular, text])
    return rows.drop("has_run", "is_irregular")


def slice_cjk_runs(terms: pl.LazyFrame, *, with_unigrams: bool) -> pl.LazyFrame:
    """Return one row per pair, and optionally per character, of each flagged `term`."""
    index = pl.col("index")
    if with_unigrams:
        slice_count = 2 * (_SIZE // _WIDTH) - 1
        offset = index // 2 * _WIDTH
        length = (index % 2 + 1) * _WIDTH
    else:
        slice_count = (_SIZE // _WIDTH - 1).clip(1)
        offset = index * _WIDTH
        length = pl.lit(2 * _WIDTH)
    indices = pl.int_ranges(pl.when(_IS_RUN).then(slice_count).otherwise(1))
    rows = terms.with_columns(is_run=TERM < _PAIR_FLAG).with_columns(index=indices).explode("index")
    flagged = pl.when(_IS_FLAGGED).then(TERM).cast(pl.Binary)
    sliced = flagged.bin.slice(offset + 1, pl.when(_IS_RUN).then(length).otherwise(_SIZE))
    term = pl.when(_IS_FLAGGED).then(sliced.cast(pl.String)).otherwise(TERM)
    return rows.with_columns(term).drop("is_run", "index")
