"""The strategy for large frames, and the base class that it shares with the out-of-core one."""

from dataclasses import replace

import polars as pl

from polars_tfidf._columns import BLOCK_ID, CODE, COUNT, DOC, HAS_CODE, IS_FIRST
from polars_tfidf._execution.batching import (
    count_by_sorting,
    pack_document_and_code,
    rebatch_by_bytes,
)
from polars_tfidf._execution.kernels import get_kernel
from polars_tfidf._execution.strategy import ExecutionStrategy
from polars_tfidf._execution.term_encoding import TermEncoder
from polars_tfidf._frame_ops import (
    add_first_row_index,
    add_row_index,
    group_by_sorted,
    is_key_run_start,
)
from polars_tfidf._input.corpus import Corpus
from polars_tfidf._input.counts import InputCounts

_SAMPLE_ROWS = 10_000  # Most non-canonical tables are detected within this many rows.
_MIN_PACKED_BYTES = 500_000  # Below this, packing a model's terms takes longer than it saves.


class BatchedStrategy(ExecutionStrategy):
    """Groups only by sorted columns, which needs no hash table. `tokenize` must yield a `block`."""

    _max_doublings = 12

    def assign_document_ids(self, corpus: Corpus) -> pl.LazyFrame:
        if corpus.keys.doc:
            return self._rebatch(super().assign_document_ids(corpus), corpus)
        # A row index buffers several batches, so it is added after rebatching.
        return corpus.merge_column_ids(add_row_index(self._rebatch(corpus.rows, corpus), "doc"))

    def _rebatch(self, rows: pl.LazyFrame, corpus: Corpus) -> pl.LazyFrame:
        return rebatch_by_bytes(rows, corpus.tokenizer, corpus.text_bytes, self._max_doublings)

    def _count_rows(self, rows: pl.LazyFrame, corpus: Corpus, encoder: TermEncoder) -> pl.LazyFrame:
        terms = self.tokenize(rows, corpus, encoder)
        if _can_skip_counting(corpus) or (encoder.encode_packed and not encoder.is_fixed):
            return _list_distinct_terms(terms)
        if encoder.is_integer:
            return self.drop_null_terms(count_by_sorting(terms), nulls_last=True)
        if corpus.is_weighted:
            ordered = self.sort(terms, [DOC, CODE]).set_sorted("doc", "code")
            pairs = ordered.group_by(DOC, CODE, maintain_order=True)
            counts = pairs.agg(pl.exclude("count").first(), (COUNT * HAS_CODE).sum())
            return self.drop_null_terms(counts)
        distinct = [CODE.unique(maintain_order=True), CODE.unique_counts().alias("count")]
        lists = group_by_sorted(terms, "doc").agg(pl.exclude("code").first(), *distinct)
        return self.drop_null_terms(lists.explode("code", "count").with_columns(COUNT * HAS_CODE))


