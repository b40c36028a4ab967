"""Lanes that count tokens as the table says. test_table.py holds the table to real tokenizers."""

from byline.llm.fingerprints.probing.table import built_in_table
from tests.doubles import Turn
from tests.evals.live.model import edit_replies, strings

TABLE = built_in_table()
NAMES = [it.name for it in TABLE.tokenizers]


def counter(name, template=7):
    column = NAMES.index(name)

    def count(text):
        opening = next(it for it in TABLE.openings if text.startswith(it))
        closing = next(it for it in TABLE.closings if text.endswith(it))
        middle = text[len(opening) : -len(closing)]
        total = template + TABLE.openings[opening][column] + TABLE.closings[closing][column]
        for pool in reversed(TABLE.phrases.values()):  # Single words last: other phrases hold them.
            for phrase, lengths in pool.items():
                if f" {phrase} " in middle:
                    total, middle = total + lengths[column], middle.replace(f" {phrase} ", " ")
        assert not middle.strip(), text
        return total

    return count


def serve(double, name):
    """Has a double count with a tokenizer, and read more of each prompt from its cache."""
    double.count = counter(name)
    # A reasoning model may run out of tokens before it says anything. Gemini's double cannot.
    double.improvise = lambda body: Turn("OK" if "contents" in body else "", truncated=True)

    def recount(reply, body):
        prompt, cached = double.count(max(strings(body), key=len)), 3 * (len(double.requests) % 6)
        usage = reply.get("usage") or reply["usageMetadata"]
        if "promptTokenCount" in usage:
            usage.update(promptTokenCount=prompt, cachedContentTokenCount=cached)
        elif "prompt_tokens" in usage:
            usage.update(prompt_tokens=prompt, prompt_tokens_details={"cached_tokens": cached})
        elif "input_tokens_details" in usage:
            usage.update(input_tokens=prompt, input_tokens_details={"cached_tokens": cached})
        else:
            usage.update(input_tokens=prompt - cached - 2, cache_read_input_tokens=cached)
            usage.update(cache_creation_input_tokens=2)
        usage.pop("total_tokens", None)

    edit_replies(double, recount)
    return double
