"""Byline's messages as the page shows them: without advice to use a command or a file. No I/O."""

import re

# A message is stored as the terminal shows it, so it is reworded only when a page is drawn.
_REWORDINGS = {
    r"Check its key with `byline keys list`.*?under Control, Lanes\.": "Check its key.",
    r"Run `byline keys set [^`]+`, or (set \w+|give the lane a key_env in .*?\.toml)\.": (
        "Add one under Control, Lanes."
    ),
    r"See `byline keys list`\.": "See Control, Lanes.",
    r"`byline models --all`": "the Catalogue",
    r" `byline models [^`]+` asks the lane for its models\.": "",
    r"the lane's base_url": "the lane's address",
    r"Add \[lanes\.\S+\] with a base_url to config\.toml\.": "Add it under Control, Lanes.",
    r"the page's Catalogue, or in config\.toml": "the Catalogue",
    r" \(/continue, or `byline run --continue --model NAME`\)": "",
    r" See `byline (sessions|schedules|tokens list)`\.": "",
}


def for_the_page(message: str) -> str:
    for pattern, words in _REWORDINGS.items():
        message = re.sub(pattern, words, message)
    return message
