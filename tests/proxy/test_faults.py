"""Providers that fail, and clients that leave or lag."""

import contextlib
import json
import socket
import threading
import time

import anthropic
import openai
import pytest

from byline.core.conversation import Usage
from byline.proxy.clients import app
from tests.doubles import ONE_OF_EACH_DIALECT, Turn, refusal
from tests.proxy.harness import OWN, every_client, hello
from tests.proxy.sdks import TALKS
from tests.support import PATIENCE, eventually

pytestmark = pytest.mark.slow

every_lane = pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
SDK_ERRORS = (openai.APIError, anthropic.APIError)


def events(*payloads):
    text = "".join(f"data: {json.dumps(p, ensure_ascii=False)}\n\n" for p in payloads)
    return Turn(raw=(200, {"content-type": "text/event-stream"}, text))


@every_client
@every_lane
def test_a_stream_without_its_end_is_an_error_to_the_sdk(gateway, dialect, kind):
    double = gateway.lanes[kind]
    double.script.append(Turn("Half of an answer", cut=True))
    with pytest.raises(SDK_ERRORS, match="cut off"):
        TALKS[dialect](gateway, stream=True).ask(double.name)
    assert (gateway.receipt.status, gateway.receipt.error_kind) == ("error", "cut")


@every_client
def test_an_error_before_any_content_gets_a_status_of_its_own(gateway, dialect):
    claude = gateway.lanes["anthropic"]
    claude.script.append(
        Turn(
            fails={"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        )
    )
    answer = gateway.send(dialect, hello(dialect, claude.name, stream=True))
    assert answer.status == (529 if dialect == "messages" else 503)
    assert (gateway.receipt.status, gateway.receipt.error_kind) == ("error", "overloaded")


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("prompt is too long", "context_length_exceeded"),
        ("insufficient_quota", "insufficient_quota"),
        ("Oops", "server_error"),
    ],
)
def test_codex_is_told_in_mid_stream_whether_to_try_again(gateway, message, code):
    kimi = gateway.lanes["moonshot"]
    kimi.script.append(
        events({"choices": [{"delta": {"content": "Hi"}}]}, {"error": {"message": message}})
    )
    *_, last = gateway.send("responses", hello("responses", kimi.name, stream=True)).events
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", code)


@every_client
@every_lane
@pytest.mark.parametrize(
    ("turn", "for_openai", "for_anthropic"),
    [
        (
            refusal(400, "exceeded model token limit"),
            (400, "context_length_exceeded"),
            (400, "prompt is too long"),
        ),
        (
            refusal(400, "Your credit balance is too low"),
            (429, "insufficient_quota"),
            (402, "billing_error"),
        ),
        (
            refusal(429, "Slow down", {"retry-after": "7"}),
            (429, "rate_limit_exceeded"),
            (429, "rate_limit_error"),
        ),
        (refusal(400, "Bad tools"), (400, "invalid_request_error"), (400, "invalid_request_error")),
        (
            Turn(raw=(502, {}, "<html>Bad gateway</html>")),
            (502, "server_error"),
            (502, "api_error"),
        ),
    ],
    ids=["overflow", "quota", "rate", "request", "page"],
)
def test_errors_come_in_the_clients_dialect(
    gateway, dialect, kind, turn, for_openai, for_anthropic
):
    double = gateway.lanes[kind]
    double.script.append(turn)
    answer = gateway.send(dialect, hello(dialect, double.name))
    status, wording = for_anthropic if dialect == "messages" else for_openai
    assert answer.status == status
    assert wording in json.dumps(answer.json["error"])
    assert answer.json.get("type") == ("error" if dialect == "messages" else None)
    assert answer.headers.get("retry-after") == turn.raw[1].get("retry-after")
    assert answer.headers["x-byline-receipt"] == gateway.receipt.id


def test_geminis_rate_limit_is_not_taken_for_a_spent_quota(gateway):
    gemini = gateway.lanes["gemini"]
    gemini.script.append(
        refusal(429, "You exceeded your current quota", details=[{"retryDelay": "2.5s"}])
    )
    answer = gateway.send("chat", hello("chat", gemini.name))
    assert (answer.json["error"]["code"], answer.headers["retry-after"]) == (
        "rate_limit_exceeded",
        "3",
    )


@every_client
@every_lane
@pytest.mark.parametrize("stream", [False, True])
def test_a_key_that_the_provider_echoes_reaches_nobody(gateway, caplog, dialect, kind, stream):
    double = gateway.lanes[kind]
    echo = {"x-request-id": double.key}
    double.script += [
        refusal(400, f"Bad {double.key}", echo, param=[double.key]),
        Turn(raw=(200, echo, double.key + "\n\n")),
    ]
    for _ in range(2):
        answer = gateway.send(dialect, hello(dialect, double.name, stream=stream))
        assert answer.status >= 400
        assert double.key not in f"{answer.text}{answer.headers}{gateway.receipt}{caplog.text}"
    assert gateway.token not in str(double.headers[-1])


def test_a_header_that_is_not_utf8_does_not_cost_the_receipt(gateway):
    double = gateway.lanes["moonshot"]
    double.script.append(Turn(raw=(307, {"location": "/caf\xe9"}, "")))
    answer = gateway.send("chat", hello("chat", double.name))
    assert "redirects to /caf?," in answer.json["error"]["message"]
    assert gateway.receipt.error_kind == "bad_request"


def test_a_redirect_is_not_followed(gateway):
    gpt, other = gateway.lanes["openai"], gateway.lanes["azure"]
    gpt.script.append(Turn(raw=(307, {"location": other.url + other.path}, "")))
    connections = other.connections
    assert "is not followed" in gateway.send("chat", hello("chat", gpt.name)).text
    assert other.connections == connections


