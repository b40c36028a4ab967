"""Transcription and synthesis on any lane, for the agent and for outside clients."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec.structs import replace

from byline.core.catalog.speech import default_voice
from byline.core.config import Settings
from byline.core.config.voice import AUTO, FASTEST, SLOWEST, normal_language
from byline.core.conversation import Failed, Progress
from byline.core.errors import BylineError, UsageError
from byline.core.speech import (
    MAX_CHARACTERS,
    Observer,
    Segment,
    Speech,
    SynthesisCall,
    Transcript,
    TranscriptionCall,
)
from byline.llm.routing import Choice
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.speech import Voice, choose_transcriber, choose_voice
from byline.llm.speech import hosted, recognition
from byline.llm.speech.pieces import Piece
from byline.llm.speech.piper import Utterance
from byline.llm.speech.samples import resample
from byline.proxy.services import ProxyServices
from byline.proxy.speech_attempt import Amount, Plan, SpeechAttempt, unusable
from byline.proxy.speech_models import Job

Heard = tuple[list[Segment], str | None]

_CHARACTERS_A_SECOND = 10  # Slower than anyone speaks, since a budget must err on the safe side.
_MOST_SESSIONS = 1000
_TELLS_LANGUAGE_SECONDS = 2  # A word or two is often taken for another language.


@dataclass(frozen=True)
class SpeechCalls:
    """One caller's calls. A wrong name or value raises; any later failure is returned."""

    services: ProxyServices
    settings: Settings
    origin: CallOrigin
    observe: Observer
    # An outside client's further fields, which only a hosted lane can honour.
    options: Mapping[str, str] = field(default_factory=dict)
    changes: tuple[str, ...] = ()

    async def transcribe(self, call: TranscriptionCall) -> Transcript | Failed:
        origin = replace(self.origin, purpose="transcription")
        if not (choice := choose_transcriber(call.model, call.is_draft, origin, self.settings)):
            return Transcript("")
        written = normal_language(call.language or self.settings.voice.language)
        language = None if written == AUTO else written.partition("_")[0]
        whole, attempt = Piece(call.audio), self._attempt(origin, choice)
        job: Job = "draft" if call.is_draft else "final"
        plan: Plan[Heard] = Plan(
            partial(self._hear_locally, choice, job, whole, language)
            if choice.lane.kind == "local"
            else partial(self._hear_hosted, attempt, choice, whole, language),
            Amount(whole.seconds),
            partial(self.services.speech.whisper, choice.id, job, self.observe),
            [*self.options.values()],
            is_counted=not call.is_draft,
        )
        if isinstance(outcome := await attempt.run(plan), Failed):
            return outcome
        (segments, heard_in), receipt = outcome
        if heard_in and not (language or call.is_draft) and whole.seconds > _TELLS_LANGUAGE_SECONDS:
            self._remember_language(heard_in)
        return Transcript(" ".join(it.text for it in segments), receipt, heard_in, tuple(segments))

    async def synthesize(self, call: SynthesisCall) -> Speech | Failed:
        speed = self.settings.voice.speed if call.speed is None else call.speed
        if not SLOWEST <= speed <= FASTEST:
            raise UsageError(f"The speed must be from {SLOWEST:g} to {FASTEST:g}.")
        if not call.text.strip():
            raise UsageError("There is no text to speak.")
        if len(call.text) > MAX_CHARACTERS:
            raise UsageError(f"The text is over the limit of {MAX_CHARACTERS:,} characters.")
        origin, voice = replace(self.origin, purpose="synthesis"), self._voice(call)
        attempt = self._attempt(origin, voice.choice)
        attempt.changes += voice.changes
        plan: Plan[Utterance] = Plan(
            partial(self._speak_locally, voice, call.text, speed)
            if voice.choice.lane.kind == "local"
            else partial(self._speak_hosted, attempt, voice, call.text, speed),
            _at_most(call.text, speed),
            partial(self.services.speech.piper, voice.name, self.observe),
            [call.text, voice.name, *self.options.values()],
        )
        if isinstance(outcome := await attempt.run(plan), Failed):
            return outcome
        utterance, receipt = outcome
        return Speech(utterance.audio, utterance.rate, receipt, utterance.visemes)

    async def warm(self) -> None:
        """Loads each model that can be had, and then raises the first failure."""
        origin, settings = replace(self.origin, purpose="transcription"), self.settings
        models = self.services.speech

        async def hearing(job: Job) -> None:
            choice = choose_transcriber(None, job == "draft", origin, settings)
            if choice and await is_wanted(choice):
                await models.whisper(choice.id, job, self.observe)

        async def speaking() -> None:
            if await is_wanted((voice := self._voice(SynthesisCall(""))).choice):
                await models.piper(voice.name, self.observe)

        async def is_wanted(choice: Choice) -> bool:
            is_local = choice.lane.kind == "local"
            return is_local and not await unusable(self.services, choice, origin, settings)

        errors = []
        for load in (partial(hearing, "final"), speaking, partial(hearing, "draft")):
            try:
                await load()  # In turn, so that their progress can be followed.
            except BylineError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _attempt(self, origin: CallOrigin, choice: Choice) -> SpeechAttempt:
        attempt = SpeechAttempt(self.services, self.settings, origin, choice)
        attempt.changes += self.changes
        if choice.lane.kind == "local":
            dropped = (name for name in self.options if name != "response_format")
            attempt.changes += (f"dropped {name}, which the local lane lacks" for name in dropped)
        return attempt

    def _voice(self, call: SynthesisCall) -> Voice:
        language = normal_language(call.language or self.settings.voice.language)
        if language == AUTO and not self.origin.token:
            language = self.services.speech.languages.get(self.origin.session or "", AUTO)
        origin = replace(self.origin, purpose="synthesis")
        return choose_voice(call.model, call.voice, language, origin, self.settings)

    def _remember_language(self, language: str) -> None:
        known, session = self.services.speech.languages, self.origin.session
        if session and not self.origin.token and default_voice(language):
            if len(known) > _MOST_SESSIONS:
                known.clear()
            known[session] = language

    async def _hear_locally(
        self, choice: Choice, job: Job, whole: Piece, language: str | None
    ) -> Heard:
        models, segments = self.services.speech, []
        whisper = await models.whisper(choice.id, job, self.observe)
        for piece in whole.split(recognition.PIECE_SECONDS):
            self._show_progress(piece, whole)
            work = partial(recognition.recognize, whisper, piece, language, job == "draft")
            more, language = await models.run(job, work)
            segments += more
        return segments, language

    async def _hear_hosted(
        self, attempt: SpeechAttempt, choice: Choice, whole: Piece, language: str | None
    ) -> Heard:
        fields = {"model": choice.upstream, "response_format": "json", **self.options}
        fields |= {"language": language} if language else {}
        segments = []
        if whole.seconds > hosted.PIECE_SECONDS:
            attempt.changes.append(f"sent it in parts of up to {hosted.PIECE_SECONDS} s")
        for piece in whole.split(hosted.PIECE_SECONDS):
            self._show_progress(piece, whole)
            if not await asyncio.to_thread(piece.may_hold_speech):
                attempt.changes.append(f"did not send {piece.seconds:.1f} s without speech")
                continue
            amount, request = Amount(piece.seconds), hosted.transcription_request(piece, fields)
            reply = await attempt.post("/audio/transcriptions", *request, amount)
            segments += hosted.read_transcription(reply, piece)
            attempt.charge(amount)
        return [replace(it, text=attempt.scrubbed(it.text)) for it in segments], language

    def _show_progress(self, piece: Piece, whole: Piece) -> None:
        if piece.seconds < whole.seconds:
            self.observe(Progress("Transcribing", int(piece.start), int(whole.seconds)))

    async def _speak_locally(self, voice: Voice, text: str, speed: float) -> Utterance:
        models, spoken = self.services.speech, []
        piper = await models.piper(voice.name, self.observe)
        sentences = piper.sentences(text, speed)
        while sentence := await models.run("voice", lambda: next(sentences, None)):
            spoken.append(sentence)
        return await models.run("voice", partial(piper.join, spoken))

    async def _speak_hosted(
        self, attempt: SpeechAttempt, voice: Voice, text: str, speed: float
    ) -> Utterance:
        fields = {"model": voice.choice.upstream, "voice": voice.name, "response_format": "wav"}
        parts, spoken = hosted.split_text(text), []
        if len(parts) > 1:
            attempt.changes.append(f"sent it in {len(parts)} parts")
        for part in parts:
            body = msgspec.json.encode({**fields, **self.options, "input": part, "speed": speed})
            most = _at_most(part, speed)
            reply = await attempt.post("/audio/speech", "application/json", body, most)
            audio, rate = await asyncio.to_thread(hosted.read_speech, reply)
            attempt.charge(Amount(len(audio) / 2 / rate, len(part)))
            spoken.append((audio, rate))
        rate = spoken[0][1]
        return Utterance(
            b"".join(it if own == rate else resample(it, own, rate) for it, own in spoken), rate
        )


def _at_most(text: str, speed: float) -> Amount:
    return Amount(len(text) / _CHARACTERS_A_SECOND / speed, len(text))
