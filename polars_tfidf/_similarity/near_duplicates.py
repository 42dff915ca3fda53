"""Near-duplicate detection within one frame, and against earlier rows."""

from typing import Literal, Unpack

import numpy as np
import polars as pl

from polars_tfidf._columns import parse_names
from polars_tfidf._execution import collect_query
from polars_tfidf._input.corpus import Corpus, read_corpus
from polars_tfidf._input.keys import Keys
from polars_tfidf._model.model import Model, get_model_state
from polars_tfidf._model.state import ModelState
from polars_tfidf._progress import ProgressCallback, check_progress, open_progress_bar
from polars_tfidf._similarity.cluster_labels import build_key, build_reference_label, label_clusters
from polars_tfidf._similarity.jobs import Job, run_or_defer
from polars_tfidf._similarity.linking import AUTO_MIN_SCORES, LinkRule
from polars_tfidf._similarity.reference import Reference, link_to_reference
from polars_tfidf._similarity.top_k import check_search_arguments
from polars_tfidf._similarity.vectorization import StackedTexts
from polars_tfidf._tokenizers import Tokenizer, Words
from polars_tfidf._typing import AnyFrame, Array, Names, Text
from polars_tfidf._validation import check_number, check_reserved_names, get_schema, get_type_name
from polars_tfidf._weighting.config import Options, WeightingConfig

# Bigrams separate long texts, whose vocabularies converge. benchmarks/deduplication.py evaluates
# these values.
_DEFAULT_TOKENIZER = Words(min_length=1, cjk_pairs=True, ngram_range=(1, 2))
_MIN_VERIFIED_SCORE = 0.8
_OTHER_MIN_SCORE = 0.9  # For any other terms: an edit changes fewer unigrams than bigrams.


def near_duplicates[Frame: (pl.DataFrame, pl.LazyFrame)](
    frame: Frame,
    text: Text | None = None,
    *,
    doc: Names | None = None,
    min_score: float | Literal["auto"] = "auto",
    by: Names | None = None,
    tokenizer: Tokenizer | None = None,
    model: Model | None = None,
    reference: AnyFrame | None = None,
    progress: bool = False,
    **options: Unpack[Options],
) -> Frame:
    """Add the column `cluster`: the index or key of the first row in each near-duplicate cluster.

    Two rows are linked if their cosine similarity reaches `min_score` and they pass verification.
    A cluster is a connected component. A text without terms is linked to nothing. Needs the
    `similarity` extra.

    Parameters
    ----------
    frame, text
        As for `tfidf`, but each row is a document. `text` defaults to the model's, or to "text".
    doc
        The key. `cluster` is then the key of the first row: a Struct for several columns. A key
        that would label two clusters is an error.
    min_score
        The minimum cosine similarity of a link. "auto" rises from 0.7 for up to 24 distinct terms
        to 0.87 for 80 or more. With a given `tokenizer`, a List column, or a `model` of other terms
        than words and bigrams, it is 0.9.
    by
        Blocking columns, which must be equal. Without a `model`, each group is a separate corpus.
    tokenizer
        For strings, `Words(min_length=1, cjk_pairs=True, ngram_range=(1, 2))` unless given.
    model
        Weigh by this model, so that no link depends on other rows. It sets the tokenizer and the
        options, and adds its own `by`. An unseen term counts as rare.
    reference
        Earlier rows, which come first and are not returned. Without `doc`, the rows of `frame` are
        numbered after them. If they have a column `cluster`, its values are reused. With a `model`,
        they are read in batches and never linked to each other: each cluster of new rows takes the
        first reference row that it is linked to.
    progress
        Show a progress bar. Needs the `progress` extra.
    tf : default "sublinear"
        Or "log1p" if a column of `text` has a weight below 1.
    idf, norm, log_base, min_df, max_df, max_features, vocabulary
        As for `tfidf`.

    Notes
    -----
    Verification rejects a changed number; up to 300 characters, any difference in numbers, symbols
    or negations; and below 24 words, a replaced word other than a typo. A given `tokenizer`, a List
    column or a numeric `min_score` below 0.8 disables it. A `model` keeps it, except that words
    are only compared if its tokenizer is `Words`.

    Examples
    --------
    >>> posts = pl.DataFrame({"text": ["Red fox!", "old hen", "red fox", "", ""]})
    >>> pt.near_duplicates(posts)["cluster"].to_list()
    [0, 1, 0, 3, 4]
    >>> new = pl.DataFrame({"text": ["Old hen.", "gray owl"]})
    >>> pt.near_duplicates(new, reference=posts, model=pt.fit(posts))["cluster"].to_list()
    [1, 6]
    """
    schema = get_schema(frame)
    state = None if model is None else get_model_state(model).with_unknown_terms
    if state is None:
        text = "text" if text is None else text
        corpus = read_corpus(frame, text, None, by, tokenizer, use_row_index=True)
        can_verify = tokenizer is None and isinstance(corpus.tokenizer, Words)
        tokenizer = _DEFAULT_TOKENIZER if can_verify else tokenizer
        options.setdefault("tf", "sublinear" if min(corpus.column_weights) >= 1 else "log1p")
    else:
        WeightingConfig.from_options(options)  # A misspelled parameter gets its own message.
        if conflicts := [*options, *(["tokenizer"] if tokenizer is not None else [])]:
            raise TypeError(f"`model` already sets `{conflicts[0]}`. Pass it to pt.fit instead.")
        corpus = state.read_corpus(frame, text, None, use_row_index=True)
        state.vocabulary.get_encoder(corpus.term_dtype)  # Checks the dtype of the terms.
        text = state.config.text if text is None else text
        tokenizer = corpus.tokenizer
        can_verify = not tokenizer.reads_lists
        by = list(dict.fromkeys(state.config.by + parse_names(by, "by")))
    assert text is not None

    def read_rows(rows: AnyFrame) -> Corpus:
        return read_corpus(rows, text, None, by, tokenizer, use_row_index=True)

    texts = StackedTexts.from_corpora(read_rows(frame))
    weighting = state or texts.bind_weighting(WeightingConfig.from_options(options))
    rule = _build_rule(weighting, texts.tokenizer, min_score, can_verify=can_verify)
    check_progress(progress)
    check_reserved_names(schema, ["cluster"], "column")
    keys = Keys.from_schema(schema, doc, None, ())
    earlier = None
    if reference is not None:
        if not isinstance(reference, AnyFrame):
            raise TypeError(f"`reference` must be a Polars frame, got {get_type_name(reference)}.")
        try:
            StackedTexts.from_corpora(read_rows(reference), read_rows(frame))
        except (TypeError, ValueError) as error:
            raise type(error)(f"`reference` must have the columns of `frame`. {error}") from None
        label = build_reference_label(keys, get_schema(reference))
        earlier = Reference.from_corpus(read_rows(reference), text, label)

    def add_clusters() -> Job:
        rows = collect_query(frame.lazy())
        yield
        with open_progress_bar(progress, len(rows) if earlier is None else None) as advance:
            first_rows, labels = yield from _find_first_rows(
                read_rows(rows), earlier, rule, advance
            )
        return rows.hstack([label_clusters(rows, keys, first_rows, labels)])

    return run_or_defer(frame, add_clusters, {**schema, "cluster": build_key(keys)[1]})


