"""Recognising an action that sends, buys or deletes, and asking about it. No I/O.

It goes by words and by forms, so it can miss one. docs/browser.md says which.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from byline.agent.approvals import Deed
from byline.agent.browser.content import Content, Target
from byline.core.text import clipped, quotation

_ENGLISH = (
    "send|resend|submit|post|publish|tweet|share|invite|forward|comment|buy|purchase|pay|order|"
    "book|reserve|bid|donate|transfer|withdraw|sell|subscribe|unsubscribe|upgrade|renew|confirm|"
    "approve|authori[sz]e|delete|remove|trash|erase|destroy|discard|empty|revoke|deactivate|merge|"
    "terminate|place (your |my |the )?order|check ?out|cancel (my |your |the |this )?\\w+|"
    "close (my |your )?account|sign (up|now|and)|(accept|agree) (and|offer)"
)
_OTHER = (  # German, French, Spanish, Portuguese, Italian, Dutch and Russian.
    "(ab)?senden|abschicken|kaufen|bestellen|(be)?zahlen|buchen|löschen|entfernen|kündigen|"
    "bestätigen|überweisen|envoyer|publier|acheter|commander|payer|réserver|supprimer|confirmer|"
    "enviar|publicar|comprar|pagar|reservar|eliminar|borrar|confirmar|excluir|apagar|invia|"
    "acquista|ordina|paga|prenota|elimina|conferma|verzenden|versturen|kopen|betalen|verwijderen|"
    "bevestigen|отправить|купить|оплатить|заказать|удалить|подтвердить"
)
_UNSPACED = (  # Chinese, Japanese and Korean.
    "发送|發送|提交|购买|購買|支付|付款|下单|删除|刪除|送信|購入|注文|削除|投稿|보내기|구매|결제|삭제|🗑"
)
_TELLING = re.compile(rf"\b({_ENGLISH}|{_OTHER})\b|{_UNSPACED}", re.IGNORECASE)
# These look at something, as do "Order history" and "Sort order".
_LOOKING = re.compile(
    r"^(view|show|see|track|sort|read|search)\b|"
    r"^(my |your )?(order|purchase|transfer|post|comment) (history|details|status|settings)$",
    re.IGNORECASE,
)
_SIGN_IN = re.compile(
    r"((sign|log) ?(in|on)\b.*|next|continue|submit|verify|unlock|anmelden|einloggen|weiter|"
    r"(se )?conne(cter|xion)|suivant|continuer|iniciar sesi[oó]n|entrar|acceder|siguiente|"
    r"continuar|accedi|avanti|inloggen|volgende|войти|далее|登[录錄入]|下一步|ログイン|次へ|로그인|다음)?",
    re.IGNORECASE,
)
_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data", "text/plain")
_TELLING_PATH = re.compile(
    r"\b(send|publish|buy|purchase|pay|charge|transfer|delete|destroy|trash|unsubscribe|"
    r"place order|create (order|post|tweet|comment|message))\b"
)
_ANALYTICS = re.compile(r"\b(logs?|events?|metrics?|beacon|analytics|telemetry|track|stats?)\b")
_SIGN_OUT = re.compile(
    r"(sign|log) ?(out|off)|abmelden|(se )?déconne(cter|xion)|cerrar sesión|sair|esci|uitloggen|"
    r"выйти|退出登录|ログアウト|로그아웃",
    re.IGNORECASE,
)
_PRICE = re.compile(r"[$€£¥₹₽₩] ?\d|\d ?([$€£¥₹₽₩円元]|USD|EUR|GBP|CHF|kr\b|zł)")
_MOST_FIELDS, _MOST_PRICES = 20, 6
_LONGEST_LINK = 30  # Characters. A longer link is a headline, whatever words it has.


class WebAction(Deed, frozen=True):
    """Something done in the user's name, on a site where they are signed in."""

    kind = "web_action"

    site: str
    page: str
    action: str
    context: str = ""
    fields: tuple[tuple[str, str], ...] = ()
    prices: tuple[str, ...] = ()

    def subject(self) -> str:
        return f"{self.site}: {self.action}"

    def question(self) -> str:
        said = [self.context, *(f"{name or 'A field'}: {it}" for name, it in self.fields)]
        lines = [line for text in (*said, *self.prices) for line in text.splitlines()]
        return "\n".join([
            f"You are signed in to {self.site}. Let the agent {self.action}?",
            f"On {self.page}{', which shows:' if lines else ''}",
            *map(quotation, lines),
        ])  # fmt: skip


