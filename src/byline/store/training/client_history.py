"""An outside client's conversation, put together again from its recorded turns and judged."""

from collections.abc import Iterable, Iterator, Sequence

from byline.core.conversation.eligibility import ELIGIBLE, Eligibility
from byline.llm.training_policy.consent import Consent
from byline.llm.training_policy.gate import JudgedMessage
from byline.store.training import client_turns
from byline.store.training.client_turns import ClientIdentity, ClientTurn, HistoryMessage
from byline.store.training.judge import Author, Judge

_RETOLD = Eligibility("retold")


def chain_to(judge: Judge, receipt: str | None) -> list[ClientTurn]:
    """That turn and those before it, the earliest first."""
    chain = []
    while receipt and (turn := client_turns.find_turn(judge.driver, receipt)):
        chain.append(turn)
        receipt = turn.parent
    return chain[::-1]


def lines_of(judge: Judge, chain: Sequence[ClientTurn]) -> Iterator[JudgedMessage]:
    if not chain:
        return
    authors = judge.authors([turn.receipt for turn in chain])
    consent = judge.consent(chain[-1].subjects)
    for turn in chain:
        body, author = turn.body, authors.get(turn.receipt)
        if turn is chain[0] and turn.parent:  # The start has been removed.
            yield JudgedMessage(body.reply, Eligibility("unknown"))
        yield from heard_lines(judge, body.heard, body.asker, consent, turn.time)
        eligibility = _eligibility(judge, turn, author, consent)
        model = author.model if author else None
        yield JudgedMessage(body.reply, eligibility, turn.time, turn.receipt, model, body.stop)


def heard_lines(
    judge: Judge,
    heard: Sequence[HistoryMessage],
    asker: ClientIdentity,
    consent: Consent,
    time: str,
) -> list[JudgedMessage]:
    if bar := judge.consent_bar(consent, time):
        return [JudgedMessage(each.message, Eligibility(bar), time) for each in heard]
    replies = [number for number, each in enumerate(heard) if each.message.role == "assistant"]
    # What has been answered was first said in some earlier call, and nothing shows in which.
    doubtful = replies[-1] if replies and judge.has_lapsed(asker, consent, time) else -1
    lines = []
    for number, each in enumerate(heard):
        if number <= doubtful:
            eligibility = Eligibility("no_consent")
        elif each.message.role == "assistant":
            eligibility = _earlier_reply(judge, each)
        elif retells(judge, each.echoes) or any(
            _holds_barred(judge, judge.answers_in(asker, it, time), consent) for it in each.follows
        ):
            eligibility = _RETOLD
        else:
            eligibility = ELIGIBLE
        lines.append(JudgedMessage(each.message, eligibility, time))
    return lines


def retells(judge: Judge, echoes: Iterable[str]) -> bool:
    """Terms are weighed again, since the user may have marked that model since."""
    if not (receipts := set(echoes)):
        return False
    authors = judge.authors(receipts)
    return len(authors) < len(receipts) or any(it.eligibility.bar for it in authors.values())


def _holds_barred(judge: Judge, receipts: list[str], consent: Consent) -> bool:
    """Among a session's answers, or in the request that its summary was made from."""
    if any(judge.of_reply(it, consent).bar for it in judge.authors(receipts).values()):
        return True
    return any(
        line.bar for last in receipts[-1:] for line in lines_of(judge, chain_to(judge, last))
    )


def _eligibility(
    judge: Judge, turn: ClientTurn, author: Author | None, consent: Consent
) -> Eligibility:
    eligibility = judge.of_reply(author, consent)
    return (
        _RETOLD if not eligibility.bar and retells(judge, turn.body.reply_echoes) else eligibility
    )


def _earlier_reply(judge: Judge, heard: HistoryMessage) -> Eligibility:
    """Judged as the recorded turn with the same text. That may be another's, so no thinking."""
    if not (turn := client_turns.find_turn(judge.driver, heard.receipt or "")):
        return Eligibility("unknown")
    author = judge.authors([turn.receipt]).get(turn.receipt)
    return Eligibility(_eligibility(judge, turn, author, judge.consent(turn.subjects)).bar)
