"""`encode_document` and `encode_query`, the sparse vectors for a vector database."""

import zlib
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from qdrant_client import QdrantClient, models
from support import (
    ENGINES,
    force_strategy,
    generate_sentences,
    make_keyed_frame,
    make_one_shot_source,
    make_text_frame,
    make_unreadable_source,
)

import polars_tfidf as pt
from polars_tfidf.expr import encode_document, encode_query

VECTOR_DTYPE = pl.Struct({"indices": pl.List(pl.UInt32), "values": pl.List(pl.Float32)})
FRAME = make_keyed_frame()
MODEL = pt.fit(FRAME, **pt.presets.BM25)
QUERIES = ["red fox", "the hen, the owl and the w7", "café zebra", "zebra"]
each_encoder = pytest.mark.parametrize("encode", [encode_document, encode_query])


def compute_vectors(encode, model, frame, text="text"):
    """Return each row's values by index, after checking that the indices strictly ascend."""
    vectors = frame.select(encode(text, model=model)).to_series().to_list()
    assert all(vector["indices"] == sorted(set(vector["indices"])) for vector in vectors)
    return [dict(zip(vector["indices"], vector["values"], strict=True)) for vector in vectors]


@pytest.mark.parametrize("strategy", ["in_memory", "streaming"])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("text", {"min_df": 5}),
        ("text", {"tokenizer": pt.Chars()}),
        ({"text": 1, "lang": 2.5}, pt.presets.BM25),
        ("text", {"by": "lang", **pt.presets.BM25}),
    ],
)
def test_encode_document_equals_transform(strategy, text, options):
    model = pt.fit(FRAME, text, **options)
    frame = make_keyed_frame(seed=1)
    expected = [{} for _ in range(len(frame))]
    for row, term, weight in model.transform(frame)["doc", "term", "weight"].drop_nulls().rows():
        expected[row][zlib.crc32(term.encode())] = pytest.approx(weight, rel=1e-6)
    with force_strategy(strategy):
        assert compute_vectors(encode_document, model, frame, text) == expected


@pytest.mark.parametrize("by", [None, "lang"])
@pytest.mark.parametrize("options", [pt.presets.BM25, pt.presets.SKLEARN, pt.presets.NLTK])
def test_encode_query_dot_product_equals_score_query(by, options):
    model = pt.fit(FRAME, by=by, **options)
    documents = compute_vectors(encode_document, model, FRAME)
    for query in QUERIES:
        queries = compute_vectors(encode_query, model, FRAME.with_columns(text=pl.lit(query)))
        products = [
            sum(value * document.get(index, 0) for index, value in vector.items())
            for document, vector in zip(documents, queries, strict=True)
        ]
        expected = FRAME.select(pt.expr.score_query("text", query, model=model))["text"]
        assert products == pytest.approx(expected.to_list(), rel=1e-6)


@pytest.mark.parametrize("options", [pt.presets.BM25, pt.presets.SKLEARN])
def test_encode_query_ranks_in_qdrant_as_search_index(options):
    frame = make_text_frame(generate_sentences(100))
    model = pt.fit(frame, **options)
    index = pt.SearchIndex(frame, tokenizer=model.tokenizer, **options)
    vectors = frame.select(encode_document("text", model=model))["text"]
    points = [
        models.PointStruct(id=row, vector={"text": models.SparseVector(**vector)})
        for row, vector in enumerate(vectors)
    ]
    with closing(QdrantClient(":memory:")) as client:
        client.create_collection(
            "docs", sparse_vectors_config={"text": models.SparseVectorParams()}
        )
        client.upsert("docs", points)
        for query in QUERIES:
            vector = models.SparseVector(
                **pl.select(encode_query(pl.lit(query), model=model)).item()
            )
            hits = client.query_points("docs", vector, using="text", limit=100).points
            hits.sort(
                key=lambda hit: (-round(hit.score, 5), hit.id)
            )  # Qdrant's ties are arbitrary.
            expected = index.search(query, k=100)
            assert [hit.id for hit in hits] == expected["doc"].to_list()
            assert [hit.score for hit in hits] == pytest.approx(expected["score"].to_list(), 1e-5)
            assert bool(hits) == (query != "zebra")


@each_encoder
@pytest.mark.parametrize(
    ("text", "other_text", "index"),
    [
        ("123456789", "00 zebra", 0xCBF43926),  # The check value of the CRC-32 standard.
        ([123456789], [1, 2], 0xCBF43926),
        ("café", "cafe", zlib.crc32(b"caf\xc3\xa9")),
        ([""], ["fox"], 0),
    ],
)
def test_encode_indices_are_the_crc32_under_every_fit(encode, text, other_text, index):
    frame = pl.DataFrame({"text": [text]})
    for training in (frame, pl.DataFrame({"text": [other_text, text]})):
        assert compute_vectors(encode, pt.fit(training), frame) == [{index: 1.0}]


@each_encoder
def test_encode_sums_the_weights_of_colliding_terms(encode):
    frame = make_text_frame(["plumless fox buckeroo plumless", "buckeroo"])
    model = pt.fit(frame, idf=None, norm=None)
    shared = zlib.crc32(b"plumless")
    expected = [{shared: 3.0, zlib.crc32(b"fox"): 1.0}, {shared: 1.0}]
    assert compute_vectors(encode, model, frame) == expected


@each_encoder
def test_encode_omits_zero_weights(encode):
    frame = make_text_frame(["red fox", "red"])
    model = pt.fit(frame, idf="classic")
    assert compute_vectors(encode, model, frame) == [{zlib.crc32(b"fox"): 1.0}, {}]


@each_encoder
@pytest.mark.parametrize("texts", [[], [None], ["", None, "zebra"]])
def test_encode_handles_texts_without_terms(encode, texts):
    vectors = make_text_frame(texts).select(encode("text", model=MODEL))["text"]
    assert vectors.dtype == VECTOR_DTYPE
    empty = {"indices": [], "values": []}
    assert vectors.to_list() == [None if text is None else empty for text in texts]


@each_encoder
@pytest.mark.parametrize("engine", ENGINES)
def test_encode_is_lazy_and_elementwise(encode, engine):
    vector = encode("text", model=MODEL)
    schema = make_unreadable_source(FRAME.schema).select(vector).collect_schema()
    assert schema == {"text": VECTOR_DTYPE}
    query = make_one_shot_source(FRAME).with_columns(vector).filter(pl.col("id") > 50)
    expected = FRAME.with_columns(vector).filter(pl.col("id") > 50)
    assert_frame_equal(query.collect(engine=engine), expected)


@each_encoder
def test_encode_requires_a_model(encode):
    with pytest.raises(TypeError, match=r"`model` must be a pt\.Model, got NoneType"):
        encode("text", model=None)
