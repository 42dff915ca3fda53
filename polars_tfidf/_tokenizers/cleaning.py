"""The tokenizer options `remove` and `replace`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from html import unescape
from html.entities import html5
from typing import Any, ClassVar, Literal

import polars as pl

from polars_tfidf._forks import check_not_forked
from polars_tfidf._tokenizers.base import Tokenizer, bind_once, map_matches, mask_text
from polars_tfidf._tokenizers.character_classes import UNSPACED_SCRIPT
from polars_tfidf._validation import check_choice

type Removable = Literal["html", "urls", "emails", "mentions", "numbers"]

_WORD = rf"[\w--{UNSPACED_SCRIPT}]"
_URL_START = (
    r"(?i:[a-z][a-z0-9+]*://|(?-u:\b)www\.)"
    r"|(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|io|co|ly|gl|be|me)/"
)
# Chinese or Japanese text follows a URL without a space, unless it is a path segment or a value.
_URL_END = rf'\s<>"\u3000-\u303f\uff00-\uff65{UNSPACED_SCRIPT}'
_URL_REST = rf"(?:[/=]{UNSPACED_SCRIPT}+|[^{_URL_END}]*?[^{_URL_END}.,;:!?')\]])*"
_HEX = "[0-9a-fA-F]"
# For each option, in the order of removal: a fast test that a text needs it, and what it removes.
# The capture group is context, which is kept.
_REMOVAL_PATTERNS = frozendict(
    html=("[<&]", ""),
    urls=(r"://|(?i:www)\.|\.[a-z]{2,3}/", f"(?:{_URL_START}){_URL_REST}"),
    emails=("@", rf"(?:mailto:)?{_WORD}[{_WORD}.+'-]*@[{_WORD}-]+(?:\.[{_WORD}-]+)+"),
    mentions=("@", rf"(^|[^{_WORD}])(?:@{_WORD}+(?:[.-]{_WORD}+)*)+"),
    numbers=(
        r"\d|[a-fA-F]{8}",
        rf"(?-u:\b){_HEX}{{8,}}(?:-{_HEX}{{4,}})*(?-u:\b)|0[xX]{_HEX}+|[-+]?\d+(?:[.,:]\d+)*",
    ),
)

# Each is a pass of its own, so that an unclosed one cannot make the search quadratic.
_HIDDEN_HTML = (r"<!--.*?-->", r"<script[\s>].*?</script\s*>", r"<style[\s>].*?</style\s*>")
# Attributes need a value, so that "a<b and c>d" is not a tag.
_ATTRIBUTES = r"""(?:\s[^<>="']*=(?:"[^"]*"|'[^']*'|[^<>])*?)?\s*/?"""
_FORMATTING_TAG = f"</?(?:b|i|u|em|strong|mark|wbr){_ATTRIBUTES}>"
_INLINE_TAG = f"</?(?:a|span|code|font|small|sub|sup|abbr){_ATTRIBUTES}>"
_OTHER_TAG = (
    rf"</?[a-z][a-z0-9:-]*{_ATTRIBUTES}>|<!\[CDATA\[|\]\]>"
    r"|<(?:!doctype|\?xml|input|option|button|select|details|video|audio)\s[^<>]*>"
)
_ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8});"
_WINDOWS_1252 = {code: ord(unescape(f"&#{code};")) for code in range(0x80, 0xA0)}


