"""Signing in to a connector from the terminal."""

from collections.abc import Sequence
from functools import partial

from byline.agent.mcp import manage
from byline.agent.mcp.access import Access
from byline.interfaces.cli.agent import browser_login

_ANY_REDIRECT = "http://127.0.0.1:0/{issuer_hash}/callback"


async def sign_in(access: Access, name: str, scopes: Sequence[str], opens_browser: bool) -> None:
    options = manage.entry_named(access, name).oauth
    wanted = options.redirect_uri or (
        manage.FIXED_REDIRECT if options.has_fixed_redirect else _ANY_REDIRECT
    )
    async with browser_login.listening(wanted) as login:
        address = await manage.begin_sign_in(access, name, login.redirect_uri, scopes)
        await login.complete(name, address, partial(manage.finish_sign_in, access), opens_browser)
