"""Pages and searches, which go through the same gate as commands do."""

import asyncio

from byline.agent.context import attachments, images, text_files
from byline.agent.tools.base import Action, Count, ToolContext, ToolOutput, Words
from byline.core.errors import BylineError
from byline.sandbox.network import fetch, search


class Fetch(Action):
    """Get a web page as Markdown. The user is asked about a host that they have not allowed."""

    url: Words
    offset: Count = 1

    async def authorize(self, context: ToolContext) -> None:
        context.require_ordinary("network")

    async def execute(self, context: ToolContext) -> ToolOutput:
        page = await fetch(self.url, context.runtime.gate)
        if images.is_image(page.data):
            picture = await asyncio.to_thread(images.sendable, page.data)
            return ToolOutput(f"{page.url} is an image.", images=(picture,))
        text = page.text
        if attachments.is_pdf(page.data):
            text = await asyncio.to_thread(attachments.pdf_text, page.data)
        if text is None:
            raise BylineError(
                f"{page.url} is {page.media_type}, and not text. Use curl to save it."
            )
        data = text.replace("\0", "").encode(errors="replace")
        shown = text_files.page(data, self.offset, len(data), context.limits.output)
        return ToolOutput(shown if page.url == self.url else f"[From {page.url}]\n{shown}")


class WebSearch(Action):
    """Search the web."""

    query: Words

    async def authorize(self, context: ToolContext) -> None:
        context.require_ordinary("network")

    async def execute(self, context: ToolContext) -> ToolOutput:
        if not (engine := context.runtime.settings.network.search):
            raise BylineError("No search engine is set under [network] in config.toml.")
        hits = await search(self.query, engine, context.runtime.log)
        text = "\n\n".join(f"{hit.title}\n{hit.url}\n{hit.snippet}".strip() for hit in hits)
        return ToolOutput(text[: context.limits.output] or "Nothing was found.")
