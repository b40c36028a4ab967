"""What is left of a provider's words in a report."""

import pytest
from msgspec.structs import asdict, replace

from byline.core.config import Lane, Settings
from byline.evals.live.redaction import ReportRedactor
from byline.llm.routing import resolve

CHOICE = resolve("openai/gpt-5.5", Settings())
REDACTOR = ReportRedactor(CHOICE, ["lovelace"])


@pytest.mark.parametrize(
    ("said", "secret"),
    [
        ("Incorrect API key provided: sk-proj-****************wxyz.", "wxyz"),
        ("Incorrect API key provided: hunter.", "hunter"),
        ("Authentication Fails, Your api key: ****wxyz is invalid", "wxyz"),
        ("Received API Key = sk-...wxyz, Key Hash (Token) =abc", "wxyz"),
        ("The key ending in wxyz was revoked", "wxyz"),
        ("bad credential qrst1234…", "qrst"),
        ("bad credential QwErTyUiOpAsDf", "QwEr"),
        ("bad credential 0f3a9c27d1b84e55", "0f3a"),
        ("bad credential sk-ab\x1b[0mcd\u200befgh", "efgh"),
        ("Rate limit reached for gpt-5.5 in organization org-acme on tokens", "acme"),
        ("Your account cq1a<ak-fzzz> is suspended", "fzzz"),
        ("Project `proj_acme` does not have access", "acme"),
        ("Workspace 'Acme Research' has reached its limit", "Acme"),
        ("not used in project 1234567 before", "1234567"),
        ("Consumer 'projects/acme-prod' has been suspended", "acme"),
        ("Model accounts/acme/models/kimi not found", "acme"),
        ("The model ft:gpt-4o:acme:bot:x1 does not exist", "acme"),
        ('{"user_id":"ada"}', "ada"),
        ("subscription 123e4567-e89b-12d3-a456-426614174000", "e89b"),
        ("Write to ada@example.org", "ada"),
        ("See https://console.anthropic.com/settings/acme?x=1", "acme"),
        ("cannot reach http://ada:pw@gpubox:8000: refused", "gpubox"),
        ("upstream gpubox:8000 failed", "gpubox"),
        ("acme.openai.azure.com refused it", "acme"),
        ("messages.acme.internal refused it", "acme"),
        ("from 10.1.2.3", "10.1"),
        ("from [fd00:12::7]", "fd00"),
        ("no file /srv/ada/model.gguf", "ada"),
        ("no file C:\\Users\\ada\\model.gguf", "ada"),
        ("Lovelace may not do that", "ovelace"),
    ],
)
def test_what_identifies_the_user_is_taken_out(said, secret):
    assert secret not in REDACTOR.message(said)


@pytest.mark.parametrize(
    "said",
    [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "anthropic-workspace-id is required when the API key is not scoped to a workspace",
        "Unsupported parameter: 'max_output_tokens' is not supported with gpt-5.5.",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "no route /v1/chat/completions",
        "thinking.type is not supported on claude-opus-4-8",
        "Unknown name generationConfig.thinkingConfig",
        "You can find your API key at platform.openai.com.",
    ],
)
def test_what_a_bug_report_needs_is_kept(said):
    assert REDACTOR.message(said) == said


def test_a_lanes_host_and_header_values_are_taken_out():
    class WithHeaders(Lane, frozen=True):
        headers: dict[str, str] = {}  # noqa: RUF012

    own = {"base_url": "https://teapot.example.org", "headers": {"x-team": "Bearer marmalade"}}
    redactor = ReportRedactor(replace(CHOICE, lane=WithHeaders(**asdict(CHOICE.lane) | own)))
    assert redactor.message("teapot refused marmalade") == "[redacted] refused [redacted]"


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("fireworks/accounts/ada/models/x", "fireworks/accounts/[redacted]/models/x"),
        ("accounts/fireworks/models/kimi-k3", "accounts/fireworks/models/kimi-k3"),
        ("openai/ft:gpt-4o:ada::x1", "openai/ft:gpt-4o:[redacted]"),
        ("/home/ada/qwen.gguf", "[path]/qwen.gguf"),
        ("lab//home/ada/qwen.gguf", "lab/[path]/qwen.gguf"),
    ],
)
def test_a_models_name_loses_its_owner(name, shown):
    assert REDACTOR.model_name(name) == REDACTOR.reported_name(name) == shown
