"""What the user must allow before a store is reached, told their address, or bought from."""

import dataclasses
from datetime import UTC, datetime

import msgspec

from byline.agent import transcript
from byline.agent.approvals import Connect
from byline.agent.entries import ApprovalRequested, UserMessage
from byline.agent.shopping.checkouts import Choices, SavedCheckout
from byline.agent.shopping.deeds import Purchase, ShareAddress
from byline.agent.shopping.stores import StoreRef
from byline.agent.shopping.terms import address_in_words, buyer_in_words
from byline.agent.tools.base import ApprovalRefused, ToolContext
from byline.core import hosts
from byline.core.config.shopping import host_and_port
from byline.sandbox.network.gate import NOT_APPROVED, NetworkAttempt


async def require_connection(context: ToolContext, store: StoreRef) -> None:
    """Asked here, and not by the gate, the question outlives a restart."""
    runtime, (host, port) = context.runtime, host_and_port(store.origin)
    if store.is_listed:
        label = None if runtime.approvals.settings_count else hosts.label(host, port)
    elif (label := runtime.gate.question_about(host, port)) and not runtime.may_ask_about(label):
        return  # The gate refuses it, and says why.
    try:
        if label:
            await context.require(Connect(label))
    except ApprovalRefused:
        runtime.log(NetworkAttempt(host, port, None, False, NOT_APPROVED))
        raise


def sharing(context: ToolContext, store: StoreRef, choices: Choices) -> ShareAddress | None:
    """What must be approved first. Leave to connect to a host is no leave to give it an address."""
    saved = choices.address
    if not saved or (store.is_listed and context.runtime.approvals.settings_count):
        return None
    words = address_in_words(saved.address), buyer_in_words(saved.buyer)
    return ShareAddress(store.origin, choices.address_name, *words, store.is_listed)


def require_attendance(context: ToolContext) -> None:
    # Resuming a turn does not show that anybody has come to watch it.
    request = transcript.last(
        UserMessage, [*filter(transcript.is_request, context.session.entries)]
    )
    if not request or not request.attended or request.origin == "schedule":
        raise ApprovalRefused(
            "Nothing can be bought in an unattended run. The user can buy this checkout in a "
            "conversation that they attend."
        )


async def require_purchase(context: ToolContext, deed: Purchase) -> None:
    """Its few minutes count from now, and not from an earlier question of the same call."""
    await dataclasses.replace(context, now=datetime.now(UTC)).require(deed)


def last_asked(context: ToolContext, saved: SavedCheckout) -> Purchase | None:
    """The latest question about buying this checkout, in this call or an earlier one."""
    for entry in reversed(context.session.entries):
        if type(entry) is ApprovalRequested and entry.approval.kind == Purchase.kind:
            deed = msgspec.convert(entry.approval.details, Purchase)
            if (deed.terms.origin, deed.terms.checkout) == (saved.origin, saved.store_id):
                return deed
    return None
