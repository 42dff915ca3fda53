"""`keywords` and the `Phrases` tokenizer."""

import itertools
import math
import os
import random
import subprocess
import sys
import textwrap
import unicodedata

import polars as pl
import pytest
from support import (
    DATA,
    EXECUTION_MODES,
    assert_tables_equal,
    make_keyed_frame,
    make_one_shot_source,
    make_text_frame,
    make_unreadable_source,
    run_in_mode,
)

import polars_tfidf as pt
from polars_tfidf import dask
from polars_tfidf._analysis.keywords import _drop_subphrases
from polars_tfidf._tokenizers.stop_words import LANGUAGES


def extract_phrases(text, **options):
    terms = pt.expr.terms("text", pt.Phrases(**options))
    return make_text_frame([text]).select(terms)["text"].item().to_list()


def extract_keywords(text, **options):
    return pt.keywords(make_text_frame([text]), **options)["term"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Profits fell. The central bank is not worried", "profits fell|central bank|worried"),
        ("I don’t think we'll go, it isn't tea, it's Ada’s tea", "think|tea|ada's tea"),
        ("real-time control, 1987, 3.5, 1,000, x", "real-time control"),
        ("red fox (grey owl) - hen; < cat > | dog", "red fox|grey owl|hen|cat|dog"),
        (
            "U.S. exports, I/O ports, AT&T, C++ code, 3.5mm jack",
            "u.s. exports|i/o ports|at&t|c++ code|3.5mm jack",
        ),
        ("They said interest rates hit the file system", "interest rates hit|file system"),
        ("aa bb cc dd ee ff", "aa bb cc dd|ee ff"),
        ("Title\n \ncentral\n  bank, real-\ntime", "title|central bank|real-time"),
        ("Wasser\u00ad\nkocher, tea\u200bpot, İzmir", "wasserkocher|tea pot|izmir"),
        ("हिन्दी भाषा। कल", "हिन्दी भाषा|कल"),
    ],
)
def test_phrases_end_at_stop_words_and_punctuation(text, expected):
    assert extract_phrases(text) == expected.split("|")


def test_phrases_accepts_other_languages_and_custom_stop_words():
    german = extract_phrases("Über die grüne Wiese FÜR Kühe", stop_words="german")
    assert german == ["grüne wiese", "kühe"]
    assert extract_phrases("L’économie de l'eau douce", stop_words="french") == [
        "économie",
        "eau douce",
    ]
    assert extract_phrases("the mln tonnes", stop_words=pt.Phrases.ENGLISH | {" MLN"}) == ["tonnes"]
    assert extract_phrases("the red fox", stop_words=None, max_words=2) == ["the red", "fox"]
    assert extract_phrases("The Café", fold=True) == ["cafe"]


CLEAN = "Crème brûlée\n\nThe café isn't a tea house with real-time ordering, or a Zoë's kitchen."


@pytest.mark.parametrize(
    "text",
    [
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("ou", "o\u00adu").replace("he", "h\u2060e"),
        CLEAN.replace("te", "t\u200de").replace(" ", "\u00a0"),
        *(
            end.join(
                textwrap.fill(part, 11).replace("\n", end) + end for part in CLEAN.split("\n\n")
            )
            for end in ("\n", "\r\n")
        ),
    ],
)
def test_keywords_ignores_encoding_artifacts_and_line_wrapping(text):
    assert_tables_equal(pt.keywords(make_text_frame([text])), pt.keywords(make_text_frame([CLEAN])))


def test_keywords_returns_first_surface_form():
    text = "Neural Networks. A neural network"
    stems = pt.Phrases(stemmer="english")
    assert pt.count_terms(make_text_frame([text]), tokenizer=stems)["count"].to_list() == [2]
    assert extract_keywords(text, tokenizer=stems) == ["Neural Networks"]
    assert extract_keywords("computers computing", tokenizer=pt.Words(stemmer="english")) == [
        "computers"
    ]
    assert extract_keywords("Ada’s tea, ADA'S TEA") == ["Ada’s tea"]
    assert extract_keywords("کتاب\u200cها") == ["کتاب\u200cها"]


