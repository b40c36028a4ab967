"""The line under the editor: model, mode, context and cost. No I/O."""

from dataclasses import dataclass

from rich.text import Text

from byline.interfaces.cli.terminal.styled import clipped, plain
from byline.server.reports.calls import money

_NEARLY_FULL = 0.65  # A summary comes at three quarters.
_MODE_STYLES = {"plan": "cyan", "ask": "yellow"}


@dataclass
class Meter:
    """Where the session stands."""

    model: str = ""
    mode: str = ""
    private: bool = False
    tokens: int = 0
    context: int | None = None
    cost: float = 0
    has_unpriced: bool = False  # Some call's cost is not known.

    @property
    def context_used(self) -> str:
        if self.context:
            return f"{self.tokens / self.context:.0%} of {_short(self.context)}"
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
        return clipped(Text().join([separator.join(parts)]), width)


def _short(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1e6:.1f}M".replace(".0", "")
    return f"{tokens / 1000:.0f}k" if tokens >= 1000 else str(tokens)
