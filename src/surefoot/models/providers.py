"""Finds the provider, URL and API key for a model's name."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from surefoot.errors import InputError, OptionError, suggest
from surefoot.files.options import Options
from surefoot.models.billing import Price
from surefoot.models.wire import WIRE_FORMATS, WIRES, Wire
from surefoot.plugins import Load, Plugin
from surefoot.records.secrets import passwords_in, secrets_in

LOCAL = "local"


class ProviderOptions(Options, frozen=True):
    base_url: str | None = None
    key_env: str | None = None
    format: Annotated[str, Meta(extra_json_schema={"enum": list(WIRES)})] | None = None
    retries: Annotated[int, Meta(ge=0, le=20)] = 3
    timeout: Annotated[float, Meta(gt=0)] = 600  # seconds of silence
    prices: dict[str, Price] = field(default_factory=dict)  # by the name of the model


class _Known(Struct, frozen=True):
    base_url: str | None
    key_env: str | None
    format: str = "chat"
    url_variables: tuple[str, ...] = ()
    key_is_optional: bool = False
    other_key_env: str | None = None


_GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai"
KNOWN: dict[str, _Known] = {
    "openai": _Known("https://api.openai.com/v1", "OPENAI_API_KEY", "chat", ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    "anthropic": _Known(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        "messages",
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    ),
    "gemini": _Known(_GEMINI_URL, "GEMINI_API_KEY", other_key_env="GOOGLE_API_KEY"),
    "google": _Known(_GEMINI_URL, "GEMINI_API_KEY", other_key_env="GOOGLE_API_KEY"),
    "openrouter": _Known("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "azure": _Known(None, "AZURE_OPENAI_API_KEY", "chat", ("AZURE_OPENAI_ENDPOINT",)),
    "ollama": _Known("http://127.0.0.1:11434/v1", None, "chat", ("OLLAMA_BASE_URL",)),
    "vllm": _Known("http://127.0.0.1:8000/v1", "VLLM_API_KEY", key_is_optional=True),
}


class Endpoint(Struct, frozen=True):
    provider: str
    base_url: str
    format: str
    key: str | None = None
    key_env: str | None = None
    retries: int = 3
    timeout: float = 600
    slots: int | None = None  # how many requests it serves at once, where we know
    plugin: Plugin | None = None  # translates each call, if the provider has a format of its own

    @property
    def wire(self) -> Wire:
        return WIRES[self.format]

    @property
    def host(self) -> str:
        """Safe to show: without any password in the URL."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    def __repr__(self) -> str:
        return f"Endpoint({self.provider} at {self.host})"


def split_model(name: str) -> tuple[str, str]:
    """`provider/model` or `provider:model`. The model's own name may hold either sign."""
    cut = min((at for sign in "/:" if (at := name.find(sign)) >= 0), default=-1)
    if cut <= 0 or cut == len(name) - 1:
        raise OptionError(f'the model "{name}" names no provider. Write it as provider/model, like openai/gpt-5-mini.')
    return name[:cut], name[cut + 1 :]


def full_name(name: str) -> str:
    return "/".join(split_model(name))


