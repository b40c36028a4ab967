"""What the agent has bought."""

from byline.agent.shopping import orders
from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, RouteTable

routes = RouteTable()


@routes.get("/orders")
async def list_orders(request: ApiRequest, query: PageQuery) -> JsonReply[list[orders.OrderRecord]]:
    """List the orders that were placed or may have been, the oldest first. No store is asked."""
    found = await request.store.read(orders.list_orders)
    return page(request, query, found[::-1], lambda it: (it.created, it.id))
