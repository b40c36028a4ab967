"""How many one-time codes and sign-in links are removed, and how much else goes with them.

.venv/bin/python -m benchmarks.mail_redaction

The messages in mail_messages/ were written and labelled by a model. Each is a subject and a body,
with ⟦secrets⟧ and ⟪what must stay⟫ marked. The rules were fitted to the `practice` sets,
and `held_out` was written once they were fixed. After a change to the rules, write a new one.
"""

import re
from email.message import EmailMessage
from pathlib import Path
from typing import NamedTuple

from byline.agent.mail import message


class Measured(NamedTuple):
    secrets: int
    leaked: list[str]
    ordinary: int
    lost: list[str]


def shown(written: str) -> str:
    subject, _, body = re.sub("[⟦⟧⟪⟫]", "", written).partition("\n")
    mail = EmailMessage()
    mail["Subject"] = subject
    mail.set_content(body, "html" if body.startswith("<") else "plain")
    read = message.read(message.parse(mail.as_bytes()))
    return f"{read.subject}\n{read.text}"


def measure(name: str) -> Measured:
    def bare(text: str) -> str:
        return re.sub(r"</?(?:td|span|b)>|[\s>]", "", text)

    secrets, ordinary = [], []
    written = Path(__file__).with_name("mail_messages").joinpath(f"{name}.txt").read_text("utf-8")
    for one in written.split("\n====\n"):
        text = bare(shown(one))
        # The end of a link is its token, and a part of that is too much to show.
        secrets += [(it, bare(it)[-10:] in text) for it in re.findall("(?s)⟦(.*?)⟧", one)]
        ordinary += [(it, bare(it) not in text) for it in re.findall("⟪(.*?)⟫", one)]
    leaked, lost = ([it for it, is_wrong in found if is_wrong] for found in (secrets, ordinary))
    return Measured(len(secrets), leaked, len(ordinary), lost)


if __name__ == "__main__":
    for file in sorted(Path(__file__).with_name("mail_messages").glob("*.txt")):
        it = measure(file.stem)
        print(f"{file.stem}: {it.secrets - len(it.leaked)} of {it.secrets} secrets removed.")
        print(f"  {it.ordinary - len(it.lost)} of {it.ordinary} ordinary numbers and links kept.")
        print(f"  Missed: {it.leaked}\n  Lost: {it.lost}")