NAMES_AND_MARKUP = {
    "Storm damage in the old town https://t.co/x7Kq2LmZp9": "Storm damage|old town",
    "Write to ada@example.org for green tea, www.tea.com prices": "Write|green tea|prices",
    '<p>Tea &amp; <a href="x">cake</a></p>': "Tea|cake",
    "<li>green tea</li><li>caf&eacute;</li>": "green tea|café",
    "Apollo 11 is on the pad. The crew of Apollo 11 is ready.": "Apollo 11|pad|crew|ready",
    "The iPhone 15 and Python\n3.15, on March 31, in Table 3": "iPhone 15|Python 3.15|March|Table",
    "The Bank of England. The Bank of England is the Bank of England.": "Bank of England",
    "The Lord of the Rings, by J. R. R. Tolkien": "Lord of the Rings|J. R. R. Tolkien",
    "Procter & Gamble is in Rio de Janeiro": "Procter & Gamble|Rio de Janeiro",
    "The cost of living, the cost of living and the cost of living": "cost of living",
    "A rate of inflation, the rate of inflation, a rate of inflation": "rate of inflation",
    "The WHO has a plan.": "WHO|plan",
    "The US and the UN, for us and for IT": "US|UN|IT",
    "WHO HAS A PLAN FOR US": "PLAN",
    "Theresa May met Will Smith": "Theresa May|Will Smith",
    "Theresa May visited Will Smith": "Theresa May|Will Smith",
    "May we have tea? Will it be in May?": "tea",
    "Solar panels, and a solar panel": "Solar panels",
    "Node.js, ASP.NET and St. Louis": "Node.js|ASP.NET|St. Louis",
    "John F. Kennedy took vitamin C. Oranges have it.": "John F. Kennedy|vitamin C|Oranges",
}


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_keywords_keeps_names_whole_and_removes_markup(mode):
    frame = make_text_frame(list(NAMES_AND_MARKUP))
    result = run_in_mode(mode, pt.keywords, frame)
    actual = result.group_by("doc", maintain_order=True).agg("term")["term"].to_list()
    assert list(map(sorted, actual)) == [sorted(t.split("|")) for t in NAMES_AND_MARKUP.values()]
    model = pt.fit(frame, tokenizer=pt.Phrases(), min_df=2)
    assert_tables_equal(run_in_mode(mode, pt.keywords, frame, model=model), result)


def test_phrases_accepts_its_terms_as_a_vocabulary():
    frame = make_text_frame(list(NAMES_AND_MARKUP))
    terms = pt.count_terms(frame, tokenizer=pt.Phrases())["term"].unique()
    assert {"apollo 11", "who", "theresa may", "node.js", "bank"} <= set(terms)
    model = pt.fit(make_text_frame(["tea"]), tokenizer=pt.Phrases(), vocabulary=terms)
    assert set(model.transform(frame)["term"]) == set(terms)


def test_phrases_keeps_acronyms_when_folding():
    assert extract_phrases("The WHO café", fold=True) == ["who cafe"]


def test_phrases_rules_1_has_no_rules_for_names():
    text = "Theresa May met the WHO, Apollo 11, Node.js, St. Louis"
    expected = ["theresa", "met", "apollo", "node", "js", "st", "louis"]
    assert extract_phrases(text, phrase_rules=1) == expected


def test_keywords_accepts_a_model_of_release_0_2_with_its_tokenizer():
    model = pt.Model.load(DATA / "release_0_2" / "model_phrases.parquet")
    frame = pl.DataFrame({"id": [1], "text": ["Apollo 11, <b>tea</b>"]})
    result = pt.keywords(frame, model=model, tokenizer=pt.Phrases())
    assert sorted(result["term"]) == ["Apollo", "tea"]


