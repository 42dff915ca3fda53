"""`min_score="auto"`: accept the candidates that stand out from a left row's other neighbors.

A candidate's similarity is its score, adjusted for coverage, numbers and model numbers. Its margin
is that similarity less a share of the background, the mean score of the row's next neighbors. The
required margin falls as the share of left rows with a clear match rises. Left rows do not compete
for a right row. `python -m benchmarks linking` measures the effect of the constants.
"""

import numpy as np
import polars as pl

from polars_tfidf._columns import TEXT
from polars_tfidf._progress import ProgressCallback
from polars_tfidf._similarity.duplicates import expand_to_duplicates, find_first_duplicates
from polars_tfidf._similarity.equal_texts import Labels, pair_by_label, promote_equal_texts
from polars_tfidf._similarity.jobs import Job
from polars_tfidf._similarity.model_numbers import compare_numbers
from polars_tfidf._similarity.one_to_one import match_candidates
from polars_tfidf._similarity.products import Matches, rank_within_runs
from polars_tfidf._similarity.records import MISSING_SCORE, Records, TextColumn, multiply_pairs
from polars_tfidf._similarity.ties import is_tie, select_top_k
from polars_tfidf._similarity.top_k import TopKIndex, check_pair_count
from polars_tfidf._typing import Array

_MIN_CANDIDATES = 10
_MAX_CANDIDATES = 100
_CANDIDATE_RANGE = 0.3  # A candidate scores at most this much below the best one.
_LINK_RANGE = 0.1  # A link is at most this much less similar than the best one.
_COVERAGE_WEIGHTS = (0.4, 0.2)  # For a coverage above the score, and below it.
_NUMBER_PENALTY = 0.07  # For each of the two texts that has a number that the other lacks.
_CONFLICT_FACTOR = 0.6  # Applies if both do, and they share no model number.
_MODEL_NUMBER_BONUS = 0.6  # The share of the distance to 1 that a shared model number closes.
_MIN_AGREEMENT = 0.2  # A less similar column contradicts the link.
_BACKGROUND_SIZE = 5
_BACKGROUND_WEIGHT = 0.5
_MAX_BACKGROUND = 0.5  # Higher neighbors are usually variants of the match.
_MIN_EVIDENCE = 0.02  # The share of its weight that a column keeps if all neighbors match it.
_PRIOR_ROWS = 4  # Smooths the estimates from a table of a few rows.
_CLEAR_MARGIN = 0.54
_MIN_MARGIN = 0.34
_CLEAR_SHARES = (0.05, 0.35)  # The shares of clear matches at which those two margins are required.
_DECIMALS = 9  # Sums of weights are rounded before they are compared.


def find_links(
    records: Records, text_labels: list[Labels], k: int, one_to_one: bool, advance: ProgressCallback
) -> Job[Matches]:
    """Return at most `k` links per left row, the most similar first. Copies count once."""
    left_originals = find_first_duplicates(records.left)
    right_originals = find_first_duplicates(records.right)
    left_rows = np.unique(left_originals)
    right_rows = np.unique(right_originals)
    advance(len(left_originals) - len(left_rows))
    limit = min(max(k, _MIN_CANDIDATES), _MAX_CANDIDATES)
    index = TopKIndex(records.right[right_rows])
    query, match, score = yield from index.search(records.left[left_rows], limit, None, advance)
    del index
    links = _select_links(records, Matches(left_rows[query], right_rows[match], score))
    yield
    if one_to_one:
        links = match_candidates(links, left_originals, right_originals, text_labels)
    else:
        pair_counts = np.bincount(left_originals)[links.query]
        check_pair_count(pair_counts @ np.bincount(right_originals)[links.match].clip(max=k), k)
        link, match, _ = pair_by_label(links.match, right_originals, k)
        links = select_top_k(Matches(links.query[link], match, links.score[link]), k)
        links = promote_equal_texts(expand_to_duplicates(links, left_originals), text_labels, k)
    return links._replace(score=multiply_pairs(records.left, records.right, links))


