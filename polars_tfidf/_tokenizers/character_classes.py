"""Regex classes of the letters and marks of each supported Unicode version."""

import unicodedata

import polars as pl

UNICODE_VERSIONS = ("14.0", "15.0", "15.1", "16.0", "17.0")
PYTHON_UNICODE_VERSION = min(unicodedata.unidata_version.rpartition(".")[0], UNICODE_VERSIONS[-1])

# The tables of Polars' regex end at Unicode 16.0, so the additions of 17.0 are listed here.
HAN_17 = r"\U00016ff2-\U00016ff6\U0002b73a-\U0002b73f\U0002cea2-\U0002cead\U000323b0-\U00033479"
COMBINING_MARKS_17 = (
    r"\u1acf-\u1add\u1ae0-\u1aeb\U00010efa\U00010efb\U0001e6e3\U0001e6e6\U0001e6ee\U0001e6ef"
    r"\U0001e6f5"
)
_MARKS_17 = COMBINING_MARKS_17 + r"\U00011b60-\U00011b67"
_LETTERS_17 = HAN_17 + (
    r"\u088f\u0c5c\u0cdc\ua7ce\ua7cf\ua7d2\ua7d4\ua7f1\U00010940-\U00010959\U00010ec5-\U00010ec7"
    r"\U00011db0-\U00011ddb\U00011de0-\U00011de9\U00016ea0-\U00016eb8\U00016ebb-\U00016ed3"
    r"\U000187f8-\U000187ff\U00018d09-\U00018d1e\U00018d80-\U00018df2\U0001e6c0-\U0001e6de"
    r"\U0001e6e0-\U0001e6e2\U0001e6e4\U0001e6e5\U0001e6e7-\U0001e6ed\U0001e6f0-\U0001e6f4"
    r"\U0001e6fe\U0001e6ff"
)


def build_assigned_class(version: str) -> str:
    """Match the characters of `version`. Of those new in 17.0, only letters and marks."""
    if version == "17.0":
        return rf"[\p{{Age=16.0}}{_LETTERS_17}{_MARKS_17}]"
    return rf"\p{{Age={version}}}"


def build_letter_class(version: str) -> str:
    """Match the letters, digits and underscore of `version`."""
    return rf"[[\p{{L}}\p{{N}}_{_LETTERS_17}]&&{build_assigned_class(version)}]"


def build_mark_class(version: str) -> str:
    """Match the marks of `version` that belong to the preceding letter."""
    marks = rf"[\p{{Mn}}\p{{Mc}}{_MARKS_17}--\p{{Variation_Selector}}]"
    return f"[{marks}&&{build_assigned_class(version)}]"


UNSPACED_SCRIPT = r"[[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]&&[\p{L}\p{N}]]" + HAN_17 + "]"
CJK = rf"[{UNSPACED_SCRIPT}[\p{{Hangul}}&&\p{{L}}]]"
CJK_GRAPHEME = rf"(?:{CJK}\p{{M}}*)"
# A superset of the characters that are CJK before or after folding. It is faster to search for.
MAY_BE_CJK = r"[\u1100-\u11ff\u2e80-\U0010ffff]"


def split_cjk_runs(words: pl.Expr, *, with_unigrams: bool) -> pl.Expr:
    """Replace each CJK run in the space-separated `words` with its bigrams.

    With `with_unigrams`, each character is a token too: ABC gives A AB B BC C.
    """
    replacement = "<${0} ${0} ${0}>" if with_unigrams else "<${0} ${0}>"
    return (
        words.str.replace_all(CJK_GRAPHEME, replacement)  # <A A><B B><C C>
        .str.replace_all("><", "", literal=True)  # <A AB BC C>
        .str.replace_all(f"<{CJK_GRAPHEME} | {CJK_GRAPHEME}>|>", " ")  # AB BC, but A from <A A>
    )
