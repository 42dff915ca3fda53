"""The rule that links two near-duplicates, applied within a table and against earlier rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_tfidf._execution import collect_query, factorize_rows
from polars_tfidf._matrix.csr import get_entries, split_by_cost
from polars_tfidf._model.state import ModelState
from polars_tfidf._progress import ProgressCallback
from polars_tfidf._similarity.blocking import prepare_cluster_verification, separate_columns
from polars_tfidf._similarity.clustering import PairVerifier, find_connected_components
from polars_tfidf._similarity.jobs import Job
from polars_tfidf._similarity.top_k import estimate_rounding_error
from polars_tfidf._similarity.vectorization import StackedTexts
from polars_tfidf._similarity.verification import prepare_pair_verification
from polars_tfidf._tokenizers import Words
from polars_tfidf._typing import Array, Matrix
from polars_tfidf._weighting.config import WeightingConfig

# One edit changes three terms, which lowers the cosine of a short text most.
_TERM_COUNTS = (24, 40, 80)
AUTO_MIN_SCORES = (0.7, 0.8, 0.87)
_PAIRS_PER_BLOCK = 100_000


@dataclass(frozen=True)
class LinkRule:
    """Links two rows if their cosine reaches `min_score` and, if `verifies`, they are verified."""

    weighting: WeightingConfig | ModelState
    min_score: float
    depends_on_length: bool
    verifies: bool

    def find_clusters(self, texts: StackedTexts, advance: ProgressCallback) -> Job[Array]:
        """Return the first row of each row's cluster."""
        vectors = self._build_vectors(texts)
        clusters = yield from find_connected_components(vectors, self.min_score, advance)
        if not self.verifies:
            return clusters
        text_ids, distinct = factorize_rows(_collect_texts(texts).with_columns(cluster=clusters))
        first_rows = np.unique(text_ids, return_index=True)[1]
        is_candidate = distinct["cluster"].is_duplicated().to_numpy()
        if not is_candidate.any():
            return clusters
        rows = first_rows[is_candidate]
        blocks, verify = self._prepare_verification(distinct.filter(is_candidate), texts)
        blocked = separate_columns(vectors[rows], blocks)
        labels = yield from find_connected_components(blocked, self.min_score, verify_pairs=verify)
        first_rows[is_candidate] = rows[labels]
        return first_rows[text_ids]

    def find_first_links(self, texts: StackedTexts, reference_count: int) -> Job[Array]:
        """Return each later row's first link among the first `reference_count` rows, or -1."""
        vectors = self._build_vectors(texts)
        # Candidate clusters take linear time even if every row has the same template.
        clusters = yield from find_connected_components(vectors, self.min_score)
        is_new = np.arange(len(clusters)) >= reference_count
        table = _collect_texts(texts).with_columns(cluster=clusters, is_new=is_new)
        text_ids, distinct = factorize_rows(table)
        is_mixed = pl.col("is_new").n_unique().over("cluster") == 2
        is_candidate = distinct.select(is_mixed).to_series().to_numpy()
        links = np.full(len(distinct), -1)
        if is_candidate.any():
            rows = np.unique(text_ids, return_index=True)[1][is_candidate]
            blocks, verify = self._prepare_verification(distinct.filter(is_candidate), texts)
            threshold = self.min_score * (1 - estimate_rounding_error(vectors))
            first = yield from _search_blocks(
                vectors[rows], is_new[rows], blocks, threshold, verify
            )
            links[is_candidate] = np.where(first < len(rows), rows.take(first, mode="clip"), -1)
        first_links: Array = links[text_ids[reference_count:]]
        return first_links

    def _build_vectors(self, texts: StackedTexts) -> Matrix:
        """Return vectors, scaled so that one threshold applies each row's own minimum score."""
        vectors = texts.build_vectors(self.weighting)
        if self.depends_on_length:
            term_counts = np.diff(vectors.indptr)
            thresholds = np.interp(term_counts, _TERM_COUNTS, AUTO_MIN_SCORES)
            vectors.data *= np.sqrt(AUTO_MIN_SCORES[0] / thresholds).repeat(term_counts)
        return vectors

    def _prepare_verification(
        self, candidates: pl.DataFrame, texts: StackedTexts
    ) -> tuple[Array, PairVerifier | None]:
        if not self.verifies:
            return candidates["cluster"].to_numpy(), None
        if isinstance(self.weighting, WeightingConfig):
            return prepare_cluster_verification(candidates, texts.column_weights)
        aligns_words = isinstance(texts.tokenizer, Words)
        return prepare_pair_verification(
            candidates, texts.column_weights, aligns_words=aligns_words
        )


def _collect_texts(texts: StackedTexts) -> pl.DataFrame:
    return collect_query(texts.rows.select(list(texts.column_weights)))


def _search_blocks(
    vectors: Matrix, is_new: Array, blocks: Array, threshold: float, verify: PairVerifier | None
) -> Job[Array]:
    """Return each new row's first link in its block, or the row count. New rows are the last."""
    vectors = separate_columns(vectors, blocks)
    first_links = np.full(len(blocks), len(blocks))
    pending = np.flatnonzero(is_new)
    postings = vectors[pending].T.tocsr()
    pair_counts = np.bincount(blocks, is_new)[blocks[~is_new]]
    for rows in split_by_cost(pair_counts / _PAIRS_PER_BLOCK):
        row, column, score = get_entries(vectors[rows] @ postings)
        earlier = row[score >= threshold] + rows.start
        new = pending[column[score >= threshold]]
        is_valid = verify(earlier, new) if verify else slice(None)
        np.minimum.at(first_links, new[is_valid], earlier[is_valid])
        if len(new[is_valid]):
            pending = pending[first_links[pending] == len(blocks)]
            postings = vectors[pending].T.tocsr()
        yield
    return first_links
