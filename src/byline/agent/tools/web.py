"""Pages and searches, which go through the same gate as commands do."""

import asyncio
from functools import partial

from msgspec.structs import replace

from byline.agent.approvals import Connect, Deed
from byline.agent.context import documents, images, text_files
from byline.agent.details import NotAllowed
from byline.agent.localhost import connect_to_localhost
from byline.agent.tools.base import (
    ApprovalRefused,
    BaseTool,
    Count,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
    Words,
)
from byline.agent.tools.tracing import Tracing
from byline.core.errors import BylineError
from byline.core.text import quotation
from byline.sandbox.network import Refused, fetch, search
from byline.sandbox.network.download import is_local, web_address
from byline.sandbox.network.gate import NOT_APPROVED, NetworkAttempt


class Fetch(BaseTool):
    """Get a web page as Markdown. The user is asked about a host that they have not allowed."""

    tool_name = "fetch"
    tool_kind = "fetch"
    is_read_only = True
    for_private_sessions = False

    url: Words
    offset: Count = 1

    def summary(self) -> str:
        return self.url

    async def authorize(self, context: ToolContext) -> None:
        # Asked here, and not by the gate, the question outlives a restart.
        runtime, url = context.runtime, web_address(self.url.strip())
        host, port = url.raw_host or "", url.port or 0
        if is_local(url):
            return
        if (label := runtime.gate.question_about(host, port)) and runtime.may_ask_about(label):
            try:
                await context.require(Connect(label))
            except ApprovalRefused:
                runtime.log(NetworkAttempt(host, port, None, False, NOT_APPROVED))
                raise

    async def execute(self, context: ToolContext) -> ToolOutput:
        runtime = context.runtime
        output = await self._fetch(context)
        if not is_local(web_address(self.url.strip())) or isinstance(output.details, NotAllowed):
            return output
        # The agent's own server may have read any file that a command can, at any earlier time.
        async with runtime.sandbox(writes=False) as sandbox:
            boundary = sandbox.boundary
        sources = await runtime.get(Tracing).sources(
            output.text, None, boundary, (), "the agent's own server"
        )
        return replace(output, sources=sources)

    async def _fetch(self, context: ToolContext) -> ToolOutput:
        try:
            page = await fetch(
                self.url, context.runtime.gate, partial(connect_to_localhost, context.runtime)
            )
        except Refused as error:
            return ToolOutput(str(error), is_error=True, details=NotAllowed())
        if images.is_image(page.data):
            picture = await asyncio.to_thread(images.sendable, page.data)
            return ToolOutput(f"{page.url} is an image.", images=(picture,))
        text = page.text
        if kind := documents.kind_of(page.url, page.data):
            text = (await asyncio.to_thread(documents.extract, kind, page.data)).text
        if text is None and page.status >= 300:  # Servers often leave an error's type out.
            text = page.data.decode(errors="replace")
        if text is None:
            raise BylineError(
                f"{page.url} is {page.media_type}, and not text. Use curl to save it."
            )
        data = text.replace("\0", "").encode(errors="replace")
        shown = text_files.page(data, self.offset, len(data), context.limits.output)
        if page.status >= 300:
            return ToolOutput(f"{page.url} answered with status {page.status}.\n{shown}", True)
        return ToolOutput(shown if page.url == self.url else f"[From {page.url}]\n{shown}")


class Search(Deed, frozen=True):
    """A query for the user's search engine, which needs no approval until mail has been read."""

    kind = "search"
    may_last = True
    may_last_for_good = False

    query: str

    def subject(self) -> str:
        return "the web"

    def question(self) -> str:
        return f"Search the web for this?\n{quotation(self.query)}"


class WebSearch(BaseTool):
    """Search the web."""

    tool_name = "web_search"
    tool_kind = "fetch"
    is_read_only = True
    for_private_sessions = False

    query: Words

    def summary(self) -> str:
        return self.query

    async def authorize(self, context: ToolContext) -> None:
        if not context.runtime.approvals.settings_count:
            await context.require(Search(self.query))

    async def execute(self, context: ToolContext) -> ToolOutput:
        if not (engine := context.runtime.settings.network.search):
            raise BylineError("No search engine is set under [network] in config.toml.")
        hits = await search(self.query, engine, context.runtime.log)
        text = "\n\n".join(f"{hit.title}\n{hit.url}\n{hit.snippet}".strip() for hit in hits)
        return ToolOutput(text[: context.limits.output] or "Nothing was found.")


class WebTools(Toolset):
    """The tools for the web. Searching needs an engine in the settings."""

    tools = (Fetch, WebSearch)

    async def offer(self, recipient: Recipient) -> Offer:
        offered = (await super().offer(recipient)).tools
        if not self.runtime.settings.network.search:
            offered = [tool for tool in offered if tool.name != WebSearch.tool_name]
        return Offer(offered)
