"""Files behind URLs, through fsspec, with credentials redacted from every message."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

lazy import fsspec

from polars_tfidf._dependencies import require_extra

type FilePath = Path | Url

_OBJECT_STORES = {"s3", "gs", "abfs", "http"}  # No directories and no rename, but atomic uploads.
_ERRORS = (FileNotFoundError, PermissionError, OSError, ImportError, TypeError, ValueError)
_HTTP_ERRORS = frozendict({401: PermissionError, 403: PermissionError, 404: FileNotFoundError})
# In Azure's URLs, the name before "@" is the container.
_CONTAINER = r"(?:(?<=abfs://)|(?<=abfss://)|(?<=az://)|(?<=wasb://)|(?<=wasbs://))[^/:@]*@"
# The second alternative matches a password that contains a slash. Unlike a port, it is not numeric.
_USERINFO = re.compile(rf"(?<=://)(?!{_CONTAINER})(?:[^/]*|[^/:]*:(?!\d+/)[^@]*)@")
_QUERY = re.compile(r"\?[\w.%-]+=.*")  # A question mark alone is a glob.
_HTTP_QUERY = re.compile(r"(https?://[^?]*)(\?.*)")
_URL_IN_TEXT = re.compile(r"\w+://[^\s'\"]+")
_PUBLIC_OPTIONS = {"endpoint_url", "region_name", "host"}

_POLARS_PREFIX = re.compile(r"^(aws|google|azure_storage|azure)_")
# By object store: each fsspec key, and a pattern of Polars' keys for it, without their prefix.
_POLARS_KEYS = frozendict(
    s3=frozendict(
        {"client_kwargs['region_name']": "(default_)?region"},
        key="access_key_id",
        secret="secret_access_key",
        token="(session_)?token",
        endpoint_url="endpoint(_url)?",
        anon="skip_signature",
        profile="profile",
        requester_pays="request_payer",
    ),
    gs=frozendict(
        token="service_account(_path|_key)?|application_credentials|bearer_token|skip_signature",
        endpoint_url="base_url",
    ),
    az=frozendict(
        account_name="account_name",
        account_key="(account|access|master)_key",
        sas_token="sas_(key|token)",
        client_id="client_id",
        client_secret="client_secret",
        tenant_id="(tenant|authority)_id",
        credential="(bearer_)?token|use_azure_cli|federated_token_file|(msi|identity)_endpoint",
        connection_string="endpoint|use_emulator",
        anon="skip_signature",
    ),
)
_SCHEME_PATTERNS = frozendict(s3="s3a?", gs="gc?s", az="abfss?|az")


@dataclass(frozen=True, repr=False)
class Url:
    """A path on an fsspec filesystem. It prints, compares and fails without credentials."""

    redacted: str
    path: str = field(compare=False)  # The path within the filesystem.
    original: str = field(compare=False)  # With `options`, it opens the filesystem.
    options: Mapping[str, Any] = field(compare=False)
    protocols: frozenset[str] = field(compare=False, default=frozenset())

    @classmethod
    def parse(cls, text: str, options: Mapping[str, Any]) -> FilePath:
        """Resolve the URL `text`. A `file://` URL gives a Path."""
        require_extra("cloud")
        check_key_names(text, options)
        url = cls(redacted := redact_url(text), "", text, dict(options))
        error = ValueError(f"Cannot use the password in {url}. Pass it in `storage_options`.")
        if re.search("[/?#]", "".join(find_passwords(text))):
            raise error
        fs, path = url.call("open", lambda fs, _: fsspec.url_to_fs(text, **options))
        if isinstance(fs, fsspec.get_filesystem_class("file")):
            return Path(path)
        if "://" not in path and find_passwords(f"://{path}"):  # S3 reads it as the bucket name.
            raise error
        if "://" not in path and not re.search("::|://[^/]*@", redacted):  # s3a:// becomes s3://.
            host = redact_url(f"://{fs.storage_options.get('host') or ''}").removeprefix("://")
            redacted = redact_url(fs.unstrip_protocol(host + path))
        protocols = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
        return replace(url, redacted=redacted, path=path, protocols=frozenset(protocols))

    def __repr__(self) -> str:
        return self.redacted

    def __truediv__(self, name: str) -> Url:
        return self._map_path(lambda path: f"{path.removesuffix('/')}/{name}")

    def _map_path(self, function: Callable[[str], str]) -> Url:
        return replace(self, redacted=function(self.redacted), path=function(self.path))

    @property
    def parent(self) -> Url:
        return self._map_path(lambda path: path.rpartition("/")[0])

    @property
    def name(self) -> str:
        return self.redacted.rpartition("/")[2]

    @property
    def is_object_store(self) -> bool:
        return not _OBJECT_STORES.isdisjoint(self.protocols)

    def resolve(self) -> Url:
        return self

    def get_info(self) -> dict[str, Any]:
        """Return fsspec's `info`, or an empty dict if the path does not exist."""
        with suppress(FileNotFoundError):
            return self.call("read", lambda fs, path: dict(fs.info(path)))
        return {}

    def exists(self) -> bool:
        return bool(self.get_info())

    def is_file(self) -> bool:
        info = self.get_info()  # Hadoop marks a directory with an empty object of the same name.
        return info.get("type") == "file" and (info["size"] != 0 or not self.find_files())

    def find_files(self, max_depth: int | None = None) -> dict[str, int | None]:
        """Return the relative path and the size of each file below this directory."""
        infos = self.call("list", lambda fs, path: fs.find(path, maxdepth=max_depth, detail=True))
        prefix = (self / "").path
        # For a file, `find` returns the file itself: without details, and in adlfs as a list.
        return {p.removeprefix(prefix): infos[p]["size"] for p in infos if p.startswith(prefix)}

    def iterdir(self) -> list[Url]:
        return [self / name for name in self.find_files(max_depth=1)]

    def read_bytes(self, start: int | None = None) -> bytes:
        return self.call("read", lambda fs, path: bytes(fs.cat_file(path, start=start)))

    def write_bytes(self, content: bytes) -> None:
        def upload(fs: fsspec.AbstractFileSystem, path: str) -> None:
            request = {}
            if "http" in self.protocols:  # Its `pipe_file` omits these, and mutates `headers`.
                request = fs.kwargs | {"headers": dict(fs.kwargs.get("headers", {}))}
                request["raise_for_status"] = _check_upload_response
            fs.pipe_file(path, content, **request)

        self.call("write", upload)

    def replace(self, target: Url) -> None:
        if self.is_object_store:
            target.call("write", lambda fs, path: fs.cp_file(self.path, path))
            self.unlink(missing_ok=True)
            return
        target.call("write", lambda fs, path: fs.mv(self.path, path))
        if self.exists():  # WebHDFS reports a rejected rename in a result that fsspec ignores.
            raise FileExistsError(f"A rename does not replace {target}. Remove that file first.")

    def unlink(self, missing_ok: bool) -> None:
        with suppress(*[FileNotFoundError] * missing_ok):
            self.call("remove", lambda fs, path: fs.rm_file(path))

    def call[T](self, verb: str, action: Callable[[fsspec.AbstractFileSystem, str], T]) -> T:
        """Return `action(filesystem, path)`. An error is raised again without credentials."""
        try:
            fs, _ = fsspec.url_to_fs(self.original, **self.options)
            fs.invalidate_cache()  # A cached listing would hide a change.
            return action(fs, self.path)
        except Exception as error:
            cause: BaseException = error
            if "http" in self.protocols and isinstance(error, FileNotFoundError):
                cause = error.__cause__ or error  # Its `info` reports any failure as not found.
            base_type = next((base for base in _ERRORS if isinstance(cause, base)), OSError)
            error_type = _HTTP_ERRORS.get(getattr(cause, "status", 0), base_type)
            reason = redact_secrets(f"{type(cause).__name__}: {cause}", self.original, self.options)
        # Outside the handler, the original error does not become this error's context.
        raise error_type(f"Cannot {verb} {self} ({reason}). Check the URL and `storage_options`.")


