"""From a model's call to its result."""

import asyncio
import dataclasses
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from byline.agent import transcript
from byline.agent.details import NotAllowed, RefusedHost
from byline.agent.entries import SystemPrompt
from byline.agent.mode_watcher import ModeWatcher
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.agent.tools import permissions, registry
from byline.agent.tools.base import ApprovalRefused, BaseTool, ToolContext, ToolOutput
from byline.agent.tools.tracing import with_scratch_sources
from byline.core.conversation import ToolCall, timestamp
from byline.core.errors import BylineError
from byline.sandbox.process import CommandLimits

_RECOVERY_SECONDS = 20
_MOST_REFUSALS = 5


def context_for(
    call: ToolCall, session: Session, runtime: SessionRuntime, limits: CommandLimits
) -> ToolContext:
    now = datetime.now(UTC)
    if earlier := transcript.decisions(session.entries, call.id, timestamp(now)):
        now = datetime.fromisoformat(earlier[0][0].requested)
    return ToolContext(runtime, session, call, limits, now)


async def authorize(context: ToolContext) -> BaseTool | ToolOutput:
    """The tool that may now run, or why not. Raises `ApprovalNeeded` if the user must be asked."""
    tool = None
    try:
        tool = await _find(context)
        return await permissions.authorize(tool, context) or tool
    except (BylineError, OSError) as error:
        return _failure(error, tool, context)


async def execute(tool: BaseTool, context: ToolContext) -> ToolOutput:
    """Whatever goes wrong goes back to the model, which can often put it right."""
    with context.runtime.refusals() as refused:
        output = await _execute(tool, context)
    if not output.is_error:
        return output
    attempts = [*refused.values()][:_MOST_REFUSALS]
    hosts = (RefusedHost(it.host, it.port, it.needs_listing, it.address) for it in attempts)
    return replace(output, refused=tuple(hosts))


async def recover(context: ToolContext) -> ToolOutput | None:
    """What became of a call that was cut short, if its tool can find out."""
    with suppress(BylineError, OSError):
        tool = registry.tool_named(context.call.name)
        if tool and (output := await tool.parse(context.call.arguments).recover(context)):
            context.runtime.approvals.mail.note(output.sources)
            return output
    return None


async def recover_abandoned(session: Session, runtime: SessionRuntime) -> None:
    """Before a new message, which would close a call that was cut short as merely interrupted."""
    pending = transcript.pending_calls(session.entries)
    if not (pending and pending[0].started):
        return
    allowed = runtime.settings.limits
    limits = CommandLimits(_RECOVERY_SECONDS, allowed.command_memory_mb, allowed.tool_output)
    context = context_for(pending[0].call, session, runtime, limits)
    with suppress(TimeoutError):
        async with asyncio.timeout(_RECOVERY_SECONDS):
            found = await recover(dataclasses.replace(context, is_abandoned=True))
        if found:
            await session.append(found.answering(context.call))


def _failure(
    error: BylineError | OSError, tool: BaseTool | None, context: ToolContext
) -> ToolOutput:
    text = str(error) if isinstance(error, BylineError) else f"{error.strerror or error}."
    details = NotAllowed() if isinstance(error, ApprovalRefused) else None
    surface = tool.desktop_surface(context) if tool else None
    return ToolOutput(text, True, details=details, failed_on=surface)


async def _execute(tool: BaseTool, context: ToolContext) -> ToolOutput:
    runtime = context.runtime
    try:
        with (
            runtime.approvals.during_call(context.allowed),
            runtime.writing_allowed(context.access.may_write),
        ):
            output = await _execute_with_hooks(tool, context)
        runtime.approvals.mail.note(output.sources)
        sources = await with_scratch_sources(output.sources, context.session.id, runtime)
        return replace(output, sources=sources)
    except (BylineError, OSError) as error:
        return _failure(error, tool, context)
    finally:
        runtime.get(ModeWatcher).watch()


async def _execute_with_hooks(tool: BaseTool, context: ToolContext) -> ToolOutput:
    toolsets = [context.runtime.get(toolset) for toolset in registry.toolsets()]
    for toolset in toolsets:
        await toolset.before_call(context)
    output = await tool.execute(context)
    for toolset in toolsets:
        with suppress(BylineError, OSError):  # The work is done, and the model must hear of it.
            output = await toolset.after_call(context, output)
    return output


async def _find(context: ToolContext) -> BaseTool:
    call, runtime = context.call, context.runtime
    prompt = transcript.last(SystemPrompt, context.session.entries)
    offered = [tool.name for tool in prompt.tools] if prompt else []
    if call.name not in offered:
        raise BylineError(
            f"There is no tool {call.name[:64]!r}. The tools are {', '.join(offered)}."
        )
    if tool := registry.tool_named(call.name):
        # A session keeps its prompt when it goes private.
        if runtime.private and not tool.for_private_sessions:
            raise BylineError(f"A private session has no network, and so no {call.name}.")
        return tool.parse(call.arguments)
    for toolset in registry.toolsets():
        if found := await runtime.get(toolset).find(call):
            return found
    raise BylineError(f"The tool {call.name} is no longer there.")
