"""Made-up calls, written to a store as the proxy writes them."""

from itertools import count

from byline.core.config import load_settings
from byline.core.conversation import Receipt, Usage, timestamp
from byline.store import Database
from byline.store.ledger import policies
from byline.store.training.feedback import FeedbackRequest, give
from tests.support import writing

MISMATCH = {"verdict": "mismatch", "family": "openai"}
_NUMBERS = count()


def made(model, rating=None, **fields):
    """A call, with its score or thumb."""
    fields = {
        "id": f"r-{next(_NUMBERS):016x}",
        "time": timestamp(),
        "token": "laptop",
        "status": "ok",
        "usage": Usage(1000, output=10),
        "cost": 0.01,
        "duration_ms": 1000,
    } | fields
    lane = model.partition("/")[0]
    return dict(requested=model, lane=lane, model=model, reason="it was named", **fields), rating


def in_arm(arm, rating=None, model=None, **fields):
    """A conversation of one call."""
    place = {"experiment": "trial", "arm": arm, "conversation": f"c{next(_NUMBERS)}"}
    return made(model or arm, rating, **place | fields)


def store(home, calls):
    """Under the settings that are in the file now. Returns their receipts' ids."""
    settings = load_settings(home.config)
    with Database(home.store) as database, database.liveness(home.run) as liveness:
        with writing(database, liveness) as (_, batch):
            policies.keep(batch.driver, settings)
            for fields, _ in calls:
                batch.open(receipt := Receipt(**{"policy": settings.version} | fields))
                batch.close(receipt)
        with writing(database, liveness) as (_, batch):
            for fields, rating in calls:
                if rating is not None:
                    kind = "thumb" if isinstance(rating, str) else "score"
                    give(batch.driver, FeedbackRequest(fields["id"], **{kind: rating}))
    return [fields["id"] for fields, _ in calls]
