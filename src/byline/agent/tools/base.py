"""What a tool and a toolset are, and what a tool takes and gives."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec import inspect as types

from byline.agent import transcript
from byline.agent.approvals import Deed, Key
from byline.agent.details import Details, RefusedHost
from byline.agent.entries import Sources, SystemPrompt, ToolFinished
from byline.agent.exposure.programs import identities, names
from byline.agent.proposals import Proposal, ProposedCall
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.core.conversation import Image, Tool, ToolCall, ToolResult
from byline.core.conversation.approval import Approval, ApprovalDecision
from byline.core.errors import BylineError
from byline.core.screen import Surface
from byline.core.tool_kind import ToolKind
from byline.sandbox.process import CommandLimits

Count = Annotated[int, Meta(ge=1)]
Words = Annotated[str, Meta(min_length=1)]

D = TypeVar("D", bound=Deed)

_type_info = cache(types.type_info)
_WHY_NOT = {"nobody": "They were not there to ask.", "expiry": "They did not answer in time."}


class ApprovalRefused(BylineError):
    """The user did not allow a deed."""


@dataclass
class WriteAccess:
    """What the session's mode lets one call do. It is settled when the call is authorized."""

    may_write: bool = False
    is_trial: bool = False  # It runs read-only, and the user is asked if it then tries to write.


@dataclass(frozen=True)
class ToolContext:
    """What one call of a tool can use."""

    runtime: SessionRuntime
    session: Session
    call: ToolCall
    limits: CommandLimits
    # When the call first asked for approval, so that "in two hours" means what the user was shown.
    now: datetime
    allowed: dict[Key, ApprovalDecision] = field(default_factory=dict)
    access: WriteAccess = field(default_factory=WriteAccess)
    is_abandoned: bool = False  # The user has moved on, so `recover` may only find out, not finish.

    async def require(self, deed: Deed) -> None:
        """For `authorize` only, which is left here and begun again once the user has answered."""
        decision = await self.runtime.approvals.check(self.session, self.call.id, deed, self.now)
        if not decision.allows:
            what, why = deed.subject()[:100], _WHY_NOT.get(decision.by, "They said no.")
            raise ApprovalRefused(f"The user did not allow this ({deed.kind} {what}). {why}")
        self.allowed[deed.key] = decision

    def approved(self, kind: type[D]) -> tuple[D, Approval, ApprovalDecision] | None:
        """The deed that the user last allowed for this call, as they were shown it."""
        for asked, decision in transcript.decisions(self.session.entries, self.call.id, now=""):
            if asked.kind == kind.kind and decision.allows:
                return msgspec.convert(asked.details, kind), asked, decision
        return None


class ToolOutput(Struct, frozen=True):
    """What a tool gives back. `ToolFinished` says what the fields mean."""

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    sources: Sources = Sources()
    details: Details | None = None
    waited: bool = False
    folders: tuple[Path, ...] = ()  # Those that it looked in, whether or not it quotes a file.
    frame: Image | None = None
    failed_on: Surface | None = None
    refused: tuple[RefusedHost, ...] = ()

    def answering(self, call: ToolCall, seconds: float = 0) -> ToolFinished:
        text = self.text.encode(errors="replace").decode()  # A file's name may not be UTF-8.
        result = ToolResult(call.id, text, self.is_error, self.images)
        return ToolFinished(
            result,
            seconds,
            sources=self.sources,
            details=self.details,
            waited=self.waited,
            frame=self.frame,
            failed_on=self.failed_on,
            refused=self.refused,
        )


