"""Blocking on identifiers, which splits the candidate clusters that cosine similarity finds.

The cosine cannot distinguish a typo from a different numeric identifier, such as a dose or an order
number, in the same sentence. So each candidate cluster is split into blocks of rows with equal
identifiers, and only rows of one block are linked.

A template field is a position at which otherwise similar texts have different numbers. For example,
"Order 17 has shipped" and "Order 52 has shipped" have a template field after "Order". A position is
recognized by its context: the two words before it, around it or after it.
"""

import polars as pl

from polars_tfidf._execution import factorize_rows
from polars_tfidf._matrix.csr import get_entries
from polars_tfidf._similarity.alignment import build_pair_verifier
from polars_tfidf._similarity.clustering import PairVerifier
from polars_tfidf._tokenizers.character_classes import UNSPACED_SCRIPT
from polars_tfidf._typing import Array, Matrix

CONTEXT_COLUMNS = ["before", "around", "after"]
_MAX_SHORT_CHARACTERS = 300
_ALPHANUMERIC = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED_SCRIPT}]"
_NUMBER = rf"[-\u2212]?\.?\d{_ALPHANUMERIC}*(?:[,/:]\d+)*"
_SYMBOL = r"!=|[%％‰\p{Sm}\p{Sc}\p{So}]"
_TOKEN = rf"{_NUMBER}|{_ALPHANUMERIC}+(?:'t\b|#)?|ない|ません|{UNSPACED_SCRIPT}|{_SYMBOL}"
_NEGATION = r"n't|[않없]|^(?:no|not|cannot|never|nicht|nie|не|नहीं|لا|ない|ません|[不没未無无非])$"
# "a", "one" and "一" are omitted, because they are also articles.
_NUMERAL = (
    r"^(?:[b-z]|[ivx]+|[零二两三四五六七八九十百千万]|two|three|four|five|six|seven|eight|nine|ten"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)$"
)
_IDENTIFIER = rf"[\p{{N}}#]|{_SYMBOL}|{_NUMERAL}|{_NEGATION}"


def prepare_cluster_verification(
    candidates: pl.DataFrame, weights: dict[str, float]
) -> tuple[Array, PairVerifier]:
    """Return a block ID per row, and the verifier for the pairs of rows in a block.

    `candidates` has the text columns that `weights` names, and each row's candidate `cluster`.
    """
    verify_pairs = build_pair_verifier(extract_words(candidates, weights))
    return _assign_blocks(candidates, list(weights)), verify_pairs


def extract_words(candidates: pl.DataFrame, weights: dict[str, float]) -> pl.Series:
    """Return each row's words, from the columns of the highest weight."""
    columns = [name for name, weight in weights.items() if weight == max(weights.values())]
    words = candidates.lazy().select(_normalize_text(columns).str.extract_all(_TOKEN))
    return words.collect().to_series()


def is_short_text(columns: list[str]) -> pl.Expr:
    return _normalize_text(columns).str.len_chars() <= _MAX_SHORT_CHARACTERS


def _normalize_text(columns: list[str]) -> pl.Expr:
    """Concatenate and lowercase `columns`, without invisible characters."""
    text = pl.concat_str(columns, separator=" ", ignore_nulls=True).str.normalize("NFC")
    text = text.str.to_lowercase().str.replace_all("\u2019", "'", literal=True)
    return text.str.replace_all(r"\p{Default_Ignorable_Code_Point}|'(s)\b", "$1")


def extract_identifiers(
    candidates: pl.DataFrame, columns: list[str], is_short: pl.Expr
) -> pl.DataFrame:
    """Return each identifier as `token`, in order, with its `row` and the hashes of its contexts.

    Numbers are identifiers. Where `is_short`, so are symbols, numerals and negations.
    """
    text = _normalize_text(columns)
    token = pl.col("token")
    is_number = token.str.contains(r"\p{N}")
    is_identifier = pl.col("is_identifier")
    word = pl.when(~is_identifier).then(token.hash())
    bigram = word * 3 + word.forward_fill().shift()
    next_bigram = word * 5 + word.backward_fill().shift(-1)
    contexts = [
        bigram.forward_fill(),
        word.forward_fill() * 7 + word.backward_fill(),
        next_bigram.backward_fill(),
    ]
    # Two empty tokens at each end keep a context within its row.
    padding = pl.lit(["", ""])
    tokens = pl.concat_list(padding, text.str.extract_all(_TOKEN), padding)
    return (
        candidates.lazy()
        .select("cluster", is_short=is_short, token=tokens)
        .with_row_index("row")
        .explode("token")
        .with_columns(
            is_identifier=is_number | (pl.col("is_short") & token.str.contains(_IDENTIFIER))
        )
        .with_columns(**dict(zip(CONTEXT_COLUMNS, contexts, strict=True)))
        .filter(is_identifier)
        .collect()
    )


def _assign_blocks(candidates: pl.DataFrame, columns: list[str]) -> Array:
    """Return a block ID per row, from its candidate cluster and the identifiers that must be equal.

    If the cluster has a short text, all identifiers must be equal. Otherwise only template fields
    must. A context is a template field if no single row has all the numbers that occur in it.
    """
    token = pl.col("token")
    has_short_text = is_short_text(columns).any().over("cluster")
    identifiers = extract_identifiers(candidates, columns, has_short_text)
    is_field = [
        token.n_unique().over("cluster", name)
        > token.n_unique().over("row", name).max().over("cluster", name)
        for name in CONTEXT_COLUMNS
    ]
    fields = identifiers.filter(pl.any_horizontal("is_short", *is_field))
    keys = fields.group_by("row").agg(token.str.join(" "))
    rows = candidates.select("cluster").with_row_index("row")
    return factorize_rows(rows.join(keys, "row", "left", maintain_order="left").drop("row"))[0]


def separate_columns(vectors: Matrix, blocks: Array) -> Matrix:
    """Renumber the columns of `vectors` so that rows of different `blocks` share none."""
    row, column, weight = get_entries(vectors)
    columns, keys = factorize_rows(pl.DataFrame({"block": blocks[row], "column": column}))
    matrix = type(vectors)((weight, columns.copy(), vectors.indptr), (len(blocks), len(keys)))
    matrix.sort_indices()
    return matrix
