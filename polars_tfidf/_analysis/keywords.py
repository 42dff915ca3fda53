"""Keyword extraction: scoring of candidates and removal of subphrases."""

import polars as pl

from polars_tfidf._analysis.candidates import list_occurrences
from polars_tfidf._columns import (
    CODE,
    COUNT,
    DF,
    DOC,
    HAS_CODE,
    IDF,
    IS_FIRST,
    TERM,
    apply_window,
    parse_names,
)
from polars_tfidf._execution import ExecutionStrategy, TermCounts, TermEncoder, select_text_strategy
from polars_tfidf._frame_ops import MAX_ROWS, group_by_sorted, join_left
from polars_tfidf._input.corpus import Corpus, read_corpus
from polars_tfidf._model.model import Model, get_model_state
from polars_tfidf._model.vocabulary import Vocabulary
from polars_tfidf._tokenizers import Phrases, Tokenizer, Tokens, Words
from polars_tfidf._tokenizers.names import restore_spacing
from polars_tfidf._tokenizers.selection import check_tokenizer
from polars_tfidf._tokenizers.stop_words import LANGUAGES, stop_words
from polars_tfidf._typing import AnyFrame, Names, Text
from polars_tfidf._validation import check_choice, check_positive_integer, check_reserved_names
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.ranking import select_top_rows

_COUNT_EXPONENT = 0.9
_POSITION_BONUS = 6.0  # For the first word of a document.
_POSITION_SCALE = 60  # The position bonus halves after this many words.
_WORD_LENGTH_RANGE = (4, 12)

_UNSPACED_LANGUAGES = ("chinese", "japanese")

# `list_occurrences` describes the columns.
_POSITION = pl.col("position")
_KEY = pl.col("key")
_LENGTH = pl.col("length")  # The word count.
_SCORE = pl.col("score")


def keywords[Frame: (pl.DataFrame, pl.LazyFrame)](
    frame: Frame,
    text: Text | None = None,
    *,
    k: int = 10,
    doc: Names | None = None,
    by: Names | None = None,
    language: str = "english",
    tokenizer: Tokenizer | None = None,
    model: Model | None = None,
) -> Frame:
    """Find the `k` phrases that best describe each document.

    A phrase scores high if it is frequent in the document, rare in the corpus, comes early and
    looks like a noun phrase or a name. Its inflected forms count as one, and subphrases of a
    higher-ranked phrase are omitted. Ties sort by term.

    Parameters
    ----------
    frame, text, doc, by
        As for `tfidf`. The text is the column `text`, or the one that `model` was fitted on.
    k
        The maximum number of keywords per document.
    language
        Selects the stop words and the merging of inflected forms, unless `tokenizer` or `model`
        does. All but "english" need the `stopwords` and `stem` extras.
    tokenizer
        `Phrases` for text and `Tokens` for lists, unless given. `Phrases` returns the surface
        form of the first occurrence, and other tokenizers return the unstemmed term.
    model
        Take the idf, tokenizer and keys from this model. An out-of-vocabulary phrase counts as
        rare, and a file scan streams in bounded memory.

    Returns
    -------
    The columns by..., doc..., `term`, `score` and `rank`. A document without phrases has one
    row, with a null term and a score of 0.

    Examples
    --------
    >>> frame = pl.DataFrame({"text": ["The Central Bank is calm. A bank is a bank.", ""]})
    >>> pt.keywords(frame).select("doc", "term", "rank").rows()
    [(0, 'Central Bank', 1), (0, 'calm', 2), (1, None, 1)]
    >>> frame = pl.DataFrame({"text": ["Les fusées de la NASA : une fusée a décollé."]})
    >>> pt.keywords(frame, k=2, language="french")["term"].to_list()
    ['fusées', 'NASA']
    """
    check_positive_integer("k", k)
    check_choice("language", language, LANGUAGES)
    corpus, vocabulary = _read_inputs(frame, text, doc, by, language, tokenizer, model)
    strategy = select_text_strategy(corpus, can_stream=model is not None)
    occurrences = list_occurrences(corpus, strategy)
    if vocabulary is None:
        occurrences = occurrences.cache()
        rows = _attach_corpus_idf(_count_candidates(occurrences, strategy), occurrences, corpus)
    else:
        rows = _count_candidates(occurrences, strategy)
        rows = _attach_model_idf(rows, vocabulary, corpus, strategy)
    rows = _score_candidates(rows, corpus)
    if _has_words(corpus):
        rows = _drop_subphrases(rows, k)
    top_rows = select_top_rows(rows, k, _SCORE, strategy)
    return strategy.match_laziness(frame, _select_result_columns(top_rows, corpus))


