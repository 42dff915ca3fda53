"""Runs of words between stop words and punctuation."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import polars as pl

from polars_tfidf._tokenizers import english, names
from polars_tfidf._tokenizers.base import MAX_NGRAM, Tokenizer, mask_text
from polars_tfidf._tokenizers.cleaning import CleaningTokenizer, Removable
from polars_tfidf._tokenizers.names import GAP_CHARACTERS, PUNCTUATION_GAP, STOP_WORD_GAP
from polars_tfidf._tokenizers.normalization import is_non_ascii
from polars_tfidf._tokenizers.stop_words import check_no_phrases, list_stop_words, parse_stop_words
from polars_tfidf._tokenizers.words import Words
from polars_tfidf._validation import is_integer

_LINE_ENDS = frozendict({"\r\n": "\n", "\r": "\n", "\x85": "\n", "\u2028": "\n", "\u2029": "\n\n"})
_LINE_WRAP = r"[ \t]*\n[ \t]*"
_BLANK_LINE = r"\n[^\S\n]*\n|\f"
# Joiners shape the letters of other scripts, so surface forms keep them there.
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\u200b-\u200d]+"
_REDUNDANT_JOINERS = r"(^|[\p{Latin}\p{Greek}\p{Cyrillic}\p{Common}])[\u200c\u200d]+"
_APOSTROPHE = r"['\u2019]"
_HYPHEN = r"[\-\u2010\u2011]"
# The articles and pronouns that French, Italian and Catalan join to the next word.
_ELISION = rf"(?i:[cdjlmnst]|[a-z]*qu|un|[a-z]{{0,3}}ll|quest){_APOSTROPHE}"

# The remainder of `Words.normalize_text` for a lowercase phrase. Calling it doubles the time.
_REPLACEMENTS = frozendict(
    {"\u2019": "'", "\u2010": "-", "\u2011": "-", "\u200c": "", "\u200d": "", "i\u0307": "i"}
    | {names.NUMBER_JOINER: " "}
)
_WORD_SEPARATORS = frozendict({"-": " ", "'": " "})
_SINGULAR_WORDS = _WORD_SEPARATORS | {
    f"{ending} ": f"{shared} " for ending, shared in english.PLURAL_ENDINGS.items()
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Phrases(CleaningTokenizer):
    """Split text into phrases: runs of words between stop words, punctuation and blank lines.

    Hyphens and apostrophes stay within a word. A bare number and a contraction such as "isn't"
    end a phrase as a stop word does, and a single character is not a phrase. Names such as
    "Apollo 11", "WHO", "Theresa May", "Node.js" and "St. Louis" stay whole.

    Parameters
    ----------
    max_words
        A longer run is split into phrases of this many words.
    stop_words
        A language or a collection of words. "english" is `Phrases.ENGLISH` here: scikit-learn's
        list with common verbs added, and without nouns such as "system" and "interest".
    stemmer, fold
        As for `Words`. They decide which phrases count as one term.
    remove, replace
        As for `Words`, but URLs, email addresses and HTML are removed by default.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["Profits fell. The central bank is not worried"]})
    >>> pt.count_terms(frame, tokenizer=pt.Phrases())["term"].to_list()
    ['profits fell', 'central bank', 'worried']
    """

    ENGLISH: ClassVar[frozenset[str]] = english.PHRASE_STOP_WORDS
    removal_separator: ClassVar[str] = "\n\n"  # A phrase does not span removed text.

    remove: Iterable[Removable] = ("urls", "emails", "html")
    max_words: int = 4
    stop_words: Iterable[str] | None = "english"
    stemmer: str | None = None
    fold: bool = False
    # A model stores these versions.
    stemmer_version: str | None = field(default=None, repr=False)
    unicode_version: str = field(default=Words.unicode_version, repr=False)
    phrase_rules: int = field(default=2, repr=False)  # 1 has none of the rules for names.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ngram_range != (1, 1):
            raise TypeError("`Phrases` has no `ngram_range`. Use `max_words` instead.")
        if not (is_integer(self.max_words) and 1 <= self.max_words <= MAX_NGRAM):
            raise ValueError(
                f"`max_words` must be an integer from 1 to {MAX_NGRAM}, got {self.max_words!r}."
            )
        self._set_field("max_words", int(self.max_words))
        self._set_field("stop_words", parse_stop_words(self.stop_words))
        self._set_field("stemmer_version", self.words.stemmer_version)
        _ = self._stop_tokens  # Validates `stop_words`.

    def __repr__(self) -> str:
        return Tokenizer.__repr__(_restore_default_remove(self))

    def has_same_options(self, other: object) -> bool:
        return Tokenizer.has_same_options(
            _restore_default_remove(self), _restore_default_remove(other)
        )

    @cached_property
    def words(self) -> Words:
        """The tokenizer that normalizes and stems the terms."""
        return Words(
            fold=self.fold,
            stemmer=self.stemmer,
            stemmer_version=self.stemmer_version,
            unicode_version=self.unicode_version,
        )

    def normalize_text(self, text: pl.Expr) -> pl.Expr:
        """Normalize `text`, but keep case and accents for the surface forms of `keywords`."""
        text = text.str.replace_many(_LINE_ENDS, leftmost=True)
        is_special = is_non_ascii(text)
        special = mask_text(is_special, text).str.replace_all(
            rf"\u00ad{_LINE_WRAP}|{_INVISIBLE}", ""
        )
        special = special.str.replace_all(_REDUNDANT_JOINERS, "${1}").str.normalize("NFC")
        return pl.when(is_special).then(special).otherwise(text)

    def extract_terms(self, text: pl.Expr) -> pl.Expr:
        marked = self.mark_gaps(text)
        if self.linkers:
            linker = "|".join(self.linkers)
            marked = marked.str.replace_all(f"(?: (?:{linker}))+ ", f" {STOP_WORD_GAP} ")
        word = f"[^ {GAP_CHARACTERS}]+"
        phrases = marked.str.extract_all(f"{word}(?: {word}){{0,{self.max_words - 1}}}")
        phrases = phrases.list.filter(pl.element().str.len_chars() > 1)
        return phrases.list.eval(self.build_term(pl.element()))

    def mark_gaps(self, text: pl.Expr) -> pl.Expr:
        """Return the marked text that `names` describes. It has a gap at each end, and linkers."""
        text = names.mark_words(text, self._acronyms) if self._keeps_names else text
        tokens = text.str.extract_all(self._token_pattern)
        marked = tokens.list.eval(self._mark_token(pl.element())).list.join(" ")
        # `replace` keeps the column name.
        marked = marked.str.replace("^", f"{PUNCTUATION_GAP} ") + f" {PUNCTUATION_GAP}"
        marked = marked.str.replace_all(_LINE_WRAP, "")  # Only those after a hyphen are left.
        return names.resolve_names(marked, self._non_letter) if self._keeps_names else marked

    def build_term(self, phrase: pl.Expr) -> pl.Expr:
        """Return the term of a `phrase` from a marked text."""
        return self.stem_term(self._normalize_phrase(phrase))

    def stem_term(self, term: pl.Expr) -> pl.Expr:
        return self.words.stem_term(term, has_apostrophes=True)

    def normalize_vocabulary(self, term: pl.Expr) -> pl.Expr:
        return self.words.normalize_vocabulary(term)

    def build_merge_key(self, term: pl.Expr) -> pl.Expr:
        """Return the words of `term`, each between spaces, in a form that its plural shares."""
        merges_plurals = self.is_english and not self.stemmer
        replacements = _SINGULAR_WORDS if merges_plurals else _WORD_SEPARATORS
        return (" " + term + " ").str.replace_many(replacements, leftmost=True)

    def can_emit(self, term: pl.Expr) -> pl.Expr:
        is_lowercase = term.str.to_lowercase() == term
        if self.stemmer or self.fold:  # Such a term need not survive a round trip.
            return is_lowercase
        if not self._keeps_names:
            return self.extract_terms(self.normalize_text(term)).list.contains(term)
        # A term has lost the case that decided its boundaries, so only its words are checked.
        in_names = [word.lower() for word in (*self._acronyms, *self._name_words)]
        stop_words = sorted(self._stop_tokens.difference(in_names))
        words = term.str.split(" ")
        has_stop_word = words.list.eval(pl.element().is_in(stop_words)).list.any()
        word_count = words.list.filter(
            ~pl.element().str.contains(f"^{names.NAME_NUMBER}$")
        ).list.len()
        is_phrase = term.str.contains(r"^(?:[^\s!|<>]+ )*[^\s!|<>]+$") & (term.str.len_chars() > 1)
        return is_lowercase & is_phrase & ~has_stop_word & word_count.is_between(1, self.max_words)

    def _normalize_phrase(self, phrase: pl.Expr) -> pl.Expr:
        if self.fold:
            phrase = self.words.normalize_and_compose(phrase)
        return phrase.str.to_lowercase().str.replace_many(_REPLACEMENTS)

    @property
    def _token_pattern(self) -> str:
        """A regex for a word or a phrase delimiter. The first matching alternative wins."""
        letter = self.words.letter_class
        inner = rf"[{letter}\p{{Mn}}\p{{Mc}}\u200c\u200d]"
        segment = rf"(?:\d(?:[.,]\d)+|{letter})(?:\d(?:[.,]\d)+|{inner})*"
        joiners = [f"{_HYPHEN}(?:{_LINE_WRAP})?", _APOSTROPHE, "&"]
        abbreviations = [r"(?:\p{L}\.){2,}"]  # U.S.
        if self._keeps_names:
            joiners.append(names.INNER_PERIOD)
            abbreviations.append(names.ABBREVIATION)
        joiner = f"(?:{'|'.join(joiners)})"
        word = rf"(?:\p{{L}}/)?{segment}(?:{joiner}{segment})*(?:\+\+|#)?"  # I/O, real-time, C++
        punctuation = rf"[^{letter}\s\u200b-\u200d]+"
        elision = [] if self.is_english else [_ELISION]
        return "|".join([*elision, *abbreviations, word, punctuation, _BLANK_LINE])

    @property
    def _non_letter(self) -> str:
        return rf"[^\p{{L}}&&{self.words.letter_class}]"

    def _mark_token(self, token: pl.Expr) -> pl.Expr:
        """Replace a stop word or non-word `token` with a gap marker, unless `names` decides it."""
        gaps = dict.fromkeys(self._stop_tokens, STOP_WORD_GAP)
        start = f"[{self._non_letter}--0-9]" if self._keeps_names else ""
        non_word = f"^{start}{self._non_letter}*$|{_APOSTROPHE}$"
        if self.is_english:
            non_word += f"|{english.CONTRACTION}"
            gaps |= {f"{word}'s": STOP_WORD_GAP for word in gaps}
            before = english.BEFORE_VERBS.split()
            after = english.AFTER_VERBS.split()
            for word in gaps.keys() & {*before, *after}:
                gaps[word] = (">" if word in after else "|") + ("<" if word in before else "|")
        other = pl.when(token.str.contains(non_word)).then(pl.lit(PUNCTUATION_GAP)).otherwise(token)
        gap = self._normalize_phrase(token).replace_strict(gaps, default=None)
        if not self._keeps_names:
            return pl.coalesce(gap, other)
        if self.fold:  # Folding removes the mark.
            gap = pl.when(~token.str.contains(names.WORD_MARK, literal=True)).then(gap)
        kept = {word: word for word in self.linkers if word.lower() not in names.LINKER_ARTICLES}
        kept |= {word: names.TENTATIVE + word for word in self._name_words}
        return pl.coalesce(token.replace_strict(kept, default=None), gap, other)

    @cached_property
    def _stop_tokens(self) -> frozenset[str]:
        """The stop words, normalized like the text."""
        default = self.ENGLISH if self._keeps_names else english.RULES_1_STOP_WORDS
        words = list_stop_words(default if self.stop_words == "english" else self.stop_words)
        words = pl.select(self._normalize_phrase(self.normalize_text(pl.lit(words)))).to_series()
        words = words.str.strip_chars()
        check_no_phrases(words.filter(words.str.contains(r"\s")))
        return frozenset(words)

    @property
    def _keeps_names(self) -> bool:
        return self.phrase_rules > 1

    @property
    def is_english(self) -> bool:
        return {"the", "and", "of"} <= self._stop_tokens

    @cached_property
    def linkers(self) -> list[str]:
        """The tokens that end a term, but that a keyword can contain, in each case variant."""
        if not self._keeps_names:
            return []
        words = [*(("of", "de") if self.is_english else names.LINKERS), *names.LINKER_ARTICLES]
        words = [word for word in words if word.rstrip("'") in self._stop_tokens]
        words += [word.replace("'", "\u2019") for word in words]
        return sorted({"&", *words, *map(str.upper, words), *map(str.capitalize, words)})

    @cached_property
    def _acronyms(self) -> set[str]:
        """The stop words, in uppercase, that are words where the adjacent text has lowercase."""
        words = english.ACRONYMS.split() if self.is_english else self._stop_tokens
        words = self._stop_tokens.intersection(words).difference(self.linkers)
        return {word.upper() for word in words if re.fullmatch("[a-z]{2,3}", word)}

    @cached_property
    def _name_words(self) -> list[str]:
        """The stop words, capitalized, that are words next to another capitalized word."""
        words = english.NAME_WORDS.split() if self.is_english else []
        return [word.capitalize() for word in words if word in self._stop_tokens]


def _restore_default_remove[T](tokenizer: T) -> T | Phrases:
    """Return `tokenizer` as its user wrote it: under rules 1, `remove=()` was the default."""
    if isinstance(tokenizer, Phrases) and tokenizer.phrase_rules == 1 and not tokenizer.remove:
        return replace(tokenizer, remove=Phrases.remove)
    return tokenizer
