import json
from collections import Counter

import pytest

from byline.core.config import load_settings
from byline.core.conversation import Message, Native, Opaque, Reasoning, Text, ToolCall
from byline.llm.providers import token_ids
from byline.llm.training_policy import gate, terms
from byline.llm.training_policy.consent import Consent, ConsentRecord
from byline.llm.training_policy.redaction import Redactor


@pytest.mark.parametrize(
    ("words", "bars"),
    [
        # Each word is a subject and + or -, at times 1, 3, 5. Turns are at times 0, 2, 4, 6.
        ("", "nnnn"),
        ("all+", "n..."),
        ("all+ all-", "nwnn"),
        ("all+ all- all+", "n.n."),
        ("token+", "n..."),
        ("all- token+", "nn.."),
        ("token+ all-", "nwnn"),
        ("session+ token-", "nwnn"),
        ("token- all+", "nnnn"),
        ("all+ session- token+", "nwnn"),
        ("token- session+", "nn.."),
        ("session+ all- token+", "n.n."),
    ],
)
def test_consent_must_stand_both_then_and_now(words, bars):
    said = {}
    for number, word in enumerate(words.split()):
        said.setdefault(word[:-1], []).append(ConsentRecord(str(2 * number + 1), word[-1] == "+"))
    consent = Consent(["all", "token", "session"], said)
    assert "".join((consent.bar(time) or ".")[0] for time in "0246") == bars


LANES = """
[lanes.lab]
kind = "chat"
base_url = "http://127.0.0.1:1"
first_party = true
[lanes.host]
kind = "chat"
base_url = "http://127.0.0.1:2"
[lanes.mine]
kind = "azure"
base_url = "http://127.0.0.1:3"
first_party = true
[lanes.claude]
kind = "anthropic"
first_party = true
[models]
"lab/masked" = { upstream = "gpt-5.5" }
"lab/alike" = { like = "claude-opus-4-8" }
"lab/bought" = { vendor = "OpenAI" }
"lab/gpt-oss-20b" = { vendor = "openai" }
"lab/licensed" = { trainable = false }
"host/free" = { trainable = true }
"mine/gpt-5.5" = { trainable = true }
"""


def settings_of(home, text):
    home.config.write_text(text)
    return load_settings(home.config)


@pytest.mark.parametrize(
    ("model", "seen", "bar", "thinks"),
    [
        ("lab/v2", (), None, True),
        ("lab/gpt-oss-20b", (), None, True),
        ("lab/gemma-3", (), None, True),
        ("local/smollm2-135m-instruct", (), None, True),
        ("host/v2", (), "terms", False),
        ("deepseek/deepseek-v4-flash", (), "terms", False),
        ("lab/licensed", (), "terms", False),
        ("host/free", (), None, False),
        ("host/qwen3-4b", (), None, False),
        ("mine/gpt-5.5", (), None, False),
        ("lab/claude-opus-4-8", (), "closed", False),
        ("lab/us.anthropic.claude-sonnet-9-v1:0", (), "closed", False),
        ("lab/openai/o3", (), "closed", False),
        ("lab/masked", (), "closed", False),
        ("lab/alike", (), "closed", False),
        ("lab/bought", (), "closed", False),
        ("mine/deployment", (), "closed", False),
        ("claude/house", (), "closed", False),
        ("lab/v2", ("gemini-3.6-flash", None, None), "closed", False),
        ("lab/v2", ("v2", "unmasked", "anthropic"), "closed", False),
        ("host/free", ("free", "mismatch", "openai"), "mismatch", False),
        ("gone/v2", (), "unknown", False),
    ],
)
def test_whose_output_may_be_trained_on(home, model, seen, bar, thinks):
    settings = settings_of(home, LANES)
    found = terms.of_answer(
        terms.ModelEvidence(model, "", *(seen or [None] * 3)), settings, settings
    )
    assert (found.bar, found.thinks) == (bar, thinks)


def test_a_lane_is_judged_as_it_was_and_a_mark_as_it_is(home):
    then, seen = settings_of(home, LANES), terms.ModelEvidence("host/v2", "", None, None, None)
    mark = '"host/v2" = { trainable = true }'
    called_ours = LANES.replace(':2"', ':2"\nfirst_party = true')
    assert terms.of_answer(seen, then, settings_of(home, called_ours)).bar == "terms"
    assert terms.of_answer(seen, then, settings_of(home, LANES + mark)).bar is None
    moved = LANES.replace(':2"', ':9"')
    assert terms.of_answer(seen, then, settings_of(home, moved + mark)).bar == "terms"


def thought(form, **fields):
    return Reasoning(form, "Thought.", Native("x", fields))


@pytest.mark.parametrize(
    "part",
    [
        thought("signed", signature="s"),
        thought("encrypted", encrypted_content="e"),
        thought("summary"),
        thought("readable", reasoning_details=[{"type": "reasoning.summary", "text": "t"}]),
        thought("readable", reasoning_content="t", thought_signature="s"),
        Opaque("compaction", Native("x", {"encrypted_content": "e"})),
    ],
)
def test_sealed_reasoning_and_its_summaries_never_pass(part):
    assert gate.plain(Message("assistant", (part, Text("Hi."))), True).parts == (Text("Hi."),)