def _select_links(records: Records, neighbors: Matches) -> Matches:
    """Return the accepted `neighbors`, with their similarity as the score.

    The two-dimensional arrays have a row for each column and an entry for each pair.
    """
    columns = records.columns
    is_candidate = neighbors.score >= _get_best_scores(neighbors) - _CANDIDATE_RANGE
    pairs = neighbors.take(is_candidate)
    is_best = rank_within_runs(pairs.query) == 0
    scores = [c.compute_scores(neighbors) if len(columns) > 1 else neighbors.score for c in columns]
    backgrounds = np.array([_compute_background(neighbors, s)[is_candidate] for s in scores])
    similarities = np.array(
        [_adjust_scores(c, pairs, s[is_candidate]) for c, s in zip(columns, scores, strict=True)]
    )
    is_present = ~np.array([column.find_missing(pairs) for column in columns])
    weights = np.array([column.weight for column in columns])
    is_supported = _find_supported(pairs, weights, similarities, is_present)
    weights = _discount_weights(weights, (similarities * is_present) @ is_best)

    # A column that the neighbors match as well, such as a town, is no evidence for one of them.
    evidence = weights[:, None] * is_present * (1 - backgrounds).clip(_MIN_EVIDENCE)
    column_margins = similarities - _BACKGROUND_WEIGHT * backgrounds.clip(max=_MAX_BACKGROUND)
    margins = np.zeros(len(pairs.query))
    np.divide((evidence * column_margins).sum(0), evidence.sum(0), margins, where=is_supported)
    clear_count = len(np.unique(pairs.query[margins >= _CLEAR_MARGIN]))
    clear_share = (clear_count + 1) / (np.count_nonzero(is_best) + _PRIOR_ROWS)
    min_margin = np.interp(clear_share, _CLEAR_SHARES, (_CLEAR_MARGIN, _MIN_MARGIN))

    pairs = pairs._replace(score=weights @ np.where(is_present, similarities, MISSING_SCORE))
    links = select_top_k(pairs.take(margins >= min_margin), _MAX_CANDIDATES)
    return links.take(links.score >= _get_best_scores(links) - _LINK_RANGE)


def _get_best_scores(matches: Matches) -> Array:
    """Return, for each match, the first score of its query."""
    first_indices = np.arange(len(matches.query)) - rank_within_runs(matches.query)
    return np.asarray(matches.score[first_indices])


def _compute_background(neighbors: Matches, scores: Array) -> Array:
    """Return, for each pair, the mean of `scores` over the neighbors that follow the best one."""
    ranks = rank_within_runs(neighbors.query)
    sums = np.bincount(neighbors.query, scores * ((ranks > 0) & (ranks <= _BACKGROUND_SIZE)))
    return np.asarray(sums[neighbors.query] / _BACKGROUND_SIZE)


def _find_supported(
    pairs: Matches, weights: Array, similarities: Array, is_present: Array
) -> Array:
    """Return whether the columns that agree outweigh those that do not, for each pair.

    A row is ambiguous, and has no support, if several pairs that lack half of the weight tie for
    its best score: a town without a name matches each firm in that town equally well.
    """
    votes = weights @ (np.where(similarities >= _MIN_AGREEMENT, 1, -1) * is_present)
    is_incomplete = (weights @ is_present).round(_DECIMALS) <= 0.5
    is_best = is_tie(_get_best_scores(pairs), pairs.score)
    tie_counts = np.bincount(pairs.query, is_best & is_incomplete)
    return np.asarray((votes.round(_DECIMALS) > 0) & (tie_counts[pairs.query] < 2))


def _discount_weights(weights: Array, totals: Array) -> Array:
    """Reduce the weight of each secondary column that agrees less than the primary ones do.

    `totals` has each column's summed similarity over the best candidates. Product descriptions
    differ between shops even for a true match, so their low scores say little.
    """
    is_primary = weights == weights.max()
    agreement = (totals + _PRIOR_ROWS) / (totals[is_primary].mean() + _PRIOR_ROWS)
    discounted = weights * np.where(is_primary, 1, agreement.clip(max=1) ** 2)
    return np.asarray(discounted / discounted.sum())


def _adjust_scores(column: TextColumn, pairs: Matches, scores: Array) -> Array:
    """Return the similarity of each pair, given its score in `column`."""
    # The share of the left text's squared weights that belongs to terms of the right text.
    coverage = multiply_pairs(column.left.power(2), abs(column.right.sign()), pairs)
    coverage_weights = np.where(coverage > scores, *_COVERAGE_WEIGHTS)
    similarities: Array = scores + coverage_weights * (coverage - scores)
    if column.text.dtype == pl.String:
        # A number that the tokenizer removes or replaces is not compared.
        cleaned = column.source.tokenizer.preprocess_text(TEXT)
        texts = column.text.to_frame("text").select(cleaned).to_series()
        right_rows = pairs.match + column.left.shape[0]
        mismatch_counts, shares_model_number = compare_numbers(texts, pairs.query, right_rows)
        mismatch_counts[scores == 1] = 0
        similarities -= _NUMBER_PENALTY * mismatch_counts
        similarities[(mismatch_counts == 2) & ~shares_model_number] *= _CONFLICT_FACTOR
        similarities += _MODEL_NUMBER_BONUS * shares_model_number * (1 - similarities)
    return similarities