def _read_inputs(
    frame: AnyFrame,
    text: Text | None,
    doc: Names | None,
    by: Names | None,
    language: str,
    tokenizer: Tokenizer | None,
    model: Model | None,
) -> tuple[Corpus, Vocabulary | None]:
    """Return the corpus, and the vocabulary of `model` if there is one."""
    vocabulary = None
    if model is None:
        text = "text" if text is None else text
        corpus = read_corpus(frame, text, doc, by, tokenizer, reserved=["term"])
        if tokenizer is None and (corpus.tokenizer.emits_words or language != "english"):
            tokenizer = _build_tokenizer(language, corpus)
            corpus = read_corpus(frame, text, doc, by, tokenizer, reserved=["term"])
    else:
        state = get_model_state(model).with_unknown_terms
        config = state.config
        check_tokenizer(tokenizer)
        is_same_tokenizer = tokenizer is None or tokenizer.has_same_options(config.tokenizer)
        if not is_same_tokenizer or parse_names(by, "by") not in ((), config.by):
            raise ValueError(
                f"The model was fitted with tokenizer={config.tokenizer!r} and "
                f"by={list(config.by)}. Omit `tokenizer` and `by` here, or pass them to pt.fit."
            )
        corpus = state.read_corpus(frame, text, doc)
        vocabulary = state.vocabulary
    if language != "english" and not _has_stop_words(corpus.tokenizer, language):
        raise ValueError(
            f"language={language!r} contradicts the tokenizer {corpus.tokenizer!r}. Omit "
            f"`language`, or use the tokenizer pt.Phrases(stop_words={language!r})."
        )
    check_reserved_names(corpus.keys.names, ("score", "rank"), "key")
    return corpus, vocabulary


def _build_tokenizer(language: str, corpus: Corpus) -> Tokenizer:
    """Return the default tokenizer for a `corpus` in `language`."""
    if corpus.tokenizer.reads_lists:
        return Tokens(stop_words=language)
    if language in _UNSPACED_LANGUAGES:
        return Words(stop_words=language, cjk_pairs=True, remove=Phrases.remove)
    return Phrases(stop_words=language, stemmer=None if language == "english" else language)


def _has_stop_words(tokenizer: Tokenizer, language: str) -> bool:
    """Return whether `tokenizer` has most stop words of `language`. Users edit the lists."""
    expected = stop_words(language)
    actual = getattr(tokenizer, "stop_words", None) or ()
    return len(expected.intersection(actual)) > len(expected) / 2


def _has_words(corpus: Corpus) -> bool:
    return corpus.term_dtype == pl.String and not corpus.tokenizer.emits_characters


def _count_candidates(occurrences: pl.LazyFrame, strategy: ExecutionStrategy) -> pl.LazyFrame:
    """Return one row per document and candidate: its first occurrence, with the total `count`."""
    # Against a sort of all rows by `key`, this halves the time of counting.
    key_hash = pl.when(HAS_CODE).then(_KEY.hash())
    rows = occurrences.with_columns(COUNT * pl.col("occurrence_weight"), key_hash=key_hash)
    rows = rows.drop("is_term", "occurrence_weight")
    ordered = pl.struct(pl.all()).sort_by("key_hash", nulls_last=True, maintain_order=True)
    rows = group_by_sorted(rows, "doc").agg(rows=ordered).explode("rows").unnest("rows")
    rows = rows.set_sorted("doc", "key_hash", nulls_last=[True, True])
    rows = rows.group_by(DOC, "key_hash", maintain_order=True).agg(
        pl.exclude("count", "is_sufficient").first(),
        COUNT.sum(),
        is_candidate=pl.col("is_sufficient").any() | (pl.len() > 1),
    )
    rows = rows.filter(pl.col("is_candidate") | ~HAS_CODE)
    return strategy.drop_null_terms(rows.drop("key_hash", "is_candidate"), nulls_last=True)