def described(site: str, page: str, action: str, target: Target, content: Content) -> WebAction:
    prices = [it.text for it in content.lines if _PRICE.search(it.text) and len(it.text) < 200]
    # A total comes last.
    shown = (
        clipped(target.context, 300),
        target.fields[:_MOST_FIELDS],
        tuple(prices[-_MOST_PRICES:]),
    )
    return WebAction(site, clipped(page, 300), action, *shown)


def is_telling(text: str) -> bool:
    return bool(_TELLING.search(_as_words(text))) and not _LOOKING.search(text.strip())


def click_commits(target: Target) -> bool:
    if target.takes_text or target.role in ("select", "checkbox", "radio", "tab"):
        return False
    if target.role == "link" and path_commits(target.address):
        return True
    if target.role in ("link", "element", "clickable") and len(target.name) > _LONGEST_LINK:
        return False
    if signs_in(target):
        return False
    if is_telling(target.name) or is_telling(target.hints):
        return True
    return target.is_submit and target.method == "post" and not target.is_search


def key_commits(keys: list[str], target: Target) -> bool:
    """`keys` are pressed together, and have the names that a browser gives them."""
    key = keys[-1]
    if key == "Enter" and (target.takes_text or target.role in ("checkbox", "radio", "select")):
        if signs_in(target) or target.is_search or re.search("(?i)search", target.name):
            return False
        return target.method != "get" or is_telling(target.default_button)
    if key == "Enter" and len(keys) > 1:
        return True
    if key in ("Enter", " "):
        return click_commits(target)
    return key in ("Delete", "Backspace") and not target.takes_text


def signs_in(target: Target) -> bool:
    """A form that asks for the password in order to change something does not."""
    is_button = target.role == "button"
    words = (target.name or "an icon") if is_button else target.default_button
    is_form_part = is_button or target.takes_text
    return target.is_sign_in and is_form_part and bool(_SIGN_IN.fullmatch(words))


def path_commits(address: str) -> bool:
    url = urlsplit(address)
    ending = "/".join(url.path.rstrip("/").split("/")[-2:])
    actions = re.findall(r"(?:^|&)(?:action|do|op|cmd)=([^&]*)", url.query)
    # An article's address may have any word in it.
    names = [it for it in (*ending.split("/"), *actions) if len(_as_words(it).split()) <= 3]
    return any(map(_names_a_change, names))


def request_commits(method: str, address: str, is_navigation: bool, body: bytes) -> bool:
    """For what a page sends by itself, whatever the control was called."""
    if method in ("GET", "HEAD", "OPTIONS"):
        return False
    if method == "DELETE" or is_navigation:
        return True
    mutations = re.findall(rb"\bmutation\s+(\w+)", body[:10_000])
    if _ANALYTICS.search(_as_words(urlsplit(address).path)):
        return False
    return path_commits(address) or any(_names_a_change(it.decode()) for it in mutations)


def is_forged(method: str, headers: Mapping[str, str], is_by_agent: bool) -> bool:
    """For a request from another site's page.

    While Playwright holds requests it answers CORS preflights itself, with a yes. So a site cannot
    refuse the requests that need one, as it would in an ordinary browser.
    """
    if method in ("GET", "HEAD", "OPTIONS"):
        return False
    kind = headers.get("content-type", "text/plain").partition(";")[0].strip().lower()
    has_own_header = any(name.startswith("x-") for name in headers)
    return is_by_agent or method != "POST" or kind not in _FORM_TYPES or has_own_header


def offers_sign_out(content: Content) -> bool:
    return any(_SIGN_OUT.fullmatch(control.name) for control in content.controls)


def _names_a_change(name: str) -> bool:
    return bool(_TELLING_PATH.search(_as_words(unquote(name))))


def _as_words(text: str) -> str:
    """Both "sendMail" and "send_mail" become "send mail"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-_./#]", " ", text).lower()
