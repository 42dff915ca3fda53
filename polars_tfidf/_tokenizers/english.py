"""English word lists that `Phrases` uses instead of a part-of-speech tagger.

Saved models refer to these lists by name, so a change to the terms needs new `phrase_rules`.
"""

from polars_tfidf._tokenizers.stop_words import stop_words

# scikit-learn stop words that would split "interest rate", "file system" and "thin film".
_NOUNS = "bill call fire front interest mill system thick thin"

# Verbs of reporting and linking. Forms that are often nouns, such as "offer", are excluded.
_REGULAR_VERBS = """
accept achieve add allow appear apply argue assume avoid believe compare consider consist contain
create define demonstrate depend derive describe determine discuss enable ensure establish examine
exist expect explain explore follow happen identify illustrate improve include indicate introduce
investigate involve obtain perform propose prove provide reduce relate remain represent require
reveal solve suggest try use want
"""
_OTHER_VERBS = """
according based called came come comes coming continue continued continues develop developed
develops did does doing finds gave gets given gives goes going gone got having keeps kept knew know
known knows let lets make makes making need needed needs occur occurred occurs offered offers
present presented presents produce produced produces receive received receives said saw say says
seen sees shall showed shown shows taken takes taking tell tells told took went
"""
_VAGUE_WORDS = """
able actually approximately available better certain currently despite different e.g. especially
finally generally good i.e. important just like likely novel particular particularly possible
previous previously quite really recent recently relatively respectively significant significantly
similar simply specific typically unless unlike usually various versus vs
"""
# Added in `phrase_rules=2`: function words, and irregular verb forms that are rarely nouns.
_FUNCTION_WORDS = """
ago ahead al alongside amid anybody apart aside away barely beneath concerning et everybody hardly
inside instead later maybe nearly oh ok okay ought outside regarding somebody somewhat soon theirs
till whilst yeah yes
"""
_IRREGULAR_VERBS = """
began begin begins begun bought brought caught chose chosen drew drove flew forgot fought grew
heard meant met ran sang sat seek seeks sent sold sought spent spoke stood taught threw understood
wore wrote written
"""

# A phrase that follows a word of BEFORE_VERBS or precedes one of AFTER_VERBS contains a verb.
BEFORE_VERBS = "also can could it may must not should that they to we which who will would"
AFTER_VERBS = "a an how its our that the their these this"
# Participles and adverbs, but not "speed", "red", "supply" or "family".
NON_NOUN_SUFFIX = r"(?i)(?:\w\w[^e]ed|[^aioupb]ly)$"
CONTRACTION = r"(?i)['\u2019](?:t|d|m|ll|re|ve)$"

# Stop words that are acronyms in uppercase, and those that can be part of a capitalized name.
ACRONYMS = "can co it un us who"
NAME_WORDS = "first good may one side third top will"
# A number that follows one of these is a date or a cross-reference, not part of a name.
NUMBER_LABELS = """
january february march april may june july august september october november december jan feb mar
apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday
algorithm chapter definition eq equation example fig figure lemma page section step table theorem
"""

# Each ending of a singular or plural noun maps to an ending that both forms share. Of two matches,
# the one that starts first applies. An ending that maps to itself is an exception.
PLURAL_ENDINGS = frozendict(
    {
        **dict.fromkeys(("s", "'s"), ""),
        **dict.fromkeys(("ie", "ies"), "y"),
        **dict.fromkeys(("use", "uses"), "u"),
        **{f"{end}e{s}": end for end in ("ss", "x", "ch", "sh", "o") for s in ("", "s")},
        **{end: end for end in ("ss", "news", "https", "aids", "means")},
        **{f"{root}es": root[:-1] for root in ("gas", "bias", "alias", "lens")},
        **{f"{root}es": f"{root}i" for root in ("lys", "thes", "cris", "gnos")},
        **{f"{root}ves": f"{root}f" for root in ("hal", "shel", "wol", "lea", "thie")},
        **{f"{root}ves": f"{root}fe" for root in ("kni", "wi")},
        **{f"{root}ices": f"{root}ex" for root in ("ind", "vert")},
        **{f"{root}a": f"{root}on" for root in ("criteri", "phenomen")},
        "matrices": "matrix",
        "children": "child",
        "women": "woman",
        "mice": "mou",
        "feet": "foot",
        "teeth": "tooth",
    }
)


def _inflect_verb(verb: str) -> tuple[str, ...]:
    if verb.endswith("y"):
        return verb, f"{verb[:-1]}ies", f"{verb[:-1]}ied", f"{verb}ing"
    root = verb.removesuffix("e")
    return verb, verb + ("es" if verb.endswith(("s", "sh")) else "s"), f"{root}ed", f"{root}ing"


RULES_1_STOP_WORDS = stop_words("english").difference(_NOUNS.split()) | {
    *(form for verb in _REGULAR_VERBS.split() for form in _inflect_verb(verb)),
    *_OTHER_VERBS.split(),
    *_VAGUE_WORDS.split(),
}
PHRASE_STOP_WORDS = RULES_1_STOP_WORDS.union(_FUNCTION_WORDS.split(), _IRREGULAR_VERBS.split())
