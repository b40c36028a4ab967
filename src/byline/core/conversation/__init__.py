"""The message, event and receipt types that every other package uses. No I/O."""

from byline.core.conversation.events import (
    ArgumentsDelta,
    Call,
    CallStart,
    ChosenBy,
    Delta,
    Event,
    Failed,
    Finished,
    Notice,
    Opened,
    Progress,
    ReasoningDelta,
    TextDelta,
    Waiting,
)
from byline.core.conversation.failure import Failure, FailureKind, ModelError
from byline.core.conversation.messages import (
    CacheMark,
    Content,
    Document,
    Image,
    Message,
    Native,
    Opaque,
    OutputFormat,
    Part,
    Reasoning,
    Reply,
    Request,
    Stop,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
    ToolForm,
    ToolResult,
    Usage,
)
from byline.core.conversation.receipt import Copy, Purpose, Receipt, Status, timestamp

__all__ = [
    "ArgumentsDelta", "CacheMark", "Call", "CallStart", "ChosenBy", "Content", "Copy", "Delta",
    "Document", "Event", "Failed", "Failure", "FailureKind", "Finished", "Image", "Message",
    "ModelError", "Native", "Notice", "Opaque", "Opened", "OutputFormat", "Part", "Progress",
    "Purpose", "Reasoning", "ReasoningDelta", "Receipt", "Reply", "Request", "Status", "Stop",
    "Text", "TextDelta", "Tool", "ToolCall", "ToolChoice", "ToolForm", "ToolResult", "Usage",
    "Waiting", "timestamp",
]  # fmt: skip
