"""Judging each reply by its fingerprints, as `byline audit` would."""

from byline.core.config import Home
from byline.core.conversation import Receipt
from byline.core.errors import UsageError
from byline.llm.fingerprints import Examiner, Judgement, Marks, NameClaim
from byline.llm.fingerprints.loading import load_rules
from byline.llm.fingerprints.rules import built_in
from byline.llm.routing import Choice
from byline.proxy.logs import report
from byline.proxy.outbound import Outbound
from byline.store.db.driver import Driver
from byline.store.ledger import lanes


def examiner_for(home: Home) -> Examiner:
    try:
        return Examiner(load_rules(home))
    except UsageError as error:
        report("fingerprints_rejected", problem=str(error))
        return Examiner(built_in())


def judge(examiner: Examiner, choice: Choice, outbound: Outbound) -> Judgement:
    marks = Marks(headers=outbound.reply_headers.keys(), url=choice.lane.url)
    for body in (*outbound.reader.first_events, outbound.reader.body):
        marks.take_body(body)
    claims = NameClaim.of(choice), NameClaim(marks.reported[:200])
    return examiner.examine(marks, claims)[0]


def switch_off(driver: Driver, receipt: Receipt) -> None:
    reason = f"the fingerprints of {receipt.id} did not match {receipt.model}"
    lanes.switch(driver, "kill", f"lane:{receipt.lane}", reason)
