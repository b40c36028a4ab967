"""The calendar tool's arguments."""

from typing import Annotated, Literal

from msgspec import Meta

from byline.agent.tools.base import BaseTool

Text = Annotated[str, Meta(max_length=20_000)]


class CalendarCall(BaseTool):
    """What a model asks for. Each action uses some of these."""

    action: Literal["list", "details", "free", "create", "change", "move", "cancel"]
    start: str = ""
    end: str = ""
    words: Annotated[str, Meta(description="With no dates, the coming year is searched")] = ""
    calendar: Annotated[str, Meta(description="Its name. By default, all")] = ""
    id: str = ""
    scope: Annotated[
        Literal["one", "following", "series"] | None,
        Meta(description="Needed if the event repeats"),
    ] = None
    minutes: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    hours: Annotated[str, Meta(description="For free. By default 09:00-17:00")] = ""
    weekends: Annotated[bool, Meta(description="For free")] = False
    title: Text = ""
    place: Text | None = None
    notes: Text | None = None
    zone: Annotated[str, Meta(description="Of start and end, as in Asia/Tokyo")] = ""
    repeat: Annotated[str, Meta(description="An RRULE, as in FREQ=WEEKLY;COUNT=4, or none")] = ""
    reminder: Annotated[
        Annotated[int, Meta(ge=-1, le=10**6)] | None,
        Meta(description="Minutes before, or -1 for none"),
    ] = None
    busy: bool | None = None

    @property
    def is_change(self) -> bool:
        return self.action not in ("list", "details", "free")

    def summary(self) -> str:
        span = " to ".join(filter(None, (self.start, self.end)))
        return " ".join(filter(None, (self.action, self.id, self.title, self.words, span)))
