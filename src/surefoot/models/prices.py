"""What a call costs: the suite's prices, else what OpenRouter reports, else the genai-prices list, else unknown."""

import re
import time
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from surefoot.models.billing import NO_EXTRAS, Extras, Price, read_extras
from surefoot.models.providers import LOCAL, Providers, full_name
from surefoot.models.wire import Json
from surefoot.records import Usage

__all__ = ["Bill", "Price", "Prices", "unknown_price"]

_LISTED_AS = {"gemini": "google", "xai": "x-ai", "moonshot": "moonshotai", "bedrock": "aws"}
_PRICED_BY_SUFFIX = ("ollama", "openrouter")  # such as ":cloud" or ":free", which a reply may leave out
_ALWAYS_SEARCHES = re.compile(r"gpt-.*-search-(preview|api)")  # for a fee, which no reply reports
_BAND = 8192  # tokens


class Bill(NamedTuple):
    dollars: float = 0.0
    whole: bool = False  # otherwise `dollars` is only the part that is known


class Prices:
    def __init__(self, stated: Mapping[str, Price], providers: Providers | None = None) -> None:
        self._providers = providers
        self._stated = {
            f"{name}/{model}": price
            for name, options in (providers.configured if providers else {}).items()
            for model, price in options.prices.items()
        } | {full_name(name): price for name, price in stated.items()}
        self._rates: dict[tuple[str, str], tuple[float, float] | None] = {}

    def rates(self, provider: str, model: str) -> tuple[float, float] | None:
        """Dollars for one input token and for one output token, in a small call. None if no price is known."""
        if (provider, model) not in self._rates:
            sent = self._look_up(provider, model, Usage(1, 1000, 0), NO_EXTRAS)
            made = self._look_up(provider, model, Usage(1, 0, 1000), NO_EXTRAS)
            known = sent.whole and made.whole
            self._rates[provider, model] = (sent.dollars / 1000, made.dollars / 1000) if known else None
        return self._rates[provider, model]

    def cost(self, provider: str, model: str, usage: Usage) -> float | None:
        """What the tokens of one call cost, at standard rates."""
        bill = self.bill(provider, model, usage, {})
        return bill.dollars if bill.whole else None

    def bill(self, provider: str, model: str, usage: Usage, reply: Json) -> Bill:
        """What one call cost, given all that its reply reports."""
        extras, stated = read_extras(reply), f"{provider}/{model}" in self._stated
        if provider == "openrouter" and extras.reported is not None and not stated:
            return Bill(extras.reported, True)
        names = [model]
        if isinstance(answered := reply.get("model"), str) and provider not in _PRICED_BY_SUFFIX:
            # An alias, or Azure's name for a deployment, may be that of one model and serve another.
            names = [model, answered] if stated else [answered, model]
        if reply and not extras.web_searches and any(map(_ALWAYS_SEARCHES.search, names)):
            extras = replace(extras, web_searches=1)
        priced = next((name for name in names if self.rates(provider, name)), None)
        return Bill() if priced is None else self._look_up(provider, priced, usage, extras)

    def _look_up(self, provider: str, model: str, usage: Usage, extras: Extras) -> Bill:
        if price := self._stated.get(f"{provider}/{model}"):
            left_out = extras.unlisted or extras.file_searches or (extras.web_searches and price.web_search is None)
            return Bill(price.of(usage, extras), not left_out)
        if provider == LOCAL or (provider == "ollama" and self._ollama_runs_here(model)):
            return Bill(0.0, True)
        if extras == NO_EXTRAS and (
            flat := _flat_price(provider, model, (usage.input_tokens or 0) // _BAND, time.time() // 600)
        ):
            return Bill(flat.of(usage, extras), True)
        dollars = _listed(provider, model, usage, extras)
        if dollars is None:
            return Bill()

        # The list passes over what it has no price for, so whatever makes no difference was not priced.
        def ignored(**without: object) -> bool:
            return dollars == _listed(provider, model, usage, replace(extras, **without))

        if any(ignored(terms={k: v for k, v in extras.terms.items() if k != term}) for term in extras.terms):
            return Bill()
        missed = (extras.web_searches and ignored(web_searches=0)) or (
            extras.file_searches and ignored(file_searches=0)
        )
        return Bill(dollars, not (missed or extras.unlisted))

    def _ollama_runs_here(self, model: str) -> bool:
        if self._providers is None or model.endswith(("-cloud", ":cloud")):  # a local server passes these on
            return False
        return urlsplit(self._providers.endpoint("ollama").base_url).hostname in ("127.0.0.1", "localhost", "::1")


@lru_cache(maxsize=256)
def _flat_price(provider: str, model: str, band: int, period: float) -> Price | None:
    """The list's rates for prompts in one band of sizes, if they are the same at both its ends.

    Asking the list takes as long as all the rest of a call. Its rates can change with a prompt's size and the hour.
    """

    def rates(size: int) -> list[float] | None:
        probes = [
            Usage(1, size, 0),
            Usage(1, size, size),
            Usage(1, size, 0, None, size),
            Usage(1, size, 0, None, 0, size),
        ]
        costs = [cost for usage in probes if (cost := _listed(provider, model, usage, NO_EXTRAS)) is not None]
        if len(costs) < len(probes):
            return None
        costs[1] -= costs[0]
        return [round(cost / size * 1e6, 9) for cost in costs]

    found = rates(max(1, band * _BAND))
    if found is None or found != rates((band + 1) * _BAND - 1):
        return None
    return Price(input=found[0], output=found[1], cached_input=found[2], cache_write=found[3])


def _listed(provider: str, model: str, usage: Usage, extras: Extras) -> float | None:
    import genai_prices

    listed_as = _LISTED_AS.get(provider, provider)
    try:
        counts = genai_prices.Usage(
            input_tokens=max(usage.input_tokens or 0, usage.cached_tokens + usage.cache_write_tokens),
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens or None,
            cache_write_tokens=usage.cache_write_tokens or None,
            cache_write_1h_tokens=extras.hour_writes or None,
            input_audio_tokens=extras.input_audio or None,
            output_audio_tokens=extras.output_audio or None,
            web_searches=extras.web_searches or None,
            storage_searches=extras.file_searches or None,
        )
        with warnings.catch_warnings(action="ignore"):
            name = model.removeprefix("models/")  # as Gemini lists them
            found = genai_prices.calc_price(counts, name, provider_id=listed_as, price_context=extras.terms or None)
    except (LookupError, ValueError):
        return None
    rates = found.model_price
    if rates.output_image_mtok or (rates.input_mtok is None and any(vars(rates).values())):
        return None  # it is billed by what we do not count, such as images or hours of sound
    # The list also matches loosely, and would give a provider called "not-openai" OpenAI's prices.
    return float(found.total_price) if found.provider.id == listed_as else None


def unknown_price(model: str) -> str:
    return (
        f"No price is known for {model}, so its cost is unknown and no dollar budget or cost limit can cover it. "
        f'Add this to the suite, in dollars a million tokens: prices: {{"{model}": {{input: ..., output: ...}}}}'
    )
