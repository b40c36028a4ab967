"""A store with something on every page."""

import random
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from byline.core.config import load_settings
from byline.core.conversation import Receipt, Usage, timestamp
from byline.store import Database
from byline.store.ledger import policies
from byline.store.training.feedback import FeedbackRequest, give
from tests.doubles import Turn, bash, call, refusal
from tests.support import writing

PAGE = """\
<!doctype html>
<html lang="en">
<title>Crumb</title>
<link rel="stylesheet" href="style.css">
<h1>Crumb</h1>
<p>Bread from six.</p>
"""
ANSWER = """\
The site is in `site/`: one page with your opening hours, and a style sheet. To look at it yourself:

```sh
cd site && python3 -m http.server 8000
```

The brief gives no address, so **I left that out** rather than make one up."""


def build_a_site(byline, daemon, model, lane):
    """Returns the session."""
    busy, designer = lane("gemini"), lane("openai")
    own = lane("ollama", "lab", "first_party = true")
    byline.configure(
        f'[routes.frontend]\ndescription = "Styles"\nmodels = ["{busy.name}", "{designer.name}"]\n'
        "[budget]\nmonth = 400"
    )
    (byline.workspace / "brief.txt").write_text("A bakery, Crumb, that opens at seven.")
    write = call("write", path="site/index.html", content=PAGE)
    edit = call(
        "edit", path="site/index.html", old="<p>Bread from six.", new="<p>Bread from seven."
    )
    model.script = [
        Turn(calls=[call("read", path="brief.txt")], thinking="The brief comes first."),
        Turn(
            calls=[write, call("subagent", task="Style the page", model="frontend"), edit],
            thinking="The styles can be done by another.",
        ),
        Turn(ANSWER, thinking="The hours match the brief now."),
    ]
    busy.script = [refusal(503, "Overloaded")]
    designer.script = [bash("echo 'h1 { color: peru }' >site/style.css"), Turn("Styled.")]
    fill_ledger(byline.home, [model.name, designer.name, own.name], 600)
    session = daemon.start().begin("Build a site for the bakery in brief.txt")
    assert daemon.finish(session)["error"] is None
    return session


def fill_ledger(home, models, count, days=30):
    """Made-up calls of outside clients. The last model is free, and one call in fifty fails."""
    dice, now = random.Random(0), datetime.now(UTC)
    ages = sorted((dice.triangular(0, days - 1, 0) for _ in range(count)), reverse=True)
    with (
        Database(home.store) as database,
        database.liveness(home.run) as liveness,
        writing(database, liveness) as (_, batch),
    ):
        policies.keep(batch.driver, settings := load_settings(home.config))
        # As the proxy would have, at the first of these calls.
        since = timestamp(now - timedelta(days))
        batch.driver.run("UPDATE policies SET time = ? WHERE version = ?", since, settings.version)
        for number, age in enumerate(ages):
            model, tokens = dice.choice(models), dice.randint(500, 30_000)
            opened = Receipt(
                id=f"r-{dice.getrandbits(64):016x}",
                time=timestamp(now - timedelta(age)),
                token=dice.choice(("laptop", "editor")),
                requested=model,
                lane=model.partition("/")[0],
                model=model,
                reason="the caller named it",
                policy=settings.version,
            )
            closed = replace(
                opened,
                status="ok" if number % 50 else "error",
                usage=Usage(tokens, output=tokens // 20),
                cost=tokens * 4e-6 * (model != models[-1]),
                duration_ms=int(dice.uniform(900, 1900) * (1 + models.index(model))),
            )
            batch.open(opened)
            batch.close(closed)
            took = timedelta(milliseconds=closed.duration_ms)
            batch.entries[-1]["time"] = timestamp(min(now, now - timedelta(age) + took))


def fill_experiment(home, arms, count):
    """Made-up conversations of one call each. Each arm is better, and slower, than the last."""
    dice, rated = random.Random(1), []
    with Database(home.store) as database, database.liveness(home.run) as liveness:
        with writing(database, liveness) as (_, batch):
            for number in range(count):
                rank = number % len(arms)
                made = Receipt(
                    id=f"r-{dice.getrandbits(64):016x}",
                    time=timestamp(),
                    token="laptop",
                    requested="smart",
                    lane=arms[rank].partition("/")[0],
                    model=arms[rank],
                    reason="it is this conversation's arm",
                    experiment="trial",
                    arm=arms[rank],
                    conversation=str(number),
                    status="ok" if dice.random() > 0.02 else "error",
                    cost=dice.lognormvariate(-3 - rank, 0.6),
                    duration_ms=int(dice.uniform(900, 1900) * (1 + rank)),
                    tool_calls=3,
                    invalid_tool_calls=int(dice.random() < 0.1),
                )
                batch.open(made)
                batch.close(made)
                rated.append(
                    FeedbackRequest(made.id, score=float(dice.random() < 0.55 + 0.2 * rank))
                )
        with writing(database, liveness) as (_, batch):
            for given in rated:
                give(batch.driver, given)
