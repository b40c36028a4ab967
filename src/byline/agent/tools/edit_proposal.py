"""Working out what a tool would do to a file, without doing it."""

import asyncio
from collections.abc import Callable

from byline.agent.proposals import ProposedEdit
from byline.agent.tools.base import ToolContext
from byline.core.errors import BylineError
from byline.sandbox.workspace import Sandbox


async def propose_edit(
    context: ToolContext, name: str, contents: Callable[[Sandbox], bytes]
) -> ProposedEdit | None:
    """None for a file in the sandbox's own home or /tmp, which every mode may write."""
    async with context.runtime.sandbox(writes=False) as sandbox:
        return await asyncio.to_thread(_propose, sandbox, name, contents)


def _propose(
    sandbox: Sandbox, name: str, contents: Callable[[Sandbox], bytes]
) -> ProposedEdit | None:
    root, path = sandbox.locate_with_root(name, writing=True)
    if root != sandbox.boundary.workspace:
        return None
    try:
        before = sandbox.read(name)
    except FileNotFoundError:
        before = None
    try:
        after = contents(sandbox)
    except (BylineError, OSError):
        return None  # The call then runs read-only, and explains its failure as it always does.
    return ProposedEdit.of(str(path.relative_to(root)), before, after)
