"""One response, as each of several formats that have no reader would log it."""

from tests.audit.samples import SECRET, fernet, lines, mixed

CALL, SEALED, TIME = f"call_{mixed(24)}", fernet(), 1_780_000_000
BLOCKS = [
    {"type": "thinking", "thinking": "", "signature": {"type": "gpt_responses_v1", "data": SEALED}},
    {"type": "tool_use", "id": CALL, "input": {"model": "claude-opus-5", "session": SECRET}},
]
USER = {"role": "user", "content": SECRET}
FORMATS = {
    "flat": lines(
        {"sessionId": "kid", "parentSessionId": "top", **USER},
        {"sessionId": "kid", "role": "assistant", "model": "m1", "ts": TIME, "content": BLOCKS},
    ),
    "header": lines(
        {"type": "session", "id": "kid", "parent": "top", "model": "m1"},
        {"type": "message", "id": "1", "message": USER},
        {"type": "message", "parent": "1", "at": TIME, "message": {"role": "ai", "parts": BLOCKS}},
    ),
    "events": lines(
        {"event": "session.start", "data": {"thread_id": "kid", "spawned_by": "top", "llm": "m1"}},
        {"event": "reasoning", "time": TIME * 1000, "format": "gpt_responses_v1", "data": SEALED},
        {"event": "assistant_message", "text": SECRET},
        {"event": "tool_call", "call_id": CALL},
        {"event": "tool_result", "call_id": f"toolu_01{mixed(22)}"},
    ),
    "like pi's": lines(
        {"type": "session", "id": "kid", "parentSession": "top", "cwd": "/", "timestamp": TIME},
        {"type": "message", "role": "assistant", "model": "m1", "time": TIME, "content": BLOCKS},
    ),
    "with its history": lines(
        {
            "chat_id": "kid",
            "parent_chat_id": "top",
            "messages": [USER, {"role": "assistant", "content": SECRET}, USER],
            "response": {"model": "m1", "created": TIME, "content": BLOCKS},
        }
    ),
    "keyed": {
        "threads": {
            "kid": {
                "parent": "top",
                "llm": {"name": "m1"},
                "history": [
                    {
                        "author": "agent",
                        "at": TIME,
                        "blocks": [BLOCKS[0], {"kind": "tool", "id": CALL}],
                    }
                ],
            }
        }
    },
    "document": {
        "conversations": {
            "kid": {
                "parent_id": "top",
                "turns": [
                    USER,
                    {
                        "author": {"role": "Assistant"},
                        "meta": {"model": {"name": "m1"}, "created_at": "2026-05-28 20:26:40"},
                        "reasoning": {"tag": "gpt_responses_v1", "blob": SEALED},
                        "toolCalls": [{"id": CALL, "type": "function"}],
                    },
                ],
            }
        }
    },
    "calls": [
        {
            "session": {"id": "kid", "parent_id": "top"},
            "timestamp": str(TIME),
            "request": {"model": "m1", "messages": [{"role": "assistant", "content": SECRET}]},
            "response": {"content": BLOCKS},
        }
    ],
}
