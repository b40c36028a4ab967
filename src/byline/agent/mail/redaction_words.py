"""The words by which one-time codes and sign-in links are known, in several languages."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterator


class Words:
    """Patterns in lower case. Lowering the text is many times faster than `re.IGNORECASE`."""

    def __init__(self, *patterns: str) -> None:
        self.pattern = "|".join(patterns)
        self._compiled = re.compile(self.pattern)

    def search(self, text: str) -> re.Match[str] | None:
        return next(self.finditer(text), None)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self._compiled.finditer(text.replace("İ", "i").lower())  # Of the same length.


# Whatever may be called a code.
CODE = Words(
    r"code\b|\bcodes\b|\bpin\b|\botp\b|\b(?:m|sms-?)?tan\b|\btoken\b|passw(?:or[dt]|oord)|\b2fa\b",
    r"c[oó]digo|codice|\bcodul|kod(?:u|e|en|unuz|em)?\b|\bkód|koodi|\bmã\b|\bclave\b|contraseña",
    r"senha|mot de passe|wachtwoord|hasło|şifre|код|парол|κωδικ|码|碼|コード|パスワード|코드",
    r"(?:認証|確認|暗証)番号|(?:인증|비밀) ?번호|رمز|كود|کد|קוד|कोड|ओटीपी|รหัส",
    r"(?:verification|security|following|this|digit) number|\bdigits\b",
    r"(?:recovery|security|access|backup|secret|setup|login) key",
)
# What one is told to do with a code.
TYPE_IT = Words(
    r"\b(?:enter|use|type|input|key in|paste)\b|eingeben|\bgeben sie|\bgib\b|saisi|\bentrez",
    r"introd[uú]|ingres|digit[ea]|insira|inserisci|\bvoer\b|\bange\b|indtast|wpisz|wprowadź|zadejte",
    r"\bgirin|masukkan|nhập|введи|введіть|输入|輸入|入力|입력|أدخل",
)
# That the message is about proving who someone is.
SIGNING_IN = Words(
    r"verif|vérif|authenti|autenti|\bsign(?:ing)?[ -]?(?:in|on|up)\b|\blog(?:ging)?[ -]?(?:in|on)",
    r"one[ -]?time|single[ -]use|two[ -](?:factor|step)|2[ -]?step|\b(?:2fa|mfa|otp|m?tan)\b",
    r"security|passcode|\breset|recover|temporary|activat|identity|it'?s (?:really )?you\b",
    r"(?:not|never|n['’]t) share|(?:not|n['’]t) request|never ask|authori[sz]e",
    r"(?:expir|valid|g[uü]lti|geldig|g[aä]ller|valab|válid|vence|caduc|scad)[^.\n]{0,30}\bmin",
    r"confirm (?:your|the|this)|new device|your (?:\w+ )?(?:code|pin)\b|(?:access|backup) codes?",
    r"\bprove\b|regist(?:er|ration|r[oi])|cadastro|confirma[rç]|bestätigen|confirmer|bekr[æä]ft",
    r"bestätigungs|sicherheit|anmeld|einmal|zurück(?:zu)?setz|freischalt|ihr code|dein code",
    r"connexion|connecter|sécurité|usage unique|réinitialis|votre code|seguridad|segurança",
    r"sesi[oó]n|sessão|acces[s]?o|restablec|redefin|[ts]u código|seu código|sicurezza|reimpost",
    r"inlog|beveilig|eenmalig|weryfik|jednorazow|logowan|doğrula|giriş|engångs|engangs|vahvistus",
    r"ověř|přihl|xác (?:minh|thực|nhận)|подтвержд|підтвердж|вход|вхід|одноразов|проверочн|сброс",
    r"επαλήθευσ|验证|驗證|校验|动态|登录|登入|認証|確認コード|ワンタイム|ログイン|인증|로그인",
    r"تحقق|تأكيد|تایید|אימות|सत्यापन|ओटीपी|ยืนยัน",
)
# Just before a number, or before "code", these make it something else.
OTHER_LABEL = Words(
    r"\b(?:order|invoice|receipt|tracking|booking|reservation|ticket|reference|ref|case|flight",
    r"account|customer|member|policy|card|ending(?: in| with)?|phone|tel|call|fax|suite|room|box",
    r"zip|post|postal|promo|promotion(?:al)?|discount|coupon|voucher|referral|error|status|sort",
    r"client|vertrag\w*|rma|issue|serial|seguimiento|suivi|sendung\w*|confirmation number",
    r"area|product|item|tax|swift|version|build|port|since|copyright|bestell\w*|rechnung\w*",
    r"kunden\w*|plz|rabatt|gutschein|commande|facture|réservation|pedido|factura|fatura|ordine",
    r"descuento|desconto|sconto|réduction|zamówieni\w|sipariş|заказа?)",
    r"订单号?|訂單|注文番号|주문 ?번호|промо|〒|©",
)
CURRENCY = r"(?:[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|PLN|SEK|kr\b|zł|руб|円|元|원)"
MONTH = (
    r"(?:jan|feb|f[eé]v|m[aä]r|a[pbv]r|ma[iy]|ju[nli]|a[uo][gû]|ago|sep|o[ckt]t|nov|d[eéi][cz]|ene)"
)
# What a link that lets its holder in says of itself, or is introduced with.
LINK_PURPOSE = Words(
    r"\breset|passwor[dt]\b|magic|\b(?:sign|log)(?:ging|ing)?(?: me| you)?[ -]?(?:in|on)",
    r"verif|vérif|activat|authori[sz]e|authenticat|recover|unlock|one[ -]time|secure link",
    r"confirm\w* (?:\w+ ){0,2}(?:e-?mail|account|address|identity|device|registration|sign)",
    r"(?:access|set up|get into|get back into) your account|it was me|accept (?:\w+ )?invit",
    r"zurück(?:zu)?setz|kennwort|an(?:zu)?meld|einlogg|bestätig(?:en|e)\b|aktivier|réinitialis",
    r"mot de passe|connect(?:er|ez)|connexion|confirme[rz]|restablec|contraseña|inici\w+ sesi",
    r"redefin|senha|\bentrar|confirma[r ]|reimpost|\bacced|\binlog|bevestig|hasł|zaloguj|şifre",
    r"giriş|lösenord|logga in|salasana|\bhesl|парол|войти|вход|подтверди|重置|重设|密码|密碼",
    r"登录|登入|验证|驗證|激活|パスワード|再設定|ログイン|認証|비밀번호|로그인|인증",
    r"(?:complete|finish|create|made|claim) (?:\w+ ){0,2}(?:account|registration|sign[ -]?up)",
    r"registrierung|inscription|cadastro|регистраци|本登録|注册|註冊|회원가입",
    r"wachtwoord|passord|adgangskode|jelsz|parol[aă]|κωδικ|รหัสผ่าน|sign[ -]?up link",
    r"كلمة (?:المرور|السر)|تسجيل الدخول|סיסמ|पासवर्ड|mật khẩu|kata sandi",
)
# How such a message speaks to someone who did not ask for it.
UNASKED = Words(
    r"(?:not|n['’]t) (?:request|ask|make this request|initiate|try|create|sign up)",
    r"(?:was not|wasn['’]t) you|nicht angefordert|pas (?:demandé|à l.origine)",
    r"no (?:has |lo )?solicit",
    r"não solicit|non hai richiesto|niet aangevraagd|не запрашивали|心当たり|本人操作|요청하지",
)
LINK_PATH = Words(
    r"reset|passw|pwd|magic|log[_-]?in|sign[_-]?in|verif|activat|recover|unlock|\botp|oobcode",
    r"\bo?auth(?!or\b|ors)|\bsso\b|confirm(?!ation/|ed)|invit|one[_-]?time|\bsession",
    r"onboard|sign[_-]?up|regist(?:er|ration)|enrol",
    r"(?:access|id|auth|login)[_-]?token",
)
HARMLESS_LINK = Words(
    r"unsubscribe|opt[_-]?out|privacy|preferences|abbestell|désinscri|désabonn|help cent",
)
