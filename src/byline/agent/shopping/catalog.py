"""Searching stores. Each one's order is kept, and nothing is ranked."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from byline.agent.shopping.stores import Shopper, StoreRef
from byline.agent.shopping.ucp.errors import NoUcp, Unsupported
from byline.agent.shopping.ucp.model import Product, Variant
from byline.agent.shopping_details import ProductCard, StoreResults, VariantCard
from byline.core.errors import BylineError

USE_THE_BROWSER = "Use the browser for it, and leave paying to the user."
_ADVICE: dict[type, str] = {
    NoUcp: USE_THE_BROWSER,
    Unsupported: "`checkout` may still work, with an item's id from the user or the store's pages.",
}

_LONGEST_DESCRIPTION = 5000  # Cards are kept in the transcript.
_SECONDS = 20.0  # For one store, so that a slow one does not hold up the rest for long.


@dataclass(frozen=True)
class ProductQuery:
    """What to look for."""

    words: str
    currency: str
    max_price: int | None = None
    cursor: str | None = None


async def search(
    shopper: Shopper, stores: Sequence[StoreRef], query: ProductQuery
) -> tuple[StoreResults, ...]:
    return tuple(await asyncio.gather(*(_search_one(shopper, it, query) for it in stores)))


async def look_up(shopper: Shopper, store: StoreRef, ids: Sequence[str]) -> StoreResults:
    async with shopper.connect(store) as client:
        cards = tuple(map(_card, await client.lookup(ids)))
    return shopper.redactor.without_tokens(StoreResults(store.name, store.origin, cards))


async def _search_one(shopper: Shopper, store: StoreRef, query: ProductQuery) -> StoreResults:
    results = StoreResults(store.name, store.origin)
    try:
        async with asyncio.timeout(_SECONDS), shopper.connect(store) as client:
            page = await client.search(
                query.words, max_price=query.max_price, currency=query.currency, cursor=query.cursor
            )
    except TimeoutError:
        return replace(results, error=f"It did not answer in {_SECONDS:g} seconds.")
    except BylineError as error:
        results = replace(results, error=f"{error} {_ADVICE.get(type(error), '')}".rstrip())
    else:
        cards = tuple(_card(it) for it in page.products if _is_within(it, query))
        results = replace(results, products=cards, cursor=page.cursor or "")
    return shopper.redactor.without_tokens(results)


def _is_within(product: Product, query: ProductQuery) -> bool:
    """A store may ignore the limit. Prices in another currency are left for the model to judge."""
    if query.max_price is None or not product.variants:
        return True
    most = query.max_price
    return any(it.currency != query.currency or it.price <= most for it in product.variants)


def _card(product: Product) -> ProductCard:
    pictures = [*product.pictures, *(url for it in product.variants for url in it.pictures)]
    variants = tuple(map(_variant, product.variants))
    picture = pictures[0] if pictures else ""
    return ProductCard(
        product.id,
        product.title,
        product.description[:_LONGEST_DESCRIPTION],
        product.url,
        picture,
        variants,
    )


def _variant(variant: Variant) -> VariantCard:
    options = (f"{name}: {value}" for name, value in variant.options if value not in variant.title)
    title = ", ".join(filter(None, [variant.title, *options]))
    return VariantCard(variant.id, title, variant.price, variant.currency, variant.available)