@every_client
@every_lane
def test_a_client_that_leaves_cancels_the_call(gateway, dialect, kind):
    double = gateway.lanes[kind]
    double.script.append(Turn("The start of it", stall=True))
    with contextlib.closing(
        gateway.connect(dialect, hello(dialect, double.name, stream=True))
    ) as connection:
        response = connection.getresponse()
        while b"The sta" not in response.readline():  # So the stream is not buffered either.
            assert not response.isclosed()
        response.close()
    assert double.client_left.wait(PATIENCE)
    assert gateway.receipt.status == "cancelled"


@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_a_slow_client_holds_the_provider_back(bare_gateway, dialect):
    chunk = b'data: {"choices": [{"delta": {"content": "%s"}}]}\n\n' % (b"x" * 2**16)
    most, sent, blocked = 2000, [0], threading.Event()

    def flood(listener):
        with listener.accept()[0] as connection:
            connection.recv(2**16)
            connection.sendall(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")
            connection.settimeout(2)
            with contextlib.suppress(TimeoutError):
                while sent[0] < most:
                    connection.sendall(chunk)
                    sent[0] += 1
            blocked.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        bare_gateway.configure(
            f'[lanes.chat]\nbase_url = "http://127.0.0.1:{listener.getsockname()[1]}"'
        )
        threading.Thread(target=flood, args=[listener], daemon=True).start()
        with contextlib.closing(
            bare_gateway.connect(dialect, hello(dialect, "chat/any", stream=True))
        ):
            assert blocked.wait(PATIENCE)
    assert sent[0] < most / 4  # No more than the sockets' buffers hold.


@every_client
@pytest.mark.parametrize("kind", ["anthropic", "openai", "moonshot"])
def test_a_silent_provider_is_covered_by_keep_alives(gateway, monkeypatch, dialect, kind):
    monkeypatch.setattr(app, "KEEP_ALIVE_SECONDS", 0.01)
    double = gateway.lanes[kind]
    double.script.append(Turn("Hi", stall=True))
    # Codex counts only events, and Chat has none to send.
    sign = {
        "chat": b": waiting",
        "responses": b"event: response.in_progress",
        "messages": b"event: ping",
    }[dialect]
    with contextlib.closing(
        gateway.connect(dialect, hello(dialect, double.name, stream=True))
    ) as connection:
        response = connection.getresponse()
        eventually(lambda: double.requests)
        for _ in range(5):
            while not (line := response.readline()).startswith(sign):
                assert line
        response.close()
    assert gateway.receipt.status == "cancelled"

    double.script.append(Turn("Late.", before=lambda: time.sleep(0.1)))
    assert TALKS[dialect](gateway, stream=True).ask(double.name).text == "Late."


def test_each_token_is_priced_once(gateway):
    claude = gateway.lanes["anthropic"]
    usage = {"input_tokens": 6, "cache_creation_input_tokens": 159_217, "output_tokens": 1}
    ending = {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": usage | {"output_tokens": 100},
    }
    claude.script.append(
        events(
            {"type": "message_start", "message": {"usage": usage}}, ending, {"type": "message_stop"}
        )
    )
    gateway.configure(
        f'[models."{claude.name}"]\nprice = {{ input = 5, output = 25, cache_write = 6.25 }}'
    )
    assert TALKS["chat"](gateway, stream=True).ask(claude.name).tokens == (159_223, 0, 100)
    assert gateway.receipt.usage == Usage(6, 0, 159_217, 100)
    assert gateway.receipt.cost == pytest.approx(0.99763625)


@every_client
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_is_assembled_when_the_last_event_lists_nothing(gateway, dialect, stream):
    codex = gateway.lanes["codex"]
    codex.script.append(Turn("All here."))
    assert TALKS[dialect](gateway, stream).ask(codex.name).text == "All here."


@every_client
@every_lane
def test_a_line_separator_loses_no_event(gateway, dialect, kind):
    double, text = gateway.lanes[kind], "a\u2028b\u2029c\x85d\ne"
    double.script.append(Turn(text))
    assert TALKS[dialect](gateway, stream=True).ask(double.name).text == text


@every_client
def test_unknown_events_pass_through_in_the_same_dialect(gateway, dialect):
    novel = {"type": "novelty", "novel": [1, {"a": None}]}
    ending = {
        "chat": {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]},
        "responses": {"type": "response.completed", "response": {"output": []}},
        "messages": {"type": "message_stop"},
    }[dialect]
    double = gateway.lanes[OWN[dialect]]
    double.script.append(events(novel, ending))
    assert gateway.send(dialect, hello(dialect, double.name, stream=True)).events[:2] == [
        novel,
        ending,
    ]


def test_a_chat_client_gets_usage_only_if_it_asks_but_the_receipt_always_does(gateway):
    kimi = gateway.lanes["moonshot"]
    kimi.script.append(Turn("Hi"))
    *chunks, done = gateway.send("chat", hello("chat", kimi.name, stream=True)).events
    assert done == "[DONE]"
    assert all(chunk["choices"] for chunk in chunks)
    assert gateway.receipt.usage.output == 20


def test_the_receipt_is_open_before_the_request_leaves_and_closed_before_the_last_event(gateway):
    claude, seen = gateway.lanes["anthropic"], []
    claude.script.append(Turn("Hi", before=lambda: seen.extend(gateway.receipts(1))))
    with contextlib.closing(
        gateway.connect("messages", hello("messages", claude.name, stream=True))
    ) as connection:
        response = connection.getresponse()
        assert any(b"message_stop" in line for line in response)
        seen += gateway.receipts(1)
    assert [receipt.status for receipt in seen] == ["open", "ok"]
