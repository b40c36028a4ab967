"""Channels' settings, pairing and wording, with no daemon."""

import random
from contextlib import aclosing, closing
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from byline.agent.approvals import Connect, approval_for
from byline.agent.exposure.channels import channels_named
from byline.core.config import load_settings
from byline.core.config.channels import ChannelSettings
from byline.core.config.keys import key_variables
from byline.core.conversation import forms
from byline.core.conversation.approval import EXPIRED, ApprovalDecision
from byline.core.errors import UsageError
from byline.interfaces.channels import adapters, manage, pairing, webhook, wording
from byline.interfaces.channels.adapter import Batch, Incoming, Outgoing, Rejected
from byline.interfaces.channels.receiving import store_batch
from byline.interfaces.channels.secrets import ChannelSecrets, read_secrets
from byline.interfaces.channels.text import split
from byline.store import Database
from byline.store.channels import inbox, outbox, state
from byline.store.channels.disclosures import deleted_counts
from byline.store.channels.erasure import forget_sessions
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.records import add_session
from tests.doubles.telegram import ANN, Telegram


@pytest.fixture
def database(home):
    with Database(home.store) as opened:
        state.register(opened, "tg", "telegram")
        yield opened


def deliver(database, *texts, sender="ann"):
    who = {"chat": sender, "sender": sender, "is_direct": True}
    messages = tuple(Incoming(id=sender + text, text=text, **who) for text in texts)
    store_batch(database, "tg", Batch(messages, "1"))
    return state.state_of(database, "tg").person


def test_a_topic_is_not_in_the_settings_and_its_token_is_a_key(home):
    url = "https://zq.example/zq-topic"
    home.config.write_text(f'[Channels.Phone]\nkind = "ntfy"\nURL = "{url}"\ntoken_env = "NT"')
    settings = load_settings(home.config)
    assert "zq" not in repr(settings) and "NT" in key_variables(settings)
    assert read_secrets(home, "phone", settings.channels["phone"]).url == url


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ('kind = "ntfy"\nurl = "https://zq.example"', "must end in a topic"),
        ('kind = "webhook"\nurl = "zq.example/hook"', "must be an address"),
        ('kind = "telegram"\ntoken_env = "12:zq"', "must name a variable"),
        ('kind = "ntfy"\nmodel = "a/b"', "only for telegram and matrix"),
        ('kind = "matrix"\nurl = "https://m.example"', "must be the bot's account"),
    ],
)
def test_a_wrong_setting_is_named_and_never_quoted(home, written, complaint):
    home.config.write_text(f"[channels.a]\n{written}")
    with pytest.raises(UsageError, match=complaint) as raised:
        load_settings(home.config)
    assert "zq" not in str(raised.value)


async def test_adding_again_replaces_the_whole_table_and_a_bad_address_stores_nothing(
    home, database
):
    old = '[channels.a]\nkind = "ntfy"\nurl = "https://old.example/t"\ntoken_env = "OLD"\n'
    home.config.write_text(old)
    with AsyncStore(database) as store:
        for bad in (
            "zq",
            "https://zq.example",
            "http://[zq/t",
            "http://zq:99999/t",
            "http://z%q/t",
        ):
            with pytest.raises(UsageError, match="address") as raised:
                await manage.add(home, store, "a", {"kind": "ntfy"}, ChannelSecrets(bad))
            assert "zq" not in str(raised.value) and home.config.read_text() == old
        new = ChannelSecrets("https://new.example/t")
        await manage.add(home, store, "A", {"kind": "ntfy", "notify": []}, new)
    channel = load_settings(home.config).channels["a"]
    assert channel == ChannelSettings("ntfy", notify=()) and read_secrets(home, "a", channel) == new


def test_a_code_dies_of_wrong_tries_and_of_age_but_not_of_chatter(database):
    code = pairing.open_pairing(database, "tg")
    assert deliver(database, *(f"AAAAA-AAAA{n}" for n in range(5)), code, sender="eve") is None
    code = pairing.open_pairing(database, "tg")
    state.change_state(database, "tg", code_expires="2020-01-01T00:00:00.000000Z")
    assert deliver(database, code) is None
    code = pairing.open_pairing(database, "tg")
    deliver(database, *(f"buy my coins, offer {n}" for n in range(9)), sender="eve")
    assert deliver(database, code) == "ann"


