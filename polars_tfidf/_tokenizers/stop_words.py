"""Stop word lists, their parsing and their removal."""

from collections.abc import Iterable
from itertools import groupby

import polars as pl
lazy from bm25s import stopwords as bm25s_stop_words
lazy from stop_words import get_stop_words

from polars_tfidf._dependencies import require_extra
from polars_tfidf._forks import check_not_forked
from polars_tfidf._tokenizers.function_words import ADDITIONAL_STOP_WORDS, CONTENT_WORDS
from polars_tfidf._validation import check_choice, is_table

# The list of the Glasgow Information Retrieval Group, as scikit-learn ships it, typos included.
_ENGLISH = """
a about above across after afterwards again against all almost alone along already also although
always am among amongst amoungst amount an and another any anyhow anyone anything anyway anywhere
are around as at back be became because become becomes becoming been before beforehand behind being
below beside besides between beyond bill both bottom but by call can cannot cant co con could
couldnt cry de describe detail do done down due during each eg eight either eleven else elsewhere
empty enough etc even ever every everyone everything everywhere except few fifteen fifty fill find
fire first five for former formerly forty found four from front full further get give go had has
hasnt have he hence her here hereafter hereby herein hereupon hers herself him himself his how
however hundred i ie if in inc indeed interest into is it its itself keep last latter latterly
least less ltd made many may me meanwhile might mill mine more moreover most mostly move much must
my myself name namely neither never nevertheless next nine no nobody none noone nor not nothing now
nowhere of off often on once one only onto or other others otherwise our ours ourselves out over
own part per perhaps please put rather re same see seem seemed seeming seems serious several she
should show side since sincere six sixty so some somehow someone something sometime sometimes
somewhere still such system take ten than that the their them themselves then thence there
thereafter thereby therefore therein thereupon these they thick thin third this those though three
through throughout thru thus to together too top toward towards twelve twenty two un under until up
upon us very via was we well were what whatever when whence whenever where whereafter whereas
whereby wherein whereupon wherever whether which while whither who whoever whole whom whose why
will with within without would yet you your yours yourself yourselves
"""

# The lists of these two packages that contain only function words.
_FROM_BM25S = (
    *("danish", "dutch", "french", "german", "italian", "norwegian", "portuguese", "russian"),
    *("spanish", "swedish", "turkish"),
)
_FROM_STOP_WORDS = ("catalan", "chinese", "hindi", "indonesian", "japanese")
LANGUAGES = tuple(sorted(("english", *_FROM_BM25S, *_FROM_STOP_WORDS)))

_APOSTROPHES = "'’‘ʼ´`"
_HYPHENS = "-\u2010\u2011"


def stop_words(language: str) -> frozenset[str]:
    """Return the stop words of a language as a set.

    Parameters
    ----------
    language
        Its English name, such as "german". All but "english" need the `stopwords` extra.

    Examples
    --------
    >>> words = pt.Words(stop_words=pt.stop_words("english") | {"said"})
    >>> pt.count_terms(pl.DataFrame({"text": ["She said tea"]}), tokenizer=words)["term"].to_list()
    ['tea']
    """
    check_choice("language", language, LANGUAGES)
    if language == "english":
        return frozenset(_ENGLISH.split())
    require_extra("stopwords")
    if language in _FROM_BM25S:
        words = getattr(bm25s_stop_words, f"STOPWORDS_{language.upper()}")
    else:
        words = get_stop_words(language)
    words = frozenset(word.strip() for word in words if len(word.split()) == 1)
    return words.union(ADDITIONAL_STOP_WORDS[language].split()) - CONTENT_WORDS


def parse_stop_words(value: object) -> str | tuple[str, ...] | None:
    """Return None, "english", or the words as a sorted tuple, which is hashable."""
    if value is None or (isinstance(value, str) and value == "english"):
        return value
    if is_table(value):
        raise TypeError("`stop_words` must be a collection of words, got a table. Pass a column.")
    if isinstance(value, str) and value in LANGUAGES:
        value = stop_words(value)
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise ValueError(
            f"`stop_words` must be a collection of words or a language, got {value!r}. "
            f"The languages are {', '.join(LANGUAGES)}."
        )
    words = [word for word in value if word is not None]
    if not all(isinstance(word, str) for word in words):
        raise TypeError("`stop_words` must contain only strings. Convert its items with str().")
    return tuple(sorted(set(map(str, words))))


def list_stop_words(stop_words: Iterable[str] | None) -> pl.Series:
    if stop_words:
        check_not_forked()  # A tokenizer normalizes its stop words with Polars on construction.
    words = _ENGLISH.split() if stop_words == "english" else list(stop_words or ())
    return pl.Series(words, dtype=pl.String)


def check_no_phrases(phrases: pl.Series) -> None:
    """Raise for the first of `phrases`, the stop words that consist of several words."""
    if len(phrases):
        raise ValueError(
            f"`stop_words` contains {phrases[0]!r}, which is not one word. Stop words are removed "
            "before n-grams are formed: list its words separately, or remove it from the text."
        )


def drop_stop_words(tokens: pl.Expr, stop_words: pl.Series) -> pl.Expr:
    is_kept = ~pl.element().is_in(stop_words.implode())
    return tokens.list.eval(pl.element().filter(is_kept)) if len(stop_words) else tokens


def add_punctuation_variants(words: pl.Series) -> pl.Series:
    """Return `words` with every apostrophe and hyphen variant."""
    for variants in (_APOSTROPHES, _HYPHENS):
        replaced = [words.str.replace_all(f"[{variants}]", variant) for variant in variants]
        words = pl.concat([words, *replaced]).unique()
    return words.sort()


def remove_stop_words_from_text(
    text: pl.Expr, words: pl.Series, word_class: str = r"\w"
) -> pl.Expr:
    """Replace `words` with spaces. An end in `word_class` must be at a word boundary."""
    if words.is_empty():
        return text
    word = pl.col("word")
    starts = word.str.contains(f"^{word_class}")
    ends = word.str.contains(f"{word_class}$")
    table = words.to_frame("word").select(word.str.escape_regex(), starts=starts, ends=ends)
    # The first matching alternative wins, so longer words come first.
    rows = table.sort("starts", "ends", word.str.len_bytes(), descending=True).rows()
    pattern = "|".join(
        r"\b" * start + f"(?:{'|'.join(row[0] for row in group)})" + r"\b" * end
        for (start, end), group in groupby(rows, lambda row: row[1:])
    )
    return text.str.replace_all(pattern, " ")
