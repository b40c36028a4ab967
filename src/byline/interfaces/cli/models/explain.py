"""`byline explain`."""

import os
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from byline.core.config import DISABLE, Home
from byline.core.errors import UsageError, did_you_mean
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import write, write_json, write_table
from byline.llm.routing import choose
from byline.llm.routing.experiments import open_to
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.routes import Candidate, Needs, RoutePlan, plan
from byline.llm.routing.switches import disabled_by

if TYPE_CHECKING:
    from byline.store import Database
    from byline.store.db.driver import Driver


def explain(
    route: Annotated[
        str | None, typer.Argument(metavar="ROUTE", help="By default, your default route.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a call made with this proxy token.")
    ] = None,
    purpose: Annotated[
        Literal["main", "subagent", "summary"],
        typer.Option(case_sensitive=False, help="What the call is for."),
    ] = "main",
    tools: Annotated[bool, typer.Option("--tools", help="For a call that offers tools.")] = False,
    images: Annotated[bool, typer.Option("--images", help="For a call with images.")] = False,
    tokens: Annotated[
        int, typer.Option(min=0, metavar="N", help="For a prompt of this many tokens.")
    ] = 0,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="For this session's next call.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show which model a route would choose now, and why.

    A route is a list of models in config.toml. The options describe a call, which is not made.
    """
    from byline.interfaces.cli.running_settings import settings_in_force
    from byline.store.ledger.conditions import conditions

    home = Home.locate()
    with open_store(home) as database:
        settings = settings_in_force(home, database)
        wanted = choose(route, None, settings)
        if wanted.route is None:
            known = f" The routes are: {', '.join(settings.routes)}." if settings.routes else ""
            raise UsageError(
                f"{wanted.requested} is one model, which is never replaced, and no route.{known}"
            )
        origin = CallOrigin(
            session, None, token and token.lower(), _is_first_party_only(database, token), purpose
        )
        disabled = disabled_by(os.environ.get(DISABLE, ""), settings)
        needs = Needs(tools, images, tokens)

        def plan_now(driver: "Driver") -> RoutePlan:
            now = conditions(driver, home, settings, disabled, origin, wanted.requested)
            return plan(wanted, origin, needs, None, now, settings, 0, () if session else None)

        planned = database.query(plan_now)
    rows = [(c.choice.name, *_verdict(c, c is planned.order[0])) for c in planned.order]
    if as_json:
        for model, verdict, why in rows:
            write_json(
                {
                    "model": model,
                    "verdict": verdict,
                    "why": why,
                    "rule": planned.rule,
                    "policy": settings.version,
                }
            )
        return
    by = f", by its {planned.rule}" if planned.rule else ""
    if not by and (running := open_to(wanted.route, origin, settings)):
        by = f", with the experiment {running[0]}"
    write(f"Route {wanted.route}{by}, under policy {settings.version}\n")
    write_table(("MODEL", "WOULD BE", "WHY"), rows)


def _is_first_party_only(database: "Database", name: str | None) -> bool:
    from byline.store.access.tokens import live_tokens

    live = live_tokens(database)
    if name and name.lower() not in live:
        raise UsageError(f"No token in use has that name.{did_you_mean(name, live)}")
    return bool(name and live[name.lower()].first_party)


def _verdict(candidate: Candidate, is_first: bool) -> tuple[str, str]:
    if candidate.bar:
        return "passed over", candidate.bar.message
    if candidate.chance:
        return "drawn", f"by its weight, with a chance of {candidate.chance:.0%}"
    if candidate.doubt and is_first:
        return "taken", f"no better one is left, though {candidate.doubt}"
    if candidate.doubt:
        return "a last resort", candidate.doubt
    return ("taken", candidate.choice.reason) if is_first else ("a fallback", "if those above fail")
