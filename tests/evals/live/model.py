"""A model for the doubles to play. It knows only what each request holds."""

import base64
import io
import json
import re

from PIL import Image

from tests.doubles import DOUBLES, Turn, call

KINDS = (*DOUBLES, "chat", "responses", "messages")
LEAST_CACHED = 4096  # The highest minimum of any provider.

_HUES = {
    "Red": (255, 0, 0),
    "Green": (0, 128, 0),
    "Blue": (0, 0, 255),
    "Yellow": (255, 255, 0),
    "Violet": (128, 0, 128),
    "Black": (0, 0, 0),
}
_USAGE_FIELDS = {
    "prompt": ("input_tokens", "prompt_tokens", "promptTokenCount"),
    "cached": ("cache_read_input_tokens", "cached_tokens", "cachedContentTokenCount"),
}


def strings(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)
    elif isinstance(value, str):
        yield value


def png_in(body):
    encoded = (it.rpartition(",")[2] for it in strings(body))
    return next((it for it in encoded if it.startswith("iVBORw0KGgo")), None)


def answer(body):
    """In its own words, as a real model would."""
    said = "\n".join(strings(body))
    if label := re.search(r"label: (\w+) (\d+)", said):
        return Turn(f"It is labelled **{label[1].title()}-{label[2]}**.")
    if (task := re.search(r"(\d+) \* (\d+) divided by (\d+)", said)) and body.get("tools"):
        one, other, divisor = map(int, task.groups())
        return Turn(calls=[call("open_locker", number=one * other % divisor)])
    if (locker := re.search(r"number is (\d+)", said)) and body.get("tools"):
        return Turn(calls=[call("open_locker", number=int(locker[1]))])
    if png := png_in(body):
        return Turn("\n".join(f"{n}. {it}" for n, it in enumerate(_stripes(png), 1)))
    if phrase := re.search(r'exactly: "(.+)"', said):
        return Turn(f"Sure! {phrase[1].upper()}.")
    if count := re.search(r"from 1 to (\d+)", said):
        return Turn(", ".join(map(str, range(1, int(count[1]) + 1))))
    return Turn("OK")


def _stripes(png):
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    names = []
    for x in range(picture.width):
        pixel = picture.getpixel((x, picture.height // 2))
        far = {n: sum(abs(a - b) for a, b in zip(h, pixel, strict=True)) for n, h in _HUES.items()}
        if [name := min(far, key=far.get)] != names[-1:]:
            names.append(name)
    return names


def count_tokens(double):
    """Gives the double a cache of long texts that it has seen before. A word is a token."""
    seen, double.caches = set(), lambda: True
    is_ollama = "qwen3:8b" in double.models

    def recount(reply, body):
        longest = max(strings(body), key=lambda it: len(it.split()))
        size = len(longest.split())
        # Claude caches only what a request marks.
        is_marked = "usage" not in reply or "cache_read_input_tokens" not in reply["usage"]
        is_marked = is_marked or "cache_control" in json.dumps(body)
        is_long = size >= (100 if is_ollama else LEAST_CACHED)
        cached = size if is_long and is_marked and longest in seen and double.caches() else 0
        seen.add(longest)
        prompt = sum(len(it.split()) for it in strings(body))
        usage = reply.get("usage") or reply["usageMetadata"]
        prompt -= cached if "cache_read_input_tokens" in usage else 0
        for fields in (usage, *(it for it in usage.values() if isinstance(it, dict))):
            fields.update({it: prompt for it in _USAGE_FIELDS["prompt"] if it in fields})
            fields.update({it: cached for it in _USAGE_FIELDS["cached"] if it in fields})

    edit_replies(double, recount)


def edit_replies(double, edit):
    """`edit(reply, body)` changes each reply in place, before it is sent or streamed."""
    original = double.reply

    def reply(turn, body):
        edit(made := original(turn, body), body)
        return made

    double.reply = reply


def when(double, condition, turn):
    """Plays `turn` in place of the usual answer to each request that meets `condition`."""
    usual = double.improvise
    double.improvise = lambda body: turn if condition(body) else usual(body)
