"""Which function does each action."""

from msgspec.structs import replace

from byline.agent.tools.base import ToolContext, ToolOutput
from byline.agent.tools.mail import filing, reading, writing
from byline.agent.tools.mail.arguments import MailArguments
from byline.agent.tools.mail.call import begun
from byline.core.errors import BylineError, describe

_AUTHORIZE = {
    "search": reading.authorize_search,
    "draft": writing.authorize_draft,
    "send": writing.authorize_send,
    "file": filing.authorize,
}
_EXECUTE = {
    "folders": reading.folders,
    "search": reading.find,
    "read": reading.read,
    "thread": reading.thread,
    "attachment": reading.attachment,
    "save": reading.save,
    "draft": writing.draft,
    "send": writing.send,
    "file": filing.file,
}


async def authorize(given: MailArguments, context: ToolContext) -> None:
    """Its errors have no sources, so none may quote a message."""
    async with begun(given, context) as call:
        if check := _AUTHORIZE.get(given.action):
            await check(call)


async def execute(given: MailArguments, context: ToolContext) -> ToolOutput:
    async with begun(given, context) as call:
        try:
            output = await _EXECUTE[given.action](call)
        except (BylineError, OSError) as error:
            output = ToolOutput(describe(error), is_error=True)
        return replace(output, sources=call.sources)


async def recover(given: MailArguments, context: ToolContext) -> ToolOutput:
    async with begun(given, context) as call:
        return await writing.recover(call)