def test_thinking_beside_a_signed_call_is_its_summary():
    signed = ToolCall("1", "f", "{}", Native("x", {"thoughtSignature": "s"}))
    plain = gate.plain(Message("assistant", (thought("readable"), signed)), True)
    assert plain.parts == (ToolCall("1", "f", "{}"),)


def test_thinking_inside_the_text_passes_only_as_thinking():
    reply = Message("assistant", (Text("<think>Hm.</think>\nYes."),))
    assert [it.text for it in gate.plain(reply, True).parts] == ["Hm.", "Yes."]
    assert gate.plain(reply, False).parts == (Text("Yes."),)


@pytest.mark.parametrize(
    ("before", "secret", "after", "kind"),
    [
        ("key ", "sk-ant-api03-" + "Ab1_" * 8, ".", "secret"),
        ("(", "ghp_" + "a1B2" * 9, ")", "secret"),
        ("", "AKIA" + "Q7" * 8, "", "secret"),
        ("", "byl_" + "0a" * 24, "", "secret"),
        ("", "eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.c2lnbmF0dXJl", "", "secret"),
        (
            "a\n",
            "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----",
            "\nb",
            "secret",
        ),
        ("", "-----BEGIN OPENSSH PRIVATE KEY-----\ncut short", "", "secret"),
        ("postgres://me:", "hunter", "@localhost/db", "secret"),
        ("Authorization: Bearer ", "abc123def456ghi789", "", "secret"),
        ('{"api_key": "', "open sesame", '"}', "secret"),
        ('{\\"password\\": \\"', "swordfish", '\\"}', "secret"),
        ("AWS_SECRET_ACCESS_KEY=", "wJalrXUtnFEMI/K7MDENG", "\n", "secret"),
        ("DB_PASSWORD=", "swordfish", "\r\nX=1", "secret"),
        ("my password is ", "hunter22", ".", "secret"),
        ("WORK_KEY=", "0a1b" * 8, "", "secret"),
        ("SECRET_KEY_BASE=", "abcdefgh", "", "secret"),
        ("export PGPASSWORD=", "supersecret", " && psql", "secret"),
        ("PASSWORD=", "ab&Xk29", "", "secret"),
        ("Uid=me;Pwd=", "Xk29fjq8", ";", "secret"),
        ("'password' => '", "hunter", "'", "secret"),
        ("<password>", "hunter", "</password>", "secret"),
        ("password: ", "correct_horse_battery", "", "secret"),
        ("password: ", "Xk29fj,q81Lm;zz", "", "secret"),
        ("password=", "Tr0ub(4dor", "", "secret"),
        ("mysql --password ", "swordfish", " db", "secret"),
        ("curl -u admin:", "hunter", " localhost", "secret"),
        ("Authorization: Token ", "0a1b" * 8, "", "secret"),
        ("postgres://u:", "p@ss1234", "@db", "secret"),
        ("", "josé@example.org", "", "email"),
        ("Call ", "415 555 0171", "", "phone"),
        ("Write to ", "first.last+x@mail.example.org", ".", "email"),
        ("Call ", "+44 20 7946 0958", ",", "phone"),
        ("Call ", "(212) 555-0142", "", "phone"),
        ("Call ", "020 7946 0958", "", "phone"),
        ("Card ", "4111 1111 1111 1111", "", "card"),
        ("", "GB82 WEST 1234 5698 7654 32", "", "iban"),
        ("SSN ", "078-05-1120", "", "ssn"),
        ("from ", "8.8.4.4", ":53", "ip"),
    ],
)
def test_what_is_redacted(before, secret, after, kind):
    found = Counter()
    text = before + secret + after
    assert (
        Redactor(found, json.dumps([text], ensure_ascii=False))(text)
        == f"{before}[{kind} redacted]{after}"
    )
    assert found == {kind: 1}


def test_ordinary_code_and_numbers_are_left_alone():
    text = """token = read_token(); self.secret = secret; api_key = os.environ["KEY"]
    max_tokens=4096; basic understanding; git@example.org:a/b.git; logo@2x.png; a@self.weight
    self.token = tokens2; connect(password=password); MAX_TOKENS=100000; KEY_FILE=/etc/key
    password: str; TOKEN=$TOKEN; task-runner-with-a-long-name; @property; 2026-12-25T10:00:00Z
    127.0.0.1 10.0.0.8 v1.2.3.4.5; 1700000000000; 4111 1111 1111 1112; +15 lines"""
    redact = Redactor(Counter())
    assert redact(text) == text
    assert redact.field("password", "plain words") == "[secret redacted]"
    assert redact.field("content", "plain words") == "plain words"


def test_a_log_probability_is_never_given_to_the_wrong_token():
    def read(tokens, scored):
        content = [{"id": it, "logprob": -n} for n, it in enumerate(scored, 1)]
        body = {"__verbose": {"tokens": tokens}, "choices": [{"logprobs": {"content": content}}]}
        return token_ids.read(body).logprobs

    assert read([5, 9, 7, 8], [5, 7, 8]) == [-1, None, -2, -3]
    assert read([5, 7, 7, 8], [5, 7, 8]) == [-1, None, None, -3]
    assert read([5, 7], []) == [None, None]
