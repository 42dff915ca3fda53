"""Normalization of case, accents, ignorable characters and Unicode composition."""

import unicodedata
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import polars as pl

from polars_tfidf._tokenizers.base import Tokenizer, mask_text
from polars_tfidf._tokenizers.character_classes import (
    COMBINING_MARKS_17,
    PYTHON_UNICODE_VERSION,
    UNICODE_VERSIONS,
    build_assigned_class,
)
from polars_tfidf._tokenizers.cleaning import CleaningTokenizer
from polars_tfidf._tokenizers.format_1 import strip_byte_order_mark
from polars_tfidf._validation import check_bool, check_choice

# Decomposed, these would change the word or the number before them.
_BEFORE_DECOMPOSING = frozendict() | {
    **dict.fromkeys("™℠®©🅪🅫🅬", " "),
    **{fraction: f" {fraction}" for fraction in "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞⅟↉"},
    "´": "'",
}
# Unicode neither decomposes nor lowercases these.
_FOLD_REPLACEMENTS = frozendict() | {
    "ß": "ss",
    "æ": "ae",
    "œ": "oe",
    "þ": "th",
    "ς": "σ",
    "\u0345": "ι",
    **dict(zip("øłđðħŧıȷ", "olddhtij", strict=True)),
    **dict(zip("ᲀᲁᲂᲃᲄᲅᲆᲇᲈ", "вдосттъѣꙋ", strict=True)),
    **dict.fromkeys("’‘ʼ", "'"),
    "\u2010": "-",
}
# The accents of Latin, Greek and Cyrillic, the points of Hebrew, Arabic and Syriac, and the
# tatweel, which stretches an Arabic word. The marks of other scripts distinguish words.
_OPTIONAL_MARKS = (
    r"[[\p{Mn}&&[\u0300-\u074a\u0898-\u08ff\u1ab0-\u1aff\u1dc0-\u1dff\ufb1e\ufe20-\ufe2f]]\u0640]+"
)

# Python's whitespace includes four separators that Polars' lacks.
SPACE = r"\s\x1c-\x1f"

_IGNORABLE = r"\p{Default_Ignorable_Code_Point}"
_ZERO_WIDTH_SPACE = "\u200b"
# Lowercase, İ is an i with a second dot, which comes after any marks below the letter.
_SECOND_DOT = r"(i[\u0316-\u0333]*)\u0307+"
# A text without these needs no cleaning but that of its line ends.
IGNORABLE_OR_DOTTED_I = rf"[{_IGNORABLE}İ\u0307]"

# Every character that NFC can change, move or join to the one before it.
MAY_COMPOSE = (
    r"[\p{M}\u0374\u037e\u0387\u0958-\u095f\u09dc-\u09df\u0a33\u0a36\u0a59-\u0a5e\u0b5c\u0b5d"
    r"\u0f43-\u0f69\u1161-\u11c2\u1f71-\u1ffd\u2000\u2001\u2126\u212a\u212b\u2329\u232a\u2adc"
    r"\uf900-\ufb4e\U00016d67\U00016d68\U0001d15e-\U0001d1c0\U0002f800-\U0002fa1d]"
)


