"""A Parquet file with a JSON header and a checksum. `docs/file-formats.md` describes it."""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_tfidf._io.paths import FileSource, FileTarget, StorageOptions, read_bytes, write_bytes

_METADATA_KEY = "polars_tfidf"
_HEADER_START = re.compile(rb"polars_tfidf\x18.{1,5}\{", re.DOTALL)  # In the footer's encoding.
_VERSION = re.compile(rb'"format_version": ?(\d{1,9})')
_CHECKSUM_KEY = b'"sha256": "'
_PLACEHOLDER = "0" * 64


@dataclass(frozen=True)
class FileFormat:
    """The format of a saved object, such as a model."""

    kind: str  # Stored in the header.
    class_name: str  # The class that saves and loads it.
    version: int  # The version that is written, and the newest that is read.

    def save(
        self,
        table: pl.DataFrame,
        header: Mapping[str, Any],
        target: FileTarget,
        storage_options: StorageOptions = None,
    ) -> None:
        """Write `table` and `header` to `target`."""
        # These fields come last, so that a search from the end finds them before any user text.
        fields = dict(header, kind=self.kind, format_version=self.version, sha256=_PLACEHOLDER)
        buffer = io.BytesIO()
        table.write_parquet(buffer, metadata={_METADATA_KEY: json.dumps(fields)})
        offset, checksum = _compute_checksum(buffer.getvalue())
        buffer.seek(offset)
        buffer.write(checksum)
        write_bytes(buffer.getvalue(), target, storage_options)

    def load(
        self, source: FileSource, storage_options: StorageOptions = None
    ) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Return the table and the header. Corrupt bytes never reach Polars, which could abort."""
        content, name = read_bytes(source, storage_options)
        hint = f"Restore it, or pass a file from {self.class_name}.save."
        if not content.endswith(b"PAR1"):
            raise ValueError(f"{name} is damaged by truncation, or is not Parquet. {hint}")
        footer = content[-8 - int.from_bytes(content[-8:-4], "little") :]
        if not (_HEADER_START.search(footer) and (versions := _VERSION.findall(footer))):
            raise ValueError(f"{name} is Parquet, but not a {self.kind}. {hint}")
        offset, checksum = _compute_checksum(content)
        if not content.startswith(checksum, offset):
            self._check_version(name, int(versions[-1]))  # A later format may use another checksum.
            raise ValueError(f"{name} is damaged or modified: its checksum is wrong. {hint}")
        header = json.loads(pl.read_parquet_metadata(content)[_METADATA_KEY])
        if (kind := header.get("kind", "model")) != self.kind:  # Early models store no kind.
            raise ValueError(f"{name} holds a {kind}, not a {self.kind}. Use the matching `load`.")
        self._check_version(name, header["format_version"])
        return pl.read_parquet(content), header

    def _check_version(self, name: str, version: int) -> None:
        if version > self.version:
            raise ValueError(
                f"{name} has format version {version}, but this release reads versions up to "
                f"{self.version}. Upgrade polars_tfidf."
            )


def _compute_checksum(content: bytes) -> tuple[int, bytes]:
    """Return the checksum's offset and value: the file's hash, with zeros at that offset."""
    offset = content.rfind(_CHECKSUM_KEY) + len(_CHECKSUM_KEY)
    view = memoryview(content)
    digest = hashlib.sha256(view[:offset])
    digest.update(_PLACEHOLDER.encode())
    digest.update(view[offset + len(_PLACEHOLDER) :])
    return offset, digest.hexdigest().encode()
