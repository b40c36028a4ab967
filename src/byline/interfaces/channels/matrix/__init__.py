"""The Matrix channel. See docs/matrix.md."""

import shutil
from importlib.util import find_spec

from byline.core.config import Home
from byline.core.errors import lacks_extra
from byline.interfaces.channels.adapter import AdapterContext, ChannelError, ChatAdapter
from byline.interfaces.channels.matrix.state import state_folder


def matrix_adapter(context: AdapterContext) -> ChatAdapter:
    if not (find_spec("nio") and find_spec("vodozemac")):
        raise ChannelError(lacks_extra("Matrix", "matrix"))
    from byline.interfaces.channels.matrix.adapter import MatrixAdapter

    return MatrixAdapter(context)


def forget_device(home: Home, name: str) -> None:
    """Deletes a removed channel's access token and keys."""
    shutil.rmtree(state_folder(home, name), ignore_errors=True)
