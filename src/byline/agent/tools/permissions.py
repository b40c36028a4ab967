"""Holding a tool call to its session's mode.

Outside automatic mode a call gets a read-only workspace, whatever its tool declares, unless the
user has approved its change.
"""

import re
from contextlib import suppress

from msgspec.structs import replace

from byline.agent import transcript
from byline.agent.approvals import ApprovalNeeded
from byline.agent.details import NotAllowed
from byline.agent.entries import ToolFinished, ToolTried
from byline.agent.modes import WRITES_MARK
from byline.agent.proposals import Proposal, ProposedCall, ProposedCommand
from byline.agent.tools.base import ApprovalRefused, BaseTool, ToolContext, ToolOutput
from byline.core.conversation.approval import GRANTED

_REFUSED_IN_PLAN_MODE = (
    "This was not done, because it may change things and the session is in plan mode. Describe "
    "the change instead. Only the user can change the mode."
)
_NO_SANDBOX = (
    "With no sandbox, plan mode cannot keep a command from changing files, so none runs. Use the "
    "tools that read and search."
)
_RAN_READ_ONLY = f"[This ran read-only. If it must change files, end it with `{WRITES_MARK}`.]"
_MARKED = re.compile(rf"(^|\s){re.escape(WRITES_MARK)}\s*$", re.MULTILINE)
# How programs report a refused write, in the back ends where a command can be tried first. A
# virtual machine is not one: it must restart for its workspace to become writable.
_REFUSED_WRITE = {
    "bubblewrap": re.compile(r"read-?only (file ?system|database)|\bEROFS\b", re.IGNORECASE),
    "seatbelt": re.compile(r"operation not permitted|readonly database|\bEPERM\b", re.IGNORECASE),
}


async def authorize(tool: BaseTool, context: ToolContext) -> ToolOutput | None:
    """The tool's own checks, and its mode's. Returns the result if the call goes no further."""
    runtime = context.runtime
    mode = await runtime.store.read(runtime.mode.read)
    proposal = None if mode == "auto" else await tool.proposal(context)
    tried = transcript.trial(context.session.entries, context.call.id)
    if mode == "plan" and tried:
        return _left_as_tried(tried, _REFUSED_IN_PLAN_MODE)
    if mode == "plan" and proposal:
        _check_plan_mode(proposal, context)
    await tool.authorize(context)
    context.access.may_write = mode == "auto"
    if mode == "ask" and proposal:
        try:
            await _ask(proposal, context, was_tried=tried is not None)
        except ApprovalRefused as refusal:
            if not tried:
                raise
            return _left_as_tried(tried, f"This ran read-only, and could not write. {refusal}")
    return None


def conclude(finished: ToolFinished, context: ToolContext) -> ToolFinished | ToolTried:
    """What is stored once a call has run. A command that was kept from writing is not over."""
    if not (context.access.is_trial and context.runtime.backend):
        return finished
    result = finished.result
    if _REFUSED_WRITE[context.runtime.backend.name].search(result.text):
        return ToolTried(finished)
    if result.is_error:  # It may have hidden the reason.
        return replace(finished, result=replace(result, text=f"{result.text}\n{_RAN_READ_ONLY}"))
    return finished


def _check_plan_mode(proposal: Proposal, context: ToolContext) -> None:
    if not isinstance(proposal, ProposedCommand):
        raise ApprovalRefused(_REFUSED_IN_PLAN_MODE)
    if not context.runtime.backend or context.runtime.kind == "none":
        raise ApprovalRefused(_NO_SANDBOX)


async def _ask(proposal: Proposal, context: ToolContext, was_tried: bool) -> None:
    access, backend = context.access, context.runtime.backend
    if isinstance(proposal, ProposedCommand) and not backend:
        pass  # With no sandbox, the user has just allowed this very command.
    elif isinstance(proposal, ProposedCall) and _was_just_approved(context):
        pass
    elif isinstance(proposal, ProposedCommand) and was_tried:
        await context.require(replace(proposal, was_tried=True))
    elif isinstance(proposal, ProposedCommand) and _can_be_tried(proposal, context):
        access.is_trial = True
        with suppress(ApprovalNeeded):  # Unless the user has allowed it for the session.
            await context.require(proposal)
            access.is_trial = False
    else:
        await context.require(proposal)
    access.may_write = not access.is_trial


def _was_just_approved(context: ToolContext) -> bool:
    """By the tool's own question about this call, and not by an answer from some other time."""
    return any(decision != GRANTED for decision in context.allowed.values())


def _can_be_tried(proposal: ProposedCommand, context: ToolContext) -> bool:
    backend = context.runtime.backend
    if not backend or backend.name not in _REFUSED_WRITE:
        return False
    return not (proposal.keeps_running or _MARKED.search(proposal.command))


def _left_as_tried(tried: ToolFinished, why: str) -> ToolOutput:
    text = f"{tried.result.text}\n[{why}]"
    return ToolOutput(text, is_error=True, sources=tried.sources, details=NotAllowed())
