"""An attached recording, as the text that a model is sent."""

import asyncio

from byline.agent.context.attachments import Attached, attach_transcript
from byline.agent.runtime import SessionRuntime
from byline.core.conversation import Event, Notice, Progress
from byline.core.speech import SpeechClient, TranscriptionCall
from byline.core.system import extras


def is_voice_note(name: str, data: bytes) -> bool:
    from byline.llm.speech.audio_files import is_audio  # Late, since it brings numpy.

    return is_audio(name, data)


async def transcribe(
    name: str, data: bytes, budget: int, speech: SpeechClient, runtime: SessionRuntime
) -> tuple[Attached, tuple[str, ...]]:
    """With its receipt. The proxy keeps a private session's audio from third parties."""
    from byline.llm.speech.audio_files import decode, needs_decoder

    def observe(event: Event) -> None:
        if isinstance(event, Notice | Progress):
            runtime.observe(runtime.session, event)

    if await asyncio.to_thread(needs_decoder, data):  # `decode` would tell only the daemon's log.
        await extras.provide("voice", observe)
    audio = await asyncio.to_thread(decode, data, "It")
    observe(Progress(f"Transcribing {name}"))
    heard = await speech.transcribe(TranscriptionCall(audio, runtime.session), observe)
    if not heard.text.strip():
        runtime.warn(f"No speech was heard in {name}.")
    receipts = (heard.receipt.id,) if heard.receipt else ()
    return attach_transcript(name, heard.text, budget=budget), receipts
