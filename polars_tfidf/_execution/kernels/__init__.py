"""The dispatch from a tokenizer's class to its kernel."""

from functools import lru_cache
from typing import Any

from polars_tfidf._execution.kernels.base import Kernel
from polars_tfidf._execution.kernels.chars import CharKernel
from polars_tfidf._execution.kernels.words import WordKernel
from polars_tfidf._tokenizers import Chars, Tokenizer, Words

_KERNELS: frozendict[type, type[Kernel[Any]]] = frozendict({Words: WordKernel, Chars: CharKernel})


@lru_cache(64)
def get_kernel(tokenizer: Tokenizer) -> Kernel[Any]:
    """Return the kernel for the exact class of `tokenizer`, or else the generic one."""
    return _KERNELS.get(type(tokenizer), Kernel)(tokenizer)