def test_keywords_merges_english_plurals():
    plurals = (
        "cities movies boxes classes houses viruses GPUs heroes analyses knives children gases"
    )
    singulars = "city movie box class house virus GPU hero analysis knife child gas"
    unrelated = ["news", "new", "plane", "plans", "HTTPS", "HTTP"]
    words = [*plurals.split(), *unrelated]
    result = extract_keywords(", ".join([*words, *singulars.split()]), k=99)
    assert sorted(result) == sorted(words)


def test_keywords_counts_a_word_that_recurs_in_longer_phrases():
    text = "red kettle, old kettle, tin kettle, big kettle, hot kettle, wet kettle"
    assert extract_keywords(text)[0] == "kettle"


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("french", "La société a annoncé une hausse", "société|annoncé|hausse"),
        ("french", "Les fusées, comme cette fusée, en Côte d’Ivoire", "fusées|Côte d’Ivoire"),
        ("portuguese", "O Banco de Portugal e a UE", "Banco de Portugal|UE"),
        ("german", "Die Häuser wurden schon ein Haus am MIT", "Häuser|MIT"),
        ("spanish", "Los Estados Unidos", "Estados Unidos"),
        ("turkish", "Bu bir kitap", "kitap"),
        ("russian", "Это книги и книга", "книги"),
        ("dutch", "We hebben fietsen", "fietsen"),
        ("chinese", "我们，绿茶 https://t.co/x7", "绿茶"),
    ],
)
def test_keywords_language_selects_stop_words_and_inflection(language, text, expected):
    assert sorted(extract_keywords(text, language=language)) == sorted(expected.split("|"))


@pytest.mark.parametrize("language", LANGUAGES)
def test_keywords_accepts_each_language(language):
    assert extract_keywords("zebra", language=language) == ["zebra"]


@pytest.mark.parametrize(
    ("language", "function_words", "content_words"),
    [
        ("french", "a cette si comme sans dont où être avoir", "temps société"),
        ("turkish", "bir", "kitap"),
        ("russian", "это который", "человек"),
        ("dutch", "we wij", "huis"),
        ("spanish", "si ser", "estado sentido"),
    ],
)
def test_stop_words_has_only_function_words(language, function_words, content_words):
    assert pt.stop_words(language) >= set(function_words.split())
    assert pt.stop_words(language).isdisjoint(content_words.split())


def test_keywords_language_applies_to_lists_and_matches_a_model():
    lists = pl.DataFrame({"text": [["cette", "fusée"]]})
    assert pt.keywords(lists, language="french")["term"].to_list() == ["fusée"]
    frame = make_text_frame(["Les fusées de la NASA", "Une fusée, sans pilote"])
    model = pt.fit(frame, tokenizer=pt.Phrases(stop_words="french", stemmer="french"), min_df=2)
    expected = pt.keywords(frame, language="french")
    assert_tables_equal(pt.keywords(frame, model=model), expected)
    assert_tables_equal(pt.keywords(frame, model=model, language="french"), expected)


def test_keywords_omits_subphrases():
    text = "real-time control, control, time, real time, contro, ale"
    assert extract_keywords(text, k=3) == ["real-time control", "contro", "ale"]


def test_keywords_searches_a_bounded_number_of_phrases_for_subphrases():
    def count_searched_rows(phrase_count):
        keys = [" ab" * 300 + " ", *(f" w{i} x{i} " for i in range(phrase_count))]
        rows = pl.LazyFrame({"doc": 0, "key": keys, "term": keys}).with_columns(
            length=pl.col("key").str.count_matches(" ") - 1, score=1 / (pl.row_index() + 1)
        )
        return _drop_subphrases(rows, 3).collect().height

    assert count_searched_rows(2_000) == count_searched_rows(8_000) < 2_000


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_keywords_finds_next_phrase_after_any_number_of_subphrases(mode):
    words = ["ox", "fox", "owl", "hen"]
    subphrases = [
        "".join(map(str.__add__, words[start:stop], [*separators, ""], strict=True))
        for start, stop in itertools.combinations(range(5), 2)
        for separators in itertools.product(" -'", repeat=stop - start - 1)
    ]
    text = ", ".join(["ox fox owl hen", *subphrases, "yak"])
    result = run_in_mode(mode, pt.keywords, make_text_frame([text]), k=2)
    assert result["term"].to_list() == ["ox fox owl hen", "yak"]


