"""The route table, from which both the server and the OpenAPI file are made.

A route is a function. Its annotations say what it takes and gives, and its docstring is published:

    @routes.post("/sessions/{id}/model")
    async def set_model(request: ApiRequest, body: NewModel) -> None:
        '''Choose the model.'''

A `query` argument is a subclass of `Query`. After a change, run `scripts/openapi`.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any, Generic, TypeVar, get_args, get_origin, get_type_hints

from msgspec import Struct

T = TypeVar("T")
RouteFunction = Callable[..., Awaitable[object]]


class Query(Struct, frozen=True):
    """The parameters of a query string."""


@dataclass(frozen=True)
class JsonReply(Generic[T]):
    """A reply that needs a status or headers of its own."""

    body: T
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Route:
    """One method at one path."""

    method: str
    path: str
    function: RouteFunction
    query: type[Query] | None
    body: type | None
    reply: Any  # NoneType for 204.
    media_type: str = "application/json"
    accepted: str | None = None  # What a status of 202 means, if the route can give it.
    waits: bool = False  # It ends if the client hangs up, so its change must use `request.once`.
    internal: bool = False  # Only on the owner's socket, and not in the OpenAPI file.


class RouteTable(list[Route]):
    """A module's routes. A decorator's keywords are fields of `Route`."""

    def route(
        self, method: str, path: str, **options: Any
    ) -> Callable[[RouteFunction], RouteFunction]:
        def add(function: RouteFunction) -> RouteFunction:
            hints = get_type_hints(function)
            reply = hints["return"]
            if get_origin(reply) is JsonReply:
                (reply,) = get_args(reply)
            shapes = {"query": hints.get("query"), "body": hints.get("body"), "reply": reply}
            self.append(Route(method, path, function, **shapes | options))
            return function

        return add

    get = partialmethod(route, "GET")
    post = partialmethod(route, "POST")
    put = partialmethod(route, "PUT")
    delete = partialmethod(route, "DELETE")
