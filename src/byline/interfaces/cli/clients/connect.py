"""`byline connect`."""

import itertools
import shlex
from functools import partial
from typing import Annotated

import typer
from msgspec.structs import asdict

from byline.core.config import Home, Settings, load_settings
from byline.core.config.keys import is_usable, obstacle
from byline.core.conversation import ModelError
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.clients.client_settings import CLIENTS, ClientSettings, ProxyAccess
from byline.interfaces.cli.clients.proxy import HOST
from byline.interfaces.cli.clients.tokens import FirstParty
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.terminal.output import warn, write, write_json
from byline.llm.routing import Choice, known_models, resolve
from byline.llm.routing.client_names import DEFAULT, Usable, choose_for_client

_CLIENT_VENDORS = {
    "codex": "openai",
    "openai-sdk": "openai",
    "claude-code": "anthropic",
    "anthropic-sdk": "anthropic",
}


def connect(
    client: Annotated[str, typer.Argument(metavar="CLIENT", help=f"One of {', '.join(CLIENTS)}.")],
    model: Annotated[
        str | None, typer.Option("--model", "-m", metavar="MODEL", help="If not your default.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="The proxy's port.")
    ] = None,
    first_party: FirstParty = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print the settings that connect a client to the proxy.

    It makes a token for that agent or SDK, and changes none of the client's files.
    """
    from byline.store.access.tokens import create_token, live_tokens

    if (client := client.lower()) not in CLIENTS:
        raise UsageError(f"The client must be one of: {', '.join(CLIENTS)}.")
    home = Home.locate()
    settings = load_settings(home.config)
    name, choice = _choose_model(model, client, home, settings, first_party)
    with open_store(home) as database:
        taken = live_tokens(database)
        names = itertools.chain([client], (f"{client}-{n}" for n in itertools.count(2)))
        token_name = next(free for free in names if free not in taken)
        token = create_token(database, token_name, first_party)
    if token_name != client and client in settings.named_tokens:
        warn(
            f"There is a token {client} already, and its budget and rules in config.toml do not "
            f"apply to this one, {token_name}. To replace it, revoke both and connect again."
        )
    origin = f"http://{HOST}:{port or settings.proxy.port}"
    client_settings = CLIENTS[client](ProxyAccess(origin, token, name, choice))
    if as_json:
        write_json(
            {
                "name": token_name,
                "token": token,
                "url": origin,
                "model": name,
                **asdict(client_settings),
            }
        )
        return
    write(f"Made the token {token_name}, which cannot be shown again. {_billing(choice)}")
    _write_steps(client_settings, f"byline proxy --port {port}" if port else "byline proxy")


def _choose_model(
    asked: str | None, client: str, home: Home, settings: Settings, first_party: bool
) -> tuple[str, Choice]:
    usable = partial(is_usable, home, settings, first_party)
    name = asked or (DEFAULT if settings.default else _suggest_model(client, settings, usable))
    try:
        choice = choose_for_client(name, settings, usable)
    except ModelError as error:
        raise UsageError(str(error)) from None
    members = settings.routes[choice.route].models if choice.route else ()
    if not any(
        usable(each.lane_name) for each in (choice, *(resolve(m, settings) for m in members))
    ):
        outside = f"{choice.name} is not on a first-party lane. Name one that is with --model."
        raise BylineError(obstacle(home, choice.lane_name, choice.lane) or outside)
    # An alias can be pointed elsewhere later, and a file is known to clients only as the default.
    is_file = choice.model.weights is not None and choice.name not in known_models(settings)
    if is_file or name.lower() in settings.aliases:
        return name, choice
    return choice.route or choice.name, choice


def _suggest_model(client: str, settings: Settings, usable: Usable) -> str:
    """A model on a lane that the user has set up. The local one is too small to be assumed."""
    lanes = {n: lane for n, lane in settings.all_lanes.items() if usable(n) and n != "local"}
    models = [model for model in known_models(settings) if model.partition("/")[0] in lanes]
    for model in models:
        if lanes[model.partition("/")[0]].host.vendor == _CLIENT_VENDORS.get(client, ""):
            return model
    if models:
        return models[0]
    for name, lane in lanes.items():
        if name in settings.lanes or lane.host.auth == "key":
            warn(f"Byline does not know the models of lane {name}. Put one's id in place of MODEL.")
            return f"{name}/MODEL"
    raise BylineError(
        "No provider's lane is usable. Run `byline keys set LANE`, add a lane to config.toml (with "
        "first_party = true, for --first-party), or pass --model local/default."
    )


def _billing(choice: Choice) -> str:
    if choice.lane.kind == "local":
        return f"{choice.name} runs here. Calls to any other lane are billed to its key."
    payer = "ChatGPT login" if choice.lane.login else "key"
    return (
        f"Calls are billed to the {payer} of lane {choice.lane_name}, or of any other that the "
        "client names, and not to a subscription that the client is signed in to."
    )


def _write_steps(client_settings: ClientSettings, start: str) -> None:
    write("\nKeep the proxy running:\n", "bold")
    write(start)
    for path, content in client_settings.files.items():
        top = " Its first lines must come before any [table]." if path.endswith(".toml") else ""
        write(f"\nMerge this into {path}.{top}\n", "bold")
        write(content)
    write("\nThen, in another terminal:\n", "bold")
    for variable, value in client_settings.env.items():
        write(f"export {variable}={shlex.quote(value)}")
    write(client_settings.command)
