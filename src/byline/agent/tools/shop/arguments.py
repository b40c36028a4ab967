"""The arguments of the `shop` tool."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from byline.agent.tools.base import BaseTool, Words
from byline.core.errors import BylineError


class CartItem(Struct, frozen=True):
    id: Words
    quantity: Annotated[int, Meta(ge=1, le=100_000)] = 1


class ShopArguments(BaseTool):
    """Those of every action together, since not every provider takes a union."""

    action: Literal["search", "product", "checkout", "update", "cancel", "buy", "order"]
    store: Annotated[str, Meta(description="A name or URL")] = ""
    query: str = ""
    max_price: Annotated[float, Meta(ge=0, le=10**11)] | None = None
    currency: str = ""
    cursor: str = ""
    id: str = ""
    items: tuple[CartItem, ...] = ()
    checkout: str = ""
    address: Annotated[str, Meta(description="A saved one's name")] = ""
    payment: Annotated[str, Meta(description="A saved one's name")] = ""
    shipping: Annotated[str, Meta(description="An option's id")] = ""
    discount: Annotated[str, Meta(description="A code")] = ""

    def need(self, argument: str) -> None:
        if not getattr(self, argument):
            raise BylineError(f"`{self.action}` needs `{argument}`.")