class Providers:
    """Looks up a model's endpoint in the suite's providers, then base-URL variables, then the defaults."""

    def __init__(self, configured: Mapping[str, ProviderOptions], folder: Path, load: Load | None = None) -> None:
        self.configured = configured
        self._load = load
        self._folder = folder
        self.dotenv = _read_dotenv(folder / ".env")

    def variable(self, name: str) -> str | None:
        return (os.environ.get(name) or self.dotenv.get(name) or "").strip() or None

    def endpoint(self, provider: str) -> Endpoint:
        known, options = KNOWN.get(provider), self.configured.get(provider)
        if known is None and options is None:
            choices = suggest(provider, [*self.configured, *KNOWN, LOCAL])
            raise OptionError(f'unknown provider "{provider}". {choices} Others go under "providers".')
        options = options or ProviderOptions()
        stated = self.stated_urls(provider)
        if options.base_url:
            stated = {f"the suite's provider {provider}": options.base_url} | stated
        base_url = agreed_url(stated) or (known and known.base_url)
        if not base_url:
            variable = f", or set {known.url_variables[0]}" if known else ""
            raise OptionError(
                f'the provider "{provider}" has no address. Give it a base_url under "providers"{variable}.'
            )
        # A well-known key follows a well-known name to an address from the suite only when the suite says so.
        key_env = options.key_env or (self._key_env(known) if known and not options.base_url else None)
        format = options.format or (known.format if known else "chat")
        try:
            found = WIRE_FORMATS.find(format, self._load)
        except OptionError as error:
            raise error.under("providers", provider, "format") from None
        format, plugin = ("chat", found) if isinstance(found, Plugin) else (format, None)
        key = self.variable(key_env) if key_env else None
        base_url = _api_root(provider, format, base_url)
        return Endpoint(provider, base_url, format, key, key_env, options.retries, options.timeout, plugin=plugin)

    def _key_env(self, known: _Known) -> str | None:
        found = next((name for name in (known.key_env, known.other_key_env) if name and self.variable(name)), None)
        return found or (None if known.key_is_optional else known.key_env)

    def stated_urls(self, provider: str) -> dict[str, str]:
        """Each base-URL variable that is set for a provider, by where it was found."""
        names = KNOWN[provider].url_variables if provider in KNOWN else ()
        sources: dict[str, Mapping[str, str]] = {"the environment": os.environ, ".env": self.dotenv}
        return {
            f"{name} in {place}": values[name]
            for place, values in sources.items()
            for name in names
            if values.get(name)
        }

    def secrets(self) -> set[str]:
        """Values that must never be stored."""
        found = {*secrets_in(os.environ), *secrets_in(self.dotenv)}
        for options in self.configured.values():
            found.update(passwords_in(options.base_url or ""))
            found.update(values.get(options.key_env or "", "").strip() for values in (os.environ, self.dotenv))
        for path in _dotenv_files(self._folder.resolve()):
            with suppress(InputError, OSError):  # it is the agent's, and need not be one that we can read
                found.update(secrets_in(_read_dotenv(path)))
        return found


def _api_root(provider: str, format: str, url: str) -> str:
    """What a format's path is added to. These providers' own clients take an address that stops short of it."""
    path = urlsplit(url).path
    if provider == "azure" and format != "messages" and path in ("", "/openai"):
        return url.removesuffix("/openai") + "/openai/v1"
    if (format == "messages" and not path.endswith("/v1")) or (provider in ("ollama", "vllm") and not path):
        return url + "/v1"
    return url


def require_key(endpoint: Endpoint) -> None:
    if endpoint.key_env and not endpoint.key:
        raise OptionError(
            f"{endpoint.key_env} is not set, and the provider {endpoint.provider} needs it. "
            "Export it, or put it in a .env file beside the suite."
        )
    if endpoint.key and not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise OptionError(f"{endpoint.key_env} holds a line break or another character that no key has. Set it again.")


def agreed_url(stated: Mapping[str, str]) -> str | None:
    """The one address that all sources give. A key must never reach a provider that it was not meant for."""
    urls = {source: url.strip().rstrip("/") for source, url in stated.items()}
    for source, url in urls.items():
        if not is_url(url):
            raise OptionError(f"{source} is not an address. Write it like https://host/v1 or http://host:8000/v1.")
    if len({url.removesuffix("/v1").removesuffix("/openai") for url in urls.values()}) > 1:
        listed = "; ".join(f"{source} says {without_password(url)}" for source, url in urls.items())
        raise OptionError(f"it is unclear where model calls should go: {listed}. Remove one, or make them agree.")
    return next(iter(urls.values()), None)


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def _dotenv_files(folder: Path) -> list[Path]:
    """Those that an agent may load for itself."""
    near = [path for form in (".env.*", "*.env", "*/.env") for path in folder.glob(form)]
    near = [path for path in near if path.suffix not in (".example", ".sample", ".template")]
    return [*near, *(place / ".env" for place in (*folder.parents, Path()))]


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from io import StringIO

    from dotenv import dotenv_values

    from surefoot.files.text import read_text

    try:
        text = read_text(path, note=lambda text: None)  # the note shows a word, which here could be a password
        return {name: value for name, value in dotenv_values(stream=StringIO(text)).items() if value}
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
