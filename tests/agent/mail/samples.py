"""Messages as careless programs write them, each with what must be read from it."""

import base64


def _message(headers, body=b"Text"):
    return headers.replace(b"\n", b"\r\n") + b"\r\n\r\n" + body.replace(b"\n", b"\r\n")


def _text(charset, body, more=b""):
    return _message(b"Subject: s\nContent-Type: text/plain; charset=" + charset + more, body)


def _mixed(*parts, ending=b"--b--\n"):
    body = b"".join(b"--b\n" + it + b"\n" for it in parts) + ending
    return _message(b"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b", body)


_BASE64 = b"\nContent-Transfer-Encoding: base64"
_SPLIT = b"=?utf-8?Q?Gr=C3?=\n =?utf-8?Q?=BC=C3=9Fe_aus?= =?iso-8859-1?B?IEv2bG4?="
_RUSSIAN = "Добрый день! Высылаю вам договор на подпись, пожалуйста, посмотрите текст до пятницы."

SAMPLES = {
    "split words": (_message(b"Subject: " + _SPLIT), ["Subject: Grüße aus Köln"]),
    "raw headers": (
        _message("Subject: Café ☕\n".encode() + b"From: Ren\xe9 <r@x.org>"),
        ["Café ☕", '"René" <r@x.org>'],
    ),
    "name as address": (
        _message(b"From: =?utf-8?q?a=40bank=2Ecom=2C_B?= <e@evil.org>"),
        ['From: "a@bank.com, B" <e@evil.org>'],
    ),
    "iso-2022-jp": (_text(b"ISO-2022-JP", "明日の会議".encode("iso-2022-jp")), ["明日の会議"]),
    "gbk as gb2312": (_text(b"GB2312", "朱镕基的会议".encode("gbk")), ["朱镕基的会议"]),
    "utf-8 as latin-1": (_text(b"iso-8859-1", "naïve €5".encode()), ["naïve €5"]),
    "cp1252 as utf-8": (_text(b"utf-8", "“naïve” €5".encode("cp1252")), ["“naïve” €5"]),
    "unknown charset": (_text(b"x-unknown", _RUSSIAN.encode("cp1251")), [_RUSSIAN]),
    "flowed": (
        _text(b"utf-8", b"One long  \nline.\n> Quo \n> ted", b"; format=flowed; delsp=yes"),
        ["One long line.", "> Quoted"],
    ),
    "broken base64": (
        _text(b"utf-8", base64.b64encode(b"Half.") + b"\n!!IE1vcmUgdGV4dA", _BASE64),
        ["Half. More text"],
    ),
    "no last boundary": (_mixed(b"\nFirst", b"\nSecond", ending=b""), ["First", "Second"]),
    "wrong boundary": (
        _message(b"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=x", b"--y\n\nLost"),
        ["Lost"],
    ),
    "rfc 2231": (
        _mixed(
            b"\nSee",
            b"Content-Disposition: attachment; filename*0*=utf-8''%E5%A0%B1%E5;\n"
            b' filename*1*=%91%8A; filename*2=" 1.pdf"\n\nx',
            b'Content-Type: image/png; name="=?utf-8?B?w6QucG5n?="\n\nx',
        ),
        ["Attachment 1: 報告 1.pdf", "Attachment 2: ä.png"],
    ),
    "nested": (
        _mixed(b"\nOuter text", b"Content-Type: message/rfc822\n\nSubject: In\n\nInner text"),
        ["Outer text", "attachment-1.eml"],
    ),
    "bad date": (_message(b"Date: 99 Foo 99999\nFrom: <<>>\nTo: a:;"), ["Date: unknown", "Text"]),
}
