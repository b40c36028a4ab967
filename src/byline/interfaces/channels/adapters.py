"""Making the adapter for a channel."""

from byline.agent.accounts.link import Link
from byline.core.config import Home
from byline.core.config.channels import ChannelSettings, checked_url
from byline.core.errors import UsageError
from byline.core.text import is_header_safe
from byline.interfaces.channels import pairing
from byline.interfaces.channels.adapter import AdapterContext, ChatAdapter, Pairing, Sender
from byline.interfaces.channels.matrix import matrix_adapter
from byline.interfaces.channels.ntfy import Ntfy
from byline.interfaces.channels.secrets import ChannelSecrets
from byline.interfaces.channels.telegram import Telegram
from byline.interfaces.channels.webhook import Webhook
from byline.store.channels.state import state_of
from byline.store.db.async_store import AsyncStore


def context_for(
    home: Home, store: AsyncStore, name: str, settings: ChannelSettings, secrets: ChannelSecrets
) -> AdapterContext:
    async def paired() -> Pairing:
        state = await store.read(state_of, name)
        return Pairing(state.person, state.chat, pairing.is_open(state))

    return AdapterContext(name, settings, secrets, home, Link(store, "channel", name), paired)


def chat_adapter(context: AdapterContext) -> ChatAdapter:
    """Raises `UsageError` if something that it needs is missing, as `sender` does."""
    if context.settings.kind == "matrix":
        return matrix_adapter(context)
    if not context.secrets.token:
        raise UsageError(_missing("token", context.settings.token_env))
    return Telegram(context)


def sender(context: AdapterContext) -> Sender:
    """For a one-way channel."""
    settings, secrets = context.settings, context.secrets
    if not secrets.url:
        raise UsageError(_missing("address", settings.url_env))
    if settings.secret_env and not secrets.secret:
        raise UsageError(_missing("signing secret", settings.secret_env))
    if secrets.token and not is_header_safe(secrets.token):
        raise UsageError("A token is one word of plain ASCII, with no spaces.")
    try:
        checked_url(settings.kind, secrets.url)
    except ValueError as error:
        raise UsageError(f"The address {error}") from None
    return Ntfy(context) if settings.kind == "ntfy" else Webhook(context)


def _missing(what: str, variable: str | None) -> str:
    unset = f", since {variable} is not set" if variable else ""
    return f"It has no {what}{unset}. Add the channel again to give it one."
