"""`byline verify`."""

import typer

from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.terminal.output import write


def verify() -> None:
    """Check the receipts for signs of tampering.

    Exits with 1 if a hash chain is broken.
    """
    from byline.store.ledger import receipts as stored

    with open_store() as database:
        verdict = stored.verify(database)
    for problem in verdict.problems:
        write(problem, "red")
    state = "Broken" if verdict.problems else "Intact"
    write(f"{state}. Receipts: {verdict.receipts:,}. Chains: {verdict.chains:,}.")
    if verdict.pruned:
        write(f"Older rows removed by retention: {verdict.pruned:,}.")
    raise typer.Exit(1 if verdict.problems else 0)
