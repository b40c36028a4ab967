"""Fitting text to a service's limits. No I/O."""

_CUT = "\n[Cut short. The rest is on Byline's page.]"
_LONGEST_ENDING = 600  # Bytes.


def split(text: str, limit: int) -> list[str]:
    """Into parts of at most `limit` UTF-16 units, at a paragraph, a line or a word if it can."""
    parts = []
    while text:
        head = text[:limit].encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")
        if len(head) < len(text):
            breaks = (head.rfind(it) + len(it) for it in ("\n\n", "\n", " "))
            head = head[: next((it for it in breaks if it > len(head) // 2), len(head))]
        text = text[len(head) :]
        if head.strip():  # Services refuse an empty message.
            parts.append(head.strip("\n"))
    return parts


def shortened(text: str, limit: int) -> str:
    """To `limit` bytes. A short last paragraph stays, since that is the byline."""
    if len(text.encode()) <= limit:
        return text
    last = text.rpartition("\n\n")[2]
    ending = f"{_CUT}\n\n{last}" if len(last.encode()) <= _LONGEST_ENDING else _CUT
    return text.encode()[: limit - len(ending.encode())].decode(errors="ignore") + ending
