"""`byline orders`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.money import money
from byline.core.text import quotation
from byline.interfaces.cli.agent.shopper import with_shopper
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import (
    complain,
    local_time,
    one_line,
    say,
    write,
    write_json,
    write_table,
)

if TYPE_CHECKING:
    from byline.agent.shopping.orders import OrderRecord
    from byline.agent.shopping.stores import Shopper

app = typer.Typer(invoke_without_command=True)

OrderId = Annotated[str, typer.Argument(metavar="ID", help="As `byline orders` lists it.")]


@app.callback()
def orders(
    context: typer.Context,
    as_json: AsJson = False,
    with_failed: Annotated[
        bool, typer.Option("--all", help="Also those that were approved, but not placed.")
    ] = False,
) -> None:
    """List what the agent has bought, the newest first.

    Stores are first asked about any order whose outcome is unknown.
    """
    if context.invoked_subcommand:
        return
    from byline.agent.shopping.orders import list_orders
    from byline.agent.shopping.settlement import settle_all

    async def settled(shopper: "Shopper") -> list["OrderRecord"]:
        for order in await settle_all(shopper):
            if order.state == "failed":
                say(f"Order {order.id} at {order.store} turns out not to have been placed.")
        return await shopper.store.read(list_orders, with_failed)

    found = with_shopper(settled)
    if as_json:
        for order in found:
            write_json(order)
    elif found:
        write_table(
            ("ID", "TIME", "STORE", "TOTAL", "STATE", "CHOSEN BY", "ITEMS"), map(_row, found)
        )
    else:
        say("There are no orders.")
    for order in found:
        if order.notice:
            complain(order.notice)


@app.command()
def show(order_id: OrderId, as_json: AsJson = False) -> None:
    """Show an order's delivery, its approval, who chose it and what the store was told."""
    from byline.agent.shopping.orders import find_order
    from byline.agent.shopping.settlement import follow
    from byline.interfaces.cli.conversations.shopping import shopping_lines

    async def followed(shopper: "Shopper") -> "OrderRecord":
        return await follow(shopper, await shopper.store.read(find_order, order_id))

    order = with_shopper(followed)
    if as_json:
        write_json(order)
        return
    for line, style in shopping_lines(order.shown):
        write(line, style or None)
    write(f"\nSession {order.session}")
    for what, by in (("Chosen", order.chosen_by), ("Put to you", order.bought_by)):
        write(f"{what} by {by.model or 'an unnamed model'} (receipt {by.receipt})")
    asked = local_time(order.approval.requested)
    write(f"\nAsked at {asked}, and approved from the {order.decision.by}:", "bold")
    write(f"{order.approval.question}\nHash: {order.approval.digest}")
    write("\nWhat the store was told:", "bold")
    for told in order.told:
        write(f"{told.action}\n{quotation(json.dumps(told.sent, ensure_ascii=False))}")
    if order.notice:
        complain(order.notice)


@app.command()
def settle(
    order_id: OrderId,
    was_placed: Annotated[
        bool, typer.Option("--placed/--not-placed", help="What you learnt.", show_default=False)
    ],
) -> None:
    """Record the outcome of an order that its store can no longer be asked about."""
    from byline.agent.shopping.orders import find_order
    from byline.agent.shopping.settlement import settle_by_hand

    async def settled(shopper: "Shopper") -> "OrderRecord":
        order = await shopper.store.read(find_order, order_id)
        return await settle_by_hand(shopper, order, was_placed)

    write(f"Order {with_shopper(settled).id} is recorded as {'' if was_placed else 'not '}placed.")


def _row(order: "OrderRecord") -> list[str]:
    from byline.interfaces.cli.conversations.shopping import STATES

    items = ", ".join(f"{it.quantity} x {it.title}" for it in order.shown.bill.lines)
    return [
        order.id,
        local_time(order.created),
        order.store,
        money(order.total, order.currency),
        "ALTERED" if order.altered else STATES[order.state],
        order.chosen_by.model or "",
        one_line(items, 60),
    ]
