"""Brings src/byline/core/catalog/generated.json up to date from LiteLLM's table of models.

    python3 scripts/catalog.py [model_prices_and_context_window.json]

Without a file, it takes the table out of LiteLLM's newest wheel, which it does not install.
No model is ever removed, since settings may name it.
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

GENERATED = Path(__file__).parents[1] / "src/byline/core/catalog/generated.json"
TABLE_IN_WHEEL = "litellm/model_prices_and_context_window_backup.json"
# From LiteLLM's name for a provider to the vendor, and the names of that vendor's own models.
VENDORS = {
    "anthropic": ("anthropic", r"claude-"),
    "openai": ("openai", r"gpt-|o\d"),
    "gemini": ("google", r"gemini-\d"),
    "deepseek": ("deepseek", r"deepseek-"),
    "moonshot": ("moonshot", r"kimi-"),
    "mistral": ("mistral", r"(mi|magi|dev|code|mini)stral-"),
}
HOSTS = {"fireworks_ai": ("fireworks", r"accounts/fireworks/models/")}
NOT_FOR_AGENTS = re.compile(r"audio|realtime|tts|search|computer-use|-\d{4}-?\d\d-?\d\d$")
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def newest_table() -> dict:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--only-binary=:all:", "--dest", folder, "litellm"], check=True)
        (wheel,) = Path(folder).iterdir()
        with zipfile.ZipFile(wheel) as archive:
            return json.loads(archive.read(TABLE_IN_WHEEL))


def efforts_of(row: dict) -> list[str] | None:
    if "reasoning_effort_levels" in row:
        return row["reasoning_effort_levels"]
    stated = {it: row.get(f"supports_{it}_reasoning_effort") for it in EFFORTS}
    if row.get("supports_adaptive_thinking"):
        stated["none"] = not row.get("thinking_always_on")
    elif row["litellm_provider"] != "openai" or stated["none"] is None:
        return None
    usual = ("low", "medium", "high")
    return [it for it in EFFORTS if stated[it] or (stated[it] is None and it in usual)]


def facts_of(row: dict) -> dict:
    context, output = row["max_input_tokens"], row.get("max_output_tokens")
    facts = {
        "context": context,
        # Where a host has no limit, the table repeats the context, and to ask for that is an error.
        "max_output": output if output and output < 0.9 * context else None,
        "images": row.get("supports_vision"),
        "efforts": efforts_of(row),
        "sampling": row.get("supports_sampling_params"),
        "thinks_unasked": row.get("thinking_on_by_default") or row.get("thinking_always_on"),
        "forced_tools": "never" if row.get("supports_forced_tool_use") is False else None,
    }
    return {name: value for name, value in facts.items() if value is not None}


def updated(catalog: dict, table: dict) -> dict:
    models, hosted = dict(catalog.get("models", {})), dict(catalog.get("hosted", {}))
    for key, row in table.items():
        provider = row.get("litellm_provider")
        name = key.removeprefix(f"{provider}/")
        is_chat = row.get("mode") in ("chat", "responses") and row.get("supports_function_calling")
        if not is_chat or not row.get("max_input_tokens") or NOT_FOR_AGENTS.search(name):
            continue
        if provider in VENDORS and re.match(VENDORS[provider][1], name):
            reasons = {} if row.get("supports_reasoning") else {"reasoning": "none"}
            models[name] = {"vendor": VENDORS[provider][0], **reasons, **facts_of(row)}
        elif provider in HOSTS and re.match(HOSTS[provider][1], name):
            hosted[f"{HOSTS[provider][0]}/{name}"] = facts_of(row)
    return {"models": models, "hosted": hosted}


def one_to_a_line(catalog: dict) -> str:
    tables = []
    for title, table in catalog.items():
        rows = (f"  {json.dumps(name)}: {json.dumps(table[name])}" for name in sorted(table))
        tables.append(f'"{title}": {{\n' + ",\n".join(rows) + "\n}")
    return "{" + ",\n".join(tables) + "}\n"


if __name__ == "__main__":
    source = json.loads(Path(sys.argv[1]).read_bytes()) if sys.argv[1:] else newest_table()
    GENERATED.write_text(one_to_a_line(updated(json.loads(GENERATED.read_bytes()), source)))
