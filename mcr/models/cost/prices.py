"""What tokens cost: by mcr.toml, or else by the data that genai-prices ships with."""

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from mcr.models.models import Model
from mcr.records.reviews import Usage
from mcr.settings.calls import CallSettings, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

BATCH_SHARE = 0.5


def cost_of(usage: Usage, model: Model, settings: CallSettings) -> float | None:
    """US dollars, or None where the price is unknown. Request and answer files are priced as a batch's."""
    if price := settings.prices.get(model.spec) or settings.prices.get(model.name):
        cost: float | None = _own_cost(usage, price)
    else:
        cost = _listed_cost(usage, model)
    in_batches = settings.batch or settings.write_requests or settings.read_answers
    return cost * BATCH_SHARE if cost and in_batches else cost


def _own_cost(usage: Usage, price: Price) -> float:
    parts = (
        (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, price.input),
        (usage.cached_tokens, price.cached_input),
        (usage.cache_write_tokens, price.cache_write),
        (usage.output_tokens, price.output),
    )
    return sum(tokens * (price.input if rate is None else rate) for tokens, rate in parts) / 1e6


def _listed_cost(usage: Usage, model: Model) -> float | None:
    import genai_prices

    price = _listed_price(model.provider, model.name, model.base_url, str(model.params.get("service_tier", "default")))
    if price is None:
        return None
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    return float(price.calc_price(counts)["total_price"]) or None  # A model can be listed without a price.


@cache
def _listed_price(provider: str, name: str, base_url: str, service_tier: str) -> "ModelPrice | None":
    """A provider's model at an unknown server is taken to be behind a gateway to that provider."""
    from genai_prices import Usage, calc_price

    with suppress(LookupError):
        return calc_price(
            Usage(), name, provider_api_url=base_url, price_context={"service_tier": service_tier}
        ).model_price
    with suppress(LookupError):
        return calc_price(Usage(), name, provider_id=provider, price_context={"service_tier": service_tier}).model_price
    return None
