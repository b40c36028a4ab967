"""`byline tokens`."""

from collections.abc import Collection
from typing import Annotated

import typer

from byline.core.config import Settings
from byline.core.config.remote import TOKEN
from byline.core.errors import did_you_mean
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import Row, list_rows, local_time, say, write

app = typer.Typer(help="Create, list or revoke tokens for the proxy.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The token's name, as receipts show it.")]
FirstParty = Annotated[
    bool, typer.Option("--first-party", help="Allow only the lanes that you run yourself.")
]


@app.command()
def create(
    name: Name,
    first_party: FirstParty = False,
    agent: Annotated[
        bool, typer.Option("--agent", help="For Byline's own agent or workers, on another host.")
    ] = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from byline.store.access.tokens import create_token

    with open_store() as database:
        write(create_token(database, name, first_party, agent))
    use = TOKEN if agent else "the client's API key"
    say(f"Use it as {use}. Only its hash is stored, so it cannot be shown again.")


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the tokens, revoked ones too."""
    from byline.store.access.tokens import list_tokens

    with open_store() as database:
        tokens = list_tokens(database)
    fields = ("name", "first_party", "agent", "created", "revoked")
    rows = [{name: getattr(token, name) for name in fields} for token in tokens]
    columns = {
        "NAME": lambda row: row["name"],
        "LANES": _allowed_lanes,
        "CREATED": lambda row: local_time(row["created"]),
        "REVOKED": lambda row: local_time(row["revoked"] or "-"),
    }
    empty = "There are no tokens. Make one with `byline tokens create NAME`."
    list_rows(rows, as_json, columns, empty)


def _allowed_lanes(token: Row) -> str:
    if token["first_party"]:
        return "first-party"
    return "all, for the agent" if token["agent"] else "all"


@app.command()
def revoke(name: Name) -> None:
    """Stop a token from working.

    The reasoning that was kept for it is deleted.
    """
    from byline.store.access.tokens import revoke_token

    with open_store() as database:
        revoke_token(database, name)
    write(f"Revoked {name.lower()}.")


def unknown_token_problem(settings: Settings, live: Collection[str]) -> str | None:
    """A token's name that is misspelt in config.toml would leave it without its budget."""
    for name in sorted(settings.named_tokens.difference(live)):
        advice = did_you_mean(name, live)
        return f"config.toml has a budget or a rule for {name}, which is no token in use.{advice}"
    return None