@dataclass(frozen=True, kw_only=True, repr=False)
class TextTokenizer(CleaningTokenizer):
    """The base of the tokenizers that normalize the text before they split it."""

    lowercase: bool = True
    strip_accents: Literal["unicode", "ascii"] | None = None
    fold: bool = False
    sklearn_exact: bool = False
    # scikit-learn's letters depend on Python's Unicode version. A model stores both versions.
    unicode_version: str = field(default=PYTHON_UNICODE_VERSION, repr=False)
    text_rules: int = field(default=3, repr=False)  # See docs/file-formats.md.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bool("lowercase", self.lowercase)
        check_bool("sklearn_exact", self.sklearn_exact)
        check_choice("strip_accents", self.strip_accents, ("unicode", "ascii", None))
        check_choice("unicode_version", self.unicode_version, UNICODE_VERSIONS)
        self._check_flag("fold", lowercase=True, strip_accents=None, sklearn_exact=False)

    def _check_flag(self, name: str, **required: object) -> None:
        """Check the flag `name`, and if it is set, that other options have `required` values."""
        check_bool(name, getattr(self, name))
        for other, value in required.items():
            if getattr(self, name) and (actual := getattr(self, other)) != value:
                raise ValueError(f"{name}=True contradicts {other}={actual!r}. Remove one of them.")

    @property
    def _assigned_class(self) -> str:
        return build_assigned_class(self.unicode_version)

    @property
    def composes(self) -> bool:
        return not (self.sklearn_exact or self.strip_accents)

    @property
    def cleans(self) -> bool:
        return not self.sklearn_exact and self.text_rules > 1

    @property
    def preserves_line_ends(self) -> bool:
        """Whether a line ending can be part of a term."""
        return True

    def normalize_text(self, text: pl.Expr) -> pl.Expr:
        if not self.cleans:
            normalized = self.normalize_case_and_accents(text)
            return normalized if self.sklearn_exact else strip_byte_order_mark(normalized)
        if self.fold:
            is_special = is_non_ascii(text)
            simple = text.str.to_lowercase()
        else:
            is_special = contains_non_ascii(text, IGNORABLE_OR_DOTTED_I)
            simple = self.normalize_case_and_accents(text)
        special = self.remove_ignorable_characters(mask_text(is_special, text))
        special = self.normalize_case_and_accents(special)
        if self.lowercase and self.composes and not self.fold:
            special = special.str.normalize("NFD").str.replace_all(_SECOND_DOT, "${1}")
        normalized = pl.when(is_special).then(special).otherwise(simple)
        return (
            normalized.str.replace_all(r"\r\n?", "\n") if self.preserves_line_ends else normalized
        )

    def normalize_vocabulary(self, term: pl.Expr) -> pl.Expr:
        term = self.remove_ignorable_characters(term)
        return term.str.normalize("NFC") if self.composes else term

    @property
    def term_validator(self) -> Tokenizer:
        # Accent stripping follows lowercasing, and turns the sign ™ into uppercase letters.
        return replace(self, lowercase=False) if self.strip_accents else self

    def normalize_and_compose(self, text: pl.Expr) -> pl.Expr:
        return self.compose_characters(self.normalize_text(text))

    def remove_ignorable_characters(self, text: pl.Expr) -> pl.Expr:
        """Remove default-ignorable code points. A zero-width space becomes a space."""
        if not self.cleans:
            return text
        spaced = text.str.replace_all(_ZERO_WIDTH_SPACE, " ", literal=True)
        return spaced.str.replace_all(f"{_IGNORABLE}+", "")

    def normalize_case_and_accents(self, text: pl.Expr) -> pl.Expr:
        if self.fold:
            return fold_text(text)
        if self.lowercase or self.strip_accents:
            text = self._map_python_case(text) if self.sklearn_exact else self._map_case(text)
        if self.strip_accents == "ascii":
            return text.str.replace_all(r"[^\x00-\x7f]+", "")
        if self.strip_accents == "unicode":
            return text.str.replace_all(
                f"[[{_get_combining_marks()}]&&{self._assigned_class}]+", ""
            )
        return text

    def _map_case(self, text: pl.Expr) -> pl.Expr:
        """Lowercase `text` if `lowercase` is set, and decompose it for `strip_accents`."""
        text = text.str.to_lowercase() if self.lowercase else text
        return text.str.normalize("NFKD") if self.strip_accents else text

    def _map_python_case(self, text: pl.Expr) -> pl.Expr:
        """Apply `_map_case` only to the characters of `unicode_version`, as Python does."""
        unassigned = f"[^{self._assigned_class}]"
        affected = pl.when(contains_non_ascii(text, unassigned)).then(text)
        runs = affected.str.extract_all(f"{self._assigned_class}+|{unassigned}+")
        run = pl.element()
        mapped = pl.when(run.str.contains(unassigned)).then(run).otherwise(self._map_case(run))
        return pl.coalesce(runs.list.eval(mapped).list.join(""), self._map_case(text))

    def compose_characters(self, text: pl.Expr, is_candidate: pl.Expr | None = None) -> pl.Expr:
        """Apply NFC to the rows that may need it. Skipping the others saves 17% of `tfidf`."""
        if not self.composes:
            return text
        needs_nfc = contains_non_ascii(text, MAY_COMPOSE, is_candidate)
        return pl.when(needs_nfc).then(text.str.normalize("NFC")).otherwise(text)


def fold_text(text: pl.Expr) -> pl.Expr:
    """Fold the case, accents, ligatures and widths of `text`. The result is decomposed."""
    decomposed = text.str.replace_many(_BEFORE_DECOMPOSING).str.normalize("NFKD")
    folded = decomposed.str.to_lowercase().str.replace_many(_FOLD_REPLACEMENTS)
    return folded.str.replace_all(_OPTIONAL_MARKS, "")


def has_supported_characters(texts: pl.Series) -> bool:
    """Return False if `texts` may contain letters that Python supports and Polars does not."""
    if unicodedata.unidata_version.startswith(PYTHON_UNICODE_VERSION):
        return True
    return not texts.str.contains(f"[^{build_assigned_class(PYTHON_UNICODE_VERSION)}]").any()


def contains_non_ascii(text: pl.Expr, pattern: str, mask: pl.Expr | None = None) -> pl.Expr:
    """Search for the non-ASCII `pattern` in the rows of `mask`, by default the non-ASCII ones."""
    mask = is_non_ascii(text) if mask is None else mask
    has_match = mask_text(mask, text).str.contains(pattern)
    return pl.when(mask).then(has_match).otherwise(False)  # Polars skips an unused branch.


def is_non_ascii(text: pl.Expr) -> pl.Expr:
    return text.str.len_bytes() != text.str.len_chars()


@cache
def _get_combining_marks() -> str:
    """Return the marks with a nonzero combining class, for which Polars' regex has no name."""
    characters = pl.Series(list(map(chr, [*range(0x300, 0xD800), *range(0xE000, 0x1F000)])))
    marks = characters.filter(characters.str.contains(r"\p{M}"))
    # U+0345 has the highest class, so normalizing moves any other such mark in front of it.
    is_reordered = ~("\u0345" + marks).str.normalize("NFD").str.starts_with("\u0345")
    return COMBINING_MARKS_17 + "\u0345" + "".join(marks.filter(is_reordered))
