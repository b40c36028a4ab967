"""What benchmarks publish: ATIF, and the trajectories of OpenHands and the two SWE-agents."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from byline.audit.log import Log
from byline.audit.notes import REPEATED
from byline.audit.readers.agents.transcript import (
    Transcript,
    at,
    sidecar,
    take_call,
    take_id,
    take_message,
)
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.providers.wire import Json, obj, objects, text


def is_atif(name: str, record: Json) -> bool:
    return text(record.get("schema_version")).startswith("ATIF") and "steps" in record


def read_atif(log: Log) -> Iterator[Response]:
    for line, record in log.objects():
        waiting: list[tuple[Json, Any]] = [(record, at(record, "agent.extra.parent_session_id"))]
        for run, parent in waiting:
            session = run.get("session_id") or run.get("trajectory_id")
            if parent and session == parent:  # A subagent may share its parent's.
                session = run.get("trajectory_id") or session
            yield from _steps(log, line, run, Transcript(session, parent))
            waiting += [(child, session) for child in objects(run.get("subagent_trajectories"))]


def _steps(log: Log, line: int, run: Json, transcript: Transcript) -> Iterator[Response]:
    for step in objects(run.get("steps")):
        if step.get("source") not in ("agent", "user", "system"):
            log.skip_unknown(step.get("source"), line)
        if step.get("source") != "agent" or step.get("llm_call_count") == 0:
            continue
        if step.get("is_copied_context"):
            log.skip(REPEATED, line)
            continue
        model, time = step.get("model_name") or at(run, "agent.model_name"), step.get("timestamp")
        marks = transcript.add(log.line_of(time, line), model, time).marks
        marks.thinks = bool(step.get("reasoning_content"))
        for call in objects(step.get("tool_calls")):
            take_call(marks, call.get("tool_call_id"))
        transcript.end()
    yield from transcript


def is_swe_agent(name: str, record: Json) -> bool:
    is_mini = text(record.get("trajectory_format")).startswith("mini-swe-agent")
    return is_mini or {"trajectory", "history", "info"} <= record.keys()


def read_swe_agent(log: Log) -> Iterator[Response]:
    for line, run in log.objects():
        transcript = Transcript(None)
        model = at(run, "replay_config.agent.model.name") or at(run, "info.config.model.model_name")
        for message in objects(run.get("history") or run.get("messages")):
            is_reply = message.get("object") == "response"
            if is_reply or (message.get("role") == "assistant" and not message.get("is_demo")):
                reply = message if is_reply else obj(at(message, "extra.response"))
                response = transcript.add(line)
                _take_reply(response, reply, model)
                if not reply:
                    take_message(response.marks, message)
                transcript.end()
        responses = list(transcript)
        for _ in objects(run.get("trajectory"))[len(responses) :]:
            log.skip("a step that its history leaves out", line)
        yield from responses


def _take_reply(response: Response, reply: Json, asked: Any) -> None:
    """LiteLLM rebuilds a reply, with fields and sometimes an id of its own."""
    response.claims = claiming(asked, reply.get("model"))
    response.id, response.time = label(reply.get("id")), response.time or reply.get("created")
    take_id(response.marks, reply.get("id"))
    response.marks.take_parts(reply.get("choices") or reply.get("output"))


def is_openhands(name: str, record: Json) -> bool:
    is_event = (
        text(record.get("kind")).endswith("Event") or "action" in record or "observation" in record
    )
    return (
        is_event
        and {"id", "timestamp"} <= record.keys()
        and (record.get("source") in ("user", "agent", "environment"))
    )


def read_openhands(log: Log) -> Iterator[Response]:
    """A list of events, or CONVERSATION/events/ with a file for each."""
    folder = PurePath(log.name).parent
    is_stored = folder.name == "events"
    transcript = Transcript(folder.parent.name if is_stored else None)
    last = None
    for line, event in log.objects():
        reply = obj(at(event, "tool_call_metadata.model_response"))
        is_said = event.get("kind") == "ActionEvent" or (
            event.get("source") == "agent"
            and (event.get("kind") == "MessageEvent" or event.get("action") == "message")
        )
        if event.get("kind") == "ObservationEvent" or event.get("source") == "user":
            last = None  # A gateway may give the next response the same id.
        if not is_said and not (reply and "action" in event):
            continue
        own = event.get("llm_response_id") or reply.get("id")
        if not own or own != last:  # The calls of one response are an event each.
            transcript.end()
        last = own
        response = transcript.add(line, None, event.get("timestamp"), own)
        if is_stored and len(text(own)) >= RANDOM_ID:  # It joins the files of one response.
            response.key = hash(own)
        if reply:
            _take_reply(response, reply, None)
            continue
        take_id(response.marks, own)
        take_call(response.marks, event.get("tool_call_id"))
        message = obj(event.get("llm_message", event))
        take_message(response.marks, message)
        response.marks.take_parts(message.get("responses_reasoning_item"))
        if is_stored and not transcript.latest_model:
            state = sidecar(folder.parent / "base_state.json")
            transcript.latest_model = at(state, "agent.llm.model")
    yield from transcript
