"""Text to measure on: a user's Parquet files, or seeded Zipf text."""

from pathlib import Path

import numpy as np
import polars as pl

SHAPES = {"short": (100_000, 12), "long": (2_500, 1_200)}


def generate_zipf_text(documents: int, mean_words: int, vocabulary: int = 100_000, seed: int = 0):
    """Sentences of made-up words, whose frequencies fall off as in real text."""
    letters = np.random.default_rng(0).integers(97, 123, (vocabulary, 10), dtype=np.uint8)
    ranks = np.arange(vocabulary)
    letters[np.arange(10) >= np.log(ranks + 8)[:, None].clip(2, 10) * 0.8] = 0
    words = pl.Series(letters.view("S10").ravel().astype(str))

    generator = np.random.default_rng(seed)
    lengths = generator.integers(1, 2 * mean_words, documents)
    cumulative_frequencies = np.cumsum(1 / (ranks + 2.7))
    word_indices = np.searchsorted(
        cumulative_frequencies, generator.random(lengths.sum()) * cumulative_frequencies[-1]
    )
    punctuation = pl.Series(["", ",", "."]).gather(
        generator.choice(3, len(word_indices), p=[0.88, 0.06, 0.06])
    )
    tokens = {
        "id": np.repeat(np.arange(documents), lengths),
        "text": words.gather(word_indices) + punctuation,
    }
    grouped = pl.DataFrame(tokens).group_by("id", maintain_order=True).agg("text")
    return grouped.with_columns(pl.col("text").list.join(" "))


def load_corpus(source: str, column: str = "text") -> pl.DataFrame:
    """The columns `id` and `text`, from a file or from the name of one of `SHAPES`."""
    if source in SHAPES:
        return generate_zipf_text(*SHAPES[source])
    text = pl.read_parquet(source).get_column(column).fill_null("")
    return text.to_frame("text").with_row_index("id")


def write_repeated(frame, megabytes: float, path: Path, row_group_mb: float, first_id: int = 0):
    """Repeat the text up to a size. Copies differ, or Parquet would store just one."""
    size = frame["text"].str.len_bytes().sum()
    copies = [
        frame.lazy().select(pl.col("text") + f" {copy}")
        for copy in range(max(1, round(megabytes * 1e6 / size)))
    ]
    rows = pl.concat(copies).with_row_index("id", first_id)
    rows.sink_parquet(
        path, row_group_size=min(100_000, int(row_group_mb * 1e6 / size * len(frame)) + 1)
    )
