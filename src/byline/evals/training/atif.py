"""A thread in the Agent Trajectory Interchange Format. No I/O."""

from byline import __version__
from byline.evals.training.messages import ConvertedMessage, TrainingPrompt
from byline.evals.training.threads import Thread
from byline.llm.providers.wire import Json


def trajectory(thread: Thread, preamble: TrainingPrompt, converted: list[ConvertedMessage]) -> Json:
    steps: list[Json] = [{"source": "system", "message": it["content"]} for it in preamble.system]
    own = {line.receipt for line in thread.replies}
    caller: Json = {}
    for line, messages in converted:
        for message in messages:
            if message["role"] == "tool":
                result = {"source_call_id": message["tool_call_id"], "content": message["content"]}
                caller.setdefault("observation", {"results": []})["results"].append(result)
                continue
            step: Json = {"source": "user", "message": message["content"], "timestamp": line.time}
            if message["role"] == "assistant":
                step |= _agent_fields(message) | {"model_name": line.model}
                caller = step  # The results of its tool calls are added to it.
                if line.receipt in own:
                    rating = thread.ratings.get(line.receipt or "")
                    step["extra"] = {"receipt": line.receipt, "reward": rating}
                else:
                    step["is_copied_context"] = True
            steps.append(step)
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": thread.session or thread.replies[0].receipt,
        "trajectory_id": thread.replies[0].receipt,
        "agent": {"name": "byline", "version": __version__, "tool_definitions": preamble.tools},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
    }


def _agent_fields(message: Json) -> Json:
    calls = [
        {
            "tool_call_id": call["id"],
            "function_name": call["function"]["name"],
            "arguments": call["function"]["arguments"],
        }
        for call in message.get("tool_calls", ())
    ]
    thinking = message.get("reasoning_content")
    return {"source": "agent", "reasoning_content": thinking, "tool_calls": calls or None}
