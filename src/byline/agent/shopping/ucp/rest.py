"""The REST transport."""

from urllib.parse import quote

from byline.agent.shopping.ucp import outcomes
from byline.agent.shopping.ucp.fields import Json
from byline.agent.shopping.ucp.sender import Call, Sender

_ROUTES = {
    "search_catalog": ("POST", "/catalog/search"),
    "lookup_catalog": ("POST", "/catalog/lookup"),
    "create_cart": ("POST", "/carts"),
    "create_checkout": ("POST", "/checkout-sessions"),
    "get_checkout": ("GET", "/checkout-sessions/{}"),
    "update_checkout": ("PUT", "/checkout-sessions/{}"),
    "complete_checkout": ("POST", "/checkout-sessions/{}/complete"),
    "cancel_checkout": ("POST", "/checkout-sessions/{}/cancel"),
    "get_order": ("GET", "/orders/{}"),
}


class Rest:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    async def call(self, call: Call) -> Json:
        merchant = self._sender.merchant
        method, path = _ROUTES[call.operation]
        segment = quote(call.id or "", safe="")
        if segment in (".", ".."):  # Which would name another path.
            segment = segment.replace(".", "%2E")
        base, mark, query = merchant.endpoint.partition("?")
        url = base.rstrip("/") + path.format(segment) + mark + query
        reply = await self._sender.send(method, url, call.body, call.key)
        body = self._sender.read(reply.body)
        return outcomes.rest_result(merchant.origin, reply.status, body, call.is_payment)
