"""A provider's failure, put so that the user knows what to do about it."""

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import Failure
from byline.core.errors import did_you_mean
from byline.llm.routing import Choice, known_models

_LONGEST_MESSAGE = 2000


def with_advice(failure: Failure, choice: Choice, settings: Settings) -> Failure:
    if failure.kind == "killed":
        return failure
    status = f" (HTTP {failure.status})" if failure.status else ""
    said = failure.message[:_LONGEST_MESSAGE].rstrip(". \n")
    advice = ""
    match failure.kind:
        case "auth" if choice.lane.login:
            advice = " Run `codex login` again."
        case "auth":
            advice = (
                f" Check its key with `byline keys list`, or `byline keys set {choice.lane_name}`."
            )
        case "not_found":
            lane = f"{choice.lane_name}/"
            others = [m for m in known_models(settings) if m.startswith(lane) and m != choice.name]
            advice = (
                did_you_mean(choice.id, others) or " Check the model's id and the lane's base_url."
            )
        case "context_overflow":
            advice = " Start a new session, or go on with a model that has a larger context."
    return replace(failure, message=f"{choice.name} failed{status}: {said}.{advice}")
