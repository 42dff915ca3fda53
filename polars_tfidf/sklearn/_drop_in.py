"""Subclasses of scikit-learn's text vectorizers that count with Polars."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction import text
from sklearn.preprocessing import normalize
from sklearn.utils import murmurhash3_32

from polars_tfidf._columns import CODE, COUNT, DOC
from polars_tfidf._execution import TermEncoder, select_text_strategy
from polars_tfidf._forks import is_forked_process
from polars_tfidf._input.corpus import Corpus, read_corpus
from polars_tfidf._matrix.csr import (
    build_csr,
    build_token_matrix,
    collect_count_entries,
    factorize_terms,
    sort_terms,
    split_by_cost,
    sum_duplicates_to_csc,
)
from polars_tfidf._tokenizers import Tokenizer, Tokens
from polars_tfidf._tokenizers.normalization import has_supported_characters
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.weights import CorpusStatistics, compute_weights
from polars_tfidf.sklearn._base import DropInMixin, to_list_series, to_string_series

_BYTES_PER_TERM = 20
_BATCH_BYTES_PER_THREAD = 1_500_000
_MAX_UNSUMMED_ROW_SIZE = 32  # For longer rows, summing duplicates first shortens the sort.


class _FinalVocabulary(NamedTuple):
    """Already pruned and sorted, so scikit-learn's loops over it can be skipped."""

    term_indices: dict[str, int]


