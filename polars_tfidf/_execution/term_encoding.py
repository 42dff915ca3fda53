"""Integer codes for terms inside a query. They sort and group faster than strings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_tfidf._columns import CODE, HAS_CODE, HAS_TERM, TERM
from polars_tfidf._execution.packed_ngrams import pack_terms, unpack_ngram
from polars_tfidf._frame_ops import apply_expressions

type Transform = Callable[[pl.LazyFrame], pl.LazyFrame]

_CODE_AS_TERM = CODE.alias("term")


@dataclass(frozen=True, eq=False)
class TermEncoder:
    """A two-way mapping between the columns `term` and `code`. The default is the identity."""

    encode: Transform = lambda rows: rows.rename({"term": "code"})
    decoded_term: pl.Expr = _CODE_AS_TERM
    is_integer: bool = False
    is_fixed: bool = False  # Whether the codes are those of a model's vocabulary.
    unknown_code: int | None = None  # The code of every term outside a fixed vocabulary.
    packs_bigrams: bool = False  # Whether `encode` takes words, and a bigram packs two codes.
    all_terms: pl.Expr | None = None  # The terms of the codes from 0 to the largest present.
    encode_packed: Callable[[pl.LazyFrame, int], pl.LazyFrame] | None = None  # See `pack_ngrams`.

    @classmethod
    def create_dynamic(cls) -> TermEncoder:
        """Assign codes in order of arrival. They are valid only within one query."""
        dtype = pl.Categorical(pl.Categories.random())
        encode = _build_transform(TERM.cast(dtype).to_physical())
        term = CODE.cat.to(dtype).cast(pl.String).alias("term")
        codes = pl.int_range(CODE.max().fill_null(0) + 1, dtype=pl.UInt32)  # Threads may skip some.
        all_terms = codes.cat.to(dtype, strict=False).cast(pl.String).alias("term")
        return cls(encode, term, is_integer=True, all_terms=all_terms)

    @classmethod
    def create_for_bigrams(cls) -> TermEncoder:
        """Encode a bigram as first + (second + 1) * 2**32, which saves up to 26% of `tfidf`."""
        dtype = pl.Categorical(pl.Categories.random())
        code = TERM.cast(dtype).to_physical().cast(pl.UInt64)
        word_codes = [CODE % 2**32, pl.when(CODE // 2**32 > 0).then(CODE // 2**32 - 1)]
        words = (word.cast(pl.UInt32).cat.to(dtype).cast(pl.String) for word in word_codes)
        term = pl.when(HAS_CODE).then(pl.concat_str(words, separator=" ", ignore_nulls=True))
        return cls(_build_transform(code), term.alias("term"), packs_bigrams=True)

    @classmethod
    def create_for_characters(cls, size: int) -> TermEncoder:
        """Use the packed n-gram of `size` characters as its code, which saves 50% of `fit`."""
        term = unpack_ngram(size).alias("term")
        return cls(decoded_term=term, encode_packed=lambda rows, _: cls().encode(rows))

    @classmethod
    def from_terms(cls, terms: pl.Series) -> TermEncoder:
        """Encode each term as its index in `terms`, or as null if it is absent."""

        @cache
        def get_lookup(size: int | None) -> Transform:
            return _build_perfect_hash_lookup(pack_terms(terms, size) if size else terms)

        def encode(rows: pl.LazyFrame, packed_size: int | None = None) -> pl.LazyFrame:
            return get_lookup(packed_size)(rows)

        term = pl.lit(terms).gather(CODE).alias("term")
        return cls(encode, term, is_integer=True, is_fixed=True, encode_packed=encode)

    def with_unknown_code(self, code: int) -> TermEncoder:
        """Return a copy of a fixed encoder that gives `code` to out-of-vocabulary terms."""

        def encode(rows: pl.LazyFrame) -> pl.LazyFrame:
            rows = self.encode(rows.with_columns(has_term=HAS_TERM))
            unknown = pl.when("has_term").then(pl.lit(code, pl.UInt32))
            return rows.with_columns(CODE.fill_null(unknown)).drop("has_term")

        return replace(self, encode=encode, encode_packed=None, unknown_code=code)

    def encode_lists(self, rows: pl.LazyFrame, name: str) -> pl.LazyFrame:
        """Explode and encode the List column `name`. An empty list yields one null `code`."""
        return self.encode(rows.rename({name: "term"}).explode("term", empty_as_null=True))


def map_distinct_terms(rows: pl.LazyFrame, transform: Transform) -> pl.LazyFrame:
    """Replace `term` with the result of `transform`, computed once per distinct term."""
    encoder = TermEncoder.create_dynamic()
    encoded = encoder.encode(rows).cache()
    results = transform(encoded.select(encoder.all_terms)).gather(encoded.select(CODE))
    return pl.concat([encoded.drop("code"), results], how="horizontal")


def _build_transform(code: pl.Expr) -> Transform:
    return lambda rows: rows.with_columns(code=code).drop("term")


def _build_perfect_hash_lookup(terms: pl.Series) -> Transform:
    """Look `term` up: the hash's low bits select a multiplier, and the product selects a slot."""
    for seed in range(16):
        if (hashes := terms.hash(seed)).n_unique() == len(terms):
            break
    else:
        raise ValueError("The vocabulary contains duplicate terms. Fit the model again.")
    multipliers, indices = _build_hash_table(hashes.to_numpy())
    hashed, index = map(pl.col, ("hash", "index"))
    slot = hashed * pl.lit(pl.Series(multipliers)).gather(hashed & (len(multipliers) - 1))
    steps = [
        TERM.hash(seed).alias("hash"),
        pl.lit(pl.Series(indices)).gather(slot // (2**64 // len(indices))).alias("index"),
        pl.when(pl.lit(terms).gather(index, null_on_oob=True) == TERM).then(index).alias("code"),
    ]
    return lambda rows: apply_expressions(rows, steps).drop("term", "hash", "index")


def _build_hash_table(hashes: NDArray[np.uint64]) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """Return a collision-free multiplier for each bucket, and the term index in each slot."""
    multipliers = np.zeros(2 ** len(hashes).bit_length(), np.uint64)
    indices = np.zeros(4 * len(multipliers), np.uint32)
    is_occupied = np.zeros(len(indices), bool)
    generator = np.random.default_rng(0)
    pending = np.arange(len(hashes))
    while len(pending):
        multiplier = generator.integers(2**64, dtype=np.uint64) | 1
        pending_hashes = hashes[pending]
        buckets = (pending_hashes & (len(multipliers) - 1)).view(np.int64)
        slots = (pending_hashes * multiplier // (2**64 // len(indices))).view(np.int64)
        is_free = ~is_occupied[slots]
        indices[slots[is_free]] = pending[is_free]
        multipliers[buckets] = multiplier
        multipliers[buckets[indices[slots] != pending]] = 0
        has_failed = multipliers[buckets] == 0
        is_occupied[slots[~has_failed]] = True
        pending = pending[has_failed]
    return multipliers, indices
