"""Where agents keep their logs."""

import os
from collections.abc import Iterator
from pathlib import Path

from byline.core.system.files import expand


def usual_places(store: Path) -> Iterator[tuple[str, Path]]:
    def home(variable: str, otherwise: str) -> Path:
        return expand(os.environ.get(variable) or otherwise)

    yield "Claude Code", home("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"
    for folder in ("sessions", "archived_sessions"):
        yield "Codex", home("CODEX_HOME", "~/.codex") / folder
    yield "pi", home("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions"
    agents = home("OPENCLAW_STATE_DIR", "~/.openclaw") / "agents"
    for sessions in sorted(agents.glob("*/sessions")) or [agents / "*/sessions"]:
        yield "OpenClaw", sessions
    yield "opencode", home("XDG_DATA_HOME", "~/.local/share") / "opencode/opencode.db"
    projects = expand("~/.gemini/tmp")
    for chats in sorted(projects.glob("*/chats")) or [projects / "*/chats"]:
        yield "Gemini CLI", chats
    yield "Byline", store