def test_keywords_downweights_phrases_with_verbs():
    text = "We trim trees. Fox hunts a hen. Owls hooted. Green tea."
    assert extract_keywords(text)[0] == "Green tea"


def test_keywords_accepts_keys_named_like_internal_columns():
    frame = make_text_frame(["tea"]).with_columns(weight=1, surface_form=2)
    assert pt.keywords(frame, doc="weight", by="surface_form").drop("score").rows() == [
        (2, 1, "tea", 1)
    ]


def list_reference_occurrences(phrases):
    """Yield the text, position, weight and wholeness of each occurrence in lowercase `phrases`."""
    position = 0
    for words in map(str.split, phrases):
        for start, stop in itertools.combinations(range(len(words) + 1), 2):
            is_last = stop == len(words)
            weight = (0.4 if start else 1) * (1.25 if is_last else 0.4)
            weight *= 0.4 if stop - start == 1 and not is_last else 1
            if weight >= 0.2:
                yield " ".join(words[start:stop]), position + start, weight, is_last and not start
        position += len(words)


def compute_reference_keywords(texts, k):
    """Yield the documented result rows for texts of comma-separated phrases."""
    documents = [text.split(", ") if text else [] for text in texts]
    for doc, phrases in enumerate(documents):
        candidates = {}
        for occurrence in list_reference_occurrences(phrases):
            candidates.setdefault(occurrence[0].replace("-", " "), []).append(occurrence)
        scores = {}
        for key, occurrences in candidates.items():
            forms, positions, weights, are_whole = zip(*occurrences, strict=True)
            df = max(1, sum(forms[0] in document for document in documents))
            if any(are_whole) or len(weights) > 1:
                scores[forms[0]] = (
                    sum(weights) ** 0.9
                    * (math.log((1 + len(texts)) / (1 + df)) + 1)
                    * (1 + 6 / (1 + positions[0] / 60))
                    * min(len(key.split()), 2)
                    * math.sqrt(min(max(len(forms[0]) / len(forms[0].split()), 4), 12))
                )
        kept = []
        for phrase in sorted(scores, key=lambda phrase: (-scores[phrase], phrase)):
            if not any(f" {phrase} ".replace("-", " ") in f" {p} ".replace("-", " ") for p in kept):
                kept.append(phrase)
        for rank, phrase in enumerate(kept[:k] or [None], 1):
            yield doc, phrase, scores.get(phrase, 0.0), rank


@pytest.mark.parametrize("k", [1, 4, 10**12])
@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_keywords_matches_documented_formula(mode, k):
    generator = random.Random(0)

    def generate_phrase():
        return generator.choice("  -").join(
            generator.choices(["ox", "fox", "owl"], k=generator.randint(1, 4))
        )

    texts = [
        ", ".join(generate_phrase() for _ in range(generator.choice([0, 3, 90]))) for _ in range(40)
    ]
    schema = {"doc": pl.UInt32, "term": pl.String, "score": pl.Float64, "rank": pl.UInt32}
    expected = pl.DataFrame(list(compute_reference_keywords(texts, k)), schema, orient="row")
    assert_tables_equal(run_in_mode(mode, pt.keywords, make_text_frame(texts), k=k), expected)


