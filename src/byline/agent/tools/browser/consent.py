"""What the user must approve before an action on a site where they are signed in."""

from msgspec.structs import replace

from byline.agent.browser import guard, keys, sites
from byline.agent.browser.browser import Browser
from byline.agent.browser.content import Target
from byline.agent.browser.guard import WebAction
from byline.agent.browser.observation import observe
from byline.agent.browser.tab import Tab
from byline.agent.browser.view import quoted
from byline.agent.tools.browser.arguments import Arguments
from byline.agent.tools.browser.targets import Aimed
from byline.core.text import clipped


def for_address(address: str, browser: Browser) -> WebAction | None:
    """Some sites delete or unsubscribe when an address is merely opened."""
    if browser.accounts.is_signed_in(address) and guard.path_commits(address):
        return WebAction(sites.site_of(address), clipped(address, 300), "open this address")
    return None


async def for_action(
    arguments: Arguments, aimed: Aimed | None, browser: Browser, tab: Tab
) -> WebAction | None:
    # A payment form is often another site's frame.
    addresses = (tab.page.url, aimed.frame.url if aimed else "")
    if not (address := next(filter(browser.accounts.is_signed_in, addresses), None)):
        return None
    hide = tab.redactor.text
    site, page = sites.site_of(address), hide(tab.page.url)
    if arguments.action == "dialog" and tab.dialog:
        if not arguments.accept or tab.is_approved:
            return None
        said = clipped(hide(tab.dialog.message), 300)
        return WebAction(site, clipped(page, 300), "say yes to the page's question", said)
    if arguments.action == "upload" and not (aimed and aimed.target.role != "file"):
        return WebAction(site, clipped(page, 300), f"upload {arguments.path}")
    if not (aimed and (words := _words(arguments, aimed))):
        return None
    target = _as_it_will_be(aimed.target, arguments)
    fields = tuple((clipped(hide(name), 80), hide(value)) for name, value in target.fields)
    target = replace(target, context=hide(target.context), fields=fields)
    return guard.described(site, page, words, target, (await observe(tab)).content)


def _words(arguments: Arguments, aimed: Aimed) -> str | None:
    target = aimed.target
    times = f" {arguments.count} times" if arguments.count > 1 else ""
    match arguments.action:
        case "click" | "download" if arguments.button == "left" and guard.click_commits(target):
            return f"click {aimed.label}{times}"
        case "upload":  # Whatever is not a file field is clicked, and may do anything.
            return f"click {aimed.label}{times} and upload {arguments.path}"
        case "drag" if guard.click_commits(target):  # Letting go where it began is a click.
            return f"drag {aimed.label}"
        case "press" if guard.key_commits(pressed := keys.parse(arguments.keys), target):
            return f"press {'+'.join(pressed).replace(' ', 'Space')}{times} in {aimed.label}"
        case "type" if arguments.submit and guard.key_commits(["Enter"], target):
            return f"type in {aimed.label} and press Enter"
        case "select" if guard.is_telling(chosen := ", ".join(arguments.options) or arguments.text):
            return f"choose {quoted(chosen, 80)}"
    return None


def _as_it_will_be(target: Target, arguments: Arguments) -> Target:
    if arguments.action != "type":
        return target
    is_replaced = bool(arguments.ref or arguments.place)
    others = [it for it in target.fields if not (is_replaced and it[0] == target.name)]
    return replace(target, fields=(*others, (target.name, arguments.text)))