async def _check_upload_response(response: Any) -> None:
    """Reject a 303 redirect, after which aiohttp sends a GET and reports success."""
    if response.method != "PUT":
        raise OSError("the server answered the upload with a 303 redirect")


def check_key_names(url: str, options: Mapping[str, Any]) -> None:
    """Reject Polars' keys, which gcsfs and adlfs would ignore in favor of ambient credentials."""
    for store, patterns in _POLARS_KEYS.items():
        if not (scheme := re.search(rf"(?:^|::)({_SCHEME_PATTERNS[store]})://", url)):
            continue
        for key in map(str, [*options, *options.get(scheme[1], ())]):  # A chained URL nests them.
            name, prefix_count = _POLARS_PREFIX.subn("", key.lower())
            expected = next((k for k, regex in patterns.items() if re.fullmatch(regex, name)), None)
            if key != expected and (expected or prefix_count):
                hint = f"Use {expected} instead" if expected else "Remove it"
                raise ValueError(f"`storage_options` takes fsspec's keys, got {key!r}. {hint}.")


def redact_url(url: str) -> str:
    """Return `url` without its userinfo and its query, which may contain a signature."""
    return _QUERY.sub("", _HTTP_QUERY.sub(r"\1", _USERINFO.sub("", url)))


def find_passwords(url: str) -> list[str]:
    return [
        password for user in _USERINFO.findall(url) if (password := user[:-1].partition(":")[2])
    ]


def redact_secrets(message: str, url: str, options: Mapping[str, Any]) -> str:
    """Mask the secrets of `url` and `options` in `message`, both verbatim and escaped."""
    secrets = [*_find_url_secrets(url), *_find_option_secrets(options)]
    words = {word for secret in secrets for word in secret.split()}
    forms = {f for w in words for f in (w, quote(w), quote(w, safe=""), unquote(w), repr(w)[1:-1])}
    message = _URL_IN_TEXT.sub(lambda match: redact_url(match[0]), message)
    for form in sorted(forms, key=len, reverse=True):
        template = r"(?<!\w){}(?!\w)" if len(form) < 8 else "{}"  # Short ones occur inside words.
        message = re.sub(template.format(re.escape(form)), "***", message)
    return message


def _find_url_secrets(url: str) -> Iterator[str]:
    for userinfo in _USERINFO.findall(url):
        yield from userinfo[:-1].split(":", 1)
    for query in [*_QUERY.findall(url), *(query for _, query in _HTTP_QUERY.findall(url))]:
        yield from (pair.split("=", 1)[-1] for pair in query[1:].split("&"))


def _find_option_secrets(value: Any, name: Any = None) -> Iterator[str]:
    """Yield all values except known public ones, since each store names its secrets differently."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _find_option_secrets(inner, key)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _find_option_secrets(inner)
    elif name in _PUBLIC_OPTIONS:
        yield from _find_url_secrets(str(value))
    elif not isinstance(value, bool | None):
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)