def _attach_corpus_idf(
    rows: pl.LazyFrame, occurrences: pl.LazyFrame, corpus: Corpus
) -> pl.LazyFrame:
    """Add the `idf` that a model fitted on `corpus` would give each candidate."""
    groups = corpus.keys.group_aliases
    # With a filter in place of this mask, Polars would compute `occurrences` twice.
    terms = occurrences.group_by(*groups, pl.when("is_term").then(CODE))
    rows = join_left(rows, terms.agg(df=DOC.n_unique()), [*groups, "code"])
    rows = rows.with_columns(DF.fill_null(1), n=apply_window(IS_FIRST.sum(), groups))
    return rows.with_columns(idf=WeightingConfig().idf_formula)


def _attach_model_idf(
    rows: pl.LazyFrame, vocabulary: Vocabulary, corpus: Corpus, strategy: ExecutionStrategy
) -> pl.LazyFrame:
    counts = TermCounts(rows, corpus.keys, TermEncoder(), corpus.term_dtype, strategy)
    rows = vocabulary.attach_statistics(rows.rename({"term": "surface_form"}), counts)
    return rows.with_columns(term="surface_form", idf=vocabulary.idf)


def _score_candidates(rows: pl.LazyFrame, corpus: Corpus) -> pl.LazyFrame:
    """Return the document, `term`, `score`, `key` and `length` of each candidate."""
    length = _KEY.str.count_matches(" ", literal=True) - 1 if _has_words(corpus) else pl.lit(1)
    rows = rows.with_columns(term=pl.when(HAS_CODE).then(TERM), length=length)
    score = COUNT.pow(_COUNT_EXPONENT) * IDF
    score *= 1 + _POSITION_BONUS / (1 + _POSITION / _POSITION_SCALE)
    # Other languages write a compound noun as one word, or with a preposition.
    if getattr(corpus.tokenizer, "is_english", True):
        score *= _LENGTH.clip(1, 2)
    if _has_words(corpus):
        word_length = TERM.str.len_chars() / (TERM.str.count_matches(" ", literal=True) + 1)
        score *= word_length.clip(*_WORD_LENGTH_RANGE).sqrt()
    columns = pl.selectors.by_name("doc", "block", *corpus.keys.aliases, require_all=False)
    score = pl.when(HAS_CODE).then(score).otherwise(0.0)
    return rows.select(columns, TERM, _KEY, _LENGTH, score=score)


def _select_result_columns(rows: pl.LazyFrame, corpus: Corpus) -> pl.LazyFrame:
    keys = corpus.keys.columns if corpus.keys.doc else [*corpus.keys.columns, DOC]
    term = restore_spacing(TERM) if isinstance(corpus.tokenizer, Phrases) else TERM
    return rows.select(*keys, term, _SCORE, "rank")


def _drop_subphrases(rows: pl.LazyFrame, k: int) -> pl.LazyFrame:
    """Drop each phrase whose words occur consecutively in a higher-ranked phrase."""
    # A phrase of m words has at most m subphrases of each length. That bounds how many phrases
    # rank above the k-th result, so only those are searched, however long the document is.
    length = _LENGTH.fill_null(1).cast(pl.Int64)
    limit = length.top_k(min(int(k), MAX_ROWS)).sum() * _LENGTH.n_unique()
    ranked = pl.struct(pl.all()).sort_by(_SCORE, TERM, descending=[True, False]).head(limit)
    documents = group_by_sorted(rows, "doc").agg(rows=ranked)
    keys = pl.col("rows").list.eval(pl.element().struct.field("key"))
    ends = keys.list.eval(pl.element().str.len_bytes().cast(pl.Int64).cum_sum())
    rows = documents.with_columns(ranking=keys.list.join(""), end=ends)
    rows = rows.explode("rows", "end").unnest("rows")
    # A key is a subphrase if its first match in the joined keys ends before the key itself does.
    match = pl.col("ranking").cast(pl.Binary).bin.find(_KEY.cast(pl.Binary))
    is_subphrase = match + _KEY.str.len_bytes() < pl.col("end")
    return rows.filter(~is_subphrase.fill_null(False)).drop("ranking", "end", "key", "length")
