"""`byline keys`."""

from typing import Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.config.keys import key_source, remove_key, store_key, stored_keys, takes_a_key
from byline.core.errors import UsageError, did_you_mean
from byline.evals.live.offer import live_command, suggested_model
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import (
    is_interactive,
    say,
    write,
    write_json,
    write_table,
)
from byline.interfaces.cli.terminal.secret_input import read_secret

app = typer.Typer(help="Store, list or remove providers' API keys.", no_args_is_help=True)

LaneName = Annotated[
    str, typer.Argument(metavar="LANE", help="A lane is a provider or a server, such as anthropic.")
]


@app.command("set", context_settings={"allow_extra_args": True})
def set_key(context: typer.Context, lane: LaneName) -> None:
    """Store a lane's key. It is asked for, or read from standard input."""
    if context.args:
        raise UsageError(
            "A key given here stays in the shell's history. Leave it off, and you are asked."
        )
    home, name = Home.locate(), lane.lower()
    settings = load_settings(home.config)
    lanes = [n for n, it in settings.all_lanes.items() if takes_a_key(it)]
    if name not in lanes:
        advice = (
            did_you_mean(name, lanes)
            or f" These do: {', '.join(lanes)}. Add others in {home.config}."
        )
        raise UsageError(f"No lane of that name takes a key.{advice}")
    key = read_secret(f"Key for {name}", errors="replace")
    is_first = name not in stored_keys(home)
    store_key(home, name, key.strip())
    write(f"Stored the key for {name} in {home.keys / name}.")
    replaced = "" if is_first else "It replaces the earlier one. "
    say(f"{replaced}It is sent only to {settings.all_lanes[name].url}.")
    say(f"To try it with a few small calls, at any time: {live_command(name, settings)}")
    if is_first and is_interactive() and (model := suggested_model(name, settings)):
        from byline.interfaces.cli.models.live_check import check_model

        check_model(home, model, ask_first=True)  # The key is stored, whatever this finds.


@app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """Show where each lane's key comes from, but never the key."""
    home = Home.locate()
    lanes = load_settings(home.config).all_lanes
    sources = {name: key_source(home, name, lane) for name, lane in lanes.items()}
    sources |= {name: home.keys / name for name in stored_keys(home)}
    rows = [(name, str(source)) for name, source in sources.items() if source]
    if as_json:
        for name, source in rows:
            write_json({"lane": name, "source": source})
    elif rows:
        write_table(("LANE", "FILE OR VARIABLE"), rows)
    else:
        say("There are no keys. Add one with `byline keys set LANE`.")


@app.command()
def remove(lane: LaneName) -> None:
    """Delete a stored key."""
    home, name = Home.locate(), lane.lower()
    if name not in stored_keys(home):
        raise UsageError(f"No key is stored for {name}.{did_you_mean(name, stored_keys(home))}")
    remove_key(home, name)
    write(f"Removed the key for {name}.")
    lanes = load_settings(home.config).all_lanes
    if name in lanes and (source := key_source(home, name, lanes[name])):
        say(f"The lane still has the one in {source}.")
