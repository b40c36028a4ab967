"""The line under the editor: model, mode, context and cost."""

from dataclasses import dataclass

from rich.text import Text

from byline.core.config import load_settings
from byline.core.errors import UsageError
from byline.core.mode import Mode
from byline.interfaces.cli.conversations.client import ChatClient
from byline.interfaces.cli.terminal.styled import clipped, plain
from byline.llm.routing import choose
from byline.server.reports.calls import money

_NEARLY_FULL = 0.65  # A summary comes at three quarters.
_MODE_STYLES = {"plan": "cyan", "ask": "yellow"}


@dataclass
class Meter:
    """Where the session stands."""

    model: str = ""
    mode: Mode = "auto"
    private: bool = False
    tokens: int = 0
    context: int | None = None
    cost: float = 0
    has_unpriced: bool = False  # Some call's cost is not known.

    @property
    def context_used(self) -> str:
        if self.context:
            share = self.tokens / self.context
            return f"{'<1%' if share < 0.01 else format(share, '.0%')} of {_short(self.context)}"
        return f"{_short(self.tokens)} tokens"

    @property
    def spent(self) -> str:
        if self.has_unpriced:
            return f"at least {money(self.cost)}" if self.cost else "cost unknown"
        return money(self.cost)

    def line(self, width: int) -> Text:
        """Where there is little room, the model's name gives way first."""
        parts = [plain(self.mode, _MODE_STYLES.get(self.mode, "dim"))]
        if self.private:
            parts.insert(0, Text("private", "magenta"))
        if self.tokens:
            is_full = self.context and self.tokens > _NEARLY_FULL * self.context
            label = "context " if width >= 60 else ""
            parts.append(Text(label + self.context_used, "yellow" if is_full else "dim"))
            parts.append(Text(self.spent, "dim"))
        separator = Text(" · ", "dim")
        room = width - separator.join(parts).cell_len - len(separator)
        if self.model and room >= 6:
            name = self.model if len(self.model) <= room else self.model.rpartition("/")[2]
            parts.insert(0, clipped(plain(name, "dim"), room))
        return clipped(separator.join(parts), width)


async def read_meter(chat: ChatClient) -> Meter:
    settings, detail = load_settings(chat.home.config), await chat.detail()
    name = detail.model if detail else chat.model[0] if chat.model else None
    try:
        model = choose(name, None, settings, private=chat.private).requested
    except UsageError:  # The next turn will say what is wrong with it.
        model = name or ""
    if not detail:
        return Meter(model, chat.mode or settings.mode, chat.private)
    has_unpriced = any(it.cost is None and it.status == "ok" for it in await chat.receipts())
    figures = detail.tokens, detail.context, detail.cost, has_unpriced
    return Meter(model, detail.mode, detail.private, *figures)


def _short(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1e6:.1f}M".replace(".0", "")
    return f"{tokens / 1000:.0f}k" if tokens >= 1000 else str(tokens)
