"""Signing in once, as a device that the bot's own identity vouches for."""

import secrets
from pathlib import Path

from msgspec import Struct

from byline.interfaces.channels.adapter import AdapterContext, ChannelError
from byline.interfaces.channels.matrix.encryption import Encryption
from byline.interfaces.channels.matrix.homeserver import Homeserver, HomeserverError, Json, endpoint
from byline.interfaces.channels.matrix.signing import (
    CrossSigningKeys,
    PublishedKeys,
    devices_of,
    public_key,
)
from byline.interfaces.channels.matrix.state import Login, StateFile


class _Session(Struct):
    user_id: str
    device_id: str = ""
    access_token: str = ""


async def sign_in(server: Homeserver, context: AdapterContext, folder: Path) -> Encryption:
    """Gives `server` a token, and opens the keys of that token's device."""
    url, user = context.settings.url, context.settings.user
    file = StateFile(folder / "login.json", Login)
    login = file.read()
    if (login.url, login.user) != (url, user):
        login = Login(url=url, user=user, signing_seed=login.signing_seed)
    session = await _resume(server, context.secrets.token or login.token)
    session = session or await _log_in(server, context)
    if session.user_id != user:
        raise ChannelError(f"That is the sign-in of {session.user_id[:255]!r}, not of {user}.")
    if not session.device_id:
        raise ChannelError("The access token has no device, so it cannot encrypt. Use a password.")
    login.device, login.token = session.device_id, session.access_token or login.token
    login.signing_seed = login.signing_seed or secrets.token_bytes(32)
    file.write(login)

    encryption = Encryption(server, folder, user, login.device)
    try:
        await _publish(server, encryption, login, context.secrets.password)
    except BaseException:
        encryption.close()
        raise
    return encryption


async def _resume(server: Homeserver, token: str) -> _Session | None:
    if not (token and token.isascii() and token.isprintable()):
        return None
    server.token = token
    try:
        return await server.get(endpoint("account", "whoami"), _Session)
    except HomeserverError as error:
        if error.status != 401:
            raise
        return None


async def _log_in(server: Homeserver, context: AdapterContext) -> _Session:
    server.token = ""
    if context.secrets.token:
        raise ChannelError("The homeserver does not accept the access token. Give a new one.")
    if not context.secrets.password:
        raise ChannelError("The bot's account needs a password or an access token.")
    body = _password(context.settings.user, context.secrets.password)
    body["initial_device_display_name"] = "Byline"
    try:
        session = await server.post(endpoint("login"), body, _Session)
    except HomeserverError as error:
        if error.code == "M_FORBIDDEN":
            raise ChannelError("The homeserver does not accept that user and password.") from None
        raise
    server.token = session.access_token
    return session


def _password(user: str, password: str) -> Json:
    identifier = {"type": "m.id.user", "user": user}
    return {"type": "m.login.password", "identifier": identifier, "password": password}


async def _publish(server: Homeserver, encryption: Encryption, login: Login, password: str) -> None:
    published = await encryption.published_keys(login.user)
    own = next((it for it in devices_of(login.user, published) if it.id == login.device), None)
    if own and own.ed25519 != encryption.ed25519:
        raise ChannelError(
            "The access token belongs to another app, which holds its encryption keys. "
            "Use the account's password, or a token that no app has used."
        )
    await encryption.publish_keys()
    if own and own.master_key:
        return
    try:
        await _cross_sign(server, login, password, await encryption.published_keys(login.user))
    except HomeserverError as error:
        # The channel works without it, with a warning in the user's app.
        if not error.is_permanent and error.status != 401:
            raise


async def _cross_sign(
    server: Homeserver, login: Login, password: str, published: PublishedKeys
) -> None:
    identity = CrossSigningKeys(login.user, login.signing_seed)
    devices = {it.id for it in devices_of(login.user, published)}
    existing = public_key(published.master_keys.get(login.user))
    if login.device not in devices:
        return
    if existing != identity.master_key:
        if existing and devices != {login.device}:
            return  # Another app is signed in, and the identity may be in use there.
        path, body = endpoint("keys", "device_signing", "upload"), identity.published()
        try:
            await server.post(path, body, Json)
        except HomeserverError as error:
            if not (password and error.auth_session):
                raise
            auth = _password(login.user, password) | {"session": error.auth_session}
            await server.post(path, body | {"auth": auth}, Json)
    signed = identity.sign_device(published.device_keys[login.user][login.device])
    path = endpoint("keys", "signatures", "upload")
    await server.post(path, {login.user: {login.device: signed}}, Json)
