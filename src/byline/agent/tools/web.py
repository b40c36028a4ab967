"""Pages and searches, which go through the same gate as commands do."""

import asyncio

from byline.agent.context import attachments, images, text_files
from byline.agent.tools.base import Action, Count, Job, Output, Words
from byline.core.errors import BylineError
from byline.sandbox.network import fetch, search


class Fetch(Action):
    """Get a web page as Markdown. The user is asked about a host that they have not allowed."""

    url: Words
    offset: Count = 1

    async def ask_leave(self, job: Job) -> None:
        job.require_ordinary("network")

    async def perform(self, job: Job) -> Output:
        page = await fetch(self.url, job.workshop.gate)
        if images.is_image(page.data):
            picture = await asyncio.to_thread(images.sendable, page.data)
            return Output(f"{page.url} is an image.", images=(picture,))
        text = page.text
        if attachments.is_pdf(page.data):
            text = await asyncio.to_thread(attachments.pdf_text, page.data)
        if text is None:
            raise BylineError(
                f"{page.url} is {page.media_type}, and not text. Use curl to save it."
            )
        data = text.replace("\0", "").encode(errors="replace")
        shown = text_files.page(data, self.offset, len(data), job.limits.output)
        return Output(shown if page.url == self.url else f"[From {page.url}]\n{shown}")


class WebSearch(Action):
    """Search the web."""

    query: Words

    async def ask_leave(self, job: Job) -> None:
        job.require_ordinary("network")

    async def perform(self, job: Job) -> Output:
        if not (engine := job.workshop.settings.network.search):
            raise BylineError("No search engine is set under [network] in config.toml.")
        hits = await search(self.query, engine, job.workshop.log)
        text = "\n\n".join(f"{hit.title}\n{hit.url}\n{hit.snippet}".strip() for hit in hits)
        return Output(text[: job.limits.output] or "Nothing was found.")
