"""What a model can ask of the browser."""

from typing import Annotated, Literal

from msgspec import Meta

from byline.agent.tools.base import BaseTool
from byline.core.errors import BylineError
from byline.core.screen import HEIGHT, WIDTH

Action = Literal[
    "open", "view", "read", "find", "click", "hover", "drag", "type", "press", "select", "scroll",
    "wait", "back", "forward", "reload", "tab", "close_tab", "dialog", "upload", "download",
    "screenshot", "console", "login", "ask_user",
]  # fmt: skip

# These can do what a page's visitor can, and so are held to the conversation's mode.
CHANGING = ("click", "drag", "type", "press", "select", "dialog", "upload", "download", "login")
_NEEDS = {
    "open": "url", "find": "text", "press": "keys", "drag": "to", "upload": "path",
    "ask_user": "text",
}  # fmt: skip


class Arguments(BaseTool):
    """The fields of a call. Some models fill in every one, so an empty one counts as left out."""

    action: Action
    url: str = ""
    ref: Annotated[str, Meta(description="From a view, as in e12")] = ""
    x: Annotated[int, Meta(ge=0, lt=WIDTH)] = 0
    y: Annotated[int, Meta(ge=0, lt=HEIGHT)] = 0
    text: str = ""
    submit: Annotated[bool, Meta(description="Press Enter afterwards")] = False
    keys: Annotated[str, Meta(description="As in Enter or ctrl+a. With click: held down")] = ""
    count: Annotated[int, Meta(ge=0, le=100, description="Of clicks, presses or screens")] = 1
    button: Literal["left", "right"] = "left"
    to: Annotated[str, Meta(description='A ref, or "x,y"')] = ""
    options: tuple[str, ...] = ()
    direction: Literal["down", "up", "left", "right"] = "down"
    seconds: Annotated[float, Meta(ge=0, le=60)] = 0
    part: Annotated[int, Meta(ge=0)] = 1
    tab: Annotated[int, Meta(ge=0)] = 0
    new_tab: bool = False
    accept: bool = True
    path: Annotated[str, Meta(description="A file in the workspace")] = ""
    width: Annotated[int, Meta(ge=0, le=2000)] = 0
    name: str = ""

    @property
    def place(self) -> tuple[int, int] | None:
        return (self.x, self.y) if self.x or self.y else None

    def check(self) -> None:
        if (needed := _NEEDS.get(self.action)) and not getattr(self, needed).strip():
            raise BylineError(f"`{self.action}` needs `{needed}`.")
        if self.action == "select" and not (self.ref and (self.options or self.text)):
            raise BylineError("`select` needs `ref` and `options`.")
        if self.action == "download" and self.url and self.ref:
            raise BylineError("`download` takes `url` or `ref`, not both.")
        is_aimed = self.ref or self.place or self.text
        if self.action in ("click", "hover", "drag") and not is_aimed:
            raise BylineError(f"`{self.action}` needs `ref`, or `text`, or `x` and `y`.")

    def summary(self) -> str:
        place = f"{self.x},{self.y}" if self.place else ""
        words = (self.url, self.name, self.ref or place, self.text, self.keys, self.path)
        return " ".join(filter(None, (self.action, *words, *self.options)))
