"""Tokenizers as reference expressions. `_execution` has faster equivalents."""

from polars_tfidf._tokenizers.base import Tokenizer
from polars_tfidf._tokenizers.chars import Chars
from polars_tfidf._tokenizers.phrases import Phrases
from polars_tfidf._tokenizers.tokens import Tokens
from polars_tfidf._tokenizers.words import Words

__all__ = ["Chars", "Phrases", "Tokenizer", "Tokens", "Words"]
