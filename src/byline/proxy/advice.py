"""A provider's failure, put so that the user knows what to do about it."""

import re

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import Failure
from byline.core.errors import did_you_mean
from byline.llm.routing import Choice, known_models

_LONGEST_MESSAGE = 2000


def with_advice(
    failure: Failure, choice: Choice, settings: Settings, subject: str | None = None
) -> Failure:
    if failure.kind == "killed":
        return failure
    status = f" (HTTP {failure.status})" if failure.status else ""
    # It may quote a header that is not UTF-8, which could be neither stored nor sent.
    said = failure.message[:_LONGEST_MESSAGE].encode(errors="replace").decode().rstrip(". \n")
    advice = ""
    match failure.kind:
        case _ if re.search(r"anthropic-workspace-id|scoped to a workspace", said):
            advice = (
                " Copy a workspace's id from Settings, Workspaces in the Claude Console, and add "
                'headers = { anthropic-workspace-id = "wrkspc_..." } under '
                f"[lanes.{choice.lane_name}] in config.toml. Or make a key inside one workspace."
            )
        case "bad_request" if re.search(r"with a length of 9|after role 'tool'", said):
            advice = (
                f' These are Mistral\'s rules. Add like = "mistral-small-latest" under '
                f'[models."{choice.name}"] in config.toml.'
            )
        case "auth" if choice.lane.login:
            advice = " Run `codex login` again."
        case "auth":
            advice = (
                f" Check its key with `byline keys list`, or `byline keys set {choice.lane_name}`,"
                " or on the page under Control, Lanes."
            )
        case "not_found" if subject:
            advice = " Check the lane's base_url. Not every server lists its models."
        case "not_found":
            lane = f"{choice.lane_name}/"
            others = [m for m in known_models(settings) if m.startswith(lane) and m != choice.name]
            advice = did_you_mean(choice.id, others)
            advice = advice or " Check the model's id and the lane's base_url."
            if choice.lane.host.listing != "none":
                advice += f" `byline models {choice.lane_name}` asks the lane for its models."
        case "context_overflow":
            advice = " Start a new session, or go on with a model that has a larger context."
    return replace(failure, message=f"{subject or choice.name} failed{status}: {said}.{advice}")