def test_a_message_that_is_delivered_again_is_stored_once(database):
    deliver(database, code := pairing.open_pairing(database, "tg"), "hi")
    with database.write() as connection:
        assert inbox.mark_handled(connection, inbox.oldest(database, "tg").id)
    deliver(database, code, "hi")
    assert inbox.oldest(database, "tg") is None


def test_a_new_person_gets_nothing_that_was_for_the_last(database):
    deliver(database, pairing.open_pairing(database, "tg"), "hi")
    assert deliver(database, pairing.open_pairing(database, "tg"), sender="bob") == "bob"
    assert [it.chat for it in outbox.find(database, "tg", state="waiting")] == ["bob"]
    assert inbox.oldest(database, "tg") is None


def test_seen_admits_to_a_removed_channel_whose_conversation_is_deleted(home, database):
    with database.write() as connection:
        add_session(connection, "s", "/work", "A title")
        inbox.add(connection, "tg", "1", "A file that got no answer")
    number = inbox.oldest(database, "tg").id
    with database.write() as connection:
        inbox.mark_handled(connection, number, "s")
        forget_sessions(connection, ["s"])
    state.remove(database, "tg")
    assert database.query(deleted_counts) == [("tg", 1)]
    for word in ("tg", "telegram"):
        assert database.query(channels_named, word, load_settings(home.config)) == {"tg"}


def test_splitting_loses_nothing_and_fits():
    chance = random.Random(1)
    for _ in range(200):
        text = "".join(chance.choices(["a", "😀", " ", "\n", "é" * 30], k=chance.randrange(90)))
        parts = split(text, 20)
        assert "".join("".join(parts).split()) == "".join(text.split())
        assert all(it.strip() and len(it.encode("utf-16-le")) <= 40 for it in parts)


def test_a_signature_is_that_of_the_specifications_example():
    key = webhook.key_of("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signed = "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", b'{"test": 2432232314}'
    assert webhook.signature(key, *signed) == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_what_a_chat_cannot_show_or_fill_in_can_only_be_denied():
    approval = approval_for(Connect("a\u202eb.example"), datetime.now(UTC))
    text, answers = wording.question(approval, is_two_way=True)
    assert "a\\u202eb" in text and "once" in answers
    form = replace(approval, kind=forms.KIND, details={"fields": []})
    for other in (form, replace(approval, question="x" * 40_000)):
        assert wording.question(other, is_two_way=True)[1] == ["no"]
    with pytest.raises(UsageError):
        forms.check_decision(form, ApprovalDecision("once", "channel"))
    assert wording.outcome(approval, EXPIRED) == "Not answered in time."


async def test_telegram_keeps_what_is_not_acknowledged_and_may_renumber(home, database):
    with closing(Telegram()) as telegram, AsyncStore(database) as store:
        setup = ChannelSettings("telegram", telegram.url), ChannelSecrets(token=telegram.token)
        adapter = adapters.chat_adapter(adapters.context_for(home, store, "tg", *setup))
        async with aclosing(adapter):
            telegram.write(voice=telegram.file(b"OggS" * 9))
            batch = await adapter.receive(None, 0)
            assert batch == await adapter.receive(None, 0)
            (note,) = batch.messages[0].attachments
            assert note.is_voice and await adapter.download(note, 99) == b"OggS" * 9
            with pytest.raises(Rejected):
                await adapter.download(replace(note, size=None), 9)
            with pytest.raises(Rejected, match="too long"):
                await adapter.send(Outgoing(id="a", chat=str(ANN), text="😀" * 2049))

            batch = await adapter.receive(batch.cursor, 0)
            assert not batch.messages
            telegram.renumber(3)
            telegram.write("A week later")
            assert (await adapter.receive(batch.cursor, 0)).messages[0].text == "A week later"
