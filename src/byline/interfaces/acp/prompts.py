"""From the blocks of an editor's prompt to a message."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from byline.core.errors import UsageError
from byline.server.schemas import Attachment

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_LARGEST_LINKED = 100_000  # Bytes. The agent can read a larger file in pieces.


def compose(blocks: Sequence[Block], workspace: str) -> tuple[str, tuple[Attachment, ...]]:
    """The text names each resource where it stood. It looks at the files that links name."""
    text, attachments = "", []
    for block in blocks:
        words, attachment = _read(block, workspace)
        is_joined = text and words and not (text[-1].isspace() or words[0].isspace())
        text += f" {words}" if is_joined else words
        if attachment and attachment not in attachments:
            attachments.append(attachment)
    return text.encode(errors="replace").decode(), tuple(attachments)


def _read(block: Block, workspace: str) -> tuple[str, Attachment | None]:
    match block:
        case schema.TextContentBlock():
            return block.text, None
        case schema.ImageContentBlock():
            return _embedded(block.uri or "image", _decoded(block.data), workspace)
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as part):
            return _embedded(part.uri, part.text.encode(errors="replace"), workspace)
        case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
            return _embedded(blob.uri, _decoded(blob.blob), workspace)
        case schema.ResourceContentBlock():
            if not (path := _path_of(block.uri)):
                return f"[{block.name}]({block.uri})", None
            attachment = Attachment(path) if _is_worth_attaching(path, workspace) else None
            return f"@{_label(block.uri, workspace)}", attachment
    raise UsageError(f"Byline takes no {block.type} in a prompt.")


def _embedded(uri: str, data: bytes, workspace: str) -> tuple[str, Attachment]:
    """The editor's copy is sent, since it may be a selection or have unsaved changes."""
    label = _label(uri, workspace)
    return f"@{label}", Attachment(name=label, data=data, source=_path_of(uri))


def _is_worth_attaching(path: str, workspace: str) -> bool:
    if not os.path.isfile(path):
        return False
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(workspace)):
        return True  # The agent's tools cannot reach it.
    try:
        with open(path, "rb") as file:
            start = file.read(_LARGEST_LINKED + 1)
    except OSError:
        return False
    return len(start) <= _LARGEST_LINKED and b"\0" not in start


def _path_of(uri: str) -> str | None:
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    is_local = parts.scheme in ("file", "") and parts.netloc in ("", "localhost")
    path = unquote(parts.path)
    return path if is_local and path.startswith("/") and "\0" not in path else None


def _label(uri: str, workspace: str) -> str:
    """A file's path from the workspace, with the lines that the editor selected."""
    if not (path := _path_of(uri)):
        return uri[:200]
    inside, lines = Path(path).is_relative_to(workspace), urlsplit(uri).fragment
    return (os.path.relpath(path, workspace) if inside else path) + (f"#{lines}" if lines else "")


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise UsageError("An image's or a resource's data is not base64.") from None
