"""The rules of `Phrases` that keep names whole, which depend on case and on adjacent words.

They work on a marked text: its tokens between single spaces, with a gap marker in place of each
stop word and punctuation token. A marker's first character faces the preceding word, and its
second character faces the following word.
"""

from collections.abc import Iterable

import polars as pl

from polars_tfidf._tokenizers.english import NUMBER_LABELS

STOP_WORD_GAP = "||"  # "<" or ">" replaces the character on the side that has a verb.
PUNCTUATION_GAP = "!!"
GAP_CHARACTERS = "|<>!"
TENTATIVE = "~"  # The prefix of a stop word that is a word next to a capitalized one.
NUMBER_JOINER = "\u00a0"  # Makes one word of a name and its number.
# Makes a word of a stop word. It stays in its token, and normalization removes it from the input.
WORD_MARK = "\u034f"

# Stop words that can join the parts of a name, as in "Bank of England" and "Côte d'Ivoire".
LINKERS = ("of", "de", "du", "des", "d'", "da", "do", "dos", "das", "del", "di", "von", "van")
LINKER_ARTICLES = ("the", "la")  # Linkers only after another one: "Lord of the Rings".
ABBREVIATION = r"(?:St|Ste|Mt|Ft|Dr|Mr|Mrs|Ms|Prof|Sen|Gov|Gen|Rev|[A-HJ-Z])\."
INNER_PERIOD = r"\.(?:[a-z]|[A-Z]{2})"  # "Node.js" and "ASP.NET", but not "end.Start".
NAME_NUMBER = r"[0-9]{1,4}(?:\.[0-9]{1,2})?"

_LINKER_ARTICLE = r"(?-u:\b)(of\s+the|de\s+la)(\s+\p{Lu})"
_SEPARATOR = r"[^\p{L}\s]*\s?[^\p{L}\s]*"
# After a lowercase word or before a gap, the period of an initial ends a sentence: "vitamin C."
_FINAL_INITIAL = rf"( \p{{Ll}}[^ ]* [A-Z])\.( \p{{Lu}})|( [A-Z])\.( [{GAP_CHARACTERS}0-9])"
_NAME_WORD = rf"( \p{{Lu}}[^ ]* ){TENTATIVE}|{TENTATIVE}([A-Za-z]+ \p{{Lu}})"
_LABELS = "|".join([*NUMBER_LABELS.split(), *LINKERS])


def mark_words(text: pl.Expr, acronyms: Iterable[str]) -> pl.Expr:
    """Append `WORD_MARK` to linker articles, and to `acronyms` that are near lowercase letters."""
    text = text.str.replace_all(_LINKER_ARTICLE, f"${{1}}{WORD_MARK}${{2}}")
    if not (alternatives := "|".join(sorted(acronyms))):
        return text
    acronym = rf"(?-u:\b)(?:{alternatives})(?-u:\b)"
    before = rf"\p{{Ll}}{_SEPARATOR}"
    after = rf"{_SEPARATOR}(?:\p{{Lu}}+{_SEPARATOR})?\p{{Ll}}"
    return text.str.replace_all(
        f"({before}{acronym})|({acronym})({after})", f"${{1}}${{2}}{WORD_MARK}${{3}}"
    )


def resolve_names(marked: pl.Expr, non_letter: str) -> pl.Expr:
    """Turn each tentative word and each number of `marked` into a part of a name or a gap."""
    replacements = {
        WORD_MARK: "",
        _FINAL_INITIAL: f"$1$3 {PUNCTUATION_GAP}$2$4",
        _NAME_WORD: "$1$2",
        f"{TENTATIVE}[A-Za-z]+": STOP_WORD_GAP,
        f"( (?i-u:{_LABELS})) {NAME_NUMBER} ": f"$1 {PUNCTUATION_GAP} ",
        rf"(\p{{Lu}}[^ ]*) ({NAME_NUMBER} )": f"${{1}}{NUMBER_JOINER}$2",
        f"(?: [0-9][{non_letter}-- ]*)+ ": f" {STOP_WORD_GAP} ",
    }
    for pattern, replacement in replacements.items():
        marked = marked.str.replace_all(pattern, replacement)
    return marked


def restore_spacing(phrase: pl.Expr) -> pl.Expr:
    """Return a `phrase` of a marked text with the spaces that the original text had."""
    return phrase.str.replace_many({NUMBER_JOINER: " ", "' ": "'", "\u2019 ": "\u2019"})