class StreamingStrategy(BatchedStrategy):
    """Optimizes for speed, and may buffer the tokens of the whole corpus."""

    def select_encoder(self, corpus: Corpus) -> TermEncoder:
        tokenizer = corpus.tokenizer
        if get_kernel(tokenizer).can_pack_bigrams and not corpus.is_weighted:
            return TermEncoder.create_for_bigrams()
        if get_kernel(tokenizer).can_pack_characters and _needs_distinct_terms_only(corpus):
            return TermEncoder.create_for_characters(tokenizer.ngram_sizes[0])
        # Word n-grams repeat too rarely to gain from codes, unless they are sorted with weights.
        gains = tokenizer.emits_characters or tokenizer.ngram_range == (1, 1) or corpus.is_weighted
        needs_codes = gains and corpus.term_dtype == pl.String and not _can_skip_counting(corpus)
        return TermEncoder.create_dynamic() if needs_codes else TermEncoder()

    def tokenize(self, rows: pl.LazyFrame, corpus: Corpus, encoder: TermEncoder) -> pl.LazyFrame:
        kernel = get_kernel(corpus.tokenizer)
        if kernel.can_pack_characters and encoder.is_fixed and not _is_known_to_be_large(corpus):
            encoder = replace(encoder, encode_packed=None)
        terms = kernel.tokenize_streaming(corpus.prepare_text(rows), encoder)
        return terms.with_columns(BLOCK_ID)

    def broadcast_per_document(self, rows: pl.LazyFrame, /, **values: pl.Expr) -> pl.LazyFrame:
        """Use a sorted group-by, which streams and so saves 32% of `tfidf`'s memory."""
        if not values:
            return rows
        rows = rows.cache()
        repeated = group_by_sorted(rows, "doc").agg(COUNT, **values).explode("count")
        return pl.concat([rows, repeated.select(*values)], how="horizontal")

    def _sum_duplicate_counts(self, counts: InputCounts) -> pl.LazyFrame:
        """Skip the sort for an eager table in canonical form, which saves 44% of `weigh`."""
        keys = counts.keys.aliases
        samples = [counts.rows.head(_SAMPLE_ROWS), counts.rows]
        if counts.is_eager and all(self._is_canonical(rows, keys) for rows in samples):
            return _assign_run_ids(counts.rows, keys)
        # With integer term IDs, one integer sort suffices, which saves 45% of `weigh`.
        rows = add_first_row_index(counts.rows, doc=keys, term_id=["code"]).drop("row")
        pair = pack_document_and_code(pl.when(HAS_CODE).then("term_id"))
        pairs = group_by_sorted(rows.with_columns(pair=pair).drop("term_id").sort("pair"), "pair")
        summed = pairs.agg(pl.exclude("count").first(), COUNT.sum()).drop("pair")
        return self.drop_null_terms(summed, nulls_last=True)

    def _is_canonical(self, rows: pl.LazyFrame, keys: list[str]) -> bool:
        """Return whether each document is one run, of a single row or of distinct terms."""
        # A hash collision only causes an unnecessary sort.
        size, hashes, terms = map(pl.col, ("size", "hashes", "terms"))
        runs = group_by_sorted(_assign_run_ids(rows, keys).with_columns(hashes=CODE.hash()), "doc")
        sizes = runs.agg(pl.col(keys).first(), hashes.n_unique(), size=pl.len(), terms=CODE.count())
        is_distinct = (size == 1) | ((size == hashes) & (size == terms))
        is_contiguous = pl.struct(keys).n_unique() == pl.len()
        return bool(self.collect(sizes.select(is_distinct.all() & is_contiguous)).item())


def _assign_run_ids(rows: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    return rows.with_columns(first=is_key_run_start(keys)).with_columns(doc=IS_FIRST.cum_sum())


def _is_known_to_be_large(corpus: Corpus) -> bool:
    is_eager = isinstance(corpus.frame, pl.DataFrame)
    return is_eager and corpus.estimate_text_bytes() >= _MIN_PACKED_BYTES


def _can_skip_counting(corpus: Corpus) -> bool:
    return corpus.tokenizer.emits_words and _needs_distinct_terms_only(corpus)


def _needs_distinct_terms_only(corpus: Corpus) -> bool:
    return not (corpus.needs_term_counts or corpus.is_weighted)


def _list_distinct_terms(terms: pl.LazyFrame) -> pl.LazyFrame:
    """Return each document's terms with `tokens` for `count`, which saves up to 16% of `fit`."""
    return (
        group_by_sorted(terms, "doc")
        .agg(pl.exclude("code").first(), CODE.drop_nulls().unique(), tokens=CODE.count())
        .with_columns(index=pl.int_ranges(CODE.list.len(), dtype=pl.UInt32))
        .explode("code", "index", empty_as_null=True)
        .with_columns(first=pl.col("index").fill_null(0) == 0)
        .with_columns(pl.col("tokens") * IS_FIRST)
    )
