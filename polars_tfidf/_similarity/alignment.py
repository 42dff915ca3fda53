"""Word alignment of short texts, which distinguishes an edited copy from a distinct record."""

from difflib import SequenceMatcher

import numpy as np
import polars as pl

from polars_tfidf._similarity.clustering import PairVerifier
from polars_tfidf._tokenizers.character_classes import UNSPACED_SCRIPT
from polars_tfidf._typing import Array

_MAX_WORD_COUNT = 23
_WORDS_PER_EDIT = 8
_MIN_TYPO_LENGTH = 3
_BUCKET_COUNT = 32
_PAIRS_PER_BLOCK = 10_000


def build_pair_verifier(words: pl.Series) -> PairVerifier:
    """Return a verifier that accepts two lists of `words` if one is long or an edited copy."""
    letters = words.list.join("")
    token_counts = words.list.eval(pl.element().str.contains(r"^\w")).list.sum()  # No symbols.
    word_counts = (token_counts - letters.str.count_matches(UNSPACED_SCRIPT) / 2).to_numpy()
    is_long = word_counts > _MAX_WORD_COUNT
    histograms = _count_characters(letters.set(pl.Series(is_long), ""))

    def verify_pairs(left: Array, right: Array) -> Array:
        is_valid: Array = is_long[left] | is_long[right]
        max_edits = np.maximum(word_counts[left], word_counts[right]) // _WORDS_PER_EDIT
        # Only typos leave characters unmatched on both sides. This bound skips most alignments.
        difference = histograms[left] - histograms[right]
        unmatched = np.minimum(difference.clip(0).sum(axis=1), (-difference).clip(0).sum(axis=1))
        undecided = np.flatnonzero(~is_valid & (unmatched <= max_edits))
        for block in np.array_split(undecided, len(undecided) // _PAIRS_PER_BLOCK + 1):
            sides = [words.gather(rows[block]).to_list() for rows in (left, right)]
            is_valid[block] = list(map(_is_edited_copy, *sides, max_edits[block], strict=True))
        return is_valid

    return verify_pairs


def _count_characters(texts: pl.Series) -> Array:
    """Return a histogram of each text's code points modulo `_BUCKET_COUNT`."""
    code_points = np.frombuffer(texts.str.join().item().encode("utf-32-le"), np.uint32)
    rows = np.arange(len(texts)).repeat(texts.str.len_chars().cast(pl.Int64))
    histograms = np.zeros((len(texts), _BUCKET_COUNT), np.int16)
    np.add.at(histograms, (rows, code_points % _BUCKET_COUNT), 1)
    return histograms


def _is_edited_copy(left: list[str], right: list[str], max_edits: float) -> bool:
    """Return whether at most `max_edits` typos and insertions turn one text into the other."""
    edit_count = 0
    operations = set()
    for operation, i, j, k, m in SequenceMatcher(None, left, right).get_opcodes():
        old = "".join(left[i:j])
        new = "".join(right[k:m])
        if old != new:
            if old and new and not _is_typo(old, new):
                return False
            operations.add(operation)
            edit_count += max(j - i, m - k)
    return edit_count <= max_edits and not operations >= {"insert", "delete"}


def _is_typo(left: str, right: str) -> bool:
    """Return whether two words differ in one letter or one transposition, and not by a prefix."""
    short, long = sorted([left, right], key=len)
    index = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    suffix = long[index + 1 :]
    if len(short) < _MIN_TYPO_LENGTH or short == long[1:] or "가" <= long[index] <= "힣":
        return False  # A Hangul character is a syllable.
    transposed = suffix[:1] + long[index] + suffix[1:]
    return short[index:] in (suffix, transposed) or short[index + 1 :] == suffix
