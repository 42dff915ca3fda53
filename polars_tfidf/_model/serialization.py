"""The model file, with its `ModelConfig` as JSON. `docs/file-formats.md` describes the format."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_tfidf._columns import HAS_TERM
from polars_tfidf._input.corpus import parse_text_columns
from polars_tfidf._input.terms import find_impossible_terms
from polars_tfidf._io.container import FileFormat
from polars_tfidf._io.paths import FileSource, FileTarget, StorageOptions
from polars_tfidf._model.state import ModelConfig, ModelState
from polars_tfidf._tokenizers import Chars, Phrases, Tokens, Words
from polars_tfidf._weighting.config import WeightingConfig
from polars_tfidf._weighting.formulas import BM25, Pivoted

_MODEL_FORMAT = FileFormat("model", "Model", version=3)

# The names that files contain: each class's `kind`, and its fields. They never change. A renamed
# attribute must be mapped to its stored name in `_serialize_value` and `_deserialize_value`.
_COMMON_FIELDS = "ngram_range remove replace fold unicode_version"
_TEXT_FIELDS = f"{_COMMON_FIELDS} lowercase strip_accents sklearn_exact text_rules"
_STEM_FIELDS = "stop_words stemmer stemmer_version"
_STORED_CLASSES = frozendict[str, tuple[type[Any], str]](
    Words=(Words, f"{_TEXT_FIELDS} pattern cjk_pairs min_length split_identifiers {_STEM_FIELDS}"),
    Chars=(Chars, f"{_TEXT_FIELDS} within_words strip_punctuation"),
    Phrases=(Phrases, f"{_COMMON_FIELDS} max_words {_STEM_FIELDS} phrase_rules"),
    Tokens=(Tokens, "ngram_range stop_words"),
    BM25=(BM25, "k1 b"),
    Pivoted=(Pivoted, "slope pivot"),
)
# The values of fields that earlier formats lack, where they are not today's defaults.
_IMPLIED_FIELDS = frozendict(Phrases={"phrase_rules": 1, "remove": ()})
_STORED_OPTIONS = ("tf", "idf", "norm", "log_base", "min_df", "max_df", "max_features")


def save_model(state: ModelState, target: FileTarget, storage_options: StorageOptions) -> None:
    header = {"settings": serialize_config(state.config)}
    _MODEL_FORMAT.save(state.table_with_empty_groups, header, target, storage_options)


def load_model(source: FileSource, storage_options: StorageOptions) -> ModelState:
    table, header = _MODEL_FORMAT.load(source, storage_options)
    deserialize = _deserialize_format_1 if header["format_version"] == 1 else deserialize_config
    terms = table.filter(HAS_TERM)
    config = deserialize(header["settings"], terms["term"])
    return ModelState(terms, config, table.filter(~HAS_TERM))


def serialize_config(config: ModelConfig) -> dict[str, Any]:
    """Return `config` as JSON values. A fixed vocabulary is recorded only as a flag."""
    text = config.text
    weighting = config.weighting
    if text is not None and any(isinstance(part, pl.Expr) for part, _ in parse_text_columns(text)):
        text = None
    return {
        "text": text,
        "doc": config.doc,
        "by": config.by,
        "tokenizer": _serialize_value(config.tokenizer),
        "lists_as_given": config.lists_as_given,
        "n_docs": config.n_docs,
        "fixed_vocabulary": weighting.vocabulary is not None,
        "options": {name: _serialize_value(getattr(weighting, name)) for name in _STORED_OPTIONS},
    }


def deserialize_config(stored: Mapping[str, Any], terms: pl.Series) -> ModelConfig:
    """Invert `serialize_config`. A fixed vocabulary is restored from the distinct `terms`."""
    options = {name: _deserialize_value(value) for name, value in stored["options"].items()}
    weighting = WeightingConfig.from_options(options)
    if stored["fixed_vocabulary"]:
        weighting = replace(weighting, vocabulary=terms.unique(maintain_order=True).alias("term"))
    doc = stored["doc"] and tuple(stored["doc"])
    tokenizer = _deserialize_value(stored["tokenizer"])
    config = ModelConfig(stored["text"], doc, tuple(stored["by"]), tokenizer, weighting)
    return replace(config, lists_as_given=stored["lists_as_given"], n_docs=stored["n_docs"])


def _deserialize_format_1(stored: dict[str, Any], terms: pl.Series) -> ModelConfig:
    """Format 1 implies `text_rules=1`. No tokenizer means `Words`, or `Tokens` for lists."""
    stored = stored | {"lists_as_given": False, "n_docs": None, "fixed_vocabulary": False}
    if stored["tokenizer"] is None:
        words = Words(text_rules=1)
        tokenizer = words if find_impossible_terms(terms, words).is_empty() else Tokens()
        return replace(deserialize_config(stored, terms), tokenizer=tokenizer, lists_as_given=True)
    stored["tokenizer"]["text_rules"] = 1
    return deserialize_config(stored, terms)


def _serialize_value(value: Any) -> Any:
    for kind, (stored_class, field_names) in _STORED_CLASSES.items():
        if type(value) is stored_class:
            stored = {name: _serialize_value(getattr(value, name)) for name in field_names.split()}
            return {"kind": kind, **stored}
    if is_dataclass(value):  # A subclass would load as its base class, and give other terms.
        raise TypeError(f"Cannot save {value!r}: only the built-in classes have a stored form.")
    if isinstance(value, tuple | list):
        return list(map(_serialize_value, value))
    return value.item() if isinstance(value, np.generic) else value


def _deserialize_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value["kind"] not in _STORED_CLASSES:
        raise ValueError(
            f"The file uses {value['kind']!r}, which is unknown. Upgrade polars_tfidf."
        )
    stored_class, field_names = _STORED_CLASSES[value["kind"]]
    value = _IMPLIED_FIELDS.get(value["kind"], {}) | value
    return stored_class(**{name: value[name] for name in field_names.split() if name in value})