def _build_rule(
    weighting: WeightingConfig | ModelState,
    tokenizer: Tokenizer,
    min_score: float | Literal["auto"],
    *,
    can_verify: bool,
) -> LinkRule:
    if min_score == "auto":
        has_bigrams = (
            can_verify and isinstance(tokenizer, Words) and tokenizer.ngram_range == (1, 2)
        )
        threshold = AUTO_MIN_SCORES[0] if has_bigrams else _OTHER_MIN_SCORE
        rule = LinkRule(weighting, threshold, depends_on_length=has_bigrams, verifies=can_verify)
    else:
        check_number("min_score", min_score, 1e-6, 1)
        verifies = can_verify and min_score >= _MIN_VERIFIED_SCORE
        rule = LinkRule(weighting, min_score, depends_on_length=False, verifies=verifies)
    check_search_arguments(1, rule.min_score)
    return rule


def _find_first_rows(
    corpus: Corpus, reference: Reference | None, rule: LinkRule, advance: ProgressCallback
) -> Job[tuple[Array, pl.Series | None]]:
    """Return each cluster's first row, counting from the reference, and the reference's labels."""
    if reference is not None and not isinstance(rule.weighting, ModelState):
        earlier = collect_query(reference.rows)
        texts = StackedTexts.from_corpora(reference.read_corpus(earlier), corpus)
        clusters = yield from rule.find_clusters(texts, advance)
        return clusters[len(earlier) :], earlier["label"]
    clusters = yield from rule.find_clusters(StackedTexts.from_corpora(corpus), advance)
    if reference is None:
        return clusters, None
    links, labels = yield from link_to_reference(corpus, reference, rule, advance)
    first_rows = np.arange(len(clusters)) + len(labels)
    np.minimum.at(first_rows, clusters[links >= 0], links[links >= 0])
    return first_rows[clusters], labels