@pytest.mark.parametrize(
    "tokenizer",
    [
        pt.Phrases(),
        pt.Phrases(stemmer="english", max_words=1),
        pt.Words(ngram_range=(1, 2)),
        pt.Chars(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_keywords_matches_across_strategies_and_with_model(mode, tokenizer):
    frame = make_keyed_frame().with_columns(title=pl.col("text").shift(3).str.head(20))
    options = {"text": {"title": 2.5, "text": 1}, "doc": "id", "by": "lang", "tokenizer": tokenizer}
    expected = pt.keywords(frame, k=3, **options)
    assert expected.columns == ["lang", "id", "term", "score", "rank"]
    assert expected["id"].n_unique() == frame["id"].n_unique()
    assert_tables_equal(run_in_mode(mode, pt.keywords, frame, k=3, **options), expected)
    assert_tables_equal(
        run_in_mode(mode, pt.keywords, frame, k=3, model=pt.fit(frame, **options)), expected
    )


def test_keywords_multiplies_counts_by_column_weight():
    frame = pl.DataFrame({"title": ["red fox"], "body": ["old owl"]})
    unweighted = pt.keywords(frame, {"title": 1, "body": 1})
    weighted = pt.keywords(frame, {"title": 1, "body": 4})
    assert weighted["term"].to_list() == ["old owl", "red fox"]
    assert weighted["score"][0] == pytest.approx(4**0.9 * unweighted["score"][1])


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_keywords_treats_unseen_phrases_as_rare_and_keeps_documents(mode):
    training = make_text_frame(["green tea", "green tea", "oak"]).with_columns(shop=1)
    model = pt.fit(training, by="shop", tokenizer=pt.Phrases())
    unseen = make_text_frame(["green tea, Yuzu soda", "the", None, "oak, ash"])
    result = run_in_mode(
        mode, pt.keywords, unseen.with_columns(shop=pl.Series([1, 1, 1, 2])), model=model
    )
    assert result["term"].to_list() == ["Yuzu soda", "green tea", None, None, "oak", "ash"]
    oak_score = 1.25**0.9 * (math.log(4 / 2) + 1) * 7 * math.sqrt(4)
    assert result["score"].to_list()[2:5] == pytest.approx([0, 0, oak_score])


@pytest.mark.parametrize("mode", EXECUTION_MODES)
def test_keywords_accepts_lists_categoricals_and_empty_frames(mode):
    lists = pl.DataFrame({"text": [[-5, 5, 5], []]})
    assert run_in_mode(mode, pt.keywords, lists)["term"].to_list() == [5, -5, None]
    categories = make_text_frame(["Red fox"]).cast(pl.Categorical)
    assert run_in_mode(mode, pt.keywords, categories)["term"].to_list() == ["Red fox"]
    assert (
        run_in_mode(mode, pt.keywords, make_text_frame([])).schema == pt.keywords(categories).schema
    )


def test_keywords_is_lazy_native_and_reads_source_once():
    frame = make_keyed_frame()
    for model in (None, pt.fit(frame, tokenizer=pt.Phrases())):
        pt.keywords(make_unreadable_source(frame.schema), doc="id", model=model)
        query = pt.keywords(frame.lazy(), model=model)
        expected = pt.keywords(frame, model=model)
        assert "python" not in query.explain().lower()
        assert_tables_equal(query.filter(pl.col("doc") == 7), expected.filter(pl.col("doc") == 7))
        assert_tables_equal(pt.keywords(make_one_shot_source(frame), model=model), expected)


@pytest.mark.parametrize("stemmer", [None, "english"])
def test_phrases_works_in_models_search_and_vocabularies(stemmer, tmp_path):
    frame = make_keyed_frame().select("text")
    tokenizer = pt.Phrases(max_words=2, stemmer=stemmer)
    weights = pt.tfidf(frame, tokenizer=tokenizer)
    stats = pt.term_stats(pt.count_terms(frame, tokenizer=tokenizer))
    pt.Model.from_stats(stats, tokenizer=tokenizer).save(tmp_path / "model")
    for mode in EXECUTION_MODES:
        assert_tables_equal(
            run_in_mode(mode, pt.Model.load(tmp_path / "model").transform, frame), weights
        )
    texts = make_text_frame(["red tea", "The red fox is a fox"])
    assert pt.SearchIndex(texts, tokenizer=tokenizer).search("Red fox")["doc"].to_list() == [1]
    restricted = pt.tfidf(texts, tokenizer=tokenizer, vocabulary=["red fox"])
    assert restricted["term"].to_list() == [None, "red fox"]


TEXT = pl.LazyFrame({"text": ["red fox"], "rank": 1})


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda: pt.keywords(TEXT, k=0), ValueError, "k`? must be"),
        (lambda: pt.keywords(TEXT, language="en"), ValueError, "`language` must be one of"),
        (
            lambda: pt.keywords(TEXT, language="french", tokenizer=pt.Phrases()),
            ValueError,
            "language='french' contradicts",
        ),
        (
            lambda: pt.keywords(TEXT, language="french", model=pt.fit(TEXT)),
            ValueError,
            "language='french' contradicts",
        ),
        (lambda: pt.keywords(TEXT, doc="rank"), ValueError, "name of a result column"),
        (lambda: pt.keywords(TEXT, model="file"), TypeError, "Model.load"),
        (
            lambda: pt.keywords(TEXT, model=pt.fit(TEXT), tokenizer=pt.Phrases()),
            ValueError,
            "fitted with",
        ),
        (lambda: pt.keywords(TEXT, model=pt.fit(TEXT), by="rank"), ValueError, "fitted with"),
        (lambda: pt.Phrases(max_words=0), ValueError, "`max_words` must be"),
        (lambda: pt.Phrases(ngram_range=(1, 2)), TypeError, "max_words"),
        (lambda: pt.Phrases(stop_words=["of course"]), ValueError, "not one word"),
        (
            lambda: pt.tfidf(TEXT, tokenizer=pt.Phrases(), vocabulary=["Red fox"]),
            ValueError,
            "never occur",
        ),
        (
            lambda: pt.tfidf(TEXT, tokenizer=pt.Phrases(), vocabulary=["the fox"]),
            ValueError,
            "never occur",
        ),
    ],
)
def test_keywords_rejects_invalid_arguments_before_collect(function, error, message):
    with pytest.raises(error, match=message):
        function()


