"""Character n-grams as UInt64 codes with 21 bits per code point, computed without strings."""

from collections.abc import Iterable
from functools import cache, reduce

import polars as pl

from polars_tfidf._columns import CODE, ROW, TERM, TEXT
from polars_tfidf._frame_ops import is_run_start

MAX_PACKED_SIZE = 3
_RADIX = 2**21
_TERMINATOR = 0xFF  # Invalid in UTF-8. Its code point is null, so no n-gram spans two texts.
_BYTE, _POINT = map(pl.col, ("byte", "point"))
_NEXT_BYTES = {f"byte{i}": _BYTE.shift(-i, fill_value=0) & 0x3F for i in (1, 2, 3)}


def pack_ngrams(rows: pl.LazyFrame, size: int) -> pl.LazyFrame:
    """Replace `text` with one `term` row per n-gram of `size` characters, and trailing nulls."""
    data = TEXT.fill_null("").cast(pl.Binary) + bytes([_TERMINATOR])
    rows = rows.with_columns(byte=data.cast(pl.List(pl.UInt8))).drop("text").explode("byte")
    rows = rows.with_columns(**_NEXT_BYTES).filter((_BYTE & 0xC0) != 0x80)
    rows = rows.with_columns(point=_build_code_point()).drop("byte", *_NEXT_BYTES)
    points = [_POINT, *(_POINT.shift(-i) for i in range(1, size))]
    return rows.with_columns(term=_combine_digits(points, _RADIX, pl.UInt64())).drop("point")


def pack_terms(terms: pl.Series, size: int) -> pl.Series:
    """Pack each term. One without `size` characters gets a distinct code that no n-gram has."""
    rows = terms.to_frame("text").lazy().select(pl.when(TEXT.str.len_chars() == size).then(TEXT))
    packed = pack_ngrams(rows.with_row_index("row"), size).filter(is_run_start(ROW))
    return packed.select(TERM.fill_null(ROW.cast(pl.UInt64) + 2**63)).collect().to_series()


def unpack_ngram(size: int) -> pl.Expr:
    """Return the string of `code`. It takes 100 ns per row, so it suits distinct codes only."""
    prefixes, last_bytes = _build_utf8_tables()
    points = [CODE // _RADIX**i % _RADIX for i in reversed(range(size))]
    characters = (
        prefixes.gather(point // 64) + last_bytes.gather(pl.min_horizontal(point, point % 64 + 128))
        for point in points
    )
    return reduce(pl.Expr.add, characters).cast(pl.String)


@cache
def _build_code_point() -> pl.Expr:
    """Decode the character that starts at `byte` from four bytes, and drop those past its end."""
    index = _BYTE // 16  # Below 14 for a character of two bytes, 14 for three and 15 for four.
    mask = pl.lit(pl.Series([0x1F] * 14 + [0x0F, 0x07], dtype=pl.UInt8)).gather(index)
    divisor = pl.lit(pl.Series([64**2] * 14 + [64, 1], dtype=pl.UInt32)).gather(index)
    wide = _combine_digits([_BYTE & mask, *map(pl.col, _NEXT_BYTES)], 64, pl.UInt32()) // divisor
    narrow = pl.when(_BYTE != _TERMINATOR).then(_BYTE.cast(pl.UInt32))
    return pl.when(_BYTE.is_between(0x80, _TERMINATOR, "left")).then(wide).otherwise(narrow)


@cache
def _build_utf8_tables() -> tuple[pl.Expr, pl.Expr]:
    """Return the leading bytes that each 64 consecutive code points share, and all last bytes."""
    prefixes = [chr(point).encode(errors="replace")[:-1] for point in range(0, 0x110000, 64)]
    return pl.lit(pl.Series(prefixes)), pl.lit(pl.Series([bytes([i]) for i in range(0xC0)]))


def _combine_digits(digits: Iterable[pl.Expr], radix: int, dtype: pl.DataType) -> pl.Expr:
    return reduce(lambda high, low: high * radix + low, (digit.cast(dtype) for digit in digits))