class CountVectorizer(text.CountVectorizer, DropInMixin):  # type: ignore[misc]
    """scikit-learn's `CountVectorizer`, with the same parameters, attributes and results.

    Only ordering may differ: ties at the `max_features` cutoff, the keys of `vocabulary_` and
    the entries in a row are sorted by term.

    Examples
    --------
    >>> from polars_tfidf.sklearn import CountVectorizer
    >>> CountVectorizer().fit_transform(["red fox red"]).toarray().tolist()
    [[1, 2]]
    """

    vocabulary_: Any

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Any:
        """Learn the vocabulary and return the document-term matrix."""
        matrix = super().fit_transform(raw_documents, y)
        if isinstance(self.vocabulary_, _FinalVocabulary):
            self.vocabulary_ = self.vocabulary_.term_indices
        return matrix

    def _sort_features(self, X: Any, vocabulary: Any) -> Any:
        is_final = isinstance(vocabulary, _FinalVocabulary)
        return X if is_final else super()._sort_features(X, vocabulary)

    def _limit_features(self, X: Any, vocabulary: Any, high: Any, low: Any, limit: Any) -> Any:
        if isinstance(vocabulary, _FinalVocabulary):
            return X
        X = super()._limit_features(X, vocabulary, high, low)
        if limit is None:
            return X
        # Break ties by term, as the Polars path does, so a forked process gets the same result.
        totals = np.bincount(X.indices, X.data, minlength=X.shape[1])
        kept = np.sort(np.argsort(-totals, kind="stable")[:limit])
        new_indices = {old: new for new, old in enumerate(kept.tolist())}
        limited = {term: new_indices[old] for term, old in vocabulary.items() if old in new_indices}
        vocabulary.clear()
        vocabulary.update(limited)
        return X[:, kept]

    def _count_vocab(self, raw_documents: Iterable[Any], fixed_vocab: bool) -> Any:
        self._reject_table(raw_documents)
        analyze = self.build_analyzer()  # Also raises scikit-learn's warnings and errors.
        if is_forked_process():
            return self._count_in_python(map(analyze, raw_documents), fixed_vocab)
        if (tokenizer := self._get_native_tokenizer()) is not None:
            texts, raw_documents = self._read_texts(raw_documents)
            if texts is not None and has_supported_characters(texts):
                return self._count_in_polars(texts, tokenizer, fixed_vocab)
            analyze = self._copy_with(input="content").build_analyzer()
        tokens = to_list_series(map(analyze, raw_documents))
        if isinstance(tokens, pl.Series):
            return self._count_in_polars(tokens, Tokens(), fixed_vocab)
        return self._count_in_python(tokens, fixed_vocab)

    def _count_in_polars(self, texts: pl.Series, tokenizer: Tokenizer, fixed_vocab: bool) -> Any:
        """Return the vocabulary and the count matrix, as `_count_vocab` does."""
        corpus = read_corpus(texts.to_frame("text"), "text", None, None, tokenizer)
        fixed_encoder = _build_vocabulary_encoder(self.vocabulary_, texts) if fixed_vocab else None
        entries, encoder, is_final = self._collect_entries(corpus, fixed_encoder, fixed_vocab)
        if fixed_encoder:
            vocabulary = self.vocabulary_
        else:
            term_indices, terms = factorize_terms(entries["code"], encoder)
            is_used = np.bincount(term_indices.drop_nulls().to_numpy(), minlength=len(terms)) > 0
            terms = terms.set(pl.Series(~is_used), None)  # A pruned term still has an index.
            vocabulary, column_indices = self._index_terms(terms, fixed_vocab)
            entries = entries.with_columns(code=column_indices.gather(term_indices))
        is_counted = "count" in entries.columns
        counts = build_csr(entries, len(vocabulary), sort_indices=is_counted)
        counts = counts if is_counted else sum_duplicates_to_csc(counts)
        matrix = sparse.csr_array(counts, dtype=self.dtype)
        return _FinalVocabulary(vocabulary) if is_final else vocabulary, matrix

    def _collect_entries(
        self, corpus: Corpus, fixed_encoder: TermEncoder | None, fixed_vocab: bool
    ) -> tuple[pl.DataFrame, TermEncoder, bool]:
        """Return the counts, their encoder, and False if scikit-learn must still prune them."""
        weighting = None if fixed_vocab else self._get_pruning_config()
        if weighting is None or not weighting.has_pruning:
            return *collect_count_entries(corpus, fixed_encoder), weighting is not None
        counts = select_text_strategy(corpus).count_terms(corpus)
        weights = compute_weights(counts, CorpusStatistics(weighting), weighting)
        entries = counts.strategy.collect(weights.select(DOC, CODE, COUNT))
        if entries["code"].count():
            return entries, counts.encoder, True
        return *collect_count_entries(corpus), False  # scikit-learn raises: no term is left.

    def _get_pruning_config(self) -> WeightingConfig | None:
        """Return the pruning options, or None if only scikit-learn accepts their values."""
        limits = {name: getattr(self, name) for name in ("min_df", "max_df", "max_features")}
        try:
            return WeightingConfig("binary" if self.binary else "raw", None, None, **limits)
        except ValueError:
            return None

    def _index_terms(self, terms: pl.Series, fixed_vocab: bool) -> tuple[Any, pl.Series]:
        """Return the vocabulary, and the column index of each of `terms`, or null."""
        if fixed_vocab:
            indices = list(map(self.vocabulary_.get, terms.to_list()))
            return self.vocabulary_, pl.Series(indices, dtype=pl.UInt32)
        if not terms.count():
            self._count_in_python([], fixed_vocab=False)  # This raises scikit-learn's own error.
        kept, term_indices = sort_terms(terms)
        order = pl.int_range(len(kept), dtype=pl.UInt32, eager=True)
        vocabulary = dict(zip(kept.to_list(), range(len(kept)), strict=True))
        return vocabulary, order.clear(len(terms)).scatter(term_indices, order)

    def _count_in_python(self, tokens: Iterable[Iterable[Any]], fixed_vocab: bool) -> Any:
        """Count analyzed documents with scikit-learn's own `_count_vocab`."""
        counter = self._copy_with(build_analyzer=lambda: iter)
        return text.CountVectorizer._count_vocab(counter, tokens, fixed_vocab)


class TfidfVectorizer(text.TfidfVectorizer, CountVectorizer):  # type: ignore[misc]
    """scikit-learn's `TfidfVectorizer`, with the same parameters, attributes and results.

    Only ordering may differ: ties at the `max_features` cutoff, the keys of `vocabulary_` and
    the entries in a row are sorted by term.

    Examples
    --------
    >>> from polars_tfidf.sklearn import TfidfVectorizer
    >>> TfidfVectorizer(min_df=2).fit(["red fox", "red hen"]).vocabulary_
    {'red': 0}
    """