@pytest.mark.slow
def test_phrases_works_with_dask_fit(client, tmp_path):
    frame = make_keyed_frame().select("text")
    tokenizer = pt.Phrases(stemmer="english")
    frame.write_parquet(tmp_path / "text.parquet")
    model = dask.fit(tmp_path / "text.parquet", tokenizer=tokenizer, client=client)
    assert_tables_equal(pt.keywords(frame, model=model), pt.keywords(frame, tokenizer=tokenizer))


KEYWORDS_SCRIPT = """
import re, sys, polars as pl, polars_tfidf as pt
scan = pl.scan_parquet(sys.argv[1])
model = pt.fit(scan.head(9), doc="id", tokenizer=pt.Phrases())
pt.keywords(scan, model=model).sink_parquet(sys.argv[1] + ".out")
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_keywords_with_model_uses_bounded_memory(tmp_path):
    def measure_peak_megabytes(megabytes):
        # Whitespace is fast to tokenize, and uses as much memory as any other text.
        rows = pl.LazyFrame({"id": range(megabytes * 100)})
        rows = rows.with_columns(text=pl.format("red fox, owl{}", "id").str.pad_end(10_000))
        rows.sink_parquet(tmp_path / "text", row_group_size=200)
        command = [sys.executable, "-c", KEYWORDS_SCRIPT, tmp_path / "text"]
        threads = {"POLARS_MAX_THREADS": "2"}
        return int(subprocess.check_output(command, env=os.environ | threads)) / 1e3

    assert measure_peak_megabytes(400) < measure_peak_megabytes(100) + 150


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("first", ["café", "Zürich bank", "чай", "绿茶", "𐐨𐐩"])
def test_keywords_keeps_phrases_after_multibyte_characters(first, mode):
    result = run_in_mode(
        mode, pt.keywords, make_text_frame([f"{first}, tea, rain, {first}, {first.split()[-1]}"])
    )
    assert result["term"].to_list() == [first, "tea", "rain"]
    assert pt.top_terms(result, 1)["term"].to_list() == [first]