@dataclass(frozen=True, kw_only=True, repr=False)
class CleaningTokenizer(Tokenizer):
    """The base of the tokenizers that take `remove` and `replace`."""

    removal_separator: ClassVar[str] = " "  # What takes the position of removed text.

    remove: Iterable[Removable] = ()
    replace: Mapping[str, str] | Iterable[tuple[str, str]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_field("remove", _parse_remove(self.remove))
        self._set_field("replace", _parse_replace(self.replace))

    @property
    def has_cleaning(self) -> bool:
        return bool(self.remove or self.replace)

    @property
    def _replacements(self) -> tuple[tuple[str, str], ...]:
        return self.replace if isinstance(self.replace, tuple) else ()

    def preprocess_text(self, text: pl.Expr) -> pl.Expr:
        if names := [name for name in _REMOVAL_PATTERNS if name in set(self.remove)]:
            is_affected = text.str.contains("|".join(_REMOVAL_PATTERNS[name][0] for name in names))
            cleaned = mask_text(is_affected, text)
            for name in names:
                cleaned = _remove_matches(cleaned, name, self.removal_separator)
            text = pl.when(is_affected).then(cleaned).otherwise(text)
        for pattern, replacement in self._replacements:
            text = text.str.replace_all(pattern, replacement)
        return text


def _parse_remove(remove: Any) -> tuple[str, ...]:
    """Return the distinct names in `remove`, in one canonical order."""
    is_collection = isinstance(remove, Iterable) and not isinstance(remove, str)
    names = list(remove) if is_collection else [] if remove is None else [remove]
    for name in names:
        check_choice("remove", name, _REMOVAL_PATTERNS)
    return tuple(sorted(set(names), key=("urls", "emails", "html", "mentions", "numbers").index))


def _parse_replace(replace: Any) -> tuple[tuple[str, str], ...] | None:
    """Return the (pattern, replacement) pairs, which are hashable and keep their order."""
    pairs = replace.items() if isinstance(replace, Mapping) else replace or ()
    pairs = tuple(pairs) if isinstance(pairs, Iterable) else (pairs,)
    for pair in pairs:
        if not (isinstance(pair, tuple | list) and list(map(type, pair)) == [str, str] and pair[0]):
            raise TypeError(f"`replace` must be a dict of regexes and strings, got {replace!r}.")
        check_not_forked()
        try:
            groups = pl.Series([""]).str.extract_groups(pair[0]).struct.fields
        except pl.exceptions.PolarsError as error:
            raise ValueError(
                f"The key {pair[0]!r} of `replace` is not a Polars regex. Escape literal text with "
                f"pl.escape_regex, and use capture groups in place of look-around. {error}"
            ) from None
        _check_group_references(pair[0], pair[1], groups)
    if len(dict(pairs)) < len(pairs):
        raise ValueError(f"`replace` must have each regex once, got {replace!r}.")
    return tuple(dict(pairs).items()) or None


def _check_group_references(pattern: str, replacement: str, groups: list[str]) -> None:
    """Polars expands an unknown group to nothing, and copies Python's backslash syntax as text."""
    known = {*groups, *map(str, range(len(groups) + 1))}
    for match in re.finditer(r"\$\$|\$\{([^}]*)\}|\$(\w+)|\\(?:[1-9]|g<)", replacement, re.ASCII):
        name = match[1] if match[2] is None else match[2]
        is_unknown_group = name is not None and name not in known
        is_python_syntax = bool(groups) and match[0].startswith("\\")
        if is_unknown_group or is_python_syntax:
            raise ValueError(
                f"{match[0]!r} in the `replace` value {replacement!r} is not a capture group of "
                f"{pattern!r}. Write the first group as ${{1}}, and a dollar sign as $$."
            )


def _remove_matches(text: pl.Expr, name: str, separator: str) -> pl.Expr:
    """Replace by `separator` what the `remove` option `name` matches."""
    if name != "html":
        context = "${1}" if name == "mentions" else ""
        return text.str.replace_all(_REMOVAL_PATTERNS[name][1], context + separator)
    replacements = {_FORMATTING_TAG: "", _INLINE_TAG: " ", _OTHER_TAG: separator}
    for pattern, replacement in (dict.fromkeys(_HIDDEN_HTML, separator) | replacements).items():
        text = text.str.replace_all(f"(?is){pattern}", replacement)
    return map_matches(text, _ENTITY, _decode_entity)


def _decode_entity(entity: pl.Expr) -> pl.Expr:
    """Decode a character reference as a browser does. An unknown name stays as it is."""
    is_numeric = entity.str.starts_with("&#")
    digits = mask_text(is_numeric, entity).str.strip_chars("&#;").str.to_lowercase()
    base = pl.when(digits.str.starts_with("x")).then(16).otherwise(10)
    code_point = digits.str.strip_prefix("x").str.to_integer(base=base, strict=False)
    named = entity.replace(*_get_named_entities())
    return (
        pl.when(is_numeric)
        .then(bind_once(code_point.replace(_WINDOWS_1252), _encode_utf8))
        .otherwise(named)
    )


def _encode_utf8(code_point: pl.Expr) -> pl.Expr:
    """Return the character of each code point. Polars has no such function."""
    is_valid = code_point.is_between(1, 0x10FFFF) & ~code_point.is_between(0xD800, 0xDFFF)
    code_point = pl.when(is_valid).then(code_point).otherwise(0xFFFD)
    trailing_count = pl.sum_horizontal(code_point >= limit for limit in (0x80, 0x800, 0x10000))
    prefix = pl.lit(pl.Series([0, 0xC0, 0xE0, 0xF0])).gather(trailing_count)
    trailing = (
        pl.when(trailing_count > i).then(0x80 + code_point // 64**i % 64) for i in (2, 1, 0)
    )
    octets = pl.concat_list(prefix + code_point // 64**trailing_count, *trailing).list.drop_nulls()
    return octets.cast(pl.List(pl.UInt8)).cast(pl.Binary).cast(pl.String)


@cache
def _get_named_entities() -> tuple[pl.Series, pl.Series]:
    return "&" + pl.Series(list(html5)), pl.Series(list(html5.values()))