class BaseTool(Struct, forbid_unknown_fields=True):
    """A tool. A subclass's fields are its arguments, and the model is shown its docstring."""

    tool_name: ClassVar[str]
    tool_kind: ClassVar[ToolKind] = "other"
    for_small_models: ClassVar[bool] = False
    for_private_sessions: ClassVar[bool] = True
    for_subagents: ClassVar[bool] = True
    is_read_only: ClassVar[bool] = False  # It changes nothing, so every mode allows it.

    def location(self) -> str | None:
        """The file or folder that this call is about, for an editor to open."""
        path = getattr(self, "path", None)
        return path if isinstance(path, str) else None

    def summary(self) -> str:
        """What this call is about, to be shown after the tool's name."""
        return ""

    def diff(self) -> tuple[str, str] | None:
        """The text before and after, if that shows the call better than its arguments do."""
        return None

    def desktop_surface(self, context: ToolContext) -> Surface | None:
        """The desktop that this call is for. It is recorded if the call fails."""
        return None

    async def proposal(self, context: ToolContext) -> Proposal | None:
        """What this call would change, for plan mode to refuse and ask mode to show."""
        if self.is_read_only:
            return None
        return ProposedCall(context.call.name, msgspec.json.decode(context.call.arguments))

    async def authorize(self, context: ToolContext) -> None:
        """Raises if the call may not begin. It may run more than once, so it changes nothing."""

    async def execute(self, context: ToolContext) -> ToolOutput:
        """Runs at most once. A `BylineError` or an `OSError` goes back to the model."""
        raise NotImplementedError

    async def recover(self, context: ToolContext) -> ToolOutput | None:
        """After `execute` was cut short, as by a crash: what became of it, if that can be told."""
        return None

    @classmethod
    def definition(cls) -> Tool:
        schemas: dict[str, Any] = msgspec.json.schema(cls)["$defs"]
        own = schemas.pop(cls.__name__)
        parameters = {key: own[key] for key in ("type", "properties", "required")}
        if schemas:
            parameters["$defs"] = schemas
        return Tool(cls.tool_name, " ".join((inspect.getdoc(cls) or "").split()), parameters)

    @classmethod
    def small_definition(cls) -> Tool:
        """What a small model is offered, which may leave arguments out."""
        return cls.definition()

    @classmethod
    def parse(cls, arguments: str) -> Self:
        try:
            given = _tidied(msgspec.json.decode(arguments, type=dict[str, Any]), _type_info(cls))
            return msgspec.convert(given, cls, strict=False)  # Models write "5" for 5.
        except (ValueError, RecursionError) as error:
            expected = ", ".join(cls.__struct_fields__)
            raise BylineError(
                f"Invalid arguments: {str(error)[:200]}. Give a JSON object with: {expected}."
            ) from None


class DelegatingTool(BaseTool):
    """A tool whose work is done by a subagent, which the loop starts in place of `execute`."""

    is_read_only = True  # The subagent's own calls are held to the mode.

    task: Words
    model: Annotated[str, Meta(description="A route or LANE/ID. By default, your own")] = ""


class Recipient(Struct, frozen=True):
    """The agent for which a prompt is being made."""

    small: bool  # Its model is.
    depth: int  # 0 unless it is a subagent.


class Offer(Struct, frozen=True):
    """A toolset's part of a prompt."""

    tools: Sequence[Tool] = ()
    paragraphs: Sequence[str] = ()
    sources: Sources = Sources()  # Of the paragraphs.


class Toolset:
    """Tools that belong together, with their lines of the prompt and whatever they keep open."""

    tools: ClassVar[tuple[type[BaseTool], ...]] = ()
    needs_account: ClassVar[bool] = False  # So a rollout, which has none, is not offered it.

    def __init__(self, runtime: SessionRuntime) -> None:
        self.runtime = runtime

    async def offer(self, recipient: Recipient) -> Offer:
        return Offer([
            tool.small_definition() if recipient.small else tool.definition()
            for tool in self.tools
            if (tool.for_small_models or not recipient.small)
            and (tool.for_private_sessions or not self.runtime.private)
            and (tool.for_subagents or not recipient.depth)
        ])  # fmt: skip

    async def has_more_to_offer(self, prompt: SystemPrompt, recipient: Recipient) -> bool:
        """Asked as a turn begins. A yes makes the prompt anew, which costs the prompt cache."""
        return False

    async def find(self, call: ToolCall) -> BaseTool | None:
        """For tools that are not known until the session runs."""
        return None

    async def before_call(self, context: ToolContext) -> None:
        """Before any toolset's tool runs."""

    async def after_call(self, context: ToolContext, output: ToolOutput) -> ToolOutput:
        """May add to the result of any toolset's tool."""
        return output

    @property
    def is_busy(self) -> bool:
        """Whether it has work going on between calls, which keeps the session open."""
        return False

    async def close(self) -> None:
        """Frees what it holds."""


def _tidied(value: Any, kind: types.Type) -> Any:
    """At any depth: models write null for what they leave out, and must hear of a wrong name."""
    match kind:
        case types.StructType() if isinstance(value, dict):
            fields = {it.encode_name: it.type for it in kind.fields}
            given = {name: it for name, it in value.items() if it is not None}
            if unknown := given.keys() - fields.keys() - {kind.tag_field}:
                raise ValueError(f"Object contains unknown field `{min(unknown)}`")
            return {
                name: _tidied(it, fields.get(name, types.AnyType())) for name, it in given.items()
            }
        case types.CollectionType() if isinstance(value, list):
            return [_tidied(it, kind.item_type) for it in value]
        case types.Metadata():
            return _tidied(value, kind.type)
        case types.UnionType() if (
            len(real := [it for it in kind.types if not isinstance(it, types.NoneType)]) == 1
        ):
            return _tidied(value, real[0])
    return value


def from_files(*paths: Path) -> Sources:
    return Sources(names(paths), identities=identities(paths))
