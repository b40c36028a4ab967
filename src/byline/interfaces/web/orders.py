"""What the agent has bought, and the pictures of what it found."""

from aiohttp import web

from byline.agent.accounts.link import Link
from byline.agent.entries import ToolFinished
from byline.agent.session import load_entries
from byline.agent.shopping.orders import OrderRecord, find_order, list_orders
from byline.core.config.shopping import host_and_port
from byline.core.errors import NotFound
from byline.interfaces.web.pages import (
    MANAGER,
    async_page,
    database_of,
    go_to,
    page,
    posted,
    reads,
    session_of,
)
from byline.interfaces.web.product_pictures import fetch_picture, picture_addresses
from byline.interfaces.web.shopping import shopper_for

routes = web.RouteTableDef()

_PLACE = "{place:[0-9]{1,6}}"


@routes.get("/orders")
@reads
def orders_page(request: web.Request) -> web.Response:
    return page(request, "orders.html", orders=list_orders(database_of(request), True))


@routes.get("/orders/{order}")
async def order_page(request: web.Request) -> web.Response:
    return await async_page(request, "order.html", order=await _order(request), asked=False)


@routes.post("/orders/{order}/follow")
async def ask_the_store(request: web.Request) -> web.Response:
    from byline.agent.shopping.settlement import follow

    order = await follow(shopper_for(request), await _order(request))
    return await async_page(request, "order.html", order=order, asked=True)


@routes.post("/orders/{order}/settle")
async def settle(request: web.Request) -> web.Response:
    from byline.agent.shopping.settlement import settle_by_hand

    (placed,) = await posted(request, "placed")
    order = await settle_by_hand(shopper_for(request), await _order(request), bool(placed))
    return go_to(f"/orders/{order.id}")


@routes.get(f"/orders/{{order}}/picture/{_PLACE}")
async def order_picture(request: web.Request) -> web.Response:
    order = await _order(request)
    return await _picture(request, order.shown, order.session)


@routes.get(f"/c/{{id}}/product/{{position:[0-9]{{1,9}}}}/{_PLACE}")
async def product_picture(request: web.Request) -> web.Response:
    store, position = request.app[MANAGER].store, int(request.match_info["position"])
    info = await store.reading(session_of, request)
    for entry in await store.read(load_entries, info.id, position, position + 1):
        if isinstance(entry, ToolFinished) and not info.private:  # That has no network.
            return await _picture(request, entry.details, info.id)
    raise NotFound("There is no such picture.")


async def _order(request: web.Request) -> OrderRecord:
    return await request.app[MANAGER].store.read(find_order, request.match_info["order"])


async def _picture(request: web.Request, shown: object, session: str) -> web.Response:
    from byline.agent.shopping.stores import find_store

    place, addresses = int(request.match_info["place"]), picture_addresses(shown)
    if place >= len(addresses):
        raise NotFound("There is no such picture.")
    (origin, address), shopper = addresses[place], shopper_for(request)
    store = find_store(shopper.shopping, origin)
    # Only a store that the user wrote down may have an address that is not public.
    own = [host_and_port(origin)] if store.is_listed else []
    gate = Link(shopper.store, "store", store.name, session).gate(own)
    return web.Response(
        body=await fetch_picture(gate, address),
        content_type="image/webp",
        headers={"cache-control": "private, max-age=604800"},
    )
