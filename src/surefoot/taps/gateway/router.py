"""Where an agent's own calls go on to, and with which key.

They go where the agent would have sent them, unless the suite or `--model` says otherwise.
A key must never reach a provider that it was not meant for, so what is unclear is refused.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from surefoot.errors import InputError, OptionError
from surefoot.models.client import ModelClient
from surefoot.models.providers import KNOWN, LOCAL, Endpoint, Providers, agreed_url, require_key, split_model

PLACEHOLDER_KEY = "surefoot-placeholder"


class _Client(NamedTuple):
    """A kind of SDK: the variables that it reads, and the family of formats that it speaks."""

    family: str
    suffix: str
    key_variable: str
    only_if_set: bool = False


CLIENTS = {
    "openai": _Client("openai", "/v1", "OPENAI_API_KEY"),
    "anthropic": _Client("anthropic", "", "ANTHROPIC_API_KEY"),
    "azure": _Client("openai", "", "AZURE_OPENAI_API_KEY", only_if_set=True),  # some libraries switch to Azure on it
}


class Route(NamedTuple):
    endpoint: Endpoint
    keeps_key: bool  # otherwise the client's key is taken out, and the endpoint's put in
    model: str | None = None  # written into each request


class Router:
    def __init__(
        self,
        model_client: ModelClient,
        model: str | None,
        *,
        forced: bool,
        ours: Sequence[str] = (),
        homes: Sequence[Path] = (),
    ) -> None:
        """`model` is the suite's, `forced` if it came from `--model`. `ours` are the models that only Surefoot calls.

        `homes` are the other folders from which the agent may load a `.env`.
        """
        self.model_client = model_client
        self._providers = model_client.providers
        self._model = model
        self._provider = split_model(model)[0] if model else None
        self._is_local = self._provider == LOCAL and LOCAL not in self._providers.configured
        self._forced = forced or self._is_local
        self._ours = {split_model(name)[0] for name in ours}
        self._homes = homes
        self._routes: dict[tuple[str, str | None], Route] = {}
        self._others: dict[str, Router] = {}
        # By name in the gateway's path: the kind of client, and where its calls go.
        self._adopted: dict[str, tuple[str, Endpoint]] = {}

    def forcing(self, model: str | None) -> "Router":
        """As if `--model` had named this one."""
        if model is not None and model not in self._others:
            self._others[model] = Router(self.model_client, model, forced=True, homes=self._homes)
            self._others[model]._adopted = self._adopted
        return self if model is None else self._others[model]

    def check(self) -> None:
        for name in CLIENTS:
            if self._providers.stated_urls(name) and not self._forced:
                self._providers.endpoint(name)

    def knows(self, name: str) -> bool:
        return name in CLIENTS or name in self._providers.configured or name in self._adopted

    def path_for(self, kind: str, base_url: str) -> str:
        """The gateway's path for a client that was built before the run. An address that it was given still holds."""
        known, url, suffix = KNOWN[kind], base_url.rstrip("/"), CLIENTS[kind].suffix
        root = url if suffix else f"{url}/v1"  # Anthropic's clients add it
        usual = os.environ.get(known.url_variables[0], "").rstrip("/") or known.base_url
        if usual in (url, root):
            return kind + suffix
        listed = (
            name for name, own in self._providers.configured.items() if (own.base_url or "").rstrip("/") in (url, root)
        )
        endpoint = Endpoint(provider := next(listed, kind), root, known.format)
        if options := self._providers.configured.get(provider):
            endpoint = replace(endpoint, retries=options.retries, timeout=options.timeout)
        name = f"client-{len(self._adopted)}"
        self._adopted[name] = kind, endpoint if options else by_host(endpoint)
        return name + suffix

    def variables(self, url: str) -> dict[str, str]:
        bypassed = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
        variables = {"no_proxy": bypassed, "NO_PROXY": bypassed} if _uses_proxy() else {}
        for name, client in CLIENTS.items():
            if client.only_if_set and not self._providers.stated_urls(name):
                continue
            variables |= dict.fromkeys(KNOWN[name].url_variables, f"{url}/{name}{client.suffix}")
            chosen = self._chosen(name)
            unneeded = self.model_client.offline or chosen != name or name in self._providers.configured
            if unneeded and not self._has_key(client.key_variable):
                variables[client.key_variable] = PLACEHOLDER_KEY  # SDKs will not start without one
        return variables

    def destinations(self) -> list[str]:
        """Where calls would go, for the plan. Only clients that have a key are likely to make any."""
        places = []
        for name, client in CLIENTS.items():
            chosen = self._chosen(name)
            in_use = self._providers.variable(client.key_variable) or self._providers.stated_urls(name)
            if chosen != self._provider and (in_use or chosen in self._providers.configured):
                try:
                    places.append(f"{chosen} at {self._providers.endpoint(chosen).host}")
                except OptionError:
                    continue  # said in full if the agent turns out to use it
        if not self._forced:
            places += [f"{endpoint.provider} at {endpoint.host}" for _, endpoint in self._adopted.values()]
        return list(dict.fromkeys(places))

    def route(self, name: str, key: str | None) -> Route:
        """For a call by this kind of client, with this key. Raises InputError if there is no sound way."""
        if (name, key) not in self._routes:
            self._routes[name, key] = self._find(name, key)
        return self._routes[name, key]

    def _chosen(self, name: str) -> str:
        """The provider that a kind of client's calls go to."""
        configured = self._providers.configured
        if self._provider and self._forced:
            return self._provider
        if name in configured or name not in CLIENTS or CLIENTS[name].only_if_set:
            return name
        fitting = [
            provider
            for provider in {*configured, self._provider}
            if provider and self._family(provider) == CLIENTS[name].family
        ]
        if self._provider in fitting:
            return str(self._provider)
        fitting = [provider for provider in fitting if provider not in self._ours]
        return fitting[0] if len(fitting) == 1 else name

    def _family(self, provider: str) -> str | None:
        try:
            return self._providers.endpoint(provider).wire.family
        except OptionError:
            return None

    def _find(self, name: str, key: str | None) -> Route:
        if name in self._adopted:
            kind, endpoint = self._adopted[name]
            # Its key was meant for its own address, so --model gets the key of that model's provider.
            return self._find(kind, None) if self._forced else Route(endpoint, keeps_key=True)
        chosen = self._chosen(name)
        if self._forced and self._model:
            endpoint, model = self.model_client.start(self._model)
            if not self._is_local and endpoint.wire.family != (
                CLIENTS[name].family if name in CLIENTS else self._family(name)
            ):
                raise InputError(
                    f"--model {self._model} cannot be applied: the agent calls {name}, in a format that {chosen} does "
                    "not speak, and Surefoot does not translate. Name a model of a provider that does."
                )
            return self._keyed(endpoint, name, key)._replace(model=model)
        endpoint = self._providers.endpoint(chosen)
        if chosen != name:
            agreed_url({f"the suite's provider {chosen}": endpoint.base_url} | self._providers.stated_urls(name))
            return self._keyed(endpoint, name, key)
        route = self._keyed(self._from_other_dotenv(endpoint, key), name, key)
        return route if name in self._providers.configured else route._replace(endpoint=by_host(route.endpoint))

    def _keyed(self, endpoint: Endpoint, name: str, key: str | None) -> Route:
        """The agent's key goes only to the provider that its client is for, and only if the suite names no other."""
        options = self._providers.configured.get(endpoint.provider)
        if endpoint.provider == name and not (options and options.key_env):
            if key not in (None, PLACEHOLDER_KEY):
                return Route(endpoint, keeps_key=True)
            own = self._providers.variable(CLIENTS[name].key_variable) if name in CLIENTS and key else None
            return Route(replace(endpoint, key=endpoint.key or own), keeps_key=False)
        require_key(endpoint)
        return Route(endpoint, keeps_key=False)

    def _other_dotenvs(self) -> Iterator[tuple[Path, Providers]]:
        for folder in dict.fromkeys(place for home in self._homes for place in (home, *home.parents)):
            if (
                os.access(folder / ".env", os.R_OK)
                and (other := Providers({}, folder)).dotenv != self._providers.dotenv
            ):
                yield folder, other

    def _has_key(self, variable: str) -> bool:
        return bool(self._providers.variable(variable)) or variable in self._other_variables

    @cached_property
    def _other_variables(self) -> set[str]:
        return {name for _, other in self._other_dotenvs() for name in other.dotenv}

    def _from_other_dotenv(self, endpoint: Endpoint, key: str | None) -> Endpoint:
        """A key from a `.env` that is not beside the suite goes to the address in that same file."""
        name = endpoint.provider
        for folder, other in self._other_dotenvs():
            if key in other.dotenv.values() and other.stated_urls(name):
                options = self._providers.configured.get(name)
                suites = {f"the suite's provider {name}": options.base_url} if options and options.base_url else {}
                agreed_url(suites | self._providers.stated_urls(name) | _located(other.stated_urls(name), folder))
                return endpoint if suites else replace(endpoint, base_url=other.endpoint(name).base_url)
        return endpoint


def _located(urls: Mapping[str, str], folder: Path) -> dict[str, str]:
    return {source.replace(".env", str(folder / ".env")): url for source, url in urls.items()}


def by_host(endpoint: Endpoint) -> Endpoint:
    """An OpenAI client that points at OpenRouter, say, pays OpenRouter's prices."""
    for name, known in KNOWN.items():
        if known.base_url and known.base_url.startswith("https") and urlsplit(known.base_url).netloc == endpoint.host:
            return replace(endpoint, provider=name)
    return endpoint


def _uses_proxy() -> bool:
    return any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ)
