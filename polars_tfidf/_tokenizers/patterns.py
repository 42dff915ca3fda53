"""Validation of the regex in `Words(pattern=...)`."""

import re
import unicodedata
from contextlib import suppress
from functools import cache

import polars as pl

from polars_tfidf._forks import check_not_forked
from polars_tfidf._tokenizers.normalization import TextTokenizer

# Group openers and quantifiers match without the `atom` group, so their letters are ignored.
_SYNTAX = re.compile(
    r"\(\?P?<\w+>|\(\?[\w-]*[:)]|\{[\d,]+\}|"
    r"(?P<atom>\\[pPxuU]\{[^}]*\}|\\[pP].|\\x..|\\u.{4}|\\U.{8}|\\."
    r"|\[(?:\\.|\[[^\]]*\]|[^\]\\])+\]|[^()])(?P<optional>[?*]|\{0)?"
)
_NEGATED_CLASS = re.compile(r"\[:?\^|\\P")
_CASED_LETTERS = "".join(c for c in map(chr, range(0x2000)) if c.swapcase() != c)


def count_capture_groups(pattern: object) -> int:
    """Return the number of capture groups, or raise if `pattern` cannot select a token."""
    check_not_forked()
    if not isinstance(pattern, str):
        raise TypeError(f"`pattern` must be a regex string, got {type(pattern).__name__}.")
    try:
        group_count = len(pl.Series([""]).str.extract_groups(pattern).struct.fields)
    except pl.exceptions.PolarsError as error:
        raise ValueError(
            f"`pattern` {pattern!r} is not a Polars regex. Instead of look-around, "
            rf"select the token with a capture group, as in r'#(\w+)'. Polars error: {error}"
        ) from None
    if group_count > 1:
        raise ValueError(
            f"`pattern` {pattern!r} has {group_count} capture groups, but only one can select "
            "the token. Write the others as (?:...)."
        )
    return group_count


def check_required_letters(pattern: str, tokenizer: TextTokenizer) -> None:
    """Raise if `pattern` requires a letter that `tokenizer` removes and no alternative covers."""
    if re.search(r"\(\?[a-zA-Z]*x", pattern):  # With the flag x, a comment can contain any text.
        return
    flags = "i" if re.search(r"\(\?[a-zA-Z]*i", pattern) else ""
    alphabet, changes = _get_letter_changes(tokenizer)
    reachable = []
    unreachable = []
    branch = 0
    for match in _SYNTAX.finditer(unicodedata.normalize("NFC", pattern)):
        branch += match["atom"] == "|"
        if match["atom"] in (None, "|"):
            continue
        regex = f"(?{flags}:{match['atom']})"
        letters = _find_matches(regex, _CASED_LETTERS) or _find_matches(regex, alphabet)
        if any(letter not in changes for letter in letters):
            reachable.append((branch, regex))
        elif letters and not match["optional"] and not _NEGATED_CLASS.search(regex):
            unreachable.append((branch, match["atom"], letters))
    for branch, atom, letters in unreachable:
        alternatives = "|".join({regex for other, regex in reachable if other != branch})
        covered = set(_find_matches(alternatives, alphabet).lower())
        if any(covered.issuperset((changes[c] or c).lower()) for c in letters):
            continue
        option = "fold" if tokenizer.fold else "lowercase"
        if tokenizer.strip_accents and not letters.isascii():
            option = "strip_accents"
        raise ValueError(
            f"`pattern` {pattern!r} requires {atom}, which {option}={getattr(tokenizer, option)!r} "
            f"removes from the text. Pass {option}={None if option == 'strip_accents' else False}, "
            "or write the pattern for the normalized text."
        )


def _find_matches(regex: str, letters: str) -> str:
    """Return the `letters` that `regex` matches, or "" if it does not compile on its own."""
    with suppress(pl.exceptions.ComputeError):
        return str(pl.Series([letters]).str.extract_all(regex).list.join("").item())
    return ""


@cache
def _get_letter_changes(tokenizer: TextTokenizer) -> tuple[str, dict[str, str]]:
    """Return the letters below U+10000, and the replacement of each that `tokenizer` changes."""
    letters = pl.Series([c for c in map(chr, range(0x10000)) if c.isalpha()])
    normalized = pl.select(tokenizer.normalize_case_and_accents(pl.lit(letters))).to_series()
    normalized = normalized.str.normalize("NFC") if tokenizer.fold else normalized
    changes = {old: new for old, new in zip(letters, normalized, strict=True) if old != new}
    return "".join(letters), changes
