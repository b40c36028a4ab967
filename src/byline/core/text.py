"""Small helpers for text that people read."""


def plural(count: int, noun: str, many: str | None = None) -> str:
    """The count with its noun: "1 line", "2 lines". Give `many` where adding an "s" is wrong."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {many or noun + 's'}"
