"""A reseller, which gives every reply an id of its own and passes its supplier's counts on."""

import secrets

from tests.doubles.chat import ChatDouble


class ResellerDouble(ChatDouble):
    models = ("gpt-4o", "gpt-4.1", "claude-opus-4-8", "house-blend")
    count = staticmethod(len)  # The supplier's count of a text's tokens.
    native_ending = None
    thought = 0  # Tokens of reasoning, which are billed and not shown.

    def reasoning_for(self, turn):
        return {}

    def reply(self, turn, body):
        reply = super().reply(turn, body)
        if self.native_ending:
            reply["choices"][0]["native_finish_reason"] = self.native_ending
        prompt = 7 + sum(self.count(it["content"]) for it in body["messages"])
        output = self.count(turn.text) + 1
        usage = {"prompt_tokens": prompt, "completion_tokens": output + self.thought}
        if self.thought:
            usage["completion_tokens_details"] = {"reasoning_tokens": self.thought}
        return reply | {"id": secrets.token_hex(7), "usage": usage}
