from hypothesis import given
from hypothesis import strategies as st

from byline.agent.diffs import compare
from byline.interfaces.acp import markdown
from byline.interfaces.acp.diffs import hunks
from byline.interfaces.acp.updates import Translator
from byline.server import events

texts = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-c\r\n", "\\d\n", "@@ -1 +1", "é"])).map(
    "".join
)


def shown(*happened):
    translator = Translator("s", "/w", "x")
    return [update for event in happened for update in translator.translate(event)]


@given(texts, texts)
def test_hunks_are_stretches_of_the_two_texts(old, new):
    found, is_cut = hunks(compare(old.encode(), new.encode()).text)
    assert not is_cut and bool(found) == (old != new)
    for hunk in found:
        assert (hunk.old or "") in old
        assert "\n".join(new.split("\n")[hunk.line - 1 :]).startswith(hunk.new)
    growth = sum(len(it.new) - len(it.old or "") for it in found)
    assert growth == len(new) - len(old)


def test_a_cut_diff_does_not_pass_for_a_whole_one():
    assert hunks(compare(b"", b"line\n" * 100, longest=50).text)[1]


def test_text_that_a_retry_dropped_is_disowned():
    said = shown(
        events.TextEvent("s", "Wrong"),
        events.RetryEvent("s", "cut", "It was cut.", 1, 3, "", True, None),
        events.TextEvent("s", "Ri"),
        events.ReplyEvent("s", "Right.", [], [], "r"),
    )
    wrong, note, *right = (it.content.text for it in said)
    assert (wrong, "".join(right)) == ("Wrong", "Right.") and "no part of the answer" in note


def test_calls_that_share_an_id_are_told_apart():
    reply = events.ReplyEvent("s", "", [events.CallInfo("call_0", "bash", "{", "")], [], "r")
    first, second = shown(reply, reply)
    assert first.tool_call_id != second.tool_call_id


def test_a_download_shows_its_progress_without_a_flood():
    steps = [events.ProgressEvent("s", "Downloading", n, 1000, "bytes") for n in range(1001)]
    said = shown(*steps, events.TextEvent("s", "Hi"))
    assert (len(said), said[50].title, said[-2].status) == (103, "Downloading: 50%", "completed")


def test_a_providers_words_cannot_load_an_image():
    assert markdown.footer(["![x](http://a) <img> my_model"]) == (
        "\n\n!\\[x\\](http://a) \\<img\\> my_model\n"
    )
