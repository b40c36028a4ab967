"""Where agents keep their logs."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from byline.core.system.files import expand

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_EXTENSIONS = {
    "Cline": "saoudrizwan.claude-dev",
    "Roo Code": "rooveterinaryinc.roo-cline",
    "Kilo Code": "kilocode.kilo-code",
}


def usual_places(store: Path) -> Iterator[tuple[str, Path]]:
    data = _home("XDG_DATA_HOME", "~/.local/share")
    yield "Claude Code", _home("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"
    for folder in ("sessions", "archived_sessions"):
        yield "Codex", _home("CODEX_HOME", "~/.codex") / folder
    yield "pi", _home("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions"
    yield from _each("OpenClaw", _home("OPENCLAW_STATE_DIR", "~/.openclaw"), "agents/*/sessions")
    yield "opencode", data / "opencode/opencode.db"
    yield from _each("Gemini CLI", expand("~/.gemini/tmp"), "*/chats")
    yield from _each("Qwen Code", expand("~/.qwen"), "projects/*/chats", "tmp/*/chats")
    yield from _each("Copilot CLI", _home("COPILOT_HOME", "~/.copilot"), "session-state")
    yield from _in_editors()
    # Cursor's transcripts are left out: they repeat its databases, without ids or models.
    yield "Cursor CLI", expand("~/.cursor/chats")
    yield from _each("Cline", _home("CLINE_DIR", "~/.cline") / "data", "sessions", "tasks")
    yield "Kilo Code", data / "kilo/kilo.db"
    yield "Continue", _home("CONTINUE_GLOBAL_DIR", "~/.continue") / "sessions"
    goose = data / "goose/sessions"  # Its database took in the files that lie beside it.
    yield "Goose", goose / "sessions.db" if (goose / "sessions.db").exists() else goose
    yield "Amp", data / "amp/threads"
    yield "Droid", expand("~/.factory/sessions")
    yield "Crush", Path(".crush/crush.db").absolute()
    yield "Kimi Code", _home("KIMI_CODE_HOME", "~/.kimi-code") / "sessions"
    yield "Kimi CLI", _home("KIMI_SHARE_DIR", "~/.kimi") / "sessions"
    yield "Mistral Vibe", _home("VIBE_HOME", "~/.vibe") / "logs/session"
    yield "OpenHands", expand("~/.openhands/conversations")
    zed = _settings() / "Zed" if sys.platform == "darwin" else data / "zed"
    yield "Zed", zed / "threads/threads.db"
    yield "Byline", store


def _in_editors() -> Iterator[tuple[str, Path]]:
    yield "Cursor", _settings() / "Cursor/User/globalStorage/state.vscdb"
    users = [_settings() / editor / "User" for editor in _EDITORS]
    users.append(expand("~/.vscode-server/data/User"))
    for user in (user for user in users if user.exists() or user == users[0]):
        chats = ("workspaceStorage/*/chatSessions", "globalStorage/emptyWindowChatSessions")
        yield from _each("Copilot Chat", user, *chats)
        for agent, extension in _EXTENSIONS.items():
            # A task's folder can hold a whole copy of the workspace too.
            history = f"globalStorage/{extension}/tasks/*/api_conversation_history.json"
            yield from _each(agent, user, history)


def _each(agent: str, folder: Path, *patterns: str) -> Iterator[tuple[str, Path]]:
    """With no match, the first pattern, to show where it was looked for."""
    found = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    return ((agent, path) for path in found or [folder / patterns[0]])


def _settings() -> Path:
    if sys.platform == "darwin":
        return expand("~/Library/Application Support")
    return _home("XDG_CONFIG_HOME", "~/.config")


def _home(variable: str, otherwise: str) -> Path:
    return expand(os.environ.get(variable) or otherwise)
