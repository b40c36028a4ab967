"""The query and the headers of a list that can be paged."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, TypeVar

from msgspec import Meta

from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, Query
from byline.server.paging import SortKey, take_page

T = TypeVar("T")


class PageQuery(Query, frozen=True):
    """With none of these, the whole list is given."""

    limit: Annotated[int, Meta(ge=1, le=1000, description="The most rows to give.")] | None = None
    cursor: Annotated[str, Meta(description="The Next-Cursor of the page before.")] | None = None
    order: Annotated[Literal["asc", "desc"], Meta(description="`desc` begins at the end.")] = "asc"


def page(
    request: ApiRequest, query: PageQuery, rows: Sequence[T], key: Callable[[T], SortKey]
) -> JsonReply[list[T]]:
    if query.limit is None and query.cursor is None and query.order == "asc":
        return JsonReply(list(rows))
    taken, cursor = take_page(rows, key, query.limit, query.cursor, query.order == "desc")
    if cursor is None:
        return JsonReply(taken)
    following = request.http.rel_url.update_query(cursor=cursor)
    return JsonReply(taken, headers={"Link": f'<{following}>; rel="next"', "Next-Cursor": cursor})