def _build_vocabulary_encoder(vocabulary: dict[Any, int], texts: pl.Series) -> TermEncoder | None:
    """Encode terms as column indices, which saves 36%. Return None for too little text."""
    if texts.estimated_size() < _BYTES_PER_TERM * len(vocabulary):
        return None
    if (terms := to_string_series(list(vocabulary), null_count=0)) is None:
        return None
    return TermEncoder.from_terms(terms[np.fromiter(vocabulary.values(), np.int64).argsort()])


class HashingVectorizer(text.HashingVectorizer, DropInMixin, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """scikit-learn's `HashingVectorizer`, with the same parameters and results.

    Examples
    --------
    >>> from polars_tfidf.sklearn import HashingVectorizer
    >>> HashingVectorizer(n_features=4, norm=None).transform(["red fox red"]).toarray().tolist()
    [[0.0, 0.0, 0.0, -3.0]]
    """

    def transform(self, X: Iterable[Any]) -> Any:
        """Return the document-term matrix."""
        self._reject_table(X)
        if isinstance(X, str) or is_forked_process():
            return super().transform(X)
        self._validate_ngram_range()
        # An unsigned dtype cannot hold -1, for which scikit-learn raises its own error.
        may_overflow = self.alternate_sign and np.dtype(self.dtype).kind == "u"
        if may_overflow or (tokenizer := self._get_native_tokenizer()) is None:
            return super().transform(X)
        self.build_analyzer()  # For scikit-learn's warnings and errors.
        texts, documents = self._read_texts(X)
        if texts is None or texts.is_empty() or not has_supported_characters(texts):
            return text.HashingVectorizer.transform(self._copy_with(input="content"), documents)
        # scikit-learn's configuration is thread-local, so get the result's type and dtype here.
        template = self._get_hasher().transform([()])
        matrix = _transform_in_batches(partial(self._hash_texts, tokenizer, template), texts)
        if self.binary:
            matrix.data.fill(1)
        return matrix if self.norm is None else normalize(matrix, norm=self.norm, copy=False)

    def _hash_texts(self, tokenizer: Tokenizer, template: Any, texts: pl.Series) -> Any:
        corpus = read_corpus(texts.to_frame("text"), "text", None, None, tokenizer)
        counts, terms = build_token_matrix(corpus)
        if counts.nnz > _MAX_UNSUMMED_ROW_SIZE * len(texts):
            counts = sum_duplicates_to_csc(counts).tocsr()

        # FeatureHasher's rule: the absolute hash selects the column, and its sign is the value's.
        encoded = terms.cast(pl.Binary).fill_null(b"").to_list()
        hashes = np.fromiter(map(murmurhash3_32, encoded), np.int64)
        columns = (abs(hashes) % self.n_features).astype(counts.indices.dtype)
        values = counts.data.astype(template.dtype)
        if self.alternate_sign:
            values *= np.where(hashes < 0, -1, 1).astype(template.dtype)[counts.indices]
        arrays = (values, columns[counts.indices], counts.indptr)
        matrix = type(template)(arrays, shape=(len(texts), self.n_features))
        matrix.sum_duplicates()
        return matrix


def _transform_in_batches(transform: Callable[[pl.Series], Any], texts: pl.Series) -> Any:
    """Tokenize one batch while another is hashed, and stack the results. Saves up to 17%."""
    threads = pl.thread_pool_size()
    sizes = texts.str.len_bytes().to_numpy()
    batches = [texts[rows] for rows in split_by_cost(sizes / (_BATCH_BYTES_PER_THREAD * threads))]
    if len(batches) == 1:
        return transform(texts)
    with ThreadPoolExecutor(min(threads, 2)) as pool:
        matrices = list(pool.map(transform, batches))
    return type(matrices[0])(sparse.vstack(matrices, "csr"))
